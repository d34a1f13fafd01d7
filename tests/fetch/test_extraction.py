import json
import random

import pytest

from mcp_search_exec import FetchError
from mcp_search_exec.fetch.worker import extract
from tests.fetch.samples import article, paragraphs, pdf, prose

# trafilatura imports a part of urllib3 that asks for a package which we do not use.
pytestmark = pytest.mark.filterwarnings("ignore:SOCKS support in urllib3")

URL = "https://site.test/docs/page"


def read(source):
    return extract(source.encode(), "text/html; charset=utf-8", URL)


FRAGMENTS = {
    "heading": ('<h2>Use<a href="#use">¶</a></h2>', "## Use"),
    "links": (
        '<p>See <a href="../a b">this</a>, <a href=#x>that</a> and <a href="javascript:x">it</a>.',
        "See [this](https://site.test/a%20b), that and it.",
    ),
    "code": (
        '<pre><code class="language-py">if a &lt; b:\n\t<b>x</b> = "```"<br>    y</code></pre>',
        '````py\nif a < b:\n\tx = "```"\n    y\n````',
    ),
    "code in a list": (
        "<ol start=3><li>Run this first:<pre>a\n  b</pre><li value=7>Then stop</ol>",
        "3. Run this first:\n\n   ```\n   a\n     b\n   ```\n7. Then stop",
    ),
    "code by lines": ("<pre><div>a</div><div>  b</div></pre>", "```\na\n  b\n```"),
    "table": (
        "<table><tr><th>Year<th colspan=2>Sales<tr><td rowspan=2>2024<td>a|b<td>"
        "<tr><td>—<td><img alt=Yes src=y.png></table>",
        "| Year | Sales | Sales |\n| --- | --- | --- |\n| 2024 | a\\|b |  |\n| 2024 | — | Yes |",
    ),
    "powers": (
        "<p>About 10<sup>6</sup> or 2<sup>-3</sup> of H<sub>2</sub>O, 101<sub>2</sub>.</p>",
        "About 10^6 or 2^(-3) of H2O, 101_2.",
    ),
    "formulas": (
        "<p>Half is <math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>, and a square is "
        '<math alttext="x^2"><mi>x</mi><mn>2</mn></math>.</p>',
        "Half is 1/2, and a square is $x^2$.",
    ),
    "sort keys": (
        '<p>It has <span style="display: none">007</span>12 rooms.</p>',
        "It has 12 rooms.",
    ),
    "styled code": ("<div><code>if a:\n  b</code></div>", "```\nif a:\n  b\n```"),
    "numbered code": (
        '<table><tr><td class="linenos"><pre>1\n2</pre><td><pre>a\n b</pre></table>',
        "```\na\n b\n```",
    ),
    "prose in a div": (f"<div>{prose('div')}</div>", prose("div")),
    "old price": ("<p>The price is <del>$20</del> $15 now.</p>", "The price is ~~$20~~ $15 now."),
    "identifiers": ("<p>Pass <em>**kw</em> to snake_case.</p>", "Pass **kw to snake_case."),
    "boxes side by side": (
        "<ul><li>Rated <span>4.5</span><span>120 times</span>"
        "<li><span>Weight</span><span>12</span></ul>",
        "- Rated 4.5 120 times\n- Weight 12",
    ),
    "words split by a word processor": (
        "<p>It is one <span>Java</span><span>Script</span> <span>wo</span><span>rd</span>.</p>",
        "It is one JavaScript word.",
    ),
    "icons in cells": (
        "<table><tr><th>Free<th>Pro<th>Team<tr><td><svg><title>No</title></svg>"
        '<td><i class=tick title="Yes"></i><td><span aria-label=Soon></span></table>',
        "| Free | Pro | Team |\n| --- | --- | --- |\n| No | Yes | Soon |",
    ),
    "a total written before its rows": (
        "<table><caption>Costs</caption><tfoot><tr><td>Total<td>3</tfoot>"
        "<thead><tr><th>Item<th>Cost</thead><tbody><tr><td>Pump<td>3</table>",
        "Costs\n\n| Item | Cost |\n| --- | --- |\n| Pump | 3 |\n| Total | 3 |",
    ),
    "a table by roles": (
        "<div role=table><div role=row><b role=columnheader>Low</b><b role=columnheader>High</b>"
        "</div><div role=row><span role=cell>10</span><span role=cell>20</span></div></div>",
        "| Low | High |\n| --- | --- |\n| 10 | 20 |",
    ),
    "tasks and a stray sublist": (
        "<ul><li><input type=checkbox disabled checked> Write it</li>"
        "<ul><li><input type=checkbox disabled> Test it</li></ul></ul>",
        "- [x] Write it\n  - [ ] Test it",
    ),
    "code by spans": (
        "<pre><span class=line><span class=ln>1</span>10</span><span class=line> 20</span></pre>",
        "```\n10\n 20\n```",
    ),
    "inline code": (
        "<p>Up to <code>2<sup>31</sup> <b>bytes</b></code> in <code>`a`</code>.</p>",
        "Up to `2^31 bytes` in `` `a` ``.",
    ),
    "quotations and breaks": (
        "<blockquote><p>One line<br>\n another<br><br>a third</p><p>The end</p></blockquote>",
        "> One line\n> another\n>\n> a third\n>\n> The end",
    ),
    "a button in a sentence": ("<p>Press <button>Save</button> to end.</p>", "Press Save to end."),
    "ruby": (
        "<p><ruby>東<rt>とう</rt>京<rt>きょう</rt></ruby>に行きます。</p>",
        "東京に行きます。",
    ),
    "control characters": (
        "<p>Some\x0c<b>odd</b>&#1;<a href=#>¶</a>\x02text</p>",
        "Some **odd** text",
    ),
}


@pytest.mark.parametrize(("markup", "markdown"), FRAGMENTS.values(), ids=FRAGMENTS)
def test_structure_survives_alone_and_inside_an_article(markup, markdown):
    assert read(markup).text == markdown
    long = article(f"{paragraphs(3)}{markup}{paragraphs(3, seed=1)}")
    for source in (long, long.replace("article>", "div>")):
        page = read(source)
        assert f"\n\n{markdown}\n\n" in page.text
        assert "Menu item" not in page.text
        assert "Copyright" not in page.text
        assert page.title == "A title"


def test_links_follow_the_base_element():
    page = read('<base href="/v2/"><p><a href="intro">Intro</a>')
    assert page.text == "[Intro](https://site.test/v2/intro)"


@pytest.mark.parametrize(
    "source",
    [
        "<title>t</title><main>one</main><p>two",
        "<html><body><p>one</p></body></html><p>two</p>",
        "<body><p>one</p></body><p>two",
        "<table><tr><td><table><tr><td>one</table><td>two</table>",
        "<form><p>one<p>two</form>",
    ],
)
def test_sloppy_markup_loses_no_text(source):
    assert read(source).text == "one\n\ntwo"


def test_a_streamed_block_appears_in_its_place():
    shell = article(f'{paragraphs(2)}<template id="B:0"></template><p>{prose("last")}</p>')
    text = read(f'{shell}<div hidden id="S:0"><p>{prose("late")}</p></div><script>x</script>').text
    assert text.index(prose("0-1")) < text.index(prose("late")) < text.index(prose("last"))


def test_the_whole_page_is_given_when_extraction_keeps_too_little():
    posts = "".join(f'<div class="comment"><p>{prose(number)}</p></div>' for number in range(20))
    page = read(article(f"<p>{prose('intro')}</p>") + f'<div id="comments">{posts}</div>')
    assert all(prose(number) in page.text for number in range(20))
    assert "whole page" in page.notes[0]


PLANS = "".join(f"<div class=card><h3>Plan {n}</h3><div>${n}9/mo</div></div>" for n in range(3))
POSTS = "".join(
    f"<div class=post><div class=author>user{n}</div><p>{prose(n)}</p></div>" for n in range(4)
)
ANSWERS = "<div id=answers><div>40 votes</div><p>Use this:</p><pre>prime --all</pre></div>"


@pytest.mark.parametrize(
    ("content", "wanted"),
    [
        (f"<div>{PLANS}</div><div class=content>{paragraphs(4)}</div>", ["Plan 0", "$29/mo"]),
        (f"{POSTS}<div class=post><div>Fixed in v2.</div></div>", ["user0", "user3", "Fixed in"]),
        (f"<div class=post-text>{paragraphs(4)}</div>{ANSWERS}", ["40 votes", "prime --all"]),
    ],
    ids=["prices", "forum", "answers"],
)
def test_a_page_that_is_not_a_story_keeps_all_under_its_headline(content, wanted):
    clutter = "<div class=share-bar>Share this</div><ul><li><a href=/more>Read next</a></ul>"
    source = article(f"<h1>Pumps</h1>{content}{clutter}").replace("article>", "div>")
    text = read(source).text
    assert [part for part in ["# Pumps", *wanted] if part not in text] == []
    assert [part for part in ("Share this", "Read next", "Menu item") if part in text] == []


def test_a_story_comes_without_its_comments():
    comments = f"<div id=comments><div class=comment>{prose('comment')}</div></div>"
    head = '<meta property="og:type" content="article">'
    text = read(article(f"<h1>News</h1><div>{paragraphs(6)}</div>{comments}", head=head)).text
    assert prose("0-5") in text
    assert prose("comment") not in text


def test_a_huge_page_is_still_formatted():
    entries = "<h2>Entry</h2><nav>Top</nav><pre>x</pre><button>Copy</button>" * 4000
    assert read(article(entries)).text == "\n\n".join(["## Entry\n\n```\nx\n```"] * 4000)


def test_an_unclosed_menu_does_not_swallow_the_page():
    assert prose("0-9") in read(f"<h1>Site</h1><nav><a href=/>Home</a>{paragraphs(10)}").text


def test_an_index_keeps_its_links():
    links = "".join(f'<li><a href="/{number}">Release {number}</a></li>' for number in range(200))
    text = read(f"<h1>Releases</h1><p>All of them.</p><ul>{links}</ul>").text
    assert text.count("](https://site.test/") == 200


def test_repeated_paragraphs_are_all_kept():
    assert read(article(f"<p>{prose(1)}</p>" * 30)).text.count(prose(1)) == 30


@pytest.mark.parametrize(
    "body",
    [
        '<div id="root"></div>',
        "<noscript>You need to enable JavaScript to run this app.</noscript>",
        "<nav><a href=/>Home</a></nav><div>Loading…</div>",
        "<p>This site requires JavaScript.</p>",
    ],
)
def test_a_shell_is_reported_as_needing_javascript(body):
    with pytest.raises(FetchError, match="needs JavaScript"):
        read(f'<title>App</title><body>{body}<script src="app.js"></script>')


@pytest.mark.parametrize("words", ["Closed today.", "This site works without JavaScript."])
def test_a_short_page_with_a_script_is_still_read(words):
    page = read(f"<p>{words}</p><script src=stats.js></script>")
    assert page.text == words
    assert "may need JavaScript" in page.notes[0]


def test_a_cookie_notice_does_not_hide_that_an_app_is_empty():
    page = read(f"<div id=root></div><div>{prose('cookies')}</div><script src=app.js></script>")
    assert "may need JavaScript" in page.notes[0]


def test_a_page_of_frames_says_where_its_content_is():
    page = read("<frameset><frame src=main.html></frameset>")
    assert page.notes[0].endswith("https://site.test/docs/main.html")


@pytest.mark.parametrize(
    "source",
    [
        f"<title>Just a moment...</title><p>{prose(1)}",
        "<title>Shop</title><p>Sorry, we just need to make sure you're not a robot.",
        "<p>请完成安全验证",
    ],
)
def test_a_check_for_robots_is_not_passed_off_as_the_page(source):
    with pytest.raises(FetchError, match="check for robots"):
        read(source)
    assert prose("0-9") in read(source + paragraphs(10)).text


def test_text_offered_to_readers_without_scripts_is_used():
    app = "<body><div id=app></div><script src=app.js></script>"
    assert prose("0-2") in read(f"{app}<noscript>{paragraphs(4)}</noscript>").text
    data = json.dumps({"articleBody": prose(1)})
    assert read(f'{app}<script type="application/ld+json">{data}</script>').text == prose(1)


def test_tag_soup_never_crashes_the_reader():
    rng = random.Random(5)
    tags = (
        "p div table tr td th pre ol li a math mfrac h2 br sup body html head template dt caption"
    )
    attributes = [
        "",
        "",
        " href=#",
        " href=//[",
        " rowspan=0 colspan=²",
        " hidden id=S:0",
        " id=B:0",
    ]
    for _ in range(300):
        parts = [
            rng.choice(
                [f"<{tag}{rng.choice(attributes)}>"] * 2 + [f"</{tag}>", prose(rng.random(), 20)]
            )
            for tag in rng.choices(tags.split(), k=rng.randrange(40))
        ]
        assert "<div" not in read("".join(parts)).text


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ('{"html": "<p>a</p>", "n": 1.10}', "text/html"),
        ('{"a": "<b>x</b>"}\n{"a": "List<int>"}\n', "text/html"),
        ('<?xml version="1.0"?><rss><item><id>1</id><year>2024</year></item></rss>', "text/html"),
        ("line one\n    line two\n", "text/html"),
        ('<div align="center">\n\n# Readme\n', "text/plain"),
        ("PDFs begin with %PDF-1.4", "text/plain"),
        ("a,b\r\n1,2\r\n", "application/octet-stream"),
        ("\x1b[31mred\x1b[0m " * 9, "text/plain"),
    ],
)
def test_text_is_unchanged_whatever_its_header(body, content_type):
    assert extract(body.encode(), content_type, URL).text == body


@pytest.mark.parametrize("content_type", ["", "text/plain", "application/pdf"])
def test_html_is_known_by_its_content(content_type):
    assert extract(b"<!-- c -->\n<!DOCTYPE html><h1>Hi</h1>", content_type, URL).text == "# Hi"


def test_pdf_pages_are_numbered_and_blank_ones_reported():
    page = extract(pdf("First", "", "Third"), "application/pdf", URL)
    assert page.text == "## Page 1\n\nFirst\n\n## Page 3\n\nThird"
    assert "1 of the PDF's 3 pages" in page.notes[0]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (pdf(""), "no text"),
        (b"%PDF-1.4 and nothing else", "damaged"),
        (b"\x89PNG\r\n\x1a\n", "an image"),
        (random.Random(1).randbytes(2000), "binary data"),
    ],
    ids=["scan", "damaged", "image", "noise"],
)
def test_what_has_no_text_is_refused(body, reason):
    with pytest.raises(FetchError, match=reason):
        extract(body, "text/html", URL)
