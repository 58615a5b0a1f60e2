"""Linear algebra, against NumPy and SciPy."""

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.linalg
from support import BOOL, COMPLEX, FLOATS, INTEGERS, assert_close, assert_equal, wide

import plait
from plait import linalg

INEXACT = FLOATS + COMPLEX


@pytest.fixture
def factorises(device):
    try:
        linalg.det(plait.ones((1, 1)))
    except plait.UnsupportedError as error:
        pytest.skip(str(error))


needs_lapack = pytest.mark.usefixtures("factorises")


def real_name(a):
    return a.real.dtype.name


def on_host(results):
    return [wide(np.asarray(result)) for result in results]


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def matrices(cases, square=False):
    """Matrices whose singular values are between 1 and 4, so that errors stay small."""
    m, n = cases.shape(2, 2, max_size=9)
    shape = (*cases.shape(0, 2, max_size=3), m, m if square else n)
    dtype = cases.dtype(INEXACT)
    u, s, vh = np.linalg.svd(wide(cases.values(dtype, shape)), full_matrices=False)
    a = ((u * cases.rng.uniform(1, 4, s.shape)[..., None, :]) @ vh).astype(dtype)
    return cases.upload(a), a


def assert_near(got, expected, dtype, scale=1.0):
    assert_close(got, expected, dtype, ulps=100, scale=scale)


def random_subscripts(cases):
    sizes = dict(zip("abcXYZ", cases.shape(6, 6, max_size=4), strict=True))
    batch = cases.shape(0, 2, max_size=3)
    terms, shapes = [], []
    for _ in range(cases.rng.integers(1, 5)):
        letters = [cases.choice("abcXYZ") for _ in range(cases.rng.integers(4))]
        own = {letter: 1 if cases.rng.random() < 0.1 else size for letter, size in sizes.items()}
        shape = [own[letter] for letter in letters]
        if cases.rng.random() < 0.3:
            place = cases.rng.integers(len(letters) + 1)
            letters.insert(place, "...")
            shape[place:place] = cases.broadcastable(batch)
        terms.append("".join(letters))
        shapes.append(tuple(shape))
    text = ", ".join(terms)
    if cases.rng.random() < 0.7:
        kept = [letter for letter in sizes if letter in text and cases.rng.random() < 0.5]
        text += "->" + "".join(cases.rng.permutation([*kept, "..."]))
    return text, shapes


def test_einsum(cases):
    for _ in cases(200):
        text, shapes = random_subscripts(cases)
        dtype = cases.dtype(BOOL + INTEGERS + INEXACT)
        xs, arrays = zip(*(cases.array(dtype, shape) for shape in shapes), strict=True)
        if dtype in INEXACT:
            scale = np.einsum(text, *map(np.abs, arrays))
            assert_near(plait.einsum(text, *xs), np.einsum(text, *map(wide, arrays)), dtype, scale)
        else:
            assert_equal(plait.einsum(text, *xs), np.einsum(text, *arrays))


@pytest.mark.parametrize("subscripts", ["i,j->", "i,i,i->i", "i,i,i->"])
def test_einsum_rounds_to_a_narrow_dtype_once(device, subscripts):
    large, small = np.full(1000, 300, "float16"), np.full(1000, 1e-4, "float16")
    operands = [large] * subscripts.count(",") + [small]
    got = plait.einsum(subscripts, *map(plait.asarray, operands))
    assert_close(got, np.einsum(subscripts, *map(wide, operands)), "float16", ulps=1)


def test_products(cases):
    for _ in cases(30):
        dtype, batch = cases.dtype(INEXACT), cases.shape(0, 2)
        x, a = cases.array(dtype, (*batch, 3))
        y, b = cases.array(dtype, (*cases.broadcastable(batch), 3))
        a, b = wide(a), wide(b)
        assert_near(linalg.vecdot(x, y), np.vecdot(a, b), dtype)
        assert_near(linalg.cross(x, y), np.linalg.cross(a, b), dtype)
        axes = ([-1], [-1])
        assert_near(linalg.tensordot(x, y, axes=axes), np.tensordot(a, b, axes), dtype)


@pytest.mark.parametrize("order", [2, 1, 0, 3, 0.5, -1, -2.5, np.inf, -np.inf])
def test_vector_norm(cases, order):
    for _ in cases(12):
        a = cases.values(cases.dtype(INEXACT), cases.shape(1, min_size=1))
        size = cases.choice([1, 2.0**90, 2.0**-90])
        options = {
            "axis": cases.axes(a.ndim),
            "keepdims": cases.choice([False, True]),
            "ord": order,
        }
        expected = np.linalg.vector_norm(wide(a), **options) * (size if order else 1)
        got = linalg.vector_norm(cases.upload(a * size), **options)
        assert_close(got, expected, real_name(a), ulps=32)


@needs_lapack
def test_norms_and_spectra(cases):
    for _ in cases(40):
        x, a = matrices(cases)
        assert_near(linalg.svdvals(x), np.linalg.svdvals(wide(a)), real_name(a))
        assert_near(linalg.pinv(x), np.linalg.pinv(wide(a)), a.dtype.name)
        assert_equal(linalg.matrix_rank(x), np.full(a.shape[:-2], min(a.shape[-2:])), "int64")
        order = cases.choice(["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf])
        if a.size:
            expected = np.linalg.matrix_norm(wide(a), ord=order)
            assert_near(linalg.matrix_norm(x, ord=order), expected, real_name(a))


@needs_lapack
def test_factors_multiply_back(cases):
    for _ in cases(30):
        x, a = matrices(cases)
        q, r = on_host(linalg.qr(x, mode=cases.choice(["reduced", "complete"])))
        assert_near(x, q @ np.triu(r), a.dtype.name)
        u, s, vh = on_host(linalg.svd(x, full_matrices=False))
        assert_near(x, u * s[..., None, :] @ vh, a.dtype.name)
        if a.size:
            for got, expected in zip(linalg.lu(x), scipy.linalg.lu(wide(a)), strict=True):
                assert_near(got, expected, a.dtype.name, scale=4)


@needs_lapack
def test_square_matrices(cases):
    for _ in cases(30):
        x, a = matrices(cases, square=True)
        dtype, real, n = a.dtype.name, real_name(a), a.shape[-1]
        batch = cases.choice([cases.broadcastable(a.shape[:-2]), (2, *a.shape[:-2])])
        y, b = cases.array(dtype, cases.choice([(n,), (*batch, n, 2)]))
        a = wide(a)
        assert_near(linalg.solve(x, y), np.linalg.solve(a, wide(b)), dtype, scale=4)
        assert_near(linalg.det(x), np.linalg.det(a), dtype)
        assert_near(linalg.slogdet(x).sign, np.linalg.slogdet(a).sign, dtype)
        assert_near(linalg.slogdet(x).logabsdet, np.linalg.slogdet(a).logabsdet, real)
        power = cases.choice([-3, -1, 0, 1, 5])
        expected = np.linalg.matrix_power(a, power)
        assert_near(linalg.matrix_power(x, power), expected, dtype, scale=4.0 ** max(power, 0))
        values, vectors = on_host(linalg.eig(x))
        bound = 1000 * np.finfo(dtype).eps
        np.testing.assert_allclose(a @ vectors, vectors * values[..., None, :], atol=bound)

        h = a @ adjoint(a)
        z = cases.upload(h.astype(dtype))
        upper = cases.choice([False, True])
        assert_near(linalg.cholesky(z, upper=upper), np.linalg.cholesky(h, upper=upper), dtype)
        assert_near(linalg.eigvalsh(z), np.linalg.eigvalsh(h), real, scale=16)


@needs_lapack
def test_lstsq(cases):
    for _ in cases(20):
        x, a = matrices(cases)
        y, b = cases.array(a.dtype, (a.shape[-2], 2))
        result = linalg.lstsq(x, y)
        expected = np.linalg.pinv(wide(a)) @ b
        assert_near(result.solution, expected, a.dtype.name, scale=4)
        misses = np.abs(a @ expected - b) ** 2
        assert_near(result.residuals, misses.sum(-2), real_name(a), scale=16)


@pytest.mark.usefixtures("factorises")
def test_a_determinant_keeps_its_digits_between_extremes(device):
    pivots = np.array([2.0**100] * 20 + [3, 5] + [2.0**-100] * 20, "float32")
    assert_close(linalg.det(plait.asarray(np.diag(pivots))), 15, "float32")


@pytest.mark.parametrize(
    ("dtype", "large", "small"), [("float32", 1e10, 1e-25), ("float64", 1e80, 1e-150)]
)
def test_small_values_survive_beside_a_large_one(dtype, large, small):
    a = np.array([large, small], dtype)
    assert_close(linalg.svdvals(plait.asarray(np.diag(a))) / a, np.ones(2, dtype))
    assert_close(linalg.eigvalsh(plait.asarray(np.diag(a))) / a[::-1], np.ones(2, dtype))


@needs_lapack
def test_a_singular_matrix_raises():
    with pytest.raises(linalg.LinAlgError, match="singular"):
        linalg.inv(plait.ones((2, 2)))


def test_a_missing_lapack_is_named(tmp_path):
    script = "import plait; plait.linalg.det(plait.ones((2, 2), device='cpu'))"
    environment = {**os.environ, "PLAIT_LAPACK_LIBRARY": str(tmp_path / "absent.so")}
    run = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=False
    )
    assert "PLAIT_LAPACK_LIBRARY names" in run.stderr
    assert "absent.so" in run.stderr
