"""The `cache` commands."""

from __future__ import annotations

import shutil
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import astuple
from pathlib import Path
from typing import TypeVar

import anyio
import click
import platformdirs

from ..cache.sqlite import SqliteStore
from ..cache.store import Stats, Store, StoreError
from ..errors import ToolError
from ..fetch.ocr.data import downloads_folder
from ..sandbox.builds.artifacts import cached_files
from ..sandbox.packages.store import Store as PackageStore
from ..services import open_stores
from ..settings import APP_NAME, KEPT_SESSIONS, PREFIX, Settings
from ..text import describe_size
from ..userfiles.outputs import clear as clear_outputs
from ..userfiles.outputs import default_output_dir
from .one_call import to_json
from .startup import load_settings

T = TypeVar("T")


@click.group("cache")
def command() -> None:
    """Inspect or empty the cache of searches and pages."""


@command.command()
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def stats(as_json: bool) -> None:
    """Show the entries, size, hits and misses."""
    settings = load_settings()
    kinds = _with_store(settings, lambda store: store.stats())
    total = Stats(*map(sum, zip(*map(astuple, kinds.values()), strict=True)))
    if as_json:
        click.echo(to_json({"folder": settings.cache_dir, **vars(total), "kinds": kinds}))
        return

    def show(label: str, figure: Callable[[Stats], object]) -> None:
        parts = ", ".join(f"{kind} {figure(each)}" for kind, each in kinds.items())
        click.echo(f"{label + ':':9}{figure(total)}" + (f" ({parts})" if len(kinds) > 1 else ""))

    click.echo("Stored:  in Redis" if settings.redis_url else f"Folder:  {settings.cache_dir}")
    show("Entries", lambda each: each.entries)
    show("Size", lambda each: describe_size(each.size_bytes))
    show("Hits", lambda each: each.hits)
    show("Misses", lambda each: each.misses)
    if not settings.cache_ttl_s:
        click.echo(f"Caching is off, because {PREFIX}CACHE_TTL_S is 0.")


@command.command()
@click.option(
    "--all",
    "everything",
    is_flag=True,
    help="Also remove the prepared sandbox, installed packages, and the files that code wrote in "
    "the default output folder.",
)
@click.option("--packages", is_flag=True, help="Also remove the packages that code installed.")
def clear(everything: bool, packages: bool) -> None:
    """Remove the cached searches and pages."""
    settings = load_settings()
    if everything:
        if settings.redis_url:
            _with_store(settings, lambda store: store.clear())
        _remove_everything(settings)
        click.echo("Removed the cache and the prepared sandbox.")
        if (outputs := default_output_dir()).exists():
            click.echo(f"Your own files in {outputs} were kept.")
            click.echo("So was any that this server cannot show to be its own and unchanged.")
        else:
            click.echo("Removed the default output folder.")
        if (sessions := settings.session_dir or Path(KEPT_SESSIONS).expanduser()).exists():
            click.echo(f"Sessions' files were kept in {sessions}; delete that to remove them.")
    else:
        _with_store(settings, lambda store: store.clear())
        click.echo("Removed the cached searches and pages.")
        if packages:
            _remove(PackageStore(settings.cache_dir).entries())
            click.echo("Removed the installed packages.")


def _with_store(settings: Settings, action: Callable[[Store], Awaitable[T]]) -> T:
    async def run() -> T:
        async with AsyncExitStack() as owned:
            stores = await open_stores(settings, owned)
            return await action(await owned.enter_async_context(aclosing(stores.cache)))

    try:
        return anyio.run(run)
    except StoreError as error:
        advice = "Check the folder's permissions, or stop whatever has the file locked."
        if settings.redis_url:
            advice = f"Check {PREFIX}REDIS_URL."
        raise ToolError(f"{error}. {advice}") from error


def _remove_everything(settings: Settings) -> None:
    sandbox = settings.cache_dir / "sandbox"
    root = default_output_dir()
    chosen = settings.output_dir
    was_chosen = isinstance(chosen, Path) and chosen.resolve() == root.resolve()
    if not was_chosen:
        try:
            clear_outputs(root)
        except OSError as error:
            raise ToolError(f"Could not empty {root} ({error}). Try again.") from error
    packages = PackageStore(settings.cache_dir)
    languages = downloads_folder(settings)
    ours = [
        *SqliteStore(settings.cache_dir).files,
        *cached_files(settings.cache_dir),
        *packages.entries(),
        *languages.glob("*.traineddata"),
    ]
    default_cache = platformdirs.user_cache_path(APP_NAME, appauthor=False)
    _remove(ours, then_if_empty=[sandbox, packages.folder, languages, default_cache, root.parent])


def _remove(ours: list[Path], then_if_empty: Sequence[Path] = ()) -> None:
    left = []
    for path in ours:
        try:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        except OSError as error:
            left.append(f"{path} ({error.strerror})")
    for folder in then_if_empty:
        with suppress(OSError):  # It is absent, or holds something that is not ours.
            folder.rmdir()
    if left:
        raise ToolError(f"Could not remove {', '.join(left)}. Stop any server and try again.")
