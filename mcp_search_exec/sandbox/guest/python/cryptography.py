"""The part of `cryptography` with which pypdf and pdfminer open locked PDFs: AES and RC4."""

import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import NoReturn

from _sandbox import door

__version__ = "48.0.0"  # the release whose names these are
__path__: list[str] = []
_BLOCK_BYTES = 16


class UnsupportedAlgorithm(Exception):
    pass


class AES:
    block_size = 8 * _BLOCK_BYTES

    def __init__(self, key: bytes) -> None:
        self.key = bytes(key)


class ARC4:
    key_sizes = range(8, 2049, 8)

    def __init__(self, key: bytes) -> None:
        self.key = bytes(key)


class ECB:
    initialization_vector = None


class CBC:
    def __init__(self, initialization_vector: bytes) -> None:
        self.initialization_vector = bytes(initialization_vector)


class _AesContext:
    def __init__(self, key: bytes, vector: bytes | None, encrypt: bool) -> None:
        self._key, self._vector, self._encrypt = key, vector, encrypt
        self._rest = b""

    def update(self, data: bytes) -> bytes:
        data = self._rest + data
        end = len(data) - len(data) % _BLOCK_BYTES
        blocks, self._rest = data[:end], data[end:]
        result: bytes = door.ask("aes", self._key, self._vector, blocks, self._encrypt)
        if blocks and self._vector is not None:
            self._vector = (result if self._encrypt else blocks)[-_BLOCK_BYTES:]
        return result

    def finalize(self) -> bytes:
        if self._rest:
            raise ValueError("The length of the data is not a multiple of the block length.")
        return b""


class _Rc4Context:
    """Done here, since the host's library refuses some key lengths that PDFs use."""

    def __init__(self, key: bytes) -> None:
        self._stream = self._key_stream(key)

    @staticmethod
    def _key_stream(key: bytes) -> Iterator[int]:
        box, j = list(range(256)), 0
        for i in range(256):
            j = (j + box[i] + key[i % len(key)]) & 255
            box[i], box[j] = box[j], box[i]
        i = j = 0
        while True:
            i = (i + 1) & 255
            j = (j + box[i]) & 255
            box[i], box[j] = box[j], box[i]
            yield box[(box[i] + box[j]) & 255]

    def update(self, data: bytes) -> bytes:
        return bytes(byte ^ mask for byte, mask in zip(data, self._stream, strict=False))

    def finalize(self) -> bytes:
        return b""


class Cipher:
    def __init__(self, algorithm: AES | ARC4, mode: CBC | ECB | None, backend: None = None) -> None:
        self.algorithm, self.mode = algorithm, mode

    def _context(self, encrypt: bool) -> _AesContext | _Rc4Context:
        if isinstance(self.algorithm, ARC4):
            if self.mode is not None:
                raise UnsupportedAlgorithm("RC4 takes no mode.")
            return _Rc4Context(self.algorithm.key)
        if self.mode is None:
            raise UnsupportedAlgorithm("AES needs a mode: CBC or ECB.")
        return _AesContext(self.algorithm.key, self.mode.initialization_vector, encrypt)

    def encryptor(self) -> _AesContext | _Rc4Context:
        return self._context(True)

    def decryptor(self) -> _AesContext | _Rc4Context:
        return self._context(False)


class _Gatherer:
    def __init__(self, finish: Callable[[bytes], bytes]) -> None:
        self._finish, self._data = finish, bytearray()

    def update(self, data: bytes) -> bytes:
        self._data += data
        return b""

    def finalize(self) -> bytes:
        return self._finish(bytes(self._data))


class PKCS7:
    def __init__(self, block_size: int) -> None:
        self._size = block_size // 8

    def _pad(self, data: bytes) -> bytes:
        count = self._size - len(data) % self._size
        return data + bytes([count]) * count

    def _unpad(self, data: bytes) -> bytes:
        if not data or self._pad(plain := data[: -data[-1]]) != data:
            raise ValueError("Invalid padding bytes.")
        return plain

    def padder(self) -> _Gatherer:
        return _Gatherer(self._pad)

    def unpadder(self) -> _Gatherer:
        return _Gatherer(self._unpad)


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(
        f"The sandbox's cryptography has no {name}, only AES (CBC, ECB) and RC4, to open PDFs. "
        "There are hashlib and hmac."
    )


def _offer(path: str, **names: object) -> None:
    """Make `cryptography.<path>` importable, with these names in it."""
    module = sys.modules[__name__]
    for part in path.split("."):
        name = f"{module.__name__}.{part}"
        child = sys.modules.setdefault(name, ModuleType(name))
        vars(child).update(__path__=[], __getattr__=__getattr__)
        setattr(module, part, child)
        module = child
    vars(module).update(names)


_offer("exceptions", UnsupportedAlgorithm=UnsupportedAlgorithm)
_offer("hazmat.backends", default_backend=lambda: None)
_offer("hazmat.decrepit.ciphers.algorithms", ARC4=ARC4)
_offer("hazmat.primitives.padding", PKCS7=PKCS7)
_offer("hazmat.primitives.ciphers", Cipher=Cipher)
_offer("hazmat.primitives.ciphers.base", Cipher=Cipher)
_offer("hazmat.primitives.ciphers.algorithms", AES=AES, ARC4=ARC4)
_offer("hazmat.primitives.ciphers.modes", CBC=CBC, ECB=ECB)
