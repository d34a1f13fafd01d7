"""Random draws that numpy's C code makes in 32 bits.

Each takes the same numbers from the stream as a desktop does, so seeded values agree.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from .compiled import replace_method
from .indices import widen

Draw = Callable[..., Any]

_LARGE = 2**31 - 2**20
# Below this chance of success, a wait of 2**31 trials is no longer unthinkable.
_RARE = 1e-7


def patch_legacy_draws(mtrand: ModuleType) -> None:
    for name, replacement in _LEGACY_DRAWS.items():
        replace_method(mtrand.RandomState, name, replacement)
        setattr(mtrand, name, getattr(mtrand._rand, name))


def patch_generator(generator: type) -> None:
    replace_method(generator, "choice", _generator_choice)


def _as_int64(draw: Draw, *args: Any, **kwargs: Any) -> Any:
    return widen(draw(*args, **kwargs))


def _randint(
    draw: Draw, state: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = int
) -> Any:
    is_long = dtype is int or (type(dtype) is str and dtype == "l")  # as `random_integers` asks
    drawn = draw(state, low, high, size, np.int64 if is_long else dtype)
    return int(drawn) if dtype is int and type(drawn) is np.int64 else drawn


def _generator_choice(
    draw: Draw,
    generator: Any,
    a: Any,
    size: Any = None,
    replace: bool = True,
    p: Any = None,
    axis: int = 0,
    shuffle: bool = True,
) -> Any:
    """Floyd's algorithm, as in numpy, whose own loop over a population this large never ends."""
    if replace or p is not None or not isinstance(a, int | np.integer) or a <= _LARGE:
        return draw(generator, a, size, replace, p, axis, shuffle)
    sample = np.empty(() if size is None else size, np.int64)
    chosen: dict[int, None] = {}
    for top in range(int(a) - sample.size, int(a)):
        value = int(generator.integers(top, endpoint=True))
        chosen[top if value in chosen else value] = None
    values = list(chosen)
    if shuffle:
        for last in range(len(values) - 1, 0, -1):
            other = generator.integers(last, endpoint=True)
            values[last], values[other] = values[other], values[last]
    sample.flat = values
    return values[0] if size is None else sample


def _binomial(draw: Draw, state: Any, n: Any, p: Any, size: Any = None) -> Any:
    if _exceeds(n, _LARGE):
        return np.random.Generator(state._bit_generator).binomial(n, p, size)
    return widen(draw(state, n, p, size))


def _poisson(draw: Draw, state: Any, lam: Any = 1.0, size: Any = None) -> Any:
    if _exceeds(lam, _LARGE):
        return np.random.Generator(state._bit_generator).poisson(lam, size)
    return widen(draw(state, lam, size))


def _geometric(draw: Draw, state: Any, p: Any, size: Any = None) -> Any:
    draw(state, p, _no_draws(p))
    if np.min(p, initial=1.0) >= _RARE:
        return widen(draw(state, p, size))

    def one(p: float) -> Any:
        if p >= _RARE:
            return draw(state, p)
        trials = np.ceil(np.log1p(-state.random_sample()) / np.log(1 - p))
        return trials if abs(trials) < 2.0**63 else np.iinfo(np.int64).max

    return _one_by_one(one, size, p)


def _negative_binomial(draw: Draw, state: Any, n: Any, p: Any, size: Any = None) -> Any:
    draw(state, n, p, _no_draws(n, p))
    # A Poisson draw, at a rate from a gamma distribution that all but never passes this bound.
    if not _exceeds(np.divide(np.multiply(n, 2.0) + 100, p), _LARGE):
        return widen(draw(state, n, p, size))
    return _one_by_one(lambda n, p: state.poisson(state.gamma(n, (1 - p) / p)), size, n, p)


def _zipf(draw: Draw, state: Any, a: Any, size: Any = None) -> Any:
    """Rejection sampling. numpy's own also rejects every value past 2**31."""
    draw(state, a, _no_draws(a))

    def accepted(a: float, attempts: int) -> Any:
        u, v = state.random_sample((attempts, 2)).T
        with np.errstate(all="ignore"):
            x = np.floor((1 - u) ** (-1 / (a - 1)))
            t, b = (1 + 1 / x) ** (a - 1), np.float64(2) ** (a - 1)
            return x[(x < 2.0**63) & (v * x * (t - 1) / (b - 1) <= t / b)].astype(np.int64)

    def sample(a: float, count: int = 1) -> Any:
        parts = [np.empty(0, np.int64)]
        while count:
            parts.append(accepted(a, count))
            count -= len(parts[-1])
        return np.concatenate(parts)

    if np.ndim(a) or size is None:
        return _one_by_one(lambda a: sample(a)[0], size, a)
    return sample(a, int(np.prod(size))).reshape(size)


def _logseries(draw: Draw, state: Any, p: Any, size: Any = None) -> Any:
    drawn = draw(state, p, size)
    if _exceeds(p, 1 - _RARE):
        raise OverflowError(
            "with p this close to 1, draws can pass 2**31, which this sandbox's legacy generator"
            " cannot give. Use np.random.default_rng().logseries."
        )
    return widen(drawn)


def _exceeds(parameter: Any, bound: float) -> bool:
    if type(parameter) in (int, float):
        return bool(parameter > bound)
    return bool((np.asarray(parameter) > bound).any())


def _no_draws(*parameters: Any) -> tuple[int, ...]:
    """A size with which numpy only checks the parameters."""
    return 0, *np.broadcast(*parameters).shape


def _one_by_one(one: Draw, size: Any, *parameters: Any) -> Any:
    shape = np.broadcast(*parameters).shape if size is None else size
    spread = [np.broadcast_to(parameter, shape) for parameter in parameters]
    drawn = np.fromiter(map(one, *(part.flat for part in spread)), np.int64)
    return int(drawn[0]) if size is None and not shape else drawn.reshape(shape)


_LEGACY_DRAWS: dict[str, Draw] = {
    **dict.fromkeys(("choice", "permutation", "hypergeometric", "multinomial"), _as_int64),
    "randint": _randint,
    "binomial": _binomial,
    "poisson": _poisson,
    "geometric": _geometric,
    "negative_binomial": _negative_binomial,
    "zipf": _zipf,
    "logseries": _logseries,
}
