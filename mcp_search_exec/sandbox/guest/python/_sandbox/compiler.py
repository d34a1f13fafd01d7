"""Makes bytecode for packages, in an interpreter of its own that runs none of their code."""

import marshal
import warnings
from contextlib import suppress
from importlib.util import MAGIC_NUMBER

import _host

# The flag says that Python need not compare the bytecode with its source (PEP 552).
_HEADER = MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)

warnings.simplefilter("ignore")


def compile_input(filename: str) -> None:
    """Send the host the bytecode of standard input, unless that is not valid Python."""
    with open(0, "rb", closefd=False) as stdin:
        source = stdin.read()
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        code = compile(source, filename, "exec", dont_inherit=True)
        _host.call(_HEADER + marshal.dumps(code))
