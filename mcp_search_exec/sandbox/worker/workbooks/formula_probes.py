"""Probes for formulas that our engine gets right for most data, but not for all.

A probe is a second formula, which the engine calculates beside the first. It gives 0, or the place
in `_REASONS`, from 1, of the reason to doubt the first. If several apply, it gives the last.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from string import digits

import formualizer

from .formulas import Node, function_name, shape_of, walk, with_rows

ROUNDING = "its result depends on rounding past the 15th digit; use ROUND or TEXT"
_HIDDEN_ERROR = "it hides a #VALUE! from text that Excel may read as a number or date"
_NOT_NUMBERS = "SUMPRODUCT is given text or TRUE, which Excel counts as 0"
_UNSORTED = "an approximate lookup found nothing; sort its range, or ask for an exact match"
_EMPTY_ROWS = "COUNTIFS cannot count empty rows here; end its ranges at the last row of data"
_LONG_ID = 'Excel matches only the first 15 digits of a number; add &"*" to match it as text'
_AS_TEXT = 'its range has numbers kept as text, where Excel takes "007" for 7; use SUMPRODUCT'
_ACCENTS = "it compares text with letters beyond A to Z, which Excel orders and matches otherwise"
_SIZES = "its ranges differ in size; give each the same number of rows and columns"
_GAPS = "its lookup cannot be calculated here over empty cells, errors or mixed types"
_FORMATTED = 'its criterion is a formatted number; write a plain one, as in ">1000" or ">0.05"'
_CASE = "UNIQUE is given words that differ only in case, which Excel takes for the same"
_ARGUMENTS = "its function cannot be calculated here for these arguments"
_REASONS = (
    ROUNDING,
    _HIDDEN_ERROR,
    _NOT_NUMBERS,
    _UNSORTED,
    _EMPTY_ROWS,
    _LONG_ID,
    _ACCENTS,
    _AS_TEXT,
    _GAPS,
    _SIZES,
    _FORMATTED,
    _CASE,
    _ARGUMENTS,
)

_ROUND_TO_A_STEP = {"INT", "QUOTIENT", "CEILING", "CEILING.MATH", "FLOOR.MATH"}
_PLACE_OF_MATCH_MODE = {"MATCH": 2, "VLOOKUP": 3, "HLOOKUP": 3}
_PLACE_OF_NEAREST_MODE = {"XMATCH": 2, "XLOOKUP": 4}
_PLACES_OF_CRITERIA = {
    **dict.fromkeys(("COUNTIF", "SUMIF", "AVERAGEIF"), range(1, 2)),
    **dict.fromkeys(("SUMIFS", "AVERAGEIFS", "MAXIFS", "MINIFS"), range(2, 255, 2)),
    "COUNTIFS": range(1, 255, 2),
}
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}
_MATCHES_EMPTY = re.compile(r'\("(=?"\)|<>[^"]|<>" ?&)')


def probe_for(formula: str, accents: str) -> str | None:
    """`accents` are the workbook's letters beyond ASCII that have a case."""
    shape, rows = shape_of(formula)
    probe = _probe_for_shape(shape, accents)
    return probe and with_rows(probe, rows)


def reason_from(result: object) -> str | None:
    """What a probe found. One that the engine could not calculate has cleared nothing."""
    if not isinstance(result, int | float):
        return "it is nested too deeply to check here, or has an empty argument"
    return _REASONS[int(result) - 1] if result else None


@lru_cache(maxsize=1024)
def _probe_for_shape(formula: str, accents: str) -> str | None:
    probes = list(_probes(formualizer.parse(formula), accents))
    return f"MAX({','.join(probes)})" if probes else None


def _probes(node: Node, accents: str) -> Iterator[str]:
    for reason, test in (
        *_tests(node),
        *_argument_tests(node),
        *_lookup_tests(node),
        *_number_tests(node),
        *_size_tests(node),
        *_accent_tests(node, accents),
    ):
        yield f"IFERROR(IF({test},{_REASONS.index(reason) + 1},0),0)"
    children = node.children()
    for place, child in enumerate(children):
        probes = list(_probes(child, accents))
        if probes and place and function_name(node) == "IF" and not _holds_array(children[0]):
            # What an IF passes over, such as an invoice's unused row, cannot spoil its result.
            is_taken = f"IFERROR(IF({_text(children[0])},1,2)={place},TRUE)"
            yield f"IF({is_taken},MAX({','.join(probes)}),0)"
        else:
            yield from probes


def _tests(node: Node) -> Iterator[tuple[str, str]]:
    """Each reason to doubt this part of a formula, with a formula that is true if it applies."""
    name = function_name(node)
    parts = _parts(node)
    if not parts:
        return
    if _is_comparison(node):
        if not any(part.startswith('("') for part in parts):
            yield ROUNDING, _nearly_equal(*parts)
    elif name in _ROUND_TO_A_STEP:
        steps = f"({'/'.join(parts[:2])})"
        yield ROUNDING, _nearly_equal(steps, f"ROUND({steps},0)")
    elif name == "MOD" and len(parts) == 2:
        yield ROUNDING, f"ABS({_text(node)}-{parts[1]})<1E-14*ABS({parts[0]})"
    elif name in ("IFERROR", "ISERROR"):
        inside = list(walk(node.children()[0]))
        texts = [f"AND(ISTEXT({one}),LEN({one})>0)" for one in map(_text, filter(_is_one, inside))]
        is_sure = {"FIND", "SEARCH"} & set(map(function_name, inside))  # of their #VALUE!
        if texts and not is_sure:
            yield _HIDDEN_ERROR, f"IF(ERROR.TYPE({parts[0]})=3,OR({','.join(texts)}),FALSE)"
    elif name == "SUMPRODUCT":
        for part, child in zip(parts, node.children(), strict=True):
            if child.node_type() == "Reference" or (child.get_operator() or " ")[0] in "<>=":
                yield _NOT_NUMBERS, f"ABS(SUMPRODUCT({part})-SUM({part}))>1E-9*ABS(SUM({part}))"
    elif name == "COUNTIFS" and all(map(_MATCHES_EMPTY.match, parts[1::2])):
        ends = (f"ISBLANK(INDEX({cells},ROWS({cells}),COLUMNS({cells})))" for cells in parts[::2])
        yield _EMPTY_ROWS, f"AND({','.join(ends)})"


def _argument_tests(node: Node) -> Iterator[tuple[str, str]]:
    name = function_name(node)
    if name not in ("CEILING", "DB", "PROPER", "UNIQUE") or not (parts := _parts(node)):
        return
    if name == "CEILING":
        yield _ARGUMENTS, f"{parts[-1]}<=0"
    elif name == "DB" and len(parts) > 3:  # wrong for the months that are left after the last year
        yield _ARGUMENTS, f"{parts[3]}>{parts[2]}"
    elif name == "PROPER":  # Excel starts a new word after a digit.
        words = f'TEXTJOIN(" ",TRUE,TEXTSPLIT({_text(node)},{_array(digits)}))'
        yield _ARGUMENTS, f"NOT(EXACT({words},PROPER({words})))"
    elif name == "UNIQUE":
        words = f"SORT(UNIQUE(TOCOL({parts[0]},1)))"
        twins = "IF(ROWS(p_words)>1,SUMPRODUCT(--(DROP(p_words,1)=DROP(p_words,-1)))>0,FALSE)"
        yield _CASE, f"LET(p_words,{words},{twins})"


def _lookup_tests(node: Node) -> Iterator[tuple[str, str]]:
    name = function_name(node)
    if _is_approximate_lookup(node):
        yield _UNSORTED, f"ISNA({_text(node)})"
    elif name == "LOOKUP" and len(parts := _parts(node)) > 1:
        # It loses its way among empty cells and errors. The other lookups pass over them.
        key, keys, *results = parts
        down = f"VLOOKUP({key},{keys},COLUMNS({keys}))"
        across = f"HLOOKUP({key},{keys},ROWS({keys}))"
        other = f"IF(ROWS({keys})<COLUMNS({keys}),{across},{down})"
        if results:
            other = f"INDEX({results[0]},MATCH({key},{keys}))"
        both_fail = "ISERROR(p_own)*ISERROR(p_other)"
        has_match = f"IF(COUNT({keys})>0,IFERROR({key}>=MIN({keys}),TRUE),FALSE)"
        differ = f"IF({both_fail},{has_match},IFERROR(p_own<>p_other,TRUE))"
        yield _GAPS, f"LET(p_own,{_text(node)},p_other,{other},{differ})"
    elif (place := _PLACE_OF_NEAREST_MODE.get(name)) and (parts := _parts(node))[place:]:
        key, keys, (mode, *direction) = parts[0], parts[1], parts[place:]
        if mode in ("()", "(0)", "(FALSE)", "(2)"):  # exact, or by wildcards
            return
        yield _GAPS, f"ISBLANK(INDEX({keys},XMATCH({key},{keys},{mode})))"
        if name == "XLOOKUP":  # Unlike Excel's, it gives #N/A unless every key is in order.
            yield _UNSORTED, f"ISNA(XLOOKUP({key},{keys},{keys},0,{mode}))"
        if direction not in ([], ["()"], ["(1)"]):
            yield _ARGUMENTS, "TRUE"


def _criteria(node: Node) -> Iterator[tuple[str, str]]:
    """Each range that a function such as COUNTIF tests, with its criterion."""
    if places := _PLACES_OF_CRITERIA.get(function_name(node)):
        parts = _parts(node)
        yield from ((parts[place - 1], parts[place]) for place in places if place < len(parts))


def _size_tests(node: Node) -> Iterator[tuple[str, str]]:
    """SUMIF and LOOKUP read past a short last range, and Excel's SUMIFS takes only one size."""
    if (name := function_name(node)) == "LOOKUP" and len(parts := _parts(node)) == 3:
        keys, results = (f"ROWS({cells})*COLUMNS({cells})" for cells in parts[1:])
        yield _SIZES, f"{keys}>{results}"
    if name not in _PLACES_OF_CRITERIA:
        return
    parts = _parts(node)
    if name in ("SUMIF", "AVERAGEIF"):
        sign, others = ">", parts[2:]
    else:
        sign, others = "<>", [cells for cells, _ in _criteria(node) if cells != parts[0]]
    for cells in others:
        tests = (f"{size}({parts[0]}){sign}{size}({cells})" for size in ("ROWS", "COLUMNS"))
        yield _SIZES, f"OR({','.join(tests)})"


def _split(criterion: str, test: str) -> str:
    """`test` may use the criterion as `p_all`, its sign as `p_sign`, and the rest as `p_rest`."""
    rest = 'SUBSTITUTE(SUBSTITUTE(SUBSTITUTE(p_all,"<",""),">",""),"=","")'
    return f"LET(p_all,{criterion},p_rest,{rest},p_sign,LEFT(p_all,LEN(p_all)-LEN(p_rest)),{test})"


def _number_tests(node: Node) -> Iterator[tuple[str, str]]:
    """Whether the cells that are counted or added turn on how numbers are matched."""
    for cells, criterion in _criteria(node):
        yield _LONG_ID, _split(criterion, "AND(LEN(p_rest)>15,ABS(p_rest)>=1E15)")
        yield ROUNDING, _split(criterion, _is_near_a_cell(cells))
        yield _AS_TEXT, _split(criterion, _misses_text(cells))
        yield _FORMATTED, _split(criterion, _is_formatted_number(cells))
    if _is_comparison(node):
        (left, right), sign = node.children(), node.get_operator()
        for cells, bound, way in (left, right, sign), (right, left, _MIRRORED.get(sign, sign)):
            if _is_range(cells) and not _is_range(bound):
                names = f'p_all,{_text(bound)},p_rest,p_all&"",p_sign,"{way}"'
                yield ROUNDING, f"LET({names},{_is_near_a_cell(_text(cells))})"


def _is_near_a_cell(cells: str) -> str:
    low, high = '">="&(p_rest-5E-15*ABS(p_rest))', '"<="&(p_rest+5E-15*ABS(p_rest))'
    # Rounding moves only the cells on one side of a bound across it.
    below = f'IF(OR(p_sign={{">","<="}}),0,COUNTIFS({cells},{low},{cells},"<"&p_rest))'
    above = f'IF(OR(p_sign={{"<",">="}}),0,COUNTIFS({cells},">"&p_rest,{cells},{high}))'
    # But Excel rounds the bound itself, either way, when it is joined to its sign as text.
    around = f"COUNTIFS({cells},{low},{cells},{high})"
    count = f"IF(AND(ISTEXT(p_all),LEN(p_rest)>16),{around},{below}+{above})"
    return f"IF(ISNUMBER(p_rest+0),{count}>0,FALSE)"


def _misses_text(cells: str) -> str:
    """Excel's `=` matches any text that reads as the number, and its `<>` matches all text."""
    alike = f"COUNTIF({cells},p_rest+0)"
    numbers = f'COUNTIFS({cells},">="&p_rest,{cells},"<="&p_rest)'
    equal = f'IF(OR(p_sign={{"","="}}),{alike}<>COUNTIF({cells},p_all),FALSE)'
    differs = f'IF(p_sign="<>",{alike}<>{numbers},{equal})'
    return f"IF(AND(ISTEXT(p_all),ISNUMBER(p_rest+0)),{differs},FALSE)"


def _is_formatted_number(cells: str) -> str:
    """Excel reads "1,000", "$5" and "5%" in a criterion as numbers, and the engine as text."""
    plain = f"CONCAT(TEXTSPLIT(p_rest,{_array('$€£%,()')}))"
    is_formatted = "AND(LEN(p_plain)<LEN(p_rest),ISNUMBER(p_plain+0))"
    return f"LET(p_plain,{plain},IF({is_formatted},COUNT({cells})>0,FALSE))"


def _accent_tests(node: Node, accents: str) -> Iterator[tuple[str, str]]:
    """The engine puts é after z, and its `=` does not take É for é, though its COUNTIF does."""
    if not (accents and (parts := _parts(node))):
        return

    def orders_accents(*values: str) -> str:
        words = ",".join(f"SUMPRODUCT(--{_is_word(value)})>0" for value in values)
        pieces = f"COLUMNS(TEXTSPLIT(CONCAT({','.join(values)}),{_array(accents)}))"
        return f"IF(AND({words}),IFERROR({pieces}>1,TRUE),FALSE)"  # CONCAT has a size limit.

    has_both_cases = len(set(accents.lower())) < len(accents)
    if _is_comparison(node) and node.get_operator() not in _MIRRORED:
        if has_both_cases:
            cells, word = parts[::-1] if _is_range(node.children()[1]) else parts
            differ = f'COUNTIF({cells},"="&{word})>SUMPRODUCT(--({cells}={word}))'
            yield _ACCENTS, f"IF({_is_word(word)},{differ},FALSE)"
    elif _is_comparison(node) or _is_approximate_lookup(node) or function_name(node) == "LOOKUP":
        yield _ACCENTS, orders_accents(*parts[:2])
    elif function_name(node) == "SORT" or (function_name(node) == "UNIQUE" and has_both_cases):
        yield _ACCENTS, orders_accents(parts[0])
    for cells, criterion in _criteria(node):
        is_order = 'OR(p_sign={"<",">","<=",">="})'
        test = f"IF(AND({is_order},{_is_word('p_rest')}),{orders_accents(cells, 'p_rest')},FALSE)"
        yield _ACCENTS, _split(criterion, test)


def _array(characters: str) -> str:
    return '{"' + '","'.join(characters) + '"}'


def _is_word(value: str) -> str:
    """Numbers sort before a colon, and so does text that starts with a digit, such as a date."""
    return f'({value}>":")'


def _nearly_equal(a: str, b: str) -> str:
    """Excel ignores a difference past the 15th digit, as in a check that two totals agree."""
    near = f"ABS({a}-{b})<IF({a}*{b}=0,1E-9,1E-14*ABS({a}))"
    return f"AND({a}<>{b},{near},{a}-{b}<>0)"


def _is_comparison(node: Node) -> bool:
    return bool(node.node_type() == "BinaryOp" and node.get_operator()[0] in "<>=")


def _is_approximate_lookup(node: Node) -> bool:
    place = _PLACE_OF_MATCH_MODE.get(function_name(node))
    return place is not None and _parts(node)[place:] in ([], ["(1)"], ["(TRUE)"], ["(-1)"])


def _is_range(node: Node) -> bool:
    return node.node_type() == "Reference" and ":" in _text(node)


def _holds_array(node: Node) -> bool:
    return any(_is_range(part) or part.node_type() == "Array" for part in walk(node))


def _is_one(node: Node) -> bool:
    """Whether it is a constant or a single cell."""
    return node.node_type() in ("Literal", "Reference") and not re.match(r'[^"]*:', _text(node))


def _text(node: Node) -> str:
    return f"({node.to_formula()[1:]})"


def _parts(node: Node) -> list[str]:
    return [_text(child) for child in node.children()]
