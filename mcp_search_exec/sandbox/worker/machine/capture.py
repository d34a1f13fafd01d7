"""Collects a guest's output in bounded memory."""

from __future__ import annotations

import codecs
import threading

from ...protocol.excerpt import EMPTY, Excerpt

_DRAIN_BYTES = 1 << 16


class Capture:
    """Keeps the head and the tail of a stream. One thread may write while another reads."""

    def __init__(self, keep_chars: int) -> None:
        # The tail is the longer, since it is all that later replies of a background run can show.
        self._head_chars, self._tail_chars = keep_chars // 2, keep_chars
        self._pending = bytearray()
        self._draining = threading.Lock()
        self._kept = EMPTY

    def write(self, data: bytes | memoryview) -> None:
        if len(data) > _DRAIN_BYTES:
            for start in range(0, len(data), _DRAIN_BYTES):
                self.write(data[start : start + _DRAIN_BYTES])
            return
        self._pending += data
        if len(self._pending) > _DRAIN_BYTES:
            self.drain()

    def drain(self, *, final: bool = False) -> Excerpt:
        """Decode what has been written, and give the stream so far."""
        with self._draining:
            # What is left over is the start of a character.
            text, used = codecs.utf_8_decode(bytes(self._pending), "replace", final)
            del self._pending[:used]
            head, tail, length = self._kept
            room = self._head_chars - len(head)
            tail = (tail + text[room:])[-self._tail_chars :]
            self._kept = Excerpt(head + text[:room], tail, length + len(text))
            return self._kept

    def ending(self, max_chars: int) -> str:
        """The end of the drained text."""
        head, tail, length = self._kept
        return (head + tail if length == len(head) + len(tail) else tail)[-max_chars:]
