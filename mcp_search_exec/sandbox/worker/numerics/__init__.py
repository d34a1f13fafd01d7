"""Does the guest's large BLAS and LAPACK calls natively. `patches/offers.py` lists them.

The guest is untrusted and the library checks nothing, so every size and address is checked here.
A call that is not plainly sound is declined, and left to the guest's own routine.
"""

from __future__ import annotations

from ..machine.machine import Machine
from ..patches.offers import OFFERS
from ..wasm import TrapError
from . import blas, lapack
from .arguments import Arguments, DeclinedError

_ROUTINES = {**blas.ROUTINES, **lapack.ROUTINES}


def take_offer(machine: Machine, frame: int, number: int) -> bool:
    """Whether the work was done. If not, the guest's memory is as it was."""
    if number >= len(OFFERS):
        return False
    offer = OFFERS[number]
    try:
        _ROUTINES[offer.routine](Arguments(machine, offer, frame))
    except (DeclinedError, TrapError, MemoryError):  # TrapError: an address outside its memory
        return False
    return True
