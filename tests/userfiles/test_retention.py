"""The server removes only what it wrote and the user can spare, and says what it removed."""

import io
import os
import random
import shutil
import sqlite3
import time
from pathlib import Path

import anyio
import pytest

from mcp_search_exec import Settings, Toolbox
from mcp_search_exec.caller import Caller
from mcp_search_exec.replicas.files import RedisFiles
from mcp_search_exec.replicas.link import Link
from mcp_search_exec.userfiles import manifest, retention
from mcp_search_exec.userfiles.delivery import Written, deliver
from mcp_search_exec.userfiles.inputs import Input
from mcp_search_exec.userfiles.outputs import Outputs, clear, owner_of
from mcp_search_exec.userfiles.retention import SessionId
from tests.support.daemons import free_port, redis_server

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

LOCAL, REMOTE = Caller(), Caller("alice", origin="http://127.0.0.1:1")
CHAT, OTHER_CHAT = SessionId("analysis", "first"), SessionId("analysis", "second")


@pytest.fixture(autouse=True)
def small_quota(monkeypatch):
    monkeypatch.setattr(retention, "MAX_BYTES", 300_000)
    monkeypatch.setattr(retention, "LARGE_BYTES", 50_000)


@pytest.fixture
def root(tmp_path):
    return tmp_path / "output"


@pytest.fixture
def write(tmp_path):
    """Delivers files of the given sizes, as a call that wrote them would."""

    async def write(outputs, sizes, caller=LOCAL, session=None, incomplete=(), inputs=()):
        for path, size in sizes.items():
            (file := tmp_path / f"sandbox{path}").parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(os.urandom(size))
        written = Written(tmp_path / "sandbox", list(sizes), incomplete, session, inputs, {})
        return await deliver(outputs, caller, written)

    return write


@pytest.fixture(params=["one server", "replicas"])
async def servers(request, tmp_path):
    """Two servers for users over HTTP, which share a folder or else Redis."""
    if request.param == "one server":
        yield [Outputs(Settings(output_dir=tmp_path / "output")) for _ in range(2)]
        return
    with redis_server(tmp_path, port := free_port()):
        link = Link(f"redis://127.0.0.1:{port}")
        yield [Outputs(Settings(output_dir=tmp_path / name), RedisFiles(link)) for name in "ab"]
        await link.aclose()


def kept(root):
    return sorted(output.path for output in retention.list_outputs(root))


def js(tools, files, **options):
    code = "".join(f"fs.writeFileSync('{path}', {content});" for path, content in files.items())
    return tools.execute(f"var fs = require('fs');{code}", language="js", **options)


async def test_reports_outlast_large_scratch_files_which_are_named(root):
    async with Toolbox(Settings(output_dir=root)) as tools:
        for number in range(20):
            await js(tools, {f"{'/tmp/' * (number % 2)}report{number}.txt": "'1'"})
        runs = [
            await js(tools, {f"/tmp/unpacked{size}": f"Buffer.alloc({size}000)"})
            for size in (60, 80, 62, 61, 63)
        ]

    assert len([path for path in kept(root) if "report" in path]) == 20
    assert [path for path in kept(root) if "unpacked" in path] == [
        "tmp/unpacked60",
        "tmp/unpacked61",
        "tmp/unpacked63",
    ]
    assert "tmp/unpacked80" in "".join(runs[3].notes)
    assert "tmp/unpacked62" in "".join(runs[4].notes)


async def test_many_small_calls_remove_nothing(root, write, monkeypatch):
    monkeypatch.setattr(retention, "MAX_BYTES", 1 << 30)
    outputs = Outputs(Settings(output_dir=root))
    for _ in range(520):
        assert not (await write(outputs, {"/work/a": 1})).notes

    assert len(kept(root)) == 520


async def test_on_stdio_a_last_version_stays_past_the_quota_and_the_reply_says_so(root, write):
    outputs = Outputs(Settings(output_dir=root))
    first = await write(outputs, {"/work/big": 200_000}, session=CHAT)
    await write(outputs, {"/work/other": 1})
    second = await write(outputs, {"/work/big": 200_001}, session=CHAT)
    third = await write(outputs, {"/work/big": 200_002}, session=CHAT, incomplete=["/work/big"])

    assert Path(first.files[0]).relative_to(root).as_posix() in second.notes[0]
    assert kept(root) == ["big", "big.incomplete", "other"]
    assert "over the quota of 293.0 KB, and nothing more is removed" in third.notes[-1]

    for output in retention.list_outputs(root):
        shutil.rmtree(root / output.call)
    assert not (await write(outputs, {"/work/after": 200_000})).notes


@pytest.mark.parametrize(
    ("path", "newer_size", "is_deleted"),
    [("/work/report", 10, True), ("/work/report", 0, False), ("/tmp/report", 90_000, False)],
)
async def test_a_version_stays_if_the_newer_one_is_deleted_empty_or_scratch(
    root, write, path, newer_size, is_deleted
):
    outputs = Outputs(Settings(output_dir=root))
    good = await write(outputs, {path: 40_000}, session=CHAT)
    newer = await write(outputs, {path: newer_size}, session=CHAT)
    if is_deleted:
        Path(newer.files[0]).unlink()
    await write(outputs, {"/work/other": 310_000})

    assert Path(good.files[0]).exists()


def test_clearing_spares_a_file_that_is_named_like_the_key_for_links(root):
    (root / "users").mkdir(parents=True)
    for name in "link-key", "link-key.lock", "link-key backup":
        (root / "users" / name).touch()

    clear(root)

    assert [path.name for path in (root / "users").iterdir()] == ["link-key backup"]


@pytest.mark.parametrize("kept_sessions", [False, True])
async def test_files_of_two_sessions_with_one_name_are_not_versions(root, tmp_path, kept_sessions):
    settings = Settings(output_dir=root, session_dir=tmp_path / "kept" if kept_sessions else None)
    report = {"report.docx": "Buffer.alloc(200000)"}
    async with Toolbox(settings) as tools:
        await js(tools, report, session="analysis")
        await js(tools, report, session="analysis", reset=True)
    async with Toolbox(settings) as tools:
        await js(tools, report, session="analysis")

    assert len(kept(root)) == (2 if kept_sessions else 3)


async def test_over_http_the_quota_is_firm_in_the_same_order(servers, write):
    one, other = servers
    await write(one, {"/work/oldest": 40_000}, REMOTE)
    await write(other, {"/work/draft": 60_000}, REMOTE, CHAT)
    await write(one, {"/tmp/scratch": 70_000, "/work/draft": 10}, REMOTE, CHAT)
    removed = []
    for number, size in enumerate((130_000, 60_000, 70_000)):
        [note] = (await write(other, {f"/work/new{number}": size}, REMOTE)).notes
        removed.append(note.partition("Removed: ")[2].partition("/")[2])

    assert removed == ["tmp/scratch.", "draft.", "oldest."]


async def test_what_an_upload_pushes_out_is_named_in_the_next_reply(root, write):
    outputs = Outputs(Settings(output_dir=root))
    await write(outputs, {f"/work/{number}.txt": 1 for number in range(30)}, REMOTE)
    await outputs.upload(REMOTE, "big.csv", io.BytesIO(bytes(295_000)))

    [note] = (await write(outputs, {}, REMOTE)).notes

    name = await outputs.name_of(REMOTE, note.rpartition(" ")[2])
    with await outputs.open(owner_of(REMOTE), name) as listed:
        assert len(listed.readlines()) == 30
    assert not (await write(outputs, {}, REMOTE)).notes


async def test_a_session_has_the_version_that_it_last_wrote_or_was_given(servers, write):
    (one, other), owner = servers, owner_of(REMOTE)
    await write(one, {"/work/prices.csv": 1}, REMOTE, CHAT)
    assert (await other.in_session(owner, "analysis", "prices.csv")).size == 1

    link = await one.upload(REMOTE, "prices.csv", io.BytesIO(b"22"))
    dropped = Input("prices.csv", io.BytesIO(), True, await one.name_of(REMOTE, link))
    await write(other, {}, REMOTE, CHAT, inputs=[dropped])
    await write(one, {"/work/prices.csv": 3}, REMOTE, SessionId("another", "third"))

    assert (await other.in_session(owner, "analysis", "prices.csv")).size == 2
    assert [output.size for output in await other.uploads(owner)] == [2]
    assert {output.size for output in await other.named(owner, "prices.csv")} == {1, 2, 3}
    await write(one, {"/work/a": 1}, REMOTE, OTHER_CHAT)
    assert await other.in_session(owner, "analysis", "prices.csv") is None


async def test_a_damaged_manifest_costs_no_file(root, write):
    outputs = Outputs(Settings(output_dir=root))
    await write(outputs, {"/tmp/a": 200_000})
    (root / manifest.FILE_NAME).write_bytes(b"not a database" * 100)

    unrecorded = await write(outputs, {"/tmp/b": 200_000})
    recorded = await write(outputs, {"/tmp/c": 200_000})

    assert "saved, but not counted" in unrecorded.notes[0]
    assert (recorded.notes, kept(root)) == ([], ["tmp/a", "tmp/b", "tmp/c"])


async def test_a_call_takes_as_many_steps_with_many_outputs_as_with_few(
    tmp_path, write, monkeypatch
):
    connect, steps = sqlite3.connect, []

    def counting(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_progress_handler(lambda: steps.append(1), 1)
        return database

    monkeypatch.setattr(manifest.Manifest, "_looks_unchanged", lambda *_: True)
    counts = []
    for count in 100, 10_000:
        (folder := tmp_path / str(count)).mkdir()
        outputs = (retention.Output(f"call/{n}", 1, n, f"/work/{n}") for n in range(count))
        entries = [manifest.Entry(output, 0, 0) for output in outputs]
        held = {output.path: output.name for output, *_ in entries}
        manifest.Manifest(folder).add(entries, CHAT, held)
        with monkeypatch.context() as patch:
            patch.setattr(sqlite3, "connect", counting)
            await write(Outputs(Settings(output_dir=folder)), {"/work/new": 1}, session=CHAT)
        counts.append(len(steps))
        steps.clear()

    assert 0 < counts[1] < 2 * counts[0]


def edit_keeping_size_and_time(path):
    before = path.stat()
    path.write_bytes(bytes(byte ^ 1 for byte in path.read_bytes()))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("seed", range(6))
async def test_nothing_of_the_users_is_ever_gone(root, write, monkeypatch, seed):
    draw, outputs, clears = random.Random(seed), Outputs(Settings(output_dir=root)), seed % 2
    (old_release := root / "2026-01-01_120000_abcdef_123456" / "tmp").mkdir(parents=True)
    (old_release / "big").write_bytes(bytes(60_000))
    theirs = {old_release / "big": bytes(60_000)}
    deliverables, removals = {}, 0

    def take_over(path):
        theirs[path] = path.read_bytes()
        for lineage in [key for key, (latest, _) in deliverables.items() if latest == path]:
            del deliverables[lineage]

    for step in range(150):
        action = draw.choice(
            ["call"] * 6 + ["edit", "sly", "add", "upload", "move", "restart", "clear"]
        )
        files = sorted(root / output.name for output in retention.list_outputs(root))
        chosen = draw.choice([path for path in files if path not in theirs] or [None])
        if action == "call":
            session = draw.choice([None, CHAT, OTHER_CHAT])
            path = draw.choice(["/work/a", "/work/d/b", "/tmp/a", "/work/tmp/a"])
            size = draw.choice([1, 500, 60_000, 90_000])
            delivery = await write(outputs, {path: size}, session=session)
            removals += any("Removed:" in note for note in delivery.notes)
            lineage, copy = (session or step, path), Path(delivery.files[0])
            deliverables.pop(lineage, None)
            if path.startswith("/work") or size < retention.LARGE_BYTES:
                deliverables[lineage] = copy, copy.read_bytes()
        elif action == "upload":
            uri = await outputs.upload(LOCAL, "given.csv", io.BytesIO(b"1,2"))
            take_over(root / await outputs.name_of(LOCAL, uri))
        elif action == "restart":
            outputs = Outputs(Settings(output_dir=root))
            monkeypatch.setenv("TZ", draw.choice(["UTC", "Pacific/Kiritimati", "America/Adak"]))
            getattr(time, "tzset", int)()
        elif action == "clear" and clears:
            clear(root)
            assert {root / output.name for output in retention.list_outputs(root)} == set(theirs)
            deliverables.clear()
        elif chosen and action == "edit":
            chosen.write_bytes(b"mine")
            take_over(chosen)
        elif chosen and action == "sly":
            edit_keeping_size_and_time(chosen)
            take_over(chosen)
        elif chosen and action == "add":
            take_over(Path(shutil.copy2(chosen, chosen.with_name(f"copy {step}"))))
        elif chosen and action == "move":
            take_over(chosen)
            theirs[chosen.rename(draw.choice(files).with_name(f"moved {step}"))] = theirs[chosen]
            del theirs[chosen]

        for path, content in (*theirs.items(), *deliverables.values()):
            assert path.read_bytes() == content, (step, action)

    monkeypatch.delenv("TZ", raising=False)
    getattr(time, "tzset", int)()
    assert removals


async def test_servers_that_share_the_folder_record_every_file(root, tmp_path):
    async with anyio.create_task_group() as uploads:
        for number in range(20):
            outputs = Outputs(Settings(output_dir=root))
            uploads.start_soon(outputs.upload, LOCAL, f"{number}.txt", io.BytesIO(b"1"))

    assert len(await outputs.uploads("", limit=50)) == 20
