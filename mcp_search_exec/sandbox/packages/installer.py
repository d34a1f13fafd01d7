"""Gives Python the packages that it asks for: from the cache, or else from the package index."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import anyio
from packaging.version import Version

from ...background import Background
from ...processes.pool import Pool
from ..protocol.messages import Build
from . import catalogue
from .catalogue import MAX_REQUIREMENTS
from .compilation import Compilation
from .downloads import Downloads, wait
from .failures import InstallError
from .orders import Delivery, Order
from .policy import PLAIN_REQUIREMENT, Satisfied, Wish, built_in_versions, consider
from .store import Package, Resolution
from .uv import Uv
from .wheels import bundle_installed

# A program uses a small part of a large package, and is quicker to compile that part itself.
_WAIT_FOR_BYTECODE_S = 3
_COMPARE_S = 10


class _Job(NamedTuple):
    """One run of uv."""

    lines: tuple[str, ...]
    constraints: tuple[str, ...]
    excluded: tuple[str, ...]  # what is built in


class Installer:
    def __init__(
        self, downloads: Downloads, environment: Mapping[str, str], pool: Pool, tasks: Background
    ) -> None:
        self._downloads = downloads
        self._environment = environment
        self._compilation = Compilation(downloads.store, pool, tasks)

    async def deliver(self, order: Order) -> Delivery:
        """Each requirement succeeds or fails by itself."""
        delivery = Delivery([], [], [], {}, order.policy)
        wishes = await anyio.to_thread.run_sync(_read_wishes, order, delivery)
        resolved: dict[str, Resolution] = {}

        async def resolve_alone(text: str) -> None:
            try:
                resolved[text] = await self._resolve([wishes[text]], {}, order)
            except InstallError as error:
                delivery.failures[text] = str(error)

        # One at a time, so that the cache serves a package whatever it is asked for with.
        async with anyio.create_task_group() as tasks:
            for text in wishes:
                tasks.start_soon(resolve_alone, text)
        met = {text: wish for text, wish in wishes.items() if text in resolved}
        resolutions = [resolved[text] for text in met]
        names = [wish.name for wish in met.values()]
        kept = {name: version for name, version in order.held.items() if name not in names}
        if _disagree(resolutions, kept):
            try:
                resolutions = [await self._resolve(met.values(), kept, order)]
            except InstallError as error:
                hint = "Versions that are installed already stay, unless the pip line names them."
                delivery.failures.update(
                    dict.fromkeys(met, f"{error} {hint}" if kept else str(error))
                )
                return delivery
        delivery.asked_for.extend(names)
        delivery.packages.extend({p.name: p for r in resolutions for p in r.packages}.values())
        delivery.notes.extend(note for resolution in resolutions for note in resolution.notes)
        await self._await_bytecode(delivery, order)
        return delivery

    async def _await_bytecode(self, delivery: Delivery, order: Order) -> None:
        """A command waits for all of it, since it will exit before any background work ends."""
        patience_s = math.inf if order.caller.patient else _WAIT_FOR_BYTECODE_S
        status = f"Installing {', '.join(delivery.asked_for)}: compiling"
        with anyio.CancelScope(deadline=min(order.deadline, anyio.current_time() + patience_s)):
            for done in self._compilation.begin(delivery.packages, order.build, order.caller.user):
                await wait(done, status, order.caller)

    async def _resolve(
        self, wishes: Iterable[Wish], kept: Mapping[str, str], order: Order
    ) -> Resolution:
        wishes = sorted(wishes)
        pins = (f"{name}=={version}" for name, version in sorted(kept.items()))
        job = _Job(
            tuple(wish.line for wish in wishes),
            tuple(filter(PLAIN_REQUIREMENT.fullmatch, pins)),
            tuple(sorted(_built_in(order.build))),
        )
        label = ", ".join(wish.name for wish in wishes)
        return await self._downloads.obtain(job, partial(self._install, job, wishes), label, order)

    async def _install(self, job: _Job, wishes: list[Wish], staging: Path) -> Resolution:
        uv = Uv(staging, self._environment)
        uv.require(job.lines, job.constraints, job.excluded)
        unpacked = await uv.install()
        packages = await anyio.to_thread.run_sync(bundle_installed, unpacked, staging)
        notes = [catalogue.entries()[wish.name].remark for wish in wishes if wish.is_known]
        if not all(wish.is_known for wish in wishes):
            notes += await _held_back(uv, packages)
        return Resolution(packages, list(filter(None, notes)), time.time())


def _built_in(build: Build) -> dict[str, str]:
    return built_in_versions(build.files["library"], build.files["lent"])


def _read_wishes(order: Order, delivery: Delivery) -> dict[str, Wish]:
    wishes = {}
    for text in order.requirements[:MAX_REQUIREMENTS]:
        try:
            match consider(text, order.policy, _built_in(order.build), order.held):
                case Wish() as wish:
                    wishes[text] = wish
                case Satisfied(note) if note:
                    delivery.notes.append(note)
        except InstallError as error:
            delivery.failures[text] = str(error)
    return wishes


def _disagree(resolutions: list[Resolution], kept: Mapping[str, str]) -> bool:
    versions = dict(kept)
    return any(
        versions.setdefault(package.name, package.version) != package.version
        for resolution in resolutions
        for package in resolution.packages
    )


async def _held_back(uv: Uv, packages: list[Package]) -> list[str]:
    """uv falls back on an old pure release without a word, and its interface may be another."""
    newest: dict[str, str] = {}
    with anyio.move_on_after(_COMPARE_S), suppress(InstallError):
        newest = await uv.desktop_versions()
    return [
        f"{name} is an old release, since {newest[name]} needs native code."
        for name, version, _ in packages
        if name in newest and Version(newest[name]) > Version(version)
    ]
