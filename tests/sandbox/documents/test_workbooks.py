"""The values and repairs of formulas, in workbooks that are delivered or read."""

import datetime as dt
import io
import json
import random
import re
import time
import zipfile
from pathlib import Path

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.utils import get_column_letter
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.table import Table

from mcp_search_exec.sandbox.builds.artifacts import Artifacts
from mcp_search_exec.sandbox.builds.guests import FORMULON
from mcp_search_exec.sandbox.worker.workbooks import calculation, lookups
from mcp_search_exec.sandbox.worker.workbooks.engines.main import answer
from mcp_search_exec.sandbox.worker.workbooks.finishing import Origins, finish

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

TABLE = [
    [1, "apple", dt.date(2026, 1, 31), -100],
    [2, "pear", dt.date(2026, 2, 1), 20],
    [3, "Apple", dt.date(2026, 2, 15), 30],
    [4.5, "fig", dt.date(2026, 6, 1), 40],
    [10, "avocado", dt.date(2027, 1, 4), 50],
]
SAVE = """
import openpyxl, pandas as pd
book = openpyxl.Workbook()
for row in ["a", "b"], [2, "=A2*21"], [3, "=SUM(A2:A3)+B2"]: book.active.append(row)
"""


def workbook(formulas, title="Sheet"):
    """The table, with the formulas from F10 down."""
    book = openpyxl.Workbook()
    book.active.title = title
    for row in TABLE:
        book.active.append(row)
    for row, formula in enumerate(formulas, 10):
        book.active.cell(row, 6, formula)
    book.save(file := io.BytesIO())
    return file.getvalue()


def column(data, *, data_only=True):
    sheet = openpyxl.load_workbook(io.BytesIO(data), data_only=data_only).active
    return [cell.value for cell in sheet["F"][9:]]


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def part(data, name="xl/worksheets/sheet1.xml"):
    return zipfile.ZipFile(io.BytesIO(data)).read(name).decode()


def with_part(data, change, name="xl/worksheets/sheet1.xml"):
    with (
        zipfile.ZipFile(io.BytesIO(data)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        for each in old.namelist():
            new.writestr(each, change(part(data, name)) if each == name else old.read(each))
    return file.getvalue()


class Everything:
    def __contains__(self, _):
        return True


@pytest.fixture(scope="module")
async def calculated(server, sandbox_cache, tmp_path_factory):
    """Finishes a workbook with the engines in this process, which is quick for many cases."""
    await server.python(SAVE + "book.save('/tmp/a.xlsx')")  # which compiles the first engine
    build = Artifacts(sandbox_cache, FORMULON, None).find_build().build
    scratch = tmp_path_factory.mktemp("engines")
    setup = {"compiler": build.compiler, "module": build.modules["main"], "scratch": scratch}

    def calculate(data, *, is_users=False):
        origins, now = Origins(() if is_users else Everything()), dt.datetime(2026, 3, 9, 18)
        ends = time.monotonic() + 120
        finished = finish(data, origins, now, lambda request, _: answer(setup, request), ends)
        return finished.data, " ".join(finished.remarks)

    return calculate


async def test_a_stored_value_is_libreoffices(calculated):
    lines = Path(__file__).with_name("formulas.txt").read_text("utf-8").splitlines()
    cases = dict(line.split(" => ") for line in lines if line.startswith("="))
    for (formula, text), value in zip(
        cases.items(), column(calculated(workbook(cases))[0]), strict=True
    ):
        expected = None if text == "withheld" else json.loads(text)
        assert value == pytest.approx(expected, abs=1e-7), formula


@pytest.mark.parametrize(
    ("cells", "formula", "value"),
    [
        ([], "=1.1+2.2-3.3", 0),
        ([], "=0^0", "#NUM!"),
        ([10560.38700161055], '="COGS: "&F10', None),  # Its 15th digit could go either way.
        (["=1.1+2.2-3.3"], '=IF(F10=0,"OK","CHECK")', "OK"),
        (["ÉMILE"], "=LOWER(F10)", "émile"),
        (["x", "x", 10, "=1/0"], '=SUMIF(F10:F11,"x",F12:F13)', "#DIV/0!"),
        ([], "=TODAY()+HOUR(NOW())/100", 46090.18),
        (["=RANDBETWEEN(3,4)", "=RAND()"], "=AND(OR(F10=3,F10=4),F11<1)", True),
        (["2026-02-03"], "=DATEVALUE(F10)", 46056),
        (["3/2/2026"], "=DATEVALUE(F10)", None),
        (["31/12/2026"], "=IFERROR(DATEVALUE(F10),0)", None),
        ([], '=COUNTIF(C1:C5,"<3/2/2026")', None),
        ([], "=INT(INT(4.35*100)/100*100)", 435),
        ([], '=IFERROR(VLOOKUP(H1,A1:B9,2,0),"none")', "none"),
        (["=H1"], "=VLOOKUP(F10,A1:B9,2,FALSE)", "#N/A"),
        (["=H1"], '=_xlfn.XLOOKUP(F10,A1:A9,B1:B9,"none")', "none"),
        ([None, 0, "a", "b"], "=_xlfn.XLOOKUP(F11,F10:F11,F12:F13)", "b"),
        ([None, 0], "=_xlfn.XMATCH(A1-1,F10:F11)", 2),
        ([], "=VLOOKUP(A1-1,A1:B9,2,)", "#N/A"),
        ([None, 0, 9, "a", "b", "c"], "=_xlfn.XLOOKUP(A2,F10:F12,F13:F15,,-1)", "b"),
        ([], '=_xlfn.XLOOKUP(0.5,A1:A9,B1:B9,"none",-1)', "none"),
        ([], "=_xlfn.XMATCH(-1,A1:A9,1)", 1),
        ([], '=_xlfn.XLOOKUP(0,A1:A9,B1:B9,"none",0,-1)', "none"),
        ([], "=SUMPRODUCT(--(EOMONTH(+C1:C5,0)=C1))", 1),
        ([], '=COUNTIF(INDEX(A1:B5,0,2),"fig")', 1),
        ([], "=SUM(MMULT(--(A1:A5>1),{1}))", 4),
        ([], "=DATE(1900,1,46023)", 46023),
        ([], "=HLOOKUP(0,A1:E2,2,FALSE)", "#N/A"),
        ([], '=IFERROR(MATCH(H1,B1:B9,0),"none")', "none"),
        ([], '=LEN("a"&CHAR(1))', 2),
        ([], '=SUM(INDIRECT("A1:A"&A2))', 3),
    ],
)
async def test_data_at_the_edges_gives_excels_value_or_none(calculated, cells, formula, value):
    result, remarks = calculated(workbook([*cells, formula]))
    assert column(result)[-1] == value
    assert column(result, data_only=False) == [*cells, formula]
    assert ("No value is stored" in remarks) == (value is None)


@pytest.mark.parametrize(
    ("typed", "stored", "value"),
    [
        ("xlookup(2,A1:A5,B1:B5)", "<f>_xlfn.XLOOKUP(2,A1:A5,B1:B5)</f>", "pear"),
        ("LET(x,A2,x*x)", "<f>_xlfn.LET(_xlpm.x,A2,_xlpm.x*_xlpm.x)</f>", 4),
        ('"IFS(A1)"&IFS(A1=1,2)', '<f>"IFS(A1)"&amp;_xlfn.IFS(A1=1,2)</f>', "IFS(A1)2"),
        ("MAX(IF(A1:A5=2,D1:D5))", '<f t="array" ref="F10">MAX(IF(A1:A5=2,D1:D5))</f>', 20),
        ("SUMPRODUCT(IF(A1:A2=2,7))", '<f t="array" ref="F10">SUMPRODUCT(IF(A1:A2=2,7))</f>', 7),
        ("SORT(A1:A3,1,-1)", '<f t="array" ref="F10:F12">_xlfn._xlws.SORT(A1:A3,1,-1)</f>', 3),
        ("SUMPRODUCT((A1:A5=2)*D1:D5)", "<f>SUMPRODUCT((A1:A5=2)*D1:D5)</f>", 20),
        ("INDEX(A:A,MATCH(20,D:D,0))", "<f>INDEX(A:A,MATCH(20,D:D,0))</f>", 2),
        ("INDEX(A1:B2,0,1)", '<f t="array" ref="F10:F11">INDEX(A1:B2,0,1)</f>', 1),
        ("sum('Sheet'!a1:a2)", "<f>sum('Sheet'!a1:a2)</f>", 3),
    ],
)
async def test_what_the_code_wrote_is_repaired_and_the_users_own_is_not(
    calculated, typed, stored, value
):
    result, _ = calculated(data := workbook([f"={typed}"]))
    assert (stored in part(result), column(result)[0]) == (True, value)
    assert column(calculated(data, is_users=True)[0], data_only=False) == [f"={typed}"]


async def test_a_users_formula_means_what_excel_takes_it_to_mean(calculated):
    formulas = ["=XLOOKUP(2,A1:A5,B1:B5)", "=MAX(A1:A5*2)", '=LOOKUP(2,1/(B1:B5="apple"),A1:A5)']
    result, remarks = calculated(workbook(formulas), is_users=True)
    assert column(result)[0] is None
    assert column(result)[1] in ("#VALUE!", None)
    assert column(result)[2] == 3
    assert "Sheet!F10: it is not spelled as Excel needs" in remarks


async def test_an_array_spills_and_other_cells_can_use_it(calculated):
    book = openpyxl.load_workbook(io.BytesIO(workbook(["=SUM(H9#)", "=I12"])))
    book.active["H9"], book.active["J11"] = "=SEQUENCE(4,2)", "beside"
    result, remarks = calculated(saved(book))
    rows = openpyxl.load_workbook(io.BytesIO(result), data_only=True, read_only=True).active
    assert [row[5:] for row in rows.iter_rows(min_row=9, values_only=True)] == [
        (None, None, 1, 2, None),
        (36, None, 3, 4, None),
        (8, None, 5, 6, "beside"),
        (None, None, 7, 8, None),
    ]
    assert (remarks, 'cm="1"' in part(result)) == ("", True)
    assert "/xl/metadata.xml" in part(result, "[Content_Types].xml")
    assert calculated(result, is_users=True) == (None, "")


async def test_a_blocked_array_is_named_and_overwrites_nothing(calculated):
    result, remarks = calculated(workbook(["=SEQUENCE(2)", "mine"]))
    assert (column(result), remarks) == (["#VALUE!", "mine"], "#SPILL! in Sheet!F10.")


async def test_a_range_formula_that_is_filled_down_takes_each_rows_own_cells(calculated):
    book = openpyxl.Workbook()
    for number in 1, 2, 3:
        book.active.append([number, "=A:A*2"])
    result, _ = calculated(saved(book))
    assert re.findall("</f><v>(.)</v>", part(result)) == ["2", "4", "6"]


@pytest.mark.parametrize(("prefix", "is_users"), [("_xlfn.", True), ("", False)])
async def test_shared_formulas_are_repaired_and_calculated(calculated, prefix, is_users):
    def share(xml):
        xml = xml.replace("<f>0+0</f>", '<f t="shared" si="0"/>')
        return xml.replace("<f>", '<f t="shared" ref="F10:F12" si="0">')

    data = with_part(workbook([f'={prefix}CONCAT(SUM(A$1:A1),"A1")', "=0+0", "=0+0"]), share)
    result, _ = calculated(data, is_users=is_users)
    assert column(result) == ["1A1", "3A1", "6A1"]
    assert column(result, data_only=False)[2] == '=_xlfn.CONCAT(SUM(A$1:A3),"A1")'
    assert ('t="shared"' in part(result)) == is_users


async def test_a_heading_that_starts_like_a_formula_is_named_and_stays(calculated):
    result, remarks = calculated(workbook(["=== Totals ==="]))
    assert column(result, data_only=False) == ["=== Totals ==="]
    assert "Sheet!F10: it is not a valid formula" in remarks


async def test_a_circular_reference_has_values_only_where_it_is_iterated(calculated):
    data = workbook([1000, "=0.08*AVERAGE(F10,F12)", "=F10+F11-300", "=F12*2", "=F10*2", "=F15+1"])
    result, remarks = calculated(data)
    assert column(result) == [1000, None, None, None, 2000, None]
    assert "circular reference" in remarks
    (book := openpyxl.load_workbook(io.BytesIO(data))).calculation.iterate = True
    interest = 68 / 0.96
    expected = [1000, interest, 700 + interest, 1400 + 2 * interest, 2000, None]
    assert column(calculated(saved(book))[0]) == pytest.approx(expected)


async def test_subtotals_leave_out_the_rows_that_excel_does(calculated):
    book = openpyxl.load_workbook(
        io.BytesIO(workbook(["=SUBTOTAL(9,A2:A3)", "=SUBTOTAL(109,A2:A3)"]))
    )
    book.active.row_dimensions[2].hidden = True
    assert column(calculated(saved(book))[0]) == [5, 3]
    book.active.auto_filter.ref = "A1:D5"
    book.active.auto_filter.add_filter_column(0, ["3"])
    assert column(calculated(saved(book))[0]) == [3, 3]


@pytest.mark.parametrize(
    ("reader", "is_reached"),
    [
        ("IFERROR(H3,0)", True),
        ("COUNT(H:H)", True),
        ("COUNT(3:3)", True),
        ("COUNT('Bob''s:Last'!H3)", True),
        ("COUNT(G1:INDEX(I:I,5))", True),
        ('SUMIF(A1:A3,"x",H1)', True),
        ("COUNT(Twice)", True),
        ("COUNT(Sales[Net '#])", True),
        ('COUNT(INDIRECT("H"&3))', True),
        ("COUNT(OFFSET(G1,1,1,2))", True),
        ("COUNT(H4:H9,G3,Last!H3)", False),
        ("COUNT(Sales[Qty])", False),
        ('COUNT(INDIRECT("H"&2))', False),
        ("COUNT(OFFSET(G1,1,1))", False),
    ],
)
async def test_doubt_spreads_to_dependants_and_no_further(calculated, reader, is_reached):
    book = openpyxl.load_workbook(io.BytesIO(workbook([f"={reader}", "=COUNT(F10)"], "Bob's")))
    book.create_sheet("Last")
    cells = {"G1": "Qty", "H1": "Net #", "G2": 1, "H2": 2, "G3": 3, "H3": "=IFERROR(NONESUCH(),0)"}
    for at, content in cells.items():
        book.active[at] = content
    book.active.add_table(Table(displayName="Sales", ref="G1:H3"))
    for name, text in {"One": "'Bob''s'!$H$3", "Twice": "One*2"}.items():
        book.defined_names[name] = DefinedName(name, attr_text=text)
    result, remarks = calculated(saved(book))
    assert [value is None for value in column(result)] == [is_reached] * 2
    assert "No value is stored for Bob's!H3: the function NONESUCH" in remarks


async def test_an_odd_table_name_or_result_costs_only_its_own_cell(calculated):
    formulas = ["=SUM(Held)", "=SUM(Sales[Gross])", "=Broken", '="a"&CHAR(1)', "=SUM(A1;A2)", "=A2"]
    book = openpyxl.load_workbook(io.BytesIO(workbook([*formulas, '=SUM(INDIRECT("Sales[Qty]"))'])))
    book.active["H1"], book.active["H2"] = "Qty", 7
    book.active.add_table(Table(displayName="Sales", ref="H1:H2"))
    for name, text in {"Held": "Sales[Qty]", "Broken": "SUM(("}.items():
        book.defined_names[name] = DefinedName(name, attr_text=text)
    assert column(calculated(saved(book))[0]) == [7, None, None, "a_x0001_", None, 2, None]


async def test_the_counts_in_a_note_are_true_however_many_reasons_there_are(calculated):
    unknown = [f"=NONESUCH_{letter}()" for letter in "ABCDEFGHI"]
    _, remarks = calculated(workbook([*unknown, "=F10+1", "=1+1"]))
    assert remarks.startswith("10 of its 11 formulas have no value, 1 of them only through")
    assert remarks.endswith("Sheet!F16 and 2 more, for other reasons.")


@pytest.mark.parametrize(
    ("formula", "remark"),
    [
        ("=1/A9", "#DIV/0! in Sheet!F10"),
        ("=B1+1", "#VALUE! in Sheet!F10"),
        ("=Nowhere!A1", "#REF! in Sheet!F10"),
        ("=SUM(A1;A2)", "Sheet!F10: it is not a valid formula"),
        ("=ROUND(A1)", "Sheet!F10: ROUND has the wrong number of arguments"),
        ("=SUMIFS(A1:A5,MONTH(C1:C5),2)", "Sheet!F10: SUMIFS needs a range, not a calculation"),
        ("=RANK(2,A1:A5*2)", "Sheet!F10: RANK needs a range, not a calculation"),
        ("=SUMPRODUCT(--(EOMONTH(C1:C5,0)=C1))", "Sheet!F10: Excel's EOMONTH takes a range only"),
        ("=SUM(MMULT(A1:A5>1,{1}))", "Sheet!F10: Excel's MMULT takes a comparison only"),
        ("=Sales[@Qty]*2", "Sheet!F10: its table, column or row was not found"),
        ("=[rates.xlsx]Q1!A1", "Sheet!F10: it refers to another workbook"),
        ("=SUM('C:/x/[old rates.xlsx]Q 1'!A1:A2)", "Sheet!F10: it refers to another workbook"),
        ('=IFERROR(WEBSERVICE("x"),0)', "Sheet!F10: the function WEBSERVICE cannot"),
        ("=IFERROR(F10+1,0)", "Sheet!F10: it is part of a circular reference"),
    ],
)
async def test_a_faulty_formula_is_named(calculated, formula, remark):
    assert remark in calculated(workbook([formula]))[1]


async def test_a_value_that_one_engine_gives_is_withheld_or_called_unchecked(
    calculated, monkeypatch
):
    data = workbook(["=ROWS(GROUPBY(B1:B5,A1:A5,SUM))"])  # Only Formulon has this function.
    result, remarks = calculated(data)
    assert (column(result), "no two of the formula engines agree" in remarks) == ([None], True)
    monkeypatch.setattr(calculation, "CHECKERS", ("not_installed",))
    result, remarks = calculated(data)
    assert (column(result), "unchecked" in remarks) == ([5], True)


@pytest.mark.parametrize(
    "keys",
    [
        [1, 2.5, "1", "a", "A", "a ", "é", "e", "a*", "ab", True, *[None] * 6, 0, *range(3, 60)],
        ["007", "7", "a", "A", "a ", ">a", "a*", *(f"k{number}" for number in range(60))],
        range(100),
    ],
    ids=["mixed", "text", "sorted"],
)
async def test_shortening_a_search_never_changes_its_value(calculated, monkeypatch, keys):
    draw, book = random.Random(1), openpyxl.Workbook()
    table = draw.choices(keys, k=300)
    for row, key in enumerate(sorted(table) if keys == range(100) else table, 1):
        book.active.append([key, row, draw.choice([*keys, "absent", 7.5, -1, 0, None]), f"=A{row}"])
    book.defined_names["Prices"] = DefinedName("Prices", attr_text="Sheet!$A$1:$B$300")
    for row in range(10, 310):
        key = draw.choice([f"C{row}", f"A{row}", f"D{row}", f'C{row}&""', f"IF(TRUE,C{row})"])
        book.active.cell(row, 6).value = draw.choice(
            [
                f"=VLOOKUP({key},$A$1:$B$300,2,FALSE)",
                f"=VLOOKUP({key},Prices,2)",
                f"=INDEX(B:B,MATCH({key},Sheet!D:D,0))",
                f"=MATCH({key},A1:A300)",
                f'=XLOOKUP({key},A2:A300,B1:B299,"none")',
                f"=SUMIF(A:A,{key},B:B)",
                f'=COUNTIFS(D1:D300,{key},B1:B300,">40")',
                f'=SUMIFS(B1:B300,A1:A300,{key},B1:B300,">40")',
            ]
        )
    shortened = column(calculated(data := saved(book))[0])
    monkeypatch.setattr(lookups, "_FEWEST_ROWS", 10**7)
    pairs = zip(shortened, column(calculated(data)[0]), strict=True)
    both = [pair for pair in pairs if None not in pair]
    assert len(both) > 240
    assert [(ours, whole) for ours, whole in both if ours != whole] == []


@pytest.mark.parametrize(
    ("keys", "formula", "values"),
    [
        (["Jan 2026", "1 January 2026"], "=COUNTIF(A:A,A1)", {2, None}),
        (["1000", "$1,000"], "=COUNTIF(A:A,A1)", {2, None}),
        ([None, "Total"], "=VLOOKUP(0,A:B,2,FALSE)", {"#N/A"}),
        ([None, "Total"], "=SUMIF(A:A,A2,F:F)", {None}),
    ],
)
async def test_a_search_stays_whole_where_other_rows_matter(calculated, keys, formula, values):
    book = openpyxl.Workbook()
    for key in keys[0], *(f"k{number}" for number in range(150)), None, keys[1]:
        book.active.append([key])
    for row in range(10, 120):
        book.active.cell(row, 6, formula)
    assert set(column(calculated(saved(book))[0])[:110]) <= values


@pytest.mark.parametrize("depth", [2, 9])
async def test_a_lookups_key_may_come_from_other_lookups(calculated, depth):
    book = openpyxl.Workbook()
    for row in range(1, 121):
        keys = (f"{get_column_letter(at)}{row}" for at in range(2, 2 + depth))
        book.active.append([row, row % 120 + 1, *(f"=VLOOKUP({it},A:B,2,0)" for it in keys)])
    sheet = openpyxl.load_workbook(io.BytesIO(calculated(saved(book))[0]), data_only=True).active
    assert [row[-1] for row in sheet.values] == [(row + depth) % 120 + 1 for row in range(1, 121)]


async def test_where_one_checker_fails_the_other_still_confirms(calculated):
    result, remarks = calculated(workbook(["=LARGE(A1,A2,A3,1)", "=SUM(D1:D5)"]))
    assert column(result) == [None, 40]
    assert "Sheet!F10: no second engine confirmed it, as ironcalc failed" in remarks


async def test_a_chart_gets_its_cells_values(calculated):
    book = openpyxl.Workbook()
    for row in ["Fruit", "Sold"], ["fig", "=2*3"], ["pear", None], ["plum", 0.5]:
        book.active.append(row)
    book.active["B2"].number_format = "0%"
    chart = BarChart()
    chart.add_data(Reference(book.active, 2, 1, 2, 4), titles_from_data=True)
    chart.set_categories(Reference(book.active, 1, 2, 1, 4))
    book.active.add_chart(chart)
    for first, value in ("=2*3", 6), (8, 8):  # with and without a formula
        book.active["B2"] = first
        result, _ = calculated(saved(book))
        [series] = openpyxl.load_workbook(io.BytesIO(result)).active._charts[0].series
        numbers = series.val.numRef.numCache
        assert [(point.idx, point.v) for point in numbers.pt] == [(0, value), (2, 0.5)]
        assert (numbers.formatCode, series.tx.strRef.strCache.pt[0].v) == ("0%", "Sold")
        assert [point.v for point in series.cat.strRef.strCache.pt] == ["fig", "pear", "plum"]


@pytest.mark.parametrize("data", [b"", b"not a zip", workbook([])], ids=["empty", "text", "plain"])
async def test_what_has_no_formulas_is_left_alone(calculated, data):
    assert calculated(data) == (None, "")


async def test_a_workbook_that_takes_too_long_is_stopped_and_keeps_no_placeholder(run, delivered):
    code = """
import xlsxwriter
with xlsxwriter.Workbook("a.xlsx") as book:
    slow = [f"=SUMPRODUCT(--(ROW(G$1:G$900000)>{n}))" for n in range(2000)]
    book.add_worksheet().write_column("F10", slow)"""
    execution = await run(code, timeout_s=5)
    assert "not enough time" in execution.notes[0]
    assert set(column(delivered(execution)["a.xlsx"].read_bytes())) == {None}
    assert (
        await run(SAVE + "book.save('a.xlsx'); pd.read_excel('a.xlsx').b[0]")
    ).result == "np.int64(42)"


async def test_only_the_codes_formulas_are_repaired_in_a_users_workbook(run, folder, delivered):
    (folder / "theirs.xlsx").write_bytes(workbook(["=IFS(A1=1,5)", "=MAX(A1:A5*2)"]))
    await run(
        "import openpyxl; book = openpyxl.load_workbook('/mnt/files/theirs.xlsx')", session="u"
    )
    execution = await run("book.active['F12'] = '=IFS(A1=1,6)'; book.save('a.xlsx')", session="u")
    formulas = column(delivered(execution)["a.xlsx"].read_bytes(), data_only=False)
    assert formulas == ["=IFS(A1=1,5)", "=MAX(A1:A5*2)", "=_xlfn.IFS(A1=1,6)"]
    assert execution.notes[-2].startswith("a.xlsx: Added what Excel needs")
    assert "[#This Row]) to Sheet!F12." in execution.notes[-2]


async def test_an_array_still_spills_after_openpyxl_has_loaded_and_saved_it(run, delivered):
    first = "book.active['F10'], book.active['G1'] = '=SEQUENCE(G1)', 3; book.save('a.xlsx')"
    await run(SAVE + first, session="s")
    again = "book = openpyxl.load_workbook('a.xlsx'); book.active['G1'] = 2; book.save('a.xlsx')"
    data = delivered(await run(again, session="s"))["a.xlsx"].read_bytes()
    assert (column(data), 'ref="F10:F11"' in part(data)) == ([1, 2, None], True)


async def test_a_tables_own_row_is_spelled_out(run, delivered):
    execution = await run("""
import openpyxl
from openpyxl.worksheet.table import Table
book = openpyxl.Workbook()
for row in ["Qty", "Unit price", "Sum"], [2, 3, "=[@Qty]*Sales[@[Unit price]]"]:
    book.active.append(row)
book.active.add_table(Table(displayName="Sales", ref="A1:C2"))
book.save("a.xlsx")""")
    spelled = "<f>Sales[[#This Row],[Qty]]*Sales[[#This Row],[Unit price]]</f><v>6</v>"
    assert spelled in part(delivered(execution)["a.xlsx"].read_bytes())


async def test_a_macro_workbook_and_a_sheet_named_in_lower_case_get_values(run):
    execution = await run(
        SAVE
        + """
book.active.title = "sheet1"; book.save("a.xlsx")
openpyxl.load_workbook("a.xlsx", keep_vba=True).save("b.xlsm")
list(pd.read_excel("b.xlsm").b)"""
    )
    assert execution.result == "[42, 47]"


async def test_a_delivered_workbook_has_values_and_is_otherwise_unchanged(run, delivered):
    execution = await run("""
import shutil, xlsxwriter
with xlsxwriter.Workbook("a.xlsx") as book:
    sheet = book.add_worksheet("Q1 & Q2")
    sheet.write_column("A1", [2, "=A1*21", "=NONESUCH()"], book.add_format({"bold": True}))
    chart = book.add_chart({"type": "bar"}); chart.add_series({"values": ["Q1 & Q2", 0, 0, 1, 0]})
    sheet.insert_chart("C1", chart)
shutil.copy("a.xlsx", "original.zip")""")
    files = delivered(execution)
    cells = openpyxl.load_workbook(files["a.xlsx"], data_only=True).active["A"]
    assert [(cell.value, cell.font.b) for cell in cells] == [(2, True), (42, True), (None, True)]
    with zipfile.ZipFile(files["a.xlsx"]) as ours, zipfile.ZipFile(files["original.zip"]) as theirs:
        assert ours.namelist() == theirs.namelist()
        changed = [name for name in ours.namelist() if ours.read(name) != theirs.read(name)]
    assert changed == ["xl/worksheets/sheet1.xml", "xl/charts/chart1.xml"]
    assert "NONESUCH" in execution.notes[0]


async def test_xlsxwriters_tables_get_their_columns_and_totals(server):
    answer = await server.python("""
import openpyxl, xlsxwriter
with xlsxwriter.Workbook("a.xlsx") as book:
    sheet = book.add_worksheet()
    for cells, data in ("A1:D4", [[1, 2], [3, 4]]), ("F1:I4", [[5, 6], [7, 8]]):
        sheet.add_table(cells, {"data": data, "total_row": True, "columns": [
            {"header": "Qty", "total_function": "sum"}, {"header": "Unit price"},
            {"header": "Sum #", "formula": "=[@Qty]*[@[Unit price]]", "total_function": "sum"},
            {"header": "Label", "formula": '="[Qty]"&Table1[@Qty]' if cells < "F" else "=0"}]})
for row in list(openpyxl.load_workbook("a.xlsx", data_only=True).active.values)[1:]:
    print(row[0], row[2], row[3], row[7])""")
    lines = ["stdout:", "1 2 [Qty]1 30", "3 12 [Qty]3 56", "4 14 None 86", "", "files written:"]
    *printed, path = answer.text.partition("\n\nnotes:")[0].splitlines()
    assert printed == lines
    assert openpyxl.load_workbook(path).active["A4"].value == "=SUBTOTAL(109,[Qty])"
    assert openpyxl.load_workbook(path, data_only=True).active["H4"].value == 86


async def test_a_workbook_read_back_in_the_same_call_has_its_values(run):
    execution = await run(SAVE + "book.save('a.xlsx'); list(pd.read_excel('a.xlsx').b)")
    assert (execution.result, execution.notes) == ("[42, 47]", ())


async def test_a_workbook_in_a_mount_is_read_with_values_but_never_rewritten(run, folder):
    path = "/mnt/files/sums.xlsx"
    execution = await run(SAVE + f"book.save('{path}'); list(pd.read_excel('{path}').b)")
    assert execution.result == "[42, 47]"
    assert "never rewritten" in execution.notes[0]
    assert openpyxl.load_workbook(folder / "sums.xlsx", data_only=True).active["B2"].value is None


async def test_a_workbook_with_thousands_of_formulas_is_calculated_in_the_confined_worker(run):
    execution = await run("""
import pandas as pd, xlsxwriter
with xlsxwriter.Workbook("big.xlsx") as book:
    sheet = book.add_worksheet()
    for n in range(1, 3001):
        formulas = f"=IFERROR(A{n}/2,0)", f"=VLOOKUP(A{n},$A$1:$B$3000,2)", f'=IF(B{n}>9,"y","n")'
        sheet.write_row(n - 1, 0, [n, *formulas])
print(*pd.read_excel("big.xlsx").iloc[-1])""")
    assert (execution.stdout.strip(), execution.notes) == ("3000 1500.0 1500.0 y", ())
