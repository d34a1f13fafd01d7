"""What several providers need in order to build a request."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..provider import Ability, SearchQuery
from ..results.domains import MAX_DOMAINS, is_ending

LOCALE: tuple[Ability, ...] = ("language", "country")
DOMAINS: tuple[Ability, ...] = ("include_domains", "exclude_domains")

_SPANS = {"day": (1, 1), "week": (7, 7), "month": (30, 31), "year": (365, 366)}
# Google reads only the first 32 words of a query.
_MAX_SITE_OPERATORS = 10
_LEAST_FOLLOW_UP = 10


def fields(query: SearchQuery, defaults: Mapping[str, Any], /, **asked: Any) -> dict[str, Any]:
    """Our defaults, under the user's parameters, under what this search asks for."""
    given = {name: value for name, value in asked.items() if value is not None}
    return {**defaults, **query.params, **given}


def count_to_ask(query: SearchQuery, most: int) -> int:
    """For a provider without pages, whose cursor is a larger count (see `larger_count`)."""
    return min(max(query.count, int(query.cursor or 0)), most)


def larger_count(query: SearchQuery, received: int, most: int) -> int | None:
    """The cursor after a full reply. Asking for more makes up for what cleaning removes."""
    asked = count_to_ask(query, most)
    return max(2 * asked, _LEAST_FOLLOW_UP) if received == asked < most else None


def unless(**applied: object) -> list[Ability]:
    """The names whose value is false, for a request's `ignored`."""
    return [name for name, value in applied.items() if not value]  # type: ignore[misc]


@dataclass(frozen=True)
class DomainLists:
    """The domain filters as they are sent, and which of them could not be sent in full."""

    include: list[str]
    exclude: list[str]
    ignored: list[Ability]


def domain_lists(
    query: SearchQuery, *, ending: str | None = None, most: int = MAX_DOMAINS, both: bool = True
) -> DomainLists:
    """For a provider that takes lists of up to `most` domains, and maybe not `both` at once.

    `ending` is how it writes an ending such as `edu`, as in `*.{}`; None means that it cannot.
    """

    def written(entries: tuple[str, ...]) -> list[str]:
        if ending is None:
            return [entry for entry in entries if not is_ending(entry)][:most]
        return [ending.format(entry) if is_ending(entry) else entry for entry in entries[:most]]

    include = written(query.include_domains)
    if len(include) < len(query.include_domains):
        include = []  # Part of the list would hide the other sites altogether.
    exclude = written(query.exclude_domains) if both or not include else []
    ignored = unless(
        include_domains=len(include) == len(query.include_domains),
        exclude_domains=len(exclude) == len(query.exclude_domains),
    )
    return DomainLists(include, exclude, ignored)


def covering_span(days: int | None) -> str | None:
    """The shortest of `day`, `week`, `month` and `year` that holds this many days."""
    return next((name for name, (_, most) in _SPANS.items() if days and days <= most), None)


def exact_span(days: int | None) -> str | None:
    return next((name for name, lengths in _SPANS.items() if days in lengths), None)


def quote_commands(text: str, command: str) -> str:
    """Quote the words that an engine would run as commands instead of searching for."""
    return " ".join(f'"{word}"' if re.fullmatch(command, word) else word for word in text.split())


@dataclass(frozen=True)
class Wording:
    """A query's text as it is sent, with what had to be left out of it."""

    text: str
    ignored: tuple[Ability, ...] = ()
    notes: tuple[str, ...] = ()


def cut_to_fit(text: str, max_chars: int, max_words: int = 1000) -> Wording:
    kept = " ".join(text.split()[:max_words])
    if len(kept) > max_chars:
        # End on a whole word, unless the language has no spaces.
        space = kept.rfind(" ", max_chars * 3 // 4, max_chars + 1)
        kept = kept[: space if space > 0 else max_chars]
    if kept == text:
        return Wording(text)
    return Wording(kept, notes=(f"The query was cut to its first {len(kept)} characters.",))


def with_site_operators(
    query: SearchQuery, text: str | None = None, max_chars: int = 2048, max_words: int = 1000
) -> Wording:
    """The text with the domain filters as `site:` operators, where they fit."""
    wording = cut_to_fit(text or query.text, max_chars, max_words)
    included = " OR ".join(f"site:{domain}" for domain in query.include_domains)
    operators: dict[Ability, str] = {
        "include_domains": f"({included})" if len(query.include_domains) > 1 else included,
        "exclude_domains": " ".join(f"-site:{domain}" for domain in query.exclude_domains),
    }
    text, ignored = wording.text, []
    for name, operator in operators.items():
        longer = f"{text} {operator}".rstrip()
        few = len(getattr(query, name)) <= _MAX_SITE_OPERATORS
        if few and len(longer) <= max_chars and len(longer.split()) <= max_words:
            text = longer
        else:
            ignored.append(name)
    return Wording(text, tuple(ignored), wording.notes)
