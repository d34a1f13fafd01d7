"""The package as users get it: built, installed outside the checkout, with no lock file."""

import json
import re
import sys
import tarfile
import tomllib
from pathlib import Path

import docx
import openpyxl
import pytest
from mcp import Client, StdioServerParameters
from packaging.requirements import Requirement

from tests.support.client import Connection, variables
from tests.support.desktop import ALLOW_IN_ZENITY, virtual_desktop
from tests.support.http import Response
from tests.support.installers import installer_environment, output_of
from tests.support.outside import PROJECT, program
from tests.support.servers import SearchMock

pytestmark = pytest.mark.anyio

PYPROJECT = tomllib.loads((PROJECT / "pyproject.toml").read_text(encoding="utf-8"))
DEPENDENCIES = PYPROJECT["project"]["dependencies"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    output_of(program("uv"), "build", "--out-dir", folder, PROJECT, env=installer_environment())
    return folder


@pytest.fixture
def wheel(built):
    [path] = built.glob("*.whl")
    return ["--from", str(path)]


@pytest.fixture
def wheel_at_lowest_versions(wheel):
    # uv lowers only what it is asked for by name.
    return [*wheel, "--resolution=lowest-direct", *(f"--with={line}" for line in DEPENDENCIES)]


@pytest.fixture
def git_url(built, tmp_path):
    [archive] = built.glob("*.tar.gz")
    with tarfile.open(archive) as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)
        files.extractall(tmp_path / "source")
    [source] = (tmp_path / "source").iterdir()
    git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "--message", "Test"]):
        output_of(*git, *step, cwd=source)
    return ["--from", f"git+{source.as_uri()}"]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "wheel_at_lowest_versions"])
async def test_uvx_installs_it_and_every_tool_works(source, request, serve, tmp_path):
    arguments = ["--python", sys.executable, *request.getfixturevalue(source), "mcp-search-exec"]
    site = serve(lambda _: Response("<title>A page</title><p>Words worth reading.</p>"))
    with SearchMock() as search:
        environment = installer_environment(fetch_allow=site.host, **search.settings)
        # Installed first, since a download may outlast a client's patience.
        output_of(program("uvx"), *arguments, "--version", env=environment, cwd=tmp_path)
        launch = StdioServerParameters(
            command=program("uvx"), args=arguments, env=environment, cwd=tmp_path
        )
        async with Client(launch) as client:
            server = Connection(client)
            assert len((await client.list_tools()).tools) == 3
            assert "18446744073709551616" in (await server.python("2 ** 64")).text
            root = await server.javascript("Math.sqrt(485906798473894056).toExponential()")
            assert "6.97070153193991e+8" in root.text
            assert search.TITLE in (await server.call("web_search", query="anything")).text
            assert "Words worth reading." in (await server.call("fetch_page", url=site.url)).text


REPORT = """
import docx, pandas
report = docx.Document()
report.add_paragraph(f"Total: {pandas.read_excel('sales.xlsx').revenue.sum()}")
report.save("report.docx")
"""


@pytest.mark.slow
async def test_on_the_newest_python_a_new_user_gets_a_report_from_their_workbook(git_url, tmp_path):
    """Nothing is built but this project, and the client has no elicitation."""
    program("zenity")
    arguments = ["--python", program("python3.15"), "--no-build"]
    arguments += ["--no-binary-package", "mcp-search-exec", *git_url, "mcp-search-exec"]
    workbook = openpyxl.Workbook()
    for row in (["revenue"], [1200], [34]):
        workbook.active.append(row)
    workbook.save(sales := tmp_path / "sales.xlsx")
    with virtual_desktop() as desktop:
        environment = installer_environment(dialogs="auto", **desktop.env)
        environment |= variables(output_dir=tmp_path / "output")
        output_of(program("uvx"), *arguments, "warmup", env=environment, cwd=tmp_path)
        launch = StdioServerParameters(
            command=program("uvx"), args=arguments, env=environment, cwd=tmp_path
        )
        async with Client(launch, mode="legacy") as client:
            call = Connection(client).python(REPORT, input_files=[str(sales)])
            reply = await desktop.answer(call, *ALLOW_IN_ZENITY)

    report = re.search(r"^\S.*report\.docx", reply.text, re.MULTILINE)
    assert report, reply.text
    assert [each.text for each in docx.Document(Path(report[0])).paragraphs] == ["Total: 1234"]


def test_the_bundle_installs_no_development_packages():
    assert PYPROJECT["tool"]["uv"]["default-groups"] == []


def test_a_new_major_version_of_the_sdk_is_not_picked_up():
    [sdk] = (found for found in map(Requirement, DEPENDENCIES) if found.name == "mcp")
    assert "3.0.0" not in sdk.specifier


def test_the_readme_shows_the_example_configuration():
    example = (PROJECT / "claude_desktop_config.example.json").read_text(encoding="utf-8")
    [entry] = json.loads(example)["mcpServers"].values()
    assert entry["args"][-1] in PYPROJECT["project"]["scripts"]
    assert example in (PROJECT / "README.md").read_text(encoding="utf-8")
