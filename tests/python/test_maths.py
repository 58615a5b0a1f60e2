"""Elementwise functions, real and complex, against NumPy and SciPy."""

import itertools

import numpy as np
import pytest
from scipy import special
from support import COMPLEX, FLOATS, INTEGERS, assert_close, assert_equal, wide

import plait

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ALL_FLOATS = ["float16", *FLOATS]
ELEMENTARY = [
    *("sqrt", "exp", "log", "log2", "log10"),
    *("sin", "cos", "tan", "sinh", "cosh", "tanh"),
    *("asin", "acos", "atan", "asinh", "acosh", "atanh"),
]
SPECIAL = {
    "erfc": special.erfc,
    "gamma": special.gamma,
    "lgamma": special.gammaln,
    "digamma": special.digamma,
}
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, -2.0, np.inf, -np.inf, np.nan]


def of_every_size(rng, dtype, count=4000):
    """Normal numbers: from the whole range, moderate ones, and some close to 1 or -1."""
    info = np.finfo(dtype)
    spread = rng.random(count)
    sizes = [
        2.0 ** (info.minexp + spread * (info.maxexp - info.minexp - 0.01)),
        0.001 + spread * 2,
        0.001 + spread * np.log(float(info.max)) * 1.2,
        1 + rng.uniform(-0.5, 0.5, count) * 2.0 ** (-spread * info.nmant),
    ]
    return (np.choose(rng.integers(4, size=count), sizes) * rng.choice([-1, 1], count)).astype(
        dtype
    )


def complex_of(real, imaginary):
    """Unlike real + 1j * imaginary, this keeps infinities and the sign of zero."""
    return np.stack([real, imaginary], -1).view(np.result_type(real, 1j))[..., 0]


@pytest.mark.parametrize("name", [*ELEMENTARY, "cbrt"])
def test_real_functions_over_the_whole_range(cases, name):
    for _ in cases(6):
        dtype = cases.dtype(ALL_FLOATS)
        a = np.append(of_every_size(cases.rng, dtype), np.array(EDGES, dtype))
        assert_close(getattr(plait, name)(cases.upload(a)), getattr(np, name)(wide(a)), dtype, 5)


@pytest.mark.parametrize("name", SPECIAL)
def test_special_functions(cases, name):
    for _ in cases(8):
        x, a = cases.array(cases.dtype(FLOATS), low=0.01, high=3 if name == "erfc" else 30)
        # In double precision, most of this is SciPy's own error.
        scale = 1 if name in ("lgamma", "digamma") else 0
        assert_close(getattr(plait, name)(x), SPECIAL[name](wide(a)), a.dtype.name, 12, scale)


@pytest.mark.parametrize("name", ["atan2", "hypot", "logaddexp", "copysign", "nextafter"])
def test_functions_of_two_floats(cases, name):
    for _ in cases(6):
        dtype = cases.dtype(ALL_FLOATS)
        a, b = (
            np.append(of_every_size(cases.rng, dtype, 60), np.array(EDGES, dtype)) for _ in range(2)
        )
        got = getattr(plait, name)(cases.upload(a[:, None]), cases.upload(b))
        if name in ("copysign", "nextafter"):
            assert_equal(got, getattr(np, name)(a[:, None], b))
        else:
            expected = getattr(np, name)(wide(a[:, None]), wide(b))
            assert_close(got, expected, dtype, 4, scale=1 if name == "logaddexp" else 0)


@pytest.mark.parametrize("name", ["gcd", "lcm"])
def test_divisors_and_multiples(cases, name):
    for _ in cases(16):
        dtype, shape = cases.dtype(INTEGERS), cases.shape()
        x, a = cases.array(dtype, shape)
        y, b = cases.array(dtype, cases.broadcastable(shape), -100, 100)
        assert_equal(getattr(plait, name)(x, y), getattr(np, name)(a, b))


def test_isclose(cases):
    for _ in cases(16):
        dtype, shape = cases.dtype([*INTEGERS, *FLOATS, *COMPLEX]), cases.shape()
        x, a = cases.array(dtype, shape, -9, 9)
        y, b = cases.array(dtype, cases.broadcastable(shape), -9, 9)
        assert_equal(plait.isclose(x, y, rtol=0.25, atol=2), np.isclose(a, b, rtol=0.25, atol=2))


@pytest.mark.parametrize("name", [*ELEMENTARY, "abs"])
def test_complex_functions_over_the_whole_plane(cases, name):
    for _ in cases(4):
        dtype = cases.dtype(FLOATS)
        a = complex_of(of_every_size(cases.rng, dtype), of_every_size(cases.rng, dtype))
        expected = getattr(np, name)(wide(a))
        fits = np.abs(expected) < np.finfo(dtype).max * 0.99
        got = getattr(plait, name)(cases.upload(a[fits]))
        assert_close(got, expected[fits], dtype if name == "abs" else a.dtype.name, 8)


@pytest.mark.parametrize("name", ELEMENTARY)
def test_branch_cuts_and_special_values(cases, name):
    a = complex_of(*np.array(list(itertools.product(EDGES, EDGES)), np.float32).T)
    got, expected = np.asarray(getattr(plait, name)(cases.upload(a))), getattr(np, name)(a)
    # The standard leaves some signs open where an operand is not finite.
    is_finite = np.isfinite(a)
    for part in np.real, np.imag:
        np.testing.assert_allclose(np.abs(part(got)), np.abs(part(expected)), rtol=2e-6)
        assert (np.signbit(part(got)) == np.signbit(part(expected)))[is_finite].all()
