"""macOS: a Seatbelt profile. This has not been run on a Mac."""

from __future__ import annotations

import ctypes
import fcntl
import json
import os
import sys
from collections.abc import Iterable
from contextlib import suppress

from . import NETWORK, PROGRAMS, READING, WRITING, Layer, watchdog
from .rights import Rights, program_folders

_SYSTEM_FILES = (
    *("/System/Library", "/System/Cryptexes/OS", "/usr/lib", "/usr/share", "/Library/Fonts"),
    *("/opt/homebrew/Cellar", "/usr/local/Cellar", "/usr/local/lib", "/opt/local/lib"),
    *("/nix/store", "/private/var/db/timezone", "/dev/urandom", "/dev/random"),
    *("/Library/Apple", "/private/var/db/oah", "/private/var/db/dyld"),  # Rosetta and the linker
)
# The C library asks for logging, the time zone and the user's name, and PDFium for fonts.
_SERVICES = (
    *("logd", "system.logger", "system.notification_center", "system.opendirectoryd.libinfo"),
    *("fonts", "FontObjectsServer", "oahd"),
)
# Only these, since the one that gives another process's environment has no name to deny it by.
_SYSCTL_PREFIXES = (
    *("hw.", "machdep.", "sysctl.", "vm.", "kern.os", "kern.version", "kern.hostname"),
    *("kern.argmax", "kern.boottime", "kern.max", "kern.secure_kernel", "kern.usrstack"),
)
# The last rule that matches wins. What is not named stays allowed, so that a need which we
# could not foresee without a Mac does not stop the worker.
_PROFILE = """(version 1)
(allow default)
(deny network* process-fork process-exec* mach-lookup appleevent-send signal)
(deny process-info* sysctl-read)
(allow signal process-info* (target self))
(allow sysctl-read {sysctls})
(allow mach-lookup {services})
(deny file-read-data file-write*)
(allow file-read-data (literal "/") {readable} {writable})
(allow file-write* {writable})
(deny file-write-create (vnode-type SYMLINK))
"""
_MAX_PATH_BYTES = 1024


def profile(rights: Rights) -> str:
    readable = (*_SYSTEM_FILES, *map(str, program_folders()), *rights.readable)
    return _PROFILE.format(
        services=" ".join(f'(global-name "com.apple.{name}")' for name in _SERVICES),
        sysctls=" ".join(f'(sysctl-name-prefix "{name}")' for name in _SYSCTL_PREFIXES),
        readable=_subpaths(readable),
        writable=_subpaths((os.devnull, *rights.writable)),
    )


def _subpaths(paths: Iterable[str]) -> str:
    return " ".join(f"(subpath {json.dumps(_true_path(at), ensure_ascii=False)})" for at in paths)


def _true_path(path: str) -> str:
    """Seatbelt compares paths as the disk spells them: without links, and in their own case."""
    if sys.platform == "darwin":
        with suppress(OSError):
            opened = os.open(path, os.O_RDONLY)
            try:
                spelt = fcntl.fcntl(opened, fcntl.F_GETPATH, bytes(_MAX_PATH_BYTES))
            finally:
                os.close(opened)
            return os.fsdecode(spelt.partition(b"\0")[0])
    return os.path.realpath(path)


def _apply_seatbelt(rights: Rights) -> list[str]:
    watchdog.watch_for_stalls()  # Seatbelt binds every thread, so this one may start first.
    system, reason = ctypes.CDLL("/usr/lib/libSystem.B.dylib"), ctypes.c_char_p()
    if system.sandbox_init(os.fsencode(profile(rights)), ctypes.c_uint64(0), ctypes.byref(reason)):
        raise OSError(os.fsdecode(reason.value or b"no reason given"))
    return [READING, WRITING, NETWORK, PROGRAMS]


LAYERS: dict[str, Layer] = {"Seatbelt": _apply_seatbelt}
