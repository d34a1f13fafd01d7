"""Prepares an RTF document. anydoc ignores the commands that hide, delete or raise text."""

from __future__ import annotations

import re
from bisect import bisect
from typing import NamedTuple

from ..symbol_fonts import is_symbol_font
from .fields import DEFAULT_CHOICE, choice, field_text, tick_box
from .marks import DAMAGE, DELETIONS, MIN_RISE, WHITE, Edits, Look, as_shown, marks_for

_TEXT = rb"(?:[^\\{}]|\\'[0-9a-f]{2}|\\u-?\d+ ?|\\[\\{}~_-])+"
_TOKEN = re.compile(rb"(%b)|\\([a-z]+)(-?\d{1,9})? ?|[{}]|\\." % _TEXT, re.DOTALL | re.IGNORECASE)
_UNUSUAL = rb"v|super|sub|up[1-9]\d*|dn[1-9]\d*|deleted|fs[0-3]|formfield|dropcapt[12]"
_DRAWN_FIELD = re.compile(rb"FORMCHECKBOX|SYMBOL |EQ |BUTTON ")
_FONT = re.compile(rb"\\f(\d{1,9}+)(?:\\[a-z]+-?\d* ?|\{[^{}]*\})*+([^\\{};]+)")
_CHARACTER = re.compile(rb"\\u(-?\d{1,5}) ?(?:\\'..|\?)?|\\'(..)|\\?([^\r\n])", re.DOTALL)
_NOT_BODY = frozenset(
    b"fonttbl colortbl stylesheet info pict object header footer headerl headerr headerf footerl "
    b"footerr footerf listtext pntext fldinst".split()
)
_LEFT_OUT = (
    ("pictures", (b"pict",)),
    ("comments", (b"annotation",)),
    ("page headers and footers", (b"header", b"footer")),
    ("embedded files", (b"objemb",)),
)
_LEFT_OUT_COMMAND = re.compile(rb"\\(pict|annotation|header|footer|objemb)[lrf]?(?![a-z])")
_TABLE_COMMAND = re.compile(
    rb"\\(trowd|clcbpat|clshdng|trcbpat|cellx|cell|nestcell|row)(?![a-z])(\d{0,9})"
)
_MAX_LETTER_BYTES = 12
_BLACK = "000000"


class _State(NamedTuple):
    look: Look = Look()
    shading: str = WHITE  # the paragraph's
    highlight: str = ""
    is_in_table: bool = False
    is_deleted: bool = False
    is_body: bool = True
    is_drop_cap: bool = False
    field_start: int = 0  # where the group began, if it is a field


def prepare(body: bytes, edits: Edits) -> bytes:
    commands = set(_LEFT_OUT_COMMAND.findall(body))
    edits.left_out += [what for what, signs in _LEFT_OUT if commands.intersection(signs)]
    if not body.rstrip(b"\0\r\n ").endswith(b"}"):
        edits.left_out.append(DAMAGE)
    fonts = {
        int(key): name.decode("latin-1").strip()
        for key, name in _FONT.findall(_group(body, b"\\fonttbl"))
    }
    colours = [
        "".join(f"{int(part) % 256:02X}" for part in re.findall(rb"\d{1,3}", colour)[-3:])
        for colour in _group(body, b"\\colortbl").split(b";")
    ]
    signs = [_UNUSUAL, *(b"f%d" % key for key, name in fonts.items() if is_symbol_font(name))]
    signs += (b"cf%d" % at for at, colour in enumerate(colours) if Look(colour=colour).is_unseen)
    signs += (b"highlight%d" % at for at, colour in enumerate(colours) if colour == _BLACK)
    start = max(body.find(b"\\pard"), 0)  # after the tables, which name every font
    unusual = re.compile(rb"\\(?:%b)(?![a-z0-9])" % b"|".join(signs))
    if b"\\bin" in body and re.search(rb"\\bin\d", body):  # Raw bytes could pass for commands.
        edits.notes.append("Raised, hidden or deleted text in this file is not marked.")
    elif unusual.search(body, start) or (b"\\fldinst" in body and _DRAWN_FIELD.search(body)):
        return _rewritten(body, fonts, colours, edits)
    return body


def _group(body: bytes, command: bytes) -> bytes:
    """What follows the first use of a command, to the end of its group."""
    if (start := body.find(command)) < 0:
        return b""
    depth = 1
    for brace in re.compile(rb"[{}]").finditer(body, start):
        if not (depth := depth + (1 if brace[0] == b"{" else -1)):
            return body[start : brace.start()]
    return b""


def _cell_fills(body: bytes, colours: list[str]) -> tuple[list[int], list[str]]:
    """Where each cell ends, and its colour. A row's cells may be described after their text."""
    ends: list[int] = []
    fills: list[str] = []
    row: list[str] = []
    fill, is_known = WHITE, True
    for found in _TABLE_COMMAND.finditer(body):
        value = int(found[2] or 0)
        match found[1]:
            case b"trowd":
                row = []
            case b"clcbpat":
                fill = fill and (_colour(colours, value) or WHITE)
            case b"clshdng" if value:  # a blend of two colours
                fill = ""
            case b"cellx":
                row.append(fill)
                fill = WHITE
            case b"nestcell" | b"trcbpat":
                is_known = False
            case b"cell":
                ends.append(found.start())
            case b"row":
                cells = range(len(ends) - len(fills))
                fills += (row[at] if is_known and at < len(row) else "" for at in cells)
                is_known = True
    return ends, fills


def _colour(colours: list[str], at: int) -> str:
    return colours[at] if 0 <= at < len(colours) else ""


def _rewritten(body: bytes, fonts: dict[int, str], colours: list[str], edits: Edits) -> bytes:
    has_shapes = b"\\shp" in body  # which may be behind any text
    has_shaded_cells = b"\\clcbpat" in body
    cell_ends, fills = _cell_fills(body, colours) if has_shaded_cells else ([], [])
    state, outer, pieces, end = _State(), [], [], 0
    paragraph_bytes = 0
    for token in _TOKEN.finditer(body):
        written = None
        if token[0] == b"{":
            outer.append(state)
            state = state._replace(field_start=0) if state.field_start else state
        elif token[0] == b"}":
            if state.field_start and (text := _field(body[state.field_start : token.start()])):
                written = b"}" + _encoded(text)
            state = outer.pop() if outer else state
        elif token[0] == b"\\*" or token[2] in _NOT_BODY:
            state = state._replace(is_body=False)
        elif token[2] == b"field" and state.is_body:
            state = state._replace(field_start=token.end())
        elif token[2] == b"par":
            # Word keeps a large first letter in a paragraph of its own.
            written = b"{}" if state.is_drop_cap and paragraph_bytes < _MAX_LETTER_BYTES else None
            paragraph_bytes = 0
        elif token[2] == b"intbl" and has_shaded_cells:
            state = state._replace(is_in_table=True)
        elif token[2] in _COMMANDS:
            state = _after(state, token[2], int(token[3] or 1), fonts, colours)
        elif token[1] and state.is_body and token[1].strip():
            paragraph_bytes += len(token[1])
            look = state.look._replace(rise=0) if state.is_drop_cap else state.look
            if state.highlight:  # Automatic text turns white on dark shading, but not under this.
                look = look._replace(colour=look.colour or _BLACK, backdrop=state.highlight)
            elif look.colour and look.backdrop == WHITE:
                backdrop = state.shading
                if state.is_in_table and backdrop == WHITE:
                    backdrop = _colour(fills, bisect(cell_ends, token.start()))
                look = look._replace(backdrop="" if has_shapes else backdrop)
            if state.is_deleted:
                edits.left_out.append(DELETIONS)
                written = b"{}"
            elif is_symbol_font(look.font):
                written = _encoded(as_shown(_decoded(token[1]), look))
            elif not look.is_plain:
                before, after = marks_for(look)
                words = token[1].strip()
                written = token[1].replace(words, _encoded(before) + words + _encoded(after), 1)
        if written is not None:
            pieces += [body[end : token.start()], written]
            end = token.end()
    return b"".join([*pieces, body[end:]])


_COMMANDS = frozenset(
    b"plain pard dropcapt v deleted super sub nosupersub up dn f fs cf cbpat highlight cb "
    b"chcbpat".split()
)


def _after(
    state: _State, command: bytes, value: int, fonts: dict[int, str], colours: list[str]
) -> _State:
    look = state.look
    colour = _colour(colours, value)
    match command:
        case b"plain":
            return state._replace(look=Look(), highlight="", is_deleted=False)
        case b"deleted":
            return state._replace(is_deleted=bool(value))
        case b"pard":
            return state._replace(shading=WHITE, is_in_table=False, is_drop_cap=False)
        case b"highlight":
            return state._replace(highlight=colour if value else "")
        case b"cbpat":
            return state._replace(shading=colour or WHITE)
        case b"dropcapt":
            return state._replace(is_drop_cap=bool(value))
        case b"v":
            look = look._replace(is_hidden=bool(value))
        case b"super" | b"sub" | b"nosupersub":
            look = look._replace(rise={b"super": 1, b"sub": -1}.get(command, 0) * bool(value))
        case b"up" | b"dn":
            look = look._replace(rise=(1 if command == b"up" else -1) * (value >= MIN_RISE))
        case b"f":
            look = look._replace(font=fonts.get(value, ""))
        case b"fs":
            look = look._replace(points=value / 2)
        case b"cf":
            look = look._replace(colour=colour)
        case _:
            look = look._replace(backdrop=colour or WHITE)
    return state._replace(look=look)


def _field(group: bytes) -> str:
    """What a field shows, if it stores no result."""
    instruction, _, result = group.partition(b"\\fldrslt")
    if _words(result).strip():
        return ""
    settings = {name: int(value) for name, value in re.findall(rb"\\ff(\w*res)(\d{1,3})", group)}
    at = settings.get(b"res", DEFAULT_CHOICE)
    at = settings.get(b"defres", 0) if at == DEFAULT_CHOICE else at
    if b"FORMCHECKBOX" in instruction:
        return tick_box(bool(at)) if settings else " (a tick box, whose state is not stored) "
    if b"FORMDROPDOWN" in instruction:
        return choice([_words(entry) for entry in re.findall(rb"\\ffl ([^{}]*)", group)], at)
    return field_text(_words(instruction))


def _words(rtf: bytes) -> str:
    return "".join(_decoded(token[1]) for token in _TOKEN.finditer(rtf) if token[1])


def _decoded(text: bytes) -> str:
    """Only for symbols and fields. anydoc knows the code pages of all other text."""
    return "".join(
        chr(int(code) % 0x10000 if code else int(byte, 16) if byte else plain[0])
        for code, byte, plain in _CHARACTER.findall(text)
    )


def _encoded(text: str) -> bytes:
    units = memoryview(text.encode("utf-16-le", "surrogatepass")).cast("h")
    return b"{\\uc1 %b}" % b"".join(b"\\u%d?" % unit for unit in units)
