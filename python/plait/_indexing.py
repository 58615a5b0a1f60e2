"""Picking and replacing elements by position. A bad index fails when the result is read."""

from plait import _core
from plait._array import Array
from plait._manipulation import along
from plait._typing import Operand


def take(x: Array, indices: Operand, /, *, axis: int | None = None) -> Array:
    """The elements at `indices` along `axis`, or without one, in row-major order."""
    source, axis = along(x, axis)
    return _core.take(source, indices, axis)


def take_along_axis(x: Array, indices: Array, /, *, axis: int = -1) -> Array:
    """result[i, j] = x[i, indices[i, j]] for axis 1, and so on."""
    return _core.take_along_axis(x, indices, axis)


def scatter(x: Array, indices: Array, values: Operand, /, *, axis: int = -1) -> Array:
    """`x` with x[i, indices[i, j]] = values[i, j] for axis 1, and so on. The last one wins."""
    return _core.scatter(x, indices, values, axis)


def scatter_add(x: Array, indices: Array, values: Operand, /, *, axis: int = -1) -> Array:
    """`scatter` that adds every value to its place."""
    return _core.scatter_add(x, indices, values, axis)


def scatter_max(x: Array, indices: Array, values: Operand, /, *, axis: int = -1) -> Array:
    """`scatter` that keeps the largest of what meets in a place."""
    return _core.scatter_max(x, indices, values, axis)


def scatter_min(x: Array, indices: Array, values: Operand, /, *, axis: int = -1) -> Array:
    """`scatter` that keeps the smallest of what meets in a place."""
    return _core.scatter_min(x, indices, values, axis)


def index_update(x: Array, key: object, value: Operand, /) -> Array:
    """What `x[key] = value` would make of `x`."""
    return _core.index_update(x, key, value)


def index_add(x: Array, key: object, value: Operand, /) -> Array:
    """`x` with `value` added at `x[key]`, once for each time that a place is named."""
    return _core.index_add(x, key, value)


def window(x: Array, start: int | Array, length: int, /, *, axis: int = 0) -> Array:
    """`length` elements from `start`, which a compiled function can change without a trace."""
    return _core.window(x, axis, start, length)


def window_update(x: Array, start: int | Array, value: Array, /, *, axis: int = 0) -> Array:
    """`x` with the window at `start` replaced by `value`."""
    return _core.window_update(x, axis, start, value)


def nonzero(x: Array, /) -> tuple[Array, ...]:
    """The coordinates of the non-zero elements: a vector for each axis."""
    return tuple(_core.nonzero(x))
