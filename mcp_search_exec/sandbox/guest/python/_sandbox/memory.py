"""The guest's own memory, as an array. Python cannot address memory, but numpy can."""

from types import SimpleNamespace
from typing import Any

import numpy as np

WORD_BYTES = 4


def words_at(address: int, count: int) -> Any:
    interface = {"data": (address, False), "shape": (count,), "typestr": "<u4", "version": 3}
    return np.asarray(SimpleNamespace(__array_interface__=interface))
