"""Holds the reference pages to the code."""

import ast
import dataclasses
import inspect
import json
import os
import re
import shlex
import sys
from importlib import import_module

import click
import pytest

import mcp_search_exec
from mcp_search_exec import Settings, Toolbox, ToolError
from mcp_search_exec.cli import COMMANDS
from mcp_search_exec.cli.variables import KNOWN, OWN, SETTINGS
from mcp_search_exec.client_files import PROJECT_FILES
from mcp_search_exec.clients.catalog import CLIENTS
from mcp_search_exec.search.providers.catalog import BUILT_IN
from mcp_search_exec.settings import PREFIX
from tests.support.client import COMMAND, variables
from tests.support.http import Response
from tests.support.installers import output_of
from tests.support.outside import PROJECT

PAGES = [
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "NOTICE.md",
    "SECURITY.md",
    *sorted(f"docs/{path.name}" for path in PROJECT.glob("docs/*.md")),
]
EXAMPLE_PROVIDERS_RATE = f"{PREFIX}WIKI_RATE"  # providers.md writes a provider of its own


def page(name):
    return (PROJECT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def section(name, heading):
    return page(name).partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def rows(text, first_column):
    """The rows of the tables with this first column, by the code in their first cell."""
    tables = re.findall(rf"^\| {first_column} \|.*\n.*\n((?:\|.*\n)+)", text, re.MULTILINE)
    cells = (line.split("|")[1:-1] for line in "".join(tables).splitlines())
    return {quoted(first)[0]: [cell.strip() for cell in rest] for first, *rest in cells}


@pytest.fixture(scope="module")
def schemas():
    return {tool["name"]: tool["inputSchema"] for tool in json.loads(output_of(*COMMAND, "tools"))}


def test_the_settings_tables_name_every_setting_and_no_other():
    listed = {
        PREFIX + name.replace("<PROVIDER>", provider.upper())
        for name in rows(page("settings"), "Name")
        for provider in BUILT_IN
    }
    assert listed == {name for name in OWN if name.startswith(PREFIX)}


@pytest.mark.parametrize("name", SETTINGS)
def test_each_settings_default_is_the_documented_one(name):
    field, documented = SETTINGS[name], rows(page("settings"), "Name")[name.removeprefix(PREFIX)][1]
    default = Settings.model_fields[field].default
    if documented.startswith("`") and documented.endswith("`"):
        assert getattr(Settings(env={name: documented.strip("`")}), field) == default
    else:
        assert default in (None, ()) or Settings.model_fields[field].default_factory


def test_each_tools_table_matches_its_schema(schemas):
    for tool, schema in schemas.items():
        table = rows(section("tools", tool), "Argument")
        assert list(table) == list(schema["properties"])
        for name, spec in schema["properties"].items():
            meaning, default = table[name]
            assert (default == "required") == (name in schema["required"])
            assert quoted(default) == ([str(spec["default"]).lower()] if "default" in spec else [])
            assert name == "provider" or set(spec.get("enum", [])) <= set(quoted(meaning))


@pytest.mark.anyio
async def test_the_sample_reply_of_execute_code_is_a_real_one():
    async with Toolbox() as tools:
        arguments = {"code": 'print("hello"); 6 * 7', "session": "demo"}
        reply = await tools.call("execute_code", arguments)
    assert f"```text\n{reply.text}\n```" in section("tools", "execute_code")


def test_the_commands_table_has_every_command_and_option(schemas):
    documented = {
        re.match(r"[a-z]+( [a-z]+)?", usage)[0]: set(re.findall(r"--[a-z-]+", usage))
        for usage in rows(page("tools"), "Command")
    }
    tools = {"search": "web_search", "run": "execute_code", "fetch": "fetch_page"}
    actual = {}
    for name in COMMANDS:
        top = import_module(f"mcp_search_exec.cli.{name}").command
        mirrored = schemas[tools[name]]["properties"] if name in tools else {}
        for word, command in getattr(top, "commands", {"": top}).items():
            options = [each for each in command.params if isinstance(each, click.Option)]
            flags = {max(each.opts, key=len) for each in options if each.name not in mirrored}
            actual[f"{name} {word}".strip()] = flags
    assert documented == actual


def test_the_python_tables_match_the_api(schemas):
    text = section("tools", "Python")
    methods = rows(text, "Method")
    assert methods.keys() == {name for name in vars(Toolbox) if not name.startswith("_")}
    for name, (takes, returns) in methods.items():
        signature, expected = inspect.signature(getattr(Toolbox, name)), ["self"]
        for word in quoted(takes):
            expected += schemas[word]["properties"] if word in schemas else [word]
        assert list(signature.parameters) == expected
        assert [signature.return_annotation] == quoted(returns)
    for name, [fields] in rows(text, "Type").items():
        result = getattr(mcp_search_exec, name)
        assert quoted(fields) == [field.name for field in dataclasses.fields(result)]
    public = {error.__name__ for error in ToolError.__subclasses__()} & {*mcp_search_exec.__all__}
    assert rows(text, "Error").keys() == public


def test_the_python_example_runs(serve):
    site = serve(lambda _: Response("<title>React 19</title><p>It is out.</p>"))
    search = serve(lambda _: Response({"results": [{"title": "React", "url": site.url}]}))
    env = os.environ | variables(SEARXNG_URL=search.url, fetch_allow=site.host)
    [code] = re.findall(r"```python\n(.*?)```", page("tools"), re.DOTALL)
    assert output_of(sys.executable, "-c", code, env=env) == "React 19\n8\nresult:\n42\n"


def test_the_clients_table_matches_install():
    table = rows(page("clients"), "Client")
    sections = {name: quoted(row[1])[0] for name, row in table.items()}
    assert sections == {name: client.section for name, client in CLIENTS.items()}
    assert {name for row in table.values() for name in quoted(row[2])} == set(PROJECT_FILES)


def test_each_troubleshooting_heading_is_a_message_in_the_source():
    messages = []
    for path in (PROJECT / "mcp_search_exec").rglob("*.py"):
        if "guest" in path.parts[len(PROJECT.parts) :]:
            continue  # written for a newer Python
        for node in ast.walk(ast.parse(path.read_bytes())):
            parts = node.values if isinstance(node, ast.JoinedStr) else [node]
            if isinstance(node, ast.JoinedStr | ast.Constant):
                texts = (str(p.value) if isinstance(p, ast.Constant) else "…" for p in parts)
                messages.append("".join(texts))
    headings = re.findall(r"^### (.*)", page("troubleshooting"), re.MULTILINE)
    assert headings
    for heading in headings:
        pattern = re.compile(".*".join(map(re.escape, heading.split("…"))).removeprefix(".*"))
        assert any(map(pattern.search, messages)), heading


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere_and_variables_exist(name):
    path = PROJECT / name
    text = path.read_text(encoding="utf-8")
    assert set(re.findall(rf"{PREFIX}\w+", text)) <= KNOWN | {EXAMPLE_PROVIDERS_RATE}
    prose = re.sub(r"`[^`\n]+`", "", text)
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = (path.parent / file if file else path).read_text(encoding="utf-8")
        headings = re.findall(r"^#+ (.*)", target.lower(), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
        assert not anchor or anchor in anchors


def readme_blocks(kind):
    readme = (PROJECT / "README.md").read_text(encoding="utf-8")
    return "".join(re.findall(rf"```{kind}\n(.*?)```", readme, re.DOTALL))


def test_the_readmes_transcript_and_chart_are_real_ones(tmp_path):
    command, shown = readme_blocks("console").removeprefix("$ mcp-search-exec ").split("\n", 1)
    env = os.environ | variables(output_dir=tmp_path)

    printed = output_of(*COMMAND, *shlex.split(command), env=env, cwd=PROJECT)

    [folder] = tmp_path.glob("2*")
    assert printed.replace(f"{folder}{os.sep}", "…/") == shown
    chart = (PROJECT / "docs/sales.svg").read_text(encoding="utf-8")
    assert (folder / "sales.svg").read_text(encoding="utf-8") == chart


def test_the_readmes_commands_are_ones_that_the_program_takes():
    commands = re.findall(r"(?:dev\.py|(?<!/)mcp-search-exec) (?!test)(\w.*)", readme_blocks("sh"))
    assert len(commands) > 2
    for name, *arguments in (shlex.split(command, comments=True) for command in commands):
        import_module(f"mcp_search_exec.cli.{name}").command.make_context(name, arguments)
