"""Prepares a Word document from before 2007, following Microsoft's [MS-DOC].

Every offset in the file would move if its text grew. So a character that needs a change is
overwritten with one that the text does not use, and is put right after anydoc has read it.
"""

from __future__ import annotations

import io
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import groupby, pairwise
from struct import iter_unpack, unpack_from
from typing import NamedTuple

from olefile import OleFileIO

from mcp_search_exec.text import name_some

from ..symbol_fonts import in_font
from .fields import DEFAULT_CHOICE, choice, field_text, tick_box
from .marks import DELETIONS, MIN_RISE, Edits, Look, marks_for

# Where the file's header gives the place and length of each table.
_STYLES, _RUN_PAGES, _PARAGRAPH_PAGES, _FONTS, _PIECES = 0xA2, 0xFA, 0x102, 0x112, 0x1A2
# The properties of a run.
_DELETED, _HIDDEN, _DOUBLY_STRUCK, _SCRIPT, _POSITION = 0x0800, 0x083C, 0x2A53, 0x2A48, 0x4845
_FONT, _SIZE, _SYMBOL, _DATA, _COLOUR = 0x4A4F, 0x4A43, 0x6A09, 0x6A03, 0x6870
_RUN_STYLE = 0x4A30
_PARAGRAPH_STYLE, _DROP_CAP = 0x4600, 0x442C  # of a paragraph
_MAX_DROPPED_LETTERS = 3
_MAX_STYLE_DEPTH = 20
_PROPERTIES_READ = {
    *(_DELETED, _HIDDEN, _DOUBLY_STRUCK, _SCRIPT, _POSITION),
    *(_FONT, _SIZE, _SYMBOL, _DATA, _COLOUR, _RUN_STYLE, _PARAGRAPH_STYLE),
}
_OPERAND_BYTES = (1, 1, 2, 4, 2, 2, None, 3)
_PAGE_BYTES = 512
_FIELD = re.compile("\x13([^\x13-\x15]*)\x14?\x15")
# One byte each. The first ones are the same in most of Windows's code pages.
_SPARE_CHARACTERS = [*"¦¬¶®©±µ°«»", *map(chr, range(0xC0, 0x100))]


_Run = tuple[range, bytes]  # places in the text, and their properties as they are stored


class _Piece(NamedTuple):
    start: int  # in the text
    end: int
    offset: int  # in the stream
    width: int  # bytes a character


def prepare(body: bytes, edits: Edits) -> tuple[bytes, Callable[[str], str]]:
    """The changed file, and the function that translates anydoc's text back."""
    with OleFileIO(copy := io.BytesIO(body), write_mode=True) as file:
        stream = bytearray(file.openstream("WordDocument").read())
        tables = file.openstream("1Table" if stream[0x0B] & 2 else "0Table").read()
        data = file.openstream("Data").read() if file.exists("Data") else b""

        def table(entry: int) -> bytes:
            start, length = unpack_from("<II", stream, entry)
            return bytes(tables[start : start + length])

        pieces = list(_pieces(table(_PIECES), len(stream)))
        text = "".join(_text(stream, piece) for piece in pieces)
        fonts, styles = list(_fonts(table(_FONTS))), _styles(table(_STYLES))
        unusual = {key: each for key, each in styles.items() if not _look(each, fonts).is_plain}
        paragraphs = list(_formatted(stream, table(_PARAGRAPH_PAGES), pieces, of_paragraphs=True))
        runs = (
            (span, styles.get(_properties(stored).get(_RUN_STYLE, -1), b"") + stored)
            for span, stored in _formatted(stream, table(_RUN_PAGES), pieces)
        )
        changes = _changes(text, _inheriting(runs, paragraphs, unusual), fonts, data, edits)
        for span, stored in paragraphs:
            # Word keeps a large first letter in a paragraph of its own.
            if _properties(stored).get(_DROP_CAP, 0) & 7 and 0 < len(span) <= _MAX_DROPPED_LETTERS:
                changes.update({at: text[at].strip("\r") for at in span})
        if not changes:
            return body, str
        spare = (char for char in _SPARE_CHARACTERS if char not in text)
        codes = dict(zip(dict.fromkeys(["", *changes.values()]), spare, strict=False))
        starts = [piece.start for piece in pieces]
        for at, written in changes.items():
            if written not in codes:
                edits.notes.append("Not all raised text, symbols and form fields could be marked.")
                continue
            piece = pieces[bisect_right(starts, at) - 1]
            offset = piece.offset + (at - piece.start) * piece.width
            stream[offset : offset + piece.width] = ord(codes[written]).to_bytes(
                piece.width, "little"
            )
        file.write_stream("WordDocument", bytes(stream))
    translation = {ord(code): written for written, code in codes.items()}
    emptied = re.compile(rf"(\*{{1,3}}|~~){codes.get('', '(?!)')}+\1")  # bold around nothing
    return copy.getvalue(), lambda markdown: emptied.sub("", markdown).translate(translation)


def _pieces(table: bytes, stream_bytes: int) -> Iterator[_Piece]:
    at = 0
    while table[at] == 1:  # formatting that is shared between pieces
        at += 3 + unpack_from("<H", table, at + 1)[0]
    count = (unpack_from("<I", table, at + 1)[0] - 4) // 12
    edges = unpack_from(f"<{count + 1}I", table, at + 5)
    if list(edges) != sorted(edges) or edges[0] or edges[-1] > stream_bytes:
        raise ValueError("The pieces of the text are not in order.")
    for index, (start, end) in enumerate(pairwise(edges)):
        [place] = unpack_from("<I", table, at + 5 + 4 * (count + 1) + 8 * index + 2)
        is_narrow = place & 1 << 30
        yield _Piece(start, end, *(((place - is_narrow) // 2, 1) if is_narrow else (place, 2)))


def _text(stream: bytearray, piece: _Piece) -> str:
    """One character for each place, so pairs of surrogates are left apart."""
    stored = stream[piece.offset : piece.offset + (piece.end - piece.start) * piece.width]
    if piece.width == 1:
        return stored.decode("cp1252", "replace")
    text = stored.decode("utf-16-le", "surrogatepass")
    return text if 2 * len(text) == len(stored) else "".join(map(chr, memoryview(stored).cast("H")))


def _fonts(table: bytes) -> Iterator[str]:
    at = 4
    while at < len(table):
        yield table[at + 40 : at + 1 + table[at]].decode("utf-16-le", "replace").partition("\0")[0]
        at += 1 + table[at]


def _styles(table: bytes) -> dict[int, bytes]:
    """The properties that each style gives to text, after those of the style it is based on."""
    header_bytes, count, fixed_bytes = unpack_from("<3H", table)
    own, at = {}, 2 + header_bytes
    for key in range(count):
        [length] = unpack_from("<H", table, at)
        style, at = table[at + 2 : at + 2 + length], at + 2 + length + length % 2
        if style and (kind := style[2] & 15) in (1, 2):  # of paragraphs, or of runs
            start = fixed_bytes + 4 + 2 * unpack_from("<H", style, fixed_bytes)[0]  # past its name
            if kind == 1:  # The paragraph's own properties come first.
                start += (unpack_from("<H", style, start)[0] + 3) // 2 * 2
            size = int.from_bytes(style[start : start + 2], "little")
            own[key] = unpack_from("<H", style, 2)[0] >> 4, style[start + 2 : start + 2 + size]

    def inherited(key: int, depth: int) -> bytes:
        return inherited(own[key][0], depth - 1) + own[key][1] if depth and key in own else b""

    return {key: inherited(key, _MAX_STYLE_DEPTH) for key in own}


def _inheriting(
    runs: Iterator[_Run], paragraphs: list[_Run], styles: dict[int, bytes]
) -> Iterator[_Run]:
    """The runs, split where they lie in a paragraph that has one of these styles."""
    by_place: dict[int, bytes] = {}
    for span, stored in paragraphs:
        if style := styles.get(_properties(stored)[_PARAGRAPH_STYLE]):
            by_place.update(dict.fromkeys(span, style))
    for span, stored in runs:
        if by_place and not by_place.keys().isdisjoint(span):
            by_place.update({at: by_place.get(at, b"") + stored for at in span})
        else:
            yield span, stored
    in_order = enumerate(sorted(by_place))
    for (_, stored), group in groupby(in_order, lambda it: (it[1] - it[0], by_place[it[1]])):
        places = [at for _, at in group]
        yield range(places[0], places[-1] + 1), stored


def _formatted(
    stream: bytearray, table: bytes, pieces: list[_Piece], *, of_paragraphs: bool = False
) -> Iterator[_Run]:
    """The places of each run or paragraph that has properties of its own, and those properties."""
    by_offset = sorted(pieces, key=lambda piece: piece.offset)
    offsets = [piece.offset for piece in by_offset]
    for (page_number,) in dict.fromkeys(iter_unpack("<I", table[(len(table) + 4) // 2 :])):
        page = bytes(stream[page_number * _PAGE_BYTES : (page_number + 1) * _PAGE_BYTES])
        count = page[-1]
        for index, edges in enumerate(pairwise(unpack_from(f"<{count + 1}I", page))):
            if not (at := 2 * page[4 * (count + 1) + index * (13 if of_paragraphs else 1)]):
                continue
            stored = page[at + 1 : at + 1 + page[at]]
            if of_paragraphs:  # Their length is in pairs of bytes, and a style's number is first.
                at += not page[at]
                stored = _PARAGRAPH_STYLE.to_bytes(2, "little") + page[at + 1 :][: 2 * page[at]]
            if _PROPERTIES_READ.isdisjoint(_properties(stored)):
                continue
            first, last = (bisect_right(offsets, edge) for edge in edges)
            for piece in by_offset[max(first - 1, 0) : last]:
                start, end = (piece.start + (edge - piece.offset) // piece.width for edge in edges)
                yield range(max(start, piece.start), min(end, piece.end)), stored


@lru_cache(maxsize=1024)
def _properties(stored: bytes) -> dict[int, int]:
    properties, at = {}, 0
    while at + 2 < len(stored):
        [name] = unpack_from("<H", stored, at)
        size = _OPERAND_BYTES[name >> 13] or 1 + stored[at + 2]
        properties[name] = int.from_bytes(
            stored[at + 2 : at + 2 + size], "little", signed=size == 2
        )
        at += 2 + size
    return properties


def _look(stored: bytes, fonts: list[str]) -> Look:
    get = _properties(stored).get
    position = get(_POSITION, 0)
    return Look(
        font=choice(fonts, get(_FONT, -1)),
        points=get(_SIZE, 20) / 2,
        rise={1: 1, 2: -1}.get(get(_SCRIPT, 0), (position >= MIN_RISE) - (position <= -MIN_RISE)),
        is_hidden=bool(get(_HIDDEN, 0) & 1),
        is_struck=bool(get(_DOUBLY_STRUCK, 0) & 1),
    )


def _changes(
    text: str, runs: Iterator[_Run], fonts: list[str], data: bytes, edits: Edits
) -> dict[int, str]:
    """What to write in place of each character that anydoc would misread."""
    changes: dict[int, str] = {}
    forms: dict[int, int] = {}
    white: list[str] = []
    for span, stored in runs:
        properties = _properties(stored)
        get = properties.get
        if _DATA in properties:
            forms[span.start] = properties[_DATA]
        look = _look(stored, fonts)
        is_deleted = get(_DELETED, 0) & 1
        if look.is_plain and not is_deleted and _SYMBOL not in properties:
            if get(_COLOUR) == 0xFFFFFF and (words := text[span.start : span.stop].strip()):
                white.append(words)
            continue
        places = [at for at in span if at < len(text) and text[at] >= " "]
        if is_deleted or look.is_unseen:
            changes.update(dict.fromkeys(places, ""))
            edits.left_out += [DELETIONS if is_deleted else "hidden text"] * bool(places)
        elif places := [at for at in places if not text[at].isspace()]:
            font, symbol = look.font, ""
            if _SYMBOL in properties:
                font = choice(fonts, properties[_SYMBOL] & 0xFFFF)
                symbol = chr(properties[_SYMBOL] >> 16)
            drawn = {at: in_font(symbol or text[at], font) for at in places}
            before, after = marks_for(look)
            drawn[places[0]] = before + drawn[places[0]]
            drawn[places[-1]] += after
            changes.update({at: written for at, written in drawn.items() if written != text[at]})
    if white:
        edits.notes.append(f"This text is white, so it may not be seen: {name_some(white)}.")
    for field in _FIELD.finditer(text):
        form = forms.get(text.find("\x01", *field.span()))
        is_form = form is not None and re.search("FORM(CHECKBOX|DROPDOWN)", field[1])
        if shown := _form_value(data, form or 0) if is_form else field_text(field[1]):
            changes.update(dict.fromkeys(range(*field.span()), ""))
            changes[field.start()] = shown
    return changes


def _form_value(data: bytes, at: int) -> str:
    def skip_string(at: int) -> int:
        return at + 4 + 2 * int(unpack_from("<H", data, at)[0])

    at += unpack_from("<H", data, at + 4)[0] + 4
    [bits] = unpack_from("<H", data, at)
    at = skip_string(at + 6)
    chosen = bits >> 2 & 31
    chosen = unpack_from("<H", data, at)[0] if chosen == DEFAULT_CHOICE else chosen
    if bits & 3 == 1:
        return tick_box(bool(chosen))
    at += 2
    for _ in range(5):  # its format, its two help texts and its two macros
        at = skip_string(at)
    entries, count, at = [], unpack_from("<H", data, at + 2)[0], at + 6
    for _ in range(count):
        end = skip_string(at) - 2  # These have no final zero.
        entries.append(data[at + 2 : end].decode("utf-16-le", "replace"))
        at = end
    return choice(entries, chosen)
