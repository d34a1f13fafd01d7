"""Finds the files that a call names in `input_files`, and decides whether it may have them."""

from __future__ import annotations

import os
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple

import anyio
from cachetools import TTLCache

from ..caller import Answer, Caller
from ..errors import InputError
from ..folders import open_within, temporary_file
from ..paths import may_be_remote, spellings, unquoted
from ..settings import PREFIX
from ..text import describe_size, shorten
from .links import is_link
from .names import as_typed, plain_name
from .outputs import Outputs, owner_of
from .retention import Output
from .uploads import describe_age, is_recent, upload_like, upload_named

MAX_FILES = 50
_FEW_FILES = 10  # A question gives each of so many its own line.
_WITHIN_S = 40  # leaves the code a little of the call's time
_MAX_ADDRESS_CHARS = 8192
_CONSENT_S = 600
_URL = re.compile(r"https?://|www\.", re.IGNORECASE)
_PATTERN = re.compile(r"\*|(?<!^[\\/]{2})\?")  # Windows begins a long path with \\?\.
# The only variables that a model may have expanded. Others could hold a key, which errors quote.
_FOLDER_VARIABLES = ("APPDATA", "LOCALAPPDATA", "ONEDRIVE", "TEMP", "TMP", "TMPDIR")

# Writes what a URL leads to, up to so many bytes. Gives the file's name, and the last URL.
Download = Callable[[str, BinaryIO, int], Awaitable[tuple[str, str]]]
# Raises unless the caller may have these URLs contacted. It may ask the user.
CheckUrls = Callable[[Sequence[str], Caller], Awaitable[None]]


@dataclass(frozen=True)
class Input:
    name: str
    content: BinaryIO
    is_private: bool  # whether it is the user's own, rather than from the web
    output: str | None = None  # its name among the user's outputs, if it is one


class HostFile(NamedTuple):
    folder: Path  # No link is followed below this.
    relative: str
    name: str
    needs_consent: bool = False


class OwnOutput(NamedTuple):
    name: str


_Source = HostFile | OwnOutput | str  # A string is a URL.


class Inputs:
    """`mounts` gives each mount's folder on the host by its path in the sandbox."""

    def __init__(
        self,
        outputs: Outputs,
        mounts: Mapping[str, str],
        download: Download,
        check_urls: CheckUrls,
        max_bytes: int,
    ) -> None:
        self._outputs = outputs
        self._mounts = {guest_path: Path(folder) for guest_path, folder in mounts.items()}
        self._download = download
        self._check_urls = check_urls
        self._max_bytes = max_bytes
        self._agreed: TTLCache[object, bool] = TTLCache(MAX_FILES, _CONSENT_S)

    async def open(
        self, given: Sequence[str | Path], caller: Caller, opened: ExitStack
    ) -> list[Input]:
        """The files, which `opened` closes. A `Path` comes from the user, so nobody is asked."""
        if len(given) > MAX_FILES:
            raise InputError(f"input_files takes {MAX_FILES} files at most. Zip or mount them.")
        with anyio.move_on_after(None if caller.patient else _WITHIN_S):
            sources = list(dict.fromkeys([await self._find(item, caller) for item in given]))
            await _get_consent([s for s in sources if isinstance(s, HostFile)], caller)
            await self._check_urls([s for s in sources if isinstance(s, str)], caller)
            await anyio.to_thread.run_sync(_require_database_logs, sources)
            return await self._open_all(sources, caller, opened)
        raise InputError(
            f"input_files could not be downloaded within {_WITHIN_S} s, so the code did not run. "
            "Try again."
        )

    async def open_to_read(self, given: str | Path, caller: Caller, opened: ExitStack) -> Input:
        """For reading piece by piece, so a yes holds for a while unless the file changes."""
        source = await self._find(given, caller)
        if isinstance(source, str):
            raise InputError(f"{_quote(source)} is not a file.")
        if isinstance(source, HostFile) and source.needs_consent:
            version = caller.user, await anyio.to_thread.run_sync(_version, source)
            if version not in self._agreed:
                await _get_consent([source], caller)
                self._agreed[version] = True
        return await self._open(source, caller, opened, self._max_bytes)

    async def _open_all(
        self, sources: Sequence[_Source], caller: Caller, opened: ExitStack
    ) -> list[Input]:
        inputs, room = [], self._max_bytes
        for source in sources:
            inputs.append(file := await self._open(source, caller, opened, room))
            room -= file.content.seek(0, os.SEEK_END)
            file.content.seek(0)
            if room < 0:
                raise InputError(
                    f"With {file.name}, input_files are over the sandbox's disk limit of "
                    f"{describe_size(self._max_bytes)}. Raise {PREFIX}DISK_MB, or read the file "
                    f"from a folder in {PREFIX}MOUNTS."
                )
        return inputs

    async def _find(self, item: str | Path, caller: Caller) -> _Source:
        if isinstance(item, Path):
            return await anyio.to_thread.run_sync(_any_file, item.expanduser(), False)
        address = unquoted(item)
        if len(address) > _MAX_ADDRESS_CHARS or "\0" in address or "\n" in address:
            raise InputError(
                "Files are given as paths and URLs, not contents. Code takes text as stdin."
            )
        if name := await self._outputs.name_of(caller, address):
            return OwnOutput(name)
        if _URL.match(address):
            return address
        if upload := await upload_named(self._outputs, caller, address):
            return await self._upload_or_namesake(upload, address, caller)
        try:
            return await anyio.to_thread.run_sync(self.find_on_host, address, caller)
        except InputError as error:
            if not (upload := await upload_like(self._outputs, caller, address)):
                raise
            raise InputError(
                f"If you mean the file that the user uploaded {describe_age(upload)}, pass just "
                f"its name, {_quote(upload.path)}. Otherwise: {error}"
            ) from None

    async def _upload_or_namesake(self, upload: Output, typed: str, caller: Caller) -> _Source:
        """A bare name may also be relative to a mount."""
        mounted = None
        with suppress(InputError):
            mounted = await anyio.to_thread.run_sync(self.find_on_host, typed, caller)
        if is_recent(upload) and not mounted:
            return OwnOutput(upload.name)
        if mounted and not is_recent(upload):
            return mounted
        address = await self._outputs.address(caller, upload.name)
        if mounted:
            raise InputError(
                f"{_quote(typed)} is both an upload and a file in a mount. Pass its path under "
                f"/mnt, or for the upload {address}"
            )
        raise InputError(
            f"{_quote(typed)} was uploaded {describe_age(upload)}, so it may not be the file that "
            f"the user means now. If it is, pass {address}"
        )

    def find_on_host(self, typed: str, caller: Caller) -> HostFile | OwnOutput:
        variables = {name: os.environ.get(name, "") for name in _FOLDER_VARIABLES}
        try:
            spelt = spellings(typed, variables)
        except ValueError as error:
            raise InputError(f"{_quote(typed)} cannot be read: {error}.") from None
        paths = [on_host for path in spelt for on_host in self._on_host(path)]
        is_full = bool(spelt[0].anchor)
        # Merely looking at another machine's share would send it the user's Windows credentials.
        shares = {folder.drive for folder in self._mounts.values() if folder.drive}
        near = [path for path in paths if path.drive in shares or not may_be_remote(path)]
        near = list(map(_as_on_disk, near))
        allowed = [found for path in near if (found := self._if_allowed(path, caller))]
        existing = list(dict.fromkeys(filter(_exists, allowed)))
        if len(existing) > 1 and not is_full:
            raise InputError(f"Several mounts hold {_quote(typed)}. Give its full path.")
        if existing:
            return existing[0]
        for found in allowed:
            if isinstance(found, HostFile) and not os.path.isdir(found.folder):  # noqa: PTH112
                raise InputError(
                    f"{_quote(typed)} was not found, and the folder {found.folder} is unavailable: "
                    "it was moved, or its drive is not connected. Ask the user to check it."
                )
        if allowed and is_full:
            raise _missing(typed)
        if caller.confirm is None or caller.origin is not None or not is_full:
            hint = _if_pattern(typed) or _if_written_by_code(typed)
            raise InputError(_explain_refusal(typed, caller) + hint)
        if not near:
            return HostFile(paths[0].parent, paths[0].name, paths[0].name, needs_consent=True)
        return _any_file(next(filter(os.path.exists, near), near[0]), needs_consent=True)

    def _on_host(self, path: Path) -> list[Path]:
        """A mount's path in the sandbox, or a path relative to a mount, as paths of the host."""
        guest_path = PurePosixPath(path.as_posix())
        for root, folder in self._mounts.items():
            if guest_path.is_relative_to(root):
                return [folder / guest_path.relative_to(root), path]
        return [path] if path.anchor else [folder / path for folder in self._mounts.values()]

    def _if_allowed(self, path: Path, caller: Caller) -> HostFile | OwnOutput | None:
        resolved = Path(os.path.realpath(path))
        if name := self._outputs.name_at(caller, resolved):
            return OwnOutput(name)
        for folder in self._mounts.values():
            if resolved.is_relative_to(folder):
                return HostFile(folder, resolved.relative_to(folder).as_posix(), path.name)
        return None

    async def _open(self, source: _Source, caller: Caller, opened: ExitStack, room: int) -> Input:
        if isinstance(source, OwnOutput):
            file = opened.enter_context(await self._outputs.open(owner_of(caller), source.name))
            return Input(plain_name(source.name), file, True, source.name)
        if isinstance(source, str):
            try:
                with ExitStack() as unless_whole:
                    file = unless_whole.enter_context(temporary_file())
                    name, last_url = await self._download(source, file, room)
                    file.flush()
                    opened.push(unless_whole.pop_all())
            except OSError as error:
                raise InputError(
                    f"A download could not be saved in the temporary folder ({error.strerror}), "
                    "so the code did not run. Ask the user to free some disk space."
                ) from None
            return Input(plain_name(name), file, is_link(last_url))
        path = source.folder / source.relative
        try:
            file = await anyio.to_thread.run_sync(open_within, source.folder, source.relative)
        except OSError as error:
            raise InputError(
                f"{_quote(path)} cannot be read: {error.strerror}. If another program "
                "has it open, ask the user to close it."
            ) from None
        return Input(plain_name(source.name), opened.enter_context(file), True)


def _require_database_logs(sources: Sequence[_Source]) -> None:
    """Without its log, a SQLite database would give old data with no sign of it."""
    paths = [it.folder / it.relative for it in sources if isinstance(it, HostFile)]
    for path in paths:
        log = Path(f"{path}-wal")
        if log not in paths and os.path.isfile(log) and log.stat().st_size:  # noqa: PTH113 (no raising)
            raise InputError(
                f"The latest changes to {path.name} are in {_quote(log)}. Add that to input_files "
                "too, or ask the user to close the program that has the database open."
            )


def _as_on_disk(path: Path) -> Path:
    """The one name that looks the same, if there is no file of this very name.

    macOS puts a narrow space before the "PM" in a screenshot's name, which nobody can type.
    """
    with suppress(OSError):
        if not os.path.lexists(path):
            alike = [each for each in path.parent.iterdir() if _look(each) == _look(path)]
            return alike[0] if len(alike) == 1 else path
    return path


def _look(path: Path) -> str:
    return as_typed(path.name).replace("\u2019", "'")


def _exists(source: HostFile | OwnOutput) -> bool:
    if isinstance(source, OwnOutput):
        return True  # Opening it says what is wrong.
    return _is_file(source.folder / source.relative)


def _is_file(path: Path) -> bool:
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where access is denied)
        raise InputError(
            f"{_quote(path)} is a folder. Name the files in it; code can read a whole folder if "
            f"it is in {PREFIX}MOUNTS."
        )
    return os.path.exists(path)  # noqa: PTH110


def _any_file(path: Path, needs_consent: bool) -> HostFile:
    resolved = Path(os.path.realpath(path))
    if not _is_file(resolved):
        raise _missing(path)
    return HostFile(resolved.parent, resolved.name, path.name, needs_consent)


async def _get_consent(files: Sequence[HostFile], caller: Caller) -> None:
    paths = [file.folder / file.relative for file in files if file.needs_consent]
    if not paths:
        return
    assert caller.confirm
    listed = "\n".join(map(_escaped, paths) if len(paths) <= _FEW_FILES else _by_folder(paths))
    these = "this file" if len(paths) == 1 else f"these {len(paths)} files"
    if not (answer := await caller.confirm(f"Let the assistant read a copy of {these}?\n{listed}")):
        refusal = f"Nothing was read: sharing {these} needs consent, and {answer.value}."
        if answer is Answer.NO:
            raise InputError(f"{refusal} Ask them before you try again.")
        if answer is Answer.TIMED_OUT:
            raise InputError(f"{refusal} Tell them to look out for the question, and try again.")
        raise InputError(f"{refusal} {_easiest_way(caller)}")


def _version(file: HostFile) -> object:
    """Equal only for the same file, unchanged."""
    path = file.folder / file.relative
    if not may_be_remote(path):  # Another machine is not contacted before the user agrees.
        with suppress(OSError):
            status = path.stat()
            return path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return object()


def _by_folder(paths: Sequence[Path]) -> Iterator[str]:
    """A line for each file would outgrow a dialog. A stray file comes first, to be noticed."""
    names: dict[Path, list[str]] = {}
    for path in paths:
        names.setdefault(path.parent, []).append(repr(path.name))
    for folder in sorted(names, key=lambda folder: len(names[folder])):
        yield f"In {_escaped(folder)}: {', '.join(names[folder])}"


def _escaped(path: Path) -> str:
    """So that a file's name cannot pass for more of the question."""
    return str(path) if str(path).isprintable() else ascii(str(path))


def _easiest_way(caller: Caller) -> str:
    """How a user who cannot be asked can still share a file."""
    if caller.shows_panels:
        return "Call show_files with no files, and ask the user to drop the file on its panel."
    if caller.origin is not None:
        return "Have the user upload the file with PUT /files/NAME, and pass the link it gives."
    return (
        f"Ask the user to add its folder to {PREFIX}MOUNTS in this server's entry, in their "
        "client's configuration, and to restart the client."
    )


def _explain_refusal(typed: str, caller: Caller) -> str:
    if caller.origin is not None:
        return (
            f"{_quote(typed)} is not among your outputs or in this server's {PREFIX}MOUNTS, and no "
            "other path is read over HTTP. For an output, pass its download link. "
            + _easiest_way(caller)
        )
    way = "" if caller.confirm and not caller.shows_panels else f" {_easiest_way(caller)}"
    return (
        f"{_quote(typed)} is not in a mounted folder.{way} A path must be the file's full path on "
        "the user's computer; chat attachments have none."
    )


def _missing(path: str | Path) -> InputError:
    if hint := _if_pattern(str(path)):
        return InputError(f"There is no file {_quote(path)}.{hint}")
    return InputError(
        f"There is no file {_quote(path)}. Give its full path on the user's computer; files that "
        "are attached to the chat do not reach this server." + _if_written_by_code(str(path))
    )


def _if_pattern(typed: str) -> str:
    if not _PATTERN.search(typed):
        return ""
    return (
        " Patterns such as *.pdf are not expanded: name each file, asking the user if need be. "
        f"If the folder is in {PREFIX}MOUNTS, code can use glob under /mnt instead."
    )


def _if_written_by_code(typed: str) -> str:
    if not re.fullmatch(
        r"/(work|mnt/data|mnt/user-data|home/claude)/.*|[^/]+", typed.replace("\\", "/")
    ):
        return ""
    return (
        " For a file that code wrote, pass the path or link that its reply gave. Code in the same "
        "session still has it in /work."
    )


def _quote(path: str | Path) -> str:
    return f'"{shorten(str(path), 300)}"'
