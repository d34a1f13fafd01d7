"""Conversions of text that the JavaScript engine lacks."""

from __future__ import annotations

import codecs

from ...refusal import RefusalError

# The labels of TextDecoder that mean more, or other, than Python's codec of that name.
_WEB_ENCODINGS = {
    "iso8859-1": "cp1252",
    "ascii": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "utf-16": "utf-16-le",
}
_LEGACY_ENCODINGS = ("cp", "iso8859", "gb18030", "big5", "euc_jp", "koi8", "utf-16")


def decode(data: bytes, label: str, fatal: bool) -> str | None:
    """None if the bytes are invalid and that is fatal."""
    try:
        name = codecs.lookup(label).name
    except (LookupError, ValueError):
        name = ""
    name = _WEB_ENCODINGS.get(name, name)
    if not name.startswith(_LEGACY_ENCODINGS):
        raise RefusalError(f'The "{label}" encoding is not supported')
    try:
        return data.decode(name, "strict" if fatal else "replace")
    except UnicodeDecodeError:
        return None
