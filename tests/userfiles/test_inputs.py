"""`input_files` on stdio: what gets into the sandbox, and who has to agree."""

import os
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path, PureWindowsPath

import pytest
from mcp import Client, StdioServerParameters, types

from mcp_search_exec import InputError, Settings, Toolbox
from mcp_search_exec.paths import may_be_remote
from tests.support.client import COMMAND, Connection, connect, variables
from tests.support.http import MockServer, Response

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

SHOW = "import os; {name: open(name).read() for name in sorted(os.listdir())}"
needs_links = pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")


def result(reply):
    assert not reply.is_error, reply.text
    return eval(reply.text.split("result:\n")[1].split("\n")[0])


@pytest.fixture(scope="module")
def site():
    def respond(request):
        return {
            "/a,b.csv": Response("1,2"),
            "/Q3%20sales.csv": Response("", 302, {"Location": "/signed/7f3a"}),
            "/signed/7f3a": Response("3,4"),
            "/export": Response(
                "5", 200, {"Content-Disposition": 'attachment; filename="../e.csv"'}
            ),
            "/report": Response(
                "6",
                200,
                {"Content-Disposition": "attachment; filename=_.csv; filename*=UTF-8''%C3%A9.csv"},
            ),
            "/api/rates": Response({"eur": 1}),
            "/huge.bin": Response(iter([bytes(1 << 20)] * 3)),
            "/away.csv": Response("", 302, {"Location": "file:///etc/hosts"}),
        }.get(request.path, Response("no", 404))

    with MockServer(respond) as server:
        yield server


@pytest.fixture(scope="module")
def home(isolated_environment):
    for name, text in {
        "My Data/Q3, final.csv": "lent",
        "My Data/2025/same.txt": "first",
        "My Data/2026/same.txt": "second",
        "Private/diary.txt": "secret",
    }.items():
        path = Path.home() / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return Path.home()


@pytest.fixture(scope="module")
async def lent(home, site):
    """A server with a mount, and so no web for code, whose client cannot ask."""
    async with connect(mounts=home / "My Data", fetch_allow=site.host, disk_mb=2) as server:
        yield server


@asynccontextmanager
async def asking(era="legacy", **settings):
    """A server whose user gives `server.answer` to every question, kept in `server.questions`."""

    async def elicit(_, params):
        connection.questions.append(params.message)
        return types.ElicitResult(action=connection.answer, content={"allow": True})

    env = {**os.environ, **variables(**settings)}
    server = StdioServerParameters(command=COMMAND[0], args=COMMAND[1:], env=env)
    async with Client(server, mode=era, elicitation_callback=elicit) as client:
        connection = Connection(client)
        connection.questions, connection.answer = [], "accept"
        yield connection


@pytest.mark.parametrize(
    ("path", "files"),
    [
        ("/a,b.csv", {"a,b.csv": "1,2"}),
        ("/Q3 sales.csv", {"Q3 sales.csv": "3,4"}),
        ("/export?format=csv", {"e.csv": "5"}),
        ("/report", {"é.csv": "6"}),
        ("/api/rates", {"rates.json": '{"eur": 1}'}),
    ],
)
async def test_a_url_is_downloaded_although_code_has_no_web(lent, site, path, files):
    assert result(await lent.python(SHOW, input_files=[site.url + path])) == files


@pytest.mark.parametrize(
    ("path", "cause"),
    [("/gone.csv", "HTTP 404"), ("/huge.bin", "DISK_MB"), ("/away.csv", "not an http")],
)
async def test_a_download_that_fails_stops_the_call(lent, site, path, cause):
    reply = await lent.python("print('ran')", input_files=[site.url + path])

    assert reply.is_error
    assert cause in reply.text
    assert "ran\n" not in reply.text


async def test_a_url_passes_the_address_guard(lent, serve):
    forbidden = serve(lambda _: Response("internal"))

    reply = await lent.python(SHOW, input_files=[f"{forbidden.url}/a.txt"])

    assert reply.is_error
    assert "FETCH_ALLOW" in reply.text
    assert not forbidden.requests


@pytest.mark.parametrize(
    "spell",
    [
        lambda path: [str(path)],
        str,
        lambda path: f"['{path}']",
        lambda path: [f' "{path}" '],
        lambda path: [f"“{path}”"],
        lambda path: [path.as_uri()],
        lambda path: [str(path).replace("/", "\\")],
        lambda path: [str(path) if os.name == "nt" else str(path).replace(" ", "\\ ")],
        lambda _: ["~/My Data/Q3, final.csv"],
        lambda _: ["~\\My Data\\Q3, final.csv"],
        lambda _: ["%USERPROFILE%\\My Data\\Q3, final.csv"],
        lambda _: ["$HOME/My Data/2025/../Q3, final.csv"],
        lambda _: ["/mnt/My Data/Q3, final.csv"],
        lambda _: ["Q3, final.csv"],
    ],
)
async def test_a_path_works_as_people_paste_it(lent, home, spell):
    reply = await lent.python(SHOW, input_files=spell(home / "My Data/Q3, final.csv"))

    assert result(reply) == {"Q3, final.csv": "lent"}
    assert reply.text.endswith("notes:\nInput: /work/Q3, final.csv (4 bytes).")


async def test_two_files_of_one_name_both_arrive(lent):
    reply = await lent.python(SHOW, input_files=["2025/same.txt", "2026/same.txt"])

    assert result(reply) == {"same.txt": "first", "same-2.txt": "second"}


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("~/Private/diary.txt", "add its folder to MCP_SEARCH_EXEC_MOUNTS"),
        ("~/Private/absent.txt", "add its folder to MCP_SEARCH_EXEC_MOUNTS"),
        ("~/My Data/../Private/diary.txt", "add its folder to MCP_SEARCH_EXEC_MOUNTS"),
        ("/mnt/My Data/../Private/diary.txt", "add its folder to MCP_SEARCH_EXEC_MOUNTS"),
        ("~/My Data/absent.txt", "There is no file"),
        ("~/My Data/2025", "is a folder"),
        ("$MCP_SEARCH_EXEC_FETCH_ALLOW/a", "has no value here"),
        ("a,b\n1,2", "not contents"),
        ({"name": "a.csv"}, "a list of paths or URLs"),
    ],
)
async def test_what_cannot_be_had_gets_an_error_with_the_fix(lent, path, advice):
    reply = await lent.python(SHOW, input_files=[path])

    assert reply.is_error
    assert advice in reply.text


@needs_links
async def test_a_link_does_not_lead_out_of_a_mount(lent, home):
    (home / "My Data/shortcut.txt").symlink_to(home / "Private/diary.txt")

    reply = await lent.python(SHOW, input_files=["~/My Data/shortcut.txt"])

    assert reply.is_error
    assert "secret" not in reply.text


async def test_an_earlier_output_comes_back_by_its_path_or_its_uri(lent):
    made = await lent.python("open('made.txt', 'w').write('kept');")
    [newest, *_] = (await lent.client.list_resources()).resources

    for address in made.text.split("files written:\n")[1], newest.uri:
        assert result(await lent.python(SHOW, input_files=[address])) == {"made.txt": "kept"}


async def test_a_session_keeps_its_inputs_and_stays_within_its_disk(lent, home):
    (home / "My Data/big.bin").write_bytes(bytes(1_900_000))
    (home / "My Data/other.bin").write_bytes(bytes(1_900_000))

    fill = "open('/tmp/a', 'wb').write(bytes(1_900_000))"
    await lent.python(fill, session="inputs", input_files=["big.bin"])
    again = await lent.python("", session="inputs", input_files=["big.bin"])
    too_much = await lent.python("", session="inputs", input_files=["other.bin"])

    assert "already there" in again.text
    assert too_much.is_error
    assert "DISK_MB" in too_much.text
    assert result(await lent.python("import os; os.listdir()", session="inputs")) == ["big.bin"]


@pytest.mark.parametrize("era", ["legacy", "auto"])
async def test_only_the_users_yes_lets_another_file_in(home, era):
    async with asking(era) as server:
        agreed = await server.python(SHOW, input_files=["~/My Data/../Private/diary.txt"])
        refused = []
        for server.answer in "decline", "cancel":
            refused.append(await server.python(SHOW, input_files=["~/Private/diary.txt"]))

    question = (
        f"Let the assistant read a copy of this file?\n{home.resolve() / 'Private/diary.txt'}"
    )
    assert server.questions == [question] * 3
    assert result(agreed) == {"diary.txt": "secret"}
    assert all(reply.is_error and "Nothing was read" in reply.text for reply in refused)


async def test_many_files_are_listed_by_folder_with_a_stray_one_first(home):
    bills = [home / "Bills" / f"{number}.txt" for number in range(12)]
    bills[0].parent.mkdir()
    for path in bills:
        path.touch()

    async with asking("legacy") as server:
        await server.javascript("1", input_files=[*map(str, bills), "~/Private/diary.txt"])

    assert server.questions[0].splitlines() == [
        "Let the assistant read a copy of these 13 files?",
        f"In {home.resolve() / 'Private'}: 'diary.txt'",
        f"In {home.resolve() / 'Bills'}: " + ", ".join(f"'{number}.txt'" for number in range(12)),
    ]


def test_every_spelling_of_another_machines_share_is_known_as_one():
    local = [r"C:\a", "c:/a", r"\a", "a", r"\\?\C:\a"]
    remote = [r"\\host\share\a", "//host/c:/a", r"\\?\UNC\host\c:\a", r"\??\UNC\host\share\a"]
    remote += [r"\\.\C:\..\UNC\host\share\a", r"\\?\GLOBALROOT\Device\Mup\host\a"]

    assert [path for path in local + remote if may_be_remote(PureWindowsPath(path))] == remote


async def test_code_loses_the_web_with_a_users_file_until_the_session_is_reset(home, site):
    fetch = f"import web; web.fetch('{site.url}/signed/7f3a')['text']"
    async with asking(fetch_allow=site.host) as server:
        with_url = await server.python(fetch, session="s", input_files=[f"{site.url}/a,b.csv"])
        with_file = await server.python(fetch, session="s", input_files=["~/Private/diary.txt"])
        later = await server.python(fetch, session="s")
        elsewhere = await server.python(fetch)
        after_reset = await server.python(fetch, session="s", reset=True)

    assert [result(reply) for reply in (with_url, elsewhere, after_reset)] == ["3,4"] * 3
    for reply in with_file, later:
        assert reply.is_error
        assert "CODE_WEB" in reply.text


async def test_python_callers_pass_any_path_but_only_checked_strings(home, site):
    diary = home / "Private/diary.txt"
    code = f"import web; open('diary.txt').read() + web.fetch('{site.url}/signed/7f3a')['text']"
    async with Toolbox(Settings(code_web=True, fetch_allow=site.host)) as tools:
        assert (await tools.execute(code, input_files=[diary])).result == "'secret3,4'"
        with pytest.raises(InputError, match="MOUNTS"):
            await tools.execute(code, input_files=[str(diary)])


def test_the_command_reads_the_file_that_its_user_names(home):
    command = [*COMMAND, "run", "--input-files", "diary.txt", "print(open('diary.txt').read())"]

    printed = subprocess.check_output(command, cwd=home / "Private", encoding="utf-8")

    assert printed.startswith("stdout:\nsecret\n")


async def test_a_name_is_found_as_it_looks(lent, home):
    (home / "My Data" / "Zoe\u0308\u2019s 9.41\u202fPM.png").write_text("shot", encoding="utf-8")

    reply = await lent.python(SHOW, input_files=["~/My Data/Zo\u00eb's 9.41 PM.png"])

    assert list(result(reply).values()) == ["shot"]


@pytest.mark.parametrize("path", ["/work/report.csv", "report.csv"])
async def test_a_path_in_the_sandbox_is_told_how_files_are_passed_on(lent, path):
    reply = await lent.python("1", input_files=[path])

    assert "pass the path or link that its reply gave" in reply.text


async def test_an_unplugged_mount_is_not_taken_for_a_missing_file(tmp_path):
    async with Toolbox(Settings(mounts=[tmp_path / "usb"])) as tools:
        with pytest.raises(InputError, match="usb is unavailable"):
            await tools.execute("1", input_files=["/mnt/usb/a.csv"])


@pytest.mark.parametrize("pattern", ["~/My Data/*.csv", "2025/sam?.txt", "~/Private/**/*.txt"])
async def test_a_pattern_is_said_not_to_be_expanded(lent, pattern):
    reply = await lent.python(SHOW, input_files=[pattern])

    assert reply.is_error
    assert "Patterns such as *.pdf are not expanded" in reply.text


async def test_nobody_is_asked_about_a_pattern(home):
    async with asking() as server:
        reply = await server.python(SHOW, input_files=["~/Private/*.txt"])

    assert "are not expanded" in reply.text
    assert not server.questions


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no such name")
async def test_a_name_that_looks_like_a_pattern_is_read(lent, home):
    (home / "My Data" / "why?.txt").write_text("because", encoding="utf-8")

    reply = await lent.python(SHOW, input_files=["~/My Data/why?.txt"])

    assert list(result(reply).values()) == ["because"]
