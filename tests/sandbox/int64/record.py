"""Records what the snippets give on this machine's own numpy, for the tests to compare with.

Run it with a 64-bit Python that has the guest's versions of the libraries; see docs/numpy.md.
"""

import ast
import json
import re
import sys
import warnings
from pathlib import Path

SNIPPETS = Path(__file__).with_name("snippets")
PRELUDE = "import numpy as np, pandas as pd\n"


def read_snippets(path):
    """One snippet a line. A line that starts with `... ` continues the one before."""
    text = path.read_text(encoding="utf-8")
    snippets = [part.strip() for part in re.split(r"\n(?!\.\.\. )", text)]
    return [s.replace("\n... ", "\n") for s in snippets if s and not s.startswith("#")]


def evaluate(snippet):
    """The repr of the last expression, or the name of the error."""
    tree = ast.parse(PRELUDE + snippet, "<code>")
    last = ast.Expression(tree.body.pop().value)
    main = sys.modules["__main__"] = type(sys)("__main__")
    try:
        exec(compile(tree, "<code>", "exec"), vars(main))
        return repr(eval(compile(last, "<code>", "eval"), vars(main)))
    except Exception as error:
        return f"raises {type(error).__name__}"


def record():
    if sys.maxsize < 2**32:
        sys.exit("This needs a 64-bit Python.")
    warnings.simplefilter("ignore")
    for path in sorted(SNIPPETS.glob("*.txt")):
        results = {snippet: evaluate(snippet) for snippet in read_snippets(path)}
        text = json.dumps(results, indent=0) + "\n"
        path.with_suffix(".json").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    record()
