"""Speeds up inner loops that carry a float from one step to the next.

Every loop checks the time limit, so wasmtime keeps such a float in memory, and each step waits to
read what the last one wrote.
"""

from __future__ import annotations

from pathlib import Path

from .module import Module

_TERMS = 8  # of a dot product, in each step


def patch(module: Module) -> None:
    module.load(Path(__file__).with_suffix(".wat"))
    products = [
        f"(f64.mul (f64.load offset={at} (local.get $x)) (f64.load offset={at} (local.get $y)))"
        for at in range(0, 8 * _TERMS, 8)
    ]
    sum_of_terms = " ".join(products) + " f64.add" * (_TERMS - 1)
    # np.convolve and np.correlate use this one too.
    module.wrap("ddot_k", "dot", terms=_TERMS, term_bytes=8 * _TERMS, sum_of_terms=sum_of_terms)
    for name, kind in ("FLOAT", "f32"), ("DOUBLE", "f64"):
        module.wrap(f"{name}_maximum", "extreme", type=kind, loses="le")
        module.wrap(f"{name}_minimum", "extreme", type=kind, loses="ge")
