"""Languages and countries, as people type them and as providers name them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache

import anyio

from ..errors import InputError
from ..text import shorten

_TAG = re.compile(r"([a-z]{2,3})(?:-([a-z]{4}))?(?:-([a-z]{2}|\d{3}))?")
_ANY = ("", "all", "any", "auto", "none", "null", "global", "worldwide")
_LANGUAGE_ALIASES = {"cn": "zh-cn", "jp": "ja", "中文": "zh"}
_COUNTRY_ALIASES = {"UK": "GB", "USA": "US", "UAE": "AE", "TURKEY": "TR", "中国": "CN"}
_COUNTRY_ALIASES |= {"HONG KONG": "HK", "KOREA": "KR", "UNITED STATES OF AMERICA": "US"}
_CHINESE_REGIONS = {"hans": "cn", "hant": "tw"}


async def load_names() -> None:
    """Reading Babel's data takes long enough to stall the event loop, so do it ahead of need."""
    if not _english_names.cache_info().currsize:
        await anyio.to_thread.run_sync(_english_names, "territories")


def read_language(typed: str) -> str | None:
    """`zh_cn`, `zh-Hans` or `German` as `zh-CN` or `de`. None means any language."""
    word = typed.strip().lower()
    if word in _ANY:
        return None
    word = _LANGUAGE_ALIASES.get(word, word)
    tag = _TAG.fullmatch(word.replace("_", "-")) or _TAG.fullmatch(
        _code_for(word, _english_names("languages")).lower().replace("_", "-")
    )
    language = _known_language(tag[1]) if tag else None
    if not (tag and language):
        raise InputError(
            f"language must be a code such as en, de or zh-CN, not {shorten(typed, 40)!r}."
        )
    _, script, region = tag.groups()
    region = region or _CHINESE_REGIONS.get(script)
    return f"{language}-{region.upper()}" if region and region.isalpha() else language


def read_country(typed: str) -> str | None:
    """`us`, `UK` or `Germany` as an ISO code. None means any country."""
    word = typed.strip().upper()
    if word.lower() in _ANY:
        return None
    word = _COUNTRY_ALIASES.get(word, word)
    names = _english_names("territories")
    code = word if word in names else _code_for(word, names)
    if not code.isalpha():
        raise InputError(
            f"country must be a two-letter code such as US, GB or CN, not {shorten(typed, 40)!r}."
        )
    return code


def country_name(code: str) -> str:
    return _english_names("territories")[code]


def bare_language(tag: str) -> str:
    return tag.partition("-")[0]


def is_traditional_chinese(tag: str) -> bool:
    return tag in ("zh-TW", "zh-HK", "zh-MO")


def _known_language(code: str) -> str | None:
    """`de` for `de`, `deu` or `ger`. Providers pass over a code they don't know without a word."""
    from babel.core import get_global

    names = _english_names("languages")
    if code not in names:
        code = get_global("language_aliases").get(code, "").partition("_")[0]
    return code if code in names else None


def _code_for(name: str, names: Mapping[str, str]) -> str:
    return next((code for code, known in names.items() if known.lower() == name.lower()), "")


@cache
def _english_names(kind: str) -> dict[str, str]:
    from babel import Locale

    return dict(getattr(Locale("en"), kind))
