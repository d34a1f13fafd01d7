"""Steers expressions around QuickJS's faults, with the help of the guest's corrections.js.

The guest's functions.js hides these edits from `toString`. Queries here name only a node's type,
since one that also names a later child takes cubic time on a long sum or chain of calls.
"""

from __future__ import annotations

import re

from tree_sitter import Node

from .edits import Edits
from .syntax import field, find, parts_of, text_of

_V_FLAG = re.compile(rb"[/'\"][dgimsy]*v[dgimsy]*\b")
_REGEX_FLAGS = """[
    (regex_flags) @found
    (_ (identifier) @name (#eq? @name "RegExp") arguments: (arguments (_) . (string) @found))
]"""
_ONE_CASE = re.compile(r"\\p\{L[ul]\}")
_MAX_OR_MIN = (b"Math.max", b"Math.min")
_END = "/*corrected*/)"


def correct(source: bytes, root: Node, edits: Edits) -> None:
    """Most programs need none of these searches."""
    correct_regexes(source, root, edits)
    if b"RegExp" in source:
        _watch_computed_flags(root, edits)
    if b"Math.m" in source and b"..." in source:
        _shorten_spreads(source, root, edits)


def correct_regexes(source: bytes, root: Node, edits: Edits) -> None:
    if _V_FLAG.search(source):
        _replace_v_flags(root, edits)
    if b"\\p{L" in source:
        _widen_letter_cases(root, edits)


def _widen_letter_cases(root: Node, edits: Edits) -> None:
    """Under the `i` flag, the letters of one case must match those of the other too."""
    for flags in find(root, _REGEX_FLAGS):
        pattern = flags.prev_named_sibling
        if pattern and "i" in text_of(flags) and _ONE_CASE.search(text_of(pattern)):
            edits.replace(pattern, _ONE_CASE.sub(r"\\p{LC}", text_of(pattern)))


def _replace_v_flags(root: Node, edits: Edits) -> None:
    """QuickJS takes the flag but matches wrongly. Short of set operations, `u` is the same."""
    for flags in find(root, _REGEX_FLAGS):
        if "v" in text_of(flags) and flags.parent:
            # Under `u`, subtraction and nested classes are errors, but `&&` would be plain text.
            replacement = "uv" if "&&" in text_of(flags.parent) else "u"
            edits.replace(flags, text_of(flags).replace("v", replacement))


def _watch_computed_flags(root: Node, edits: Edits) -> None:
    for arguments in find(root, "(arguments) @found"):
        callee, parts = arguments.prev_named_sibling, parts_of(arguments)
        is_regex = callee and callee.type == "identifier" and text_of(callee) == "RegExp"
        if is_regex and len(parts) == 2 and parts[1].type not in ("string", "spread_element"):
            edits.wrap(parts[1], " __sandbox.regexFlags(", _END)


def _shorten_spreads(source: bytes, root: Node, edits: Edits) -> None:
    """QuickJS takes half as many arguments as Node, too few for a list of 100,000 numbers."""
    for call in find(root, "(call_expression) @found"):
        callee = field(call, "function")
        if memoryview(source)[callee.start_byte : callee.end_byte] not in _MAX_OR_MIN:
            continue
        for argument in parts_of(field(call, "arguments")):
            if argument.type == "spread_element":
                edits.wrap(parts_of(argument)[0], " __sandbox.extremes(", _END)
