import json
import random

import pytest

from mcp_search_exec import FetchError
from mcp_search_exec.fetch.worker.main import extract
from tests.fetch.samples import article, paragraphs, pdf, prose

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
    "indices": (
        "<p>So x<sub>i+1</sub> is 2<sup>n</sup>k, log<sub>2</sub>8 or "
        '10<span style="vertical-align: super">6</span>.</p>',
        "So x_(i+1) is 2^(n)k, log_(2)8 or 10^6.",
    ),
    "footnotes and fractions": (
        "<p>Some 4,500<sup><a href=#n3>3</a></sup> take 1<sup>1</sup>/<sub>2</sub> "
        "<a href=#area>km<sup>2</sup></a>.</p>",
        "Some 4,500[3] take 1 1/2 km^2.",
    ),
    "a label in small print, and an index in italics": (
        "<p><sup>Syntax</sup> of x<i><sub>k</sub></i> and <sup>14</sup>C.</p>",
        "Syntax of x*_k* and ^(14)C.",
    ),
    "code that wraps in a link": (
        '<p>Use <a href="#c"><code>CREATE\n  INDEX</code></a> here.</p>',
        "Use `CREATE INDEX` here.",
    ),
    "terms": (
        "<dl><dt>-q<dd>Says less.<dt>-v<dd><pre>a\nb</pre></dl>",
        "-q\nSays less.\n\n-v\n\n```\na\nb\n```",
    ),
    "an empty column": (
        "<table><tr><th>Name<th><th>Size<tr><td>a<td><td><tr><td>b<td><td>2</table>",
        "| Name | Size |\n| --- | --- |\n| a |  |\n| b | 2 |",
    ),
    "a power in code": ("<pre>x = 2<sup>32</sup>\ny = 3</pre>", "```\nx = 2^32\ny = 3\n```"),
    "formulas without a source": (
        "<p>Take <math><mn>2</mn><mfrac><mn>1</mn><mrow><mn>2</mn><mi>a</mi></mrow></mfrac></math>"
        " of <math><mroot><mi>x</mi><mn>3</mn></mroot></math> in <math><mtable><mtr><mtd>1</mtd>"
        "<mtd>2</mtd></mtr><mtr><mtd>3</mtd><mtd>4</mtd></mtr></mtable></math>.</p>",
        "Take 2 1/(2a) of root(x, 3) in 1, 2; 3, 4.",
    ),
    "icons in a sentence": (
        '<p>It is <img class=emoji alt="❌"> and <span role=img aria-label="2 stars"></span>.</p>',
        "It is ❌ and 2 stars.",
    ),
    "prices by style": (
        '<p>It was <span style="text-decoration:line-through">$50</span>, is <span class=offscreen>'
        "$24.99</span><span aria-hidden=true>$2499</span>.</p>",
        "It was ~~$50~~, is $24.99.",
    ),
    "hidden cells, fields and lines in cells": (
        "<table><tr><th><button>Name</button><th>Watts<tr><td hidden>991<td>A<td>1<br>250"
        "<tr><td><input value=B><td><div hidden>007</div>7</table>",
        "| Name | Watts |\n| --- | --- |\n| A | 1<br>250 |\n| B | 7 |",
    ),
    "a table in a cell": (
        "<table><tr><th>Plan<th>Limit<th>Price<tr><td>Free<td><table><tr><td>5 GB<td>10 users"
        "</table><td>$0<tr><td>Pro<td><td>$9</table>",
        "| Plan | Limit | Price |\n| --- | --- | --- |\n| Free | 5 GB; 10 users | $0 |\n"
        "| Pro |  | $9 |",
    ),
    "code in a cell": (
        "<table><tr><th>Key<th>Default<th>Use<tr><td>a<td><td><pre>a:\n  b</pre>"
        "<tr><td>c<td>5</table>",
        "Key: a\n\nUse:\n```\na:\n  b\n```\n\nKey: c\n\nDefault: 5",
    ),
    "code by rows": (
        "<table><tr><td><td class=blob-code>if a:<tr><td><td class=blob-code>  b</table>",
        "```\nif a:\n  b\n```",
    ),
    "code beside a gutter": (
        "<table><tr><td class=gutter><pre>1<br>2</pre><td><pre><span class=line>a</span><br>"
        "<span data-line> b</span><span data-line>c</span></pre></table>",
        "```\na\n b\nc\n```",
    ),
    "lettered clauses": (
        "<ol type=a><li>The rent is due<li>See clause a<ol type=i start=4><li>Or not</ol></ol>",
        "a. The rent is due\nb. See clause a\n   iv. Or not",
    ),
    "lines kept by a style": (
        '<p style="white-space:pre-wrap">Row 10\n20 <b>left</b> 1\n2</p>',
        "Row 10\n20 **left** 1\n2",
    ),
    "soft hyphens": ("<p>A steam&shy;ship sails.</p>", "A steamship sails."),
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


def test_a_page_that_is_mostly_comments_keeps_them():
    posts = "".join(f'<div class="comment"><p>{prose(number)}</p></div>' for number in range(20))
    page = read(article(f"<p>{prose('intro')}</p>") + f'<div id="comments">{posts}</div>')
    assert all(prose(number) in page.text for number in range(20))
    assert not any("left out" in note for note in page.notes)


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


STORY = '<meta property="og:type" content="article">'


@pytest.mark.parametrize(
    ("markup", "markdown"),
    [
        ("<div><div>Winner: Ann</div><div>2:04:11</div></div>", "Winner: Ann\n\n2:04:11"),
        ("<div>He said no.</div>", "He said no."),
        ('<aside class="callout"><p>Never run it dry.</p></aside>', "Never run it dry."),
        ("<div><button>Do you ship?</button><p>Yes, always.</p></div>", "Do you ship?\n\nYes"),
    ],
)
def test_a_story_keeps_the_short_facts_between_its_paragraphs(markup, markdown):
    advert = "<div class=ad-slot>Save 20%</div>"
    content = f"{paragraphs(3)}{markup}{paragraphs(2, seed=1)}{advert}{paragraphs(2, seed=2)}"
    text = read(article(content, head=STORY)).text
    assert markdown in text
    assert "Save 20%" not in text


def test_a_story_keeps_a_table_that_follows_its_prose():
    table = "<div><table><tr><th>Bank<th>Rate<tr><td>Alpha<td>4.1%</table></div>"
    source = article(f"<div class=entry-content>{paragraphs(5)}</div>{table}", head=STORY)
    assert read(source).text.endswith("| Alpha | 4.1% |")


def test_a_story_keeps_a_correction_that_follows_its_prose():
    content = f"<div class=article-body>{paragraphs(5)}</div><p class=correction>It was 40.</p>"
    assert read(article(content, head=STORY)).text.endswith("It was 40.")


def test_a_recipe_is_not_cut_down_to_its_story():
    head = f'{STORY}<script type="application/ld+json">{{"@type": ["Recipe"]}}</script>'
    card = "<div><div>Serves 4</div><div class=cookie-list><div>200 g butter</div></div></div>"
    text = read(article(f"<h1>Cookies</h1><div>{paragraphs(6)}</div>{card}", head=head)).text
    assert text.endswith("Serves 4\n\n200 g butter")


def test_a_listing_in_the_main_element_keeps_its_links():
    jobs = "".join(f"<li><a href=/{n}>Job {n}</a>" for n in range(9))
    text = read(f"<main><h1>Jobs</h1><p>{prose(1, 120)}</p><ul>{jobs}</ul></main>").text
    assert text.count("- [Job") == 9


def test_answers_beside_a_question_with_code_are_kept():
    question = f"<article><p>{prose(1, 120)}</p><pre>x = 1</pre></article>"
    assert read(f"<div><h1>Bug</h1>{question}<div>Use x = 2.</div></div>").text.endswith("x = 2.")


def test_notes_give_a_storys_date_and_a_threads_next_page():
    dated = f'{STORY}<meta property="article:published_time" content="2019-03-02T10:00:00Z">'
    notes = read(article(paragraphs(4), head=f'{dated}<link rel=next href="?page=2">')).notes
    assert notes == [
        "The page says it was published on 2019-03-02.",
        f"The site goes on at its next page: {URL}?page=2",
    ]
    assert read(article(paragraphs(4), head="<link rel=next href=/next-chapter>")).notes == []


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
    page = read(f'<title>App</title><body>{body}<script src="app.js"></script>')
    assert (page.text, page.unfinished) == ("", True)


@pytest.mark.parametrize("words", ["Closed today.", "This site works without JavaScript."])
def test_a_short_page_with_a_script_is_still_read(words):
    page = read(f"<p>{words}</p><script src=stats.js></script>")
    assert page.text == words
    assert page.unfinished


def test_a_cookie_notice_does_not_hide_that_an_app_is_empty():
    page = read(f"<div id=root></div><div>{prose('cookies')}</div><script src=app.js></script>")
    assert page.unfinished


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
        ("a,b\n1,2\n", "application/octet-stream"),
        ("\x1b[31mred\x1b[0m " * 9, "text/plain"),
    ],
)
def test_text_is_unchanged_whatever_its_header(body, content_type):
    assert extract(body.encode(), content_type, URL).text == body


@pytest.mark.parametrize("content_type", ["", "text/plain", "application/pdf"])
def test_html_is_known_by_its_content(content_type):
    assert extract(b"<!-- c -->\n<!DOCTYPE html><h1>Hi</h1>", content_type, URL).text == "# Hi"


def test_json_has_its_letters_written_out_and_means_the_same():
    value = {"city": "北京🙂", "odd": "\\u4e2d \x01\ud800\u2028"}
    source = json.dumps(value)
    text = extract(source.encode(), "application/json", URL).text
    assert text.startswith('{"city": "北京🙂"')
    assert json.loads(text.encode()) == value
    assert extract(source.encode(), "application/json", URL, raw=True).text == source


def test_numbers_in_a_pdf_keep_their_powers_and_columns():
    power = "Some 10) Tj /F1 8 Tf 5 Ts (-6"
    row = "Pumps) Tj 100 0 Td (1 200) Tj 100 0 Td (300"
    page = extract(pdf(power, row), "application/pdf", URL)
    assert page.text == "## Page 1\n\nSome 10^-6\n\n## Page 2\n\nPumps\t1 200\t300"
    assert "empty cells" in page.notes[0]


@pytest.mark.parametrize(
    ("first", "second", "elsewhere", "text"),
    [
        ("an inter-", "cept", "Intercept", "an intercept"),
        ("a non-", "zero", "other words", "a non-zero"),
        ("to re-", "sign", "resign or re-sign", "to re-sign"),
    ],
)
def test_a_word_split_in_a_pdf_is_joined_if_seen_whole(first, second, elsewhere, text):
    body = pdf(f"{first}) Tj 0 -14 Td ({second}", elsewhere)
    assert f"\n{text}\n" in extract(body, "application/pdf", URL).text


def test_a_pdf_loses_only_the_dots_that_lead_to_a_page_number():
    dots = " ." * 20
    text = extract(pdf(f"Usage{dots} 12", f"Testing{dots} done"), "application/pdf", URL).text
    assert "Usage … 12" in text
    assert f"Testing{dots} done" in text


def test_a_comment_in_a_pdf_is_no_heading():
    text = extract(pdf("# set up", "Pumps"), "application/pdf", URL).text
    assert [line for line in text.split("\n") if line.startswith("#")] == ["## Page 1", "## Page 2"]


def test_pdf_pages_are_numbered_and_blank_ones_reported():
    page = extract(pdf("First", "", "Third"), "application/pdf", URL)
    assert page.text == "## Page 1\n\nFirst\n\n## Page 3\n\nThird"
    assert "1 of the PDF's 3 pages" in page.notes[0]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (pdf(""), "no text"),
        (b"%PDF-1.4 and nothing else", "damaged"),
        (b"\x89PNG\r\n\x1a\n", "picture is damaged"),
        (random.Random(1).randbytes(2000), "binary data"),
    ],
    ids=["scan", "damaged", "image", "noise"],
)
def test_what_has_no_text_is_refused(body, reason):
    with pytest.raises(FetchError, match=reason):
        extract(body, "text/html", URL)
