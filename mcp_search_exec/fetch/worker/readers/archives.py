"""Archives, which list their files. Nothing in them is unpacked to be read."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator

import chardet

from ...page import Extracted
from .failures import damaged, too_large
from .source import Source
from .writing import write_table

MAX_FILES = 20_000
MAX_UNPACKED_BYTES = 300 << 20  # a compressed tar has to be unpacked to be listed

# A ZIP's names are in UTF-8, or else in the DOS code page of the computer that made it.
_NAME_ENCODINGS = ("utf-8", "cp850", "cp852", "cp866", "gb18030", "big5", "cp932", "cp949")
_IS_UTF_8 = 1 << 11
_ADVICE = "To open its files, pass the URL in execute_code's input_files."


def accepts(source: Source) -> bool:
    return source.kind in ("zip", "tar", "compressed")


def read(source: Source) -> Extracted:
    name = "ZIP archive or Office file" if source.kind == "zip" else "archive"
    notes: list[str] = []
    try:
        files = list(_zip_files(source, notes) if source.kind == "zip" else _tar_files(source))
    except (
        *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
        *(OSError, EOFError, ValueError, NotImplementedError),
    ) as error:
        raise damaged(name) from error
    if len(files) > MAX_FILES:
        notes.append(f"Only the first {MAX_FILES:,} files are listed.")
    rows = [
        [unicodedata.normalize("NFC", " ".join(path.split())), str(size)]
        for path, size in files[:MAX_FILES]
    ]
    count = f"over {MAX_FILES:,}" if len(files) > MAX_FILES else f"{len(files):,}"
    summary = f"This is an archive of {count} file{'' if len(files) == 1 else 's'}. {_ADVICE}"
    return Extracted(write_table([["File", "Bytes"], *rows]), notes=[summary, *notes])


def _zip_files(source: Source, notes: list[str]) -> Iterator[tuple[str, int]]:
    with zipfile.ZipFile(io.BytesIO(source.body)) as archive:
        files = [entry for entry in archive.infolist() if not entry.is_dir()]
    if any(entry.flag_bits & 1 for entry in files):
        notes.append("Its files need a password.")
    unlabelled = {
        entry: entry.orig_filename.encode("cp437")  # as zipfile read it
        for entry in files
        if not entry.flag_bits & _IS_UTF_8 and not entry.orig_filename.isascii()
    }
    encoding = "utf-8"
    if unlabelled:
        guess = chardet.detect(
            b"\n".join(unlabelled.values()),
            include_encodings=_NAME_ENCODINGS,
            no_match_encoding="cp850",
            empty_input_encoding="utf-8",
            prefer_superset=True,
        )
        encoding = guess["encoding"] or "cp850"
    if encoding != "utf-8":
        notes.append(f"The archive does not state its names' encoding; {encoding} is a guess.")
    for entry in files:
        stored = unlabelled.get(entry)
        yield stored.decode(encoding, "replace") if stored else entry.filename, entry.file_size


def _tar_files(source: Source) -> Iterator[tuple[str, int]]:
    stream: io.BufferedIOBase = io.BytesIO(source.body)
    if source.kind == "compressed":
        stream = {0x1F: gzip, 0x42: bz2, 0xFD: lzma}[source.body[0]].open(stream)
    if stream.read(tarfile.BLOCKSIZE)[257:262] != b"ustar":  # one compressed file
        if stream.seek(MAX_UNPACKED_BYTES + 1) > MAX_UNPACKED_BYTES:
            raise too_large("archive")
        name = source.url.partition("?")[0].rpartition("/")[2]
        yield name.rpartition(".")[0] or name, stream.tell()
        return
    stream.seek(0)
    with tarfile.open(fileobj=stream, mode="r:", errors="replace") as archive:
        listed = 0
        for entry in archive:
            if entry.offset_data + entry.size > MAX_UNPACKED_BYTES:
                raise too_large("archive")
            if not entry.isdir():
                yield entry.name, entry.size
                if (listed := listed + 1) > MAX_FILES:
                    return
