"""Edits TOML, keeping its comments and layout."""

from __future__ import annotations

import tomllib
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from .syntax import Keys, UneditableError, line_ending, nest


def parse(text: str) -> dict[str, Any]:
    try:
        # Floats stay text: only their sameness matters here, and nan does not equal itself.
        return tomllib.loads(text, parse_float=str.encode)
    except ValueError as error:
        raise UneditableError(f"it is not valid TOML: {error}") from None


def put(text: str, keys: Keys, value: object) -> str:
    newline = line_ending(text)
    if isinstance(value, dict):
        # A new table can go at the end, unless its parent is written inline.
        gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
        appended = text + (gap + tomlkit.dumps(nest(keys, value))).replace("\n", newline)
        with suppress(UneditableError):
            parse(appended)
            return appended
    if text.count(newline) == text.count("\n"):
        # tomlkit ends the lines that it adds with a bare line feed.
        return _put_in_place(text.replace(newline, "\n"), keys, value).replace("\n", newline)
    return _put_in_place(text, keys, value)


def _put_in_place(text: str, keys: Keys, value: object) -> str:
    with suppress(TOMLKitError, ValueError):
        document = tomlkit.parse(text)
        if document.as_string() == text:  # tomlkit regroups some scattered tables.
            table: Any = document
            while len(keys) > 1 and keys[0] in table:
                table, keys = table[keys[0]], keys[1:]
            table[keys[0]] = _inline(nest(keys[1:], value))
            return document.as_string()
    raise UneditableError("its layout would not survive the edit")


def _inline(value: object) -> object:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table
