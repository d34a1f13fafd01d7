"""Writes a page as Markdown: PDFium's words, in the order and blocks that liteparse finds.

liteparse's own text is not used, since it can merge rows, repeat cells and drop words. Its blocks
are held against the places of PDFium's words, and each word is written exactly once.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from liteparse import LiteParse

from ..writing import write_code, write_table
from .aligned import aligned_tables
from .columns import adjoins, find_gutters, in_columns
from .geometry import BREAK, Box, Line, Word, around, is_number, join_wrapped, lines_of, spell_line
from .ruled import Cell, Table, ruled_tables
from .runs import is_prose, is_typewritten, runs_of, wraps
from .text import tidy

_BULLET = re.compile(r"^[•◦▪■●○‣·➢❖◆\ue000-\uf8ff] ")
_LEADER = re.compile(r"(?: ?[.…·]){4,}+")
_HEADING = re.compile(r"([\w.]{1,12}\t)?(?=.*[^\W\d]{2})[^\t=…]{2,150}(?<![.,;。])")
_BETWEEN_ITEMS = re.compile(r"^(- .*)\n\n(?=- )", re.MULTILINE)
_MIN_HEADING_SIZE = 1.18
_MAX_STRAY = 0.4


@dataclass(eq=False)
class Block:
    box: Box
    kind: str = "paragraph"
    level: int = 1


@dataclass(frozen=True)
class Layout:
    blocks: Sequence[Block]  # in reading order
    rules: Sequence[Box]


def find_layouts(body: bytes, tilts: Mapping[int, int]) -> dict[int, Layout]:
    """`tilts` has each page's number, and the degrees clockwise by which its text is turned."""
    parser = LiteParse(
        ocr_enabled=False,
        quiet=True,
        num_workers=1,
        output_format="markdown",
        target_pages=",".join(map(str, tilts)),
        max_pages=max(tilts),
        page_orientation_corrections=[(page, tilt) for page, tilt in tilts.items() if tilt],
        continue_on_page_error=True,
        keep_headers_footers=True,
        preserve_very_small_text=True,
        extract_links=False,
        extract_blocks=True,
        extract_vector_graphics=True,
    )
    layouts = {}
    for page in parser.parse(body).pages:
        blocks = [
            Block(Box(at.x, at.y, at.x + at.width, at.y + at.height), block.kind, block.level or 1)
            for block in page.blocks or ()
            if (at := block.bbox) and block.kind not in ("rule", "figure")
        ]
        rules = [
            Box(min(at.x1, at.x2), min(at.y1, at.y2), max(at.x1, at.x2), max(at.y1, at.y2))
            for at in (page.vector_graphics.lines if page.vector_graphics else ())
        ]
        layouts[page.page_num] = Layout(blocks, rules)
    return layouts


def write_page(words: Sequence[Word], layout: Layout) -> str | None:
    """None if the layout does not fit the words."""
    homes, stray = _place(words, layout.blocks)
    tables = list(ruled_tables(layout.rules, words))
    blocks = _part_columns(layout.blocks, homes)
    taken = [around(_words_in(table)) for table in tables]
    loose: list[Word] = []
    for _, lines in _paragraphs(homes, tables):
        held = [word for line in lines for word in line]
        is_code = is_typewritten(held) and sum(is_number(w.text) for w in held) < 0.3 * len(held)
        if is_code or is_prose(lines):
            taken.append(around(held))
        else:
            loose += (word for word in held if word in homes)  # not the copies of turned words
    tables += aligned_tables(loose, layout.rules, taken)
    stray -= {word for table in tables for word in _words_in(table)}
    if len(stray) > max(_MAX_STRAY * len(words), 20):
        return None

    rank = {block: at for at, block in enumerate(blocks)}
    usual_height = median(word.height for word in words)
    parts: list[tuple[int, float, Block | None, Table]] = [
        (rank.get(block, 0), lines[0][0].top, block, [lines])
        for block, lines in _paragraphs(homes, tables)
    ]
    for table in tables:
        first = min(rank.get(homes[word], 0) for word in _words_in(table))
        parts.append((first, around(_words_in(table)).top, None, table))
    parts.sort(key=lambda part: part[:2])
    text = "\n\n".join(
        _write_block(block, content[0], usual_height) if block else _write_table(content)
        for _, _, block, content in parts
    )
    return _BETWEEN_ITEMS.sub(r"\1\n", text.replace("\n```\n\n```\n", "\n\n"))


def _words_in(table: Table) -> Iterator[Word]:
    return (word for row in table for cell in row for word in cell)


def _place(words: Sequence[Word], blocks: Sequence[Block]) -> tuple[dict[Word, Block], set[Word]]:
    """Each word's block, and the words that lie in none and so go with the nearest."""
    blocks = sorted(blocks, key=lambda block: block.box.width * block.box.height)
    blocks = blocks or [Block(Box(0, 0, 0, 0))]
    homes: dict[Word, Block] = {}
    stray: set[Word] = set()
    level_with: dict[int, list[Block]] = {}
    for phrase in _phrases(words):
        box = phrase[(len(phrase) - 1) // 2]
        y = round(box.y)
        if y not in level_with:
            level_with[y] = [b for b in blocks if b.box.top - 3 <= y <= b.box.bottom + 3]
        home = next((block for block in level_with[y] if block.box.holds(box, 2)), None)
        if not home:
            stray.update(word for word in phrase if not word.upright)
            home = min(blocks, key=lambda block: _distance(block.box, box))
        homes.update(dict.fromkeys(phrase, home))
    return homes, stray


def _part_columns(blocks: Sequence[Block], homes: dict[Word, Block]) -> list[Block]:
    """The blocks in order, with any that lie across columns replaced, also in `homes`."""
    members: dict[Block, list[Word]] = {block: [] for block in blocks}
    for word, block in homes.items():
        if block in members and block.kind != "table" and not word.upright:
            members[block].append(word)
    parted: list[Block] = []
    for at, block in enumerate(blocks):
        words = members[block]
        if not words or not (gutters := find_gutters(words)):
            parted.append(block)
            continue
        for neighbours in (reversed(blocks[:at]), blocks[at + 1 :]):
            for other in neighbours:
                is_text = other.kind != "heading" and members[other]
                if not is_text or not adjoins(members[other], words, gutters):
                    break
                words, members[other] = words + members[other], []
        members[block] = []
        for column in in_columns(words, gutters):
            parted.append(Block(around(column)))
            homes.update(dict.fromkeys(column, parted[-1]))
    return parted


def _phrases(words: Sequence[Word]) -> list[list[Word]]:
    """Words that are drawn in a row, a space apart, stay together. So do a label and its value."""
    words = sorted(words, key=lambda word: word.index)
    phrases = [[words[0]]]
    for before, word in pairwise(words):
        is_next = before.shares_y(word) and -1 < word.left - before.right < 0.7 * word.height
        if not is_next and word.index != before.index:
            phrases.append([])
        phrases[-1].append(word)
    return phrases


def _distance(box: Box, word: Word) -> float:
    """A step up or down counts for more, so that a word stays with its line."""
    across = max(box.left - word.x, word.x - box.right, 0)
    return across + 10 * max(box.top - word.y, word.y - box.bottom, 0)


def _paragraphs(
    homes: Mapping[Word, Block], tables: Sequence[Table]
) -> Iterator[tuple[Block, list[Line]]]:
    """Each block's lines that are in no table, parted where they are further apart than most."""
    tabled = {word for table in tables for word in _words_in(table)}
    members: dict[tuple[Block, bool], list[Word]] = defaultdict(list)
    for word, block in homes.items():
        if word not in tabled:
            members[block, bool(word.upright)].append(word)
    for (block, _), words in members.items():
        lines = lines_of(words)
        steps = [below[0].baseline - above[0].baseline for above, below in pairwise(lines)]
        height = median(line[0].height for line in lines)
        most = min(max(median(steps or [0]), 1.2 * height) + 0.3 * height, 3 * height)
        starts = [at for at, step in enumerate(steps, 1) if step > most]
        for start, end in pairwise([0, *starts, len(lines)]):
            yield block, lines[start:end]


def _write_table(table: Table) -> str:
    columns = [
        lines_of(word for cell in column for word in cell) for column in zip(*table, strict=True)
    ]
    columns = [column for column in columns if column]
    if len(table) > 1 and all(map(is_prose, columns)) and _flows(table):
        return "\n\n".join(map(_write_text, columns))
    return write_table([[_write_cell(cell) for cell in row] for row in table])


def _flows(table: Table) -> bool:
    """Whether sentences run on from row to row, as they do in the columns of a newspaper."""
    starts = [line[0].text for row in table for cell in row for line in lines_of(cell)]
    firsts = [lines_of(cell)[0][0].text for row in table for cell in row if cell]
    return len(firsts) == len(starts) or sum(text[0].islower() for text in firsts) > len(firsts) / 3


def _write_cell(cell: Cell) -> str:
    text = join_wrapped(map(spell_line, lines_of(cell)))
    return _LEADER.sub("", text).strip() or text[:3]


def _write_block(block: Block, lines: list[Line], usual_height: float) -> str:
    words = [word for line in lines for word in line]
    is_large = min(word.height for word in words) > _MIN_HEADING_SIZE * usual_height
    text = _write_text(lines)
    if (block.kind == "heading" or is_large) and _HEADING.fullmatch(text):
        # Two levels down, to stand under the page's own heading.
        level = block.level + 2 if block.kind == "heading" else 4
        return f"{'#' * min(level, 6)} {' '.join(text.split())}"
    return _write_code(lines) if is_typewritten(words) and not is_prose(lines) else text


def _unstacked(lines: list[Line]) -> list[Line]:
    """A formula's parts stand above each other, and read better in the order of their drawing."""
    boxes = [around(line) for line in lines]
    stacked = sum(above.bottom > below.y for above, below in pairwise(boxes))
    if not stacked or not any("=" in word.text for line in lines for word in line):
        return lines
    words = sorted((word for line in lines for word in line), key=lambda word: word.index)
    drawn = [[words[0]]]
    for before, word in pairwise(words):
        if word.left < before.left - 4 * word.height:
            drawn.append([])
        drawn[-1].append(word)
    return drawn


def _write_text(lines: list[Line]) -> str:
    """Lines that wrap are joined. A tab marks a wide gap, or two numbers would read as one."""
    lines = _unstacked(lines)
    right = max(line[-1].right for line in lines)
    is_running = is_prose(lines)
    texts = [
        spell_line(line) if is_running else "\t".join(map(spell_line, runs_of(line)))
        for line in lines
    ]
    joined = [texts[0]]
    for (above, line), (before, text) in zip(pairwise(lines), pairwise(texts), strict=True):
        is_long = around(above).width > 10 * above[0].height or text[0].islower()
        stands_alone = "\t" in before + text or _LEADER.search(before) or _BULLET.match(text)
        if before.endswith(BREAK) or (is_long and wraps(above, line, right) and not stands_alone):
            joined[-1] = join_wrapped([joined[-1], text])
        else:
            joined.append(text)
    return tidy("\n".join(_BULLET.sub("- ", text) for text in joined))


def _write_code(lines: list[Line]) -> str:
    words = [word for line in lines for word in line]
    margin, pitch = around(words).left, median(w.width / len(w.text) for w in words) or 1
    texts = []
    for line in lines:
        text = ""
        for word in line:
            column = min(round((word.left - margin) / pitch), 200)
            text = (f"{text} " if text else "").ljust(column) + word.marked
        texts.append(text)
    return write_code("\n".join(texts))
