"""Finds a session that was stored in format 1, whose folder depends on the settings of the time.

The owner's folder is named by a hash of the user and those settings, and the record names neither.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from itertools import combinations

from ...settings import Settings

Rights = Mapping[str, object]


def rights_of(settings: Settings) -> Rights:
    """The settings that format 1 put into an owner's name. It left out those at their default."""
    web_is_off_anyway = bool(settings.mounts or settings.writable_mounts) and not settings.code_web
    rights = {
        "mounts": sorted(map(os.path.realpath, settings.mounts)),
        "writable_mounts": sorted(map(os.path.realpath, settings.writable_mounts)),
        "code_web": None if web_is_off_anyway else settings.code_web,
        "web_tools_off": sorted({"web_search", "fetch_page"}.difference(settings.tools)),
        "fetch_allow": sorted(settings.fetch_allow),
        "code_post": settings.code_post or None,
    }
    return {name: value for name, value in rights.items() if value not in (None, [])}


def likely_rights(now: Rights) -> Iterator[Rights]:
    """Today's rights, without any of those settings, and with any value of the two switches."""
    lists = [(name, value) for name, value in now.items() if isinstance(value, list)]
    for count in range(len(lists) + 1):
        for kept in combinations(lists, count):
            for web in {}, {"code_web": True}, {"code_web": False}:
                for post in {}, {"code_post": True}:
                    yield {**dict(kept), **web, **post}


def may_have_had_mounts(rights: Rights | None) -> bool:
    """`None` stands for rights that are not known."""
    return rights is None or "mounts" in rights or "writable_mounts" in rights
