"""`sys.maxsize` is 2**31 - 1 here, and programs use it to mean "larger than any answer".

Libraries need the true value, so only the caller's own code is given a 64-bit desktop's.
"""

import ast

_DESKTOP_MAXSIZE = 2**63 - 1
# These take it to mean "no limit", and refuse a number that is larger than the true one.
_TAKE_TRUE_MAXSIZE = {
    "field_size_limit",
    "islice",
    "set_option",
    "deque",
    "split",
    "rsplit",
    "replace",
    "setrecursionlimit",
}


class _Widener(ast.NodeTransformer):
    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        match node:
            case ast.Attribute(ast.Name("sys"), "maxsize", ast.Load()):
                return ast.copy_location(ast.Constant(_DESKTOP_MAXSIZE), node)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
        return node if name in _TAKE_TRUE_MAXSIZE else self.generic_visit(node)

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
