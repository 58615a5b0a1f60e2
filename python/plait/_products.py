"""Sums of products."""

from collections.abc import Sequence

from plait import _core
from plait._array import Array
from plait._typing import Operand


def matmul(x1: Array, x2: Array, /) -> Array:
    """The matrix product over the last two axes. Leading axes broadcast."""
    return _core.matmul(x1, x2)


def tensordot(
    x1: Array, x2: Array, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> Array:
    """Sums products over listed pairs of axes, or so many last of `x1` and first of `x2`."""
    if isinstance(axes, Sequence):
        return _core.tensordot(x1, x2, *axes)
    if axes < 0:
        raise ValueError(f"a number of axes cannot be {axes}")
    return _core.tensordot(x1, x2, range(-axes, 0), range(axes))


def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The sum of conj(x1) * x2 along `axis`."""
    return _core.vecdot(x1, x2, axis)


def outer(x1: Array, x2: Array, /) -> Array:
    """The matrix x1[i] * x2[j] of two vectors."""
    return _core.outer(x1, x2)


def einsum(subscripts: str, /, *operands: Operand) -> Array:
    """Einstein summation, as NumPy's: "ij,jk->ik"."""
    return _core.einsum(subscripts, operands)


def csr_matmul(indptr: Operand, indices: Operand, data: Operand, dense: Array, /) -> Array:
    """A sparse matrix in compressed rows, given as SciPy holds one, times a vector or matrix."""
    return _core.csr_matmul(indptr, indices, data, dense)
