"""The folders that models learn from hosted interpreters."""

from pathlib import Path

import pytest

from mcp_search_exec import Settings, Toolbox

pytestmark = pytest.mark.anyio


async def execute(code, language="python", **settings):
    async with Toolbox(Settings(tools="execute_code", **settings)) as tools:
        return await tools.execute(code, language=language)


async def test_each_means_the_working_folder(tmp_path):
    code = """
import os
for number, folder in enumerate(["/mnt/data", "/mnt/user-data/outputs", "/home/claude/charts"]):
    os.makedirs(folder, exist_ok=True)
    with open(f"{folder}/{number}.txt", "w") as file: file.write("x")
sorted(os.listdir("/mnt/user-data/uploads")), os.path.exists("/mnt/database")"""
    execution = await execute(code, output_dir=tmp_path)
    assert execution.result == "(['0.txt', '1.txt', 'charts'], False)"
    assert sorted(Path(file).name for file in execution.files) == ["0.txt", "1.txt", "2.txt"]


async def test_a_mount_of_the_same_name_comes_first(tmp_path):
    (data := tmp_path / "data").mkdir()
    (data / "mine.txt").touch()
    code = """const fs = require("fs"); fs.writeFileSync("/home/claude/made.txt", "");
    [fs.readdirSync("/mnt/data"), fs.readdirSync(".")].join()"""
    execution = await execute(code, "javascript", mounts=str(data), output_dir="off")
    assert execution.result == "mine.txt,made.txt"


async def test_an_output_that_replaces_an_upload_of_its_name_is_pointed_out():
    code = """
with open("/mnt/user-data/uploads/a.csv", "w") as file: file.write("1")
open("/mnt/user-data/outputs/%s", "w").close()"""
    assert "/work/a.csv in one replaced it" in str((await execute(code % "a.csv")).notes)
    assert "replaced" not in str((await execute(code % "b.csv")).notes)
