"""Where installed packages are kept. Both the server and its workers need to know."""

from __future__ import annotations

import functools
import hashlib
from pathlib import Path

_GUEST = Path(__file__).parents[1] / "guest/python/_sandbox"


def packages_folder(cache_dir: Path) -> Path:
    return cache_dir / "packages"


def bytecode_name(bundle: str) -> str:
    return f"{bundle}.{_bytecode_version()}.bytecode"


@functools.cache
def _bytecode_version() -> str:
    """Covers our code that makes a package's bytecode."""
    return hashlib.sha256((_GUEST / "compiler.py").read_bytes()).hexdigest()[:8]
