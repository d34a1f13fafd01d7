"""Deflate, in the three wrappings that Node's zlib offers."""

from __future__ import annotations

import time
import zlib
from typing import Literal

from ...machine.machine import Machine
from ...machine.stops import DeadlineError
from ...refusal import RefusalError

MAX_OUTPUT_BYTES = 256 << 20
_STEP_BYTES = 1 << 20
_WINDOW_BITS = {"zlib": 15, "raw": -15, "gzip": 31, "either": 47}
_GZIP_MAGIC = b"\x1f\x8b"


def deflate(
    machine: Machine, wrapping: Literal["zlib", "raw", "gzip"], data: bytes, level: int
) -> bytes:
    if not -1 <= level <= 9:
        raise RefusalError("The compression level must be from -1 to 9.")
    stream, parts = zlib.compressobj(level, wbits=_WINDOW_BITS[wrapping]), []
    for start in range(0, len(data), _STEP_BYTES):
        _check_deadline(machine)
        parts.append(stream.compress(data[start : start + _STEP_BYTES]))
    return b"".join([*parts, stream.flush()])


def inflate(
    machine: Machine, wrapping: Literal["zlib", "raw", "gzip", "either"], data: bytes
) -> bytes | str:
    """The bytes, or zlib's words for what is wrong with the data."""
    output, position = bytearray(), 0
    while True:
        stream = zlib.decompressobj(_WINDOW_BITS[wrapping])
        while not stream.eof:
            _check_deadline(machine)
            # Small steps bound both the output of one, and the copy left in `unused_data`.
            if not (step := data[position : position + (1 << 14)]):
                return "unexpected end of file"
            try:
                output += stream.decompress(step)
            except zlib.error as error:
                return str(error).rpartition(": ")[2]
            position += len(step) - len(stream.unused_data)
            if len(output) > MAX_OUTPUT_BYTES:
                raise RefusalError(f"The data expands to more than {MAX_OUTPUT_BYTES >> 20} MB.")
        # A gzip file may have several members.
        if not (data.startswith(_GZIP_MAGIC) and data.startswith(_GZIP_MAGIC, position)):
            return bytes(output)


def crc32(data: bytes, start: int) -> int:
    return zlib.crc32(data, start & 0xFFFFFFFF)


def _check_deadline(machine: Machine) -> None:
    if time.monotonic() >= machine.deadline:
        raise DeadlineError
