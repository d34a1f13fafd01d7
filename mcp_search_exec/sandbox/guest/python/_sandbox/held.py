"""A file that is sent to the host once, and then named by a key."""

from typing import Any

from . import door


class HeldFile:
    def __init__(self, data: bytes) -> None:
        self.data, self._key = data, ""

    def ask(self, name: str, *arguments: object) -> Any:
        """Make a host call whose first argument is this file."""
        answer = door.ask(name, self._key, *arguments)
        if answer is None:  # The host has dropped it, or a session has outlived its worker.
            self._key = door.ask("hold", self.data)
            answer = door.ask(name, self._key, *arguments)
        return answer
