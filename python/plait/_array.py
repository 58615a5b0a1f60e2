"""The array object."""

import math
import struct
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, ClassVar, TypeAlias, cast

import plait
from plait import _core, _dtypes
from plait._devices import Device, resolve
from plait._dtypes import DType
from plait._typing import Operand, Scalar, Shape

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")

# The struct module's letter for each real dtype but bfloat16.
LETTERS = dict(zip(_dtypes.ALL, "?bhiqBHIQe fd", strict=False))

_Function: TypeAlias = Callable[[Operand, Operand], "Array"]
_Operator: TypeAlias = Callable[["Array", Operand], "Array"]


def _is_foreign(other: object) -> bool:
    """Whether an operator should leave `other` to its own type."""
    return not isinstance(other, (list, tuple)) and not hasattr(other, "__array__")


def _forward(function: _Function) -> _Operator:
    def operator(self: "Array", other: Operand, /) -> Any:
        if not isinstance(other, _USUAL_OPERANDS) and _is_foreign(other):
            return NotImplemented
        return function(self, other)

    return operator


def _operators(function: _Function) -> tuple[_Operator, _Operator, _Operator]:
    """The plain, reflected and in-place forms."""

    def reflected(self: "Array", other: Operand, /) -> Any:
        if not isinstance(other, _USUAL_OPERANDS) and _is_foreign(other):
            return NotImplemented
        return function(other, self)

    def in_place(self: "Array", other: Operand, /) -> Any:
        if not isinstance(other, _USUAL_OPERANDS) and _is_foreign(other):
            return NotImplemented
        result = function(self, other)
        if self._device is None:
            return result  # A scalar of a compiled function, which stands for a Python number.
        if result.shape != self.shape:
            raise ValueError(f"a result of shape {result.shape} cannot replace {self.shape}")
        if result.dtype is not self.dtype:
            if _dtypes.kind_rank(result.dtype) > _dtypes.kind_rank(self.dtype):
                raise TypeError(f"a result of {result.dtype} cannot replace {self.dtype}")
            result = _core.astype(result, self.dtype)
        self._exchange(result)
        return self

    return _forward(function), reflected, in_place


class Array(_core.Tensor):
    """An array on a device. Make one with `plait.asarray` or another creation function.

    It names an immutable value. `x[i] = v` and `x += y` make `x` name a new one, and change no
    other array.

    It has a `shape` and a `dtype`, NumPy's indexing, and the operators of the array API standard.
    """

    __slots__ = ("__weakref__",)
    __hash__: ClassVar[None] = None  # type: ignore[assignment]
    # NumPy's arrays and scalars then leave mixed operators to this class.
    __array_priority__ = 100

    @property
    def device(self) -> Device:
        """Where the elements are."""
        return self._device or resolve(None)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The size of the elements in bytes."""
        return self.size * self.dtype.itemsize

    @property
    def T(self) -> "Array":
        """The axes in reverse order."""
        return _core.permute_dims(self, None)

    @property
    def mT(self) -> "Array":
        """The last two axes swapped."""
        return _core.matrix_transpose(self)

    __add__, __radd__, __iadd__ = _operators(_core.add)
    __sub__, __rsub__, __isub__ = _operators(_core.sub)
    __mul__, __rmul__, __imul__ = _operators(_core.mul)
    __truediv__, __rtruediv__, __itruediv__ = _operators(_core.div)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(_core.floor_divide)
    __mod__, __rmod__, __imod__ = _operators(_core.remainder)
    __pow__, __rpow__, __ipow__ = _operators(_core.pow)
    __matmul__, __rmatmul__, __imatmul__ = _operators(_core.matmul)
    __and__, __rand__, __iand__ = _operators(_core.bitwise_and)
    __or__, __ror__, __ior__ = _operators(_core.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators(_core.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _operators(_core.bitwise_left_shift)
    __rshift__, __rrshift__, __irshift__ = _operators(_core.bitwise_right_shift)
    __eq__ = _forward(_core.equal)  # type: ignore[assignment]
    __ne__ = _forward(_core.not_equal)  # type: ignore[assignment]
    __lt__ = _forward(_core.less)
    __le__ = _forward(_core.less_equal)
    __gt__ = _forward(_core.greater)
    __ge__ = _forward(_core.greater_equal)

    def __neg__(self) -> "Array":
        return _core.neg(self)

    def __pos__(self) -> "Array":
        return plait.positive(self)

    def __abs__(self) -> "Array":
        return _core.abs(self)

    def __invert__(self) -> "Array":
        return _core.bitwise_invert(self)

    def __getitem__(self, key: object, /) -> "Array":
        return _core.index(self, key)

    def __setitem__(self, key: object, value: Operand, /) -> None:
        self._exchange(_core.index_update(self, key, value))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of rank 0 has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Array"]:
        return (self[position] for position in range(len(self)))

    def __contains__(self, value: Operand, /) -> bool:
        return bool(_core.any(_core.equal(self, value), None, False))

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self._scalar())

    def __float__(self) -> float:
        return float(self._scalar())

    def __complex__(self) -> complex:
        return complex(self._scalar())

    def __index__(self) -> int:
        if _dtypes.kind_rank(self.dtype) != 1:
            raise TypeError(f"an array of {self.dtype} is not an index")
        return int(self)

    def _scalar(self) -> Any:
        if self.shape:
            raise TypeError(f"only an array of rank 0 is a number, not one of shape {self.shape}")
        return self._elements()[0]

    def _bytes(self) -> bytearray:
        data = bytearray(self.nbytes)
        _core.read_into(self, data)
        return data

    def _elements(self) -> list[Any]:
        if self.dtype is _dtypes.bfloat16:
            return _core.astype(self, _dtypes.float32)._elements()
        part = _dtypes.PARTS.get(self.dtype, self.dtype)
        data = self._bytes()
        values = struct.unpack(f"{len(data) // part.itemsize}{LETTERS[part]}", data)
        return list(values if part is self.dtype else map(complex, values[::2], values[1::2]))

    def item(self) -> Scalar:
        """The one element, as a Python number."""
        if self.size != 1:
            raise ValueError(f"an array of shape {self.shape} is not one value")
        value: Scalar = self._elements()[0]
        return value

    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers."""
        items = self._elements()
        for axis in reversed(range(self.ndim)):
            length, rows = self.shape[axis], math.prod(self.shape[:axis])
            items = [items[row * length : (row + 1) * length] for row in range(rows)]
        return items[0]

    def tobytes(self) -> bytes:
        """The elements in row-major order."""
        return bytes(self._bytes())

    def astype(self, dtype: DType, /, *, copy: bool = True) -> "Array":
        """`plait.astype` of this array."""
        return plait.astype(self, dtype, copy=copy)

    def reshape(self, shape: Shape, /, *sizes: int) -> "Array":
        """`plait.reshape` of this array. The sizes may be separate arguments."""
        return _core.reshape(self, (cast(int, shape), *sizes) if sizes else shape)

    def to_device(self, device: Device | str, /, *, stream: None = None) -> "Array":
        """The same values on `device`."""
        if stream is not None:
            raise ValueError("Plait copies on its own streams, so `stream` must be None")
        return self if resolve(device) is self._device else _core.to_device(self, device)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(f"version {api_version!r} of the array API is not supported")
        return plait

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return plait._conversion.to_numpy(self, dtype, copy)

    def __dlpack__(
        self,
        /,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return plait._dlpack.export(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return plait._dlpack.dlpack_device(self.device)

    def __copy__(self) -> "Array":
        return _core.copy(self)

    def __deepcopy__(self, memo: Any) -> "Array":
        return _core.copy(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return plait._conversion.from_bytes, (self._bytes(), self.dtype, self.shape, self.device)

    def __repr__(self) -> str:
        return plait._printing.represent(self)

    def __str__(self) -> str:
        return plait._printing.array2string(self)

    def __format__(self, specification: str) -> str:
        return format(self._scalar(), specification) if specification else str(self)


_USUAL_OPERANDS = (Array, float, int, complex)
