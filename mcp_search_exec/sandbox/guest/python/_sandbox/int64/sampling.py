"""Draws from the legacy generator that do not fit its 32-bit C code.

Each takes the same numbers from the stream as a desktop does, so seeded values agree.
"""

from typing import Any

import numpy as np

_LARGE = 2**31 - 2**20
# Below this chance of success, a wait of 2**31 trials is no longer unthinkable.
_RARE = 1e-7


def choice(
    state: np.random.RandomState, a: Any, size: Any = None, replace: bool = True, p: Any = None
) -> Any:
    if isinstance(a, int | np.integer) and a > _LARGE and replace and p is None:
        drawn = state.randint(0, a, size, np.int64)
        return int(drawn) if size is None else drawn
    return state.choice(a, size, replace, p)


def binomial(state: np.random.RandomState, n: Any, p: Any, size: Any = None) -> Any:
    if _is_large(n):
        return np.random.Generator(state._bit_generator).binomial(n, p, size)
    return state.binomial(n, p, size)


def poisson(state: np.random.RandomState, lam: Any = 1.0, size: Any = None) -> Any:
    if _is_large(lam):
        return np.random.Generator(state._bit_generator).poisson(lam, size)
    return state.poisson(lam, size)


def geometric(state: np.random.RandomState, p: Any, size: Any = None) -> Any:
    if isinstance(p, float) and 0 < p < _RARE:
        trials = np.ceil(np.log1p(-state.random_sample(size)) / np.log(1 - p))
        return int(trials) if size is None else trials.astype(np.int64)
    return state.geometric(p, size)


def _is_large(parameter: Any) -> bool:
    if type(parameter) in (int, float):
        return parameter > _LARGE
    return bool((np.asarray(parameter) > _LARGE).any())
