"""What is drawn on a page besides its text: pictures, thin lines and opaque rectangles."""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from ctypes import c_float, c_int
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import pypdfium2
from pypdfium2 import raw as pdfium

from .geometry import Box, Word
from .words import Frame

THIN_LINE = 3.0  # in points
_MAX_LINE_WIDTH = 10.0  # through the largest text
_MAX_OBJECTS = 20_000  # more than this is a map or a plot
_MAX_COVERS = 300
_MAX_DEPTH = 8
_RECTANGLE_SEGMENTS = (4, 5)


@dataclass
class Drawing:
    """An object is PDFium's handle for something drawn."""

    pictures: list[tuple[Any, Box]] = field(default_factory=list)
    lines: list[Box] = field(default_factory=list)  # level ones
    _shapes: list[tuple[int, Any, Box]] = field(default_factory=list)
    _texts: list[tuple[int, Any]] = field(default_factory=list)
    _count: int = 0

    @classmethod
    def of(cls, page: pypdfium2.PdfPage, frame: Frame) -> Drawing:
        drawing, handle = cls(), page.raw
        count = min(pdfium.FPDFPage_CountObjects(handle), _MAX_OBJECTS)
        drawing._add((pdfium.FPDFPage_GetObject(handle, at) for at in range(count)), frame, [])
        return drawing

    def texts_by_font(self) -> Iterable[list[Any]]:
        groups = defaultdict(list)
        for _, text in self._texts:
            groups[bytes(pdfium.FPDFTextObj_GetFont(text))].append(text)
        return groups.values()

    def covering(self, words: Sequence[Word], characters: pypdfium2.PdfTextPage) -> dict[Word, Any]:
        """The words over which an opaque rectangle is drawn later, each with its text object."""
        order = {bytes(text): at for at, text in self._texts} if self._shapes else {}
        level = sorted(words, key=attrgetter("baseline"))
        baselines = [word.baseline for word in level]
        covered = {}
        for at, shape, box in self._shapes[-_MAX_COVERS:]:
            for word in level[bisect(baselines, box.top) : bisect(baselines, box.bottom + 1)]:
                if box.left - 1 <= word.left and word.right <= box.right + 1 and box.holds(word):
                    text = pdfium.FPDFText_GetTextObject(characters, word.index)
                    if order.get(bytes(text), at) < at and _is_opaque(shape):
                        covered[word] = text
        return covered

    def _add(self, objects: Iterable[Any], frame: Frame, forms: list[pypdfium2.PdfMatrix]) -> None:
        left, bottom, right, top = edges = c_float(), c_float(), c_float(), c_float()
        for each in objects:
            self._count += 1
            if self._count > _MAX_OBJECTS:
                return
            kind = pdfium.FPDFPageObj_GetType(each)
            if kind == pdfium.FPDF_PAGEOBJ_TEXT:
                self._texts.append((self._count, each))
            elif kind == pdfium.FPDF_PAGEOBJ_FORM and len(forms) < _MAX_DEPTH:
                pdfium.FPDFPageObj_GetMatrix(each, matrix := pdfium.FS_MATRIX())
                count = pdfium.FPDFFormObj_CountObjects(each)
                inner = (pdfium.FPDFFormObj_GetObject(each, at) for at in range(count))
                self._add(inner, frame, [pypdfium2.PdfMatrix.from_raw(matrix), *forms])
            elif pdfium.FPDFPageObj_GetBounds(each, *edges):
                bounds = left.value, bottom.value, right.value, top.value
                for form in forms:
                    bounds = form.on_rect(*bounds)
                box = frame.between(*bounds)
                if kind == pdfium.FPDF_PAGEOBJ_IMAGE:
                    self.pictures.append((each, box))
                    continue
                if box.height > THIN_LINE:
                    self._shapes.append((self._count, each, box))
                if box.height < min(box.width, _MAX_LINE_WIDTH):
                    self.lines.append(box)


def _is_opaque(shape: Any) -> bool:
    pdfium.FPDFPath_GetDrawMode(shape, fill := c_int(), c_int())
    is_rectangle = pdfium.FPDFPath_CountSegments(shape) in _RECTANGLE_SEGMENTS
    return bool(fill.value and is_rectangle and not pdfium.FPDFPageObj_HasTransparency(shape))
