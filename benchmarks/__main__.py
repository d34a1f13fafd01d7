"""python -m benchmarks [PART ...]"""

from __future__ import annotations

import platform
import tempfile
from pathlib import Path

import click
import psutil

from tests.support.outside import PROJECT

from . import (
    calls,
    documents,
    file_formats,
    files,
    heavy,
    interfaces,
    load,
    scale,
    sessions,
    starts,
    workbooks,
    workloads,
)
from .bench import Bench

PARTS = {
    "calls": calls.mapped,
    "copied": calls.copied,
    "large-session": sessions.large,
    "files": files.files,
    "workbooks": workbooks.workbooks,
    "workloads": workloads.everyday,
    "heavy": heavy.heavy,
    "text": heavy.text,
    "listing": heavy.listing,
    "file-formats": file_formats.reading,
    "documents": documents.documents,
    "interfaces": interfaces.interfaces,
    "launch": starts.warm,
    "first-run": starts.cold,
    "idle": scale.idle,
    "tenfold": scale.tenfold,
    "load": load.one_server,
    "load-redis": load.with_redis,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option(
    "--folder",
    type=click.Path(path_type=Path, resolve_path=True),
    default=PROJECT / ".benchmarks",
    help="Where the peers and the prepared sandbox are kept between runs.",
)
@click.option("--peer-python", default=">=3.12", help="The Python for the peers, as uv names it.")
def main(parts: tuple[str, ...], folder: Path, peer_python: str) -> None:
    """Print the tables of docs/performance.md. Needs uv, node and redis-server."""
    memory_gb = psutil.virtual_memory().total / 2**30
    print(
        f"{platform.system()} {platform.machine()}, {psutil.cpu_count()} cores, {memory_gb:.0f} GB"
    )
    (folder / "home").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(folder, Path(scratch), peer_python)
        with bench.mock:
            bench.warm_up()
            for part in parts or PARTS:
                PARTS[part](bench)


main()
