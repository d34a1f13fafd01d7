"""Replies that other people recorded from the real services."""

import re

import pytest

from mcp_search_exec import SearchError
from tests.search.fakes import in_turn
from tests.support.http import Response
from tests.support.outside import shared

pytestmark = pytest.mark.anyio

# The number of results up to 20, part of the first one's URL, and the start of the answer.
RESULTS = {
    "brave/news.json": (20, "npr.org/sections/world", None),
    "brave/web.json": (20, "www.python.org", None),
    "duckduckgo/html_results.html": (10, "rust-lang.org", None),
    "duckduckgo/html_results_with_ad.html": (10, "https://www.rtings.com/keyboard", None),
    "exa/web_highlights.json": (3, "ruby-lang.org", None),
    "exa/web_no_contents.json": (10, "openai.com/research", None),
    "keenable/web_keyless.json": (1, "polygweb.com", None),
    "searchapi/google_answer_box.json": (9, "news.microsoft.com", "Satya Nadella"),
    "searchapi/google_web.json": (6, "openai.com/chatgpt", "ChatGPT: ChatGPT is"),
    "searxng/empty.json": (0, None, None),
    "searxng/web_2024.json": (20, "www.python.org", "Python: general-purpose"),
    "searxng/web_infobox.json": (20, "wiki/Albert_Einstein", "Albert Einstein: Albert"),
    "serpapi/google_news.json": (4, "metrorailnews.in", None),
    "serpapi/google_web.json": (10, "wiki/Unix", None),
    "serper/news.json": (9, "reuters.com", None),
    "serper/web.json": (8, "www.apple.com", "Apple: Apple Inc."),
    "tavily/web.json": (5, "medium.com", None),
    "tavily/web_include_domains.json": (2, "arxiv.org", None),
}
FAILURES = {
    "brave/error_422_bad_key.json": (422, "bad key"),
    "brave/error_429.json": (429, "rate limited"),
    "duckduckgo/html_challenge.html": (200, "blocked"),
    "exa/error_401.json": (401, "bad key"),
    "keenable/error_400_missing_title.json": (400, "request refused .*X-Keenable-Title"),
    "serpapi/error_401.json": (401, "bad key"),
    "serper/error_403.json": (403, "bad key"),
    "tavily/error_401.json": (401, "bad key"),
    "tavily/error_429_keyless_cap.json": (429, "quota spent"),
}


async def replay(rig, sample, status=200, **headers):
    body = shared("providers", "samples", sample).read_bytes()
    rig.add(re.split("[_/]", sample)[0], in_turn(Response(body, status, headers)))
    topic = "news" if "news" in sample else "general"
    return await (await rig.open()).search("q", num_results=20, topic=topic)


def test_every_sample_has_an_expectation():
    folder = shared("providers", "samples")
    samples = {f"{path.parent.name}/{path.name}" for path in folder.glob("*/*")}
    assert {name for name in samples if not name.startswith(("wikipedia", "google_cse"))} == {
        *RESULTS,
        *FAILURES,
    }


@pytest.mark.parametrize("sample", RESULTS)
async def test_a_recorded_reply_gives_clean_results(rig, sample):
    count, first_url, answer = RESULTS[sample]
    found = await replay(rig, sample)
    assert len(found.results) == count
    assert not count or first_url in found.results[0].url
    assert found.answer.startswith(answer) if answer else found.answer is None
    for result in found.results:
        assert not re.search(r"</?(b|strong)>|&#?\w+;|\n|## ", result.title + result.snippet)
        assert re.fullmatch(r"\d{4}(-\d\d){0,2}", result.published or "2000")
        assert "duckduckgo.com" not in result.url


@pytest.mark.parametrize("sample", FAILURES)
async def test_a_recorded_failure_is_sorted_rightly(rig, sample):
    status, reason = FAILURES[sample]
    with pytest.raises(SearchError, match=reason) as raised:
        await replay(rig, sample, status, **{"Retry-After": 824})
    assert not re.search(r"(?i)\bpay|sign up|https?://", str(raised.value))
