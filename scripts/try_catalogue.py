"""Tries the catalogue's packages in the sandbox: `python scripts/try_catalogue.py [NAME ...]`.

Each is installed by its `import`, from this machine's package index, and then does its job in
`catalogue_trials.toml`, or in `npm_trials.toml` for a name such as `npm:lodash`.
Run this after changing an entry, with an empty CACHE_DIR/packages to get
the newest versions that the bounds allow. Exits with 1 if any fails.
"""

from __future__ import annotations

import sys
import time
import tomllib
from pathlib import Path

import anyio

from mcp_search_exec import Settings, Toolbox


def _read(file: str) -> dict[str, str]:
    return tomllib.loads(Path(__file__).with_name(file).read_text("utf-8"))


TRIALS = _read("catalogue_trials.toml") | {
    f"npm:{name}": code for name, code in _read("npm_trials.toml").items()
}


async def try_packages(names: list[str]) -> list[str]:
    """Gives the names of those that failed."""
    failed = []
    settings = Settings(tools=("execute_code",), packages="known", code_web=False, output_dir="off")
    async with Toolbox(settings) as tools:
        for name in names:
            started = time.monotonic()
            is_npm, _, package = name.rpartition(":")
            language = "javascript" if is_npm else "python"
            execution = await tools.execute(TRIALS[name], language=language, timeout_s=45)
            works = execution.ok and any(f" {package} " in note for note in execution.notes)
            summary = f"{name} ({time.monotonic() - started:.1f} s): {' '.join(execution.notes)}"
            print("ok  " if works else "FAIL", summary, flush=True)
            if not works:
                failed.append(name)
                print(execution.error, flush=True)
    return failed


if __name__ == "__main__":
    wanted = sys.argv[1:] or list(TRIALS)
    failures = anyio.run(try_packages, wanted)
    print(f"{len(wanted) - len(failures)} of {len(wanted)} work.", *failures)
    sys.exit(bool(failures))
