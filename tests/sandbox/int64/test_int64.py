"""numpy in the sandbox gives the integers of a 64-bit desktop."""

import json
import re
import tomllib

import pytest

from tests.sandbox.int64.record import PRELUDE, SNIPPETS, read_snippets
from tests.support.outside import shared

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

DIFFERENCES = tomllib.loads((SNIPPETS / "differences.toml").read_text(encoding="utf-8"))
SECTION = re.compile(r"\n\n(result|stdout|stderr|notes):\n")


def recorded(name):
    """What each snippet gives on a desktop, but for the listed differences."""
    results = json.loads((SNIPPETS / f"{name}.json").read_text(encoding="utf-8"))
    assert list(results) == read_snippets(SNIPPETS / f"{name}.txt"), "run record.py again"
    for snippet in results:
        for known in DIFFERENCES["type"]:
            if known["has"] in snippet:
                assert known["desktop"] in results[snippet]
                results[snippet] = results[snippet].replace(known["desktop"], known["here"])
        for known in DIFFERENCES["refusal"]:
            if known["has"] in snippet:
                results[snippet] = f"raises {known['error']}"
    return results


async def outcome(server, snippet):
    """As record.py gives it. Slow imports are paid for once, in a session emptied of variables."""
    where = {}
    if any(name in snippet for name in ("scipy", "sklearn", "statsmodels", "networkx")):
        where = {"session": "slow imports"}
        forget = "[globals().pop(name) for name in list(globals()) if name[0] != '_']"
        await server.python(forget, **where)
    answer = await server.python(PRELUDE + snippet, **where)
    sections = dict(zip(*[iter(SECTION.split("\n\n" + answer.text)[1:])] * 2, strict=True))
    if answer.is_error:
        return "raises " + re.findall(r"^(\w+Error)\b", answer.text, re.MULTILINE)[-1]
    return sections["result"]


@pytest.mark.parametrize(
    "name",
    ["numpy", "libraries", "everyday", "programs", "overflow", "language", "indices", "frames"],
)
async def test_snippets_give_what_they_give_on_a_desktop(server, name):
    expected = recorded(name)
    assert {snippet: await outcome(server, snippet) for snippet in expected} == expected


async def test_no_library_call_fails_over_an_integer_type(server):
    snippets = read_snippets(shared("prototypes", "library_calls.txt"))
    assert [await outcome(server, snippet) for snippet in snippets] == ["{}"] * 4


async def test_a_module_gets_64_bits_too(server):
    module = "import numpy as np\ntotal = np.arange(100000).sum(), np.intp(2**40)"
    answer = await server.python(
        f"open('sums.py', 'w').write({module!r})\nfrom sums import *\ntotal"
    )
    assert "(np.int64(4999950000), np.int64(1099511627776))" in answer.text


async def test_a_ufunc_that_fails_shows_only_its_own_error(server):
    answer = await server.python("import numpy as np\nnp.ones(2) + np.ones(3)")
    assert answer.text.count("File ") == 1
    assert "ValueError: operands could not be broadcast together" in answer.text


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("i *= i", "OverflowError: the result may not fit"),
        ("np.multiply.at(i, [0], i[:1])", "OverflowError: the result may not fit"),
        ("i.prod(dtype=i.dtype)", "OverflowError: the result may not fit"),
        ("i[:] = np.array([2**40, 1])", "IndexError: a value is out of bounds"),
        ("np.array([3e9]).astype(i.dtype)", "IndexError: a value is out of bounds"),
        ("np.random.logseries(1 - 1e-12)", "Use np.random.default_rng().logseries"),
        ("import array; np.frombuffer(array.array('l', [1, 2]), int)", "Use 'q' instead"),
    ],
)
async def test_what_cannot_be_held_in_32_bits_raises(server, code, error):
    indices = "i = pd.RangeIndex(10**6).get_indexer([50000, 100000])\n"
    answer = await server.python(PRELUDE + indices + code)
    assert answer.is_error
    assert error in answer.text


@pytest.mark.parametrize(
    ("cast", "warns"),
    [
        ("np.array([1.0, np.nan]).astype(int)", True),
        ("np.asarray(np.array([np.inf]), dtype='int32')", True),
        ("np.int64(np.array([1e19]))", True),
        ("np.array([3e9], 'float32').astype(np.int32)", True),
        ("np.float64('nan').astype(int)", True),
        ("np.array(pd.Series([np.nan]), dtype=int)", True),
        ("np.zeros(1, int)[:] = np.array([np.nan])", True),
        ("np.array([np.nan], 'float16').astype(int)", True),
        ("np.array([1, 2, np.inf], np.longdouble)[::2].astype('uint8')", True),
        ("with np.errstate(invalid='ignore'): np.array([np.nan]).astype(int)", False),
        ("np.array([-3e9, 3e9, 0.5]).astype(int)", False),
        ("np.array([1e19]).astype('uint64')", False),
        ("np.array([300.0]).astype('uint8')", False),
        ("np.array([np.nan]).astype('float32')", False),
        ("np.array([]).astype(int)", False),
    ],
)
async def test_a_float_that_no_integer_holds_gives_a_desktops_warning(server, cast, warns):
    answer = await server.python(f"import numpy as np, pandas as pd\n{cast}")

    assert not answer.is_error
    assert (":2: RuntimeWarning: invalid value encountered in cast" in answer.text) == warns
