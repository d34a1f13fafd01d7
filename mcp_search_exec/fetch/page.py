"""What reading a page gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..image import Image
from .outline import Heading
from .page_ranges import Range


class File(NamedTuple):
    """One of the user's files, to be read as a page would be."""

    name: str
    content: bytes


class Models(NamedTuple):
    """Tesseract's data for recognising text."""

    folder: str
    languages: str  # such as eng+deu


@dataclass(frozen=True)
class Reading:
    """How a caller wants a response read. A reader may stop once it has over `enough_chars`."""

    raw: bool = False
    pages: Sequence[Range] = ()
    view: str = "text"
    enough_chars: int | None = None
    render: bool = False  # in a browser, even if the page does not seem to need one
    fragment: str = ""  # the URL's, by which a page's script may choose what to show
    models: Models | None = None  # Without them, scans come only as pictures.
    ocr_s: float = 12  # the time for recognising scans
    with_pictures: bool = True  # Code gets only text.


class OwnNote(str):
    """A note that the page itself gave rise to. Others can repeat what the caller typed."""

    __slots__ = ()


@dataclass(frozen=True)
class Page:
    """Some or all of a page's text.

    `url` is the address after redirects. `start` and `next_start` are offsets into the whole text,
    which is `total_chars` long; `next_start` is None when there is nothing to read on to. Early
    in a long PDF, `total_chars` counts only the pages read so far, and a note says so.
    The first piece of a long page, and a weak match, have an `outline` of its main headings.
    """

    url: str
    title: str
    text: str
    start: int
    next_start: int | None
    total_chars: int
    notes: tuple[str, ...] = ()
    images: tuple[Image, ...] = ()
    outline: tuple[Heading, ...] = ()


class Matches(NamedTuple):
    """What a query found."""

    text: str
    notes: list[str]
    is_weak: bool


@dataclass(frozen=True)
class Extracted:
    """The whole text of a response, or the address that it sends browsers on to."""

    text: str
    title: str = ""
    notes: Sequence[str] = ()
    redirect: str | None = None
    images: Sequence[Image] = ()
    is_opening: bool = False  # whether the reader stopped early, with enough
    unfinished: bool = False  # whether the page is empty, or plainly waits for its scripts
    anchors: Mapping[str, int] = field(default_factory=dict)  # where each fragment leads
    is_verbatim: bool = False  # whether the text has the file's own lines
    data_chars: int = 0  # how much of the text is data that was embedded for the page's scripts
    outline: Sequence[Heading] = ()  # best first
    left_out: str = ""  # the text outside a web page's main content
    has_unread_scans: bool = False  # for want of language data, or of time
    routine: Sequence[str] = ()  # those of `notes` that describe the page, and warn of nothing


@dataclass(frozen=True)
class Document:
    """A page's whole text, as it is cached."""

    url: str
    title: str
    text: str
    notes: Sequence[str]
    images: Sequence[Image] = ()
    is_opening: bool = False
    may_be_cached: bool = True  # not if another try may give more
    anchors: Mapping[str, int] = field(default_factory=dict)
    is_verbatim: bool = False
    outline: Sequence[Heading] = ()
    left_out: str = ""
    fragment: str | None = None  # the only one that it holds for, if it needed a browser
    routine: Sequence[str] = ()  # as in `Extracted`

    def with_routine_note(self, note: str) -> Document:
        return replace(self, notes=[*self.notes, note], routine=[*self.routine, note])

    def is_enough_for(self, reading: Reading) -> bool:
        if self.fragment not in (None, reading.fragment):
            return False
        wanted = reading.enough_chars
        return not self.is_opening or (wanted is not None and len(self.text) > wanted)
