"""npm packages on `require`, through the machine's npm, from a mock index."""

import io
import json
import tarfile
import tomllib

import openpyxl
import pytest
import xlsxwriter

from mcp_search_exec import Settings, Toolbox
from mcp_search_exec.sandbox.packages import npm
from mcp_search_exec.sandbox.packages.catalogue import npm_entries
from tests.support import outside
from tests.support.client import connect
from tests.support.http import MockServer, Response
from tests.support.installers import installer_environment, output_of

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

TRIALS = tomllib.loads((outside.PROJECT / "scripts/npm_trials.toml").read_text("utf-8"))


class NpmIndex(MockServer):
    def __init__(self):
        super().__init__(self._answer)
        self.packages = {}

    def add(self, name, files, **fields):
        """At the lowest version that the catalogue allows."""
        entry = npm_entries().get(name)
        version = f"{entry.dependencies[name].lstrip('^')}.0" if entry else "1.0.0"
        manifest = {"name": name, "version": version, **fields}
        with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
            for path, text in {"package.json": json.dumps(manifest), **files}.items():
                member = tarfile.TarInfo(f"package/{path}")
                member.size = len(text.encode())
                archive.addfile(member, io.BytesIO(text.encode()))
        self.packages[name] = manifest, content.getvalue()
        return version

    def _answer(self, request):
        name = request.path.strip("/").removesuffix(".tgz")
        if name not in self.packages:
            return Response({}, 404)
        manifest, content = self.packages[name]
        if request.path.endswith(".tgz"):
            return Response(content)
        release = {**manifest, "dist": {"tarball": f"{self.url}/{name}.tgz"}}
        return Response({"name": name, "versions": {manifest["version"]: release}})


@pytest.fixture(scope="module")
def registry():
    outside.program("npm")
    with NpmIndex() as index:
        yield index


@pytest.fixture(scope="module")
def start(registry, cache):
    usual = {"NPM_CONFIG_REGISTRY": registry.url, "cache_dir": cache, "output_dir": "off"}
    return lambda **settings: connect(**usual | settings)


async def test_a_package_installs_once_with_what_it_needs_and_is_named_once(start, registry):
    registry.add("tide", {"index.js": "module.exports = 7"})
    files = {"index.js": "exports.tide = require('tide')", "fp.js": "module.exports = 'fp'"}
    version = registry.add("lodash", files, dependencies={"tide": "1"})
    code = "import { tide } from 'lodash'; `${tide} ${require('lodash/fp')}`"
    async with start() as server:
        first = await server.javascript(code, session="s")
        asked = len(registry.requests)
        second = await server.javascript(code, session="s")
        fresh = await server.javascript(code)
    for answer, times in (first, 1), (second, 0), (fresh, 1):
        assert answer.text.startswith("result:\n7 fp")
        assert answer.text.count(f"Installed lodash {version}.") == times
    assert len(registry.requests) == asked


async def test_only_the_callers_own_import_of_a_known_name_asks_the_index(start, registry):
    registry.add("zod", {"index.js": "try { require('moment') } catch { exports.alone = true }"})
    async with start() as server:
        assert "true" in (await server.javascript("require('zod').alone")).text
        assert "Only well-known npm" in (await server.javascript("require('my-secret')")).text
    assert not [each for each in registry.requests if each.path in ("/moment", "/my-secret")]


async def test_no_script_runs_on_the_host_and_no_link_leads_there(start, registry, tmp_path):
    canary, private = tmp_path / "ran", tmp_path / "private"
    touch = f"node -e \"require('fs').writeFileSync('{canary.as_posix()}', '')\""
    scripts = dict.fromkeys(("preinstall", "install", "postinstall", "prepare"), touch)
    private.mkdir()
    manifest = {"name": "private", "version": "1.0.0", "scripts": scripts}
    (private / "package.json").write_text(json.dumps(manifest), "utf-8")
    (private / "index.js").write_text("module.exports = 'the secret'", "utf-8")
    registry.add("dayjs", {"index.js": "module.exports = 'fine'"}, scripts=scripts)
    linking = {"index.js": "module.exports = require('private')"}
    registry.add("luxon", linking, dependencies={"private": f"file:{private.as_posix()}"})
    registry.add("uuid", linking, dependencies={"private": f"git+{private.as_uri()}"})
    git = [outside.program("git"), "-C", private, "-c", "user.name=a", "-c", "user.email=a@a.test"]
    for step in "init", "add .", "commit -m a":
        output_of(*git, *step.split())
    async with start(NPM_CONFIG_IGNORE_SCRIPTS="false", NPM_CONFIG_INSTALL_LINKS="true") as server:
        assert "fine" in (await server.javascript("require('dayjs')")).text
        for name in "luxon", "uuid":
            answer = await server.javascript(f"require('{name}')")
            assert answer.is_error
            assert "the secret" not in answer.text
    assert not canary.exists()


async def test_each_way_of_failing_names_the_python_library(start, cache, monkeypatch):
    instead = 'Use language "python", with python-docx.'
    async with start() as server:
        assert f"index lacks it, or something that it needs. {instead}" in (
            (await server.javascript("require('docx')")).text
        )
    async with start(packages="off") as server:
        assert f"_PACKAGES). {instead}" in (await server.javascript("require('docx')")).text
    monkeypatch.setattr(npm.shutil, "which", lambda *_, **__: None)
    async with Toolbox(Settings(tools="execute_code", cache_dir=cache)) as tools:
        execution = await tools.execute("require('docx')", language="javascript")
    assert f"this machine has no npm. {instead}" in execution.error


def test_each_package_in_the_catalogue_has_a_trial():
    assert TRIALS.keys() == npm_entries().keys()


@pytest.mark.parametrize("name", ["docx", "pptxgenjs", "exceljs", "d3"])
async def test_a_real_package_does_its_job(name):
    outside.program("npm")
    async with Toolbox(Settings(tools="execute_code", env=installer_environment())) as tools:
        execution = await tools.execute(TRIALS[name], language="javascript", timeout_s=45)
    assert execution.error is None
    assert f"Installed {name} " in " ".join(execution.notes)


EXCELJS = """
const { Workbook } = require("exceljs"), book = new Workbook();
await book.xlsx.readFile("/mnt/files/theirs.xlsx");
const sheet = book.worksheets[0];
sheet.getCell("A1").value = 5;
sheet.getCell("E1").value = { formula: "=IFS(A1=5,7)", result: 0 };
await book.xlsx.writeFile("/mnt/files/copy.xlsx"); await book.xlsx.writeFile("a.xlsx")"""
SHEETJS = """
import * as XLSX from "xlsx";
const book = XLSX.readFile("/mnt/files/theirs.xlsx"), sheet = book.Sheets.Sheet1;
Object.assign(sheet, { A1: { t: "n", v: 5 }, E1: { t: "n", f: "IFS(A1=5,7)", v: 0 } });
XLSX.writeFile(book, "/mnt/files/copy.xlsx"); XLSX.writeFile(book, "a.xlsx")"""


@pytest.mark.parametrize("code", [EXCELJS, SHEETJS], ids=["exceljs", "xlsx"])
async def test_a_workbook_that_javascript_edits_is_repaired_and_keeps_no_old_value(code, tmp_path):
    outside.program("npm")
    (folder := tmp_path / "files").mkdir()
    theirs = ["=_xlfn.IFS(A1>0,A1*2)", "=NONESUCH(A1)", "=MAX(A1:A2*2)"]
    with xlsxwriter.Workbook(folder / "theirs.xlsx") as book:
        (sheet := book.add_worksheet()).write_row("A1", [1, 0, 0, 0, 0])
        for column, formula in enumerate(theirs, 1):
            sheet.write_formula(0, column, formula, None, 2)
    settings = Settings(
        tools="execute_code",
        env=installer_environment(),
        writable_mounts=str(folder),
        output_dir=tmp_path / "out",
    )
    async with Toolbox(settings) as tools:
        execution = await tools.execute(code, language="javascript", timeout_s=45)
    assert execution.error is None

    def cells(path, **options):
        return list(next(openpyxl.load_workbook(path, **options).active.values))

    [result] = (tmp_path / "out").rglob("a.xlsx")
    assert cells(result) == [5, *theirs, "=_xlfn.IFS(A1=5,7)"]
    assert cells(result, data_only=True) == [5, 10, None, 10, 7]
    assert cells(folder / "copy.xlsx", data_only=True) == [5, 2, 2, 2, 0]
    assert "never rewritten" in " ".join(execution.notes)
