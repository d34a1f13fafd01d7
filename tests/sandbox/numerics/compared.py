"""Runs in the sandbox. Each case is computed natively and by the guest's own routines."""

import numpy as np
import scipy.linalg as la
from _sandbox.memory import words_at
from scipy.linalg import blas

SWITCHES = words_at(1056, 2)  # See patches/offers.wat.


def scattered(rng, rows, columns, dtype):
    """A matrix that is transposed, part of a larger one, strided or reversed."""
    whole = rng.normal(size=(2 * max(rows, columns) + 5,) * 2).astype(dtype)
    if whole.dtype.kind == "c":
        whole += 1j * whole.T
    views = [whole, whole.T, whole[3:, 2:], whole.T[1:, 3:], whole[::2], whole[::-1, ::2]]
    view = views[rng.integers(len(views))][:rows, :columns]
    return view.copy() if rng.random() < 0.2 else view


def products(rng, dtype):
    m, n, k = rng.integers(101, 140, 3)
    a, b, c = (scattered(rng, *shape, dtype) for shape in ((m, k), (k, n), (m, n)))
    yield "a @ b", lambda: a @ b
    yield "dot", lambda: np.dot(b.T, a.T)
    yield "out", lambda: np.matmul(a, b, out=np.zeros((m + 2, n + 3), dtype)[1:-1, 3:])
    gemm = blas.get_blas_funcs("gemm", (a,))
    yield "gemm", lambda: gemm(0.5, a.T, b.T, -2, c, trans_a=2, trans_b=1)
    holed = a.copy()
    holed[3, 4], holed[7, 1] = np.nan, np.inf
    yield "NaN", lambda: np.isfinite(holed @ b)
    if np.dtype(dtype).kind == "f":
        big = scattered(rng, 501, 463, dtype).copy(rng.choice(["C", "F"]))
        syrk, trsm, gemv = blas.get_blas_funcs(("syrk", "trsm", "gemv"), (a,))
        triangle = big[:151, :151] + 50 * np.eye(151, dtype=dtype)
        yield "a @ a.T", lambda: np.dot(a.copy(), a.copy().T) + np.dot(x := a.copy(), x.T)
        yield "syrk", lambda: syrk(2, a, trans=1, lower=1)
        yield "matrix and vector", lambda: np.r_[big @ big[0], big[:, 1] @ big]
        yield "gemv", lambda: gemv(2, big, big.ravel(), incx=3, trans=1)
        yield "trsm", lambda: trsm(2, triangle, big[:167, :151], side=1, lower=1, trans_a=1)


def decompositions(rng, dtype):
    n = rng.integers(161, 175)
    tall, square = scattered(rng, n + 37, n - 80, dtype), scattered(rng, n, n, dtype)
    square = square + 30 * np.eye(n, dtype=dtype)
    symmetric = square + square.T
    singular, deficient = square.copy(), tall.copy()
    singular[:, 5], deficient[:, 5] = 0, deficient[:, 6]

    def rebuilt(u, s, vt):
        return np.r_[s, (u[:, : len(s)] * s @ vt[: len(s)]).ravel()]

    for full in True, False:
        yield "svd", lambda full=full: rebuilt(*la.svd(tall, full))
        yield "wide svd", lambda full=full: rebuilt(*np.linalg.svd(tall.T, full))
    yield "rank", lambda: np.linalg.matrix_rank(deficient)
    yield "least squares", lambda: np.linalg.lstsq(deficient, tall[:, :3], rcond=1e-4)[0]
    yield "wide least squares", lambda: la.lstsq(tall.T, tall[0])[0]
    yield "qr", lambda: np.concatenate(la.qr(tall, mode="economic"))
    yield "lu", lambda: la.lu_solve(la.lu_factor(square), symmetric, trans=1)
    yield "singular lu", lambda: la.lu_factor(singular)[0]
    yield "solve", lambda: np.linalg.solve(square, symmetric[:, :3])
    yield "singular solve", lambda: np.linalg.solve(singular, square[0])
    yield "inverse", lambda: la.inv(square)
    yield "cholesky", lambda: la.cholesky(symmetric + 30 * np.eye(n, dtype=dtype))
    yield "inverse by cholesky", lambda: la.lapack.get_lapack_funcs("potri", (square,))(square)[0]
    yield "indefinite cholesky", lambda: np.linalg.cholesky(-symmetric)
    yield "triangular", lambda: la.solve_triangular(square, symmetric, lower=True)
    yield "eigh", lambda: (lambda w, v: v * w @ v.T)(*np.linalg.eigh(symmetric, "U"))
    yield "eigvalsh", lambda: la.eigvalsh(symmetric)
    for lower in True, False:
        yield (
            "some eigenvalues",
            lambda lower=lower: (lambda w, v: v * w @ v.T)(
                *la.eigh(square, lower=lower, subset_by_index=(0, 9))
            ),
        )
    yield "SciPy's eigh", lambda: (lambda w, v: v * w @ v.T)(*la.eigh(symmetric))
    yield (
        "eig",
        lambda: (lambda w, v: np.r_[np.sort(abs(w)), square[0] @ v / w - v[0]])(*la.eig(square)),
    )


def not_finite(rng, dtype):
    for value in np.nan, np.inf:
        a = scattered(rng, 130, 130, dtype).copy()
        a[5, 3] = value
        yield "solve", lambda a=a: np.linalg.solve(a, a[0])
        yield "determinant", lambda a=a: np.linalg.det(a)
    a[5, 3] = np.nan
    yield "svd", lambda: np.linalg.svd(a, compute_uv=False)


def outcome(compute, *, natively):
    SWITCHES[:] = not natively, 0
    try:
        return compute()
    except np.linalg.LinAlgError as error:
        return str(error)


def check(cases, dtype, seeds, *, declined=False):
    tolerance = 2e-3 if dtype == "float32" else 1e-9
    for seed in range(seeds):
        for name, compute in cases(np.random.default_rng(seed), dtype):
            native = outcome(compute, natively=True)
            assert bool(SWITCHES[1]) != declined, f"{name}, seed {seed}: {SWITCHES[1]} taken"
            own = outcome(compute, natively=False)
            if isinstance(own, str):
                assert native == own, name
            else:
                np.testing.assert_allclose(native, own, tolerance, tolerance, err_msg=name)
    return "agreed"
