"""What every benchmark uses: the servers under test, timing, and the table."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from tests.support.client import COMMAND, variables
from tests.support.http import MockServer, Request, Response

from .client import Client

GAP_S = 0.1
_PEERS = ["pyeryx[serve]==0.11.0", "pandas>=3,<4", "matplotlib>=3.11,<4", "python-docx>=1.2,<2"]
_PARAGRAPH = "<p>Paragraph {} says, at some length, what a paragraph of an article says.</p>\n"


def _respond(request: Request) -> Response:
    if request.path == "/search":
        hit = {"title": "A result", "content": "A snippet of ordinary length. " * 6}
        return Response(
            {"results": [{**hit, "url": f"https://example.org/{n}"} for n in range(10)]}
        )
    paragraphs = "".join(map(_PARAGRAPH.format, range(int(request.query["kb"]) * 1024 // 82)))
    return Response(f"<html><title>A page</title><body><article>{paragraphs}</article></html>")


class Bench:
    """`folder` keeps the peers and the prepared sandbox between runs."""

    def __init__(self, folder: Path, scratch: Path, peer_python: str) -> None:
        self.folder = folder
        self.scratch = scratch
        self._peer_python = peer_python
        self.mock = MockServer(_respond)
        passed = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        self.bare_env = {
            **passed,
            "HOME": str(folder / "home"),
            "USERPROFILE": str(folder / "home"),
        }

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def settings(self, **changes: object) -> dict[str, str]:
        usual = {
            "cache_dir": self.folder / "cache",
            "output_dir": "off",
            "providers": "searxng",
            "SEARXNG_URL": self.mock.url,
            "fetch_allow": self.mock.host,
        }
        return variables(**{**usual, **changes})

    def ours(self, **changes: object) -> Client:
        return Client(COMMAND, {**self.bare_env, **self.settings(**changes)})

    def bare(self) -> Client:
        return Client(
            [sys.executable, str(Path(__file__).with_name("bare_server.py"))], self.bare_env
        )

    def eryx(self) -> Client:
        return Client([self.peers, "-m", "eryx", "serve"], self.bare_env)

    def program(self, command: Sequence[str], expect: str, **env: str) -> str:
        output = subprocess.check_output(command, env={**self.bare_env, **env}, encoding="utf-8")
        if expect not in output:
            raise RuntimeError(f"expected {expect!r}, but got {output!r}")
        return output

    @cached_property
    def peers(self) -> str:
        """The Python of the peers' own environment."""
        return self.python_with("peers", _PEERS)

    def python_with(self, name: str, packages: Sequence[str]) -> str:
        environment = self.folder / name
        python = str(environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
        if not environment.exists():
            subprocess.check_call(["uv", "venv", "-q", "--python", self._peer_python, environment])
        subprocess.check_call(
            ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", python, *packages]
        )
        return python

    def warm_up(self) -> None:
        for command in (["warmup"], ["cache", "clear"]):
            environment = {**self.bare_env, **self.settings()}
            subprocess.check_call([*COMMAND, *command], env=environment, stdout=sys.stderr)


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def sample(times: int, *actions: Callable[[], object], gap_s: float = GAP_S) -> list[list[float]]:
    """Time actions in turns, so that noise falls on all alike. The first turn is dropped."""
    samples: list[list[float]] = [[] for _ in actions]
    for _ in range(times + 1):
        for seconds, action in zip(samples, actions, strict=True):
            time.sleep(gap_s)
            seconds.append(timed(action))
    return [seconds[1:] for seconds in samples]


def describe(seconds: Sequence[float]) -> str:
    """The median, and in brackets the 95th percentile."""
    median = statistics.median(seconds)
    scale, unit = (1, "s") if median >= 1 else (1000, "ms")
    if len(seconds) == 1:
        return f"{median * scale:.3g} {unit}"
    p95 = statistics.quantiles(seconds, n=20, method="inclusive")[-1]
    return f"{median * scale:.3g} {unit} ({p95 * scale:.{3 if p95 * scale < 1000 else 4}g})"


def table(*headings: str) -> None:
    print()
    row(*headings)
    print("|---" * len(headings) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def comparisons(subject: str) -> None:
    table(subject, "Ours", "Peer", "Its time", "Ours ÷ peer")


def compare(work: str, ours: Sequence[float], peer: str, theirs: Sequence[float]) -> None:
    ratio = statistics.median(ours) / statistics.median(theirs)
    row(work, describe(ours), peer, describe(theirs), f"{ratio:.3g}")
