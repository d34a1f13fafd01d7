"""DuckDuckGo's HTML page. It is no API and often blocks programs, so it is used only if named."""

from __future__ import annotations

import html
from collections import defaultdict
from html.parser import HTMLParser

from ...errors import ProviderError
from ..locales import bare_language
from ..provider import ProviderPage, ProviderRequest, ProviderResponse, SearchQuery
from ..result import SearchResult
from .base import BuiltIn
from .replies import unreadable
from .requests import (
    DOMAINS,
    LOCALE,
    covering_span,
    exact_span,
    fields,
    quote_commands,
    unless,
    with_site_operators,
)

# Country and language. Where either comes twice, the first is the usual pairing.
_REGIONS = """
us-en uk-en au-en ca-en ie-en in-en nz-en sg-en za-en ph-en pk-en my-en id-en th-en vn-en il-en
de-de at-de ch-de fr-fr be-fr ca-fr ch-fr es-es ar-es cl-es co-es mx-es pe-es us-es br-pt pt-pt
nl-nl be-nl cn-zh tw-tzh hk-tzh jp-jp kr-kr it-it ru-ru pl-pl se-sv dk-da no-no fi-fi cz-cs sk-sk
hu-hu ro-ro bg-bg gr-el hr-hr ee-et lt-lt lv-lv tr-tr ua-uk
"""
_ISO_COUNTRIES = {"uk": "gb"}
_ISO_LANGUAGES = {"tzh": "zh", "jp": "ja", "kr": "ko"}


class DuckDuckGo(BuiltIn):
    name = "duckduckgo"
    base_url = "https://html.duckduckgo.com"
    needs_key = False
    rate_limit = (1, 1)
    abilities = ("days", *LOCALE, *DOMAINS)

    def request(self, query: SearchQuery) -> ProviderRequest:
        text = quote_commands(query.text, r"!.+|\w+!|\\.+")
        wording = with_site_operators(query, text, max_chars=499)
        region, has_language, has_country = _region(query)
        span = covering_span(query.days)
        form = fields(
            query,
            {"kl": "wt-wt"},
            q=wording.text,
            kl=region,
            df=span and span[0],
            kp=None if query.safe_search else "-2",
        )
        ignored = unless(days=exact_span(query.days), language=has_language, country=has_country)
        return ProviderRequest(
            "/html/",
            form={**form, **(query.cursor or {})},
            ignored=[*wording.ignored, *ignored],
            notes=wording.notes,
        )

    def parse(self, query: SearchQuery, response: ProviderResponse) -> ProviderPage:
        page = _ResultsPage()
        page.feed(response.body.decode("utf-8", "replace"))
        if page.challenged or response.status in (202, 403, 418):
            raise ProviderError("blocked", "it asked for proof of a human")
        response.raise_for_status()
        if not page.results and not page.says_no_results:
            raise unreadable()
        results = [
            SearchResult(each["title"], each["url"], each["snippet"], each["date"].strip())
            for each in page.results
            if each["url"] or not page.says_no_results
        ]
        return ProviderPage(results, next_cursor=page.next_form if results else None)


def _region(query: SearchQuery) -> tuple[str | None, bool, bool]:
    """The region that fits best, and whether it has the language and the country asked for."""
    language = bare_language(query.language or "")
    country = (query.country or (query.language or "").partition("-")[2]).lower()

    def fit(region: str) -> tuple[bool, bool]:
        place, tongue = region.split("-")
        return (
            _ISO_COUNTRIES.get(place, place) == country,
            _ISO_LANGUAGES.get(tongue, tongue) == language,
        )

    best = max(_REGIONS.split(), key=fit)
    has_country, has_language = fit(best)
    return best if has_country or has_language else None, has_language, has_country


class _ResultsPage(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.results: list[defaultdict[str, str]] = []
        self.next_form: dict[str, str] | None = None
        self.challenged = self.says_no_results = False
        self._result: defaultdict[str, str] = defaultdict(str)
        self._form: dict[str, str] = {}
        self._field = self._field_tag = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = defaultdict(str, {name: value or "" for name, value in attrs})
        classes = attributes["class"].split()
        if attributes["id"] == "challenge-form" or "anomaly-modal" in attributes["class"]:
            self.challenged = True
        elif "no-results" in attributes["class"]:
            self.says_no_results = True
        elif "result" in classes or "web-result" in classes:
            self._result = defaultdict(str)
            if "result--ad" not in classes:
                self.results.append(self._result)
        elif "result__a" in classes:
            self._result["url"] = attributes["href"]
            self._field, self._field_tag = "title", tag
        elif "result__snippet" in classes:
            self._field, self._field_tag = "snippet", tag
        elif tag == "span" and not classes and not self._field:
            self._field, self._field_tag = "date", tag
        elif tag == "form":
            self._form = {}
        elif tag == "input" and attributes["type"] == "hidden":
            self._form[attributes["name"]] = attributes["value"]
        elif tag == "input" and attributes["value"].startswith("Next"):
            self.next_form = self._form

    def handle_endtag(self, tag: str) -> None:
        if tag == self._field_tag:
            self._field = ""

    def handle_data(self, data: str) -> None:
        if self._field:
            # Escaped again, so that cleaning does not take the page's own text for markup.
            self._result[self._field] += html.escape(data)
