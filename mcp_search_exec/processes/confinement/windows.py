"""Windows: a job object, and a low integrity level. This has not been run on Windows."""

from __future__ import annotations

import ctypes
import struct
import sys
from ctypes import byref, c_void_p

from . import MEMORY, PROGRAMS, WRITING, Layer, watchdog
from .rights import Rights

assert sys.platform == "win32"

# From winnt.h, for 64-bit processes, which are all that wasmtime supports.
_THIS_PROCESS = c_void_p(-1)
_EXTENDED_LIMITS = 9
# JOBOBJECT_EXTENDED_LIMIT_INFORMATION: LimitFlags, ActiveProcessLimit and ProcessMemoryLimit.
_LIMITS = struct.Struct("<16xI20xI68xQ24x")
_ACTIVE_PROCESS, _PROCESS_MEMORY, _DIE_ON_UNHANDLED_EXCEPTION = 0x8, 0x100, 0x400
_TOKEN_ADJUST_DEFAULT, _TOKEN_INTEGRITY_LEVEL, _GROUP_INTEGRITY = 0x80, 25, 0x20
_LOW_INTEGRITY = "S-1-16-4096"
_LOW_LABEL = "S:(ML;OICI;NW;;;LW)"  # which a folder passes on to all that it holds
_SDDL_REVISION, _FILE_OBJECT, _LABEL_INFORMATION = 1, 1, 0x10

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_security = ctypes.WinDLL("advapi32", use_last_error=True)


def _check(result: int | None) -> None:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())


def _join_job(rights: Rights) -> list[str]:
    watchdog.watch_for_stalls()
    _kernel.CreateJobObjectW.restype = c_void_p
    job = c_void_p(_kernel.CreateJobObjectW(None, None))
    _check(job.value)
    try:
        flags = _ACTIVE_PROCESS | _PROCESS_MEMORY | _DIE_ON_UNHANDLED_EXCEPTION
        limits = ctypes.create_string_buffer(_LIMITS.pack(flags, 1, rights.memory_bytes))
        _check(_kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, _LIMITS.size))
        _check(_kernel.AssignProcessToJobObject(job, _THIS_PROCESS))
    finally:
        _kernel.CloseHandle(job)  # The job lasts while we are in it, and we cannot change it now.
    return [MEMORY, PROGRAMS]


def _label_low(folder: str) -> None:
    """Let processes of low integrity write in a folder."""
    descriptor, label, flag = c_void_p(), c_void_p(), ctypes.c_int()
    parse = _security.ConvertStringSecurityDescriptorToSecurityDescriptorW
    _check(parse(_LOW_LABEL, _SDDL_REVISION, byref(descriptor), None))
    try:
        read_label = _security.GetSecurityDescriptorSacl
        _check(read_label(descriptor, byref(flag), byref(label), byref(flag)))
        if error := _security.SetNamedSecurityInfoW(
            folder, _FILE_OBJECT, _LABEL_INFORMATION, None, None, None, label
        ):
            raise ctypes.WinError(error)
    finally:
        _kernel.LocalFree(descriptor)


def _lower_integrity(rights: Rights) -> list[str]:
    if rights.writable and not rights.writes_only_scratch:
        raise OSError("it would stop the worker from writing to a writable mount or the cache")
    for folder in rights.writable:
        _label_low(folder)
    token, level = c_void_p(), c_void_p()
    _check(_security.ConvertStringSidToSidW(_LOW_INTEGRITY, byref(level)))
    _check(_security.OpenProcessToken(_THIS_PROCESS, _TOKEN_ADJUST_DEFAULT, byref(token)))
    try:
        label = (c_void_p * 2)(level, _GROUP_INTEGRITY)  # TOKEN_MANDATORY_LABEL
        size = ctypes.sizeof(label) + _security.GetLengthSid(level)
        _check(_security.SetTokenInformation(token, _TOKEN_INTEGRITY_LEVEL, label, size))
    finally:
        _kernel.CloseHandle(token)
    return [WRITING]


LAYERS: dict[str, Layer] = {"job object": _join_job, "low integrity": _lower_integrity}
