"""Text that a page holds but does not show, and what it shows without text."""

import random
import re

import pytest

from mcp_search_exec.fetch.worker.main import extract
from mcp_search_exec.fetch.worker.query.answer import answer
from mcp_search_exec.fetch.worker.readers.fragments import read_fragment
from mcp_search_exec.fetch.worker.readers.html import dom
from mcp_search_exec.fetch.worker.readers.html.styles import Styles
from tests.fetch.samples import article, paragraphs

TEXT = "The marker word is periwinkle, in a sentence of some length."
LINKED_SHEET = "<link rel=stylesheet href=site.css>"


def read(markup, head=""):
    source = article(f"<h1>News</h1>{paragraphs(3)}{markup}{paragraphs(3, 1)}", head=head)
    return extract(
        source.encode(), "text/html; charset=utf-8", "https://site.test/a", view="full"
    ).text


HIDING = [
    "DISPLAY: NONE !important",
    "visibility:hidden",
    "opacity:0",
    "font-size:0",
    "font-size:1px",
    "font:0/0 a",
    "color:transparent",
    "color:rgba(0, 0, 0, 0)",
    "color:#FEFEFE",
    "color:navy;background-color:#000080",
    "position:absolute;left:-9999px",
    "text-indent:-100em",
    "position:absolute;clip:rect(0, 0, 0, 0)",
    "clip-path:inset(50%)",
    "max-height:0;overflow:hidden",
    "transform:scale(0)",
    "transform:translateX(-9999px)",
    "display:/* a */none",
    "opacity:0.01",
    "filter:opacity(0)",
    "color:rgb(255 255 255)",
    "height:0;overflow-y:hidden",
    "content-visibility:hidden",
]


@pytest.mark.parametrize("style", HIDING)
@pytest.mark.parametrize(
    "markup",
    [
        '<p style="{style}">{text}</p>',
        '<p>Boats leave at six. <span style="{style}">{text}</span></p>',
        '<div style="{style}"><p>{text}</p></div>',
        "<style>/* a */ article > .k, #other {{ {style} }}</style><p class=k>{text}</p>",
    ],
)
def test_text_that_a_style_hides_is_marked(style, markup):
    assert f"[hidden: {TEXT}]" in read(markup.format(style=style, text=TEXT))


@pytest.mark.parametrize(
    "sheet",
    [
        ".k{display:none!important}#i{display:block}",
        "[lang=en]{display:none}",
        "hr + p{display:none}",
        "P.k:not(.open){display:none}",
        ":root{--ink:#fff}.k{color:var(--ink)}",
        '@charset "utf-8";@media screen{.k{display:none}}',
        "@media only screen and (min-width:48em){.k{display:none}}",
        ".k{display:none}@media print{.k{display:block}}",
    ],
)
def test_a_sheet_is_applied_as_on_a_desktop(sheet):
    text = read(f"<hr><p class=k id=i lang=en>{TEXT}</p>", f"<style>{sheet}</style>")
    assert f"[hidden: {TEXT}]" in text


def test_a_picture_in_a_sheet_is_not_copied_to_each_element():
    picture = "data:image/png;base64," + "A" * 50_000
    root = dom.parse(f"<style>p{{background:url({picture})}}</style>" + "<p>a</p>" * 50)
    declared = Styles(root).declared
    assert len(declared) == 50
    assert sum(map(len, declared.values())) < 5_000


def test_a_linked_sheet_is_not_opened(tmp_path):
    sheet = tmp_path / "site.css"
    sheet.write_text(".k{display:none}", encoding="utf-8")
    head = f'<link rel=stylesheet href="{sheet}"><style>@import "{sheet.as_uri()}";</style>'
    assert f"\n{TEXT}\n" in read(f"<p class=k>{TEXT}</p>", head)


@pytest.mark.parametrize(
    ("markup", "written"),
    [
        ("<p hidden>a] <a href=b>b</a> {}</p>", "[hidden: a) [b](https://site.test/b) {}]"),
        ("<p aria-hidden=true>{}</p>", "[hidden: {}]"),
        ("<dialog>{}</dialog>", "[hidden: {}]"),
        ("<p>It costs 1<span style=font-size:0>00</span>.", "It costs 1[hidden: 00]."),
        ("<dl><dt class=sig-object>f()<b hidden>{}</b><dd>Runs</dl>", "f()**[hidden: {}]**"),
        ("<h2>Times</h2><div hidden>{}</div>", "[hidden: {}]"),
        ("<div hidden><h2>Old</h2><p>{}</p></div>", "## [hidden: Old]\n\n[hidden: {}]"),
        ("<p class=sr-only>{}</p>", "[hidden: {}]"),
        ("<font color=white>{}</font>", "[hidden: {}]"),
        ("<pre>ls<span hidden>{}</span></pre>", "```\nls[hidden: {}]\n```"),
        ("<div hidden><pre>a\n\n{}</pre></div>", "[hidden:\n```\na\n\n{}\n```\n]"),
        ("<table><tr><th>A<th>B<tr hidden><td>1<td>{}</table>", "| [hidden: 1] | [hidden: {}] |"),
        ("<p>Fixed.<span>1<span hidden>{}</span></span></p>", "Fixed.1[hidden: {}]"),
    ],
)
def test_each_part_of_what_is_hidden_has_its_own_mark(markup, written):
    assert written.format(TEXT) in read(markup.format(TEXT))


@pytest.mark.parametrize(
    ("markup", "head"),
    [
        ("<details><summary>When?</summary><p>{}</p></details>", ""),
        ("<div role=tabpanel hidden><p>{}</p></div>", ""),
        ("<button aria-controls=a>When?</button><div id=a hidden><p>{}</p></div>", ""),
        ('<div class=accordion-body style="display:none"><p>{}</p></div>', ""),
        ('<div style="opacity:0;transform:translateY(20px)"><p>{}</p></div>', ""),
        ('<div style="font-size:0"><p style="font-size:16px">{}</p></div>', ""),
        ('<div style="background:#123"><p style="color:#fff">{}</p></div>', ""),
        ('<p style="color:#fff">{}</p>', "<style>body{background:black}</style>"),
        ('<p style="color:#fff">{}</p>', LINKED_SHEET),
        ('<p class="hidden md:block">{}</p>', ""),
        ("<p class=k>{}</p>", "<style>@media print{.k{display:none}}</style>"),
        (
            "<p class=k>{}</p>",
            "<style>.k{display:none}@media (min-width:9em){.k{display:block}}</style>",
        ),
        ("<p class='k on'>{}</p>", "<style>.k.on{display:block}.k{display:none}</style>"),
        ("<p class=k>{}</p>", "<style>nav .k{display:none}.k::after{display:none}</style>"),
        ("<p class=k>{}</p>", "<style>@media (max-width:600px){.k{display:none}}</style>"),
        ("<p class=k>{}</p>", "<style>body > p{display:none}</style>"),
        ("<p class=k>{}</p>", "<style>.k{display:block!important}p.k{display:none}</style>"),
        ('<p style="color:#fff">{}</p>', "<style>:root{background:black}</style>"),
        ('<p style="color:#fff">{}</p>', "<style>html{color-scheme:dark}</style>"),
        ('<p style="color:#fff">{}</p>', "<style>@import url(dark.css);</style>"),
        ("<h3>When?</h3><div class=answer hidden>{}</div>", ""),
        ("<div class=accordion><h3>When?</h3><div hidden>{}</div></div>", ""),
        ("<h3><button aria-expanded=false>When?</button></h3><div hidden>{}</div>", ""),
    ],
)
def test_text_that_a_reader_can_see_or_open_is_not_marked(markup, head):
    assert f"\n{TEXT}\n" in read(markup.format(TEXT), head)


def test_a_page_that_is_hidden_until_its_script_runs_is_not_marked():
    source = f'<div style="display:none">{paragraphs(5)}</div><script src=show.js></script>'
    assert "[hidden" not in extract(source.encode(), "text/html", "https://site.test/").text


def test_hidden_text_in_a_feed_or_a_mail_is_marked_too():
    markup = f"<style>.k{{display:none}}</style><p>Hello</p><p class=k>{TEXT}</p>"
    assert read_fragment(markup, "https://site.test/") == f"Hello\n\n[hidden: {TEXT}]"


@pytest.mark.parametrize("max_chars", [400, 900])
def test_a_query_keeps_the_mark_on_part_of_a_hidden_paragraph(max_chars):
    filler = "Nothing much is said in this one. " * 60
    found = answer(read(f"<p hidden>{filler}{TEXT} {filler}</p>"), "periwinkle", max_chars).text
    assert re.search(rf"\n\[hidden: [^\]]*{TEXT}[^\]]*\]$", found)
    assert len(found) <= max_chars


def test_invisible_characters_reach_neither_the_outline_nor_a_query():
    tags = "".join(chr(0xE0000 + ord(letter)) for letter in "secret")
    main = "".join(f"<h2>Pier {n}{tags}</h2>{paragraphs(4, n)}" for n in range(3))
    source = f"<main>{main}</main><footer><p>Our max_boats is forty{tags} this year.</footer>"
    page = extract(source.encode(), "text/html; charset=utf-8", "https://site.test/")
    assert [heading.title for heading in sorted(page.outline)] == ["Pier 0", "Pier 1", "Pier 2"]
    assert "is forty this year" in answer(page.text, "max_boats", 900, left_out=page.left_out).text


def test_no_style_sheet_loses_text_or_fails():
    rng = random.Random(5)
    pieces = [*"{}{};:,>.#[]()* ", ".k", "p", "@media x", "/*", "*/", "color:", "1e9px", *HIDING]
    for _ in range(150):
        sheet, style = ("".join(rng.choices(pieces, k=rng.randrange(20))) for _ in range(2))
        assert TEXT in read(f'<style>{sheet}</style><p class=k style="{style}">{TEXT}</p>')


KATEX = (
    '<span class=katex><span class=katex-html>x=<span class="vlist-t"><span>2a</span><span>-b'
    "</span></span></span></span>"
)


@pytest.mark.parametrize(
    ("markup", "written"),
    [
        (
            '<table><tr><th>Plan<th>A<th>B<tr><td>Lift<td><i class="fa fa-times"></i>'
            '<td><i class="fa-solid fa-circle-check fa-lg"></i></table>',
            "| Lift | ✗ | ✓ |",
        ),
        ('<ul><li><i class="bi bi-x"></i>Winter lift</ul>', "- ✗ Winter lift"),
        ("<p>A pound buys <input readonly value=1.17> euros.", "A pound buys 1.17 euros."),
        (
            "<math><mo>(</mo><mfrac linethickness=0px><mi>n</mi><mi>k</mi></mfrac><mo>)</mo>",
            "(n choose k)",
        ),
        (r'<p>The area is <img src=1.svg alt="\pi r^2"> in all.', r"The area is \pi r^2 in all."),
        (f"<p>So {KATEX}.", "So [a formula that could not be read]."),
        (rf'<p>So <span data-tex="x=\frac{{-b}}{{2a}}">{KATEX}</span>.', r"So $x=\frac{-b}{2a}$."),
    ],
)
def test_what_is_shown_without_text_is_put_into_words(markup, written):
    assert written in read(markup)
