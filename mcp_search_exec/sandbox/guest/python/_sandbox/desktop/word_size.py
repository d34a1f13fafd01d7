"""`sys.maxsize` is 2**31 - 1 here, and programs use it to mean "larger than any answer".

Libraries need the true value, so only the caller's code and modules get a 64-bit desktop's.
"""

import ast
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from typing import Any

from ..hooks import wrap

_DESKTOP_MAXSIZE = 2**63 - 1
# From these positions on, and in these keywords, it means "no limit", and a number that is larger
# than the true one would be refused.
_LIMITS_FROM = {
    "field_size_limit": 0,
    "setrecursionlimit": 0,
    "set_option": 1,
    "islice": 1,
    "deque": 1,
    "split": 1,
    "rsplit": 1,
    "replace": 2,
}
_LIMIT_KEYWORDS = {"new_limit", "maxlen", "maxsplit", "count"}


class _Widener(ast.NodeTransformer):
    def __init__(self) -> None:
        self._names_of_sys = {"sys"}
        self._limits: set[ast.AST] = set()

    def visit(self, node: ast.AST) -> Any:
        return node if node in self._limits else super().visit(node)

    def visit_alias(self, node: ast.alias) -> ast.AST:
        if node.name == "sys" and node.asname:
            self._names_of_sys.add(node.asname)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        match node:
            case ast.Attribute(ast.Name(name), "maxsize", ast.Load()) if name in self._names_of_sys:
                return ast.copy_location(ast.Constant(_DESKTOP_MAXSIZE), node)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
        if name in _LIMITS_FROM:
            self._limits.update(node.args[_LIMITS_FROM[name] :])
            self._limits.update(item for item in node.keywords if item.arg in _LIMIT_KEYWORDS)
        return self.generic_visit(node)

    def visit_MatchValue(self, node: ast.MatchValue) -> ast.AST:
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.AST]:
        names = [alias.asname or alias.name for alias in node.names if alias.name == "maxsize"]
        if node.module != "sys" or not names:
            return [node]
        targets = [ast.Name(name, ast.Store()) for name in names]
        return [node, ast.copy_location(ast.Assign(targets, ast.Constant(_DESKTOP_MAXSIZE)), node)]


def widen_maxsize(tree: ast.Module) -> ast.Module:
    return ast.fix_missing_locations(_Widener().visit(tree))


@wrap(SourceFileLoader, "source_to_code")
def _widen_in_own_modules(
    original: Callable, loader: Any, source: Any, path: Any, *rest: Any, **options: Any
) -> Any:
    is_own = str(path).startswith(("/work/", "/tmp/", "/mnt/")) and "-packages/" not in str(path)
    if is_own and isinstance(source, bytes) and b"maxsize" in source:
        source = widen_maxsize(ast.parse(source, path))
    return original(loader, source, path, *rest, **options)
