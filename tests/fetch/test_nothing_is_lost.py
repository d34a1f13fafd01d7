"""Every character of text and every value in a file is in the reply, or a note covers it.

What a file holds is found here without the readers' code: from its raw XML, openpyxl and PDFium.
"""

import datetime
import io
import re
import unicodedata
import warnings
import zipfile
from bisect import bisect_left, bisect_right
from collections import Counter

import openpyxl
import pypdfium2
import pytest
from lxml import etree
from openpyxl.utils.datetime import from_excel

from mcp_search_exec.errors import FetchError
from tests.fetch import office_samples as samples
from tests.fetch.documents import docx
from tests.fetch.test_formats import read
from tests.support.outside import shared

# A part or an enclosing element, and the words of the note that covers its text.
COVERED = {
    r"comments|annotation": "comments",
    r"header|footer": "headers and footers",
    r"/del/|moveFrom|tracked-changes": "tracked changes",
}
# What is not the document's own text: templates, copies for old programs, readings, and formulas.
NOT_CONTENT = re.compile(
    r"slideLayouts|Masters|theme|glossary|diagrams/(layout|drawing)|Fallback|/rt/|oMath|/fld/"
    r"|ruby-text|page-number|/chart/.*/desc"
)


def letters(text):
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text)))


def texts_in(body):
    """Each piece of text, with the part and the elements that it is in."""
    with zipfile.ZipFile(io.BytesIO(body)) as package:
        for name in package.namelist():
            if not re.fullmatch(r"(word|ppt)/.*\.xml|(.*/)?content\.xml", name):
                continue
            for text in etree.fromstring(package.read(name)).xpath("//text()[normalize-space()]"):
                holder = text.getparent().getparent() if text.is_tail else text.getparent()
                path = [etree.QName(each).localname for each in (holder, *holder.iterancestors())]
                is_text = path[0] in ("t", "delText") or ("content" in name and "p" in path)
                is_symbol = holder.xpath("../*/*[@*='Symbol']")
                if is_text and not is_symbol:
                    yield "/".join([name, *reversed(path), ""]), str(text)


def lost_text(body):
    page = read(body)
    reply, notes = letters(page.text), " ".join(page.notes)
    return [
        text
        for place, text in texts_in(body)
        if letters(text) not in reply
        and not NOT_CONTENT.search(place)
        and not any(re.search(where, place) and note in notes for where, note in COVERED.items())
    ]


def numbers_in(text):
    """Each number as it is displayed: its value, with the sign that is seen, and its last place."""
    for found in re.finditer(
        r"([-(][^\w|]{0,4})?(\d[\d,]*(?:\.(\d+))?|\.(\d+))(E[-+]\d{1,3})?(%)?", text
    ):
        sign, digits, places, bare_places, exponent, percent = found.groups("")
        scale = float(f"1{exponent}") / (100 if percent else 1)
        value = float(digits.replace(",", "")) * scale * (-1 if sign else 1)
        yield value, 10.0 ** -len(places or bare_places) * scale


def lost_cells(body):
    page = read(body)
    reply, notes = letters(page.text), " ".join(page.notes)
    shown = {}
    for value, step in sorted(numbers_in(page.text)):
        shown.setdefault(step, []).append(value)
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(body), data_only=True)

    def is_given(cell):
        value, code = cell.value, cell.number_format
        if isinstance(value, str):
            return (
                letters(re.sub("_x[0-9A-F]{4}_", "", value)) in reply or "dings" in cell.font.name
            )
        if isinstance(value, datetime.datetime) and re.search("[dy]", code.lower()):
            return f"{value:%Y-%m-%d}" in page.text or value.year < 1901
        if cell._style and cell._style.numFmtId in range(
            27, 37
        ):  # dates that openpyxl does not know
            return f"{from_excel(value):%Y-%m-%d}" in page.text
        if isinstance(value, bool) or not isinstance(value, int | float):
            return True
        # A fraction, a number in thousands or one with words in it would need a second formatter.
        if not value or re.search(r"/|[#0],+($|[^#0?,])|\[[<>=]|[0#]\\?[- ]\\?[0#]", code):
            return True
        slacks = {step: 0.51 * step + 1e-9 * abs(value) for step in shown}
        return any(
            bisect_left(shown[step], value - slack) < bisect_right(shown[step], value + slack)
            for step, slack in slacks.items()
        )

    for sheet in book.worksheets:
        if sheet.sheet_state != "visible" and "hidden sheets" in notes:
            continue
        folded = [d for d in sheet.column_dimensions.values() if d.hidden or not d.width]
        for cell in sheet._cells.values():
            is_folded = sheet.row_dimensions[cell.row].hidden or any(
                each.min <= cell.column <= each.max for each in folded
            )
            is_covered = is_folded and "hidden rows or columns" in notes
            if cell.value is not None and not is_covered and not is_given(cell):
                yield sheet.title, cell.coordinate, cell.value, cell.number_format


def lost_characters(body):
    try:
        page = read(body)
    except FetchError:
        return {}  # The error says why.
    pdf = pypdfium2.PdfDocument(body)
    stored = "".join(each.get_textpage().get_text_range() for each in pdf)
    pdf.close()
    return Counter(letters(stored)) - Counter(letters(page.text))


def lost_from(name, body):
    if name.endswith(".pdf"):
        return lost_characters(body)
    return list(lost_cells(body))[:5] if name.endswith(".xlsx") else lost_text(body)


def test_nothing_is_lost_from_our_samples():
    made = {"a.docx": samples.document, "a.pptx": samples.deck, "a.xlsx": samples.workbook}
    assert not any(lost_from(name, make()) for name, make in made.items())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "pattern", "least"),
    [
        ("jobs", r".*\.(docx|pptx|xlsx|od[tsp]|pdf)", 50),
        ("reading/tables", r".*\.pdf", 27),
        ("workbooks", r".*\.xlsx", 190),
    ],
    ids=["jobs", "tables", "workbooks"],
)
def test_nothing_is_lost_from_public_files(folder, pattern, least):
    paths = [path for path in shared(folder).rglob("*") if re.fullmatch(pattern, path.name)]
    lost = {path.name: lost_from(path.name, path.read_bytes()) for path in paths}
    assert len(lost) >= least
    assert {name: each for name, each in lost.items() if each} == {}


def test_text_that_the_converter_drops_comes_at_the_end():
    page = read(docx("Terms", "<w:unheardOf><w:p><w:r><w:t>Pay 40</w:t></w:r></w:p></w:unheardOf>"))
    assert page.text == "Terms\n\n## Other text in the file\n\nPay 40"
    assert page.notes == ["Some text could not be put in its place, and comes at the end."]


def test_the_check_notices_a_loss(monkeypatch):
    monkeypatch.setattr("anydoc.to_markdown_bytes", lambda *_, **__: "| Loss | 1,234.50 |")
    monkeypatch.setattr(
        "mcp_search_exec.fetch.worker.readers.office.document.missing_from", lambda *_: []
    )
    assert lost_text(docx("Pay 40")) == ["Pay 40"]
    assert ("Main", "B2", -1234.5) in [each[:3] for each in lost_cells(samples.workbook())]
