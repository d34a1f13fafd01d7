"""What openpyxl and Excel's format would drop is kept, or named."""

import zipfile

import openpyxl
import pytest

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

THEIRS = """
import openpyxl, xlsxwriter
with xlsxwriter.Workbook("a.xlsx") as book:
    sheet, chart = book.add_worksheet(), book.add_chart({"type": "bar"})
    for cell in "B1", "B2":
        sheet.write_rich_string(cell, "10 m", book.add_format({"font_script": 1}), "2", " ")
    sheet.write_column("A1", [1, 2])
    chart.add_series({"values": "=Sheet1!A1:A2", "data_labels": {"value": True}})
    sheet.insert_chart("C1", chart)
book = openpyxl.load_workbook("a.xlsx")
"""


async def test_raised_text_survives_unless_the_code_changes_it(run, delivered):
    change = "book.active['B2'] = 'new'; book.save('b.xlsx'); book.active['B1'].value"
    execution = await run(THEIRS + change)
    sheet = openpyxl.load_workbook(delivered(execution)["b.xlsx"], rich_text=True).active
    assert (execution.result, sheet["B2"].value) == ("'10 m2 '", "new")
    assert (sheet["B1"].value[1].font.vertAlign, str(sheet["B1"].value)) == (
        "superscript",
        "10 m2 ",
    )


@pytest.mark.parametrize("change", ["", "book.active._charts[0].title = 'New'\n"])
async def test_a_chart_stays_as_it_was_or_the_reply_says_so(run, delivered, change):
    execution = await run(THEIRS + change + "book.save('b.xlsx')")
    before, after = (
        zipfile.Path(delivered(execution)[name], "xl/charts/chart1.xml").read_bytes()
        for name in ("a.xlsx", "b.xlsx")
    )
    assert (before != after) == ("rewritten a chart" in "".join(execution.notes)) == bool(change)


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


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
@pytest.mark.parametrize(
    ("number", "is_noted"), [(1234567890123456789, True), (10**15 - 1, False), (10**18, False)]
)
async def test_an_integer_that_excel_would_round_is_noted(run, engine, number, is_noted):
    code = f"import pandas as pd; pd.DataFrame([{number}]).to_excel('a.xlsx', engine='{engine}')"
    assert ("only 15 digits" in "".join((await run(code)).notes)) == is_noted
