"""The part of pypdfium2 that draws pages, which the host does. For text, use pdfplumber."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, Self

from _sandbox import door
from _sandbox.held import HeldFile
from _sandbox.libraries.pillow import unpack

# These change how a bitmap lies in memory, and not the picture that `to_pil` gives.
_BITMAP_LAYOUT = ("rev_byteorder", "prefer_bgrx", "maybe_alpha", "force_bitmap_format")


class PdfiumError(RuntimeError):
    """The PDF cannot be opened or drawn."""


class _Partial:
    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"pypdfium2 only draws pages here, and has no '{name}'. Use pdfplumber or pypdf."
        )

    def close(self) -> None:
        """The host drops the file by itself."""


class PdfBitmap(_Partial):
    def __init__(self, image: Any) -> None:
        self._image = image
        self.width, self.height = image.size

    def to_pil(self) -> Any:
        return self._image


class PdfPage(_Partial):
    def __init__(self, pdf: "PdfDocument", index: int) -> None:
        self.pdf, self._index = pdf, index

    def get_size(self) -> tuple[float, float]:
        return tuple(self.pdf._info["sizes"][self._index])

    def get_width(self) -> float:
        return self.get_size()[0]

    def get_height(self) -> float:
        return self.get_size()[1]

    def render(
        self,
        scale: float = 1,
        rotation: int = 0,
        crop: tuple[float, ...] = (0, 0, 0, 0),
        **options: object,
    ) -> PdfBitmap:
        for name in _BITMAP_LAYOUT:
            options.pop(name, None)
        options.update(rotation=rotation, crop=crop)
        return PdfBitmap(unpack(self.pdf._ask("pdf_render", self._index, float(scale), options)))


class PdfDocument(_Partial):
    def __init__(
        self, input: str | os.PathLike[str] | bytes | IO[bytes], password: str | None = None
    ) -> None:
        if isinstance(input, str | os.PathLike):
            input = Path(input).read_bytes()
        elif not isinstance(input, bytes | bytearray | memoryview):
            input.seek(0)
            input = input.read()
        self._file, self._password = HeldFile(bytes(input)), password
        self._info = self._ask("pdf_info")

    def _ask(self, name: str, *arguments: object) -> Any:
        try:
            return self._file.ask(name, self._password, *arguments)
        except door.RefusalError as refusal:
            raise PdfiumError(str(refusal)) from None

    def get_metadata_dict(self) -> dict[str, str]:
        return dict(self._info["metadata"])

    def get_version(self) -> int | None:
        return self._info["version"]

    def init_forms(self) -> None:
        """Forms are always drawn."""

    def __len__(self) -> int:
        return len(self._info["sizes"])

    def get_page(self, index: int) -> PdfPage:
        return PdfPage(self, range(len(self))[index])

    __getitem__ = get_page

    def __iter__(self) -> Iterator[PdfPage]:
        return map(self.get_page, range(len(self)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
