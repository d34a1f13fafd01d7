"""Conversions of text that the JavaScript engine lacks."""

from __future__ import annotations

from w3lib.encoding import resolve_encoding, to_unicode

from ...refusal import RefusalError


def decode(data: bytes, label: str, fatal: bool) -> str | None:
    """None if the bytes are invalid and that is fatal."""
    if not (codec := label.isascii() and resolve_encoding(label)):
        raise RefusalError(f'The "{label}" encoding is not supported')
    text = to_unicode(data, label)
    # The replacement character may be in the data itself.
    is_invalid = fatal and "\ufffd" in text and text.encode(codec, "replace") != data
    return None if is_invalid else text
