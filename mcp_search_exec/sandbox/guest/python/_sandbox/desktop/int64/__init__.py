"""The Python half of giving numpy a 64-bit desktop's integers.

The other half changes numpy's C code, and explains the design: the host's `patches/integers.py`.
"""

from importlib import import_module
from types import ModuleType

from ...hooks import after_import


@after_import("numpy._core._type_aliases")
def _name_the_types(aliases: ModuleType) -> None:
    """Before the rest of numpy copies these names."""
    types = aliases.allTypes
    int64, uint64 = types["int64"], types["uint64"]
    changes = {"int_": int64, "uint": uint64, "uintp": uint64, "int32": types["intc"]}
    types.update(changes)
    aliases.sctypeDict.update(changes, int=int64)


@after_import("numpy")
def _patch_numpy(_: ModuleType) -> None:
    for part in ".indices", ".names":
        import_module(part, __name__).install()


@after_import("numpy.random.mtrand")
def _patch_legacy_draws(mtrand: ModuleType) -> None:
    import_module(".sampling", __name__).patch_legacy_draws(mtrand)


@after_import("numpy.random._generator")
def _patch_generator(module: ModuleType) -> None:
    import_module(".sampling", __name__).patch_generator(module.Generator)


for _part in ".frames", ".libraries", ".storage":
    import_module(_part, __name__)  # It registers its patches.
