"""Reads a path of the host as people type or paste it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from urllib.parse import unquote

# Explorer's Security tab puts an invisible direction mark before a path that is copied from it.
_PADDING = " \t\r\n\u202a\u202c\ufeff"
_QUOTES = ("\"'`“‘<", "\"'`”’>")
_FILE_URL = re.compile(r"file:(?://localhost|//(?=/))?(?:/(?=[a-z]:))?", re.IGNORECASE)
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)\}|\$(?:env:)?([a-z_]\w*)|%([a-z_][\w()]*)%", re.I)
_LOCAL_DRIVE = re.compile(r"((\\\\\?\\)?[a-z]:)?", re.IGNORECASE)  # none, C: or \\?\C:
_HOME_VARIABLES = ("HOME", "USERPROFILE", "USERHOME")


def unquoted(text: str) -> str:
    text = text.strip(_PADDING)
    if len(text) > 1 and text[0] in _QUOTES[0] and text[-1] in _QUOTES[1]:
        return text[1:-1].strip(_PADDING)
    return text


def spellings(typed: str, variables: Mapping[str, str]) -> list[Path]:
    """The paths that were perhaps meant, the likeliest first. The disk is not consulted.

    Raises ValueError if it begins with a variable or a `~` that has no value.
    """
    text = unquoted(typed)
    if url := _FILE_URL.match(text):
        return [Path(unquote(text[url.end() :]))]
    expanded = _VARIABLE.sub(lambda found: _value(found, variables), text)
    texts = [expanded]
    if os.sep == "/":
        # A terminal escapes spaces with backslashes, and models mix the two separators up.
        texts = [re.sub(r"\\(?=[\w.])", "/", expanded), expanded]
        texts[:1] = [re.sub(r"\\(\W)", r"\1", texts[0]), expanded.replace("\\", "/")]
    if not _VARIABLE.match(text):
        texts.append(text)  # A name may really hold a $ or a %.
    paths = []
    for text in texts:
        with suppress(RuntimeError):
            paths.append(Path(text).expanduser())
    if not paths:
        raise ValueError("its ~ names no home folder; give the full path")
    return list(dict.fromkeys(paths))


def may_be_remote(path: PurePath) -> bool:
    """Whether Windows might contact another machine to look the path up."""
    # It passes \??\UNC\host to the kernel as it is, although that has no drive.
    return not _LOCAL_DRIVE.fullmatch(path.drive) or path.parts[:2] == ("\\", "??")


def read_folder(typed: str) -> Path:
    """The folder that a setting names, which need not exist yet. Raises ValueError."""
    paths = spellings(typed, os.environ)
    if existing := next(filter(os.path.isdir, paths), None):
        return existing
    if unset := next(filter(_VARIABLE.fullmatch, paths[0].parts), None):
        raise ValueError(f"{unset} has no value here; give the full path")
    return paths[0]


def _value(found: re.Match[str], variables: Mapping[str, str]) -> str:
    name = found[found.lastindex or 0]
    if name.upper() in _HOME_VARIABLES:
        return str(Path.home())
    if value := variables.get(name) or variables.get(name.upper()):
        return value
    if not found.start():
        raise ValueError(f"{found[0]} has no value here; give the full path")
    return found[0]
