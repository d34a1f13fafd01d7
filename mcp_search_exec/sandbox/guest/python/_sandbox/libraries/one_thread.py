"""Adapts compiled code that was written for many threads to the sandbox's one."""

from collections.abc import Callable
from types import ModuleType

from ..hooks import after_import, wrap

_K_MEANS_ROWS_AT_A_TIME = 2048


@after_import("sklearn.cluster._k_means_lloyd")
def _use_larger_chunks(lloyd: ModuleType) -> None:
    """With its own 256 rows, the matrix products are too small for the host to take."""
    vars(lloyd)["CHUNK_SIZE"] = _K_MEANS_ROWS_AT_A_TIME


@after_import("scipy.stats._qmc")
def _use_one_worker(qmc: ModuleType) -> None:
    """`discrepancy` ignores a thread that fails to start, and gives a wrong sum."""

    @wrap(qmc, "_validate_workers")
    def at_most_one(validate: Callable[..., int], *args: int, **kwargs: int) -> int:
        return min(validate(*args, **kwargs), 1)
