"""Views, joins and other changes of shape."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any, Literal

from plait import _core
from plait._array import Array
from plait._conversion import asarray
from plait._errors import AxisError
from plait._typing import Axes, Operand, Shape, choose

_PAD_MODES = {"constant": 0, "edge": 1, "reflect": 2, "symmetric": 3, "wrap": 4}


def integers(given: int | Sequence[int]) -> tuple[int, ...]:
    """One integer or several, as a tuple."""
    return tuple(map(operator.index, given if isinstance(given, Sequence) else (given,)))


def checked_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise AxisError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def along(x: Operand, axis: int | None) -> tuple[Operand, int]:
    """`x` and `axis`; or without an axis, all the elements in one row."""
    return (_core.reshape(x, -1), 0) if axis is None else (x, axis)


def reshape(x: Array, /, shape: Shape, *, copy: bool | None = None) -> Array:
    """The same elements in row-major order. One size may be -1, to be inferred."""
    return _core.reshape(_core.copy(x) if copy else x, shape)


def permute_dims(x: Array, /, axes: Sequence[int]) -> Array:
    """A view whose axis i is axis `axes[i]` of `x`."""
    return _core.permute_dims(x, axes)


def matrix_transpose(x: Array, /) -> Array:
    """A view with the last two axes swapped."""
    return _core.matrix_transpose(x)


def moveaxis(x: Array, source: Shape, destination: Shape, /) -> Array:
    """A view with the axes `source` at the places `destination`."""
    return _core.moveaxis(x, source, destination)


def expand_dims(x: Array, /, axis: int | Sequence[int] = 0) -> Array:
    """A view with new axes of size 1, at these places of the result."""
    if isinstance(axis, int):
        return _core.expand_dims(x, axis)
    x, axes = asarray(x), integers(axis)
    places = {checked_axis(each, x.ndim + len(axes)) for each in axes}
    if len(places) < len(axes):
        raise ValueError(f"{axis} names an axis twice")
    sizes = iter(x.shape)
    return _core.reshape(x, [1 if i in places else next(sizes) for i in range(x.ndim + len(axes))])


def squeeze(x: Array, /, axis: Axes = None) -> Array:
    """A view without these axes of size 1, or without any such axis."""
    return _core.squeeze(x, axis)


def flip(x: Array, /, *, axis: Axes = None) -> Array:
    """A view that runs backwards along `axis`."""
    return _core.flip(x, axis)


def broadcast_to(x: Operand, /, shape: Shape) -> Array:
    """A view that repeats `x` to fill `shape`."""
    return _core.broadcast_to(asarray(x), shape)


def broadcast_shapes(*shapes: Shape) -> tuple[int, ...]:
    """The shape that arrays of these shapes broadcast to."""
    result = []
    for sizes in itertools.zip_longest(*(integers(shape)[::-1] for shape in shapes), fillvalue=1):
        others = set(sizes) - {1}
        if len(others) > 1 or min(sizes) < 0:
            raise ValueError(f"shapes {', '.join(map(str, shapes))} do not broadcast")
        result.append(others.pop() if others else 1)
    return tuple(reversed(result))


def broadcast_arrays(*arrays: Array) -> tuple[Array, ...]:
    """Views of the arrays, all of one shape."""
    shape = broadcast_shapes(*(asarray(x).shape for x in arrays))
    return tuple(broadcast_to(x, shape) for x in arrays)


def concat(arrays: Sequence[Array], /, *, axis: int | None = 0) -> Array:
    """The arrays joined along `axis`, or without one, flattened and joined."""
    return _core.concat([along(x, axis)[0] for x in arrays], axis or 0)


def stack(arrays: Sequence[Array], /, *, axis: int = 0) -> Array:
    """Arrays of one shape joined along a new axis."""
    return _core.stack(arrays, axis)


def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    """A view for each position along `axis`."""
    return tuple(_core.moveaxis(x, axis, 0))


def split(x: Array, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Array]:
    """Views of `x` cut along `axis`: into so many equal parts, or before each of the indices."""
    x = asarray(x)
    axis = checked_axis(axis, x.ndim)
    cuts: Any = indices_or_sections
    cuts = cuts.tolist() if hasattr(cuts, "tolist") else cuts
    if isinstance(cuts, int):
        if cuts < 1 or x.shape[axis] % cuts:
            raise ValueError(f"a size of {x.shape[axis]} does not split into {cuts} equal parts")
        return list(_core.split(x, axis, [x.shape[axis] // cuts] * cuts, cuts))
    before = (slice(None),) * axis
    return [x[*before, start:stop] for start, stop in itertools.pairwise([0, *cuts, None])]


def roll(x: Array, /, shift: int | Sequence[int], *, axis: Axes = None) -> Array:
    """`x` rotated along `axis`, or without one, in row-major order."""
    shifts = integers(shift)
    if axis is None:
        return _core.roll(x, sum(shifts), None)
    x, axes = asarray(x), integers(axis)
    (count,) = broadcast_shapes(len(shifts), len(axes))
    totals = [0] * x.ndim
    for place in range(count):
        totals[checked_axis(axes[place % len(axes)], x.ndim)] += shifts[place % len(shifts)]
    moved = [each for each, total in enumerate(totals) if total]
    return _core.roll(x, [totals[each] for each in moved], moved)


def tile(x: Array, repetitions: Shape, /) -> Array:
    """`x` repeated whole, so many times along each axis."""
    return _core.tile(x, repetitions)


def repeat(x: Array, repeats: Operand, /, *, axis: int | None = None) -> Array:
    """Each element repeated along `axis`, or without one, in row-major order."""
    source, axis = along(x, axis)
    return _core.repeat(source, repeats, axis)


def pad(
    x: Array,
    pad_width: int | Sequence[int] | Sequence[Sequence[int]],
    mode: Literal["constant", "edge", "reflect", "symmetric", "wrap"] = "constant",
    *,
    constant_values: Operand = 0,
) -> Array:
    """`x` with more elements around it: one width, one (before, after), or one for each axis."""
    x = asarray(x)
    widths = _core.reshape(_core.broadcast_to(asarray(pad_width, device="cpu"), (x.ndim, 2)), -1)
    return _core.pad(x, widths.tolist(), choose("mode", mode, _PAD_MODES), constant_values)


def diff(
    x: Array,
    /,
    n: int = 1,
    *,
    axis: int = -1,
    prepend: Operand | None = None,
    append: Operand | None = None,
) -> Array:
    """The differences of neighbours along `axis`, taken `n` times."""
    if prepend is None and append is None:
        return _core.diff(x, axis, n)
    x = asarray(x)
    edge = list(x.shape)
    edge[checked_axis(axis, x.ndim)] = 1
    parts = [
        part
        if isinstance(part, Sequence) or getattr(part, "ndim", 0) > 0
        else _core.full(x.device, _core.result_dtype([x, part]), edge, part)
        for part in (prepend, x, append)
        if part is not None
    ]
    return _core.diff(_core.concat(parts, axis), axis, n)


def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    """A view of x[..., i, i + offset]."""
    return _core.diagonal(x, offset)


def copy(x: Array, /) -> Array:
    """The same values, in row-major memory of their own."""
    return _core.copy(x)
