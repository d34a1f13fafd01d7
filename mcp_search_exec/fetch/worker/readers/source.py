"""What a reader is given."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property

import chardet
from w3lib.encoding import html_to_unicode

from ...kinds import Kind, sniff
from ...page import Reading

# chardet weighs only a body's start, where scripts and markup would drown the text.
_LONG_ASCII = re.compile(rb"([\t-\r -~]{60})[\t-\r -~]+([\t-\r -~]{60})")
_ERAS = chardet.EncodingEra.MODERN_WEB
_WESTERN = "Windows-1252"
_AS_LIKELY = 0.8  # of the best guess's confidence


@dataclass(frozen=True, kw_only=True)
class Source(Reading):
    """A response, and how to read it. `plain` is set after formatting proved too slow."""

    body: bytes
    content_type: str
    url: str
    plain: bool = False
    notes: list[str] = field(default_factory=list)  # on how `text` was decoded

    @cached_property
    def kind(self) -> Kind:
        return sniff(self.body, self.content_type)

    @cached_property
    def text(self) -> str:
        """The body, decoded by its byte order mark, its label or else detection."""
        return html_to_unicode(self.content_type, self.body, auto_detect_fun=self._detect)[1]

    def _detect(self, body: bytes) -> str | None:
        # Plain ASCII, such as a Lisp format string, can pass for these two.
        sample, excluded = _LONG_ASCII.sub(rb"\1\2", body), ("hz", "utf-7")
        guesses = chardet.detect_all(
            sample, ignore_threshold=True, encoding_era=_ERAS, exclude_encodings=excluded
        )
        least = _AS_LIKELY * guesses[0]["confidence"]
        likely = [guess["encoding"] for guess in guesses if guess["confidence"] >= least]
        # A few accents fit many encodings, and most such files come from Western Windows.
        encoding = _WESTERN if _WESTERN in likely else likely[0]
        if encoding and encoding != "utf-8" and not body.isascii():
            self.notes.append(f"The text does not state its encoding; {encoding} is a guess.")
        return encoding
