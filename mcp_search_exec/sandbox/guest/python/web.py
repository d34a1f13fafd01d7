"""Search the web and read pages.

    from web import search, fetch

    results = search("python packaging", num_results=10)
    pages = fetch([result["url"] for result in results])

Given a list, each function works on all of it at once, and an item that fails is
{"url": ..., "error": ...}, with "query" for a search. Otherwise a failure raises WebError.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from _sandbox import door
from _sandbox.desktop import streams

__all__ = ["WebError", "fetch", "search"]


class WebError(OSError):
    """A search or a fetch failed."""


def search(query: str | Iterable[str], **options: Any) -> Any:
    """A list of {title, url, snippet, published}. The options are those of web_search."""
    return _ask("search", query, options)


def fetch(url: str | Iterable[str], **options: Any) -> Any:
    """{url, title, text}, with the whole text as Markdown, or as it was sent if raw=True."""
    return _ask("fetch", url, options)


def _ask(function: str, target: object, options: dict[str, Any]) -> Any:
    many = isinstance(target, Iterable) and not isinstance(target, str | bytes | Mapping)
    requests = [
        {"function": function, "target": item, "options": options}
        for item in (target if many else [target])
    ]
    streams.flush()
    plain = json.loads(json.dumps(requests, default=_plain))
    try:
        answers = door.ask("web", plain) if requests else []
    except door.RefusalError:
        raise WebError("Send at most 500 requests, and 3 MB, at a time.") from None
    if many:
        key = "url" if function == "fetch" else "query"
        return [
            answer["value"]
            if "value" in answer
            else {key: asked["target"], "error": answer["error"]}
            for asked, answer in zip(plain, answers, strict=True)
        ]
    if "error" in answers[0]:
        raise WebError(answers[0]["error"])
    return answers[0]["value"]


def _plain(value: Any) -> object:
    """What JSON has no form for: numpy's values, sets, bytes, paths."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    return list(value) if isinstance(value, Iterable) else str(value)
