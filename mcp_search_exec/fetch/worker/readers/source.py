"""What a reader is given."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property

import chardet
from w3lib.encoding import html_to_unicode

from ...kinds import SNIFF_BYTES, Kind, sniff, unmarked_utf16
from ...page import Reading

# chardet weighs only a body's start, where scripts and markup would drown the text.
_LONG_ASCII = re.compile(rb"([\t-\r -~]{60})[\t-\r -~]+([\t-\r -~]{60})")
# Those of the web, and those in which Excel saves for DOS and old Macs. Rarer ones win by chance.
_LATIN = (
    *("ascii", "utf-8", "utf-16-be", "utf-16-le", "iso2022_jp", "iso8859-2", "cp850", "mac-roman"),
    *("cp1250", "cp1252", "cp1254", "cp1257", "cp1258"),
)
_OTHER_SCRIPTS = (
    *("big5", "cp932", "cp949", "euc_jp", "gb18030", "cp874", "cp1251", "cp1253", "cp1255"),
    *("cp1256", "koi8-r", "koi8-u", "iso8859-5", "iso8859-7", "cp866"),
)
_WORD_OF_OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{2}|(?:[\x81-\x9f].){3}")  # not an accent or £
_WESTERN = "Windows-1252"
_TIE = 0.008  # a difference in chardet's confidence that means nothing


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
        if encoding := unmarked_utf16(self.body[:SNIFF_BYTES]):  # whatever its label says
            self.notes.append(f"The text has no byte order mark; {encoding} is a guess.")
            return self.body.decode(encoding, "replace")
        return html_to_unicode(self.content_type, self.body, auto_detect_fun=self._detect)[1]

    def _detect(self, body: bytes) -> str | None:
        sample = _LONG_ASCII.sub(rb"\1\2", body)
        possible = _LATIN + _OTHER_SCRIPTS * bool(_WORD_OF_OTHER_SCRIPT.search(sample))
        guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=possible)
        least = guesses[0]["confidence"] - _TIE
        likely = [guess["encoding"] for guess in guesses if guess["confidence"] >= least]
        # A few accents fit many encodings equally, and most such files come from Western Windows.
        encoding = _WESTERN if _WESTERN in likely else likely[0]
        if encoding and encoding != "utf-8" and not body.isascii():
            doubt = ", and others fit as well" * (len(likely) > 1)
            self.notes.append(
                f"The text does not state its encoding; {encoding} is a guess{doubt}."
            )
        return encoding
