"""Two engines take an empty cell for the key 0. Their MATCH, like Excel, does not."""

from __future__ import annotations

from .formulas import Call
from .workbook import Value

SEARCHES_WITH_ZERO = ("VLOOKUP", "HLOOKUP", "XLOOKUP", "XMATCH")
_LONGEST_REPEATED = 500  # A key that is written several times grows with each level.
# By XLOOKUP's match mode, a key that finds what 0 would if there were no 0
_PAST_ZERO = {"": "1E+307", "0": "1E+307", "-1": "-1E-12", "1": "1E-12"}


def without_empty_keys(call: Call, known_key: Value | None) -> str | None:
    """The search, with MATCH for a key that leads to 0. None if it can stay as it is."""
    key, *rest = call.arguments
    is_text = isinstance(known_key, str) or key.startswith('"') or key.endswith('"')
    if is_text or not 0 < len(key) < _LONGEST_REPEATED:
        return None

    def search(sought: str) -> str:
        return f"{'_xlfn.' * (call.name[0] == 'X')}{call.name}({sought},{','.join(rest)})"

    match call.name, rest:
        case "VLOOKUP" | "HLOOKUP", [table, at, mode] if mode.upper() in ("", "0", "FALSE"):
            row, column = f"MATCH(0,INDEX({table},0,1),0)", f"MATCH(0,INDEX({table},1,0),0)"
            zero = f"{row},{at}" if call.name == "VLOOKUP" else f"{at},{column}"
            return None if known_key else f"IF(({key})=0,INDEX({table},{zero}),{search(key)})"
        case "XMATCH", [keys, *modes]:
            zero = f"MATCH(0,{keys},0)"
        case "XLOOKUP", [keys, results, *others]:
            at, modes = f"MATCH(0,{keys},0)", others[1:]
            zero = f"IF(COLUMNS({keys})=1,INDEX({results},{at},0),INDEX({results},0,{at}))"
        case _:
            return None
    mode, order, *_ = *modes, "", ""
    if mode not in _PAST_ZERO or (known_key and mode in ("", "0")):
        return None
    found = key if mode in ("", "0") else f"_xlfn.XLOOKUP({key},{keys},{keys},1,{mode})"
    if order not in ("", "1"):  # MATCH cannot find the last of several.
        zero = f"IF(COUNTIF({keys},0)=1,{zero},{search(key)})"
    past = f"IF(ISNA(MATCH(0,{keys},0)),{search(_PAST_ZERO[mode])},{zero})"
    return f"IF(IF(ISNUMBER({key}),({found})=0),{past},{search(key)})"
