"""Gathers the files and pictures that a call leaves behind."""

from __future__ import annotations

import struct
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...image import Image
from ..files.tree import TMP, WORK, Tree, absolute
from ..files.volume import FileError, Kind, Mode
from ..language import MAX_IMAGE_BYTES, MAX_IMAGES, Outcome

MAX_FILES_KEPT = 500
_MAX_PIXELS_A_SIDE = 8000  # Model APIs refuse the whole request over a larger or a broken picture.
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


@dataclass
class Harvest:
    files: list[str] = field(default_factory=list)
    images: list[Image] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def harvest(tree: Tree, outcome: Outcome, output_folder: str | None) -> Harvest:
    gathered = Harvest()
    written = [path for path in tree.written if _is_file(tree, path)]
    if len(written) > MAX_FILES_KEPT:
        gathered.notes.append(
            f"Only the first {MAX_FILES_KEPT} of {len(written):,} new files are listed and copied; "
            "zip them to hand over more."
        )
        del written[MAX_FILES_KEPT:]
    for path in written:
        try:
            gathered.files.append(_keep(tree, path, output_folder))
        except (OSError, FileError) as error:
            gathered.notes.append(
                f"{path} and any later files could not be copied for the user ({error}). "
                "Check MCP_SEARCH_EXEC_OUTPUT_DIR."
            )
            break
    _add_pictures(gathered, tree, outcome, written)
    return gathered


def _is_file(tree: Tree, path: str) -> bool:
    with suppress(FileError):
        return tree.stat(path, follow_links=False).kind is Kind.FILE
    return False


def _keep(tree: Tree, path: str, output_folder: str | None) -> str:
    """Copy a file out of the sandbox's own folder. Gives the path at which the user finds it."""
    if not path.startswith((WORK + "/", TMP + "/")):
        return str(tree.host_path(path))
    if output_folder is None:
        return path
    copy = Path(output_folder, path.removeprefix(WORK + "/").lstrip("/"))
    # On Windows, a name with a backslash or a drive in it could otherwise lead elsewhere.
    if not copy.resolve().is_relative_to(Path(output_folder).resolve()):
        raise OSError("its name is not allowed")
    Path(output_folder).mkdir(mode=0o700, parents=True, exist_ok=True)
    copy.parent.mkdir(parents=True, exist_ok=True)
    while copy.exists():  # /tmp/a and /work/tmp/a
        copy = copy.with_stem(copy.stem + "_")
    with closing(tree.open(path, Mode(follow_links=False))) as source, copy.open("xb") as target:
        while chunk := source.read(target.tell(), 1 << 20):
            target.write(chunk)
    return str(copy)


def _add_pictures(gathered: Harvest, tree: Tree, outcome: Outcome, written: list[str]) -> None:
    shown = {absolute(path) for path in outcome.shown_files}
    paths = [p for p in written if p.lower().endswith(_PICTURE_SUFFIXES) and p not in shown]
    room, left_out = MAX_IMAGE_BYTES, 0
    sources: list[Image | str] = [*outcome.images, *paths]
    for source in sources:
        try:
            data = source.data if isinstance(source, Image) else tree.read(source, room)
        except FileError:
            data = b""
        mime_type = _picture_type(data)
        if mime_type is None or len(data) > room or len(gathered.images) == MAX_IMAGES:
            left_out += 1
        elif isinstance(source, Image) or all(data != image.data for image in gathered.images):
            gathered.images.append(Image(data, mime_type))
            room -= len(data)
    if left_out:
        gathered.notes.append(
            f"{left_out} of the pictures cannot be shown: a reply holds {MAX_IMAGES} valid PNG, "
            f"JPEG, GIF or WebP images, of {MAX_IMAGE_BYTES // 1000} KB in all."
        )


def _picture_type(data: bytes) -> str | None:
    if data.startswith(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR") and data[24:].endswith(b"IEND\xaeB`\x82"):
        sides = struct.unpack_from(">II", data, 16)
        return "image/png" if all(0 < side <= _MAX_PIXELS_A_SIDE for side in sides) else None
    if data.startswith(b"\xff\xd8\xff") and data.endswith(b"\xff\xd9"):
        return "image/jpeg"
    if data.startswith((b"GIF87a", b"GIF89a")) and data.endswith(b";"):
        return "image/gif"
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "image/webp"
    return None
