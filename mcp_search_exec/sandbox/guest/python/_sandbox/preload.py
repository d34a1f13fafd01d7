"""Loads the large libraries into the image, and does typical work once, so that no call has to."""

import io
import sys
import warnings
from importlib import import_module

from . import built_in, pictures, tracebacks
from .libraries import charts

_OTHER_MODULES = """
    asyncio concurrent.futures.thread decimal fractions sqlite3 statistics
    unittest uuid zoneinfo _strptime web
"""


def preload() -> None:
    for name in *built_in.PRELOADED, *_OTHER_MODULES.split():
        import_module(name)
    with warnings.catch_warnings():
        _warm_tables()
        _warm_charts()
        _warm_algebra()
        _warm_errors_and_zones()


def _warm_tables() -> None:
    import pandas as pd

    table = pd.read_csv(io.StringIO("k,v,t\na,1,2024-01-01\nb,2.5,2024-02-01"), parse_dates=["t"])
    for _ in range(3):
        repr(pd.DataFrame({"k": ["a", "a", "b"], "v": [1, 2, 3]}).groupby("k").v.sum())
    repr(table.groupby("k").agg({"v": ["mean", "count"]}))
    repr(table.describe())
    table.merge(table, on="k").sort_values("v_x").to_csv()


def _warm_charts() -> None:
    import matplotlib.pyplot as plt
    from matplotlib import font_manager

    import_module("pandas.plotting._matplotlib")
    plt.plot([1, 4, 9], label="a")
    plt.title("Title")
    plt.legend()
    charts.end_call(lambda: float("inf"))
    plt.close("all")
    pictures.clear()
    # An image can hold no open file.
    font_manager._get_font.cache_clear()


def _warm_algebra() -> None:
    import sympy

    x = sympy.Symbol("x")
    str([sympy.integrate(x**2, x), sympy.solve(x**2 - 2), sympy.simplify(x / (x + x**2))])


def _warm_errors_and_zones() -> None:
    from zoneinfo import ZoneInfo

    ZoneInfo("Europe/London")
    try:
        sys.misspelt  # noqa: B018
    except AttributeError as error:
        tracebacks.describe(error)
