"""Gives a workbook's formulas their values, which the libraries that write workbooks leave out.

Only the stored values change. A formula that we doubt gets none, nor does any that depends on it.
"""

from __future__ import annotations

import html
import io
import posixpath
import re
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from ..machine.machine import Machine
from ..refusal import RefusalError, refusing
from .formula_names import Table, behind_names, spelled_out
from .formula_ranges import column_letters, column_number, with_full_sum_ranges

MAX_WORKBOOK_BYTES = 40 << 20  # unpacked
_MAX_SCANNED_BYTES = 256 << 20
_MAX_LISTED = 6
_PROBE_SHIFT = 12 * 26**2  # Probes go this many columns to the right of their cells.
_WRONG_TYPE = "it gives #VALUE!, as Excel will unless it can read the text as a number"
_NO_TIME = "there was not enough time to calculate them (timeout_s)"
_LONG_NUMBER = re.compile(r"(?=\d*\.\d)[1-9][\d.]{16}|\.0*[1-9]\d{15}")  # over 15 digits
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")
_WITHOUT_VALUE = re.compile(rb"</f>(?:</c>|<v\s*/>|<v></v>)")


class _Place(NamedTuple):
    sheet: str
    cell: str

    @property
    def address(self) -> str:
        return "'{}'!{}".format(self.sheet.replace("'", "''"), self.cell)

    @property
    def position(self) -> tuple[int, int]:
        letters = self.cell.rstrip("0123456789")
        return int(self.cell[len(letters) :]), column_number(letters)


def _shifted(cell: str) -> str:
    """Where a cell's probe goes."""
    row, column = _Place("", cell).position
    return f"{column_letters(column + _PROBE_SHIFT)}{row}"


def _table(tree: Any, sheet: str) -> Table:
    corners = [_Place(sheet, cell).position for cell in tree.get("ref").split(":")]
    (top, left), (bottom, right) = corners[0], corners[-1]
    headings = enumerate(tree.iter("{*}tableColumn"), left)
    letters = {heading.get("name").upper(): column_letters(at) for at, heading in headings}
    rows, columns = range(top, bottom + 1), range(left, right + 1)
    head, foot = int(tree.get("headerRowCount", 1)), int(tree.get("totalsRowCount", 0))
    body = range(top + head, bottom + 1 - foot)
    return Table(tree.get("displayName"), sheet, rows, body, columns, letters)


def workbook_calculate(
    machine: Machine, data: bytes, offset_s: int
) -> tuple[bytes | None, list[str]]:
    return calculate(data, machine.deadline, offset_s)


def calculate(data: bytes, deadline: float, offset_s: int) -> tuple[bytes | None, list[str]]:
    """The workbook with its values, or None if it needs or can get none; and what to report.

    `deadline` is on `time.monotonic()`. `offset_s` is local time's distance from UTC, for TODAY.
    """
    try:
        with refusing("the calculation failed"):
            parts = _parts_if_stale(data)
            return _Workbook(parts, deadline).calculate(offset_s) if parts else (None, [])
    except (RefusalError, MemoryError) as error:
        reason = str(error).rpartition("Unsupported feature: ")[2] or "there was too little memory"
        return None, [f"Its formulas read as empty or 0 until Excel saves it: {reason}."]


def _parts_if_stale(data: bytes) -> dict[str, bytes] | None:
    try:
        archive = ZipFile(io.BytesIO(data))
    except BadZipFile:
        return None
    size = sum(member.file_size for member in archive.infolist())
    if "xl/workbook.xml" not in archive.namelist() or size > _MAX_SCANNED_BYTES:
        return None
    parts = {name: archive.read(name) for name in archive.namelist()}
    sheets = [part for name, part in parts.items() if name.startswith("xl/worksheets/")]
    if not any(map(_FORMULA.search, sheets)):
        return None
    # XlsxWriter stores 0 for each formula, and this flag. Values that Excel stored are left alone.
    is_flagged = re.search(rb'fullCalcOnLoad="(1|true)"', parts["xl/workbook.xml"])
    has_placeholders = is_flagged and any(b"</f><v>0</v>" in sheet for sheet in sheets)
    if not has_placeholders and not any(map(_WITHOUT_VALUE.search, sheets)):
        return None
    if sum(len(part) for name, part in parts.items() if name.endswith(".xml")) > MAX_WORKBOOK_BYTES:
        raise RefusalError(f"it is over {MAX_WORKBOOK_BYTES >> 20} MB once unpacked")
    return parts


def _parse(xml: bytes) -> Any:
    from lxml import etree

    return etree.fromstring(xml, etree.XMLParser(resolve_entities=False))


def _zip(parts: dict[str, bytes], trees: dict[str, Any]) -> bytes:
    from lxml import etree

    with ZipFile(file := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            if name in trees:
                part = etree.tostring(trees[name], encoding="UTF-8", standalone=True)
            archive.writestr(name, part)
    return file.getvalue()


class _Workbook:
    def __init__(self, parts: dict[str, bytes], deadline: float) -> None:
        self._parts, self._deadline = parts, deadline
        book = _parse(parts["xl/workbook.xml"])
        targets = {
            link.get("Id"): "xl/" + link.get("Target").removeprefix("/xl/")
            for link in _parse(parts["xl/_rels/workbook.xml.rels"])
        }
        sheets = {
            targets[link]: sheet.get("name")
            for sheet in book.iter("{*}sheet")
            for link in sheet.xpath("@*[local-name()='id']")
        }
        self._sheets = {path: name for path, name in sheets.items() if _FORMULA.search(parts[path])}
        self._names: dict[str, list[str]] = defaultdict(list)
        for name in book.iter("{*}definedName"):
            self._names[name.get("name").upper()].append(name.text or "0")
        self._range_names = {
            name for name, texts in self._names.items() if re.search(r"[:(\[{]", "".join(texts))
        }
        self._tables = {table.name.upper(): table for table in self._read_tables(sheets)}
        self._trees, self._cells = self._read_sheets(parts)

    def _read_sheets(self, parts: dict[str, bytes]) -> tuple[dict[str, Any], dict[_Place, Any]]:
        trees = {name: _parse(parts[name]) for name in self._sheets}
        cells = {
            _Place(self._sheets[name], formula.getparent().get("r")): formula.getparent()
            for name, tree in trees.items()
            for formula in tree.find("{*}sheetData").iter("{*}f")
        }
        return trees, cells

    def calculate(self, offset_s: int) -> tuple[bytes, list[str]]:
        import formualizer

        from .formula_joins import with_plain_ranges
        from .formula_probes import ROUNDING, probe_for, reason_from

        # The engine is given other formulas for some cells, and these are put back at the end.
        written = {place: formula.text for place, formula, _ in self._formulas()}
        self._spell_out_tables()
        for _, formula, _ in self._formulas():
            formula.text = formula.text and with_full_sum_ranges(with_plain_ranges(formula.text))
        accents = self._accents()
        doubts = self._doubt_formulas(has_accents=bool(accents))
        for place in doubts:  # so that the engine neither refuses the file nor spills into it
            formula = self._cells[place].find("{*}f")
            formula.text = formula.text and "NA()"
        probes = {
            place: probe
            for place, _, text in self._formulas()
            if place not in doubts and (probe := probe_for(text, accents))
        }
        engine = self._rehearsed(probes)
        if self._make_zeros_exact(engine):
            engine = self._rehearsed(probes)
        for place in probes:
            found = engine.get_value(place.sheet, *_Place("", _shifted(place.cell)).position)
            if reason := reason_from(found):
                doubts[place] = reason
        result = formualizer.recalculate_xlsx_bytes(
            _zip(self._parts, self._trees),
            deterministic_timestamp_utc=datetime.now(UTC),
            deterministic_timezone=offset_s,
        )
        with ZipFile(io.BytesIO(result["bytes"])) as archive:
            parts = {name: archive.read(name) for name in archive.namelist()}
        trees, cells = self._read_sheets(parts)
        for place, cell in cells.items():
            if cell.find("{*}f").get("t") != self._cells[place].find("{*}f").get("t"):
                raise RefusalError(
                    f"{self._name(place)} gives several values; make it an array formula"
                )
            if cell.get("t") == "str" and _LONG_NUMBER.search(cell.findtext("{*}v") or ""):
                doubts[place] = ROUNDING
            elif cell.get("t") == "e" and cell.findtext("{*}v") == "#VALUE!":
                doubts.setdefault(place, _WRONG_TYPE)
        withheld = self._with_dependents(engine, doubts)
        for place in withheld:
            _withhold(cells[place], self._cells[place])
        for place, text in written.items():
            cells[place].find("{*}f").text = text
        return _zip(parts, trees), list(self._report(cells, doubts, withheld))

    def _formulas(self) -> Iterator[tuple[_Place, Any, str]]:
        """Each `<f>` with its text, which in a shared formula is that of the group's first cell."""
        texts: dict[tuple[str, str | None], str] = {}
        for place, cell in self._cells.items():
            self._check_time()
            formula = cell.find("{*}f")
            group = place.sheet, formula.get("si")
            texts[group] = formula.text or texts.get(group, "")
            yield place, formula, texts[group]

    def _read_tables(self, sheets: dict[str, str]) -> Iterator[Table]:
        for path, sheet in sheets.items():
            folder, file = posixpath.split(path)
            for link in _parse(self._parts.get(f"{folder}/_rels/{file}.rels", b"<none/>")):
                if link.get("Type").endswith("/table"):
                    target = posixpath.normpath(posixpath.join("/", folder, link.get("Target")))
                    yield _table(_parse(self._parts[target[1:]]), sheet)

    def _spell_out_tables(self) -> None:
        for place, formula, text in self._formulas() if self._tables else ():
            if formula.text:
                row, column = place.position
                holders = (
                    table.name
                    for table in self._tables.values()
                    if table.sheet == place.sheet and row in table.rows and column in table.columns
                )
                own_table = next(holders, "")
                formula.text = spelled_out(text, place.sheet, row, own_table, self._tables)

    def _doubt_formulas(self, *, has_accents: bool) -> dict[_Place, str]:
        from .formula_joins import hides_cells
        from .formulas import HIDDEN_CELLS, find_doubt, shape_of

        @cache
        def doubt_of(shape: str, is_array: bool) -> str | None:
            return find_doubt(shape, self._range_names, is_array=is_array, has_accents=has_accents)

        doubts = {}
        for place, formula, text in self._formulas():
            if doubt := doubt_of(shape_of(text)[0], formula.get("t") == "array"):
                doubts[place] = doubt
            elif hides_cells(text):
                doubts[place] = HIDDEN_CELLS
        return doubts

    def _accents(self) -> str:
        """The letters beyond ASCII that have a case."""
        names = [name for name in self._parts if re.match(r"xl/(worksheets/\w+\.|sharedStr)", name)]
        letters = set().union(*(html.unescape(self._parts[name].decode()) for name in names))
        return "".join(sorted(it for it in letters if not it.isascii() and it.swapcase() != it))

    def _make_zeros_exact(self, engine: Any) -> bool:
        """Rewrite the sums if one may have cancelled, and tell whether it did."""
        from .formula_sums import LARGEST_REMAINDER, with_exact_zero

        def may_have_cancelled(place: _Place, text: str) -> bool:
            value = engine.get_value(place.sheet, *place.position)
            is_tiny = isinstance(value, float) and 0 < abs(value) < LARGEST_REMAINDER
            return is_tiny and with_exact_zero(text) != text

        if not any(may_have_cancelled(place, text) for place, _, text in self._formulas()):
            return False
        for _, formula, _ in self._formulas():  # All of them, since one zero can lead to the next.
            formula.text = formula.text and with_exact_zero(formula.text)
        return True

    def _engine(self) -> Any:
        import formualizer

        engine = formualizer.load_workbook_bytes(_zip(self._parts, self._trees))
        # This makes the graph and calculates nothing. Made in batches, it takes quadratic time.
        engine.get_eval_plan([])
        return engine

    def _rehearsed(self, probes: dict[_Place, str]) -> Any:
        """An engine that has calculated the workbook and its probes."""
        twins = [self._add_probe(place, probe) for place, probe in probes.items()]
        engine = self._engine()
        for twin in twins:
            twin.getparent().remove(twin)
        self._rehearse(engine)
        return engine

    def _add_probe(self, place: _Place, probe: str) -> Any:
        """It goes in through the XML, since the engine takes quadratic time to be given many."""
        cell = self._cells[place]
        formula = cell.find("{*}f")
        twin = cell.makeelement(cell.tag, r=_shifted(place.cell))
        twin.append(test := cell.makeelement(formula.tag))
        test.text = formula.text and probe
        if formula.get("t") == "shared":
            test.attrib.update({"t": "shared", "si": str(int(formula.get("si")) + (1 << 20))})
            if span := formula.get("ref"):
                test.set("ref", ":".join(map(_shifted, span.split(":"))))
        cell.getparent().append(twin)
        return twin

    def _rehearse(self, engine: Any) -> None:
        """Calculate where it can be stopped, which the run that writes the file cannot be."""
        seconds = (self._deadline - time.monotonic()) / 3
        ends = time.monotonic() + seconds
        cells = [(place.sheet, *place.position) for place in self._cells]
        with _cancelled_after(engine, seconds):
            # The engine may not heed a cancellation for minutes. So it gets ever larger batches,
            # each only if the last one's pace would finish it in time.
            done, size = 0, 4
            while done < len(cells):
                began = time.monotonic()
                engine.evaluate_cells(cells[done : done + size])
                growth = len(cells[done + size : done + 3 * size]) / size
                done, size = done + size, 2 * size
                if time.monotonic() + growth * (time.monotonic() - began) > ends:
                    raise RefusalError(_NO_TIME)
            engine.evaluate_all()
        for place in self._cells:
            value = engine.get_value(place.sheet, *place.position)
            if isinstance(value, dict) and value.get("kind") == "Circ":
                raise RefusalError(f"{self._name(place)} is part of a circular reference")
        self._check_time()

    def _expose_names(self) -> bool:
        """The engine lists no dependents through a name, so add what each stands for.

        This spoils the formulas for anything but tracing. Tells whether it changed any.
        """
        changed = False
        for _, formula, text in self._formulas() if self._names else ():
            if formula.text and (behind := behind_names(text, self._names)):
                formula.text, changed = "+".join(f"({part})" for part in (text, *behind)), True
        return changed

    def _with_dependents(self, engine: Any, doubts: dict[_Place, str]) -> set[_Place]:
        from .formulas import has_moving_references

        if not doubts:
            return set()
        if self._expose_names():
            engine = self._engine()
        moving = {place for place, _, text in self._formulas() if has_moving_references(text)}
        found = doubts.keys() | moving
        pending = list(found)
        while pending:
            self._check_time()
            place = pending.pop()
            span = self._cells[place].find("{*}f")
            if span.get("t") == "array" and ":" in span.get("ref", ""):
                raise RefusalError(f"the array in {self._name(place)} cannot be calculated here")
            report = engine.dependents(place.address, max_results=1 << 24, max_work=1 << 30)
            for dependent in report.to_dict()["dependents"]:
                sheet, _, cell = dependent["cell"].rpartition("!")
                other = _Place(sheet[1:-1].replace("''", "'") if sheet[0] == "'" else sheet, cell)
                if other in self._cells and other not in found:
                    found.add(other)
                    pending.append(other)
        return found

    def _report(
        self, cells: dict[_Place, Any], doubts: dict[_Place, str], withheld: set[_Place]
    ) -> Iterator[str]:
        errors, reasons = defaultdict(list), defaultdict(list)
        for place, cell in cells.items():
            if place in doubts:
                reasons[doubts[place]].append(place)
            elif place not in withheld and cell.get("t") == "e":
                errors[cell.findtext("{*}v")].append(place)
        for error, places in errors.items():
            yield f"{error} in {self._list(places)}."
        for reason, places in list(reasons.items())[:_MAX_LISTED]:
            yield f"No value is stored for {self._list(places)}: {reason}."
        if others := len(withheld) - sum(map(len, list(reasons.values())[:_MAX_LISTED])):
            yield f"{others:,} more that may depend on those have none either."

    def _name(self, place: _Place) -> str:
        return f"{place.sheet}!{place.cell}"

    def _list(self, places: Sequence[_Place]) -> str:
        more = f" and {len(places) - _MAX_LISTED:,} more" if len(places) > _MAX_LISTED else ""
        return ", ".join(map(self._name, places[:_MAX_LISTED])) + more

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise RefusalError(_NO_TIME)


@contextmanager
def _cancelled_after(engine: Any, seconds: float) -> Iterator[None]:
    done, ends = threading.Event(), time.monotonic() + seconds

    def cancel() -> None:
        done.wait(seconds)
        while not done.wait(0.05):  # The engine forgets a request that comes before it starts.
            engine.cancel()

    threading.Thread(target=cancel, daemon=True).start()
    try:
        yield
    finally:
        done.set()
        if time.monotonic() >= ends:
            raise RefusalError(_NO_TIME)


def _withhold(cell: Any, original: Any) -> None:
    """Put the formula back, with no value but one that its author gave. XlsxWriter's 0 is not."""
    cell.attrib.pop("t", None)
    cell[:] = [original.find("{*}f")]
    if original.findtext("{*}v") not in (None, "", "0"):
        cell.append(original.find("{*}v"))
        if kind := original.get("t"):
            cell.set("t", kind)
