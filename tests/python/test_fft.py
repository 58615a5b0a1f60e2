"""Fourier and cosine transforms and convolutions, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.fft
import scipy.signal
from support import COMPLEX, EVERY_DTYPE, FLOATS, assert_close, assert_equal, wide

import plait

NORMS = ["backward", "ortho", "forward"]
REAL_INPUTS = [*FLOATS, "float16", "int8"]
INPUTS = {
    **dict.fromkeys(["fft", "ifft", "irfft", "hfft"], COMPLEX + REAL_INPUTS),
    **dict.fromkeys(["rfft", "ihfft"], REAL_INPUTS),
}


def assert_transform(got, expected, *inputs):
    """The shape, the precision of the inputs, and the relative L2 error of a good FFT."""
    is_double = any(a.dtype.name in ("float64", "complex128") for a in inputs)
    dtype = (COMPLEX if np.iscomplexobj(expected) else FLOATS)[is_double]
    assert (got.shape, got.dtype.name) == (expected.shape, dtype)
    error, size = (np.sqrt(np.sum(abs(a) ** 2)) for a in (np.asarray(got) - expected, expected))
    assert error <= (2e-15 if is_double else 2e-6) * size


def signal(cases, dtypes, **limits):
    return cases.array(cases.dtype(dtypes), cases.shape(min_rank=1, **limits))


def some_axes(cases, rank):
    return cases.rng.permutation(rank)[: cases.rng.integers(1, rank + 1)].tolist()


@pytest.mark.parametrize("name", INPUTS)
def test_along_one_axis(cases, name):
    for _ in cases(40):
        x, a = signal(cases, INPUTS[name])
        axis = cases.axis(a.ndim)
        n = int(cases.rng.integers(1, 260)) if a.shape[axis] < 2 or cases.choice([0, 1]) else None
        options = {"n": n, "axis": axis, "norm": cases.choice(NORMS)}
        expected = getattr(scipy.fft, name)(wide(a), **options)
        assert_transform(getattr(plait.fft, name)(x, **options), expected, a)


@pytest.mark.parametrize("name", INPUTS)
def test_along_several_axes(cases, name):
    for _ in cases(24):
        x, a = signal(cases, INPUTS[name], min_size=2)
        axes = some_axes(cases, a.ndim)
        lengths = cases.choice([None, [cases.choice([-1, 1, 2, 5, 12]) for _ in axes]])
        options = {"s": lengths, "axes": axes, "norm": cases.choice(NORMS)}
        expected = getattr(scipy.fft, name + "n")(wide(a), **options)
        assert_transform(getattr(plait.fft, name + "n")(x, **options), expected, a)


@pytest.mark.parametrize("name", ["fft2", "ifft2", "rfft2", "irfft2"])
def test_along_the_last_two_axes(cases, name):
    x, a = cases.array("float32", (2, 5, 6))
    assert_transform(getattr(plait.fft, name)(x), getattr(np.fft, name)(wide(a)), a)


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
def test_repeated_axes(cases, name):
    x, a = cases.array("float32", (5, 6))
    for lengths in (None, [4, 9, 3, 7]):
        options = {"s": lengths, "axes": [1, 0, 0, 1]}
        expected = getattr(np.fft, name)(wide(a), **options)
        assert_transform(getattr(plait.fft, name)(x, **options), expected, a)


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
def test_lengths_of_every_size(cases, name):
    for _ in cases(16):
        n = int(2 ** cases.rng.uniform(7, 15))
        n = cases.choice([n, scipy.fft.next_fast_len(n)])
        dtype = cases.dtype(FLOATS if name == "rfft" else COMPLEX)
        x, a = cases.array(dtype, (cases.choice([1, 2, 9]), n))
        expected = getattr(scipy.fft, name)(wide(a), n=n)
        assert_transform(getattr(plait.fft, name)(x, n=n), expected, a)


@pytest.mark.parametrize("name", ["dctn", "idctn"])
@pytest.mark.parametrize("kind", [1, 2, 3, 4])
def test_cosine_transforms(cases, name, kind):
    for _ in cases(16):
        x, a = signal(cases, COMPLEX + REAL_INPUTS, max_rank=3, min_size=2)
        axes = some_axes(cases, a.ndim)
        lengths = cases.choice([None, [cases.choice([-1, 2, 5, 12]) for _ in axes]])
        options = {"s": lengths, "axes": axes, "norm": cases.choice(NORMS)}
        expected = getattr(scipy.fft, name)(wide(a), kind, **options)
        assert_transform(getattr(plait.fft, name)(x, kind, **options), expected, a)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_convolutions(cases, mode):
    for _ in cases(40):
        shape = cases.shape(min_rank=1, max_rank=3, min_size=1)
        axes = some_axes(cases, len(shape))
        other = [
            int(cases.rng.integers(1, 10)) if axis in axes else cases.choice([1, size])
            for axis, size in enumerate(shape)
        ]
        # Positive, so that no result is the small difference of large terms.
        operands = [cases.array(cases.dtype(FLOATS + COMPLEX), s, 1, 2) for s in (shape, other)]
        (x, a), (y, b) = operands[:: cases.choice([1, -1])]
        try:
            expected = scipy.signal.fftconvolve(wide(a), wide(b), mode, axes)
        except ValueError:
            with pytest.raises(ValueError, match="neither covers"):
                plait.fft.fftconvolve(x, y, mode, axes)
        else:
            assert_transform(plait.fft.fftconvolve(x, y, mode, axes), expected, a, b)


@pytest.mark.parametrize("name", ["fftshift", "ifftshift"])
def test_shifts(cases, name):
    for _ in cases(16):
        x, a = signal(cases, EVERY_DTYPE)
        axes = cases.choice([None, some_axes(cases, a.ndim)])
        assert_equal(getattr(plait.fft, name)(x, axes=axes), getattr(np.fft, name)(a, axes))


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
def test_frequencies(cases, name):
    for n in (1, 2, 7, 100):
        dtype = cases.dtype(FLOATS)
        got = getattr(plait.fft, name)(n, d=0.3, dtype=getattr(plait, dtype))
        assert_close(got, getattr(np.fft, name)(n, 0.3), dtype)


def test_fast_lengths():
    for n in [*range(1, 600), 10**9 + 7, 10**15 + 1]:
        assert plait.fft.next_fast_len(n) == scipy.fft.next_fast_len(n, real=True)
