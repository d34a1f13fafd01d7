"""Tesseract's names for languages, from what people type and from the system's own setting."""

from __future__ import annotations

import locale
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from ... import system
from ...errors import InputError
from ...text import shorten

MAX_LANGUAGES = 5

_NAME = re.compile(r"[A-Za-z][A-Za-z_]{2,30}")
_TRADITIONAL_CHINESE = re.compile(r"zh-(tw|hk|mo|hant)")


@cache
def _table() -> dict[str, list[str]]:
    import tomllib

    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def pinned_hash(name: str) -> str | None:
    return _table()[name][1] if name in _table() else None


def read_languages(typed: str) -> tuple[str, ...]:
    """From Tesseract's own `eng+deu`, from tags such as `en, de-AT`, or from English names."""
    words = re.findall(r"[^\s+,;]+", typed[:200])
    names = tuple(dict.fromkeys(_known(word) or word for word in words))
    if not 0 < len(names) <= MAX_LANGUAGES or not all(map(_NAME.fullmatch, names)):
        raise InputError(
            f"Name up to {MAX_LANGUAGES} languages as Tesseract does, such as eng+deu, not "
            f"{shorten(typed, 40)!r}."
        )
    return names


def default_languages(env: Mapping[str, str]) -> tuple[str, ...]:
    """English, and the system's language."""
    return tuple(dict.fromkeys(["eng", _known(_system_tag(env)) or "eng"]))


def _known(word: str) -> str | None:
    tag = word.lower().partition(".")[0].replace("_", "-")
    if (name := tag.replace("-", "_")) in _table():
        return name
    if _TRADITIONAL_CHINESE.match(tag):
        return "chi_tra"
    by_tag = {usual: name for name, (usual, _) in _table().items()} | {"no": "nor"}
    if len(tag) > 3 and tag.isalpha():  # a name, such as "german"
        tag = locale.normalize(tag).replace("_", "-")
    return by_tag.get(tag.partition("-")[0])


def _system_tag(env: Mapping[str, str]) -> str:
    # Desktop clients start the server with neither variable.
    return env.get("LC_ALL") or env.get("LANG") or system.desktop_language()
