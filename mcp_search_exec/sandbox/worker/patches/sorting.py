"""Speeds up numpy's default sort, which on a desktop uses vector instructions that we lack.

A radix sort puts a long array in order by the leading 32 bits of its values. numpy's own sort then
finishes each run of values that share those bits, and such runs are mostly short.
"""

from __future__ import annotations

from pathlib import Path

from .module import Module

# numpy's family of each type, its name in C and its number, and the type in WebAssembly
_TYPES = (
    ("floating_point", "double", 12, "f64"),
    ("floating_point", "float", 11, "f32"),
    ("integral", "long long", 9, "i64"),
    ("integral", "long", 7, "i32"),
    ("integral", "int", 5, "i32"),
)


def patch(module: Module) -> None:
    module.load(Path(__file__).with_suffix(".wat"))
    for family, name, number, kind in _TYPES:
        template = f"<npy::{family}_type<{name}, (NPY_TYPES){number}>, {name}, false>"
        values = {"type": kind, "size": int(kind[1:]) // 8, "is_float": int(kind[0] == "f")}
        module.wrap(f"int quicksort_{template}({name}*, long)", "sort", **values)
        module.wrap(f"int aquicksort_{template}({name}*, long*, long)", "argsort", **values)
