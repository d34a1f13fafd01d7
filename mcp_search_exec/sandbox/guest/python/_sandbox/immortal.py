"""Makes the image's objects immortal (PEP 683).

A sandbox shares the image's pages until it writes to them, and merely using an object writes to its
reference count. An immortal object's count is left alone, so a call copies far fewer pages.
"""

import gc
import itertools
import sys
from collections.abc import Sequence
from types import CodeType

import numpy as np

from .memory import words_at

_IMMORTAL_COUNT = 5 << 28  # `_Py_IMMORTAL_INITIAL_REFCNT` of a 32-bit build
_BATCH = 5000  # small, or the lists made here would swell the image


def immortalize_everything() -> None:
    # Python has no call for this. An object begins with its count.
    words = words_at(4, 1 << 28)

    def immortalize(objects: Sequence[object]) -> None:
        places = np.fromiter(map(id, objects), np.int32, len(objects)) // 4 - 1
        words[places[words[places] < _IMMORTAL_COUNT]] = _IMMORTAL_COUNT

    gc.unfreeze()
    gc.collect()
    tracked = gc.get_objects()
    for batch in itertools.batched(tracked, _BATCH):
        # The collector does not list strings, numbers or code.
        held = gc.get_referents(*batch)
        constants = [c for code in held if type(code) is CodeType for c in code.co_consts]
        for objects in batch, held, constants:
            immortalize(objects)
    if not sys._is_immortal(immortalize_everything):
        raise RuntimeError("this Python marks immortal objects in another way")
