r"""Undoes a common slip of models: a whole program on one line, with `\n` for each line break."""

from __future__ import annotations

import json
import re
from contextlib import suppress

NOTE = r"The code had \n where line breaks belong, and was run with real ones."
_MAX_CHARS = 200_000
_OUTSIDE_QUOTES = {r"\r\n": "\n", r"\n": "\n", r"\t": "\t"}
_STRING = r"""(?P<quote>"{3}|'{3}|["'`])(?:\\.|(?!(?P=quote))[^\\])*+(?P=quote)?"""


def unescaped(code: str, language: str) -> str | None:
    """How it may have been meant. A driver runs that only if the code is useless as it stands."""
    code = code.strip()
    if r"\n" not in code or "\n" in code or len(code) > _MAX_CHARS:
        return None
    with suppress(ValueError):
        return str(json.loads(f'"{code}"', strict=False))  # All of it was encoded twice.
    # Only the line breaks were escaped, so leave the escapes inside strings alone. Comments are
    # matched too, because a quote inside a comment does not start a string.
    comment = "#" if language == "python" else "//"
    tokens = rf"{_STRING}|{comment}(?:(?!\\r\\n|\\n).)*+|\\r\\n|\\[nt]"
    return re.sub(tokens, lambda token: _OUTSIDE_QUOTES.get(token[0], token[0]), code)
