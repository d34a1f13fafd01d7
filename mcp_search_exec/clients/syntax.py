"""What editing needs of a configuration language."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

Keys = Sequence[str]


class UneditableError(Exception):
    """The file cannot be changed safely. The message gives the reason, and quotes no value."""


class Syntax(Protocol):
    """The modules `jsonc` and `toml`. Both functions may raise `UneditableError`."""

    def parse(self, text: str) -> dict[str, Any]: ...

    def put(self, text: str, keys: Keys, value: object) -> str:
        """`text` with `value` at `keys`. Missing parents are made, and all else stays as it is."""
        ...


def nest(keys: Keys, value: object) -> Any:
    """`nest(["a", "b"], 1)` is `{"a": {"b": 1}}`."""
    return {keys[0]: nest(keys[1:], value)} if keys else value


def line_ending(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\r" if "\r" in text and "\n" not in text else "\n"
