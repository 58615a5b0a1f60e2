"""Arrays that lie on several devices at once. None of these functions copies or waits."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from plait import _core
from plait._array import Array
from plait._conversion import asarray
from plait._devices import Device, resolve
from plait._typing import Operand


class Placement(NamedTuple):
    """Member i holds from bounds[i] up to bounds[i + 1]. A replicated array has None and ()."""

    axis: int | None
    bounds: tuple[int, ...]


def _as_array(x: Operand, group: Device) -> Array:
    return x if isinstance(x, Array) else asarray(x, device=group)


def split_over(
    x: Operand,
    group: Device | str,
    /,
    axis: int = 0,
    weights: Sequence[float] | Literal["bandwidth"] | None = None,
) -> Array:
    """`x` split along `axis`: evenly, by a share for each member, or by their memories' speeds.

    Whole weights that add up to the size of the axis are the sizes of the parts.
    """
    group = resolve(group)
    if isinstance(weights, str) and weights != "bandwidth":
        raise ValueError(f"weights are None, numbers or 'bandwidth', not {weights!r}")
    shares = () if weights is None else group.bandwidths() if isinstance(weights, str) else weights
    if weights is not None and group.members and len(shares) != len(group.members):
        raise ValueError(f"{len(shares)} weights are given for {len(group.members)} members")
    return _core.split_over(_as_array(x, group), group, axis, tuple(shares))


def replicate(x: Operand, group: Device | str, /) -> Array:
    """`x` with a whole copy on each member of the group."""
    return _core.replicate(_as_array(x, resolve(group)), group)


def place_like(x: Operand, model: Array, /) -> Array:
    """`x` on the device of `model`, and split or replicated as that is."""
    return _core.place_like(_as_array(x, model.device), model)


def placement(x: Array, /) -> Placement:
    """How an array on a group is placed."""
    axis, bounds = _core.placement_of(x)
    return Placement(None, ()) if axis < 0 else Placement(axis, tuple(memoryview(bounds).cast("q")))


def parts(x: Array, /) -> tuple[Array, ...]:
    """What each member holds of an array on a group, as ordinary arrays in the same memory."""
    return tuple(_core.part(x, index) for index in range(len(x.device.members) or 1))


def from_parts(group: Device | str, parts: Sequence[Array], /, axis: int = 0) -> Array:
    """The array, split along `axis`, that shares the memory of `parts`: one on each member."""
    return _core.from_parts(group, parts, axis)
