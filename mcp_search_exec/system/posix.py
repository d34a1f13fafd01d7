"""Linux and macOS."""

from __future__ import annotations

import ctypes
import functools
import mmap
import os
import resource
import select
import signal
import stat
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from subprocess import Popen

assert sys.platform != "win32"

_ON_MACOS = sys.platform == "darwin"
# Whether proxies and certificates are settings of the system, rather than variables and files.
HAS_NETWORK_SETTINGS = _ON_MACOS
SCRIPTS_FOLDER, PROGRAM_SUFFIX = "bin", ""

_MAP_FIXED = 0x10  # the same on Linux and macOS
# By the top byte of a pagemap entry: is the page swapped out, or present and not a file's?
_IS_PRIVATE = bytes(bool(top & 0x40 or top & 0xA0 == 0x80) for top in range(256))
# A container's limit, in the two versions of Linux's control groups.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_MAC_BROWSERS = ("Google Chrome", "Microsoft Edge", "Chromium")
_LINUX_BROWSERS = (
    *("google-chrome", "google-chrome-stable", "microsoft-edge"),
    *("chromium", "chromium-browser"),
)
_MAX_BROWSER_DATA_KB = 2 << 20  # for each of its processes, on Linux


# Files and streams


def make_private_folder(folder: Path) -> None:
    """Create a folder that only this user can use, or make an existing one so."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.getuid():
        raise PermissionError(f"{folder} belongs to another user")
    if status.st_mode & 0o077:
        folder.chmod(0o700)


def without_length_limit(folder: str) -> Path:
    """An absolute path, spelt so that what lies deep below it can be measured and removed."""
    return Path(folder)


def copy_owner(source: Path, destination: Path) -> None:
    with suppress(PermissionError):
        status = source.stat()
        os.chown(destination, status.st_uid, status.st_gid)


def loop_can_watch(descriptor: int) -> bool:
    """Whether the event loop can wait for input on it."""
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def keep_blocking(descriptor: int) -> None:
    """Undo what the event loop does to a descriptor that it watches."""
    os.set_blocking(descriptor, True)


def has_room(descriptor: int, size: int) -> bool:
    """Whether a write is sure not to wait."""
    return size <= select.PIPE_BUF and bool(select.select([], [descriptor], [], 0)[1])


def claim_descriptors(wanted: int) -> int:
    """Raise the limit on open files towards this. Gives how many there may be."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = wanted if hard < 0 else min(hard, wanted)
    if 0 <= soft < wanted:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            soft = wanted
    return soft if soft >= 0 else wanted


class MountTable:
    """A drive that is unplugged and comes back looks the same, but Landlock has forgotten it."""

    def __init__(self) -> None:
        self._changes = 0
        self._poll = None
        with suppress(OSError):  # Only Linux has this file.
            mounts = os.open("/proc/self/mounts", os.O_RDONLY)
            self._poll = select.poll()
            self._poll.register(mounts, select.POLLPRI)

    def version(self) -> int:
        if self._poll and self._poll.poll(0):
            self._changes += 1
        return self._changes


# Memory and the processor


def lower_priority() -> None:
    """Let other programs go first. Applies to threads started afterwards."""
    os.nice(10)


def machine_memory_bytes() -> int:
    """The memory that this program may use at all, or 0 if the system does not say."""
    sizes = []
    with suppress(OSError, ValueError):
        sizes.append(max(os.sysconf("SC_PHYS_PAGES"), 0) * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # It is absent, or says "max".
            sizes.append(int(Path(path).read_text(encoding="ascii")))
    return min(sizes, default=0)


def peak_memory_bytes() -> int | None:
    """The most that this process has used. None where that cannot be measured."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if _ON_MACOS else 1024)


def describe_cpu() -> str:
    """Text that differs between processors that need different machine code.

    It uses no environment variable, since each client passes the server a different few.
    """
    features = ""
    with suppress(OSError), Path("/proc/cpuinfo").open(encoding="utf-8") as lines:
        features = next((line for line in lines if line.startswith(("flags", "Features"))), "")
    return f"{sys.platform} {os.uname().machine} {features}"


def map_file_over(address: int, size: int, descriptor: int, offset: int = 0) -> bool:
    """Lay a copy-on-write view of a file over memory that we own. False where that cannot be."""
    access = mmap.PROT_READ | mmap.PROT_WRITE
    flags = mmap.MAP_PRIVATE | _MAP_FIXED
    return bool(_libc().mmap(address, size, access, flags, descriptor, offset) == address)


def written_pages(address: int, size: int) -> bytes | None:
    """A 1 for each page written since `map_file_over`, else a 0. None where the OS cannot say."""
    try:
        with Path("/proc/self/pagemap").open("rb") as pagemap:
            pagemap.seek(address // mmap.PAGESIZE * 8)
            entries = pagemap.read(size // mmap.PAGESIZE * 8)
    except OSError:
        return None
    flags = entries[7::8].translate(_IS_PRIVATE)
    # Every run writes something, so all zeros means a kernel that only pretends to have a pagemap.
    return flags if len(flags) * mmap.PAGESIZE == size and 1 in flags else None


@functools.cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_void_p
    libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]
    return libc


# The desktop and its programs


def desktop_language() -> str:
    """Its tag, such as de-CH, or nothing. On Linux only variables say it."""
    import plistlib

    with suppress(OSError, ValueError, LookupError, RuntimeError):
        on_macos = Path.home() / "Library/Preferences/.GlobalPreferences.plist"
        return str(plistlib.loads(on_macos.read_bytes())["AppleLanguages"][0])
    return ""


def command_to_list(program: str) -> list[str]:
    """A command that prints the program's name if it is running."""
    return ["pgrep", "-l", "-x", program]


def usual_libreoffices() -> list[str]:
    if _ON_MACOS:
        return _apps("LibreOffice")
    unpacked = sorted(map(str, Path("/opt").glob("libreoffice*")), reverse=True)
    return ["soffice", "libreoffice", "/usr/lib/libreoffice", "/usr/lib64/libreoffice", *unpacked]


def usual_browsers() -> list[str]:
    """Commands, paths and apps, the preferred first."""
    return _apps(*_MAC_BROWSERS) if _ON_MACOS else list(_LINUX_BROWSERS)


def _apps(*names: str) -> list[str]:
    homes = (Path("/"), Path.home())
    return [str(home / "Applications" / f"{name}.app") for name in names for home in homes]


def start_browser(
    command: Sequence[str],
    pipes: tuple[int, int],
    errors: BinaryIO,
    env: Mapping[str, str],
    profile: Path,
) -> Popen[bytes]:
    """`pipes` are the browser's ends of those for commands and for answers."""
    from subprocess import Popen

    if os.geteuid() == 0:
        command = [*command, "--no-sandbox"]  # It refuses to run as root otherwise.
    limit = "" if _ON_MACOS else f"ulimit -d {_MAX_BROWSER_DATA_KB}; "
    # The browser expects its pipe on descriptors 3 and 4. The shell stays to remove the profile if
    # the server is killed; otherwise `kill_browser` ends the shell first.
    script = (
        f'{limit}exec 3<&0 4>&1 </dev/null >&2; "$@" & exec 3<&- 4>&-; wait; sleep 1; rm -rf "$0"'
    )
    return Popen(
        ["/bin/sh", "-c", script, str(profile), *command],
        stdin=pipes[0],
        stdout=pipes[1],
        stderr=errors,
        env=env,
        start_new_session=True,
    )


def kill_browser(process: Popen[bytes]) -> None:
    os.killpg(process.pid, signal.SIGKILL)
