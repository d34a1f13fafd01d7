"""The messages between the server and a worker process, and the worker's end of the pipe.

A message is a JSON object and an optional binary payload. Nothing is pickled, so a worker that has
been taken over cannot run code in the server. This module imports little, to start workers fast.
"""

from __future__ import annotations

import json
import os
import queue
import signal
import struct
import threading
from collections.abc import Sequence
from typing import Any, BinaryIO

Message = dict[str, Any]

FRAME = struct.Struct("<II")  # the sizes of the JSON and of the payload
MAX_MESSAGE_BYTES = 256 << 20
_MAX_PARTS = 1000
_to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode

# Modules that this worker had to compile. The next message names them (see `bytecode`).
uncompiled: list[str] = []


def encode(message: Message, payload: bytes) -> bytes:
    header = _to_json(message).encode("utf-8", "surrogatepass")
    return FRAME.pack(len(header), len(payload)) + header + payload


def decode(body: bytes, header_size: int) -> tuple[Message, bytes]:
    return json.loads(body[:header_size].decode("utf-8", "surrogatepass")), body[header_size:]


def join_parts(parts: Sequence[bytes]) -> bytes:
    """Several pieces as one payload."""
    return b"".join(piece for part in parts for piece in (len(part).to_bytes(4, "little"), part))


def split_parts(payload: bytes) -> list[bytes]:
    """Undoes `join_parts`. Sizes that a worker made up give short or few parts, and no error."""
    parts: list[bytes] = []
    start = 0
    while start < len(payload) and len(parts) < _MAX_PARTS:
        end = start + 4 + int.from_bytes(payload[start : start + 4], "little")
        parts.append(payload[start + 4 : end])
        start = end
    return parts


def claim_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Private copies of input and output, which a stray print or a child process cannot touch."""
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    null = os.open(os.devnull, os.O_RDONLY)
    os.dup2(null, 0)
    os.close(null)
    os.dup2(2, 1)
    return source, sink


class Channel:
    """A worker's pipe to the server. The process exits, whatever it is doing, when that closes."""

    def __init__(self) -> None:
        self._input, self._output = claim_standard_streams()
        # Ctrl-C and service managers signal the whole group; the server decides when workers stop.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        self._sending = threading.Lock()
        self._received: queue.SimpleQueue[tuple[Message, bytes]] = queue.SimpleQueue()
        threading.Thread(target=self._read_until_closed, daemon=True).start()

    def _read_until_closed(self) -> None:
        try:
            while True:
                header_size, payload_size = FRAME.unpack(self._input.read(FRAME.size))
                body = self._input.read(header_size + payload_size)
                self._received.put(decode(body, header_size))
        finally:
            os._exit(0)

    @property
    def has_message(self) -> bool:
        return not self._received.empty()

    def receive(self, timeout_s: float | None = None) -> tuple[Message, bytes]:
        """The next message. Raises TimeoutError if none comes in time."""
        try:
            return self._received.get(timeout=timeout_s)
        except queue.Empty:
            raise TimeoutError from None

    def send(self, message: Message, payload: bytes = b"") -> None:
        with self._sending:
            if uncompiled:
                message = {**message, "uncompiled": uncompiled.copy()}
                uncompiled.clear()
            try:
                self._output.write(encode(message, payload))
                self._output.flush()
            except OSError:
                os._exit(0)
