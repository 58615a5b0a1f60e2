"""Sorting, searching and sets. Sorts are stable, and NaN is larger than any number."""

from typing import Literal, NamedTuple

from plait import _core
from plait._array import Array
from plait._conversion import asarray
from plait._reductions import KeysAndValues
from plait._typing import Operand, choose


class TopKResult(NamedTuple):
    values: Array
    indices: Array


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def sort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """`x` sorted along `axis`."""
    return _core.sort(x, axis, descending)


def argsort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """The positions along `axis` that put `x` in order."""
    return _core.argsort(x, axis, descending)


def sort_by_key(
    keys: Array, values: Array, /, *, axis: int = -1, descending: bool = False
) -> KeysAndValues:
    """Sorts `keys` along `axis`, and moves `values` with them."""
    return KeysAndValues(*_core.sort_by_key(keys, values, axis, descending))


def top_k(x: Array, k: int, /, *, axis: int = -1, largest: bool = True) -> TopKResult:
    """The `k` largest or smallest elements, the most extreme first, and their positions."""
    return TopKResult(*_core.top_k(x, k, axis, largest))


def searchsorted(
    x1: Array,
    x2: Operand,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Array | None = None,
) -> Array:
    """Where each of `x2` belongs in the vector `x1`, which is ascending or which `sorter` sorts."""
    is_right = choose("side", side, {"left": 0, "right": 1})
    return _core.searchsorted(
        x1 if sorter is None else _core.take(x1, sorter, 0), x2, bool(is_right)
    )


def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> Array:
    """Whether each element of `x1` is in `x2`; or with `invert`, is not."""
    found = asarray(_core.isin(x1, x2))
    return _core.logical_not(found) if invert else found


def unique_all(x: Array, /) -> UniqueAllResult:
    """The distinct elements, where each first occurs, each element's place, and their counts."""
    return UniqueAllResult(*_core.unique_all(x))


def unique_counts(x: Array, /) -> UniqueCountsResult:
    """The distinct elements, and how often each occurs."""
    return UniqueCountsResult(*_core.unique_counts(x))


def unique_inverse(x: Array, /) -> UniqueInverseResult:
    """The distinct elements, and the place among them of each element of `x`."""
    return UniqueInverseResult(*_core.unique_inverse(x))


def unique_values(x: Array, /) -> Array:
    """The distinct elements in ascending order. Every NaN is distinct."""
    return _core.unique_values(x)
