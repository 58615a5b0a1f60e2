"""Arithmetic, reductions, matrix products and views, against NumPy."""

import operator

import numpy as np
import pytest
from support import (
    BOOL,
    COMPLEX,
    EVERY_DTYPE,
    FLOATS,
    INTEGERS,
    NUMBERS,
    REALS,
    assert_close,
    assert_equal,
    wide,
)

import plait

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

EXACT_OPERATORS = {
    "add": NUMBERS,
    "sub": NUMBERS,
    "mul": REALS,
    "floordiv": INTEGERS,
    "mod": INTEGERS,
    "and_": BOOL + INTEGERS,
    "or_": BOOL + INTEGERS,
    "xor": BOOL + INTEGERS,
    **dict.fromkeys(["eq", "ne"], EVERY_DTYPE),
    **dict.fromkeys(["lt", "le", "gt", "ge"], REALS),
}


def operands(cases, names):
    dtype, shape = cases.dtype(names), cases.shape()
    return *cases.array(dtype, shape), *cases.array(dtype, cases.broadcastable(shape))


@pytest.mark.parametrize("name", EXACT_OPERATORS)
def test_exact_operators(cases, name):
    function = getattr(operator, name)
    for _ in cases(24):
        x, a, y, b = operands(cases, EXACT_OPERATORS[name])
        assert_equal(function(x, y), function(a, b))
        assert_equal(function(y, x), function(b, a))


@pytest.mark.parametrize("name", ["mul", "truediv"])
def test_rounded_operators(cases, name):
    function = getattr(operator, name)
    for _ in cases(24):
        x, a, y, b = operands(cases, ["float16", *FLOATS, *COMPLEX])
        assert_close(function(x, y), function(wide(a), wide(b)), a.dtype.name)


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "sqrt", "sin", "cos", "tanh"])
def test_functions(cases, name):
    for _ in cases(8):
        x, a = cases.array(cases.dtype(["float16", *FLOATS]))
        assert_close(getattr(plait, name)(x), getattr(np, name)(wide(a)), a.dtype.name)


def test_python_scalars_are_weak(cases):
    for _ in cases(24):
        x, a = cases.array(cases.dtype(NUMBERS))
        assert_equal(3 - x * 2, 3 - a * 2)


def test_conversions(cases):
    for _ in cases(60):
        x, a = cases.array(cases.dtype(BOOL + REALS), low=0, high=100)
        name = cases.dtype()
        assert_equal(plait.astype(x, getattr(plait, name)), a.astype(name))


def test_where(cases):
    for _ in cases(24):
        x, a, y, b = operands(cases, EVERY_DTYPE)
        condition, c = cases.array("bool", cases.broadcastable(a.shape))
        assert_equal(plait.where(condition, x, y), np.where(c, a, b))


@pytest.mark.parametrize("name", ["sum", "prod", "max", "min", "all", "any"])
def test_exact_reductions(cases, name):
    for _ in cases(24):
        names = BOOL + INTEGERS if name in ("sum", "prod") else BOOL + REALS
        x, a = cases.array(cases.dtype(names), cases.shape(min_size=name in ("max", "min")))
        options = {"axis": cases.axes(a.ndim), "keepdims": cases.choice([False, True])}
        assert_equal(getattr(plait, name)(x, **options), getattr(np, name)(a, **options))


@pytest.mark.parametrize("name", ["sum", "mean"])
def test_float_sums(cases, name):
    for _ in cases(24):
        x, a = cases.array(cases.dtype(["float16", *FLOATS, *COMPLEX]), cases.shape(min_size=1))
        axis, reference = cases.axes(a.ndim), getattr(np, name)
        expected, scale = reference(wide(a), axis), reference(abs(wide(a)), axis)
        assert_close(getattr(plait, name)(x, axis=axis), expected, a.dtype.name, scale=scale)


@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_positions_of_extremes(cases, name):
    for _ in cases(24):
        x, a = cases.array(cases.dtype(REALS), cases.shape(1, min_size=1), 0, 5)
        axis = cases.choice([None, cases.axis(a.ndim)])
        assert_equal(getattr(plait, name)(x, axis=axis), getattr(np, name)(a, axis=axis))


def test_matmul(cases):
    for _ in cases(40):
        dtype, batch = cases.dtype(NUMBERS), cases.shape(0, 2, max_size=3)
        m, k, n = cases.shape(3, 3, max_size=cases.choice([4, 40]))
        x, a = cases.array(dtype, cases.choice([(k,), (*batch, m, k)]))
        y, b = cases.array(dtype, cases.choice([(k,), (*cases.broadcastable(batch), k, n)]))
        if dtype in INTEGERS:
            assert_equal(x @ y, a @ b)
        else:
            assert_close(x @ y, wide(a) @ wide(b), dtype, scale=abs(wide(a)) @ abs(wide(b)))


def random_key(cases, shape):
    def subscript(size):
        if size and cases.rng.random() < 0.3:
            return cases.axis(size)
        start, stop = (cases.choice([None, cases.axis(size + 3)]) for _ in range(2))
        return slice(start, stop, cases.choice([None, 1, 2, -1, -3]))

    key = [subscript(size) for size in shape]
    first, last = sorted(cases.rng.integers(len(key) + 1, size=2))
    key[first:last] = [...]
    key.insert(cases.rng.integers(len(key) + 1), None)
    return tuple(key)


def test_slices_read_and_write(cases):
    for _ in cases(60):
        x, a = cases.array(cases.dtype())
        key = random_key(cases, a.shape)
        before = x[key]
        y, b = cases.array(a.dtype, cases.broadcastable(a[key].shape))
        x[key] = y
        assert_equal(before, a[key])
        a[key] = b
        assert_equal(x, a)


def test_views(cases):
    for _ in cases(24):
        x, a = cases.array(cases.dtype())
        order, axes = cases.rng.permutation(a.ndim).tolist(), cases.axes(a.ndim)
        turned = plait.flip(plait.permute_dims(x, order), axis=axes)
        expected = np.flip(a.transpose(order), axes).reshape(a.shape)
        assert_equal(plait.reshape(turned, a.shape), expected)
        assert_equal(plait.broadcast_to(x, (2, *a.shape)), np.broadcast_to(a, (2, *a.shape)))
        assert_equal(plait.squeeze(plait.expand_dims(x, (0, -1)), (0, -1)), a)


def test_concat_and_take(cases):
    for _ in cases(24):
        x, a = cases.array(cases.dtype(), cases.shape(1, min_size=1))
        axis = cases.axis(a.ndim)
        indices, i = cases.array("int32", (5,), -a.shape[axis], a.shape[axis])
        joined = plait.concat([x, plait.take(x, indices, axis=axis)], axis=axis)
        assert_equal(joined, np.concatenate([a, a.take(i, axis)], axis))
