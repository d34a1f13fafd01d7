import json
import random
import tomllib

import pytest

from mcp_search_exec.clients import jsonc
from mcp_search_exec.clients.catalog import CLIENTS
from mcp_search_exec.clients.config import MAX_BYTES, ConfigFile
from mcp_search_exec.clients.syntax import UneditableError

ENTRY = {"command": "C:\\Zoë's 工具\\run.exe", "args": [], "env": {"KEY": 'a"b//c'}}
SHORT = {"command": "run"}


@pytest.fixture
def edit(tmp_path):
    def edit(content, entry=ENTRY, client="cursor"):
        path = tmp_path / "config"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        edited = ConfigFile(CLIENTS[client], path).with_entry(entry)
        path.write_bytes(edited)
        assert ConfigFile(CLIENTS[client], path).with_entry(entry) == edited
        return edited.decode()

    return edit


def only_adds(before, after):
    rest = iter(after)
    return all(character in rest for character in before)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_new_entry_follows_the_files_layout_and_leaves_its_comments(edit, newline, mark):
    before = """// mine
{
\t"mcpServers": {
\t\t"a": {"url": "http://x/*y*/"} // the first, }
\t\t/* "b": {}, */
\t},
}"""
    after = """// mine
{
\t"mcpServers": {
\t\t"a": {"url": "http://x/*y*/"}, // the first, }
\t\t/* "b": {}, */
\t\t"search-exec": {
\t\t\t"command": "run"
\t\t}
\t},
}"""
    assert edit(mark + before.replace("\n", newline), SHORT) == mark + after.replace("\n", newline)


@pytest.mark.parametrize("text", ["", " \n", "\ufeff", "{}", "{\n}\n", '{"mcpServers": null}'])
def test_an_empty_file_becomes_plain_json(edit, text):
    assert json.loads(edit(text).encode()) == {"mcpServers": {"search-exec": ENTRY}}


def test_a_file_of_comments_keeps_them(edit):
    comment, _, rest = edit("// nothing yet").partition("\n")
    assert (comment, json.loads(rest)) == ("// nothing yet", {"mcpServers": {"search-exec": ENTRY}})


def test_an_existing_entry_keeps_its_keys_fields_and_comments(edit):
    before = """{"mcpServers": {"search-exec": {
  "command": "uvx", /* old */ "timeout": 1e3,
  "env": {
    "OLD": "kept", // paid plan
  }}}}"""
    after = before.replace("uvx", "run").replace("plan\n", 'plan\n    "NEW": "1",\n')
    assert edit(before, {"command": "run", "env": {"NEW": "1"}}) == after


def test_a_section_of_the_same_name_further_down_is_not_ours(edit):
    projects = {"/work": {"mcpServers": {"search-exec": {"command": "theirs"}}}}
    assert json.loads(edit(json.dumps({"projects": projects}))) == {
        "projects": projects,
        "mcpServers": {"search-exec": ENTRY},
    }


def random_value(chance, depth=0):
    words = ["//", "/*", "*/", ",}", ",]", '"', "\\", "é\u2028", "{", "mcpServers"]
    kind = chance.randrange(4 if depth < 3 else 2)
    items = range(chance.randrange(4))
    if kind == 3:
        return {chance.choice(words): random_value(chance, depth + 1) for _ in items}
    if kind == 2:
        return [random_value(chance, depth + 1) for _ in items]
    return chance.choice(words if kind else [None, True, False])


def scribble(chance, value):
    """JSON with random gaps, comments and trailing commas."""

    def gap():
        return "".join(chance.choices(["", " ", "\n", "\r\n\t", '/* ", } */', '// ", {\n'], k=2))

    if not isinstance(value, dict | list):
        return gap() + json.dumps(value, ensure_ascii=chance.random() < 0.5) + gap()
    if isinstance(value, dict):
        ends, parts = "{}", [f"{scribble(chance, k)}:{scribble(chance, value[k])}" for k in value]
    else:
        ends, parts = "[]", [scribble(chance, item) for item in value]
    comma = chance.choice(["", ","]) if parts else ""
    return gap() + ends[0] + ",".join(parts) + comma + gap() + ends[1] + gap()


def test_any_layout_only_gains_the_entry(edit):
    chance = random.Random(7)
    for _ in range(300):
        servers = {name: random_value(chance) for name in "ab"[: chance.randrange(3)]}
        document = {"x": random_value(chance), "mcpServers": servers, "y": random_value(chance)}
        before = scribble(chance, document)
        after = edit(before)
        servers["search-exec"] = ENTRY
        assert jsonc.parse(after) == document
        assert only_adds(before, after)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ('{\n"a": 1\n"b": 2}', "line 3, column 1"),
        ('{"a": 1} /* open', "not valid JSON"),
        ("{“mcpServers”: {}}", "not valid JSON"),
        ("{}{}", "not valid JSON"),
        ("[]", "does not hold a JSON object"),
        ('{"mcpServers": []}', '"mcpServers" is not'),
        ('{"mcpServers": {"search-exec": {"env": "A=b"}}}', '"env" is not'),
        ('{"mcpServers": {}, "mcpServers": {}}', "twice"),
        ('{"mcpServers": {"search-exec": {"url": "x"}}}', "another kind"),
        ("{}".encode("utf-16"), "UTF-16"),
        ("{}".encode("utf-16-le"), "UTF-16"),
        ('{\n"é": 1}'.encode("cp1252"), "line 2 is not UTF-8"),
        pytest.param("[" * 200_000, "too deeply", id="deep"),
        pytest.param("/* " * 200_000, "not valid JSON", id="open comments"),
        pytest.param('"\\' * 200_000, "not valid JSON", id="open strings"),
    ],
)
def test_a_file_that_cannot_be_edited_safely_is_refused_with_the_reason(edit, content, reason):
    with pytest.raises(UneditableError, match=reason):
        edit(content)


def test_a_huge_file_and_a_folder_are_refused(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    for path, reason in ((tmp_path / "huge", "larger than 64 MB"), (tmp_path, "not a file")):
        with pytest.raises(UneditableError, match=reason):
            ConfigFile(CLIENTS["cursor"], path)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "model = 'o3' # no newline",
        "ratio = nan\n[mcp_servers.a]\ncommand = 'a'\n\n# later\n[tui]\nx = '''\n[y]\n'''\n",
        "[[a]]\n[b]\n[[a]]\n[mcp_servers]\n",
        "mcp_servers.a.command = 'a'\n",
        "mcp_servers = { a = { command = 'a' } } # inline\n",
        '[mcp_servers."search-exec"] # ours\nstartup_timeout_sec = 60\n\n[tui]\nx = 1\n',
        "[mcp_servers.search-exec]\n[tui]\n[mcp_servers.b]\n[mcp_servers.search-exec.env]\n",
        "[mcp_servers]\nsearch-exec = { enabled = true }\n",
    ],
)
def test_toml_only_gains_the_entry(edit, text, newline):
    before = text.replace("\n", newline)
    after = edit(before, client="codex")
    assert tomllib.loads(after)["mcp_servers"]["search-exec"].items() >= ENTRY.items()
    assert only_adds(before, after)
    assert newline not in before or after.count("\n") == after.count(newline)


def test_a_toml_entry_keeps_its_keys_and_comments(edit):
    before = """[mcp_servers.search-exec]
command = "uvx"  # old
env = { OLD = 'kept', KEY = "1" }
"""
    after = edit(before, {"command": "run", "env": {"KEY": "2"}}, "codex")
    assert after == before.replace("uvx", "run").replace("1", "2")


def test_broken_toml_is_refused_with_its_line(edit):
    with pytest.raises(UneditableError, match=r"not valid TOML.*line 2"):
        edit('a = 1\ncommand = "C:\\Users"\n', client="codex")
