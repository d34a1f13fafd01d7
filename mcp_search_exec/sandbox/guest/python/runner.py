"""Runs the caller's code inside the guest."""

import ast
import gc
import json
import os
import random
import sys
import traceback

import _host

os.environ.update(PYTHONTZPATH="", MPLBACKEND="agg", HOME="/tmp", TMPDIR="/tmp")
sys.stdout.reconfigure(write_through=True)
sys.stderr.reconfigure(write_through=True)
namespace = {"__name__": "__main__"}


def refresh() -> None:
    random.seed()


def run(code: str) -> None:
    outcome = {}
    os.chdir("/work")
    try:
        tree = ast.parse(code, "<code>")
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, "<code>", "exec"), namespace)
        value = last and eval(compile(ast.Expression(last.value), "<code>", "eval"), namespace)
        if value is not None:
            outcome["result"] = repr(value)
    except BaseException:
        outcome["error"] = traceback.format_exc()
    sys.stdout.flush()
    _host.call(json.dumps(outcome).encode())


gc.freeze()
