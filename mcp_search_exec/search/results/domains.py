"""Domain filters. An entry is a domain, an ending such as `edu`, or a domain with a path."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from ...errors import InputError
from ...text import shorten
from ..provider import Ability, SearchQuery
from .links import ascii_host, split_url

MAX_DOMAINS = 150
# A bare word that is none of these, or a country's two letters, is a name like `reddit`.
_COMMON_ENDINGS = {"com", "org", "net", "edu", "gov", "mil", "int", "localhost"}
_WORD = re.compile(r"[^\s;|\uff0c\uff1b、]+")
_PREFIX = re.compile(r"^(?:-?site:)?(?:\w+://)?(?:\*?\.|www\.(?=[^/]+\.))?", re.IGNORECASE)
# A quoted phrase, which is left alone, or an operator with the OR that joins it to the next.
_OPERATOR = re.compile(
    r'"[^"]*"|(?<![^\s(])(-?site:[^\s()",]+),?(?:\s+(?:OR|\|)(?=\s+site:))?', re.IGNORECASE
)
_EMPTIED_BRACKETS = re.compile(r"\(\s+\)")


def read_domains(argument: str, typed: list[str]) -> tuple[str, ...]:
    """Entries from the likes of `https://www.a.org/`, `*.a.org`, `.edu` and `a.org/blog/*`."""
    words = [word for word in _WORD.findall(" ".join(typed)) if word.lower() != "or"]
    if len(words) > MAX_DOMAINS:
        raise InputError(f"{argument} takes at most {MAX_DOMAINS} domains, not {len(words)}.")
    entries = set()
    for word in words:
        parts = split_url(f"https://{_PREFIX.sub('', word)}")
        path = parts.path.rstrip("/*") if parts else ""
        if parts is None or _lacks_ending(word) or "*" in path:
            raise InputError(
                f"{argument} must list domains such as example.org, example.org/blog or .edu, "
                f"not {shorten(word, 60)!r}."
            )
        entries.add(ascii_host(parts) + path)
    return tuple(sorted(entries))


def take_site_operators(query: SearchQuery) -> SearchQuery:
    """Turn `site:` and `-site:` in the text into filters, since some providers ignore them."""
    operators = [found[1] for found in _OPERATOR.finditer(query.text) if found[1]]
    if not operators:
        return query
    sites = read_domains("site:", [each for each in operators if not each.startswith("-")])
    unwanted = read_domains("-site:", [each for each in operators if each.startswith("-")])
    included = sites or query.include_domains
    if sites and query.include_domains:
        included = (*_inside(sites, query.include_domains), *_inside(query.include_domains, sites))
        if not included:
            raise InputError("The query's site: is outside include_domains; leave one of them out.")
    words = _OPERATOR.sub(lambda found: " " if found[1] else found[0], query.text)
    text = " ".join(_EMPTIED_BRACKETS.sub(" ", words).split()) or " ".join(sites)
    if not text:
        raise InputError("query only leaves sites out; say what to search for.")
    return replace(
        query,
        text=text,
        include_domains=tuple(sorted(set(included))),
        exclude_domains=tuple(sorted({*query.exclude_domains, *unwanted})),
    )


def _inside(entries: Iterable[str], others: Iterable[str]) -> list[str]:
    return [entry for entry in entries if is_within(f"https://{entry}", others)]


def is_within(url: str, entries: Iterable[str]) -> bool:
    """Subdomains count. A path matches whole segments, in either case."""
    parts = urlsplit(url)
    host, path = f".{ascii_host(parts)}", f"{unquote(parts.path).lower()}/"
    return any(
        host.endswith(f".{domain}") and path.startswith(f"{unquote(slash + folder).lower()}/")
        for domain, slash, folder in (entry.partition("/") for entry in entries)
    )


def is_ending(entry: str) -> bool:
    return "." not in entry.partition("/")[0]


def without_paths(query: SearchQuery) -> tuple[SearchQuery, list[Ability]]:
    """The query for a provider that takes only domains, and the filters that this weakens."""
    wider = replace(
        query,
        include_domains=tuple(sorted({entry.partition("/")[0] for entry in query.include_domains})),
        exclude_domains=tuple(entry for entry in query.exclude_domains if "/" not in entry),
    )
    names: tuple[Ability, ...] = ("include_domains", "exclude_domains")
    return wider, [name for name in names if getattr(wider, name) != getattr(query, name)]


def _lacks_ending(word: str) -> bool:
    name = word.lower().rpartition("site:")[2].partition("/")[0]
    return bool(re.fullmatch(r"[\w-]+", name)) and len(name) != 2 and name not in _COMMON_ENDINGS
