"""Windows. `posix.py` says what each name is for."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from subprocess import Popen

assert sys.platform == "win32"

HAS_NETWORK_SETTINGS = True
SCRIPTS_FOLDER, PROGRAM_SUFFIX = "Scripts", ".exe"

_BELOW_NORMAL_PRIORITY_CLASS = 0x4000
_BROWSERS = (
    "Google/Chrome/Application/chrome.exe",
    "Microsoft/Edge/Application/msedge.exe",
    "Chromium/Application/chrome.exe",
)


# Files and streams


def make_private_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def without_length_limit(folder: str) -> Path:
    # Without the prefix, Windows stops at 260 characters.
    return Path("\\\\?\\" + folder if folder[1:2] == ":" else folder)


def copy_owner(source: Path, destination: Path) -> None:
    """A new file takes its rights from its folder."""


def loop_can_watch(descriptor: int) -> bool:
    return False


def keep_blocking(descriptor: int) -> None:
    """The loop watches none."""


def has_room(descriptor: int, size: int) -> bool:
    return False


def claim_descriptors(wanted: int) -> int:
    return wanted


class MountTable:
    def version(self) -> int:
        return 0


# Memory and the processor


def lower_priority() -> None:
    this_process = ctypes.c_void_p(-1)
    ctypes.windll.kernel32.SetPriorityClass(this_process, _BELOW_NORMAL_PRIORITY_CLASS)


def machine_memory_bytes() -> int:
    # MEMORYSTATUSEX: its own length comes first, and the physical memory second.
    status = (ctypes.c_uint64 * 8)(64)
    return status[1] if ctypes.windll.kernel32.GlobalMemoryStatusEx(status) else 0


def peak_memory_bytes() -> int | None:
    return None


def describe_cpu() -> str:
    import sysconfig
    import winreg

    path = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"
    with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
        return f"{sysconfig.get_platform()} {winreg.QueryValueEx(key, 'Identifier')[0]}"


def map_file_over(address: int, size: int, descriptor: int, offset: int = 0) -> bool:
    return False


def written_pages(address: int, size: int) -> bytes | None:
    return None


# The desktop and its programs


def desktop_language() -> str:
    import locale

    return locale.windows_locale.get(ctypes.windll.kernel32.GetUserDefaultUILanguage(), "")


def command_to_list(program: str) -> list[str]:
    return ["tasklist", "/NH", "/FI", f"IMAGENAME eq {program}.exe"]


def usual_libreoffices() -> list[str]:
    return []  # Nothing here would keep it from the user's files and the network.


def usual_browsers() -> list[str]:
    # Clients pass on few variables, so the usual places are spelt out as well.
    drive = os.environ.get("SYSTEMDRIVE", "C:")
    roots = [f"{drive}/Program Files", f"{drive}/Program Files (x86)"]
    roots += filter(None, map(os.environ.get, ("PROGRAMFILES", "LOCALAPPDATA")))
    return [str(Path(root, program)) for program in _BROWSERS for root in roots]


def start_browser(
    command: Sequence[str],
    pipes: tuple[int, int],
    errors: BinaryIO,
    env: Mapping[str, str],
    profile: Path,
) -> Popen[bytes]:
    import msvcrt
    from subprocess import DEVNULL, STARTUPINFO, Popen

    handles = [msvcrt.get_osfhandle(end) for end in pipes]
    for handle in handles:
        os.set_handle_inheritable(handle, True)
    return Popen(
        [*command, f"--remote-debugging-io-pipes={handles[0]},{handles[1]}"],
        stdin=DEVNULL,
        stdout=errors,
        stderr=errors,
        env=env,
        startupinfo=STARTUPINFO(lpAttributeList={"handle_list": handles}),
    )


def kill_browser(process: Popen[bytes]) -> None:
    process.kill()  # Its other processes end with it.
