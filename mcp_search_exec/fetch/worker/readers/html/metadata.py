"""What a page says about itself, outside its text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from lxml.html import HtmlElement

from .dom import JSON_LD, absolute

_DECLARED_TYPES = re.compile(r""""@type"\s*:\s*("[^"]*"|\[[^\]]*)""")
_KINDS = {
    "article": re.compile(r"Article\b|BlogPosting|og:article"),
    "news": re.compile(r"NewsArticle"),
    "thread": re.compile(r"QAPage|DiscussionForumPosting"),
    "instructions": re.compile(r"\b(Recipe|HowTo|LiveBlogPosting)\b"),
    "product": re.compile(r"\bProduct(Group)?\b|og:product"),
    "listing": re.compile(r"\b(ItemList|CollectionPage)\b"),
}
_DOCUMENTATION_TOOLS = re.compile(
    "docutils|sphinx|mkdocs|docusaurus|vitepress|rustdoc|javadoc|doxygen|starlight|docbook"
    "|asciidoc|makeinfo|texi2|gtk-doc",
    re.IGNORECASE,
)
_DATE_PUBLISHED = re.compile(r""""datePublished"\s*:\s*"([^"]*)""")
# Blogs and manuals also call the next post or chapter "next".
_NUMBERED_PAGE = re.compile(r"[/?&_-](page[-=/]?|(pg|start|offset)=)\d+\b", re.IGNORECASE)
_MAX_REFRESH_DELAY_S = 5
_REFRESH = re.compile(r"""\s*(\d{1,9})[\d.]*\s*[;,]\s*(?:url\s*=\s*)?["']?([^"']+)""", re.I)


@dataclass(frozen=True)
class Metadata:
    title: str
    description: str
    kinds: dict[str, bool]
    is_manual: bool
    redirect: str | None
    notes: list[str]
    routine: list[str]  # as in `Extracted`


def read_metadata(root: HtmlElement, url: str) -> Metadata:
    """Call this before the tree is tidied, which removes scripts."""
    tags = {
        (meta.get("property") or meta.get("name") or "").lower(): meta.get("content", "")
        for meta in reversed(list(root.iter("meta")))
    }
    linked_data = " ".join(root.xpath(JSON_LD))
    declared = [*_DECLARED_TYPES.findall(linked_data), *root.xpath("//@itemtype")]
    types = " ".join([*declared, f"og:{tags.get('og:type')}"])
    kinds = {kind: bool(pattern.search(types)) for kind, pattern in _KINDS.items()}
    generators = " ".join(root.xpath("head/meta[@name='generator']/@content"))
    is_manual = _DOCUMENTATION_TOOLS.search(generators) or root.xpath(
        "head/script[contains(@src, 'documentation_options')]"
    )
    dates = [tags.get("article:published_time", ""), *_DATE_PUBLISHED.findall(linked_data)]
    is_story = kinds["article"] and not kinds["thread"]
    dated = list(_note_on_date(dates if is_story else []))
    return Metadata(
        title=_title(root),
        description=tags.get("description") or tags.get("og:description", ""),
        kinds=kinds,
        is_manual=bool(is_manual),
        redirect=_refresh_target(root, url),
        notes=[*dated, *_note_on_next_page(root, url)],
        routine=dated,
    )


def _title(root: HtmlElement) -> str:
    sources = ("//title[not(ancestor::svg)]", "//meta[@property='og:title']/@content", "//h1")
    return next(filter(None, (root.xpath(f"normalize-space({path})") for path in sources)), "")


def _note_on_date(stated: list[str]) -> Iterator[str]:
    """A story loses its dateline with the clutter around it, and could pass for today's news."""
    if day := re.match(r"(19|20)\d\d-\d\d-\d\d", next(filter(None, stated), ""), re.ASCII):
        yield f"The page says it was published on {day[0]}."


def _note_on_next_page(root: HtmlElement, url: str) -> Iterator[str]:
    """The links between the pages of a thread or a listing go with the menus."""
    for link in root.xpath("//*[self::a or self::link][@rel='next']/@href"):
        target = absolute(url, link) or url
        if target != url and _NUMBERED_PAGE.search(target) and re.fullmatch(r"\S{1,300}", target):
            yield f"The site goes on at its next page: {target}"
            return


def _refresh_target(root: HtmlElement, url: str) -> str | None:
    for meta in root.iter("meta"):
        refresh = _REFRESH.match(meta.get("content", ""))
        if refresh and meta.get("http-equiv", "").lower() == "refresh":
            target = absolute(url, refresh[2])
            if int(refresh[1]) <= _MAX_REFRESH_DELAY_S and target != url:
                return target
    return None
