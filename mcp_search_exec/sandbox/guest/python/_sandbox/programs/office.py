"""`soffice --convert-to`, as hosted interpreters teach it. `documents.convert` does the work."""

import shutil
from pathlib import Path

import documents

from .program import Options, ProgramError, Streams

_INSTEAD = (
    "It has only --convert-to and --outdir. Use documents.convert(source, target), "
    "documents.read(path) for the text, or pandas for a sheet's values."
)
_ABOUT_WINDOWS = """
    headless invisible nologo norestore nolockcheck nodefault nofirststartwizard nocrashreport
    writer calc impress
"""
_TARGETS = ("pdf", "png", "docx", "pptx", "xlsx")


def main(program: str, arguments: list[str], streams: Streams) -> None:
    options = Options(program, _INSTEAD)
    for name in (*_ABOUT_WINDOWS.split(), "version"):
        options.add_argument(f"--{name}", f"-{name}", action="store_true")
    options.add_argument("--convert-to", "-convert-to")
    options.add_argument("--outdir", "-outdir", type=Path, default=Path())
    options.add_argument("files", nargs="*", type=Path)
    given = options.parse_intermixed_args([w for w in arguments if not w.startswith("-env:")])
    if given.version:
        return streams.print("The sandbox's soffice, which has only --convert-to")
    extension, _, export_filter = (given.convert_to or "").lower().partition(":")
    if extension not in _TARGETS or ":" in export_filter or not given.files:
        options.error(f"it converts files to {', '.join(_TARGETS)}, with no filter options")
    for source in given.files:
        target = given.outdir / f"{source.stem}.{extension}"
        if not source.is_file():
            raise ProgramError(f"There is no file {source}.")
        _convert(source, target)
        streams.print(f"convert {source.absolute()} -> {target.absolute()}")
    return None


def _convert(source: Path, target: Path) -> None:
    if source.suffix.lower() == target.suffix:
        # A habit for calculating a workbook, whose formulas get their values here by themselves.
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.resolve() != target.resolve():
            shutil.copyfile(source, target)
    elif target.suffix == ".png":  # LibreOffice draws only the first page.
        (written,) = documents.convert(source, target, pages="1")
        Path(written).replace(target)
    else:
        documents.convert(source, target)
