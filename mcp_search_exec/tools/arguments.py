"""Reads a model's loosely typed arguments against a tool's flat schema."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..text import scrub, shorten
from .tool import Schema

_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}
_MAX_UNKNOWN_NAMED = 5
_QUOTED = r'"([^"]*)"' + r"|'([^']*)'"


def read_arguments(
    schema: Schema, given: Mapping[str, object], synonyms: Mapping[str, str] | None = None
) -> tuple[dict[str, Any], list[str]]:
    """The arguments that were given, as their declared types, and notes for the reply.

    Absent ones take the schema's `default`, or else stay absent. A number above its `maximum` is
    lowered, with a note. `synonyms` maps other spellings of enum values to the listed ones.
    """
    properties = schema["properties"]
    required = schema.get("required", ())
    values = {name: spec["default"] for name, spec in properties.items() if "default" in spec}
    notes = []
    for name, spec in properties.items():
        value = given.get(name)
        if value is None or (name not in required and _means_absent(value, spec)):
            continue
        values[name] = _read(name, value, spec, synonyms or {})
        if "maximum" in spec and values[name] > spec["maximum"]:
            values[name] = spec["maximum"]
            notes.append(f"{name} was lowered to its maximum, {spec['maximum']:g}.")

    unknown = [name for name in given if name not in properties and given[name] is not None]
    if unknown:
        named = ", ".join(_quote(name) for name in unknown[:_MAX_UNKNOWN_NAMED])
        notes.append(f"Ignored unknown argument {named}. Arguments: {', '.join(properties)}.")
    for name in required:
        if name not in values:
            raise InputError(" ".join([f"The argument {name} is required.", *notes]))
    return values, notes


def _means_absent(value: object, spec: Schema) -> bool:
    # Models that must fill in every argument send 0 for a number that they do not mean to set.
    if spec.get("minimum", 0) > 0 and not isinstance(value, bool) and value in (0, "0", "0.0"):
        return True
    if not isinstance(value, str):
        return False
    if spec["type"] == "string" and "enum" not in spec:
        return not value
    return value.strip().lower() in ("", "null", "none")


def _read(name: str, value: object, spec: Schema, synonyms: Mapping[str, str]) -> Any:
    reader, expected = _READERS[spec["type"]]
    if "enum" in spec:
        expected = "one of " + ", ".join(spec["enum"])
    elif "minimum" in spec:
        expected += f", at least {spec['minimum']:g}"
    try:
        read = reader(value)
        if "enum" in spec:
            word = read.strip().lower()
            return {choice.lower(): choice for choice in spec["enum"]}[synonyms.get(word, word)]
        if "minimum" not in spec or read >= spec["minimum"]:
            return read
    except (ValueError, KeyError, OverflowError, RecursionError):
        pass
    raise InputError(f"{name} must be {expected}, not {_quote(value)}.")


def _quote(value: object) -> str:
    try:
        return shorten(scrub(json.dumps(value, ensure_ascii=False, default=repr)), 60)
    except (ValueError, TypeError, RecursionError):
        return f"this {type(value).__name__}"


def _string(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError
    return scrub(str(value))


def _number(value: object) -> float:
    number = float(_string(value))
    if not math.isfinite(number):
        raise ValueError
    return number


def _integer(value: object) -> int:
    number = _number(value)
    if not number.is_integer():
        raise ValueError
    return int(number)


def _boolean(value: object) -> bool:
    return _BOOLEANS[str(value).strip().lower()]


def _items(value: object) -> Sequence[object]:
    """A list, also if it was sent as text. Anything else is a list of one."""
    if isinstance(value, str) and value.lstrip().startswith("[") and value.rstrip().endswith("]"):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            # Python's spelling, or JSON in which a Windows path's backslashes were left single.
            quoted = re.findall(_QUOTED, value)
            value = ["".join(item).replace("\\\\", "\\") for item in quoted] or value
    return value if isinstance(value, list | tuple) else [value]


def _strings(value: object) -> list[str]:
    items = _items(value)
    parts = (part for item in items if item is not None for part in _string(item).split(","))
    return [word for part in parts if (word := part.strip(" \t\r\n[]\"'"))]


def read_addresses(name: str, value: object) -> list[str | Path]:
    """A list of paths or URLs. Unlike other lists it is not split at commas, which names hold."""
    if isinstance(value, str) and value.strip().lower() in ("", "null", "none"):
        return []
    addresses: list[str | Path] = []
    for item in _items(value):
        if isinstance(item, os.PathLike):
            addresses.append(Path(item))
        elif isinstance(item, str):
            addresses += [scrub(item)] if item.strip() else []
        elif item is not None:
            raise InputError(f"{name} must be a list of paths or URLs, not {_quote(item)}.")
    return addresses


_READERS: dict[str, tuple[Callable[[object], Any], str]] = {
    "string": (_string, "text"),
    "number": (_number, "a number"),
    "integer": (_integer, "a whole number"),
    "boolean": (_boolean, "true or false"),
    "array": (_strings, "a list of strings"),
}
