"""Loads the large libraries into the image, so that no call waits for them."""

from importlib import import_module

_MODULES = ["numpy", "numpy.random", "pandas", "matplotlib.pyplot", "scipy.stats", "sympy"]


def preload() -> None:
    for name in _MODULES:
        import_module(name)
    import_module("matplotlib.font_manager")._get_font.cache_clear()
