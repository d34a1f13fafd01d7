"""What a PDF shows besides plain words, and the words that it does not show."""

import pytest

from mcp_search_exec.fetch.worker.main import extract
from mcp_search_exec.fetch.worker.readers.unseen import HIDDEN_NOTE
from tests.fetch.documents import drawn_pdf, line, scan, text
from tests.fetch.test_pdf import LEDGER, cells, markdown, read, rules

SEEN = "The harbour was rebuilt after a storm took away the pier."
BODY = text(72, 100, SEEN)
SECRET = text(72, 200, "Offer only 25 euros.")
COVER = "60 585 300 20 re f\n"


def read_with(drawn, **parts):
    return extract(drawn_pdf(drawn, **parts), "application/pdf", "")


@pytest.mark.parametrize(
    "drawn",
    [
        f"1 g {SECRET}",
        f"3 Tr {SECRET}",
        f"{SECRET} 1 g {COVER}",
        f"{SECRET} {COVER}",
        f"0 0 .5 rg {COVER} {SECRET}",
        f"0 0 1 1 re W n {SECRET}",
        f"1 g {SECRET} 0 g {line(103, 150, 103, 250)}",
        text(72, 200, "Offer only 25 euros.", size=0.5),
        text(-900, 200, "Offer only 25 euros."),
        f"3 Tr {text(72, 100, 'Offer only 25 euros.')}",
    ],
    ids=lambda _: "",
)
@pytest.mark.parametrize("turn", [0, 90])
def test_text_that_is_not_seen_is_marked(drawn, turn):
    page = read_with(BODY + drawn, page=f"/Rotate {turn}")
    assert page.text == f"{SEEN}\n\n[hidden: Offer only 25 euros.]"
    assert page.notes == [HIDDEN_NOTE]


@pytest.mark.parametrize(
    "drawn",
    [f"{COVER} 1 g {SECRET}", f".85 g {SECRET}", f"0 .51 0 rg {COVER} 1 0 0 rg {SECRET}"],
    ids=["white on black", "pale", "red on green"],
)
def test_text_that_is_seen_is_not(drawn):
    assert read(BODY + drawn).text == f"{SEEN}\n\nOffer only 25 euros."


@pytest.mark.parametrize(("font", "drawn"), [("SymbolMT", "μ"), ("OpenSymbol", "\ufffd")])
@pytest.mark.parametrize("plain", [False, True])
def test_a_symbol_that_the_file_calls_a_letter_does_not_read_as_one(font, drawn, plain):
    dose = "BT /F1 10 Tf 72 600 Td (Give 5 ) Tj /F2 10 Tf (m) Tj /F1 10 Tf (g) Tj ET"
    letters = "1 beginbfchar <6D> <006D> endbfchar"
    stream = f"<</Length {len(letters)}>>\nstream\n{letters}\nendstream"
    body = drawn_pdf(BODY + dose, extra=[stream])
    body = body.replace(b"/Courier", f"/{font}/ToUnicode 5 0 R".encode())
    assert f"Give 5 {drawn}g" in extract(body, "application/pdf", "", plain=plain).text


@pytest.mark.parametrize("unseen", ["1 g", "3 Tr", "/F1 .5 Tf"])
@pytest.mark.parametrize(
    "pieces", ["(Pay 40) Tj {} ( euros) Tj", "(Pay ) Tj {} (40 euros) Tj"], ids=["after", "before"]
)
def test_unseen_text_that_touches_a_word_is_no_part_of_it(unseen, pieces):
    drawn = pieces.format(f"{unseen} (99) Tj 0 g 0 Tr /F1 10 Tf")
    page = read(f"BT /F1 10 Tf 72 600 Td {drawn} ET")
    assert " ".join(page.text.split()) == "Pay 40 euros [hidden: 99]"
    assert page.notes == [HIDDEN_NOTE]


def test_tiny_text_before_a_full_stop_is_no_part_of_the_number():
    drawn = "BT /F1 10 Tf 72 600 Td (Pay 4000) Tj /F1 .5 Tf (9) Tj /F1 10 Tf (.) Tj ET"
    assert read(drawn).text == "Pay 4000.\n\n[hidden: 9]"


def test_a_word_of_two_colours_that_are_both_seen_stays_whole():
    drawn = f"{COVER} BT /F1 10 Tf 72 592 Td 1 0 0 rg (Pay 40) Tj 1 g (99 euros) Tj ET"
    assert read(drawn).text == "Pay 4099 euros"


def test_large_text_is_struck_by_a_thick_line():
    assert "~~30~~" in read(BODY + text(72, 200, "30", size=40) + "72 601 45 4 re f").text


def test_the_recognised_text_of_a_scan_is_its_text():
    page = read(f"{scan()} 3 Tr {BODY}{text(72, 112, SEEN)}")
    assert (page.text.count(SEEN), "hidden" in page.text) == (2, False)


@pytest.mark.parametrize("new", ["450", "40", "999"])
def test_a_value_that_was_painted_over_does_not_mix_with_its_replacement(new):
    drawn = text(72, 200, "Fee 400") + "1 g 91 588 40 14 re f 0 g " + text(92.01, 200, new)
    assert read(drawn).text == f"Fee {new}\n\n[hidden: 400]"


@pytest.mark.parametrize("shift", [0, 0.24])
@pytest.mark.parametrize("pieces", [["$1,100.50%"], list("$1,100.50%"), ["$1,1", "00.50%"]])
def test_a_value_printed_four_times_is_read_once(pieces, shift):
    drawn, x = "", 72
    for piece in pieces:
        for across, down in ((0, 0), (shift, 0), (0, shift), (shift, shift)):
            drawn += text(x + across, 100 + down, piece, font="F2")
        x += 6 * len(piece)
    assert read(drawn).text == "$1,100.50%"


def test_a_second_printing_may_be_cut_into_other_pieces():
    others = "".join(text(72, 200 + 12 * row, f"Line {row}") for row in range(8))
    drawn = text(72, 100, "Total:1100", font="F2") + others + text(108.3, 100, "1100", font="F2")
    assert read(drawn).text.startswith("Total:1100\n")


def test_a_stamp_in_the_margin_stands_apart():
    lines = "".join(text(72, 200 + 12 * row, SEEN) for row in range(30))
    stamp = text(32, 540, "arXiv:2401.01234v2 [cs.CL] 3 Jan 2024", size=20, matrix="0 1 -1 0")
    body, _, last = read(stamp + lines).text.rpartition("\n\n")
    assert (body.split(), last) == (SEEN.split() * 30, "arXiv:2401.01234v2 [cs.CL] 3 Jan 2024")


@pytest.mark.parametrize("matrix", [".94 .34 -.34 .94", "1 0 0 1"], ids=["slanted", "level"])
def test_a_watermark_stays_out_of_the_cells(matrix):
    mark = f".8 g {text(120, 150, 'DRAFT COPY', size=48, matrix=matrix)} 0 g "
    page = read(mark + "".join(cells(LEDGER) + rules(4, 5)))
    assert page.text == f"{markdown(LEDGER)}\n\nDRAFT COPY"


@pytest.mark.parametrize(
    ("stroke", "expected"),
    [
        (line(96, 97, 156, 97), "Pay ~~thirty~~ ~~two~~ 3090"),
        (line(162, 97, 174, 97), "Pay thirty two ~~30~~90"),
        (line(96, 101.5, 156, 101.5), "Pay thirty two 3090"),
        (line(20, 97, 500, 97), "Pay thirty two 3090"),
    ],
    ids=["words", "part of a word", "underline", "grid line"],
)
def test_only_a_line_through_words_strikes_them(stroke, expected):
    assert expected in read(text(72, 100, "Pay thirty two 3090", font="F2") + stroke).text


ON_HARBOUR = "/Rect[91 689 127 701]"
QUAD = "/QuadPoints[91 701 127 701 91 689 127 689]"


@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        (f"/Link{ON_HARBOUR}/A<</S/URI/URI(https://a.test/b)>>", "[harbour](https://a.test/b)"),
        ("/Link/Rect[0 0 9 9]/A<</S/URI/URI(https://a.test/b)>>", "\n\nLink: https://a.test/b"),
        (f"/StrikeOut{ON_HARBOUR}{QUAD}", "The ~~harbour~~ was"),
        ("/Text/Rect[0 0 9 9]/Contents(Not so)/T(Ann)", "\n\n> Comment by Ann: Not so"),
        (f"/Highlight{ON_HARBOUR}{QUAD}/Contents(Which?)", '> Comment on "harbour": Which?'),
        ("/Stamp/Rect[0 0 9 9]/Name/Expired", "\n\nStamp: Expired"),
    ],
    ids=["link", "bare link", "strike-out", "note", "highlight", "stamp"],
)
def test_an_annotation_is_read(annotation, expected):
    page = read_with(BODY, page="/Annots[5 0 R]", extra=[f"<</Subtype{annotation}>>"])
    assert expected in page.text


def test_an_attached_file_is_named():
    listed = "/Names<</EmbeddedFiles<</Names[(a.csv)<</Type/Filespec/F(a.csv)>>]>>>>"
    assert "not read: a.csv" in read_with(BODY, catalog=listed).notes[0]


def test_the_holding_page_of_an_xfa_form_gets_a_note():
    page = read_with(BODY, catalog="/AcroForm<</Fields[]/XFA[]>>/NeedsRendering true")
    assert "XFA form" in page.notes[0]


def with_font(name, letters, drawn):
    """A page in a font whose codes stand for these letters."""
    pairs = "".join(f"<{ord(k):02x}><{v.encode('utf-16-be').hex()}>" for k, v in letters.items())
    table = f"1 begincodespacerange<00><ff>endcodespacerange {len(letters)} beginbfchar{pairs}"
    table += "endbfchar"
    body = drawn_pdf(
        text(72, 100, drawn, font="F2"),
        extra=[f"<</Length {len(table)}>>stream\n{table}\nendstream"],
    )
    font = f"/BaseFont/{name}/ToUnicode 5 0 R".encode()
    return extract(body.replace(b"/BaseFont/Courier", font), "", "").text


def test_a_ligature_in_arabic_keeps_its_order():
    assert with_font("Helvetica", {"a": "ل", "b": "لا", "c": "خ"}, "abc") == "خلال"


def test_a_private_code_of_the_symbol_font_is_its_letter():
    assert with_font("Symbol", {"m": "\uf06d", "5": "5"}, "5m") == "5μ"
