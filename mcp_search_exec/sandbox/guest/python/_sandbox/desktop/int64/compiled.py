"""Changes a class of compiled code, which refuses `setattr`."""

import functools
import gc
import sys
from collections.abc import Callable
from typing import Any


def replace_method(kind: type, name: str, replacement: Callable[..., Any]) -> None:
    """`replacement` is given the original first."""
    [members] = gc.get_referents(vars(kind))
    original = members[name]

    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        return replacement(original, *args, **kwargs)

    members[name] = method
    sys._clear_internal_caches()
