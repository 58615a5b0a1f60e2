"""Sorting, sets, runs of keys and order statistics, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.stats
from support import BOOL, EVERY_DTYPE, FLOATS, INTEGERS, REALS, assert_close, assert_equal, wide

import plait

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ORDERED = BOOL + REALS
COMBINERS = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}


def keys(cases, dtype, shape):
    """Half the time there are many ties, and among floats, both zeros, infinities and NaN."""
    a = cases.values(dtype, shape)
    if cases.rng.random() < 0.5:
        pool = cases.values(dtype, (4,))
        if pool.dtype.kind in "fc":
            pool = np.append(pool, np.array([0, -0.0, np.inf, -np.inf, np.nan], dtype))
        a = np.asarray(cases.rng.choice(pool, shape))
    return cases.upload(a), a


def stable_order(a, axis, descending):
    if not descending:
        return np.argsort(a, axis, stable=True)
    return a.shape[axis] - 1 - np.flip(np.argsort(np.flip(a, axis), axis, stable=True), axis)


def sorting_case(cases, names=ORDERED):
    x, a = keys(cases, cases.dtype(names), cases.shape(min_rank=1))
    axis, descending = cases.axis(a.ndim), cases.choice([False, True])
    return x, a, axis, descending, stable_order(a, axis, descending)


def test_sort_and_argsort(cases):
    for _ in cases(60):
        x, a, axis, descending, order = sorting_case(cases)
        assert_equal(plait.argsort(x, axis=axis, descending=descending), order)
        got = plait.sort(x, axis=axis, descending=descending)
        assert_equal(got, np.take_along_axis(a, order, axis))
        zeros = np.asarray(got) == 0
        signs = np.signbit(np.take_along_axis(a, order, axis))
        assert (np.signbit(np.asarray(got))[zeros] == signs[zeros]).all()


def test_long_rows(cases):
    is_software = "software" in cases.device.info.kind
    for _ in cases(8):
        length = int(2 ** cases.rng.uniform(9, 13 if is_software else 20))
        x, a = keys(cases, cases.dtype(ORDERED), (cases.choice([1, 3]), length))
        assert_equal(plait.sort(x), np.sort(a))
        assert_equal(plait.argsort(x, descending=True), stable_order(a, 1, True))


def test_top_k(cases):
    for _ in cases(30):
        x, a, axis, largest, order = sorting_case(cases)
        k = int(cases.rng.integers(a.shape[axis] + 1))
        first = np.take(order, np.arange(k), axis)
        values, positions = plait.top_k(x, k, axis=axis, largest=largest)
        assert_equal(positions, first)
        assert_equal(values, np.take_along_axis(a, first, axis))


def test_sort_by_key(cases):
    for _ in cases(30):
        x, a, axis, descending, order = sorting_case(cases)
        y, b = cases.array(cases.dtype(), a.shape)
        sorted_keys, values = plait.sort_by_key(x, y, axis=axis, descending=descending)
        assert_equal(sorted_keys, np.take_along_axis(a, order, axis))
        assert_equal(values, np.take_along_axis(b, order, axis))
        x, a = keys(cases, a.dtype, (b.shape[axis],))
        _, values = plait.sort_by_key(x, y, axis=axis)
        assert_equal(values, np.take(b, stable_order(a, 0, False), axis))


def test_searchsorted(cases):
    for _ in cases(40):
        y, b = keys(cases, cases.dtype(ORDERED), cases.shape())
        _, others = keys(cases, b.dtype, cases.shape(1, 1))
        a = np.sort(np.append(others, b.ravel()[::3]))
        side = cases.choice(["left", "right"])
        assert_equal(plait.searchsorted(cases.upload(a), y, side=side), np.searchsorted(a, b, side))


def test_unique(cases):
    for _ in cases(40):
        x, a = keys(cases, cases.dtype(EVERY_DTYPE), cases.shape())
        values = np.unique(a, equal_nan=False)
        got = plait.unique_all(x)
        first, inverse = np.asarray(got.indices), np.asarray(got.inverse_indices)
        assert_equal(got.values, values)
        assert_equal(plait.unique_values(x), values)
        assert_equal(got.values, a.ravel()[first])
        np.testing.assert_array_equal(values[inverse], a, strict=True)
        assert_equal(got.indices, np.unique(inverse, return_index=True)[1])
        assert_equal(got.counts, np.bincount(inverse.ravel()))
        assert_equal(plait.unique_counts(x).counts, np.asarray(got.counts))


def test_isin(cases):
    for _ in cases(40):
        x, a = keys(cases, cases.dtype(EVERY_DTYPE), cases.shape())
        b = np.append(cases.values(a.dtype, cases.shape(1, 1)), a.ravel()[::3])
        assert_equal(plait.isin(x, cases.upload(b)), (a[..., None] == b).any(-1))


@pytest.mark.parametrize("op", COMBINERS)
def test_by_key(cases, op):
    for _ in cases(16):
        y, b = cases.array(cases.dtype([*INTEGERS, *FLOATS]), cases.shape(min_rank=1, min_size=1))
        axis = cases.axis(b.ndim)
        x, a = cases.array(cases.dtype([*BOOL, *INTEGERS]), (b.shape[axis],), 0, 3)
        starts = np.flatnonzero(np.append(True, a[1:] != a[:-1]))
        runs = np.split(wide(b) if b.dtype.kind == "f" else b, starts[1:], axis)
        scans = [COMBINERS[op].accumulate(run, axis) for run in runs]
        run_keys, totals = plait.reduce_by_key(x, y, axis=axis, op=op)
        assert_equal(run_keys, a[starts])
        for got, parts in (
            (plait.scan_by_key(x, y, axis=axis, op=op), scans),
            (totals, [np.take(scan, [-1], axis) for scan in scans]),
        ):
            if b.dtype.kind == "f":
                assert_close(got, np.concatenate(parts, axis), b.dtype.name, 16, 4 * (op == "sum"))
            else:
                assert_equal(got, np.concatenate(parts, axis))


def statistic_case(cases):
    x, a = cases.array(cases.dtype(ORDERED), cases.shape(min_size=1))
    if a.dtype.kind == "f" and cases.rng.random() < 0.3:
        a = np.where(cases.rng.random(a.shape) < 0.05, np.nan, a)
        x = cases.upload(a)
    options = {"axis": cases.axes(a.ndim), "keepdims": cases.choice([False, True])}
    dtype = a.dtype.name if a.dtype.kind == "f" else "float32"
    return x, wide(a), options, {"dtype": dtype, "scale": np.nanmax(np.abs(wide(a)), initial=0)}


def test_median(cases):
    for _ in cases(40):
        x, a, options, tolerance = statistic_case(cases)
        assert_close(plait.median(x, **options), np.median(a, **options), ulps=1, **tolerance)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_large_integers_cancel_in_a_median(device, dtype):
    top = np.iinfo(dtype).max
    pairs = [(top, 3 - top), (top - 3, -top), (top, top), (-top - 1, -top), (-1, 0), (top, 0)]
    got = plait.median(plait.asarray(np.array(pairs, dtype)), axis=1)
    assert_close(got, [(a + b) / 2 for a, b in pairs], "float32")


def test_quantile(cases):
    for _ in cases(40):
        x, a, options, tolerance = statistic_case(cases)
        q = np.append(cases.rng.random(2), [0, 1]).astype(np.float32)
        given, q = cases.choice([(cases.upload(q), wide(q)), (float(q[0]), float(q[0]))])
        assert_close(plait.quantile(x, given, **options), np.quantile(a, q, **options), **tolerance)


def test_mode(cases):
    for _ in cases(30):
        x, a = keys(cases, cases.dtype(REALS), cases.shape(min_rank=1, min_size=1))
        options = {"axis": cases.axis(a.ndim), "keepdims": cases.choice([False, True])}
        values, counts = plait.mode(x, **options)
        # SciPy is given each element's rank, as it rounds large integers.
        distinct, ranks = np.unique(a, return_inverse=True)
        expected = scipy.stats.mode(ranks, **options)
        assert_equal(values, distinct[expected.mode])
        assert_equal(counts, expected.count, "int64")


def test_permutations_are_uniform(device):
    count = 1200 if device.backend == "cpu" else 240
    draws = [np.asarray(plait.random.permutation(key, 4)) for key in range(count)]
    orders, counts = np.unique(draws, axis=0, return_counts=True)
    assert (np.sort(orders) == np.arange(4)).all()
    assert len(orders) == 24
    assert scipy.stats.chisquare(counts).pvalue > 1e-3
