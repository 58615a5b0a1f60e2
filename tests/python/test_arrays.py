"""Indexing, rearranging, statistics and sparse products, against NumPy and SciPy."""

import contextlib

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from support import COMPLEX, FLOATS, NUMBERS, REALS, assert_close, assert_equal, wide

import plait


def random_key(cases, shape):
    """Subscripts of every kind, whose indices mostly broadcast."""
    rng, key, left = cases.rng, [], list(shape)
    common = cases.shape(max_rank=2, max_size=3)
    while left and rng.random() < 0.9:
        kind, size = (
            cases.choice(["new", "rest", "truth", "slice", "mask", "at", "by", "by"]),
            left[0],
        )
        if kind == "new":
            key.append(None)
        elif kind == "rest" and not any(each is ... for each in key):
            key.append(...)
            del left[: rng.integers(len(left))]
        elif kind == "truth":
            key.append(np.array(rng.random() < 0.9))
        elif kind == "mask":
            key.append(rng.random(left[: rng.integers(1, 3)]) < 0.5)
            del left[: key[-1].ndim]
        elif kind in ("at", "by") and size:
            at = rng.integers(-size, size, cases.broadcastable(common) if kind == "by" else ())
            key.append(at.astype(cases.choice(["int16", "int64"])) if kind == "by" else int(at))
            del left[0]
        else:
            key.append(slice(cases.choice([None, 1, -2]), None, cases.choice([1, -1, 2])))
            del left[0]
    return tuple(key)


def picks_nothing(key):
    arrays = [k for k in key if isinstance(k, np.ndarray)]
    return any((k.sum() if k.dtype == bool else k.size) == 0 for k in arrays)


def test_subscripts(cases):
    for _ in cases(200):
        x, a = cases.array(cases.dtype(), low=-4, high=4)
        key = random_key(cases, a.shape)
        ours = tuple(cases.upload(k) if isinstance(k, np.ndarray) else k for k in key)
        try:
            picked = a[key]
        except IndexError as refusal:
            # Indices that broadcast against an empty one are never used, and so not checked.
            if picks_nothing(key) and "out of bounds" in str(refusal):
                with contextlib.suppress(IndexError):
                    assert np.asarray(x[ours]).size == 0
                continue
            with pytest.raises(IndexError):
                np.asarray(x[ours])
            continue
        assert_equal(x[ours], picked)
        value, b = cases.array(a.dtype, cases.broadcastable(picked.shape), low=-4, high=4)
        if a.dtype.kind in "iu":
            sums = a.flatten()
            np.add.at(
                sums, np.arange(a.size).reshape(a.shape)[key], np.broadcast_to(b, picked.shape)
            )
            assert_equal(plait.index_add(x, ours, value), sums.reshape(a.shape))
        x[ours], a[key] = value, b
        assert_equal(x, a)


def test_rearrangements(cases):
    for _ in cases(40):
        x, a = cases.array(cases.dtype(), cases.shape(min_rank=2))
        axis, k = cases.axis(a.ndim), int(cases.rng.integers(-4, 5))
        times = cases.shape(max_size=3)
        repeats = cases.rng.integers(0, 4, a.shape[axis])
        widths = cases.rng.integers(0, 9, (a.ndim, 2)).tolist()
        mode = (
            cases.choice(["edge", "reflect", "symmetric", "wrap"]) if a.size and k else "constant"
        )
        assert_equal(plait.diagonal(x, offset=k), np.linalg.diagonal(a, offset=k))
        assert_equal(plait.tril(x, k=k), np.tril(a, k))
        assert_equal(plait.moveaxis(x, axis, 1), np.moveaxis(a, axis, 1))
        assert_equal(plait.roll(x, k, axis=axis), np.roll(a, k, axis))
        assert_equal(plait.tile(x, times), np.tile(a, times))
        assert_equal(plait.repeat(x, cases.upload(repeats), axis=axis), np.repeat(a, repeats, axis))
        assert_equal(plait.pad(x, widths, mode), np.pad(a, widths, mode))
        assert_equal(plait.diff(x, abs(k), axis=axis), np.diff(a, abs(k), axis))
        assert_equal(plait.stack([x, x], axis=axis), np.stack([a, a], axis))
        assert_equal(plait.stack(plait.nonzero(x)), np.stack(np.nonzero(a)))


def test_progressions(cases):
    for _ in cases(40):
        name = cases.dtype(FLOATS)
        start, stop = (cases.rng.normal(size=2) * 10.0 ** cases.rng.integers(-5, 9)).tolist()
        count, endpoint = int(cases.rng.integers(2000)), cases.choice([True, False])
        got = plait.linspace(start, stop, count, dtype=getattr(plait, name), endpoint=endpoint)
        expected = np.linspace(start, stop, count, endpoint)
        assert_close(got, expected, name, ulps=1, scale=1e-3 * abs(stop - start))


@pytest.mark.parametrize("kind", [int, float])
def test_arange_refuses_what_its_dtype_cannot_hold(kind):
    for dtype, *bounds in [
        ("uint8", 250, 257, 1),
        ("uint8", -1, 3, 1),
        ("int8", 0, -130, -1),
        ("int32", 0, 2**32, 2**31),
        ("uint64", 1, -2, -1),
        ("int64", 0, 2**64, 2**62),
        ("uint64", 0, 2**65, 2**63),
    ]:
        with pytest.raises(TypeError, match=r"the integer -?[\d.e+]+ does not fit"):
            plait.arange(*map(kind, bounds), dtype=getattr(plait, dtype))
    for dtype, *bounds in [
        ("uint8", 255, -1, -1),
        ("uint8", 300, 300, 1),
        ("uint8", 7, 1000, 1000),
        ("int8", -128, 300, 255),
        ("uint64", 0, 2**64, 2**62),
    ]:
        got = plait.arange(*map(kind, bounds), dtype=getattr(plait, dtype))
        assert_equal(got, np.array(list(range(*bounds)), dtype))


@pytest.mark.parametrize("name", ["maximum", "minimum"])
def test_scattered_extremes(cases, name):
    for _ in cases(24):
        x, a = cases.array(cases.dtype(["bool", *REALS]), (9,))
        values, b = cases.array(a.dtype, (40,))
        indices, at = cases.array("int32", b.shape, -9, 9)
        getattr(np, name).at(a, at, b)
        assert_equal(getattr(plait, "scatter_" + name[:3])(x, indices, values), a)


def test_deterministic_gradient_of_a_gather(device, rng):
    device = plait.Device(device, deterministic=True)
    at, a = rng.integers(-5, 5, 5000), rng.normal(size=(5000, 3)).astype("float32")
    indices, weights = plait.asarray(at, device=device), plait.asarray(a, device=device)
    gradient = plait.grad(lambda table: plait.sum(table[indices] * weights))
    expected = np.zeros((5, 3))
    np.add.at(expected, at, a)
    first, second = (gradient(plait.zeros((5, 3), device=device)) for _ in range(2))
    assert_close(first, expected, "float32", scale=200)
    assert_equal(second, np.asarray(first))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_moments(cases):
    for _ in cases(40):
        x, a = cases.array(cases.dtype(NUMBERS), cases.shape(1, min_size=3), low=0, high=100)
        name = a.real.dtype.name if a.dtype.kind in "fc" else "float32"
        axes, correction = cases.axes(a.ndim), cases.choice([0, 1])
        expected = np.var(wide(a), axes, ddof=correction)
        assert_close(plait.var(x, axis=axes, correction=correction), expected, name, 16, 1)
        assert_equal(plait.count_nonzero(x, axis=axes), np.count_nonzero(a, axes), "int64")
        if a.ndim == 2:
            kind = a.dtype.name if a.dtype.kind == "c" else name
            assert_close(plait.cov(x), np.cov(wide(a)), kind, 16, 2000)
        for moment in ("skew", "kurtosis") if a.dtype.kind != "c" else ():
            expected = getattr(scipy.stats, moment)(wide(a), -1)
            assert_close(getattr(plait, moment)(x, axis=-1), expected, name, 32, 3)


@pytest.mark.parametrize("name", ["skew", "kurtosis"])
def test_standard_moments_do_not_depend_on_scale(cases, name):
    a = cases.rng.gamma(2, size=1000).astype("float32")
    scales = np.exp2([[-90], [0], [60], [90]], dtype="float32")
    got = getattr(plait, name)(plait.asarray(a * scales), axis=1)
    assert_close(got, [getattr(scipy.stats, name)(wide(a))] * 4, "float32", ulps=32, scale=1)


@pytest.mark.many_kernels
@pytest.mark.parametrize("weight", [np.float32(0.1), np.complex64(0.1 - 0.3j)])
def test_a_crowded_bin_among_many_does_not_drift(device, weight):
    count = 20_000
    places = np.where(np.arange(count) % 100, 7, np.arange(count))
    got = plait.bincount(plait.asarray(places), plait.asarray(np.full(count, weight)))
    assert_close(got, np.bincount(places) * wide(weight), weight.dtype.name, ulps=8)


def test_histograms(cases):
    for _ in cases(20):
        x, a = cases.array(cases.dtype(REALS), (int(cases.rng.integers(5000)),), 0, 50)
        weights, b = cases.array(cases.dtype(FLOATS), a.shape)
        edges = np.sort(cases.values(a.dtype, (6,), 0, 50))
        bins = cases.upload(edges)
        assert_equal(plait.histogram(x, bins).counts, np.histogram(a, edges)[0])
        expected = np.histogram(a, edges, weights=wide(b))[0]
        assert_close(
            plait.histogram(x, bins, weights=weights).counts, expected, b.dtype.name, scale=a.size
        )
        if a.dtype.kind == "i":
            assert_equal(plait.bincount(x, minlength=9), np.bincount(a, minlength=9))


@pytest.mark.parametrize("bins", [2, [1700000000.5, 1700000049.5, 1700000100.5]])
def test_histograms_tell_large_integers_apart(bins):
    seconds = plait.asarray([1700000001, 1700000050, 1700000099])
    assert plait.histogram(seconds, bins).counts.tolist() == [1, 2]
    assert plait.histogram(seconds % 100, 2).edges.dtype is plait.float32


def test_sparse_products(cases):
    for _ in cases(16):
        name, (rows, columns) = cases.dtype(FLOATS + COMPLEX), cases.rng.integers(1, [20, 900])
        kept = cases.rng.random((rows, columns)) < cases.rng.random((rows, 1))
        matrix = scipy.sparse.csr_array(cases.values(name, kept.shape) * kept)
        dense, b = cases.array(name, (columns, *cases.shape(max_rank=1)))
        parts = map(cases.upload, (matrix.indptr, matrix.indices, matrix.data))
        assert_close(
            plait.csr_matmul(*parts, dense), matrix @ wide(b), name, scale=abs(matrix) @ abs(b)
        )
