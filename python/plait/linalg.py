"""Linear algebra over the last two axes. Leading axes are a batch.

Factorisations use cuSOLVER on CUDA. Other devices copy to the host's LAPACK and back.
"""

import math
from typing import Literal, NamedTuple

from plait import _core
from plait._array import Array
from plait._dtypes import DType
from plait._errors import LinAlgError
from plait._manipulation import diagonal, matrix_transpose
from plait._products import matmul, outer, tensordot, vecdot
from plait._reductions import as_dtype
from plait._typing import Axes, Operand, choose

__all__ = [
    "EigResult", "LUResult", "LinAlgError", "LstsqResult", "QRResult", "SVDResult", "SlogdetResult",
    "cholesky", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh", "inv", "lstsq",
    "lu", "matmul", "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "outer",
    "pinv", "qr", "slogdet", "solve", "solve_triangular", "svd", "svdvals", "tensordot", "trace",
    "vecdot", "vector_norm",
]  # fmt: skip

_NORMS = {"fro": 0, "nuc": 1, 2: 2, -2: 3, 1: 4, -1: 5, math.inf: 6, -math.inf: 7}


class EigResult(NamedTuple):
    """The eigenvalues, and the eigenvectors as columns."""

    eigenvalues: Array
    eigenvectors: Array


class LUResult(NamedTuple):
    """The factors of `lu`: a permutation, a unit lower and an upper triangle."""

    P: Array
    L: Array
    U: Array


class QRResult(NamedTuple):
    """The factors of `qr`: orthonormal columns, and an upper triangle."""

    Q: Array
    R: Array


class SVDResult(NamedTuple):
    """The factors of `svd`, with the singular values `S` descending."""

    U: Array
    S: Array
    Vh: Array


class SlogdetResult(NamedTuple):
    """A determinant's sign or phase, and the logarithm of its magnitude."""

    sign: Array
    logabsdet: Array


class LstsqResult(NamedTuple):
    """What `lstsq` gives."""

    solution: Array
    residuals: Array
    rank: Array
    singular_values: Array


def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The cross product along `axis`, which has size 3."""
    return _core.cross(x1, x2, axis)


def trace(x: Array, /, *, offset: int = 0, dtype: DType | None = None) -> Array:
    """The sum of a diagonal."""
    return as_dtype(_core.trace(as_dtype(x, dtype), offset), dtype)


def vector_norm(x: Array, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Array:
    """sum(|x| ** ord) ** (1 / ord). Order 0 counts the non-zero elements."""
    return _core.vector_norm(x, axis, keepdims, ord)


def matrix_norm(
    x: Array, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] | None = "fro"
) -> Array:
    """The norm of each matrix."""
    norms = _core.matrix_norm(x, choose("ord", "fro" if ord is None else ord, _NORMS))
    return _core.reshape(norms, (*norms.shape, 1, 1)) if keepdims else norms


def matrix_power(x: Array, n: int, /) -> Array:
    """A square matrix to an integer power."""
    return _core.matrix_power(x, n)


def lu(x: Array, /) -> LUResult:
    """x = P @ L @ U, with partial pivoting."""
    return LUResult(*_core.lu(x))


def qr(x: Array, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """x = Q @ R. In the complete mode Q is square."""
    return QRResult(*_core.qr(x, bool(choose("mode", mode, {"reduced": 0, "complete": 1}))))


def cholesky(x: Array, /, *, upper: bool = False) -> Array:
    """The lower triangle L for which x = L @ conj(L).mT, or with `upper`, conj(L).mT."""
    return _core.cholesky(x, upper)


def svd(x: Array, /, *, full_matrices: bool = True) -> SVDResult:
    """x = U @ diag(S) @ Vh, with S descending."""
    return SVDResult(*_core.svd(x, full_matrices))


def svdvals(x: Array, /) -> Array:
    """The singular values, descending."""
    return _core.svdvals(x)


def eigh(x: Array, /) -> EigResult:
    """The ascending eigenvalues of a Hermitian matrix, and its eigenvectors as columns."""
    return EigResult(*_core.eigh(x))


def eigvalsh(x: Array, /) -> Array:
    """The ascending eigenvalues of a Hermitian matrix."""
    return _core.eigvalsh(x)


def eig(x: Array, /) -> EigResult:
    """The complex eigenvalues of a square matrix, and its right eigenvectors as columns."""
    return EigResult(*_core.eig(x))


def eigvals(x: Array, /) -> Array:
    """The complex eigenvalues of a square matrix."""
    return _core.eigvals(x)


def solve(x1: Array, x2: Array, /) -> Array:
    """The x for which x1 @ x = x2. `x2` is one vector, or matrices."""
    return _core.solve(x1, x2)


def solve_triangular(x1: Array, x2: Array, /, *, lower: bool = False) -> Array:
    """`solve` with only the upper or lower triangle of `x1`."""
    return _core.solve_triangular(x1, x2, not lower)


def lstsq(a: Array, b: Array, /, rcond: Operand | None = None) -> LstsqResult:
    """The shortest x that minimises |a @ x - b|. `rcond` is `pinv`'s `rtol`."""
    return LstsqResult(*_core.lstsq(a, b, rcond))


def inv(x: Array, /) -> Array:
    """The inverse."""
    return _core.inv(x)


def pinv(x: Array, /, *, rtol: Operand | None = None) -> Array:
    """The pseudo-inverse. Singular values up to `rtol` times the largest count as 0."""
    return _core.pinv(x, rtol)


def matrix_rank(x: Array, /, *, rtol: Operand | None = None) -> Array:
    """How many singular values are above `rtol` times the largest."""
    return _core.matrix_rank(x, rtol)


def det(x: Array, /) -> Array:
    """The determinant."""
    return _core.det(x)


def slogdet(x: Array, /) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its magnitude."""
    return SlogdetResult(*_core.slogdet(x))
