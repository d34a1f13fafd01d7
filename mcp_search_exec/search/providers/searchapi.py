"""SearchApi.io, which relays Google, Bing or Baidu."""

from __future__ import annotations

from collections.abc import Mapping

from ..locales import bare_language
from ..provider import ProviderRequest, SearchQuery
from ..results.dates import days_ago
from .base import first_set
from .engines import (
    Mapped,
    Relay,
    baidu_period,
    baidu_script,
    bing_period,
    chinese_by_script,
    google_country,
    google_language,
)
from .requests import (
    covering_span,
    exact_span,
    fields,
    unless,
)

_PAGE_SIZE = 20
_BING_NEWS_PERIODS = {"day": "last_24_hours", "week": "last_7_days", "month": "last_30_days"}


class SearchApi(Relay):
    name = "searchapi"
    base_url = "https://www.searchapi.io"
    key_variables = ("SEARCHAPI_API_KEY", "SEARCHAPI_KEY", "SEARCH_API_KEY")
    engine_variable = "SEARCHAPI_ENGINE"
    other_variables = (engine_variable,)
    known_engines = ("google", "google_news", "bing", "bing_news", "baidu")
    spent_wording = "used all of the searches"
    empty_wording = "return any results"
    image_list = "images"
    image_fields = ("original.link", "source.link", "original.width", "original.height")

    @classmethod
    def is_configured(cls, env: Mapping[str, str]) -> bool:
        # Other products use SEARCH_API_KEY too, and their keys must not be sent here.
        return first_set(env, cls.key_variables) not in (None, "SEARCH_API_KEY")

    def request(self, query: SearchQuery) -> ProviderRequest:
        engine = self.engine(query)
        if query.topic == "news" and engine in ("google", "bing"):
            engine += "_news"
        wording = self.wording(query)
        mapper = {"bing": _bing, "baidu": _baidu}.get(engine.partition("_")[0], _google)
        params, ignored = mapper(query, engine.endswith("_news"))
        ignored += self.unconfirmed(engine)
        return ProviderRequest(
            "/api/v1/search",
            params={**params, "engine": engine, "q": wording.text, "page": query.cursor},
            headers={"Authorization": f"Bearer {self.key}"},
            ignored=[*wording.ignored, *ignored, *unless(news="news" in engine)],
            notes=wording.notes,
        )


def _google(query: SearchQuery, news: bool) -> Mapped:
    exact = exact_span(query.days)
    # Image search is not known to take a first day.
    span = covering_span(query.days) if query.type == "images" else exact
    since = days_ago(query.days) if query.days and query.type == "web" and not span else None
    params = fields(
        query,
        {} if news else {"safe": "active"},
        hl=google_language(query.language),
        gl=google_country(query.country),
        safe=None if query.safe_search or news else "off",
        time_period=span and f"last_{span}",
        time_period_min=since and f"{since:%m/%d/%Y}",
    )
    return params, unless(safe_search=not news, days=exact or since)


def _bing(query: SearchQuery, news: bool) -> Mapped:
    tag = query.language
    period, exact = bing_period(query.days)
    params = fields(
        query,
        {"safe_search": "moderate"},
        num=_PAGE_SIZE,
        language=tag and (chinese_by_script(tag) or bare_language(tag)),
        country_code=query.country,
        safe_search=None if query.safe_search else "off",
        filters=None if news else period,
        time_period=_BING_NEWS_PERIODS.get(covering_span(query.days) or "") if news else None,
    )
    return params, unless(days=exact)


def _baidu(query: SearchQuery, news: bool) -> Mapped:
    script = baidu_script(query.language, simplified=1)
    params = fields(query, {}, num=_PAGE_SIZE, ct=script, gpc=baidu_period(query.days))
    return params, ["country", "safe_search", *unless(language=script)]
