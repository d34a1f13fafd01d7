"""The faster inner loops give what plain Python does."""

import pytest

pytestmark = pytest.mark.anyio

DOT = """
import numpy as np
x, y = np.random.default_rng(0).integers(-999, 999, (2, 120)).astype(float)  # so sums are exact
for size in range(40):
    for a, b in (x[1:], y), (x[::2], y), (x, y[::3]), (x[::-1], y):
        a, b = a[:size], b[:size]
        assert a @ b == sum(p * q for p, q in zip(a.tolist(), b.tolist())), size
assert (np.convolve(x, y[:19]) == np.convolve(x.astype(int), y[:19].astype(int))).all()
for place in range(19):
    assert np.isnan(np.where(np.arange(19) == place, np.nan, 1) @ y[:19])
"agreed"
"""
EXTREMES = """
import numpy as np
rng = np.random.default_rng(0)
for dtype in "float32", "float64":
    for ufunc, plain in (np.maximum, max), (np.minimum, min):
        a = rng.normal(size=(70, 150)).astype(dtype)
        a[3, 0], a[4, -1], a[5], a[6] = np.inf, -np.inf, np.arange(150), 0
        for view in a, a.T, a[::-1, ::-2], a[:, :1], a[:, :2]:
            rows = view.tolist()
            assert ufunc.reduce(view, 1).tolist() == list(map(plain, rows))
            assert ufunc.reduce(view, None) == plain(map(plain, rows))
        assert ufunc.reduce(a[0], initial=plain(-99, 99)) == plain(-99, 99)
        assert ufunc(a[0], a[1]).tolist() == list(map(plain, a[0], a[1]))
        assert ufunc.accumulate(a[0]).tolist() == [plain(a[0, : n + 1]) for n in range(150)]
        holed = np.where(np.eye(150), np.nan, a[0]).astype(dtype)
        assert np.isnan(ufunc.reduce(holed, 1)).all()
"agreed"
"""


@pytest.mark.parametrize("code", [DOT, EXTREMES], ids=["dot", "extremes"])
async def test_a_faster_loop_gives_the_same_answers(server, code):
    answer = await server.python(code)
    assert "'agreed'" in answer.text, answer.text
