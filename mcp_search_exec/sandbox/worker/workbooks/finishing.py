"""Does for a workbook what Excel would have done before saving it, and libraries do not.

It repairs the formulas that the code wrote, calculates them, and fills in its charts' values.
"""

from __future__ import annotations

import gc
import io
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

from ..machine.machine import Machine
from ..refusal import RefusalError, refusing
from .calculation import Calculation, Results
from .charts import CHART_PART, Charts
from .engines.requests import Ask
from .repair import Origins, Repaired, repair
from .storing import packed, store
from .workbook import MAIN_PART, Error, Place, Workbook

MAX_WORKBOOK_BYTES = 40 << 20  # of XML, unpacked
_MAX_SCANNED_BYTES = 256 << 20
_MAX_CELLS_LISTED, _MAX_REASONS = 4, 3
_SHARE_LEFT_TO_CODE = 0.2  # of its time, when it reads a workbook that is slow to calculate
_DAY_S = 86_400
_STORING_S = 1.5  # past the deadline, to save what is known by then
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")
_RECALCULATE = re.compile(rb'fullCalcOnLoad="(1|true)"')
_WITHOUT_VALUE = re.compile(rb"</(?:\w+:)?f>\s*(?:</|<(?:\w+:)?v\s*/>|<v></v>)")
# As `Workbook.has_placeholder`, for a file that is not parsed
_PLACEHOLDER = re.compile(rb'(<c r="\w+"(?: (?:s|cm)="\d+")*><f[^<]*</f>)<v>0</v>')


class Finished(NamedTuple):
    data: bytes | None = None  # None if the file stays as it is
    remarks: Sequence[str] = ()
    repairs: str = ""  # the cells whose formulas were repaired, as a list in words


def workbook_saved(machine: Machine, authored: bytes, spilling: bytes, outdated: bytes) -> None:
    """A library has saved these formulas; see `Origins`. NUL stands between them."""
    for known, texts in zip(machine.saved_formulas, (authored, spilling, outdated), strict=True):
        if sum(map(len, known)) + len(texts) <= MAX_WORKBOOK_BYTES:
            known.update(filter(None, texts.decode(errors="replace").split("\0")))


def workbook_for_reading(
    machine: Machine, data: bytes, offset_s: int
) -> tuple[bytes | None, list[str]]:
    """The workbook with its values, or None if it stays as it is; and what to report."""
    now = datetime.now(UTC) + timedelta(seconds=max(-_DAY_S, min(offset_s, _DAY_S)))
    if machine.ask_engines is None:
        raise RefusalError("No workbook can be calculated between calls.")
    deadline = machine.deadline - (machine.deadline - time.monotonic()) * _SHARE_LEFT_TO_CODE
    finished = finish(data, Origins(*machine.saved_formulas), now, machine.ask_engines, deadline)
    return finished.data, list(finished.remarks)


def finish(data: bytes, origins: Origins, now: datetime, ask: Ask, deadline: float) -> Finished:
    """`now` is the local time, and `deadline` is on `time.monotonic()`."""
    parts: dict[str, bytes] = {}
    is_stale = False
    try:
        with refusing("it could not be read"), _collector_paused():
            parts = _unpacked(data)
            sheets = [part for name, part in parts.items() if name.startswith("xl/worksheets/")]
            # Without a library's mark, the values are Excel's own.
            main = parts.get(MAIN_PART, b"")
            is_flagged = bool(_RECALCULATE.search(main)) or b"calcPr" not in main
            is_stale = any(
                _FORMULA.search(sheet)
                and (
                    _WITHOUT_VALUE.search(sheet)
                    or (is_flagged and (any(origins) or _PLACEHOLDER.search(sheet)))
                )
                for sheet in sheets
            )
            if not (is_stale or (is_flagged and any(map(CHART_PART.fullmatch, parts)))):
                return Finished()
            size = sum(len(part) for name, part in parts.items() if name.endswith(".xml"))
            if size > MAX_WORKBOOK_BYTES:
                raise RefusalError(f"it is over {MAX_WORKBOOK_BYTES >> 20} MB once unpacked")
            book = Workbook(dict(parts), deadline)
            remarks, repairs = _calculate(book, origins, now, ask) if is_stale else ([], "")
            book.deadline = deadline + _STORING_S
            Charts(book).refresh()
            return Finished(
                packed(book.parts, book.trees) if book.trees else None, remarks, repairs
            )
    except (RefusalError, MemoryError) as error:
        if not is_stale:
            return Finished()
        cleared = {name: _PLACEHOLDER.sub(rb"\1", part) for name, part in parts.items()}
        return Finished(packed(cleared, {}) if cleared != parts else None, [_no_values(error)])


@contextmanager
def _collector_paused() -> Iterator[None]:
    """It would go through every cell again and again, and find no garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _unpacked(data: bytes) -> dict[str, bytes]:
    try:
        archive = ZipFile(io.BytesIO(data))
    except BadZipFile:
        return {}
    size = sum(member.file_size for member in archive.infolist())
    if MAIN_PART not in archive.namelist() or size > _MAX_SCANNED_BYTES:
        return {}
    return {name: archive.read(name) for name in archive.namelist()}


def _calculate(book: Workbook, origins: Origins, now: datetime, ask: Ask) -> tuple[list[str], str]:
    repaired, results = Repaired(), Results()
    try:
        repaired = repair(book, origins, ask)
        results = Calculation(book, repaired, now, ask).run()
        remarks = list(_remarks(book, results))
    except RefusalError as error:
        if time.monotonic() > book.deadline + _STORING_S:
            raise
        remarks = [_no_values(error)]
    store(book, results, origins.outdated)
    return remarks, _list(book, repaired.changed)


def _no_values(error: Exception) -> str:
    reason = str(error) or "there was too little memory"
    return f"Its formulas have no values until Excel saves it: {reason}."


def _remarks(book: Workbook, results: Results) -> Iterator[str]:
    """Counts come first, since the end of a long note is cut off."""
    errors, reasons = defaultdict(list), defaultdict(list)
    for place, reason in results.doubts.items():
        reasons[reason].append(place)
    for place, value in results.values.items():
        if isinstance(value, Error):
            errors[value.code].append(place)
    if not results.is_checked:
        yield "Its values are unchecked, as only one formula engine is installed on this machine."
    if results.dependants or len(reasons) > _MAX_REASONS:
        total, count = len(results.doubts) + len(results.dependants), len(results.dependants)
        through = f", {count:,} of them only through cells that they depend on" * bool(count)
        yield f"{total:,} of its {len(book.formulas):,} formulas have no value{through}."
    for code, places in errors.items():
        yield f"{code} in {_list(book, places)}."
    for reason, places in list(reasons.items())[:_MAX_REASONS]:
        yield f"No value is stored for {_list(book, places)}: {reason}."
    if others := [place for places in list(reasons.values())[_MAX_REASONS:] for place in places]:
        yield f"Nor for {_list(book, others)}, for other reasons."


def _list(book: Workbook, places: Sequence[Place]) -> str:
    more = len(places) - _MAX_CELLS_LISTED
    listed = ", ".join(map(book.name_of, places[:_MAX_CELLS_LISTED]))
    return f"{listed} and {more:,} more" if more > 0 else listed
