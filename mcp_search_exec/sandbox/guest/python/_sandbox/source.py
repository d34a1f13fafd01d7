"""Turns the caller's text into code objects."""

import ast
import linecache
from types import CodeType
from typing import Any

from . import int64

_FLAGS = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT


def compile_program(text: str, filename: str, namespace: dict[str, Any]) -> list[CodeType]:
    """Steps to evaluate in order. The value of the last one is the result."""
    linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
    tree = int64.rewrite(ast.parse(text, filename), namespace, text)
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    steps = [compile(tree, filename, "exec", _FLAGS)]
    if last:
        steps.append(compile(ast.Expression(last.value), filename, "eval", _FLAGS))
    return steps
