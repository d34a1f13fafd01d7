"""Stands in for pillow-heif. Pillow opens HEIC and AVIF files here without it."""

from __future__ import annotations

import io
from functools import cached_property
from typing import Any

from _sandbox.libraries.pillow import ask
from PIL import Image, UnidentifiedImageError

# These change only how fast a file is read, or leave out what is never given here.
_HARMLESS = {"decode_threads", "preferred_decoder", "remove_stride", "reload_size"}
_EXTRAS = {"thumbnails", "depth_images", "aux_images"}


def _check(options: dict[str, object]) -> None:
    for name, value in options.items():
        if name not in _HARMLESS and (value or name not in _EXTRAS):
            raise TypeError(
                f"The sandbox's pillow_heif cannot honour {name}. It only reads a file's pictures."
            )


def register_heif_opener(**options: object) -> None:
    """Nothing is left to do."""
    _check(options)


register_avif_opener = register_heif_opener


class HeifFile:
    """One picture of a file. Indexing gives the file's pictures."""

    def __init__(self, source: Any, frame: int, is_bgr: bool, is_8_bit: bool) -> None:
        self._source, self._is_bgr, self._is_8_bit = source, is_bgr, is_8_bit
        source.seek(frame)
        source.load()
        self._image = source.copy()
        self.size, self.info = source.size, {"exif": None, **source.info}
        self.mode = source.mode.replace("RGB", "BGR") if is_bgr else source.mode
        self.has_alpha = self.mode.endswith("A")
        self._interface = self._image.__array_interface__
        if not is_8_bit and source.info.get("bit_depth", 8) > 8:
            self.mode, self.data = ask("heif_in_16_bits", source._data, frame, is_bgr)
            self._interface["typestr"] = "<u2"

    @cached_property
    def data(self) -> bytes:
        return self._image.tobytes("raw", self.mode)

    @property
    def stride(self) -> int:
        return len(self.data) // self.size[1]

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return {**self._interface, "data": self.data}

    def to_pillow(self) -> Any:
        return self._image.copy()

    def __len__(self) -> int:
        return self._source.n_frames

    def __getitem__(self, index: int) -> HeifFile:
        return HeifFile(self._source, range(len(self))[index], self._is_bgr, self._is_8_bit)


def open_heif(
    fp: Any, convert_hdr_to_8bit: bool = True, bgr_mode: bool = False, **options: object
) -> HeifFile:
    _check(options)
    file = io.BytesIO(fp) if isinstance(fp, bytes | bytearray | memoryview) else fp
    Image.preinit()  # which adds HEIF
    try:
        return HeifFile(
            Image.open(file, formats=("HEIF", "AVIF")), 0, bgr_mode, convert_hdr_to_8bit
        )
    except UnidentifiedImageError:
        raise ValueError("This is not a HEIC or AVIF picture. Try PIL.Image.open.") from None


read_heif = open_heif
