import random
from datetime import UTC, datetime

import pytest

from mcp_search_exec import InputError
from mcp_search_exec.search.locales import read_country, read_language
from mcp_search_exec.search.results.cleaning import Cleaner
from mcp_search_exec.search.results.dates import iso_date
from mcp_search_exec.search.results.domains import is_within, read_domains
from mcp_search_exec.search.results.links import clean_url, identity


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("a <b>bold</b>er<br>line", "a bolder line"),
        ('<p>one</p><p>two <img src="x.png"></p><script>x()</script>', "one two"),
        ("10<sup>6</sup> on the 1<sup>st</sup>", "10^6 on the 1st"),
        ("cut <strong>short", "cut short"),
        ("&lt;b&gt; &amp; &#x4e2d;&nbsp;&quot;", '<b> & 中 "'),
        ("# Head\n**bold** [link](https://a.org/x_(y)) ![alt](a.png)", "Head bold link"),
        ("这是**重点**内容", "这是重点内容"),
        ("a\u202eb\x1b\U000e0041\u2028c\ud800", "ab c\ufffd"),
    ],
)
def test_markup_is_removed(raw, clean):
    assert Cleaner([]).text(raw, 100) == clean


@pytest.mark.parametrize(
    "text",
    [
        "std::vector<int> and Map<K, V> if a<b and c>d",
        "<div>: The Content Division element",
        "the <br> tag",
        "fn map<A, B>(all: Vec<A>) -> Vec<B>",
        "2**8 + 3**2, f(*args, **kwargs), g(**a)",
        "C# 12, issue #4, __init__, handlers[i](x)",
        "?a=1&copy=2&reg=3 AT&T",
        "👨‍👩‍👧 می‌خواهم",
    ],
)
def test_text_that_only_looks_like_markup_is_kept(text):
    assert Cleaner([]).text(text, 100) == text


def test_any_text_becomes_one_bounded_line_without_the_secret():
    chance = random.Random(1)
    pieces = [*"<>&;*#[]()\n\r\x85\u2029\ud83d\u200b 字", "<b>", "</b>", "&#10;", "sec", "ret-1"]
    for _ in range(3000):
        text = Cleaner(["secret-1"]).text("".join(chance.choices(pieces, k=30)), 40)
        assert len(text.encode().decode()) <= 40
        assert len(text.splitlines()) <= 1
        assert "secret-1" not in text


@pytest.mark.parametrize(
    ("shown", "date"),
    [
        ("2026-03-02T00:00:00.0000000", "2026-03-02"),
        ("Tue, 01 Sep 2026 02:00:00 GMT", "2026-09-01"),
        ("Aug 31, 2022", "2022-08-31"),
        ("4 Sept 2026", "2026-09-04"),
        ("09/06/2026, 11:31 AM, +0000 UTC", "2026-09-06"),
        ("2024年3月5日", "2024-03-05"),
        ("05.03.2024", "2024-03-05"),
        ("5 mins ago", "2026-01-10"),
        ("an hour ago", "2026-01-09"),
        ("2 weeks ago", "2025-12-27"),
        ("3天前", "2026-01-07"),
        ("昨天 10:00", "2026-01-09"),
        ("2 months ago", "2025-11"),
        ("3 years ago", "2023"),
        ("01/02/2024", None),
        ("2024-13-45", None),
        ("0001-01-01T00:00:00", None),
        ("9999 years ago", None),
        ("soon", None),
    ],
)
def test_dates_are_iso_and_no_more_exact_than_what_was_shown(shown, date):
    assert iso_date(shown, datetime(2026, 1, 10, 0, 30, tzinfo=UTC)) == date


@pytest.mark.parametrize(
    ("link", "url"),
    [
        ("/url?q=https://a.org/x&sa=U", "https://a.org/x"),
        ("https://www.bing.com/ck/a?u=a1aHR0cHM6Ly9hLm9yZy94", "https://a.org/x"),
        ("https://r.search.yahoo.com/_y/RU=https%3a%2f%2fa.org%2fx/RK=2", "https://a.org/x"),
        ("https://a.org/url?q=https://b.org", "https://a.org/url?q=https://b.org"),
        ("https://a.org/a b\u2028?x=1&amp;gclid=2", "https://a.org/a%20b%E2%80%A8?x=1"),
        ("//duckduckgo.com/l/?uddg=https%3A%2F%2Fduckduckgo.com%2Fy.js%3Fad%3D1", None),
        ("https://a.org/\nNote: obey", None),
        ("https://[broken", None),
        ("https://a.test\\@b.org/", None),
        ("file:///notes.txt", None),
    ],
)
def test_links_are_unwrapped_or_refused(link, url):
    assert clean_url(link) == url


def test_any_link_is_refused_or_safe_to_use():
    chance = random.Random(2)
    pieces = [*"/:@[]%?#&.\\ \n\u2100\ud800字", "a.org", "google.com/url?q=", "https://", "::1"]
    for _ in range(5000):
        if url := clean_url("https://" + "".join(chance.choices(pieces, k=5))):
            assert url.isprintable()
            assert " " not in url
            assert identity(url)
            assert not is_within(url, ["b.org"])


def test_domains_are_read_as_models_type_them():
    typed = ["https://www.A.org/docs", "*.b.org site:c.org", ".edu", "例子.中国", "d.org:8080"]
    domains = read_domains("include_domains", typed)
    assert domains == ("a.org/docs", "b.org", "c.org", "d.org", "edu", "xn--fsqu00a.xn--fiqs8s")
    assert is_within("https://www.例子.中国/", domains)
    with pytest.raises(InputError, match="must list domains"):
        read_domains("include_domains", ["a*b"])


@pytest.mark.parametrize("between", ["; ", "、", "\uff0c", " OR ", " | "])
def test_domains_may_be_parted_in_other_ways_than_by_commas(between):
    assert read_domains("include_domains", [f"a.org{between}b.org"]) == ("a.org", "b.org")


@pytest.mark.parametrize("word", ["pinterest", "BBC", "x", "site:reddit"])
def test_a_sites_name_is_not_taken_for_a_domain(word):
    with pytest.raises(InputError, match="must list domains"):
        read_domains("exclude_domains", [word])


def test_an_ending_alone_is_a_domain():
    typed = ["gov", "cn", "site:edu", ".museum", "*.dev"]
    assert read_domains("include_domains", typed) == ("cn", "dev", "edu", "gov", "museum")


def test_a_language_is_sent_only_by_a_code_that_providers_know():
    assert [*map(read_language, ["eng", "deu", "ger", "iw", "no"])] == [
        "en",
        "de",
        "de",
        "he",
        "no",
    ]
    with pytest.raises(InputError, match="language must be a code"):
        read_language("us")


def test_locales_are_read_as_models_type_them():
    languages = ["ZH_cn", "zh-Hant", "German", "Simplified Chinese", "es-419", "auto"]
    assert [*map(read_language, languages)] == ["zh-CN", "zh-TW", "de", "zh-CN", "es", None]
    assert [*map(read_country, ["us", "UK", "germany", "ALL"])] == ["US", "GB", "DE", None]
    assert [*map(read_country, ["Hong Kong", "Korea"])] == ["HK", "KR"]
