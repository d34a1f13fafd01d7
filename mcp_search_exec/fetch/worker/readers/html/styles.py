"""The style that a page gives its elements, by their attributes and its own <style> sheets.

This is a small part of CSS. A full parser takes longer over a page's sheets than all the rest of
reading it, and the sheets that the page links to are not downloaded anyway.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from lxml.html import HtmlElement

Style = dict[str, str]

# What a browser, and the frameworks whose sheets most pages link to, mean by these names.
_DEFAULTS = (
    ".hidden,.d-none,.is-hidden{display:none}.invisible{visibility:hidden}"
    ".sr-only,.visually-hidden,.visuallyhidden,.screen-reader-text{clip:rect(0,0,0,0)}"
)
# A class such as `md:block` or `d-lg-flex`, which shows an element on some screens.
_SHOWN_SOMETIMES = re.compile(r"(:|\bd-\w\w+-)(block|flex|grid|inline|table|contents|visible)")
_ATTRIBUTES = {"color": "color", "bgcolor": "background", "background": "background-image"}
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_ALWAYS = re.compile(r"\s*@(layer[^{]*|media\s+(only\s+)?(screen|all)\s*)")
_SIMPLE = re.compile(r"[\w\s.#>-]+")
_STATE = re.compile(r":+[\w-]+(\([^()]*\))?|\[[^\[\]]*\]")
_GENERATED = re.compile(r"::|:before|:after")
_NAME = re.compile(r"[.#]?[\w-]+")
_MAX_RULES_A_NAME = 100


class _Rule(NamedTuple):
    precedence: tuple[int, int, int]
    steps: list[
        set[str]
    ]  # the names that the selector asks of each ancestor, and then of the element
    declarations: str
    is_conditional: bool  # as within @media, or with :hover


class Styles:
    """Make this before the tree is tidied, which removes sheets and scripts."""

    def __init__(self, root: HtmlElement) -> None:
        self.is_complete = not root.xpath("boolean(//link[contains(@rel, 'stylesheet')])")
        self.may_change = root.find(".//script") is not None
        self._names = {element: _read_names(element) for element in root.iter()}
        self._known: dict[HtmlElement, Style] = {}
        self._rules: defaultdict[str, list[_Rule]] = defaultdict(list)  # by their last name
        sheets = root.xpath(
            "//style[not(@media) or @media='all' or @media='screen']"
            "[not(ancestor::noscript or ancestor::template or ancestor::svg)]/text()"
        )
        present = set().union(*set(self._names.values()))
        for name, rule in _read_rules(_COMMENT.sub("", "".join([_DEFAULTS, *sheets])), present):
            if len(self._rules[name]) < _MAX_RULES_A_NAME:
                self._rules[name].append(rule)

    def declaring(self, test: Callable[[str], bool]) -> Iterator[HtmlElement]:
        """The elements to which a sheet gives declarations that pass the test."""
        passing = {
            name: chosen
            for name, rules in self._rules.items()
            if (chosen := [it for it in rules if not it.is_conditional and test(it.declarations)])
        }
        for element, names in self._names.items():
            if not names.isdisjoint(passing):
                rules = (rule for name in names for rule in passing.get(name, ()))
                if any(self._matches(element, rule) for rule in rules):
                    yield element

    def of(self, element: HtmlElement) -> Style:
        """What is declared for it. A value that depends on the screen or a state is `varies`."""
        if element not in self._known:
            self._known[element] = self._cascade(element)
        return self._known[element]

    def _cascade(self, element: HtmlElement) -> Style:
        style = {to: element.get(name, "").lower() for name, to in _ATTRIBUTES.items()}
        style = {name: value for name, value in style.items() if value}
        if "hidden" in element.attrib:
            style["display"] = "none"
        names = self._names.get(element, ())
        rules = (rule for name in names for rule in self._rules.get(name, ()))
        sometimes: list[Style] = []
        for rule in sorted(rules, key=attrgetter("precedence")):
            if rule.is_conditional:
                sometimes.append(_read_declarations(rule.declarations))
            elif self._matches(element, rule):
                style |= _read_declarations(rule.declarations)
        if _SHOWN_SOMETIMES.search(element.get("class", "")):
            sometimes.append({"display": "block", "visibility": "visible"})
        for other in sometimes:
            style |= {name: "varies" for name in other if other[name] != style.get(name)}
        return style | _read_declarations(element.get("style", ""))

    def _matches(self, element: HtmlElement, rule: _Rule) -> bool:
        *outer, own = rule.steps
        above = (self._names.get(ancestor, frozenset()) for ancestor in element.iterancestors())
        return own <= self._names[element] and all(
            any(step <= names for names in above) for step in reversed(outer)
        )


def _read_names(element: HtmlElement) -> frozenset[str]:
    return _join_names(str(element.tag), element.get("class"), element.get("id"))


@lru_cache(maxsize=4096)
def _join_names(tag: str, classes: str | None, identifier: str | None) -> frozenset[str]:
    """As a selector writes them."""
    return frozenset([tag, f"#{identifier}", *(f".{name}" for name in (classes or "").split())])


def _read_rules(sheet: str, present: set[str]) -> Iterator[tuple[str, _Rule]]:
    """Those that name only what is `present`, each with its last name."""
    conditions: list[bool] = []  # for each open @rule, whether it or one around it is a condition
    for order, part in enumerate(sheet.split("}")):
        before, brace, declarations = part.rpartition("{")
        if not brace:
            del conditions[-1:]
            continue
        *opened, selectors = before.split("{")
        for group in opened:
            conditions.append(any(conditions[-1:]) or not _ALWAYS.fullmatch(group))
        # Most of a sheet is for other pages, and this finds that out quickly.
        if present.isdisjoint(_NAME.findall(selectors)):
            continue
        for selector in selectors.rpartition(";")[2].split(","):
            plain = _STATE.sub("", selector) if ":" in selector or "[" in selector else selector
            names = _NAME.findall(plain)
            if names and present.issuperset(names) and not _GENERATED.search(selector):
                steps = [set(_NAME.findall(step)) for step in plain.replace(">", " ").split()]
                is_conditional = any(conditions[-1:]) or not _SIMPLE.fullmatch(selector)
                precedence = (selector.count("#"), selector.count("."), order)
                yield names[-1], _Rule(precedence, steps, declarations, is_conditional)


@lru_cache(maxsize=1024)
def _read_declarations(text: str) -> Style:
    pairs = (part.partition(":") for part in text.lower().replace("!important", "").split(";"))
    return {name.strip(): value.strip() for name, colon, value in pairs if colon}
