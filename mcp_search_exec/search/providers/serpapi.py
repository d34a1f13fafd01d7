"""SerpAPI, which relays Google, Bing or Baidu."""

from __future__ import annotations

from ..provider import ProviderRequest, SearchQuery
from .engines import (
    Mapped,
    Relay,
    baidu_period,
    baidu_script,
    bing_period,
    google_country,
    google_language,
)
from .requests import DOMAINS, LOCALE, fields, unless, with_site_operators

_BAIDU_PAGE_SIZE = 20


class SerpApi(Relay):
    name = "serpapi"
    base_url = "https://serpapi.com"
    key_variables = ("SERPAPI_API_KEY", "SERPAPI_KEY", "SERP_API_KEY")
    engine_variable = "SERPAPI_ENGINE"
    other_variables = (engine_variable,)
    known_engines = ("google", "google_light", "google_news", "google_news_light", "bing", "baidu")
    spent_wording = "run out of searches"
    empty_wording = "returned any results"
    abilities = ("news", "days", *LOCALE, "safe_search", *DOMAINS)

    def request(self, query: SearchQuery) -> ProviderRequest:
        engine = self.engine(query)
        wording = with_site_operators(query)
        text = wording.text
        if engine == "google_news" and query.days:
            text += f" when:{query.days}d"
        mapper = {"bing": _bing, "baidu": _baidu}.get(engine.partition("_")[0], _google)
        params, ignored = _google_news(query) if engine == "google_news" else mapper(query)
        if query.topic == "news" and engine == "google":
            params["tbm"] = "nws"
        elif "news" not in engine:
            ignored.append("news")
        return ProviderRequest(
            "/search",
            params={**params, "q": text, "engine": engine, "api_key": self.key},
            ignored=[*wording.ignored, *ignored, *self.unconfirmed(engine)],
            notes=wording.notes,
        )

    def next_cursor(self, query: SearchQuery, received: int) -> int | None:
        """The number of results to skip."""
        engine = self.engine(query)
        if engine == "google_news":
            return None
        step = {"bing": received, "baidu": _BAIDU_PAGE_SIZE}.get(engine.partition("_")[0], 10)
        return int(query.cursor or 0) + step


def _google(query: SearchQuery) -> Mapped:
    params = fields(
        query,
        {"safe": "active"},
        start=query.cursor,
        hl=google_language(query.language),
        gl=google_country(query.country),
        safe=None if query.safe_search else "off",
        as_qdr=query.days and f"d{query.days}",
    )
    return params, []


def _google_news(query: SearchQuery) -> Mapped:
    params = fields(
        query,
        {},
        hl=google_language(query.language),
        gl=google_country(query.country),
    )
    return params, ["safe_search"]


def _bing(query: SearchQuery) -> Mapped:
    # Its only language field is the market, which needs a country too.
    language, _, region = (query.language or "").partition("-")
    region = query.country or region
    market = f"{language}-{region}" if language and region else None
    period, exact = bing_period(query.days)
    params = fields(
        query,
        {"safeSearch": "moderate"},
        first=query.cursor and query.cursor + 1,
        mkt=market,
        cc=None if market else query.country,
        safeSearch=None if query.safe_search else "off",
        filters=period,
    )
    return params, unless(language=market, days=exact)


def _baidu(query: SearchQuery) -> Mapped:
    script = baidu_script(query.language, simplified=2)
    params = fields(
        query, {}, rn=_BAIDU_PAGE_SIZE, pn=query.cursor, ct=script, gpc=baidu_period(query.days)
    )
    return params, ["country", "safe_search", *unless(language=script)]
