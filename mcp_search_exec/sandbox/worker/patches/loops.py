"""Speeds up inner loops in which each step waits for the result of the last."""

from __future__ import annotations

from pathlib import Path

from .module import Module


def patch(module: Module) -> None:
    module.load(Path(__file__).with_suffix(".wat"))
    module.wrap("ddot_k", "dot_in_four_sums")  # also behind np.convolve and np.correlate
    for name, kind in ("FLOAT", "f32"), ("DOUBLE", "f64"):
        module.wrap(f"{name}_maximum", "extreme", type=kind, choose="max", loses="lt")
        module.wrap(f"{name}_minimum", "extreme", type=kind, choose="min", loses="gt")
