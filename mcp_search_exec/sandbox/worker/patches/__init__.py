"""Changes to the Python guest's module, made before it is compiled. See docs/upgrading.md."""

from __future__ import annotations

from . import integers, loops, offers, sorting
from .module import Module


def patch_python(content: bytes) -> bytes:
    module = Module(content)
    # OpenBLAS left debugging lines in its float32 least squares, which would be in the reply.
    module.replace("sgelsd_", "call $fwrite", "drop drop drop", times=18)
    integers.patch(module)
    loops.patch(module)
    offers.patch(module)
    sorting.patch(module)
    return module.encode()
