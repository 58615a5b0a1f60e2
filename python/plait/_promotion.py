"""Converting between dtypes, and asking about them."""

import functools
from dataclasses import dataclass

from plait import _core, _dtypes
from plait._array import Array
from plait._conversion import asarray
from plait._devices import DeviceLike
from plait._dtypes import DType
from plait._typing import Scalar

# The bits after the point, and the largest exponent.
_FORMATS = {
    _dtypes.float16: (10, 15),
    _dtypes.bfloat16: (7, 127),
    _dtypes.float32: (23, 127),
    _dtypes.float64: (52, 1023),
}


@dataclass(frozen=True)
class FloatInfo:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


@dataclass(frozen=True)
class IntegerInfo:
    bits: int
    max: int
    min: int
    dtype: DType


def _dtype_of(given: DType | Array) -> DType:
    return given.dtype if isinstance(given, Array) else _dtypes.find(given)


def astype(x: Array, dtype: DType, /, *, copy: bool = True, device: DeviceLike = None) -> Array:
    """`x` converted to `dtype`. With `copy` False it is `x` itself if nothing changes."""
    if isinstance(x, Array) and device is None and x.dtype is not _dtypes.find(dtype):
        return _core.astype(x, dtype)
    return asarray(x, dtype=_dtypes.find(dtype), device=device, copy=copy or None)


def bitcast(x: Array, dtype: DType, /) -> Array:
    """The same bits as another real `dtype` of the same size."""
    return _core.bitcast(x, dtype)


def finfo(type: DType | Array, /) -> FloatInfo:
    """The limits of a floating-point dtype, or of the parts of a complex one."""
    dtype = _dtypes.PARTS.get(_dtype_of(type), _dtype_of(type))
    if dtype not in _FORMATS:
        raise ValueError(f"{dtype} is not a floating-point dtype")
    fraction, exponent = _FORMATS[dtype]
    largest = (2 - 2.0**-fraction) * 2.0**exponent
    smallest = 2.0 ** (1 - exponent)
    return FloatInfo(8 * dtype.itemsize, 2.0**-fraction, largest, -largest, smallest, dtype)


def iinfo(type: DType | Array, /) -> IntegerInfo:
    """The limits of an integer dtype."""
    dtype = _dtype_of(type)
    if _dtypes.kind_rank(dtype) != 1:
        raise ValueError(f"{dtype} is not an integer dtype")
    bits = 8 * dtype.itemsize
    least = -(1 << bits - 1) if dtype._kind == "signed integer" else 0
    return IntegerInfo(bits, least + (1 << bits) - 1, least, dtype)


@functools.cache
def _example(dtype: DType) -> Array:
    """A scalar of `dtype` that needs no device."""
    return _core.astype(_core.alias(False), dtype)


def result_type(*arrays_and_dtypes: Array | DType | Scalar) -> DType:
    """The dtype that an elementwise operation on such operands gives."""
    if all(isinstance(each, (int, float, complex)) for each in arrays_and_dtypes):
        raise ValueError("at least one array or dtype is needed")
    return _core.result_dtype(
        [_example(each) if isinstance(each, DType) else each for each in arrays_and_dtypes]
    )


def can_cast(from_: DType | Array, to: DType, /) -> bool:
    """Whether the standard's promotion takes `from_` to `to`, which it never does across kinds."""
    source, target = _dtype_of(from_), _dtype_of(to)
    if min(_dtypes.kind_rank(source), 2) != min(_dtypes.kind_rank(target), 2):
        return False
    try:
        return result_type(source, target) is target
    except TypeError:
        return False
