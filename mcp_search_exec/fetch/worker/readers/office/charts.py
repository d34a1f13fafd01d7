"""Charts as tables, and the text of drawings, in Word, PowerPoint and Excel files."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..writing import write_table
from .marks import as_description
from .number_formats import write_stored
from .package import Element, attribute, child, descendants, number, tag_of, text_of

Points = dict[int, str]  # by position. A chart stores nothing for a gap.


class _Series(NamedTuple):
    name: str
    labels: list[Points]  # the categories, outermost group first, or the x values
    columns: dict[str, Points]  # the values, by what is added to the name


def write_chart(chart: Element, *, with_values: bool = True) -> str:
    """The chart's titles, then its stored values or else the cells that it is drawn from."""
    titles = [
        f"{'Axis' if tag_of(parent).lower().endswith(('ax', 'axis')) else 'Chart'}: {text}"
        for title in descendants(chart, "title")
        if (text := _label(title)) and (parent := title.getparent()) is not None
    ]
    tables = list(_tables(list(_all_series(chart)))) if with_values else []
    if not tables and (cells := references(chart)):
        tables = [f"A chart of {', '.join(cells)}."]
    labels = [_label(label) for label in descendants(chart, "dLbl")]
    if typed := [label for label in labels if label and not label.startswith("[")]:
        tables.append(f"Labels: {'; '.join(typed)}")
    return "\n\n".join([*titles, *tables])


def references(chart: Element) -> list[str]:
    return list(dict.fromkeys(text_of(cells).replace("$", "") for cells in descendants(chart, "f")))


def paragraphs_of(drawing: Element) -> list[str]:
    texts = (
        "".join(piece.text or " " for piece in descendants(paragraph, "t", "br")).strip()
        + " (a formula, without its fractions and powers)" * bool(descendants(paragraph, "oMath"))
        for paragraph in descendants(drawing, "p")
    )
    return [text for text in texts if text]


def mark_descriptions(root: Element) -> None:
    for about in descendants(root, "docPr", "cNvPr"):
        for name in {"descr", "title"}.intersection(about.attrib):
            about.set(name, as_description(about.get(name, "")))


def _label(element: Element | None) -> str:
    if element is None:
        return ""
    texts = paragraphs_of(element) or map(text_of, descendants(element, "v"))
    return " ".join(" ".join(texts).split())


def _all_series(chart: Element) -> Iterator[_Series]:
    is_1904 = attribute(child(chart, "date1904"), "val") in ("1", "true")

    def points(data: Element | None) -> Points:
        if data is None:
            return {}
        code = "".join(map(text_of, descendants(data, "formatCode"))) or data.get("formatCode", "")
        is_text = bool(descendants(data, "strCache", "strLit")) or not code
        found = {}
        for point in descendants(data, "pt"):
            text = " ".join(text_of(point).split())
            written = text if is_text else write_stored(text, code, is_1904)
            found[int(number(point.get("idx")))] = written
        return found

    def levels(data: Element | None) -> list[Points]:
        groups = [] if data is None else descendants(data, "lvl")
        return [points(level) for level in reversed(groups)] or [points(data)]

    for at, series in enumerate(descendants(chart, "ser"), 1):
        parts = {tag_of(part): part for part in series}
        columns = {"": points(parts.get("val", parts.get("yVal")))}
        if "bubbleSize" in parts:
            columns[" (size)"] = points(parts["bubbleSize"])
        name = _label(parts.get("tx")) or f"Series {at}"
        yield _Series(name, levels(parts.get("cat", parts.get("xVal"))), columns)
    # Waterfalls, treemaps and the other charts added in 2016 keep their data apart.
    stored = {data.get("id"): data for data in descendants(chart, "data")}
    for at, series in enumerate(descendants(chart, "series"), 1):
        if (data := stored.get(attribute(child(series, "dataId"), "val"))) is not None:
            name = _label(child(series, "tx")) or f"Series {at}"
            values = points(child(data, "numDim", "lvl"))
            yield _Series(name, levels(child(data, "strDim")), {"": values})


def _tables(all_series: list[_Series]) -> Iterator[str]:
    """Series with the same labels share a table."""
    groups: dict[str, list[_Series]] = {}
    for series in all_series:
        is_labelled = any(series.labels) or not groups
        groups.setdefault(repr(series.labels) if is_labelled else next(iter(groups)), []).append(
            series
        )
    for group in groups.values():
        labels = group[0].labels
        columns = [(s.name + suffix, column) for s in group for suffix, column in s.columns.items()]
        if not any(column for _, column in columns):
            continue
        rows = [[""] * len(labels) + [name for name, _ in columns]]
        outer = [""] * (len(labels) - 1)
        for at in sorted(set().union(*labels, *(column for _, column in columns))):
            # A group is named only at its first member.
            outer = [level.get(at, last) for level, last in zip(labels, outer, strict=False)]
            rows.append([*outer, labels[-1].get(at, ""), *(c.get(at, "") for _, c in columns)])
        yield write_table(rows)


def sheets_of(chart: Element) -> set[str]:
    """The names of the sheets that the chart is drawn from."""
    named = (re.match(r"\(?'?(.*?)'?!", cells) for cells in references(chart))
    return {found[1].replace("''", "'") for found in named if found}
