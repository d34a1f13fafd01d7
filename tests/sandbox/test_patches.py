"""The editor of WebAssembly modules, on a module small enough to read."""

import pytest
import wasmtime

from mcp_search_exec.sandbox.worker.patches import patch_python
from mcp_search_exec.sandbox.worker.patches.module import Module, PatchError

SMALL = bytes(
    wasmtime.wat2wasm("""(module
      (import "host" "one" (func $one (result i32)))
      (global (mut i32) (i32.const 0))
      (func $scale (export "scale") (param i32) (result i32)
        (i32.mul (local.get 0) (i32.const 7))))""")
)
ADDITIONS = """;; A comment.
(func $twice (param $n i32) (result i32)
  (i32.add (local.get $n) (local.get $n)))

(func $and_more {signature}
  (i32.add (call $twice {original}) (i32.add (call $one) (i32.const {more}))))

(func $of_floats (param f64) (result f64)
  {original})
"""


@pytest.fixture
def module(tmp_path):
    (tmp_path / "a.wat").write_text(ADDITIONS, encoding="utf-8")
    module = Module(SMALL)
    module.load(tmp_path / "a.wat")
    return module


def test_an_unedited_module_is_unchanged():
    assert Module(SMALL).encode() == SMALL


def test_edits_and_added_functions_run(module):
    module.replace("scale", "i32.const 7", "i32.const 1000")
    module.wrap("scale", "and_more", more=20)

    store = wasmtime.Store()
    one = wasmtime.Func(store, wasmtime.FuncType([], [wasmtime.ValType.i32()]), lambda: 1)
    instance = wasmtime.Instance(store, wasmtime.Module(store.engine, module.encode()), [one])
    assert instance.exports(store)["scale"](store, 3) == 6021


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        (lambda m: m.replace("scale", "i32.const 8", "nop"), "`i32.const 8` 0 times, not 1"),
        (lambda m: m.replace("scale", "i32.const 7", "nop", times=2), "1 times, not 2"),
        (lambda m: m.replace("gone", "nop", "nop"), "no function named gone"),
        (lambda m: m.wrap("scale", "of_floats"), "does not have the signature"),
        (lambda m: patch_python(SMALL), "no function named"),
    ],
)
def test_a_module_that_differs_is_refused(module, edit, problem):
    with pytest.raises(PatchError, match=problem):
        edit(module)
