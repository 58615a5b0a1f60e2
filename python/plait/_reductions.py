"""Reductions and running totals."""

from typing import Literal, NamedTuple, TypeAlias

from plait import _core
from plait._array import Array
from plait._conversion import asarray
from plait._dtypes import DType
from plait._typing import Axes, choose

Combiner: TypeAlias = Literal["sum", "prod", "max", "min"]
_COMBINERS = {"sum": 0, "prod": 1, "max": 2, "min": 3}


class KeysAndValues(NamedTuple):
    keys: Array
    values: Array


def as_dtype(x: Array, dtype: DType | None) -> Array:
    return x if dtype is None else _core.astype(x, dtype)


def _only_axis(x: Array, axis: int | None) -> int:
    if axis is None and asarray(x).ndim > 1:
        raise ValueError("an array of more than one axis needs `axis`")
    return axis or 0


def sum(
    x: Array, /, *, axis: Axes = None, dtype: DType | None = None, keepdims: bool = False
) -> Array:
    """The sum. Integers and bools give 64 bits by default."""
    return as_dtype(_core.sum(as_dtype(x, dtype), axis, keepdims), dtype)


def prod(
    x: Array, /, *, axis: Axes = None, dtype: DType | None = None, keepdims: bool = False
) -> Array:
    """The product. Integers and bools give 64 bits by default."""
    return as_dtype(_core.prod(as_dtype(x, dtype), axis, keepdims), dtype)


def mean(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The mean."""
    return _core.mean(x, axis, keepdims)


def max(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The largest element, or NaN if there is one."""
    return _core.max(x, axis, keepdims)


def min(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The smallest element, or NaN if there is one."""
    return _core.min(x, axis, keepdims)


def argmax(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The position of the first largest element."""
    return _core.argmax(x, axis, keepdims)


def argmin(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The position of the first smallest element."""
    return _core.argmin(x, axis, keepdims)


def all(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether every element is non-zero."""
    return _core.all(x, axis, keepdims)


def any(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether some element is non-zero."""
    return _core.any(x, axis, keepdims)


def count_nonzero(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """How many elements are non-zero."""
    return _core.count_nonzero(x, axis, keepdims)


def cumulative_sum(
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
) -> Array:
    """The running sum."""
    totals = _core.cumulative_sum(as_dtype(x, dtype), _only_axis(x, axis), include_initial)
    return as_dtype(totals, dtype)


def cumulative_prod(
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
) -> Array:
    """The running product."""
    totals = _core.cumulative_prod(as_dtype(x, dtype), _only_axis(x, axis), include_initial)
    return as_dtype(totals, dtype)


def cumulative_max(x: Array, /, *, axis: int | None = None) -> Array:
    """The largest element so far."""
    return _core.cumulative_max(x, _only_axis(x, axis))


def cumulative_min(x: Array, /, *, axis: int | None = None) -> Array:
    """The smallest element so far."""
    return _core.cumulative_min(x, _only_axis(x, axis))


def softmax(x: Array, /, axis: int = -1) -> Array:
    """exp(x) / sum(exp(x)) along `axis`, without overflow."""
    return _core.softmax(x, axis)


def log_softmax(x: Array, /, axis: int = -1) -> Array:
    """The logarithm of `softmax`, without underflow."""
    return _core.log_softmax(x, axis)


def scan_by_key(keys: Array, values: Array, /, *, axis: int = 0, op: Combiner = "sum") -> Array:
    """The running total of `values`, which starts again wherever the vector `keys` changes."""
    return _core.scan_by_key(keys, values, axis, choose("op", op, _COMBINERS))


def reduce_by_key(
    keys: Array, values: Array, /, *, axis: int = 0, op: Combiner = "sum"
) -> KeysAndValues:
    """The key and the total of each run of equal, adjacent keys."""
    return KeysAndValues(*_core.reduce_by_key(keys, values, axis, choose("op", op, _COMBINERS)))
