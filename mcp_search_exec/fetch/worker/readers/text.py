"""Plain text and JSON, and the source of any other text format."""

from __future__ import annotations

import json
import re
import unicodedata

from ...kinds import is_json
from ...page import Extracted
from .source import Source

_JSON_ESCAPES = re.compile(r"\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")
_LFS_POINTER = "version https://git-lfs.github.com/spec/"
_LFS_NOTE = (
    "This is a Git LFS pointer, not the file. For the file, put /raw/ in place of /blob/ in the "
    "URL of its page on GitHub."
)


def accepts(source: Source) -> bool:
    return True


def read(source: Source) -> Extracted:
    text = source.text
    if not source.raw:  # The same text, whichever system saved it.
        text = unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")
    if not source.raw and "\\u" in text and is_json(text):
        text = _JSON_ESCAPES.sub(_write_out, text)
    notes = [_LFS_NOTE] if text.startswith(_LFS_POINTER) else []
    return Extracted(text, notes=notes, is_verbatim=True)


def _write_out(escapes: re.Match[str]) -> str:
    """Escaped letters, such as Chinese, are costly and hard to read."""
    letters: str = json.loads(f'"{escapes[0]}"')
    return letters if letters.isprintable() and min(letters) > "\x7f" else escapes[0]
