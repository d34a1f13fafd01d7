"""Changes to QuickJS's module, made before it is compiled. See docs/upgrading.md."""

from __future__ import annotations

from ....patches.module import Module


class _QuickJS(Module):
    """Its functions have no names, so those that are patched are given theirs."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        # The only function of (i32, f64) that shifts an i64 left by 11
        self._indices["js_bigint_float64_cmp"] = 1208


def patch_quickjs(content: bytes) -> bytes:
    module = _QuickJS(content)
    # Of a BigInt and a number with the same sign, it takes the one with the larger exponent to be
    # the greater, even if both are negative. Locals 5 and 0 are the exponents, and 6 is the sign.
    less = "local.get 5 local.get 0 i32.lt_s"
    module.replace("js_bigint_float64_cmp", less, f"{less} local.get 6 i32.xor")
    return module.encode()
