"""Tells the caller where the sandbox is no desktop, and what to do instead."""

import errno
import re
import struct
import sys
import traceback
from pathlib import Path

from . import built_in, call, door
from .desktop import packages
from .programs import table

_BUILT_IN = "pandas, scipy and the office libraries are built in."
_HOW_TO_INSTALL = {
    "any": "For a pure-Python package, add a line `!pip install NAME`.",
    "known": "Only well-known packages can be installed here, which `import` does by itself.",
    "off": "Nothing can be installed here (MCP_SEARCH_EXEC_PACKAGES).",
}
_ADVISES_PIP = re.compile(r"""pip install (?:-\S+ )*['"]?(\w[\w-]*)""")
_USUAL_IMPORTS = {"np": "numpy", "pd": "pandas", "plt": "matplotlib.pyplot", "sns": "seaborn"}
OWN_FONTS = Path("/usr/local/lib/python315.zip/matplotlib/mpl-data/fonts/ttf")
_LENT_FONTS = Path("/usr/local/lib/fonts")
_MISSING_FONT = re.compile(r"""(No such file|Can't open file).*\.(?i:tt[fc]|otf)['"]""")
_LISTS_FONTS = re.compile(r"ttflist|get_font_names|findSystemFonts")
_PACKS_LONGS = re.compile(r"""(pack\w*|array|Struct)\(\s*['"]@?\w*?[lL]\w*['"]""")
_SANDBOX_FOLDERS = ("/work/", "/tmp/", "/mnt/data/", "/mnt/user-data/", "/home/claude/")
_ABSOLUTE_PATH = re.compile(r"""(?:^|['" ])((?:/|~|[A-Za-z]:[\\/])[^'"]*)""")
# numpy asks the C library, which knows only UTC.
_ASKS_C_FOR_LOCAL_TIME = re.compile(r"""datetime64\(\s*['"]today""")
_TRAPS_FLOAT_ERRORS = re.compile(r"""(errstate|seterr)\([^)]*['"]raise""")


def lent_fonts() -> list[Path]:
    return sorted(_LENT_FONTS.glob("*"))


def no_network() -> str:
    return call.program.why_no_web or (
        "The sandbox has no sockets. Use requests, httpx or urllib for HTTP, or "
        "`from web import search, fetch`."
    )


def note_silent_differences() -> None:
    """The few things that give another answer than a desktop's, and no error."""
    code = call.program.code
    if call.program.timezone != "UTC" and _ASKS_C_FOR_LOCAL_TIME.search(code):
        call.note("numpy's 'today' is in UTC here. Use date.today() for the local day.")
    if "process_time" in code and "sleep" in code:
        call.note("time.process_time also counts the time spent asleep here.")
    if "chmod(" in code:
        call.note("Files have no permissions here, so chmod changed nothing.")
    if _TRAPS_FLOAT_ERRORS.search(code):
        call.note("numpy cannot raise floating-point errors here. Check with np.isfinite instead.")
    if _LISTS_FONTS.search(code) and lent_fonts():
        call.note("A CJK font is not listed, but charts use it by themselves: set no font.")


def _for_full_memory() -> str:
    limit = f"The memory limit is {call.program.memory_mb} MB (MCP_SEARCH_EXEC_MEMORY_MB)."
    if re.search(r"\bread_(csv|table|fwf)\b", call.program.code):
        return (
            f"{limit} Work through the file in pieces, with `for part in pd.read_csv(path, "
            "chunksize=50_000)`, or keep fewer columns with usecols=[...]."
        )
    return f"{limit} Work on a part of the data at a time, and `del` what is no longer needed."


def for_error(error: BaseException) -> str | None:
    program = call.program
    match error:
        case ModuleNotFoundError(name=str(name)):
            return _for_module(name, _package_being_imported(error))
        case ImportError(name="reportlab.graphics") if "'barcode'" in str(error):
            return _for_module("reportlab.graphics.barcode")
        case ImportError() | RuntimeError() if wanted := _ADVISES_PIP.search(str(error)):
            return _for_module(wanted[1])
        case ImportError() if re.search("pip|conda|[Ii]nstall", str(error)):
            return _HOW_TO_INSTALL[packages.policy()]
        case ImportError() | AttributeError() if package := _package_being_imported(error):
            return _cannot_run(package)
        case AttributeError(obj=owner) if owner is sys.modules.get("socket", ...):
            return no_network()
        case AttributeError(name="alarm" | "setitimer"):
            return "There are no timer signals. Check time.monotonic() in the loop instead."
        case MemoryError() if "convert_from_" in program.code and not error.args:
            return "Lower dpi, or take a few pages at a time with first_page and last_page."
        case MemoryError():
            return _for_full_memory()
        case ValueError() if "C error: out of memory" in str(error):  # pandas' CSV parser
            return _for_full_memory()
        case EOFError() if "reading a line" in str(error):
            return "input() reads the `stdin` argument, and it has no more lines."
        case SyntaxError(text=str(line)) if line.lstrip().startswith("!"):
            return table.why_not(line.lstrip("! "))
        case SyntaxError(text=str(line)) if re.match(r"\s*%%(bash|sh|script)", line):
            return table.why_not("")
        case SyntaxError(text=str(line)) if line.lstrip().startswith("%%writefile"):
            return "IPython's magics are not available. Use pathlib.Path(name).write_text(...)."
        case SyntaxError(text=str(line)) if re.match(r"\s*%+time", line):
            return "IPython's magics are not available. To time code, use timeit."
        case SyntaxError(text=str(line)) if line.lstrip().startswith("%"):
            return "IPython's magics are not available. Write it in Python."
        case NameError(name=str(name)) if name in _USUAL_IMPORTS:
            return f"Add `import {_USUAL_IMPORTS[name]} as {name}`."
        case NameError(name=str(name)) if not program.in_session and _is_never_set(name):
            return "Without a `session`, nothing is kept from earlier calls."
        case OverflowError() | struct.error() if _PACKS_LONGS.search(program.code):
            return "The type codes 'l' and 'L' have 4 bytes here. For 8, use 'q' or 'Q'."
        case OverflowError() if re.search("C (long|int|ssize_t)|index-sized", str(error)):
            return "This Python is 32-bit: lengths and indices must be below 2**31."
        case OSError(errno=errno.EBADF):
            return "If the file was opened in an earlier call, open it again."
        case OSError() if "mmap is unavailable" in str(error):
            return "Leave out memory_map or mmap_mode."
        case OSError():
            return _for_font(error) or _for_path(error)
    if "PyCryptodome is required" in str(error):
        return "Use pypdf, which has the same names as PyPDF2 and opens these files."
    if type(error).__name__ == "TTFError":
        return _for_font(error)
    if (sqlite := sys.modules.get("sqlite3")) and isinstance(error, sqlite.OperationalError):
        if re.search("disk I/O|is locked", str(error)) and program.in_session:
            return "If the connection was made in an earlier call, connect again."
        if "unable to open" in str(error) or "readonly" in str(error):
            return _folders()
    return None


def _is_never_set(name: str) -> bool:
    assignment = rf"\b{re.escape(name)}\s*=[^=]"
    return name not in sys.stdlib_module_names and not re.search(assignment, call.program.code)


def _package_being_imported(error: BaseException) -> str | None:
    """The installed package whose import the error has stopped."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_filename.startswith(built_in.INSTALLED_PACKAGES):
            is_importing = frame.f_code.co_name == "<module>"
            return frame.f_globals["__name__"].partition(".")[0] if is_importing else None
    return None


def _cannot_run(package: str) -> str:
    instead = door.ask("look_up_module", package)["alternative"] or "a built-in library"
    return f"{package} cannot run in the sandbox, which lacks what it needs. Use {instead} instead."


def _for_module(name: str, importer: str | None = None) -> str | None:
    package = name.partition(".")[0]
    # What it declares has been installed with it, unless that is native code.
    if importer and not door.ask("look_up_module", package)["package"]:
        return _cannot_run(importer)
    if package == "cryptography":
        return "Only AES (CBC, ECB) and RC4 are here, to open PDFs. There are hashlib and hmac."
    is_part = package != name and package in sys.modules
    known = door.ask("look_up_module", name if is_part else package)
    if not is_part and (failures := packages.take_failures(package, known["alternative"])):
        return "\n".join(failures)
    if known["alternative"]:
        return f"It cannot run in the sandbox. Use {known['alternative']} instead."
    if is_part or package.lstrip("_") in sys.stdlib_module_names:
        return None
    if known["package"] and packages.policy() != "off":  # A library wanted it.
        return "\n".join(packages.take_failures(known["package"])) or f"Add `import {package}`."
    return f"{known['nearest']} {_HOW_TO_INSTALL[packages.policy()]} {_BUILT_IN}".lstrip()


def _for_font(error: BaseException) -> str | None:
    is_font = _MISSING_FONT.search(str(error))
    fonts = ", ".join(map(str, [OWN_FONTS / "DejaVuSans.ttf", *lent_fonts()[:2]]))
    return f"Charts need no font file, even for CJK. For other uses: {fonts}" if is_font else None


def _for_path(error: OSError) -> str | None:
    if error.errno == errno.EROFS:
        return f"That folder is read-only. {_folders()}"
    if not isinstance(error, FileNotFoundError) and "non-existent directory" not in str(error):
        return None
    if path := _ABSOLUTE_PATH.search(str(error.filename or error)):
        lent = (*_SANDBOX_FOLDERS, *(f"{mount}/" for mount in call.program.mounts))
        if not path[1].startswith(lent):
            return f"{_folders()} To read a file elsewhere, pass its path in input_files."
        if not path[1].startswith(_SANDBOX_FOLDERS):
            return None
    if call.program.mounts:
        return _folders()
    if call.program.in_session:
        return None
    return (
        "The sandbox cannot see the user's files unless they are in input_files, and keeps its "
        "own only in a `session`."
    )


def _folders() -> str:
    mounts = ", ".join(call.program.mounts)
    users = f"The user's folders are {mounts}." if mounts else "The user's files are not visible."
    return f"{users} A plain name is in the working folder /work, where files can be saved."
