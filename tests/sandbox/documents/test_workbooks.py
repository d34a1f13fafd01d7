"""The values of formulas, in workbooks that are delivered or read."""

import datetime as dt
import io
import json
import random
import time
import zipfile
from pathlib import Path

import openpyxl
import pytest
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.formula import ArrayFormula
from openpyxl.worksheet.table import Table

from mcp_search_exec.sandbox.worker.workbooks.calculation import calculate

pytestmark = pytest.mark.anyio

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


def calculated(data, seconds=60):
    result, remarks = calculate(data, time.monotonic() + seconds, 0)
    return result, " ".join(remarks)


def test_a_stored_value_is_libreoffices_and_every_formula_is_kept():
    lines = Path(__file__).with_name("formulas.txt").read_text("utf-8").splitlines()
    cases = dict(line.split(" => ") for line in lines if line.startswith("="))
    # Once anything is in doubt, so is every formula whose references can move.
    moving = [formula for formula in cases if "OFFSET(" in formula or "INDIRECT(" in formula]
    for formulas in moving, [formula for formula in cases if formula not in moving]:
        result, _ = calculated(workbook(formulas))
        assert column(result, data_only=False) == formulas
        for formula, value in zip(formulas, column(result), strict=True):
            expected = None if cases[formula] == "withheld" else json.loads(cases[formula])
            assert value == pytest.approx(expected, abs=1e-7), formula


def test_what_depends_on_a_doubted_cell_has_no_value_even_if_it_hides_errors():
    formulas = [
        *("=IFERROR(NONESUCH(1),0)", "=IFERROR(F10,0)", "=COUNT(F11:F11)+1"),
        *('=INDIRECT("F"&12)', "=SUM(A1:A2)"),
    ]
    result, remarks = calculated(workbook(formulas, "Bob's sums"))
    assert column(result) == [None, None, None, None, 3]
    assert "Bob's sums!F10: the function NONESUCH cannot be calculated" in remarks


@pytest.mark.parametrize(
    ("text", "formula", "value"),
    [
        ("EMILE", "=LOWER(F10)", "emile"),
        ("apple", '=SEARCH("P?E",F10)', 3),
        ("ÉMILE", "=LOWER(F10)", None),
        ("ÉMILE", '=ISNUMBER(SEARCH("é",F10))', None),
        ("none", "=SUMPRODUCT(F10:F11,A1:A2)", 10),
        ("15", "=SUMPRODUCT(F10:F11,A1:A2)", None),
    ],
)
def test_a_formula_has_a_value_only_with_data_that_the_engine_gets_right(text, formula, value):
    assert column(calculated(workbook([text, 5, formula]))[0]) == [text, 5, value]


@pytest.mark.parametrize(
    ("cells", "formula", "value"),
    [
        # Excel makes 0 of a last step that nearly cancels, and only of that.
        ([], "=1.1+2.2-3.3", 0),
        ([39795, 13530.9, 11895, 14369.1], "=F10-F11-F12-F13", 0),
        ([1.1, 2.2, -3.3], "=SUM(F10:F12)", 0),
        ([1.1, 2.2, 3.3], "=(F10+F11)-(F12)", 0),
        ([], "=115-113.2-1.8", 115 - 113.2 - 1.8),
        ([], "=(1.1+2.2-3.3)", 1.1 + 2.2 - 3.3),
        ([], "=3E-20-1E-20", 3e-20 - 1e-20),
        (["=1.1+2.2-3.3"], '=IF(F10=0,"OK","CHECK")', "OK"),
        (["=1.1+2.2-3.3"], "=1/F10", "#DIV/0!"),
        (["=1.1+2.2-3.3", 5], '=COUNTIF(F10:F11,">0")', 1),
        # Criteria, and comparisons of a range
        (["=0.1+0.2", 1], "=COUNTIF(F10:F11,0.3)", None),
        ([0.3, "=0.1+0.2"], "=COUNTIF(F10:F10,F11)", None),
        (["=0.1+0.2", 1], '=SUMIF(F10:F11,">0.3")', None),
        (["=0.1+0.7", 1], '=SUMIFS(A1:A2,B1:B2,"a*",F10:F11,">=0.8")', None),
        (["=0.1+0.2", "<=0.3"], "=COUNTIFS(F10:F10,F11)", None),
        (["=1/3", 1], '=COUNTIF(F10:F11,">"&F10)', None),
        (["=0.1+0.2", 1], "=SUMPRODUCT(--(F10:F11>0.3))", None),
        (["=0.1+0.2", 1], "=SUMPRODUCT(--(0.3<F10:F11))", None),
        (["4000123412341231", "4000123412341232"], "=COUNTIF(F10:F11,F10)", None),
        (["4000123412341231", "4000123412341232"], '=COUNTIF(F10:F11,F10&"*")', 1),
        (["=0.1+0.2", 1], '=COUNTIF(F10:F11,">=0.3")', 2),
        (["=0.1+0.2", 1], "=SUMPRODUCT(--(0.3<=F10:F11))", 2),
        (["=1/3", 1], "=COUNTIF(F10:F11,F10)", 1),
        (["=1/3", 1], '=COUNTIF(F10:F11,">"&AVERAGE(F10:F11))', 1),
        ([5.5], "=MOD(F10,1.1)", None),
        ([5.5], "=MOD(F10,2)", 1.5),
        # Numbers kept as text
        (["007", "7"], '=COUNTIF(F10:F11,"7")', None),
        (["007", 7], "=SUMIF(F10:F11,F10,A1:A2)", 3),
        (["7", 7], '=COUNTIF(F10:F11,"<>7")', None),
        (["007", "008"], "=SUMIF(F10:F11,F11,A1:A2)", 2),
        ([8, 7], '=COUNTIF(F10:F11,"<>7")', 1),
        # Formats
        ([5], '=TEXT(F10,"[$€-407]0.00")', None),
        ([5], '=TEXT(F10,"[>1]""many"";0")', None),
        ([5], '=TEXT(F10,"_($* 0_)")', None),
        ([5], '=TEXT(F10,"[$-409]mmm")', "Jan"),
        # Letters beyond A to Z
        (["Émile", "Zoe"], "=F10<F11", None),
        (["Émile", "émile"], "=F10=F11", None),
        (["Émile", "émile"], '=SUMPRODUCT(--(F10:F11="émile"))', None),
        (["Émile", "Zoe"], '=SUMPRODUCT(--(F10:F11<"m"))', None),
        (["Émile", "Zoe"], '=COUNTIF(F10:F11,"<m")', None),
        (["Ada", "Émile", "Zoe"], '=MATCH("Fred",F10:F12)', None),
        (["Émile", "émile"], '=COUNTIF(F10:F11,"émile")', 2),
        (["Émile", "émile"], '=F10="Émile"', True),
        (["Émile", "Ada", "Zoe"], "=F11<F12", True),
        (["Émile", "2026-03-01"], '=F11>="2026-01-01"', True),
        (["Émile", 7], '=COUNTIF(F10:F11,">5")', 1),
    ],
)
def test_data_at_the_engines_edges_gives_excels_value_or_none(cells, formula, value):
    result, remarks = calculated(workbook([*cells, formula]))
    assert column(result)[-1] == value
    assert column(result, data_only=False) == [*cells, formula]
    assert (f"No value is stored for Sheet!F{10 + len(cells)}" in remarks) == (value is None)


async def test_an_ordinary_ledger_has_every_value_and_a_doubted_count_is_named(server):
    ledger = """
import datetime as dt, random, openpyxl
book, draw = openpyxl.Workbook(), random.Random(1)
for n in range(1, 301):
    day, net = dt.date(2026, 1, 1) + dt.timedelta(n), draw.randrange(100, 90000) / 100
    book.active.append([
        day, draw.choice(["Zürich", "Évian", "Genève", "Orléans"]), net, f"=C{n}*0.2",
        f"=C{n}+D{n}", f"=E{n}-SUM(D{n},C{n})", f'=IF(B{n}="Évian",E{n},0)', f"=E{n}*5/6-C{n}"])
for n, formula in enumerate([
    '=SUMIFS(E1:E300,A1:A300,">="&DATE(2026,2,1),B1:B300,"Zürich")', '=COUNTIF(E1:E300,">=500")',
    '=COUNTIF(E1:E300,">"&AVERAGE(E1:E300))', '=SUMPRODUCT((B1:B300="Évian")*(C1:C300>99.5))',
    '=COUNTIF(F1:F300,"<>0")', '=IF(SUM(H1:H300)=0,"OK","CHECK")'], 1):
    book.active.cell(n, 10, formula)
book.save("ledger.xlsx")
sheet = openpyxl.load_workbook("ledger.xlsx", data_only=True).active
print(sum(cell.value is not None for row in sheet for cell in row), sheet["J6"].value)
"""
    answer = await server.python(ledger)
    assert answer.text.startswith("stdout:\n2406 OK\n")
    assert "notes" not in answer.text
    doubted = await server.python(ledger.replace('">=500"', '">"&E2*(1+2E-15)'))
    assert "ledger.xlsx: No value is stored for Sheet!J2: its result depends on" in doubted.text


def test_shared_and_array_formulas_are_calculated():
    # In the third row, the comparison turns on a rounding error.
    formulas = [
        "=IF(A1*0.1=0.3,0,A1*2)",
        "=0+0",
        "=0+0",
        ArrayFormula("F13", "=MAX(IF(A1:A5<4,D1:D5))"),
    ]
    source, file = io.BytesIO(workbook(formulas)), io.BytesIO()
    with zipfile.ZipFile(source) as plain, zipfile.ZipFile(file, "w") as shared:
        for name in plain.namelist():
            part = plain.read(name).replace(b"<f>0+0</f>", b'<f t="shared" si="0"/>')
            shared.writestr(name, part.replace(b"<f>", b'<f t="shared" ref="F10:F12" si="0">'))
    assert column(calculated(file.getvalue())[0]) == [2, 4, None, 30]


def test_sums_that_cancel_are_zero_in_shared_and_array_formulas():
    formulas = ["=A1*0.1+0.2-0.3", "=0+0", ArrayFormula("F12", "=SUM(A1:A2*0.1)-0.3")]
    source, file = io.BytesIO(workbook(formulas)), io.BytesIO()
    with zipfile.ZipFile(source) as plain, zipfile.ZipFile(file, "w") as shared:
        for name in plain.namelist():
            part = plain.read(name).replace(b"<f>0+0</f>", b'<f t="shared" si="0"/>')
            shared.writestr(name, part.replace(b"<f>", b'<f t="shared" ref="F10:F11" si="0">'))
    result, _ = calculated(file.getvalue())
    assert column(result) == [0, pytest.approx(0.1), 0]
    assert b"LET" not in zipfile.ZipFile(io.BytesIO(result)).read("xl/worksheets/sheet1.xml")


def test_a_lookup_over_gaps_gives_the_last_match_or_no_value():
    draw, book, cases = random.Random(1), openpyxl.Workbook(), {}
    data = book.create_sheet("Data")
    for row in range(1, 61):
        keys = [draw.choice([None, "text", n, n]) for n in range(1, draw.randint(3, 12))]
        for place, key in enumerate(keys, 1):
            data.cell(row, place, key)
            data.cell(61, place, place)
        end, sought = data.cell(row, len(keys)).column_letter, draw.randint(1, 12)
        cells, places = f"Data!A{row}:{end}{row}", f"Data!A61:{end}61"
        filled = [(place, key) for place, key in enumerate(keys, 1) if key]
        for arguments, matches in (
            (f'2,1/({cells}<>"")', [place for place, _ in filled]),
            (f'"zzz",{cells}', [place for place, key in filled if key == "text"]),
            (f"{sought},{cells}", [place for place, key in filled if key == place <= sought]),
        ):
            cases[f"=LOOKUP({arguments},{places})"] = matches[-1] if matches else "#N/A"
    for row, formula in enumerate(cases, 10):
        book.active.cell(row, 6, formula)
    book.save(file := io.BytesIO())
    values = zip(cases, column(calculated(file.getvalue())[0]), strict=True)
    stored = {formula: value for formula, value in values if value is not None}
    assert stored == {formula: cases[formula] for formula in stored}
    assert len(stored) > len(cases) / 3


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ('=_xlfn.XLOOKUP(2.5,A1:A5,B1:B5,"none",-1)', "pear"),
        ('=_xlfn.XLOOKUP(99,A1:A5,B1:B5,"none",1)', "none"),
        ('=_xlfn.XLOOKUP("plum",B1:B5,A1:A5,"none",FALSE)', "none"),
        ("=_xlfn.XMATCH(2.5,A1:A9,1)", 3),
    ],
)
def test_the_nearest_match_is_stored_when_the_keys_are_in_order(formula, value):
    assert column(calculated(workbook([formula]))[0]) == [value]


@pytest.mark.parametrize(
    ("others", "count"),
    [
        ([], 2000),
        ([1, 1, None, "Émile", "user1@example.com"], 2002),
        (["USER1@example.com"], None),
        (["Émile", "émile"], None),
    ],
)
def test_distinct_values_are_counted_unless_two_differ_only_in_case(others, count):
    cells = [*others, *(f"user{n}@example.com" for n in range(2000))]
    formula = f"=COUNTA(_xlfn.UNIQUE(F10:F{9 + len(cells)}))"
    assert column(calculated(workbook([*cells, formula]))[0])[-1] == count


def test_a_doubt_counts_only_in_the_branch_that_is_taken():
    # The deepest has a probe that the engine cannot parse.
    formulas = [
        "=" + "IF(A5=0,0," * depth + f"CEILING(5,{step})" + ")" * depth
        for depth, step in ((20, "A2"), (40, "A9"))
    ]
    formulas += ['=IF(A9="","-",CEILING(5,A9))', '=IF(A9<>"",VLOOKUP(A9,A1:B5,2),"-")']
    formulas += ["=IF(A1,CEILING(5,A9),0)", "=IF(0.1+0.2=0.3,1,2)"]
    formulas += [ArrayFormula("F16", "=SUM(IF(A1:A5>2,CEILING(-2.5,-1),0))")]
    assert column(calculated(workbook(formulas))[0]) == [6, None, "-", "-", None, None, None]


def test_names_and_tables_are_followed():
    book = openpyxl.Workbook()
    book.active.title = "Q1"
    for row in ["Qty", "Tax"], *[[n, "=IF(Sales[[#This Row],[Qty]]>1,Rate,0)"] for n in (1, 2)]:
        book.active.append(row)
    book.active.add_table(Table(displayName="Sales", ref="A1:B3"))
    book.defined_names["Rate"] = DefinedName("Rate", attr_text="'Q1'!$A$3")
    book.active["F10"] = "=IF(SUM(Sales[Tax])='Q1'!A3,SUM(Sales[Qty]),0)"
    book.save(file := io.BytesIO())
    result, remarks = calculated(file.getvalue())
    assert (remarks, column(result)) == ("", [3])


def test_a_table_on_another_sheet_is_probed_as_its_cells_would_be():
    cases = {
        '=SUMIF(Sales[Key],"b",Data!B2)': 0.2,
        '=SUMIF(Data!A2:A3,"b",Sales[Net])': 0.2,
        '=SUMIFS(Data!B2:B9,Sales[Key],"b")': None,
        "=IF(SUM(Sales[Net])=0.3,1,2)": None,
        "=COUNTA(Sales[#All])&COUNTA(Sales[])&COUNTA(Sales[[#Data],[Key]:[Net]])": "844",
        "=Sales[[#Headers],[Net]]&Sales[[#Totals],[Net]]": "Net9",
        "=COUNT(Sales[[#Headers],[#Data]])&COUNT(Sales[[#Data],[#Totals],[ Net ]])": "23",
        '=VLOOKUP("b",sales,2,FALSE)&" Sales"': "0.2 Sales",
        '="Total\nSales, FY26:FY25 "&COUNT(Sales[Net])&" units"': "Total\nSales, FY26:FY25 2 units",
        "=IF(SUM(Sales)=0.3,1,2)": None,
        "=IF(SUM(Sales[[#Headers],[#Data]])=0.3,1,2)": None,
        "=SUM(Sales[[#Headers],[Net]]:B4)": None,  # Excel gives #VALUE! for ends on two sheets.
        "=SUM(A1:Sales[[#Totals],[Net]])": None,
        "=IFERROR(SUM(Sales[Gross]),0)": None,
        "=IFERROR(SUM(Costs[Net]),0)": None,
    }
    book = openpyxl.load_workbook(io.BytesIO(workbook(cases)))
    data = book.create_sheet("Data")
    for row in ["Key", "Net"], ["a", 0.1], ["b", 0.2], ["b", 9]:
        data.append(row)
    data.add_table(Table(displayName="Sales", ref="A1:B4", totalsRowCount=1))
    book.save(file := io.BytesIO())
    result, _ = calculated(file.getvalue())
    assert column(result) == list(cases.values())
    assert column(result, data_only=False) == list(cases)


@pytest.mark.parametrize(("middle", "total"), [("=F11*2", 10), ('=VALUE("6")', None)])
@pytest.mark.parametrize("top", ["Sales[[#Headers],[Qty]]", "INDEX(Sales[Qty],1)", "$A$2"])
def test_a_running_total_in_a_table_follows_the_cells_between_its_ends(top, middle, total):
    book = openpyxl.Workbook()
    running = f"=SUM({top}:Sales[[#This Row],[Qty]])"
    for row in ["Qty", "So far"], [1, running], [middle, running], [3, running]:
        book.active.append(row)
    book.active.add_table(Table(displayName="Sales", ref="A1:B4"))
    book.active["F10"], book.active["F11"] = "=B4", "=1+2"
    book.save(file := io.BytesIO())
    assert column(calculated(file.getvalue())[0]) == [total, 3]


@pytest.mark.parametrize(
    ("name", "formula", "value"),
    [
        ("Sales", "=SUM(Sales)+Sales!A2", 0.4),
        ("Sales", "=IF(SUM(A1:Sales[[#All],[Net]])=0.3,1,2)", None),
        ("Sales", "=SUM(Other!Sales[Net])", None),
        ("Sales", "=SUM(Other!Sales)", None),
        ("Sum", "=SUM(Sum)", 0.3),
        ("A", "=COUNT(A:A)+$A$2+A$3+COUNT(A)", 4.3),
        ("FY20260101", "=IF(SUM(FY20260101)=0.3,1,2)", None),
    ],
)
def test_a_tables_name_is_told_from_sheets_functions_and_columns(name, formula, value):
    book = openpyxl.Workbook()
    book.active.title = "Sales"
    book.create_sheet("Other")
    for row in ["Net"], [0.1], [0.2]:
        book.active.append(row)
    book.active.add_table(Table(displayName=name, ref="A1:A3"))
    book.active["F10"], book.active["F11"] = formula, "=1+1"
    book.save(file := io.BytesIO())
    assert column(calculated(file.getvalue())[0]) == [pytest.approx(value), 2]


@pytest.mark.parametrize(
    ("cells", "total"),
    [
        ("'Bob''s'!B2:'Bob''s'!B4", 10),
        ("B2 : b4", 10),
        ("B4:B2", 10),
        ("C$2:$B4", 10),
        ("B2:INDEX(B:B,4)", 10),
        ("B2:INDEX(B3:B4,2)", 10),
        ("B2:OFFSET(B2,2,0)", 10),
        ("INDEX(Amounts,1):INDEX(Amounts,3)", 10),
        ("B2:INDEX(C:C,4)", None),
        ("INDEX(B1:B2,2):B4", None),
        ("B2:CHOOSE(1,B4,B5)", None),
        ("B2:_xlfn.XLOOKUP(3,B2:B4,B2:B4)", None),
        ("B2:B2:B4", None),
        ("B2:(B4)", None),
    ],
)
async def test_a_range_joined_from_two_ends_never_misses_the_cells_between(server, cells, total):
    reply = await server.python(f"""
import openpyxl
from openpyxl.workbook.defined_name import DefinedName
for middle in "=G1*2", '=VALUE("6")':
    sheet = (book := openpyxl.Workbook()).active
    sheet.title = "Bob's"
    book.defined_names["Amounts"] = DefinedName("Amounts", attr_text="'Bob''s'!$B$2:$B$4")
    sheet["A1"], sheet["A9"] = {f"=SUM({cells})"!r}, '="B4:B2"'
    sheet["B2"], sheet["B3"], sheet["B4"], sheet["G1"], sheet["G2"] = 1, middle, 3, "=G2+1", "=1+1"
    book.save("/tmp/a.xlsx")
    sheet = openpyxl.load_workbook("/tmp/a.xlsx", data_only=True).active
    print(sheet["A1"].value, sheet["A9"].value)""")
    assert reply.text.splitlines()[1:3] == [f"{total} B4:B2", "None B4:B2"]
    assert ("a range with such ends" in reply.text) == (total is None)


@pytest.mark.parametrize("doubted", ['=VALUE("5")', "=IF(0.1+0.2=0.3,1,2)"])
def test_doubt_spreads_through_names_and_tables_and_no_further(doubted):
    book = openpyxl.Workbook()
    book.active.title, sheet = "Bob's", "'Bob''s'"
    copy = "=COUNT(Sales[[#This Row],[Net '#]])"
    for row in ["Qty", "Net #", "Copy"], [1, doubted, copy], [2, 3, copy]:
        book.active.append(row)
    book.active.add_table(Table(displayName="Sales", ref="A1:C3"))
    names = {"One": f"{sheet}!$B$2", "Many": f"{sheet}!$B$2:$B$3", "Twice": "One*2"}
    names |= {"Sound": f"{sheet}!$A$3"}
    for name, text in names.items():
        book.defined_names[name] = DefinedName(name, attr_text=text)
    reached = ["Sales[Net '#]", "Sales[Copy]", "Sales[[Qty]:[Copy]]", "Sales[#All]", "sales"]
    reached += ["one", "Many", "Twice", "C2"]
    formulas = [f"=COUNT({cells})" for cells in (*reached, "Sales[Qty]", "Sound", "C3")]
    for row, formula in enumerate(formulas, 10):
        book.active.cell(row, 6, formula)
    book.save(file := io.BytesIO())
    result, _ = calculated(file.getvalue())
    assert column(result) == [None] * len(reached) + [2, 1, 1]
    assert column(result, data_only=False) == formulas


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ('=SUMIF(A1:A3,">0",B1)', 12),
        ('=sumif($A$1:$A$3, ">0", Sheet!$B$1:$B$2)', 12),
        ('=LEN("€€")+SUMIF(A1:A3,SUMIF(A1:A3,1,A1)+2,B1:D1)', 11),
        ('=AVERAGEIF(A:A,">0",B1)', 4),
        ('=SUMIF(A:A,">0",B:B)', 12),
        ('=SUMIF(A1:B1,">0",A3)', 12),
        ('=SUMIF(A1:A3,">0",B:B)', 12),
        ('=SUMIF(Keys,">0",B1:B3)', 12),
        ('=SUMIF(Keys,">0",B1)', None),
        ('=SUMIF(A1:A3,">0",IF(TRUE,B1,B2))', None),
        ('=SUMIFS(B1:B2,A1:A3,">0")', None),  # Excel gives #VALUE!.
        ('=COUNTIFS(A1:A2,">0",B1:B3,">0")', None),
        ("=LOOKUP(3,A1:A3,B1:B2)", None),
    ],
)
async def test_a_short_sum_range_waits_for_all_its_cells_and_shares_their_doubt(
    server, formula, value
):
    reply = await server.python(f"""
import io, openpyxl
from openpyxl.workbook.defined_name import DefinedName
for last in "=C3-1", '=VALUE("9")':
    book = openpyxl.Workbook()
    for row in [1, 1, None, None, {formula!r}], [2, 2], [3, last, "=D3*2", "=2+3"]:
        book.active.append(row)
    book.defined_names["Keys"] = DefinedName("Keys", attr_text="Sheet!$A$1:$A$3")
    book.save(file := io.BytesIO())
    print(openpyxl.load_workbook(file, data_only=True).active["E1"].value)""")
    assert reply.text.startswith(f"stdout:\n{value}\nNone\n")
    assert ("Sheet!E1: its ranges differ in size" in reply.text) == (value is None)


@pytest.mark.parametrize(
    ("formula", "remark"),
    [
        ("=1/A9", "#DIV/0! in Sheet!F10"),
        ("=Nowhere!A1", "#REF! in Sheet!F10"),
        ("=B1+1", "Sheet!F10: it gives #VALUE!"),
        ("=SUM(A1;A2)", "Sheet!F10: it is not a valid formula"),
        ("=XLOOKUP(1,A1:A5,B1:B5)", "spells it _xlfn.XLOOKUP"),
        ("=A1:A3*2", "as an array formula"),
        ("=Sales[@Qty]*2", "write Table[[#This Row],[Name]]"),
        ("=[rates.xlsx]Q1!A1", "Sheet!F10: it refers to another workbook"),
        ("=SUM('C:/x/[old rates.xlsx]Q 1'!A1:A2)", "Sheet!F10: it refers to another workbook"),
        ("=[1]Rates!$A$1*2", "Sheet!F10: it refers to another workbook"),
        ("=F10+1", "Sheet!F10 is part of a circular reference"),
    ],
)
def test_a_faulty_formula_is_named(formula, remark):
    assert remark in calculated(workbook([formula]))[1]


def test_a_workbook_that_takes_too_long_is_left_as_it_is():
    slow = [f"=SUMPRODUCT((G$1:G$900000>{n})*1)" for n in range(3000)]
    result, remarks = calculated(workbook(slow), seconds=1.5)
    assert result is None
    assert "not enough time" in remarks


@pytest.mark.parametrize("data", [b"", b"not a zip", workbook([])])
def test_what_has_no_formulas_is_left_alone(data):
    assert calculated(data) == (None, "")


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
    assert changed == ["xl/worksheets/sheet1.xml"]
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
    *printed, path = answer.text.splitlines()
    assert printed == lines
    assert openpyxl.load_workbook(path).active["A4"].value == "=SUBTOTAL(109,[Qty])"
    assert openpyxl.load_workbook(path, data_only=True).active["H4"].value == 86


@pytest.mark.parametrize("has_text_box", [False, True])
async def test_saving_says_when_openpyxl_has_dropped_a_text_box(server, has_text_box):
    code = f"""
import openpyxl, xlsxwriter
with xlsxwriter.Workbook("a.xlsx") as book:
    sheet, chart = book.add_worksheet(), book.add_chart({{"type": "bar"}})
    chart.add_series({{"values": "=Sheet1!A1:A2"}}); sheet.insert_chart("C1", chart)
    if {has_text_box}: sheet.insert_textbox("C20", "Read this first")
book = openpyxl.load_workbook("a.xlsx")
"""
    assert "notes" not in (await server.python(code)).text
    saved = await server.python(code + "book.save('b.xlsx')")
    assert ("cannot keep text boxes" in saved.text) == has_text_box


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
