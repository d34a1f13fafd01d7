"""The one table of programs, and the Python to write in place of the others."""

import re
import shlex
from importlib import import_module
from pathlib import Path

from .. import call
from . import pip
from .command_line import Command, parse
from .program import ProgramError, Streams, UnavailableError

# Each module of this package, and the names that its `main` answers to.
_MODULES = {
    "office": "soffice libreoffice lowriter localc loimpress",
    "poppler": "pdftoppm pdftocairo pdfinfo",
    "graphviz": "dot neato fdp sfdp circo twopi osage patchwork",
    "tesseract": "tesseract",
    "pip": "pip",
}
PROGRAMS = {name: module for module, names in _MODULES.items() for name in names.split()}

_INSTEAD = {
    "ls|dir|find|tree|du|stat|pwd|file|test": "os.listdir, os.walk, glob or os.stat",
    "cat|head|tail|wc|grep|rg|sed|awk|sort|uniq|cut|diff|echo": "open(), re and print",
    "cp|mv|rm|rmdir|mkdir|touch|chmod|ln": "shutil and pathlib",
    "cd": "os.chdir, or subprocess's cwd=",
    "which|command|whereis": "shutil.which",
    "zip|unzip|tar|gzip|gunzip|7z": "zipfile, tarfile or gzip",
    "curl|wget": "requests",
    "pdftotext|antiword|catdoc|markitdown": "`import documents; documents.read(path)`",
    "pandoc": "documents.read(path) to read, and docx or documents.convert to write",
    "unoconv|docx2pdf|wkhtmltopdf|chromium.*|google-chrome.*|rsvg-convert|inkscape": (
        "`import documents; documents.convert(source, target)`"
    ),
    "qpdf|pdftk|pdfunite|pdfseparate|pdfimages|gs": "pypdf",
    "ocrmypdf": "pytesseract.image_to_pdf_or_hocr",
    "convert|magick|identify|montage|mogrify|exiftool": "PIL",
    "ffmpeg|ffprobe|sox": "wave for WAV files, or mutagen for tags; nothing here decodes video",
    r"python[\d.]*(\.wasm)?|py": "runpy.run_path or runpy.run_module",
    "pytest": "pytest.main([...])",
    "node|npm|npx": 'language "javascript", where `require` installs well-known packages',
    "sqlite3": "the sqlite3 module",
    "apt|apt-get|brew|sudo": "what is built in, or `!pip install` for a pure-Python package",
}


def module_of(program: str) -> str | None:
    return PROGRAMS.get(Path(program).name.removesuffix(".exe").rstrip(".0123456789"))


def _first_word(line: str) -> str:
    return next(iter(line.split()), "")


def begins_with_program(line: str) -> bool:
    return module_of(_first_word(line)) is not None


def why_not(line: str) -> str:
    """For a line that does not begin with a program of ours."""
    return str(_unavailable(_first_word(line)))


def read_line(line: str) -> list[Command]:
    """A shell's line. Raises `UnavailableError` unless all of it can be run."""
    if pip.is_pip(line):  # It has its own reading, in which `a>=1` is no redirection.
        return [Command(["pip", line])]
    if _first_word(line).isidentifier() and not begins_with_program(line):
        raise _unavailable(_first_word(line))  # which says more than a fault further on would
    return [checked(command) for command in parse(line)]


def checked(command: Command) -> Command:
    if pip.is_pip(line := shlex.join(command.words)):
        command.words = ["pip", line]
    elif not command.words or module_of(command.words[0]) in (None, "pip"):
        raise _unavailable(next(iter(command.words), ""))
    return command


def _unavailable(program: str) -> UnavailableError:
    name = Path(program).name
    if module_of(name) == "pip":
        return UnavailableError("Here pip has only install, list, freeze and show.")
    for names, instead in _INSTEAD.items():
        if re.fullmatch(names, name):
            return UnavailableError(f"The sandbox cannot start {name}. Use {instead}.")
    return UnavailableError(
        f"The sandbox has no shell, and cannot start {name or 'that'}. Write it in Python; the "
        "only programs are soffice, pdftoppm, dot, tesseract and pip."
    )


def run(commands: list[Command], streams: Streams) -> str | None:
    """Gives the message of the first that fails, which is also noted for the reply."""
    for command in commands:
        program, *arguments = command.words
        stdin = Path(command.input_file).read_bytes() if command.input_file else streams.stdin
        own, failure = Streams(stdin), None
        module = import_module(f".{module_of(program)}", __package__)
        try:
            module.main(Path(program).stem, arguments, own)
        except UnavailableError:
            raise
        except (ProgramError, OSError) as error:
            failure = str(error)
            if module is not pip:  # which has noted each package
                call.note(f"{Path(program).stem} failed: {failure}")
        _deliver(command, own, streams)
        if failure is not None:
            return failure
    return None


def _deliver(command: Command, own: Streams, outer: Streams) -> None:
    if command.errors_to == "&1":
        own.stdout += own.stderr
    elif command.errors_to:
        Path(command.errors_to).write_bytes(b"".join(own.stderr))
    else:
        outer.stderr += own.stderr
    if command.output_file:
        Path(command.output_file).write_bytes(b"".join(own.stdout))
    else:
        outer.stdout += own.stdout
