"""How text of any length travels from a program to the place where its reply is cut."""

from __future__ import annotations

from typing import NamedTuple


class Excerpt(NamedTuple):
    """A text's two ends, which do not overlap, and its whole length."""

    head: str = ""
    tail: str = ""
    length: int = 0

    @classmethod
    def of(cls, text: str, max_chars: int | None = None) -> Excerpt:
        if max_chars is None or len(text) <= max_chars:
            return cls(text, "", len(text))
        return cls(text[: max_chars // 2], text[-max_chars // 2 :], len(text))

    @property
    def kept_chars(self) -> int:
        return len(self.head) + len(self.tail)

    def since(self, position: int) -> Excerpt:
        """What comes after the first `position` characters."""
        length = max(self.length - position, 0)
        return Excerpt(self.head[position:], self.tail[-length:] if length else "", length)

    def followed_by(self, text: str) -> Excerpt:
        return Excerpt(self.head, self.tail + text, self.length + len(text))


EMPTY = Excerpt()
