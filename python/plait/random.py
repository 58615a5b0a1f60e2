"""Random numbers from explicit keys. A key is an integer, or an integer array of rank 0.

There is no hidden state: one key always gives the same numbers, so use `split` or `fold_in` to get
a key for each draw. A distribution's parameters may be arrays, which broadcast, and each element of
the result is drawn on its own.
"""

import operator
from numbers import Integral
from typing import TypeAlias

from plait import _core
from plait._array import Array
from plait._conversion import asarray
from plait._devices import DeviceLike
from plait._dtypes import DType, float32, int64
from plait._manipulation import broadcast_shapes
from plait._typing import Operand, Shape

__all__ = [
    "bernoulli", "binomial", "bits", "exponential", "fold_in", "integers", "key", "normal",
    "permutation", "split", "uniform",
]  # fmt: skip

Key: TypeAlias = int | Array


def key(seed: int, /) -> int:
    """The key for a seed of any size: its low 64 bits."""
    return (operator.index(seed) + 2**63) % 2**64 - 2**63


def _key(given: Key) -> Key:
    return given if isinstance(given, Array) else key(given)


def _device(device: DeviceLike, *operands: object) -> DeviceLike:
    arrays = (each for each in operands if isinstance(each, Array))
    return device or next((each._device for each in arrays if each._device), None)


def _shape(shape: Shape | None, *parameters: Operand) -> Shape:
    return _widened((), *parameters) if shape is None else shape


def _widened(shape: Shape, *parameters: Operand) -> Shape:
    """The shape with a draw for each element of the result, so that none is repeated."""
    shaped = (each for each in parameters if not isinstance(each, (int, float)))
    shapes = [each.shape if hasattr(each, "shape") else asarray(each).shape for each in shaped]
    return broadcast_shapes(shape, *shapes) if any(shapes) else shape


def _scaled(x: Array, scale: Operand, offset: Operand) -> Array:
    is_plain = isinstance(scale, (int, float)) and isinstance(offset, (int, float))
    return (
        x if is_plain and (scale, offset) == (1, 0) else _core.astype(x * scale + offset, x.dtype)
    )


def fold_in(key: Key, data: int | Array, /) -> Key:
    """A new key from `key` and an integer, such as a step number."""
    folded = _core.random_fold(_core.alias(_key(key)), _key(data))
    return folded if isinstance(key, Array) or isinstance(data, Array) else int(folded)


def split(key: Key, /, num: int = 2) -> tuple[Key, ...]:
    """`num` independent keys."""
    return tuple(fold_in(key, place) for place in range(num))


def bits(key: Key, /, shape: Shape = (), *, device: DeviceLike = None) -> Array:
    """Uniform uint32."""
    return _core.random_bits(_device(device, key), shape, _key(key))


def uniform(
    key: Key,
    /,
    shape: Shape = (),
    *,
    low: float | Array = 0.0,
    high: float | Array = 1.0,
    dtype: DType | None = None,
    device: DeviceLike = None,
) -> Array:
    """Uniform from `low` to `high`. With the default bounds, 1 never occurs."""
    shape = _widened(shape, low, high)
    x = _core.random_uniform(_device(device, key, low, high), dtype or float32, shape, _key(key))
    return _scaled(x, high - low, low)


def normal(
    key: Key,
    /,
    shape: Shape = (),
    *,
    loc: Operand = 0.0,
    scale: Operand = 1.0,
    dtype: DType | None = None,
    device: DeviceLike = None,
) -> Array:
    """Normal with mean `loc` and standard deviation `scale`."""
    shape = _widened(shape, loc, scale)
    x = _core.random_normal(_device(device, key, loc, scale), dtype or float32, shape, _key(key))
    return _scaled(x, scale, loc)


def exponential(
    key: Key,
    /,
    shape: Shape = (),
    *,
    scale: Operand = 1.0,
    dtype: DType | None = None,
    device: DeviceLike = None,
) -> Array:
    """Exponential with mean `scale`."""
    shape = _widened(shape, scale)
    x = _core.random_exponential(_device(device, key, scale), dtype or float32, shape, _key(key))
    return _scaled(x, scale, 0)


def integers(
    key: Key,
    /,
    low: int | Array,
    high: int | Array,
    shape: Shape | None = None,
    *,
    dtype: DType | None = None,
    device: DeviceLike = None,
) -> Array:
    """Uniform integers in [low, high)."""
    device, shape = _device(device, key, low, high), _shape(shape, low, high)
    return _core.random_integers(device, dtype or int64, shape, _key(key), low, high)


def bernoulli(
    key: Key, /, p: float | Array = 0.5, shape: Shape | None = None, *, device: DeviceLike = None
) -> Array:
    """Bools that are true with probability `p`."""
    return _core.random_bernoulli(_device(device, key, p), _shape(shape, p), _key(key), p)


def binomial(
    key: Key,
    /,
    n: int | Array,
    p: float | Array,
    shape: Shape | None = None,
    *,
    dtype: DType | None = None,
    device: DeviceLike = None,
) -> Array:
    """How many of `n` trials succeed, each with probability `p`."""
    device, shape = _device(device, key, n, p), _shape(shape, n, p)
    return _core.random_binomial(device, dtype or int64, shape, _key(key), n, p)


def permutation(key: Key, x: int | Array, /, *, axis: int = 0, device: DeviceLike = None) -> Array:
    """The integers below `x`, or the array `x` along `axis`, in random order."""
    if isinstance(x, (int, Integral)):
        return _core.random_permutation(_device(device, key), int(x), _key(key))
    x = asarray(x, device=device)
    length = len(_core.moveaxis(x, axis, 0))
    return _core.take(x, _core.random_permutation(x.device, length, _key(key)), axis)
