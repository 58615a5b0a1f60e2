"""Functions of the elements of several arrays, which broadcast and are promoted."""

from typing import Any, overload

from plait import _core, _dtypes
from plait._array import Array
from plait._conversion import asarray
from plait._promotion import astype, iinfo
from plait._typing import Operand


def atan2(x1: Operand, x2: Operand, /) -> Array:
    """The angle of the point (x2, x1) from the positive x axis, in [-pi, pi]."""
    return _core.atan2(x1, x2)


def hypot(x1: Operand, x2: Operand, /) -> Array:
    """sqrt(x1 * x1 + x2 * x2), without overflow or underflow on the way."""
    return _core.hypot(x1, x2)


def logaddexp(x1: Operand, x2: Operand, /) -> Array:
    """log(exp(x1) + exp(x2)), without overflow."""
    return _core.logaddexp(x1, x2)


def copysign(x1: Operand, x2: Operand, /) -> Array:
    """The magnitude of x1 with the sign of x2."""
    return _core.copysign(x1, x2)


def nextafter(x1: Operand, x2: Operand, /) -> Array:
    """The next value of the dtype after x1, towards x2."""
    return _core.nextafter(x1, x2)


def add(x1: Operand, x2: Operand, /) -> Array:
    """x1 + x2."""
    return _core.add(x1, x2)


def subtract(x1: Operand, x2: Operand, /) -> Array:
    """x1 - x2."""
    return _core.sub(x1, x2)


def multiply(x1: Operand, x2: Operand, /) -> Array:
    """x1 * x2."""
    return _core.mul(x1, x2)


def divide(x1: Operand, x2: Operand, /) -> Array:
    """x1 / x2."""
    return _core.div(x1, x2)


def floor_divide(x1: Operand, x2: Operand, /) -> Array:
    """floor(x1 / x2)."""
    return _core.floor_divide(x1, x2)


def remainder(x1: Operand, x2: Operand, /) -> Array:
    """x1 - x2 * floor(x1 / x2), with the sign of x2."""
    return _core.remainder(x1, x2)


def pow(x1: Operand, x2: Operand, /) -> Array:
    """x1 to the power x2."""
    return _core.pow(x1, x2)


def maximum(x1: Operand, x2: Operand, /) -> Array:
    """The larger, or NaN if either is NaN."""
    return _core.maximum(x1, x2)


def minimum(x1: Operand, x2: Operand, /) -> Array:
    """The smaller, or NaN if either is NaN."""
    return _core.minimum(x1, x2)


def equal(x1: Operand, x2: Operand, /) -> Array:
    """x1 == x2."""
    return _core.equal(x1, x2)


def not_equal(x1: Operand, x2: Operand, /) -> Array:
    """x1 != x2."""
    return _core.not_equal(x1, x2)


def less(x1: Operand, x2: Operand, /) -> Array:
    """x1 < x2."""
    return _core.less(x1, x2)


def less_equal(x1: Operand, x2: Operand, /) -> Array:
    """x1 <= x2."""
    return _core.less_equal(x1, x2)


def greater(x1: Operand, x2: Operand, /) -> Array:
    """x1 > x2."""
    return _core.greater(x1, x2)


def greater_equal(x1: Operand, x2: Operand, /) -> Array:
    """x1 >= x2."""
    return _core.greater_equal(x1, x2)


def logical_and(x1: Operand, x2: Operand, /) -> Array:
    """Whether both are non-zero."""
    return _core.logical_and(x1, x2)


def logical_or(x1: Operand, x2: Operand, /) -> Array:
    """Whether either is non-zero."""
    return _core.logical_or(x1, x2)


def logical_xor(x1: Operand, x2: Operand, /) -> Array:
    """Whether exactly one is non-zero."""
    return _core.logical_xor(x1, x2)


def bitwise_and(x1: Operand, x2: Operand, /) -> Array:
    """x1 & x2."""
    return _core.bitwise_and(x1, x2)


def bitwise_or(x1: Operand, x2: Operand, /) -> Array:
    """x1 | x2."""
    return _core.bitwise_or(x1, x2)


def bitwise_xor(x1: Operand, x2: Operand, /) -> Array:
    """x1 ^ x2."""
    return _core.bitwise_xor(x1, x2)


def bitwise_left_shift(x1: Operand, x2: Operand, /) -> Array:
    """x1 << x2."""
    return _core.bitwise_left_shift(x1, x2)


def bitwise_right_shift(x1: Operand, x2: Operand, /) -> Array:
    """x1 >> x2, keeping the sign."""
    return _core.bitwise_right_shift(x1, x2)


def gcd(x1: Operand, x2: Operand, /) -> Array:
    """The greatest common divisor, which is not negative."""
    return _core.gcd(x1, x2)


def lcm(x1: Operand, x2: Operand, /) -> Array:
    """The least common multiple, which is not negative unless it wraps."""
    return _core.lcm(x1, x2)


def complex(x1: Operand, x2: Operand, /) -> Array:
    """x1 + i x2, of two real arrays."""
    return _core.complex_of(x1, x2)


@overload
def where(condition: Operand, /) -> tuple[Array, ...]: ...
@overload
def where(condition: Operand, x1: Operand, x2: Operand, /) -> Array: ...
def where(condition: Operand, x1: Any = None, x2: Any = None, /) -> Array | tuple[Array, ...]:
    """x1 where `condition` is true, else x2. Without those it is `nonzero`, as in NumPy."""
    if x1 is None and x2 is None:
        return tuple(_core.nonzero(condition))
    return _core.where(condition, x1, x2)


def clip(x: Array, /, min: Operand | None = None, max: Operand | None = None) -> Array:
    """x limited to [min, max]. It keeps its dtype, unless a bound is of a higher kind."""
    x = asarray(x)
    if _dtypes.kind_rank(x.dtype) == 1:
        limits = iinfo(x)
        min = None if isinstance(min, int) and min < limits.min else min
        max = None if isinstance(max, int) and max > limits.max else max
    result = _core.clip(x, min, max)
    is_same_kind = _dtypes.kind_rank(result.dtype) == _dtypes.kind_rank(x.dtype)
    return astype(result, x.dtype, copy=False) if is_same_kind else result


def isclose(
    a: Operand, b: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    """Whether |a - b| <= atol + rtol * |b|."""
    return _core.isclose(a, b, rtol, atol, equal_nan)


def allclose(
    a: Operand, b: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(_core.all(isclose(a, b, rtol, atol, equal_nan), None, False))
