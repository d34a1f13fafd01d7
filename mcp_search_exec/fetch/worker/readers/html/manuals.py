"""Gives the usual tags to what documentation generators show by their style sheets alone."""

from __future__ import annotations

import re

from lxml.html import HtmlElement

from .unseen import HIDDEN


def _named(tag: str, name: str) -> str:
    has_class = f"contains(concat(' ', @class, ' '), ' {name} ')"
    return f".//{tag}[contains(@class, '{name}')][{has_class}]"


_EXTRAS = (
    _named("div", "ttc") + "[div[@class='ttname']]",  # Doxygen's tooltips
    ".//div[@id='titlearea'][.//*[@id='projectname']]",  # its banner
    ".//span[@class='notable-traits']",  # rustdoc's tooltips
    ".//section[*[contains(@class, 'code-header')]]//a[contains(@class, 'src')]",
    ".//summary[@class='hideme']",
)
_SIGNATURES = (
    _named("dt", "sig-object"),  # Sphinx
    _named("*", "code-header"),  # rustdoc
    ".//div[@class='member-signature']",  # Javadoc
    ".//table[@class='memname']",  # Doxygen
)
_GENERATED = re.compile(
    r"sig-object|code-header|notable-traits|hideme|member-signature|summary-table"
    r"|headertitle|memname|mlabels|ttname|fragment|\bt-(lines|mrad|mfrac|su)"
)


def is_generated(body: HtmlElement) -> bool:
    """Whether it has a class that this module looks for. Most pages are spared the search."""
    classes = {element.get("class", "") for element in body.iter()}
    return bool(_GENERATED.search(" ".join(classes)))


def restore_structure(body: HtmlElement) -> None:
    for path in _EXTRAS:
        for extra in body.xpath(path):
            extra.drop_tree()
    _restore_doxygen(body)
    _restore_javadoc(body)
    _restore_cppreference(body)
    for heading in body.xpath(".//section/*[contains(@class, 'code-header')]"):
        # rustdoc puts an item's version first, where it would read as part of the item before.
        heading.getparent().insert(0, heading)


def mark_signatures(body: HtmlElement) -> None:
    """Write each as one span of code. With a link on every type it is several times as long."""
    for path in _SIGNATURES:
        for signature in body.xpath(path):
            if signature.find(f".//*[@{HIDDEN}]") is not None:  # which would lose its mark
                continue
            for part in signature.iterdescendants("br", "div", "tr"):
                part.text = f" {part.text or ''}"
            text = " ".join(signature.text_content().split())
            code = signature.makeelement("code")
            code.text = re.sub(r"(\[source\])?[¶#]?$", "", text, count=1)
            signature.text, signature[:] = None, [code]
            if signature.tag == "table":
                signature.tag = "div"


def _restore_doxygen(body: HtmlElement) -> None:
    for listing in body.xpath(".//div[@class='fragment'][div[@class='line']]"):
        listing.tag = "pre"
    for title in body.xpath(".//div[@class='headertitle']/div[@class='title']"):
        title.tag = "h1"
    for label in body.xpath(".//span[@class='mlabels']/span"):
        label.tail = " "


def _restore_javadoc(body: HtmlElement) -> None:
    """Its tables are flat lists of cells, the first of which are the headings."""
    for table in body.xpath(_named("div", "summary-table")):
        cells = list(table)
        columns = sum("table-header" in cell.get("class", "") for cell in cells)
        if not columns or len(cells) % columns:
            continue
        table.tag = "table"
        for first in range(0, len(cells), columns):
            row = table.makeelement("tr")
            table.append(row)
            for cell in cells[first : first + columns]:
                cell.tag = "td" if first else "th"
                row.append(cell)


def _restore_cppreference(body: HtmlElement) -> None:
    for line in body.xpath(".//span[@class='t-lines']/span[following-sibling::span]"):
        line.addnext(line.makeelement("br"))
    for radicand in body.xpath(".//span[@class='t-mrad']/span[last()]"):
        _bracket(radicand, "(", ")")
    for fraction in body.xpath(".//span[@class='t-mfrac']/table[count(.//td) = 2]"):
        above, below = fraction.iter("td")
        _bracket(above, "(", ")/")
        _bracket(below, "(", ")")
        for part in list(fraction.iter("table", "tbody", "tr", "td")):
            part.tag = "span"
    # Two small lines, one above the other: a power, then an index.
    for stack in body.xpath(".//span[@class='t-su'][br]"):
        parting = stack.find("br")
        index = list(parting.itersiblings())
        stack.tag, parting.tag = "sup", "sub"
        parting.text, parting.tail = parting.tail, stack.tail
        parting.extend(index)
        stack.tail = None
        stack.addnext(parting)


def _bracket(part: HtmlElement, opening: str, closing: str) -> None:
    part.text, part.tail = opening + (part.text or ""), closing + (part.tail or "")
