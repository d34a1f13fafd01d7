"""Makes a sum that cancels exactly 0, as Excel does: `1.1+2.2-3.3` is 4.4E-16 to the engine.

Excel does so only for a formula's last step, and only if what is left is within about 8 units in
the last place of what was added. `115-113.2-1.8` leaves 13, and is -2.9E-15 in Excel too.
"""

from __future__ import annotations

from functools import lru_cache

import formualizer

from .formulas import shape_of, with_rows

_TOLERANCE = 2.0**-50
LARGEST_REMAINDER = 0.01  # what terms of about 1E13 can leave


def with_exact_zero(formula: str) -> str:
    """What the engine should calculate in the formula's place."""
    shape, rows = shape_of(formula)
    size = _size_of_terms(shape)
    if size is None:
        return formula
    bound = f"{_TOLERANCE:.16E}*{with_rows(size, rows)}"
    cancels = f"IF(ABS(p_sum)<{LARGEST_REMAINDER},ABS(p_sum)<{bound},FALSE)"
    return f"LET(p_sum,{formula},IF(IFERROR({cancels},FALSE),0,p_sum))"


@lru_cache(maxsize=1024)
def _size_of_terms(shape: str) -> str | None:
    """A formula for the size of what the last step adds up, if that step is a sum."""
    tree = formualizer.parse(shape)
    terms = [child.to_formula()[1:] for child in tree.children()]
    if _is_in_brackets(shape):  # which Excel counts as a step
        return None
    if tree.node_type() == "BinaryOp" and tree.get_operator() in ("+", "-"):
        return f"ABS({terms[1]})"
    if (tree.get_function_name() or "").upper() == "SUM":
        return f"MAX({','.join(terms)})"
    return None


def _is_in_brackets(shape: str) -> bool:
    if not (shape.startswith("=(") and shape.endswith(")")):
        return False
    try:
        formualizer.parse(f"={shape[2:-1]}")
    except formualizer.ParserError:
        return False
    return True
