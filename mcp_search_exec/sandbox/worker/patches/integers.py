"""Gives numpy a 64-bit desktop's integers. docs/numpy.md explains the design.

C has two 32-bit types here, `int` and `long`. numpy's index type must remain `long`, and an int32
that code asks for is made `int`. So a `long` is always a value that has 64 bits on a desktop, and
it is never allowed to wrap round. The other half is the guest's `_sandbox/desktop/int64/`.
"""

from __future__ import annotations

from itertools import product
from pathlib import Path

from .module import Module

_CAST_LOOPS = ("_cast", "_contig_cast", "_aligned_cast", "_aligned_contig_cast")
_INDEX_MAKERS = (
    *("array_argsort", "array_argpartition", "array_argmax", "array_argmin", "array_lexsort"),
    *("array_nonzero", "array_where", "array_count_nonzero", "array_searchsorted"),
    *("arr_bincount", "arr_unravel_index", "arr_ravel_multi_index"),
)
_PRODUCTS = (
    *("PyArray_MatrixProduct2", "PyArray_InnerProduct", "array_vdot"),
    *("PyArray_Correlate", "PyArray_Correlate2"),
)
# How to read a value of each floating type, at the address `$at`, as an f64.
_FLOATS = {
    "half": "(call $npy_half_to_double (i32.load16_u (local.get $at)))",
    "float": "(f64.promote_f32 (f32.load (local.get $at)))",
    "double": "(f64.load (local.get $at))",
    "longdouble": "(call $__trunctfdf2 (i64.load (local.get $at))"
    " (i64.load offset=8 (local.get $at)))",
}
# The floats that a desktop converts to each type with no warning. Narrow types go through int32.
_CONVERTIBLE = {
    **dict.fromkeys(("byte", "ubyte", "short", "ushort", "int", "long"), (-(2**31), 2**31)),
    **dict.fromkeys(("uint", "ulong", "longlong"), (-(2**63), 2**63)),
    "ulonglong": (-(2**63), 2**64),
}


def patch(module: Module) -> None:
    module.load(Path(__file__).with_suffix(".wat"))
    _make_int64_the_default(module)
    _tell_int32_from_indices(module)
    _accept_int64_as_indices(module)
    _give_callers_int64_indices(module)
    _keep_indices_from_overflowing(module)
    _check_casts(module)


def _make_int64_the_default(module: Module) -> None:
    narrow, wide = "call $PyArray_DescrFromType", "call $descr_of_64_bits"
    for function in (
        "int_default_descriptor",  # np.result_type(1)
        "_convert_from_any",  # np.dtype(int)
        "PyArray_ArangeObj",  # np.arange(3)
        "_multiarray_umath_exec",  # the stand-in for a Python int in np.power(2, 40)
    ):
        module.replace(function, f"i32.const 7 {narrow}", f"i32.const 7 {wide}")  # 7 is `long`.
    module.replace("discover_descriptor_from_pylong", narrow, wide, times=3)  # np.array([1])
    module.replace("reducelike_promote_and_resolve", narrow, wide)  # sums of small types
    module.wrap("int_common_dtype", "mask_with_python_int")
    # The short cut for np.square(100000) would make the number an index.
    module.replace("ufunc_generic_fastcall", "call $PyLong_AsLongAndOverflow", "call $never_fits")


def _tell_int32_from_indices(module: Module) -> None:
    module.replace("_convert_from_str", "call $PyArray_TypestrConvert", "call $type_of_code")
    module.wrap("_convert_from_str", "named_dtype_for_caller")
    # Otherwise `indices // 2` would take the loop for `int`, which comes first, and be an int32.
    for kind in "Type", "Array":
        old, new = f"call $PyArray_CanCast{kind}To", f"call $loop_takes_{kind.lower()}"
        module.replace("ufunc_loop_matches", old, new, times=2)


def _accept_int64_as_indices(module: Module) -> None:
    for function in "PyArray_FromArray", "array_astype":
        module.replace(function, "call $PyArray_CanCastArrayTo", "call $can_cast_or_is_index")
    module.wrap("prepare_index_noarray", "with_narrowed_indices")


def _give_callers_int64_indices(module: Module) -> None:
    for function in _INDEX_MAKERS:
        module.wrap(function, "indices_for_caller")


def _keep_indices_from_overflowing(module: Module) -> None:
    """Arithmetic on indices fails where it could overflow, and is then done again in 64 bits."""
    module.wrap("ufunc_generic_fastcall", "ufunc_with_second_attempt")
    for name, operation in ("add", "i64.add"), ("subtract", "i64.sub"), ("multiply", "i64.mul"):
        module.wrap(f"LONG_{name}", "checked_loop", operation=operation)
        module.wrap(f"LONG_{name}_indexed", "checked_indexed_loop", operation=operation)
        scalar = "long_add~2" if name == "add" else f"long_{name}"  # The first is CPython's.
        module.replace(scalar, "call $PyUFunc_GiveFloatingpointErrors", "call $fail_silently")
        module.wrap(scalar, "scalar_with_second_attempt", generic=f"gentype_{name}")
        module.wrap(f"int_{name}", "int32_scalar_with_index", generic=f"gentype_{name}")
    for name in "square", "power", "left_shift", "lcm", "matmul", "vecdot", "matvec", "vecmat":
        module.wrap(f"LONG_{name}", "refusing_loop")
    module.wrap("long_power", "scalar_power")
    module.wrap("long_lshift", "scalar_shift")
    for function in _PRODUCTS:
        module.replace(function, "call $PyArray_DTypeFromObject", "call $dtype_for_products", 2)
    module.wrap("PyArray_ObjectType", "type_for_products")


def _check_casts(module: Module) -> None:
    for loop, source in product(_CAST_LOOPS, ("uint", "ulong", "longlong", "ulonglong")):
        module.wrap(f"{loop}_{source}_to_long", "cast_to_index")
    for loop, source, target in product(_CAST_LOOPS, _FLOATS, _CONVERTIBLE):
        low, high = _CONVERTIBLE[target]
        module.wrap(
            f"{loop}_{source}_to_{target}",
            "cast_from_float",
            value=_FLOATS[source],
            low=low,
            high=high,
            is_index=int(target == "long"),
        )
