"""The order of Chinese characters, which Babel lacks.

Each file in han_orders/ lists U+4E00 to U+9FFF in one of CLDR 48's orders. To write them afresh
from the `node` on PATH, run `python -m tests.sandbox.javascript.han_orders`.
"""

from __future__ import annotations

from pathlib import Path
from typing import Literal

FILES = {
    name: Path(__file__).parent / "han_orders" / f"{name}.txt" for name in ("pinyin", "stroke")
}


def han_order(name: Literal["pinyin", "stroke"]) -> str:
    return "".join(FILES[name].read_text("utf-8").split())
