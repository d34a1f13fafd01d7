"""The `doctor` command."""

from __future__ import annotations

import os
import platform
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import anyio
import click

from ..cache.store import StoreError
from ..caller import Caller
from ..client_files import files_in_use
from ..clients.catalog import CLIENTS, ENTRY_NAME, Client
from ..clients.config import ConfigFile
from ..clients.launcher import is_disposable
from ..clients.syntax import UneditableError
from ..errors import SettingsError, ToolError
from ..fetch.browser.browser import describe_absence
from ..fetch.browser.program import find_browser
from ..fetch.ocr.data import LanguageData
from ..folders import folder_bytes
from ..policy.clearance import Clearance
from ..processes.check import describe_confinement
from ..sandbox.builds.artifacts import COMPILERS, Artifacts
from ..sandbox.builds.guests import GUESTS, LANGUAGES
from ..sandbox.mounts import describe_missing
from ..sandbox.packages.store import MAX_BYTES, Store
from ..search.providers.base import BuiltIn
from ..server.http.auth.issuer import IssuerError
from ..server.http.auth.oauth import Resource
from ..server.http.hosts import allowed_hosts
from ..services import open_services
from ..settings import APP_NAME, PREFIX, Settings, ToolName
from ..text import describe_size
from ..userfiles.outputs import output_dir
from ..version import VERSION
from . import FAILURE, variables
from .entries import REFERENCE, checked_settings, try_settings

_PROGRAMS = {"python": "6 * 7", "javascript": "6 * 7", "typescript": "(6 as number) * 7"}
_ANSWER = "42"
_NO_LIBREOFFICE = f"None that can be confined was found; {PREFIX}OFFICE can name one."


class _Report:
    def __init__(self) -> None:
        self.faults = 0

    def heading(self, text: str) -> None:
        click.secho(f"\n{text}", bold=True)

    def info(self, text: str) -> None:
        self._line("", None, text)

    def ok(self, text: str) -> None:
        self._line("ok", "green", text)

    def fault(self, text: str) -> None:
        self.faults += 1
        self._line("FAULT", "red", text)

    @contextmanager
    def checking(self, subject: str = "") -> Iterator[None]:
        """An error becomes a fault, and the other checks go on."""
        try:
            yield
        except ToolError as error:
            self.fault(f"{subject}: {error}" if subject else str(error))

    def _line(self, mark: str, colour: str | None, text: str) -> None:
        click.echo(click.style(f"  {mark:7}", fg=colour) + text.replace("\n", "\n" + " " * 9))


@click.command("doctor")
@click.option("--online", is_flag=True, help="Also send one search to each provider.")
def command(online: bool) -> None:
    """Check the settings, providers, sandbox, cache and clients. Exits with 1 on any fault."""
    click.echo(
        f"{APP_NAME} {VERSION}, Python {platform.python_version()}, "
        f"wasmtime {metadata.version('wasmtime')}, {platform.system()} {platform.machine()}"
    )
    report = _Report()
    if settings := _check_settings(report):
        if "web_search" in settings.tools:
            anyio.run(_check_search, report, _only("web_search", settings), online)
        if "execute_code" in settings.tools:
            anyio.run(_check_sandbox, report, _only("execute_code", settings))
        if settings.oauth_issuer or settings.oauth_audience:
            anyio.run(_check_oauth, report, settings, online)
        if "fetch_page" in settings.tools:
            _check_browser(report, settings)
        anyio.run(_check_documents, report, _only("fetch_page", settings))
        anyio.run(_check_confinement, report, settings)
        _check_folders(report, settings)
    _check_clients(report)
    click.echo(f"\nFaults found: {report.faults or 'none'}.")
    if report.faults:
        sys.exit(FAILURE)


def _only(tool: ToolName, settings: Settings) -> Settings:
    """So that one tool's bad setting does not hide the state of another."""
    return settings.model_copy(update={"tools": (tool,)})


def _check_settings(report: _Report) -> Settings | None:
    report.heading("Settings in this shell (a client's come from its entry)")
    for fault in variables.misspellings(os.environ):
        report.fault(fault)
    try:
        settings = Settings()
        for name, value in _values(settings).items():
            origin = "" if name in settings.env else " (default)"
            report.info(f"{name} = {variables.masked(name, value) if value else 'not set'}{origin}")
        anyio.run(try_settings, _only("fetch_page", settings))
    except SettingsError as error:
        report.fault(f"{error} The tools are checked once that is fixed.")
        return None
    with report.checking():
        allowed_hosts(settings)
    return settings


def _values(settings: Settings) -> dict[str, str]:
    values = {}
    for name, field in variables.SETTINGS.items():
        match value := getattr(settings, field):
            case tuple():
                values[name] = ", ".join(map(str, value))
            case bool():
                values[name] = str(value).lower()
            case float():
                values[name] = f"{value:g}"
            case _:
                values[name] = "" if value is None else str(value)
    others = sorted((variables.KNOWN & settings.env.keys()) - values.keys())
    return values | {name: settings.env[name] for name in others}


async def _check_search(report: _Report, settings: Settings, online: bool) -> None:
    report.heading("Search providers" + ("" if online else " (--online tries each)"))
    with report.checking():
        async with open_services(settings) as services:
            searcher = services.searcher
            assert searcher is not None
            for name, source in searcher.sources.items():
                label, provider = name, source.provider
                if isinstance(provider, BuiltIn) and provider.key_variable:
                    label += f" ({'with' if provider.key else 'without'} {provider.key_variable})"
                if not online:
                    report.info(label)
                    continue
                with report.checking(label):
                    await searcher.try_provider(name)
                    report.ok(f"{label} answered")


async def _check_sandbox(report: _Report, settings: Settings) -> None:
    report.heading("Sandbox")
    shown = set()

    async def progress(message: str) -> None:
        if (stage := message.rpartition(",")[0]) not in shown:
            shown.add(stage)
            report.info(stage or message)

    with report.checking():
        async with open_services(settings) as services:
            assert services.sandbox is not None
            for mount in await services.sandbox.mounts_now():
                if not mount.available:
                    report.fault(describe_missing(mount))
            for language in LANGUAGES:
                arguments = {"code": _PROGRAMS[language], "language": language}
                caller = Caller(progress=progress, patient=True)
                reply = await services.call("execute_code", arguments, caller)
                if reply.is_error or _ANSWER not in reply.text.split():
                    remedy = f"If that names no fix, run `{APP_NAME} cache clear --all`."
                    report.fault(f"{language}: {reply.text}\n{remedy}")
                else:
                    report.ok(f"{language} ran")


async def _check_oauth(report: _Report, settings: Settings, online: bool) -> None:
    report.heading("OAuth" + ("" if online else " (--online reads the issuer's keys)"))
    with report.checking():
        issuer = Resource(settings).issuer
        try:
            keys = f", signing keys: {len(await issuer.keys())}" if online else ""
        except IssuerError as error:
            report.fault(f"Cannot read the signing keys of {issuer.url}: {error}.")
        else:
            report.ok(f"issuer {issuer.url}{keys}")


def _check_browser(report: _Report, settings: Settings) -> None:
    report.heading("Pages that need JavaScript")
    if program := find_browser(settings.browser or "auto"):
        report.ok(f"they run in {program}")
    else:
        say = report.fault if isinstance(settings.browser, Path) else report.info
        say(describe_absence(settings.browser or "auto"))


async def _check_documents(report: _Report, settings: Settings) -> None:
    report.heading("Office files and scans")
    with report.checking():
        async with open_services(settings) as services:
            libreoffice, fault = await services.converter.engine()
        if libreoffice:
            report.ok(f"Office files are drawn by LibreOffice, in {libreoffice.folder}")
        elif find_spec("office2pdf"):
            report.ok("docx, pptx and xlsx files are drawn by the built-in engine")
        else:
            report.info("the built-in engine for Office files has no build for this machine")
        if not libreoffice:
            absence = (
                f"{PREFIX}OFFICE is builtin." if settings.office == "builtin" else _NO_LIBREOFFICE
            )
            report.info(f"LibreOffice, which adds the old formats, is not used. {fault or absence}")
    with report.checking():
        data = LanguageData(settings)
        if models := data.at_hand():
            report.ok(f"scans are recognised as {models.languages}, with {models.folder}")
        elif isinstance(settings.ocr_data, Path):
            report.ok(f"scans are recognised as {(await data.get()).languages}")
        elif data.folders:
            report.info(f"the data for {'+'.join(data.languages)} is downloaded at the first scan")
        else:
            report.info(f"scans are not recognised, because {PREFIX}OCR_DATA is off")


async def _check_confinement(report: _Report, settings: Settings) -> None:
    report.heading(
        "Confinement of workers" + ("" if sys.platform == "linux" else " (untested here)")
    )
    if not settings.confine:
        report.info(f"none, because {PREFIX}CONFINE is off")
        return
    with report.checking():
        lines = await describe_confinement(writes_mounts=bool(settings.writable_mounts))
        for is_in_force, line in lines:
            (report.ok if is_in_force else report.info)(line)


def _check_folders(report: _Report, settings: Settings) -> None:
    report.heading("Cache and output")
    _check_folder(report, "cache", settings.cache_dir, "CACHE_DIR")
    if settings.cache_ttl_s or settings.redis_url:  # Sessions need Redis even if nothing is cached.
        anyio.run(_check_store, report, _only("fetch_page", settings))
    if not settings.cache_ttl_s:
        report.info("searches and pages are not cached")
    if "execute_code" not in settings.tools:
        return
    for guest in GUESTS.values():
        compiled = Artifacts(settings.cache_dir, guest, settings.guest_dir).find_modules()
        if compiled and compiled[0] == COMPILERS[0]:
            report.info(f"{guest.label} is fully compiled")
        else:
            state = "compiled, but not yet optimised" if compiled else "not compiled"
            report.info(f"{guest.label} is {state}; `{APP_NAME} warmup` does that now")
    _check_packages(report, settings)
    if folder := output_dir(settings):
        _check_folder(report, "output", folder, "OUTPUT_DIR")
    if settings.session_dir and not settings.redis_url:
        _check_folder(report, "sessions", settings.session_dir, "SESSION_DIR")


def _check_packages(report: _Report, settings: Settings) -> None:
    store, policy = Store(settings.cache_dir), Clearance(settings).packages
    size = f"{describe_size(folder_bytes(store.folder))} of {describe_size(MAX_BYTES)}"
    report.info(f"installed packages: {len(store.bundles())} ({size}); code may install: {policy}")
    try:
        if policy != "off":
            import uv

            uv.find_uv_bin()
    except (ImportError, OSError):
        report.fault(f"uv is missing, so no package can be installed. Reinstall {APP_NAME}.")


async def _check_store(report: _Report, settings: Settings) -> None:
    try:
        async with open_services(settings) as services:
            kinds = (await services.cache.stats()).values()
    except StoreError as error:
        if settings.redis_url:
            remedy = f"Start Redis, or fix the address and password in {PREFIX}REDIS_URL."
        else:
            remedy = f"Check {PREFIX}CACHE_DIR, or stop whatever has the cache locked."
        report.fault(f"{error}. {remedy}")
    else:
        label = "cached searches and pages" + (" in Redis" if settings.redis_url else "")
        size = describe_size(sum(kind.size_bytes for kind in kinds))
        report.ok(f"{label}: {sum(kind.entries for kind in kinds)} ({size})")


def _check_folder(report: _Report, label: str, folder: Path, setting: str) -> None:
    nearest = next(filter(os.path.exists, (folder, *folder.parents)), folder)
    try:
        # Not tempfile, which on Windows retries almost for ever in a folder that is denied to it.
        probe = nearest / f".{APP_NAME}-{secrets.token_hex(4)}"
        probe.touch(exist_ok=False)
        probe.unlink()
        free = describe_size(shutil.disk_usage(nearest).free)
    except OSError as error:
        report.fault(
            f"{label}: {folder} cannot be written ({error.strerror}). "
            f"Set {PREFIX}{setting} to a folder of your own."
        )
    else:
        report.ok(f"{label}: {folder} holds {describe_size(folder_bytes(folder))}, {free} free")


def _check_clients(report: _Report) -> None:
    report.heading("Clients")
    found = [
        _check_entry(report, client, path)
        for client in CLIENTS.values()
        for path in files_in_use(client.name)
    ]
    if not any(found):
        report.info(f"none has a {ENTRY_NAME} entry; `{APP_NAME} install CLIENT` adds one")


def _check_entry(report: _Report, client: Client, path: Path) -> bool:
    """Returns whether there is an entry to check."""
    subject = f"{client.name} ({path})"
    try:
        config = ConfigFile(client, path)
    except UneditableError as error:
        report.info(f"{subject} was not checked: {error}")
        return False
    if not config.entry or config.is_remote:
        return False
    with report.checking(subject):
        faults = list(_entry_faults(config))
        for fault in faults:
            report.fault(f"{subject}: {fault}")
        checked_settings(config, {})
        if not faults:
            report.ok(subject)
    for warning in config.warnings():
        report.info(warning)
    return True


def _entry_faults(config: ConfigFile) -> Iterator[str]:
    yield from variables.misspellings(config.env)
    program = config.entry.get("command")
    remedy = f"Run `{APP_NAME} install {config.client.name}`."
    if not isinstance(program, str):
        yield f"it has no command. {remedy}"
    elif not REFERENCE.search(program):
        if not shutil.which(program):
            yield f"its command was not found. {remedy}"
        elif Path(program).is_absolute() and is_disposable(Path(program).parent.parent):
            yield f"its command lies in a cache that may be emptied. {remedy}"
