"""Turns the caller's text into code objects, reading it as a script or as a notebook's cell."""

import __future__

import ast
import linecache
import re
from collections.abc import Iterator
from types import CodeType

from .desktop import long_ranges, word_size
from .programs import pip, process, table

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_PIP = f"__import__('importlib').import_module({pip.__name__!r})"
_PROCESS = f"__import__('importlib').import_module({process.__name__!r})"
_NO_STATEMENT = re.compile(r"\s*(#.*|pass)?")
_IDLE_MAGIC = re.compile(r"%(matplotlib|config|load_ext|reload_ext|autoreload|%capture)\b")
# A stand-in for IPython itself would make libraries believe that they are in a notebook.
_NOTEBOOK_MODULES = ("IPython.display", "IPython.core.display")


def compile_program(text: str, filename: str) -> list[CodeType]:
    """Steps to evaluate in order. The value of the last one is the result."""
    body = parse(text, filename).body
    if body and isinstance(body[-1], ast.Expr) and not text.rstrip().endswith(";"):
        body[-1] = ast.copy_location(ast.Return(body[-1].value), body[-1])
    return compile_steps(body, filename, may_return="return" in text)


def compile_steps(body: list[ast.stmt], filename: str, may_return: bool = True) -> list[CodeType]:
    # Looking into every statement takes longer than compiling it.
    candidates = range(0 if may_return else max(len(body) - 1, 0), len(body))
    first = next((index for index in candidates if _returns(body[index])), None)
    steps = [_compile(ast.Module(body[:first]), filename, "exec")] if first != 0 else []
    if first is None:
        return steps
    if not isinstance(body[first], ast.Return):
        futures = steps[0].co_flags & __future__.annotations.compiler_flag if steps else 0
        steps.append(_compile_as_function(body[first:], filename, futures))
    elif body[first].value:
        steps.append(_compile(ast.Expression(body[first].value), filename, "eval"))
    return steps


def parse(text: str, filename: str) -> ast.Module:
    tree = _parse_leniently(text, filename)
    if "IPython" in text:
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module in _NOTEBOOK_MODULES:
                node.module = f"{__package__}.libraries.notebook"
    if "maxsize" in text:
        tree = word_size.widen_maxsize(tree)
    long_ranges.redirect(tree, text)
    return tree


def _parse_leniently(text: str, filename: str) -> ast.Module:
    if text[:1].isspace():
        text = _dedent(text)
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    linecache.cache[filename] = (len(text), None, [f"{line}\n" for line in lines], filename)
    while True:
        try:
            return compile(text, filename, "exec", ast.PyCF_ONLY_AST)
        except SyntaxError as error:
            if not _translate_notebook_line(lines, (error.lineno or 0) - 1):
                raise
        text = "\n".join(lines)
        if all(line.startswith(_PROCESS) or _NO_STATEMENT.fullmatch(line) for line in lines):
            text += f"\n{_PIP}.fail_if_anything_failed()"


def _dedent(text: str) -> str:
    """Like `textwrap.dedent`, but a comment or a line of a string may lie further left."""
    lines = text.split("\n")
    first = next((line for line in lines if line.strip()[:1] not in ("", "#")), "")
    margin = first[: len(first) - len(first.lstrip())]
    return "\n".join(line.removeprefix(margin) for line in lines)


def _translate_notebook_line(lines: list[str], index: int) -> bool:
    if not 0 <= index < len(lines):
        return False
    end = index + 1
    while lines[end - 1].endswith("\\") and end < len(lines):
        end += 1
    command = " ".join(line.removesuffix("\\").strip() for line in lines[index:end])
    shell_line = command.lstrip("!% ")
    if pip.is_pip(shell_line) or (command[:1] == "!" and table.begins_with_program(shell_line)):
        statement = f"{_PROCESS}.run_notebook_line({shell_line!r})"
    elif _IDLE_MAGIC.match(command):
        statement = "pass"
    else:
        return False
    margin = lines[index].removesuffix(lines[index].lstrip())
    lines[index:end] = [margin + statement, *[""] * (end - index - 1)]
    return True


def _compile(tree: ast.AST, filename: str, mode: str) -> CodeType:
    return compile(tree, filename, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The node and what it holds, without entering another scope."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, _SCOPES):
            pending += ast.iter_child_nodes(node)


def _returns(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Return):
        return True
    has_blocks = hasattr(statement, "body") or isinstance(statement, ast.Match)
    return has_blocks and any(isinstance(node, ast.Return) for node in _own_nodes(statement))


def _compile_as_function(body: list[ast.stmt], filename: str, flags: int) -> CodeType:
    """For a `return` inside a block: the body of a function whose variables are all global."""
    nodes = [node for statement in body for node in _own_nodes(statement)]
    for node in nodes:
        if isinstance(node, ast.AnnAssign):
            node.simple = 0  # Otherwise a global name may not be annotated.
    awaits = any(isinstance(node, ast.Await | ast.AsyncFor | ast.AsyncWith) for node in nodes)
    define = ast.AsyncFunctionDef if awaits else ast.FunctionDef

    def compile_with(*declarations: ast.stmt) -> CodeType:
        function = define("<module>", ast.arguments(), [*declarations, *body])
        module = ast.fix_missing_locations(ast.Module([function]))
        constants = compile(module, filename, "exec", flags).co_consts
        return next(constant for constant in constants if isinstance(constant, CodeType))

    code = compile_with()
    names = [*code.co_varnames, *code.co_cellvars]
    return compile_with(ast.Global(names)) if names else code
