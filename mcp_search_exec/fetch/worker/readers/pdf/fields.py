"""What has been filled in on a page: form fields and typed notes, which are not in its text."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator, Sequence

import pypdfium2
from pypdfium2 import raw as pdfium

from .geometry import Box, Word

_TICKED = (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON)
_UNSEEN = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW


def shown_annotations(page: pypdfium2.PdfPage) -> Iterator[object]:
    """Those that are shown. Each can be used until the next is asked for."""
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        try:
            if not pdfium.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
                yield annotation
        finally:
            pdfium.FPDFPage_CloseAnnot(annotation)


def filled_in(page: pypdfium2.PdfPage, place: Callable[..., Box]) -> Iterator[tuple[str, Box]]:
    """Each value, and the box that `place` makes of its rectangle."""
    for annotation in shown_annotations(page):
        if value := " ".join(_value(page.formenv, annotation).split()):
            pdfium.FPDFAnnot_GetRect(annotation, rect := pdfium.FS_RECTF())
            yield value, place(rect)


def as_word(value: str, field: Box, words: Sequence[Word]) -> Word:
    """A value where its field is. It follows its label, the nearest word to its left or above."""

    def distance(label: Word) -> float:
        across = max(field.left - label.right, label.left - field.right, 0)
        return across + 10 * max(field.top - label.y, 3 * (label.y - field.bottom), 0)

    label = min(words, key=distance)
    baseline = label.baseline if field.top < label.y < field.bottom else field.y + 3
    right = min(field.right, field.left + 5 * len(value))
    return Word(field.left, baseline - 9, right, baseline + 3, value, baseline, label.index)


def _value(form: object, annotation: object) -> str:
    subtype = pdfium.FPDFAnnot_GetSubtype(annotation)
    if subtype == pdfium.FPDF_ANNOT_FREETEXT:
        return read_string(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if subtype != pdfium.FPDF_ANNOT_WIDGET:
        return ""
    if not form:  # as when pages were copied out of a form
        return read_string(pdfium.FPDFAnnot_GetStringValue, annotation, b"V")
    if pdfium.FPDFAnnot_GetFormFieldType(form, annotation) in _TICKED:
        return "[x]" if pdfium.FPDFAnnot_IsChecked(form, annotation) else "[ ]"
    # A list stores a code for each choice, and shows its label.
    chosen = [
        read_string(pdfium.FPDFAnnot_GetOptionLabel, form, annotation, option)
        for option in range(pdfium.FPDFAnnot_GetOptionCount(form, annotation))
        if pdfium.FPDFAnnot_IsOptionSelected(form, annotation, option)
    ]
    return ", ".join(chosen) or read_string(pdfium.FPDFAnnot_GetFormFieldValue, form, annotation)


def read_string(get: Callable[..., int], *arguments: object) -> str:
    size = get(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    get(*arguments, buffer, size)
    return bytes(buffer)[:-2].decode("utf-16-le", "replace")
