"""A few of the catalogue's trials, with this machine's own package index."""

import datetime
import io
import tomllib
import zipfile

import pytest

from mcp_search_exec import Settings, Toolbox
from tests.support.installers import installer_environment
from tests.support.outside import PROJECT

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

TRIALS = tomllib.loads((PROJECT / "scripts/catalogue_trials.toml").read_text("utf-8"))


@pytest.fixture(scope="module")
async def run(isolated_environment):
    async with Toolbox(Settings(tools="execute_code", env=installer_environment())) as tools:
        yield tools.execute


@pytest.mark.parametrize(
    "name", ["pytest", "fpdf2", "odfdo", "xlwt", "python-barcode", "extract-msg"]
)
async def test_a_catalogued_package_does_its_job(run, name):
    execution = await run(TRIALS[name], timeout_s=45)
    assert execution.error is None
    assert f"Installed {name} " in " ".join(execution.notes)


async def test_pandas_reads_a_sheet_as_libreoffice_stores_it(run):
    def cell(kind, attribute, text="", more=""):
        value = f'office:value-type="{kind}" office:{attribute} {more}'
        return f"<table:table-cell {value}><text:p>{text}</text:p></table:table-cell>"

    padding = '<table:table-cell table:number-columns-repeated="16000"/>'
    cells = [
        cell("float", 'value="7"', more='table:number-columns-repeated="2"'),
        cell("percentage", 'value="0.25"', "25%"),
        cell("currency", 'value="1.5"', "1,50 €"),
        cell("time", 'time-value="PT09H30M00S"'),
        cell("float", 'value="0"', "0"),
        cell("boolean", 'boolean-value="false"'),
        cell("string", 'x=""', 'a<text:s text:c="2"/>b'),
    ]
    rows = (
        f'<table:table-row table:number-rows-repeated="2">{"".join(cells)}{padding}'
        f'</table:table-row><table:table-row table:number-rows-repeated="1000000">{padding}'
        "</table:table-row>"
    )
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as sheet:
        sheet.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        sheet.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="a">{rows}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    code = f"import io, pandas as pd\nfile = io.BytesIO({content.getvalue()})\n"
    execution = await run(code + "pd.read_excel(file, header=None).values.tolist()")
    row = [7, 7, 0.25, 1.5, datetime.time(9, 30), 0, False, "a  b"]
    assert (execution.error, execution.result) == (None, repr([row, row]))
