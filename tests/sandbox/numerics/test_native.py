"""Large BLAS and LAPACK calls run natively, and give what the guest's own would."""

from pathlib import Path

import pytest

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

COMPARED = Path(__file__).with_name("compared.py").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "arguments",
    [
        "products, 'float64', 6",
        "products, 'float32', 2",
        "products, 'complex128', 2",
        "decompositions, 'float64', 2",
        "decompositions, 'float32', 1",
        "not_finite, 'float64', 1, declined=True",
    ],
)
async def test_native_routines_agree_with_the_guests_own(server, arguments):
    answer = await server.python(f"{COMPARED}\ncheck({arguments})")
    assert "'agreed'" in answer.text, answer.text


async def test_a_huge_product_stops_at_its_time_limit_and_the_session_goes_on(server):
    await server.python("import numpy as np; a = np.ones((9000, 9000), 'float32')", session="huge")
    stopped = await server.python("print('began'); b = a @ a[:]", session="huge", timeout_s=1)

    assert stopped.is_error
    assert "began" in stopped.text
    assert "1 s" in stopped.text
    assert "False" in (await server.python("'b' in globals()", session="huge")).text


async def test_k_means_works_in_pieces_that_are_worth_offering(server):
    code = """
from sklearn.cluster import KMeans
points = np.random.default_rng(0).normal(size=(9000, 20))
def fit(): return KMeans(8, init=points[:8], max_iter=3).fit(points).cluster_centers_
native, taken = outcome(fit, natively=True), SWITCHES[1]
bool(taken and np.allclose(native, outcome(fit, natively=False)))"""
    assert "True" in (await server.python(COMPARED + code)).text


async def test_least_squares_in_float32_prints_nothing_of_its_own(server):
    code = "import numpy as np, scipy.linalg as la\na = np.eye(2, dtype='f')\n"
    code += "print(la.lstsq(a, a.sum(0))[0])"
    assert (await server.python(code)).text == "stdout:\n[1. 1.]"


async def test_a_huge_decomposition_is_stopped_too(server):
    await server.python("1")  # A worker that is still starting is given longer.
    code = "import numpy as np; np.linalg.eig(np.random.rand(4000, 4000))"
    stopped = await server.python(code, timeout_s=2)

    assert stopped.is_error
    assert "2 s" in stopped.text
    assert "4" in (await server.python("2 + 2")).text
