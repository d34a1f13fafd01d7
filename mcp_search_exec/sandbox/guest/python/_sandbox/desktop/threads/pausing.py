"""Lets a thread pause in the middle of the caller's function.

The function is compiled again as a generator, in which each call that may wait is delegated to
with `yield from`. This twin shares the original's globals and closure, and only threads run it.
"""

import ast
import builtins
import functools
import itertools
import linecache
import sys
from collections.abc import Callable, Iterator
from contextvars import Context
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from types import CodeType, FunctionType, MethodType
from typing import Any

from ... import source
from .scheduler import GIVE_WAY, Steps, complete, until, within

_WAITING_CALLS = {
    "acquire",
    "get",
    "join",
    "put",
    "result",
    "sleep",
    "wait",
    "wait_for",
    "is_alive",
    "done",
    "recv",
}
_LOOPS_PER_TURN = 1000
_FUNCTIONS = (ast.FunctionDef, ast.Lambda)

_pausing_forms: dict[Callable[..., Any], Callable[..., Steps]] = {}


def blocking(steps: Callable[..., Steps]) -> Callable[..., Any]:
    """An ordinary function made from a generator of waits. In a twin, it pauses instead."""

    @functools.wraps(steps)
    def function(*args: Any, **kwargs: Any) -> Any:
        return complete(steps(*args, **kwargs))

    _pausing_forms[function] = steps
    return function


def pausing_form_of(function: Callable[..., Any]) -> Callable[..., Any]:
    """Say how a twin is to call a library's function that waits."""
    return functools.partial(_pausing_forms.setdefault, function)


def steps_of(function: Any, /, *args: Any, **kwargs: Any) -> Steps:
    """Call anything, pausing where it waits if that is possible."""
    kind = type(function)
    if kind is MethodType:
        return steps_of(function.__func__, function.__self__, *args, **kwargs)
    if kind is staticmethod:
        return steps_of(function.__func__, *args, **kwargs)
    if kind is functools.partial and all(arg is not functools.Placeholder for arg in function.args):
        return steps_of(function.func, *function.args, *args, **function.keywords | kwargs)
    if kind is FunctionType and (form := _pausing_forms.get(function) or _twin(function)):
        return form(*args, **kwargs)
    if type(context := getattr(function, "__self__", None)) is Context and function == context.run:
        return within(context, steps_of(*args, **kwargs))
    return _without_pausing(function, args, kwargs)


def _without_pausing(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Steps:
    yield from ()
    return function(*args, **kwargs)


def _twin(function: FunctionType) -> FunctionType | None:
    original = function.__code__
    if not original.co_filename.startswith("<code"):
        return None
    if original.co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR):
        return None
    key = original, original.co_filename
    if key not in _twin_codes:
        _twin_codes[key] = _compile_twin(original)
    if (code := _twin_codes[key]) is None:
        return None
    defaults, closure = function.__defaults__, function.__closure__
    return FunctionType(
        code, function.__globals__, None, defaults, closure, function.__kwdefaults__
    )


_twin_codes: dict[tuple[CodeType, str], CodeType | None] = {}


def _compile_twin(original: CodeType) -> CodeType | None:
    filename = original.co_filename
    tree = source.parse("".join(linecache.getlines(filename)), filename)
    functions = [node for node in ast.walk(tree) if isinstance(node, _FUNCTIONS)]
    identity = original.co_name, original.co_firstlineno
    matches = [node for node in functions if _identity(node) == identity]
    if len(matches) != 1:
        return None
    inserter, body = _PauseInserter(_waiting_names(functions)), matches[0].body
    matches[0].body = [*map(inserter.visit, body)] if type(body) is list else inserter.visit(body)
    for code in _nested(source.compile_steps(ast.fix_missing_locations(tree).body, filename)):
        if (code.co_name, code.co_firstlineno) == identity and code.co_flags & CO_GENERATOR:
            return code if code.co_freevars == original.co_freevars else None
    return None


def _identity(node: ast.FunctionDef | ast.Lambda) -> tuple[str, int]:
    first = (getattr(node, "decorator_list", None) or [node])[0]
    return getattr(node, "name", "<lambda>"), first.lineno


def _nested(constants: Any) -> Iterator[CodeType]:
    for constant in constants:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant.co_consts)


def _called_name(node: ast.AST) -> str | None:
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return name
    return None


def _waiting_names(functions: list[Any]) -> set[str]:
    """The names of calls that may wait, directly or through the caller's other functions."""
    calls = [(_identity(node)[0], set(map(_called_name, ast.walk(node)))) for node in functions]
    names = _WAITING_CALLS | {
        _identity(function)[0]
        for function in functions
        if any(isinstance(node, ast.With | ast.While) for node in ast.walk(function))
    }
    # A decorator's wrapper knows the function that it wraps only as a parameter.
    names |= {argument.arg for function in functions for argument in function.args.args}
    while more := {name for name, called in calls if called & names} - names:
        names |= more
    return names


def _delegate(helper: str, *args: ast.expr, keywords: Any = ()) -> ast.YieldFrom:
    return ast.YieldFrom(ast.Call(ast.Name(helper), list(args), list(keywords)))


class _PauseInserter(ast.NodeTransformer):
    def __init__(self, waiting_names: set[str]) -> None:
        self._waiting_names = waiting_names

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if _called_name(node) not in self._waiting_names:
            return node
        delegation = _delegate("__steps_of__", node.func, *node.args, keywords=node.keywords)
        return ast.copy_location(delegation, node)

    def visit_withitem(self, node: ast.withitem) -> ast.AST:
        manager = self.visit(node.context_expr)
        node.context_expr = ast.copy_location(_delegate("__when_free__", manager), manager)
        return node

    def visit_While(self, node: ast.While) -> ast.AST:
        """A loop that never waits must still let the others run."""
        self.generic_visit(node)
        turn_is_over = ast.Call(ast.Name("__turn_is_over__"))
        node.body.insert(0, ast.If(turn_is_over, [ast.Expr(_delegate("__give_way__"))]))
        return node

    def visit_Try(self, node: ast.Try) -> ast.AST:
        """The handlers must see a `StopIteration` as itself."""
        self.generic_visit(node)
        restore = [ast.Expr(ast.Call(ast.Name("__restore_stop__"))), ast.Raise()]
        node.body = [
            ast.Try(node.body, [ast.ExceptHandler(ast.Name("RuntimeError"), None, restore)])
        ]
        return node

    def _leave(self, node: ast.AST) -> ast.AST:
        """A scope of its own, in which a `yield` would mean something else."""
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = visit_ClassDef = visit_Lambda = _leave
    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _leave


def _when_free(manager: Any) -> Steps:
    if is_free := getattr(type(manager), "_is_free", None):
        yield from until(lambda: is_free(manager))
    return manager


def _restore_stop() -> None:
    """Python makes a `RuntimeError` of a `StopIteration` that leaves a generator, as a twin is."""
    stop = sys.exception().__cause__
    if isinstance(stop, StopIteration) and stop.__traceback__:
        code = stop.__traceback__.tb_frame.f_code
        if code is _without_pausing.__code__ or code in _twin_codes.values():
            raise stop from None


def give_way() -> Steps:
    yield GIVE_WAY


vars(builtins).update(
    __steps_of__=steps_of,
    __when_free__=_when_free,
    __restore_stop__=_restore_stop,
    __give_way__=give_way,
    __turn_is_over__=itertools.cycle([False] * _LOOPS_PER_TURN + [True]).__next__,
)
