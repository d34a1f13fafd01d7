"""AES, with which PDFs are locked."""

from __future__ import annotations

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from ..refusal import refusing


def aes(key: bytes, vector: bytes | None, data: bytes, encrypt: bool) -> bytes:
    """Whole blocks, in CBC mode or, with no initialization vector, in ECB."""
    with refusing("AES failed"):
        cipher = Cipher(algorithms.AES(key), modes.ECB() if vector is None else modes.CBC(vector))
        context = cipher.encryptor() if encrypt else cipher.decryptor()
        return context.update(data) + context.finalize()
