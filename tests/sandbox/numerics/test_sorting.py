"""The radix sort in front of numpy's default sort agrees with numpy's stable one."""

import pytest

pytestmark = pytest.mark.anyio

CHECK = """
import numpy as np
rng = np.random.default_rng(0)
is_float = np.dtype(dtype).kind == "f"
limits = np.finfo(dtype) if is_float else np.iinfo(dtype)
extremes = [limits.min, limits.max, 0] + [np.nan, -np.nan, np.inf, -np.inf, -0.0] * is_float
for size in 299, 300, 30_001:
    wide = (rng.normal(size=size) * 1e8).astype(dtype)
    few = rng.integers(-3, 4, size).astype(dtype)
    clustered = (rng.random(size) * 1000 + 1e6).astype(dtype)
    clustered[rng.choice(size, len(extremes))] = np.array(extremes, dtype)
    for a in wide, few, clustered, np.ones(size, dtype), np.sort(wide), np.sort(clustered)[::-1]:
        wanted, order = np.sort(a, kind="stable"), a.argsort()
        np.testing.assert_array_equal(np.sort(a), wanted)
        np.testing.assert_array_equal(a[order], wanted)
        np.testing.assert_array_equal(np.sort(order, kind="stable"), np.arange(size))
columns = wide[1:].reshape(-1, 3)
np.testing.assert_array_equal(np.sort(columns, axis=0), np.sort(columns, axis=0, kind="stable"))
np.testing.assert_array_equal(np.sort(wide, descending=True), np.sort(wide, kind="stable")[::-1])
"agreed"
"""


@pytest.mark.parametrize("dtype", ["'float64'", "'float32'", "int", "'int32'", "np._core.intp"])
async def test_long_arrays_are_sorted(server, dtype):
    answer = await server.python(f"import numpy as np\ndtype = {dtype}{CHECK}")
    assert "'agreed'" in answer.text, answer.text
