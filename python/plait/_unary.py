"""Functions of each element of one array."""

from plait import _core
from plait._array import Array
from plait._typing import Operand


def negative(x: Operand, /) -> Array:
    """-x."""
    return _core.neg(x)


def abs(x: Operand, /) -> Array:
    """|x|."""
    return _core.abs(x)


def sign(x: Operand, /) -> Array:
    """-1, 0 or 1; NaN stays NaN."""
    return _core.sign(x)


def square(x: Operand, /) -> Array:
    """x * x."""
    return _core.square(x)


def floor(x: Operand, /) -> Array:
    """The largest integer not above x."""
    return _core.floor(x)


def ceil(x: Operand, /) -> Array:
    """The smallest integer not below x."""
    return _core.ceil(x)


def trunc(x: Operand, /) -> Array:
    """x rounded towards zero."""
    return _core.trunc(x)


def round(x: Operand, /) -> Array:
    """The nearest integer; ties go to the even one."""
    return _core.round(x)


def relu(x: Operand, /) -> Array:
    """maximum(x, 0), whose gradient at 0 is 0."""
    return _core.relu(x)


def sqrt(x: Operand, /) -> Array:
    """The square root."""
    return _core.sqrt(x)


def reciprocal(x: Operand, /) -> Array:
    """1 / x."""
    return _core.reciprocal(x)


def exp(x: Operand, /) -> Array:
    """e to the power x."""
    return _core.exp(x)


def expm1(x: Operand, /) -> Array:
    """exp(x) - 1, accurate near 0."""
    return _core.expm1(x)


def log(x: Operand, /) -> Array:
    """The natural logarithm."""
    return _core.log(x)


def log1p(x: Operand, /) -> Array:
    """log(1 + x), accurate near 0."""
    return _core.log1p(x)


def sin(x: Operand, /) -> Array:
    """The sine, of radians."""
    return _core.sin(x)


def cos(x: Operand, /) -> Array:
    """The cosine, of radians."""
    return _core.cos(x)


def tanh(x: Operand, /) -> Array:
    """The hyperbolic tangent."""
    return _core.tanh(x)


def erf(x: Operand, /) -> Array:
    """The error function."""
    return _core.erf(x)


def sigmoid(x: Operand, /) -> Array:
    """1 / (1 + exp(-x))."""
    return _core.sigmoid(x)


def tan(x: Operand, /) -> Array:
    """The tangent, of radians."""
    return _core.tan(x)


def asin(x: Operand, /) -> Array:
    """The inverse sine."""
    return _core.asin(x)


def acos(x: Operand, /) -> Array:
    """The inverse cosine."""
    return _core.acos(x)


def atan(x: Operand, /) -> Array:
    """The inverse tangent."""
    return _core.atan(x)


def sinh(x: Operand, /) -> Array:
    """The hyperbolic sine."""
    return _core.sinh(x)


def cosh(x: Operand, /) -> Array:
    """The hyperbolic cosine."""
    return _core.cosh(x)


def asinh(x: Operand, /) -> Array:
    """The inverse hyperbolic sine."""
    return _core.asinh(x)


def acosh(x: Operand, /) -> Array:
    """The inverse hyperbolic cosine."""
    return _core.acosh(x)


def atanh(x: Operand, /) -> Array:
    """The inverse hyperbolic tangent."""
    return _core.atanh(x)


def log2(x: Operand, /) -> Array:
    """The logarithm to base 2."""
    return _core.log2(x)


def log10(x: Operand, /) -> Array:
    """The logarithm to base 10."""
    return _core.log10(x)


def cbrt(x: Operand, /) -> Array:
    """The real cube root."""
    return _core.cbrt(x)


def erfc(x: Operand, /) -> Array:
    """1 - erf(x), accurate for large x."""
    return _core.erfc(x)


def gamma(x: Operand, /) -> Array:
    """The gamma function."""
    return _core.gamma(x)


def lgamma(x: Operand, /) -> Array:
    """The logarithm of the gamma function's magnitude."""
    return _core.lgamma(x)


def digamma(x: Operand, /) -> Array:
    """The derivative of `lgamma`."""
    return _core.digamma(x)


def logical_not(x: Operand, /) -> Array:
    """Whether x is zero."""
    return _core.logical_not(x)


def isnan(x: Operand, /) -> Array:
    """Whether x is NaN."""
    return _core.isnan(x)


def isinf(x: Operand, /) -> Array:
    """Whether x is infinite."""
    return _core.isinf(x)


def isfinite(x: Operand, /) -> Array:
    """Whether x is neither NaN nor infinite."""
    return _core.isfinite(x)


def signbit(x: Operand, /) -> Array:
    """Whether the sign bit of a real x is set, as it is for -0."""
    return _core.signbit(x)


def bitwise_invert(x: Operand, /) -> Array:
    """~x."""
    return _core.bitwise_invert(x)


def real(x: Operand, /) -> Array:
    """The real part."""
    return _core.real(x)


def imag(x: Operand, /) -> Array:
    """The imaginary part."""
    return _core.imag(x)


def conj(x: Operand, /) -> Array:
    """The conjugate."""
    return _core.conj(x)


def angle(x: Operand, /) -> Array:
    """The angle from the positive real axis, in [-pi, pi]."""
    return _core.angle(x)


def positive(x: Operand, /) -> Array:
    """+x."""
    return _core.copy(x)
