"""Changes to the Python guest's module, made before it is compiled. See docs/upgrading.md."""

from __future__ import annotations

from . import integers, offers
from .module import Module


def patch_python(content: bytes) -> bytes:
    module = Module(content)
    integers.patch(module)
    offers.patch(module)
    return module.encode()
