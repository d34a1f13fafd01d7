"""Finds a page's main content.

trafilatura judges which text belongs to it. Its own Markdown reflows code and loses headings and
table rows, so its verdict is applied to the original tree instead.
"""

from __future__ import annotations

import copy
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile

import trafilatura
from lxml import etree
from lxml.html import HtmlElement

from .dom import BLOCKS, HEADINGS, JSON_LD, body_of, count_text
from .tables import is_data_table

_LANDMARKS = (".//*[@role='main']", ".//main", ".//article")
# One path, since libxml2 takes quadratic time to unite two large sets of elements.
_FURNITURE = (
    ".//*[self::nav or self::dialog or self::footer[not(ancestor::blockquote or ancestor::article)]"
    " or @role='navigation' or @role='search' or @role='contentinfo' or @role='banner'"
    " or self::button[not(@aria-expanded or @role='tab' or ancestor::p or ancestor::th"
    " or contains(., '?'))]"
    " or self::aside[not(ancestor::main or ancestor::article or ancestor::*[@role='main'])]]"
)
_ASIDES = (
    "ancestor-or-self::*[self::a or self::figure or self::form or @hidden or @aria-hidden='true'"
    " or contains(@class, 'caption') or contains(translate(@style, ' ', ''), 'display:none')]"
)
_PICTURES_AND_CONTROLS = (
    ".//*[self::a or self::img or self::button or self::input or contains(@class, 'caption')]"
)
_DOCUMENTATION_TOOLS = re.compile(
    "docutils|sphinx|mkdocs|docusaurus|vitepress|rustdoc|javadoc|doxygen|starlight", re.IGNORECASE
)
_DECLARED_TYPES = re.compile(r""""@type"\s*:\s*("[^"]*"|\[[^\]]*)""")
_ARTICLE_TYPE = re.compile(r"Article\b|BlogPosting")
_OTHER_TYPE = re.compile(r"\b(QAPage|DiscussionForumPosting|Recipe|HowTo|LiveBlogPosting)\b")
_LEAD_OR_CORRECTION = re.compile(r"\b(lead|lede|standfirst|intro|correction|update)\b")
_FACT = re.compile(r"\d|[.!?。]\W*$")  # a figure or a sentence
_BOXED_CONTENT = re.compile(r"infobox|callout|admonition|warning|\b(note|tip)\b")
_CLUTTER = re.compile(
    r"(?<![a-z])(ads?|advert\w*|banner|breadcrumbs?|consent|cookies?|footer|menu|modal|nav"
    r"|navbar|navigation|newsletter|popup|promo|recommend\w*|related|share|sharing|sidebar"
    r"|social|sponsor\w*|subscribe)(?![a-z])",
    re.IGNORECASE,
)
_ALSO_SUBJECTS = re.compile("cookie|menu|share|social", re.IGNORECASE)
# On a page of more elements, menus are a trifle, and judging the text would take seconds.
_MAX_JUDGED_ELEMENTS = 15_000
# A run of this many letters does not turn up in the chosen text by chance.
_DISTINCTIVE_LETTERS = 30
_PROSE_LETTERS = 80
_MIN_ARTICLE_CHARS = 200
_SHORT_ARTICLE_CHARS = 500
_MIN_SHARE = 0.2
_MIN_SHARE_IF_SHORT = 0.5


@dataclass(eq=False)
class _Run:
    """The text between two block boundaries, as the places in the tree that hold it."""

    block: HtmlElement
    places: list[tuple[HtmlElement, str]] = field(default_factory=list)
    letters: str = ""
    kept: bool = False

    @property
    def text(self) -> str:
        return "".join(getattr(*place) for place in self.places)


def without_furniture(element: HtmlElement) -> HtmlElement:
    """A copy with no menus, sidebars, footers or buttons."""
    element = copy.deepcopy(element)
    for part in element.xpath(_FURNITURE):
        part.drop_tree()
    return element


def documentation(root: HtmlElement) -> HtmlElement | None:
    """The main element of a manual, technical article or huge page, all of which is wanted."""
    generators = " ".join(root.xpath("head/meta[@name='generator']/@content"))
    is_generated = _DOCUMENTATION_TOOLS.search(generators) or root.xpath(
        "head/script[contains(@src, 'documentation_options')]"
    )
    for landmark in _landmarks(body_of(root)):
        if is_generated or _is_huge(root) or landmark.find(".//pre") is not None:
            return without_furniture(landmark)
    return None


def _landmarks(body: HtmlElement) -> Iterator[HtmlElement]:
    """Not an <article> that stands beside the headline: it may be one post of several."""
    for path in _LANDMARKS:
        found: list[HtmlElement] = body.xpath(path)
        if len(found) == 1 and not found[0].xpath("self::article[../h1][not(.//h1)]"):
            yield found[0]


def article(root: HtmlElement, *, is_story: bool) -> HtmlElement | None:
    """A copy of the part of the tree that holds the main text, with all other text removed."""
    if _is_huge(root):
        return None
    verdict = trafilatura.extract(root, include_comments=False, include_formatting=False) or ""
    body = copy.deepcopy(body_of(root))
    runs = list(_runs(body))
    _keep_chosen(runs, verdict)
    container = _innermost_holding([run for run in runs if run.kept], share=1.0)
    if container is None:
        return None
    container = _take_in_neighbours(runs, container)
    _keep_structure(runs, container)
    if not is_story:
        container = _keep_all_under_headline(runs, container)
    for run in runs:
        if not run.kept:
            for element, attribute in run.places:
                setattr(element, attribute, None)
    for element in list(container.iterdescendants("table", "ul", "ol", "blockquote", "hr")):
        if not count_text(element):
            element.drop_tree()
    # Part of a table or a list would lose its shape.
    while container.tag in ("tr", "tbody", "thead"):
        container = next(container.iterancestors())
    return container


def calls_itself_a_story(root: HtmlElement) -> bool:
    """Whether its metadata says that the page is one piece of prose. Ask before it is tidied."""
    declared = _DECLARED_TYPES.findall(" ".join(root.xpath(JSON_LD)))
    types = " ".join(declared + root.xpath("//@itemtype"))
    is_shared_as_one = root.xpath("//meta[@property='og:type'][@content='article']")
    return bool(is_shared_as_one or _ARTICLE_TYPE.search(types)) and not _OTHER_TYPE.search(types)


def _take_in_neighbours(runs: list[_Run], container: HtmlElement) -> HtmlElement:
    """The whole <article>, if it has a table, a lead or a correction beside its main prose."""
    whole = next(container.iterancestors("article"), container)
    beside = {
        paragraph
        for paragraph in whole.xpath("p | header/p")
        if _LEAD_OR_CORRECTION.search(_names(paragraph))
    }
    for run in runs:
        run.kept = run.kept or run.block in beside
    if beside or len(whole.xpath(".//table[.//th]")) > len(container.xpath(".//table[.//th]")):
        return whole
    return container


def _is_huge(root: HtmlElement) -> bool:
    return bool(root.xpath("count(//*)") > _MAX_JUDGED_ELEMENTS)


def _keep_all_under_headline(runs: list[_Run], container: HtmlElement) -> HtmlElement:
    """Keep what trafilatura, made for stories, leaves out: prices, posters' names, answers.

    Gives the element that now holds the content.
    """
    family = [container, *container.iterancestors()]
    body = family[-1]
    clutter = _clutter(body, spared=set(_letters_within([run for run in runs if run.kept])))
    headlines = set(body.iter("h1")) - clutter
    bounds = {above for headline in headlines for above in headline.iterancestors()}
    bounds.update(_landmarks(body))
    holder = next((element for element in family if element in bounds), container)
    inside = set(holder.iter()) - clutter
    is_declared = holder.xpath("ancestor-or-self::*[self::main or @role='main']")
    for run in runs:
        if not run.kept and run.block in inside:
            may_be_menu = not is_declared and (holder is body or run.block.tag == "li")
            run.kept = not (may_be_menu and _is_all_links(run))
    return holder


def _clutter(body: HtmlElement, spared: set[HtmlElement]) -> set[HtmlElement]:
    """All that is in furniture, or in an element that is named like it."""
    named = (
        element
        for element in body.iter(*BLOCKS)
        if _CLUTTER.search(_names(element)) and not _is_plain_content(element)
    )
    return _with_descendants({*body.xpath(_FURNITURE), *named} - spared)


def _names(element: HtmlElement) -> str:
    return f"{element.get('class', '')} {element.get('id', '')}"


def _is_plain_content(element: HtmlElement) -> bool:
    """A restaurant's menu or a cookie recipe has figures, and nothing to click."""
    if _CLUTTER.search(_ALSO_SUBJECTS.sub("", _names(element))):
        return False
    is_in_main = element.xpath("ancestor::*[self::main or self::article or @role='main']")
    has_controls = next(element.iter("a", "button", "input"), None) is not None
    return bool(is_in_main and not has_controls and re.search(r"\d", element.text_content()))


def _with_descendants(elements: Iterable[HtmlElement]) -> set[HtmlElement]:
    return {part for element in elements for part in element.iter()}


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFC", text))


def _runs(body: HtmlElement) -> Iterator[_Run]:
    blocks = [body]
    run = _Run(body)
    for event, element in etree.iterwalk(body, events=("start", "end")):
        if element.tag in BLOCKS or element.tag == "br":
            if (text := run.text).strip():
                run.letters = _letters(text)
                yield run
            if element.tag != "br" and event == "start":
                blocks.append(element)
            elif element.tag != "br":
                blocks.pop()
            run = _Run(blocks[-1] if blocks else body)
        attribute = "text" if event == "start" else "tail"
        if getattr(element, attribute):
            run.places.append((element, attribute))


def _keep_chosen(runs: list[_Run], verdict: str) -> None:
    """Mark the runs that make up trafilatura's text."""
    chosen = _letters(verdict)
    lines = Counter(_letters(line) for line in re.split(r"[\n|]", verdict))
    distinctive = [run for run in runs if len(run.letters) >= _DISTINCTIVE_LETTERS]
    found = [run for run in distinctive if run.letters in lines or run.letters in chosen]

    # Teasers and hidden layouts repeat the article, so each text is kept only as often as
    # trafilatura kept it, and by preference where most of the article is.
    core = _innermost_holding(found, share=0.7)
    inside = set(core.iter()) if core is not None else set()
    for run in sorted(runs, key=lambda run: run.block not in inside):
        if run.letters and lines[run.letters] > 0:
            run.kept = True
            lines[run.letters] -= 1

    # What is left, trafilatura joined to other text or took some words from.
    said = "".join(run.letters for run in runs if run.kept)
    for run in sorted(distinctive, key=lambda run: run.block not in inside):
        ends = run.letters[:_DISTINCTIVE_LETTERS], run.letters[-_DISTINCTIVE_LETTERS:]
        if not run.kept and any(0 < chosen.count(end) > said.count(end) for end in ends):
            run.kept = True
            said += run.letters


def _letters_within(runs: list[_Run]) -> Counter[HtmlElement]:
    held: Counter[HtmlElement] = Counter()
    for run in runs:
        for element in (run.block, *run.block.iterancestors()):
            held[element] += len(run.letters)
    return held


def _innermost_holding(runs: list[_Run], share: float) -> HtmlElement | None:
    """The smallest element that holds this share of the runs' text."""
    held = _letters_within(runs)
    needed = share * sum(len(run.letters) for run in runs)
    holders = [element for element, letters in held.items() if letters >= needed]
    return max(holders, key=lambda element: len(list(element.iterancestors())), default=None)


def _keep_structure(runs: list[_Run], container: HtmlElement) -> None:
    """Keep code, tables and lists whole, the blocks between kept ones, and their headings."""
    asides = set(container.iterdescendants("aside"))
    boxes = {aside for aside in asides if _BOXED_CONTENT.search(_names(aside))}
    furniture = _with_descendants({*container.xpath(_FURNITURE), *asides} - boxes)
    kept = _letters_within([run for run in runs if run.kept])
    present = _letters_within(runs)
    whole = _with_descendants(boxes) - furniture
    for element in container.iter("pre", "table", "ul", "ol", "dl", "p"):
        if element in furniture or element in whole:
            continue
        is_mostly_kept = kept[element] > present[element] / 2
        if element.tag == "table":
            wanted = is_data_table(element) and (is_mostly_kept or not _is_mostly_links(element))
        else:
            has_code = next(element.iter("pre"), None) is not None
            before, after = element.getprevious(), element.getnext()
            is_between_kept = all(side is not None and kept[side] for side in (before, after))
            wanted = is_mostly_kept or has_code or is_between_kept
        if wanted:
            whole.update(element.iter())
    inside = set(container.iter()) - furniture
    _keep_prose_in_gaps(runs, inside)
    _keep_facts_in_gaps(runs, inside - _clutter(container, spared=set(kept)))
    next_is_kept = False
    for run in reversed(runs):
        if run.block in whole:
            run.kept = True
        elif next_is_kept and run.block.tag in HEADINGS and run.block in inside:
            run.kept = run.kept or not _is_teaser(run.block)
        next_is_kept = run.kept


def _keep_prose_in_gaps(runs: list[_Run], inside: set[HtmlElement]) -> None:
    """trafilatura skips some paragraphs in the middle of an article for their markup alone."""
    kept = [index for index, run in enumerate(runs) if run.kept]
    said = "".join(runs[index].letters for index in kept)
    for run in runs[kept[0] : kept[-1]]:
        if not run.kept and len(run.letters) >= _PROSE_LETTERS and run.block in inside:
            is_aside = run.block.xpath(_ASIDES) or _is_mostly_links(run.block)
            run.kept = not is_aside and run.letters[:_PROSE_LETTERS] not in said


def _keep_facts_in_gaps(runs: list[_Run], inside: set[HtmlElement]) -> None:
    """It also skips short lines that are not paragraphs: a price, a default, an FAQ's question."""
    kept = [index for index, run in enumerate(runs) if run.kept]
    skipped = [run for run in runs[kept[0] : kept[-1]] if not run.kept and run.block in inside]
    # A value needs the label beside it, so a box is kept whole or not at all.
    holding_kept = _letters_within([runs[index] for index in kept])
    boxes = {_box_of(run.block, holding_kept) for run in skipped if _FACT.search(run.text)}
    wanted = _with_descendants(
        box for box in boxes if not (box.xpath(_ASIDES) or box.xpath(_PICTURES_AND_CONTROLS))
    )
    for run in skipped:
        run.kept = run.block in wanted or any(
            element.tag == "button" and "?" in element.text_content() for element, _ in run.places
        )


def _box_of(block: HtmlElement, holding_kept: Container[HtmlElement]) -> HtmlElement:
    """The largest element around this one in which nothing is kept yet."""
    return [block, *takewhile(lambda above: above not in holding_kept, block.iterancestors())][-1]


def _is_teaser(heading: HtmlElement) -> bool:
    return bool(heading.xpath("(.//a | ancestor::a)[@href][not(contains(@href, '#'))]"))


def _is_all_links(run: _Run) -> bool:
    return all(
        (place == "text" and element.tag == "a") or element.xpath("ancestor::a")
        for element, place in run.places
        if _letters(getattr(element, place))
    )


def _is_mostly_links(element: HtmlElement) -> bool:
    return count_prose(element) < count_text(element) / 2


def count_prose(element: HtmlElement) -> int:
    """The characters outside links."""
    return count_text(element) - sum(map(count_text, element.iter("a")))


def is_enough(main: HtmlElement, page: HtmlElement) -> bool:
    """Whether `main` is a believable share of `page`, which has no furniture."""
    kept = count_text(main)
    if kept < _MIN_ARTICLE_CHARS:
        return kept >= count_text(page) * _MIN_SHARE_IF_SHORT
    # Links are mostly menus, unless the page itself says that they are its main content.
    declared = page.xpath(".//main | .//*[@role='main']")
    wanted = max([count_prose(page), *map(count_text, declared)])
    return kept >= wanted * (_MIN_SHARE_IF_SHORT if kept < _SHORT_ARTICLE_CHARS else _MIN_SHARE)
