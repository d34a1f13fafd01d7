"""Makes the guest offer large BLAS and LAPACK calls to the host (`worker/numerics/`).

If the host declines, the guest's own routine runs.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from .module import Module

# Given as a message's size, this marks a call of the guest's one host function as an offer.
OFFER_MARK = 0xFFFF_FFFF
SLOT_BYTES = 8  # for each argument
MOST_ARGUMENTS = 24


class Offer(NamedTuple):
    function: str
    routine: str
    number_type: str  # as BLAS writes it: s, d or z
    sizes: tuple[int, ...]  # the positions of the arguments whose product measures the work
    least_work: int  # Below this, the guest's own routine takes less time than asking would.

    @property
    def is_fortran(self) -> bool:
        """Such a function takes every argument by its address."""
        return self.function.endswith("_")


def _fortran(routine: str, sizes: tuple[int, ...], least: int, types: str = "sd") -> list[Offer]:
    return [Offer(f"{kind}{routine}_", routine, kind, sizes, least) for kind in types]


def _blas(routine: str, sizes: tuple[int, ...], least: int, types: str = "sd") -> list[Offer]:
    """numpy calls the C interface, which has one more argument in front."""
    shifted = tuple(position + 1 for position in sizes)
    in_c = [Offer(f"cblas_{kind}{routine}", routine, kind, shifted, least) for kind in types]
    return [*in_c, *_fortran(routine, sizes, least, types)]


OFFERS = (
    *_blas("gemm", (2, 3, 4), 80_000, "sdz"),
    *_blas("syrk", (2, 2, 3), 160_000),
    *_blas("gemv", (1, 2), 30_000),
    *_fortran("trsm", (4, 5), 20_000),
    *_fortran("getrf", (0, 1), 128**2),
    *_fortran("getrs", (1, 1, 2), 128**3),
    *_fortran("getri", (0,), 128),
    *_fortran("gesv", (0,), 128),
    *_fortran("potrf", (1,), 160),
    *_fortran("potri", (1,), 128),
    *_fortran("trtrs", (3, 3, 4), 128**3),
    *_fortran("geqrf", (0, 1, 1), 80**3),
    *_fortran("orgqr", (0, 1, 2), 80**3),
    *_fortran("gelsd", (0, 1, 1), 64**3),
    *_fortran("gesdd", (1, 2, 2), 64**3),
    *_fortran("syevd", (2,), 64),
    *_fortran("syevr", (3,), 64),
    *_fortran("sytrd", (1,), 64),
    *_fortran("geev", (2,), 48),
)


def patch(module: Module) -> None:
    module.load(Path(__file__).with_suffix(".wat"))
    for number, offer in enumerate(OFFERS):
        load = "i32.load" if offer.is_fortran else ""
        factors = (f"local.get {at} {load} f64.convert_i32_s f64.mul" for at in offer.sizes)
        stores = (
            f"({kind}.store offset={SLOT_BYTES * at} (local.get $frame) (local.get {at}))"
            for at, kind in enumerate(module.parameters(offer.function))
        )
        module.wrap(
            offer.function,
            "offering",
            multiply_by_sizes=" ".join(factors),
            least_work=offer.least_work,
            frame_bytes=SLOT_BYTES * MOST_ARGUMENTS,
            store_arguments=" ".join(stores),
            number=number,
        )
