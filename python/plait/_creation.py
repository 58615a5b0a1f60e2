"""New arrays."""

from typing import Literal

from plait import _core, _dtypes
from plait._array import Array
from plait._conversion import asarray
from plait._devices import DeviceLike
from plait._dtypes import DType, float32
from plait._promotion import iinfo
from plait._typing import Operand, Scalar, Shape, choose


def _number(value: Scalar | Array) -> Scalar:
    """The Python number in a scalar of any library."""
    return value.item() if hasattr(value, "item") else value


def _like(x: Array, dtype: DType | None, device: DeviceLike) -> tuple[DeviceLike, DType, Shape]:
    x = asarray(x)
    return device or x.device, dtype or x.dtype, x.shape


def _placed_like(made: Array, x: Array) -> Array:
    is_on_its_group = made.device.members and made.device is getattr(x, "device", None)
    return _core.place_like(made, x) if is_on_its_group else made


def arange(
    start: int | float,
    /,
    stop: int | float | None = None,
    step: int | float = 1,
    *,
    dtype: DType | None = None,
    device: DeviceLike = None,
) -> Array:
    """Values from `start`, `step` apart, up to but not including `stop`."""
    bounds = (0, start, step) if stop is None else (start, stop, step)
    first, last, stride = map(_number, bounds)
    if isinstance(first, complex) or isinstance(last, complex) or isinstance(stride, complex):
        raise TypeError("the bounds and step must be real")
    if not (isinstance(first, int) and isinstance(last, int) and isinstance(stride, int)):
        return _core.arange_float(device, dtype or float32, first, last, stride)
    dtype = _dtypes.find(dtype or _dtypes.int64)
    if max(abs(first), abs(last), abs(stride)) < 2**63:
        return _core.arange(device, dtype, first, last, stride)
    if _dtypes.kind_rank(dtype) > 1:
        return _core.arange_float(device, dtype, first, last, stride)
    # The bounds pass 64 bits with a sign, but arithmetic that wraps gives each value that fits.
    values = range(first, last, stride)
    for end in (*values[:1], *values[-1:]) if _dtypes.kind_rank(dtype) == 1 else ():
        if not iinfo(dtype).min <= end <= iinfo(dtype).max:
            raise TypeError(f"the integer {end} does not fit in {dtype}")
    steps = _core.arange(device, _dtypes.uint64, 0, len(values), 1)
    return _core.astype(steps * (stride % 2**64) + first % 2**64, dtype)


def linspace(
    start: Scalar,
    stop: Scalar,
    /,
    num: int,
    *,
    dtype: DType | None = None,
    device: DeviceLike = None,
    endpoint: bool = True,
) -> Array:
    """`num` evenly spaced values from `start` to `stop`."""
    start, stop = _number(start) * 1.0, _number(stop) * 1.0
    default = _dtypes.complex64 if isinstance(start + stop, complex) else float32
    return _core.linspace(device, dtype or default, start, stop, num, endpoint)


def empty(shape: Shape, *, dtype: DType | None = None, device: DeviceLike = None) -> Array:
    """An array whose contents are unspecified."""
    return _core.empty(device, dtype or float32, shape)


def zeros(shape: Shape, *, dtype: DType | None = None, device: DeviceLike = None) -> Array:
    """An array of zeros."""
    return _core.zeros(device, dtype or float32, shape)


def ones(shape: Shape, *, dtype: DType | None = None, device: DeviceLike = None) -> Array:
    """An array of ones."""
    return _core.ones(device, dtype or float32, shape)


def full(
    shape: Shape, fill_value: Operand, *, dtype: DType | None = None, device: DeviceLike = None
) -> Array:
    """An array filled with `fill_value`."""
    default = _dtypes.of_scalar_type(type(fill_value))
    if default:
        return _core.full(device, dtype or default, shape, fill_value)
    return _core.broadcast_to(asarray(fill_value, dtype=dtype, device=device, copy=True), shape)


def empty_like(x: Array, /, *, dtype: DType | None = None, device: DeviceLike = None) -> Array:
    """`empty` with the shape of `x`, and by default its dtype and device."""
    return _placed_like(_core.empty(*_like(x, dtype, device)), x)


def zeros_like(x: Array, /, *, dtype: DType | None = None, device: DeviceLike = None) -> Array:
    """`zeros` with the shape of `x`, and by default its dtype and device."""
    return _placed_like(_core.zeros(*_like(x, dtype, device)), x)


def ones_like(x: Array, /, *, dtype: DType | None = None, device: DeviceLike = None) -> Array:
    """`ones` with the shape of `x`, and by default its dtype and device."""
    return _placed_like(_core.ones(*_like(x, dtype, device)), x)


def full_like(
    x: Array, /, fill_value: Operand, *, dtype: DType | None = None, device: DeviceLike = None
) -> Array:
    """`full` with the shape of `x`, and by default its dtype and device."""
    device, dtype, shape = _like(x, dtype, device)
    return _placed_like(full(shape, fill_value, dtype=dtype, device=device), x)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DType | None = None,
    device: DeviceLike = None,
) -> Array:
    """A matrix with ones on the diagonal that is `k` above the main one."""
    return _core.eye(device, dtype or float32, n_rows, n_rows if n_cols is None else n_cols, k)


def tril(x: Array, /, *, k: int = 0) -> Array:
    """Each matrix with zeros above the diagonal that is `k` above the main one."""
    return _core.tril(x, k)


def triu(x: Array, /, *, k: int = 0) -> Array:
    """Each matrix with zeros below the diagonal that is `k` above the main one."""
    return _core.triu(x, k)


def meshgrid(*arrays: Array, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    """Coordinate arrays of the grid that the vectors span."""
    is_cartesian = choose("indexing", indexing, {"xy": 1, "ij": 0})
    return _core.meshgrid(arrays, bool(is_cartesian), len(arrays)) if arrays else ()
