"""The libraries that the Python guest always has. The guest reads this list too, as JSON."""

from __future__ import annotations

import json
from typing import NamedTuple


class Library(NamedTuple):
    module: str
    # Its name in the tool's description, if it earns a place there.
    advertised_as: str | None = None
    # Modules that are imported into the snapshot, so that no call has to import them.
    preloaded: tuple[str, ...] = ()
    # About how long it takes to import on the starter snapshot, while the full one is being made.
    import_s: int = 0
    # Other top-level modules of the same library.
    aliases: tuple[str, ...] = ()
    # The name that pip knows it by, where that is not the module's.
    distribution: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.module, *self.aliases


def _numeric(module: str, advertised_as: str, *preloaded: str) -> Library:
    return Library(module, advertised_as, preloaded, import_s=20)


LIBRARIES = (
    _numeric("numpy", "numpy", "numpy", "numpy.random", "numpy.fft")._replace(import_s=2),
    _numeric("pandas", "pandas", "pandas")._replace(import_s=5),
    _numeric("scipy", "scipy", "scipy.stats", "scipy.optimize"),
    _numeric(
        "sklearn",
        "scikit-learn",
        "sklearn.linear_model",
        "sklearn.ensemble",
        "sklearn.cluster",
        "sklearn.model_selection",
        "sklearn.metrics",
        "sklearn.datasets",
    ),
    _numeric("statsmodels", "statsmodels"),
    Library("sympy", "sympy", ("sympy",), import_s=20),
    Library("mpmath"),
    Library("matplotlib", "matplotlib", ("matplotlib.pyplot",), import_s=20, aliases=("pylab",)),
    Library("seaborn", "seaborn", ("seaborn",), import_s=20),
    Library("networkx", "networkx"),
    Library("docx", "python-docx (Word)", ("docx",), distribution="python-docx"),
    Library("pptx", "python-pptx (PowerPoint)", distribution="python-pptx"),
    Library("openpyxl", "openpyxl"),
    Library("xlsxwriter"),
    Library("xlrd"),
    Library("reportlab", "reportlab"),
    Library("pypdf", "pypdf"),
    Library("pdfplumber", "pdfplumber"),
    Library("pdf2image"),
    Library("pypdfium2"),
    Library("pillow_heif"),
    Library("PIL", "pillow", distribution="pillow"),
    Library("requests", "requests"),
    Library("httpx"),
    Library("bs4", "bs4"),
    Library("lxml", "lxml"),
    Library("yaml", "yaml"),
    Library("jinja2"),
    Library("regex"),
    Library("dateutil"),
    Library("pytz"),
    Library("tabulate"),
    Library("tqdm"),
)

# The guest's own zip file has the others. These are the server's dependencies, lent to it.
LENT = (
    *("python-docx", "python-pptx", "pdfplumber", "pdfminer-six", "pdf2image", "pytz"),
    *("requests", "urllib3", "idna", "certifi"),
    *("httpx", "httpcore", "h11", "anyio", "sniffio"),  # Only an older anyio brings sniffio.
)

ADVERTISED = tuple(library.advertised_as for library in LIBRARIES if library.advertised_as)
IMPORT_S = {name: library.import_s for library in LIBRARIES for name in library.names}


def for_guest() -> str:
    """What `guest/python/_sandbox/built_in.py` reads."""
    return json.dumps({"preloaded": [name for library in LIBRARIES for name in library.preloaded]})
