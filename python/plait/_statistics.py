"""Moments, order statistics and histograms."""

import math
from collections.abc import Iterable
from numbers import Integral
from typing import NamedTuple

from plait import _core, _dtypes
from plait._array import Array
from plait._conversion import asarray, make_operand
from plait._typing import Axes, Operand


class ModeResult(NamedTuple):
    values: Array
    counts: Array


class HistogramResult(NamedTuple):
    counts: Array
    edges: Array


def var(
    x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """The sum of squared distances from the mean, over n - correction."""
    return _core.var(x, axis, keepdims, correction)


def std(
    x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """The square root of `var`."""
    return _core.std(x, axis, keepdims, correction)


def skew(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The third central moment over the second to the power 1.5."""
    return _core.skew(x, axis, keepdims)


def kurtosis(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The fourth central moment over the square of the second, less 3."""
    return _core.kurtosis(x, axis, keepdims)


def median(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The middle element, or the mean of the middle two."""
    return _core.median(x, axis, keepdims)


def quantile(x: Array, q: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The quantiles `q`, in [0, 1], by linear interpolation. The axis of `q` comes first."""
    return _core.quantile(x, q, axis, keepdims)


def mode(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> ModeResult:
    """The commonest element, the smallest if there are several, and its count."""
    return ModeResult(*_core.mode(x, axis, keepdims))


def cov(x: Array, /, *, correction: float = 1.0) -> Array:
    """The covariance matrix of x[..., variable, observation], over n - correction."""
    return _core.cov(x, correction)


def bincount(x: Array, /, weights: Operand | None = None, minlength: int = 0) -> Array:
    """How often each integer from 0 occurs, or the sum of their weights."""
    return _core.bincount(x, weights, minlength)


def _edge_dtype(x: Array, edges: Iterable[object]) -> _dtypes.DType:
    """Integers are compared in this dtype, and float32 holds them only up to 2^24."""
    is_far = any(isinstance(edge, float) and 2**24 <= abs(edge) < math.inf for edge in edges)
    is_wide_integer = _dtypes.kind_rank(x.dtype) == 1 and x.dtype.itemsize >= 4
    needs_doubles = x.dtype is _dtypes.float64 or (is_wide_integer and is_far)
    return _dtypes.float64 if needs_doubles else _dtypes.float32


def _even_edges(x: Array, count: int, bounds: tuple[float, float] | None) -> Array:
    if bounds is None and x.size:
        bounds = float(_core.min(x, None, False)), float(_core.max(x, None, False))
    low, high = map(float, (0, 1) if bounds is None else bounds)
    if count < 1 or not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise ValueError(f"there cannot be {count} bins from {low} to {high}")
    margin = 0.5 if low == high else 0.0
    dtype = _edge_dtype(x, (low, high))
    return _core.linspace(x.device, dtype, low - margin, high + margin, count + 1, True)


def histogram(
    x: Array,
    /,
    bins: Operand = 10,
    range: tuple[float, float] | None = None,
    *,
    weights: Operand | None = None,
) -> HistogramResult:
    """The count or weight in each bin, and the edges. `bins` is their number, or the edges.

    Edges that are made here are float32, unless `x` is float64 or of integers and they reach 2^24.
    """
    x = asarray(x)
    if isinstance(bins, (int, Integral)):
        edges = _even_edges(x, int(bins), range)
    else:
        listed = bins if isinstance(bins, (list, tuple)) else ()
        edges = make_operand(bins, x, _edge_dtype(x, listed))
    return HistogramResult(_core.histogram(x, edges, weights), edges)
