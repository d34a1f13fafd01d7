"""What several providers need in order to read a reply, any part of which may be malformed."""

from __future__ import annotations

from typing import Any

from ...errors import ProviderError
from ..provider import Ability, SearchQuery
from ..result import SearchResult
from ..results.dates import iso_date

_FEW_RESULTS = 5


def dig(data: Any, *path: str | int) -> Any:
    """`data[a][b]...`, or None."""
    try:
        for step in path:
            data = data[step]
    except (LookupError, TypeError):
        return None
    return data


def first_text(data: Any, *names: str) -> str:
    """The first of these fields that holds text. A list of texts is joined."""
    for name in names:
        value = dig(data, name)
        parts = value if isinstance(value, list) else [value]
        texts = [str(part) for part in parts if type(part) in (str, int, float)]
        if text := " … ".join(texts).strip():
            return text
    return ""


def read_results(
    items: Any,
    *,
    url: str,
    snippet: tuple[str, ...],
    published: tuple[str, ...] = (),
    title: str = "title",
) -> list[SearchResult]:
    """Results from a list of objects with these fields. No list is a fault, not an empty answer."""
    if not isinstance(items, list):
        raise unreadable()
    return [
        SearchResult(
            title=first_text(item, title),
            url=first_text(item, url),
            snippet=first_text(item, *snippet),
            published=first_text(item, *published),
        )
        for item in items
    ]


def read_images(
    items: Any, url: str, page: str = "", width: str = "", height: str = ""
) -> list[SearchResult]:
    """Images from a list of objects. A field inside another is named as in `original.link`."""
    if not isinstance(items, list):
        raise unreadable()

    def field(item: Any, path: str) -> str:
        *parents, name = path.split(".")
        return first_text(dig(item, *parents), name)

    return [
        SearchResult(
            title=first_text(item, "title", "description"),
            url=item if isinstance(item, str) else field(item, url),
            snippet=first_text(item, "description") if first_text(item, "title") else "",
            page_url=field(item, page),
            width=whole_number(field(item, width)),
            height=whole_number(field(item, height)),
        )
        for item in items
    ]


def unproven_days(results: list[SearchResult]) -> list[Ability]:
    """For a provider that filters by the dates that it shows: an undated page may be any age."""
    return [] if all(iso_date(result.published) for result in results) else ["days"]


def unreadable() -> ProviderError:
    return ProviderError("outage", "its reply was not a list of results")


def titled(title: str, text: str) -> str:
    return f"{title}: {text}" if title and text else text


def whole_number(value: object) -> int | None:
    text = str(value)
    return int(text) if text.isdecimal() and len(text) < 19 else None


def may_have_more(query: SearchQuery, results: list[SearchResult]) -> bool:
    """A guess, for providers that don't say. A short page need not be the last, but a small
    search that found next to nothing is not worth a second request."""
    return bool(results) and max(len(results) + 1, query.count) > _FEW_RESULTS
