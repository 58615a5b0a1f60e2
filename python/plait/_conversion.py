"""Arrays from Python's scalars, sequences and buffers, and to NumPy."""

import array
import importlib
import itertools
import sys
from typing import Any

from plait import _core, _dlpack, _dtypes
from plait._array import LETTERS, Array
from plait._devices import DeviceLike, resolve
from plait._dtypes import DType
from plait._typing import Shape

MAX_RANK = 16

_SEQUENCES = (list, tuple, range)
_NUMBERS = (bool, int, float, complex)
_BUFFER_KINDS = {
    "?": "bool",
    **dict.fromkeys("bhilqn", "signed integer"),
    **dict.fromkeys("BHILQN", "unsigned integer"),
    **dict.fromkeys("efd", "real floating"),
    **dict.fromkeys(("Zf", "Zd", "F", "D"), "complex floating"),
}
_BY_LAYOUT: dict[tuple[str | None, int], DType] = {
    (dtype._kind, dtype.itemsize): dtype for dtype in _dtypes.ALL if dtype is not _dtypes.bfloat16
}
_DOUBLE_OF = {_dtypes.float32: _dtypes.float64, _dtypes.complex64: _dtypes.complex128}
_FOREIGN_ORDER = (">", "!") if sys.byteorder == "little" else ("<",)


def asarray(
    obj: object,
    /,
    *,
    dtype: DType | None = None,
    device: DeviceLike = None,
    copy: bool | None = None,
) -> Array:
    """An array of a number, nested sequences, a buffer or another library's array.

    Foreign memory is copied, unless `copy` is False: then it is shared, as by `from_dlpack`.
    """
    dtype = None if dtype is None else _dtypes.find(dtype)
    if isinstance(obj, Array):
        return _from_array(obj, dtype, device, copy)
    if copy is False:
        if hasattr(obj, "__dlpack__"):
            return _from_array(_share(obj, device), dtype, device, copy)
        raise ValueError(f"an array of a {type(obj).__name__} needs a copy")
    default = _dtypes.of_scalar_type(type(obj))
    if default and not hasattr(obj, "dtype"):
        return _core.full(device, dtype or default, (), obj)  # type: ignore[arg-type]
    if isinstance(obj, _SEQUENCES):
        return _from_sequence(obj, dtype, device)
    return _from_foreign(obj, dtype, device)


def make_operand(value: object, peer: Array | None, beside: DType | None) -> Array:
    """What the extension calls for an argument that is not an array or a Python number."""
    device = None if peer is None else peer._device
    if isinstance(value, _SEQUENCES):
        return _from_sequence(value, None, device, keeps_doubles=beside in _dtypes.DOUBLES)
    return asarray(value, device=device)


def make_index(value: object, peer: Array | None, beside: DType | None) -> Array:
    try:
        index = make_operand(value, peer, None)
    except TypeError as error:
        raise IndexError(f"a {type(value).__name__} is not an index") from error
    if index.size == 0 and isinstance(value, _SEQUENCES):
        return _core.astype(index, _dtypes.int64)
    if _dtypes.kind_rank(index.dtype) > 1:
        raise IndexError(f"an index must be of integers or bools, not of {index.dtype.name}")
    return index


def from_bytes(data: object, dtype: DType, shape: Shape, device: DeviceLike) -> Array:
    return _core.from_buffer(device, dtype, shape, data, 0)


def _share(obj: Any, device: DeviceLike) -> Array:
    try:
        return _dlpack.from_dlpack(obj, device=device, copy=False)
    except BufferError as error:
        raise ValueError(str(error)) from error


def _from_array(x: Array, dtype: DType | None, device: DeviceLike, copy: bool | None) -> Array:
    if x._device is None:
        return _core.to_device(x, device) if dtype is None else _core.full(device, dtype, (), x)
    target = x.device if device is None else resolve(device)
    if target is x.device and (dtype is None or dtype is x.dtype):
        return _core.copy(x) if copy else x
    if copy is False:
        raise ValueError("a change of dtype or device needs a copy")
    if dtype is None or dtype is x.dtype:
        return _core.to_device(x, target)
    if dtype in _dtypes.DOUBLES:
        return _core.astype(_core.to_device(x, target), dtype)
    return _core.to_device(_core.astype(x, dtype), target)


def _place_for(own: DType, wanted: DType | None, device: DeviceLike) -> DeviceLike:
    """Doubles are narrowed on the CPU, since the device may not have them."""
    return "cpu" if own in _dtypes.DOUBLES and wanted and wanted not in _dtypes.DOUBLES else device


def _finish(x: Array, dtype: DType | None, device: DeviceLike) -> Array:
    return _from_array(x, dtype, resolve(device), None)


def _from_buffer(view: memoryview, dtype: DType | None, device: DeviceLike) -> Array:
    own = _BY_LAYOUT.get((_BUFFER_KINDS.get(view.format.lstrip("@=<>!")), view.itemsize))
    if own is None:
        raise TypeError(f"no dtype has the buffer format {view.format!r}")
    part = _dtypes.PARTS.get(own, own)
    swapped = part.itemsize if view.format.startswith(_FOREIGN_ORDER) else 0
    x = _core.from_buffer(_place_for(own, dtype, device), own, view.shape or (), view, swapped)
    return x if dtype is None or dtype is own else _finish(x, dtype, device)


def _from_foreign(obj: Any, dtype: DType | None, device: DeviceLike) -> Array:
    try:
        view = memoryview(obj)
    except (TypeError, ValueError, BufferError):
        return _from_bufferless(obj, dtype, device)
    with view:
        # A scalar that has no buffer format, such as NumPy's datetime64, offers its raw bytes.
        if view.ndim and getattr(obj, "shape", None) == ():
            return _from_bufferless(obj, dtype, device)
        return _from_buffer(view, dtype, device)


def _from_bufferless(obj: Any, dtype: DType | None, device: DeviceLike) -> Array:
    if hasattr(obj, "__array_interface__") and str(getattr(obj, "dtype", "")) == "bfloat16":
        bits = _from_foreign(obj.view("uint16"), None, device)
        return _finish(_core.bitcast(bits, _dtypes.bfloat16), dtype, device)
    try:
        if hasattr(obj, "__dlpack__"):
            return _from_array(_dlpack.from_dlpack(obj), dtype, device, True)
        view = memoryview(obj.__array__())
    except (AttributeError, ValueError, BufferError) as error:
        raise TypeError(f"a {type(obj).__name__} cannot become an array") from error
    return _from_buffer(view, dtype, device)


def _flatten(sequence: Any) -> tuple[list[int], list[Any], set[type]]:
    """The shape down to the first level that is not all sequences, its items, and their types."""
    shape: list[int] = []
    items, types = [sequence], {type(sequence)}
    while items and all(issubclass(each, _SEQUENCES) for each in types):
        lengths = set(map(len, items))
        if len(lengths) > 1:
            raise ValueError(f"the sequences along axis {len(shape)} differ in length")
        if len(shape) == MAX_RANK:
            raise ValueError(f"sequences may nest at most {MAX_RANK} deep")
        shape.append(lengths.pop())
        items = list(itertools.chain.from_iterable(items))
        types = set(map(type, items))
    return shape, items, types


def _from_sequence(
    sequence: Any, dtype: DType | None, device: DeviceLike, keeps_doubles: bool = False
) -> Array:
    shape, items, types = _flatten(sequence)
    if any(hasattr(each, "dtype") for each in types) and not any(
        isinstance(item, Array) or getattr(item, "shape", ()) for item in items
    ):
        # Other libraries' scalars and arrays of rank 0, which have a dtype of their own.
        examples = {(type(item), getattr(item, "dtype", None)): item for item in items}.values()
        dtype = dtype or _stack(list(examples), None, "cpu").dtype
        items = [item.item() if hasattr(item, "dtype") else item for item in items]
        types = set(map(type, items))
    defaults = [_dtypes.of_scalar_type(each) for each in types if not hasattr(each, "dtype")]
    known = [default for default in defaults if default]
    if len(known) < len(types):
        stacked = _stack(items, dtype, device)
        return _core.reshape(stacked, (*shape, *stacked.shape[1:]))
    own = max(known, key=_dtypes.kind_rank, default=dtype or _dtypes.float32)
    default = _DOUBLE_OF.get(own, own) if keeps_doubles else own
    return _from_numbers(items, shape, own, dtype or default, device)


def _stack(items: list[Any], dtype: DType | None, device: DeviceLike) -> Array:
    if device is None:
        device = next((item._device for item in items if isinstance(item, Array)), None)
    target = resolve(device)
    if dtype is None:
        # Python's numbers are weak, so they are not rounded before they meet a wider dtype.
        items = [x if type(x) in _NUMBERS else asarray(x, device=target) for x in items]
        dtype = _core.result_dtype(items)
    return _core.stack([asarray(item, dtype=dtype, device=target) for item in items], 0)


def _from_numbers(
    items: list[Any], shape: list[int], own: DType, dtype: DType, device: DeviceLike
) -> Array:
    if _dtypes.kind_rank(own) == 3 and dtype not in (*_dtypes.PARTS, _dtypes.bool):
        raise TypeError(f"complex numbers cannot become {dtype.name}")
    if dtype is _dtypes.bool:
        return from_bytes(bytes(map(bool, items)), dtype, shape, device)
    if dtype in _dtypes.HALVES:
        doubles = from_bytes(array.array("d", items), _dtypes.float64, shape, "cpu")
        return _finish(doubles, dtype, device)
    if dtype in _dtypes.PARTS:
        items = [part for item in items for part in (item.real, item.imag)]
    elif _dtypes.kind_rank(dtype) == 1 and own is _dtypes.float32:
        items = list(map(int, items))
    data = array.array(LETTERS[_dtypes.PARTS.get(dtype, dtype)], items)
    return from_bytes(data, dtype, shape, device)


def to_numpy(x: Array, dtype: Any, copy: bool | None) -> Any:
    """A new, writable array; or with `copy` False, a read-only one over the same memory."""
    numpy = importlib.import_module("numpy")
    if copy is False:
        if x.device.backend != "cpu":
            raise ValueError(f"an array on {x.device} needs a copy to become NumPy's")
        return numpy.asarray(numpy.from_dlpack(x), dtype=dtype, copy=False)
    if x.dtype is _dtypes.bfloat16 and "bfloat16" not in numpy.sctypeDict:
        if dtype is None:
            raise TypeError("NumPy has no bfloat16: convert to float32, or import ml_dtypes")
        x = _core.astype(x, _dtypes.float32)
    result = numpy.empty(x.shape, x.dtype.name)
    _core.read_into(x, result.reshape(-1).view("uint8"))
    return result if dtype is None else result.astype(dtype, copy=False)
