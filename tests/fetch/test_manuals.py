"""Small pages in the markup of documentation generators."""

import pytest

from mcp_search_exec.fetch.worker.main import extract
from mcp_search_exec.fetch.worker.query.answer import answer
from tests.fetch.samples import paragraphs, prose


def read(markup, top=""):
    """The markup amid the text of a page that, like most older manuals, has no landmarks."""
    source = f"<body>{top}<h1>Manual</h1>{paragraphs(3)}{markup}{paragraphs(3, seed=1)}"
    return extract(source.encode(), "text/html; charset=utf-8", "https://site.test/page").text


FRAGMENTS = {
    "Doxygen's code": (
        '<div class="fragment"><div class="line">if (<a href="a">ok</a>)</div>\n'
        '<div class="line">  run();</div>\n'
        '<div class="ttc"><div class="ttname">ok</div><div>Definition: a.h:3</div></div></div>',
        "```\nif (ok)\n  run();\n```",
    ),
    "Doxygen's signature": (
        '<table class="memname"><tr><td>void add <td>(<td>int <td>a,<tr><td><td><td>int <td>b)'
        "</table>",
        "`void add (int a, int b)`",
    ),
    "Doxygen's list of members": (
        "<table><tr><td colspan=2><h2>Members</h2><tr><td>int<td>size ()<tr><td>&nbsp;"
        "<tr><td>void<td>clear ()</table>",
        "## Members\n\nint | size ()\n\nvoid | clear ()",
    ),
    "Javadoc's table": (
        '<div class="summary-table two"><div class="table-header">Type</div>'
        '<div class="table-header">Method</div><div>int</div><div>size()</div></div>',
        "| Type | Method |\n| --- | --- |\n| int | size() |",
    ),
    "rustdoc's method": (
        '<section><span>1.2.0 <a class="src" href="s">source</a></span><h4 class="code-header">'
        'fn get() -&gt; <a href="t">T</a><div class="where">where T: Copy</div></h4></section>',
        "#### `fn get() -> T where T: Copy`\n\n1.2.0",
    ),
    "cppreference's powers and indices": (
        '<p>Up to 2<span class="t-su">64<br></span> of x<span class="t-su"><br>i</span> fit.</p>',
        "Up to 2^64 of x_i fit.",
    ),
    "cppreference's roots and fractions": (
        '<div>It is <span class="t-mrad"><span>√</span><span>x+y</span></span> or <span '
        'class="t-mfrac"><table><tr><td>1</td></tr><tr><td>n+2</td></tr></table></span>.</div>',
        "It is √(x+y) or (1)/(n+2).",
    ),
    "cppreference's names": (
        '<p>See <span class="t-lines"><span>fputc</span><span>putc</span></span></p>',
        "See fputc\nputc",
    ),
    "GTK-Doc's line numbers": (
        '<table><tr><td class="listing_lines"><pre>1\n2</pre><td><pre>a\nb</pre></table>',
        f"{prose('0-2')}\n\n```\na\nb\n```",
    ),
    "links that the text leads up to": (
        '<h2>See also</h2><div><ul><li><a href="a">Pumps</a><li><a href="b">Valves</a></ul></div>',
        "## See also\n\n- [Pumps](https://site.test/a)\n- [Valves](https://site.test/b)",
    ),
    "links in a table": (
        '<h2>Functions</h2><table><tr><td>void<td><a href="#a">timer_start</a> ()'
        '<tr><td>int<td><a href="#b">timer_read</a> ()</table>',
        "| void | timer_start () |\n| --- | --- |\n| int | timer_read () |",
    ),
    "a column's name with a colon": (
        "<table><tr><th>Code:<th>Output:<tr><td><pre>a\nb</pre><td>3</table>",
        "Code:\n```\na\nb\n```\n\nOutput: 3",
    ),
}


@pytest.mark.parametrize(("markup", "markdown"), FRAGMENTS.values(), ids=FRAGMENTS)
def test_markup_reads_as_it_looks(markup, markdown):
    assert f"\n\n{markdown}\n\n{prose('1-0')}" in read(markup)


@pytest.mark.parametrize(
    "bar",
    [
        '<div class="navheader"><table><tr><th>Chapter 2<td><a href="p">Prev</a></table></div>',
        '<div class="header"><p>Next: <a href="n" accesskey="n" rel="next">Long lists</a></div>',
        '<div class="toc"><p>Contents<ul><li><a href="#a">Installing the program</a></ul></div>',
    ],
)
def test_navigation_is_left_out(bar):
    assert read(bar, top=bar) == read("")


@pytest.mark.parametrize(
    "markup",
    [
        '<div class="toc"><ul><li><a href="other">Wanted chapter</a></ul></div>',
        f'<div class="navigation"><p>Wanted. {prose("n")} <a href="map">Map</a></div>',
        '<div><a name="place">Wanted words</a></div>',
    ],
)
def test_what_only_resembles_navigation_stays(markup):
    assert "Wanted" in read(markup)


def test_a_query_finds_a_section_that_is_an_item_of_a_list():
    items = "".join(f"<li><h3>{name}</h3><p>{prose(name)}</p>" for name in ("trim", "strip"))
    found = answer(read(f"<ul>{items}</ul>"), "strip", 1000).text
    assert f"in: Manual > strip]\n### strip\n\n{prose('strip')}" in found
