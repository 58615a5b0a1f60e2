"""Seeded random arrays, each as a Plait array and its NumPy twin, and comparing the two."""

import math

import numpy as np

import plait

BOOL = ["bool"]
SIGNED = ["int8", "int16", "int32", "int64"]
UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
INTEGERS = SIGNED + UNSIGNED
FLOATS = ["float32", "float64"]
COMPLEX = ["complex64", "complex128"]
REALS = [*INTEGERS, "float16", *FLOATS]
NUMBERS = REALS + COMPLEX
EVERY_DTYPE = BOOL + NUMBERS


class Cases:
    """Use as `for _ in cases(40): x, a = cases.array(cases.dtype(FLOATS))`."""

    def __init__(self, device, rng, thinning):
        self.device, self.rng, self.thinning = device, rng, thinning

    def __call__(self, count):
        """`range(count)`, or a shorter one on a GPU, where each kernel takes time to build."""
        return range(math.ceil(count / self.thinning))

    def choice(self, options):
        return options[self.rng.integers(len(options))]

    def dtype(self, names=EVERY_DTYPE):
        """The name of one of these dtypes that the device has."""
        has_doubles = "f64" in self.device.info.features
        return self.choice([n for n in names if has_doubles or n not in ("float64", "complex128")])

    def shape(self, min_rank=0, max_rank=4, min_size=0, max_size=7):
        """Sizes of 0 are rare, and now and then the last axis is long."""
        rank = self.rng.integers(min_rank, max_rank + 1)
        sizes = self.rng.integers(max(min_size, 1), max_size + 1, rank)
        if rank and min_size == 0 and self.rng.random() < 0.08:
            sizes[self.rng.integers(rank)] = 0
        elif 0 < rank <= 2 and max_size == 7 and self.rng.random() < 0.2:
            sizes[-1] = self.rng.integers(30, 300)
        return tuple(sizes.tolist())

    def axis(self, rank):
        return int(self.rng.integers(-rank, rank))

    def axes(self, rank):
        """None, one axis, or a tuple of some."""
        kind = self.rng.integers(3) if rank else 0
        some = self.rng.permutation(rank)[: self.rng.integers(rank + 1)]
        return None if kind == 0 else self.axis(rank) if kind == 1 else tuple(some.tolist())

    def broadcastable(self, shape):
        """A shape that broadcasts to `shape`."""
        kept = shape[self.rng.integers(len(shape) + 1) if self.rng.random() < 0.4 else 0 :]
        return tuple(1 if self.rng.random() < 0.2 else size for size in kept)

    def values(self, dtype, shape, low=None, high=None):
        """A NumPy array. By default integers span their dtype, and floats are in [-4, 4)."""
        dtype = np.dtype(dtype)
        if dtype.kind == "b":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype.kind in "iu":
            limits = np.iinfo(dtype)
            low = limits.min if low is None else max(math.ceil(low), limits.min)
            high = limits.max if high is None else min(math.ceil(high) - 1, limits.max)
            return np.asarray(self.rng.integers(low, high, shape, dtype, endpoint=True))
        parts = self.rng.uniform(
            -4 if low is None else low, 4 if high is None else high, (2, *shape)
        )
        return np.asarray(parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0]).astype(dtype)

    def upload(self, a):
        """`a` on the device: in order, or as a permuted, reversed, stepped and offset view."""
        if a.ndim == 0 or self.rng.random() < 0.4:
            return plait.asarray(a, device=self.device)
        order = self.rng.permutation(a.ndim)
        steps = [self.choice([1, 1, -1, 2, -2]) for _ in order]
        stored = a.transpose(order)
        sizes = [1 + size * abs(step) for size, step in zip(stored.shape, steps, strict=True)]
        key = tuple(slice(1, None, step) if step > 0 else slice(None, 0, step) for step in steps)
        base = np.full(sizes, 77).astype(a.dtype)
        base[key] = stored
        view = plait.asarray(base, device=self.device)[key]
        return plait.permute_dims(view, np.argsort(order).tolist())

    def array(self, dtype, shape=None, low=None, high=None):
        """A Plait array with random strides, and its NumPy twin."""
        a = self.values(dtype, self.shape() if shape is None else shape, low, high)
        return self.upload(a), a


def wide(a):
    """`a` in double precision, for a reference: NumPy's own float32 sums can be wrong."""
    return np.asarray(a).astype(np.result_type(a, np.float64))


def assert_equal(got, expected, dtype=None):
    """The same shape, dtype (that of `expected` by default) and values. NaN equals NaN."""
    expected = np.asarray(expected)
    assert (got.shape, got.dtype.name) == (expected.shape, dtype or expected.dtype.name)
    np.testing.assert_array_equal(np.asarray(got), expected)


def assert_close(got, expected, dtype=None, ulps=4, scale=0.0):
    """Within `ulps` epsilons of the dtype of `got`, times |expected| + `scale`.

    `scale` is the size of the terms of a sum, which may cancel.
    """
    expected = np.asarray(expected)
    assert (got.shape, got.dtype.name) == (expected.shape, dtype or expected.dtype.name)
    info, values = plait.finfo(got.dtype), np.asarray(got)
    with np.errstate(all="ignore"):
        bound = ulps * info.eps * (np.abs(wide(expected)) + scale) + info.smallest_normal
        is_near = np.isfinite(expected) & (np.abs(wide(values) - wide(expected)) <= bound)
        is_right = is_near | (values == expected.astype(values.dtype))
    is_right |= np.isnan(values) & np.isnan(expected)
    assert is_right.all(), f"got {values[~is_right][:5]}, expected {expected[~is_right][:5]}"
