"""Sharing memory with other array libraries."""

import math
import sys
from collections.abc import Sequence
from typing import Any

from plait import _core, _cuda, _dtypes
from plait._array import Array
from plait._devices import Device, DeviceLike, resolve
from plait._dtypes import DType

_CPU, _CUDA, _CUDA_HOST, _OTHER, _CUDA_MANAGED = 1, 2, 3, 12, 13
_DEVICE_TYPES = {"cpu": _CPU, "cuda": _CUDA, "opencl": 4, "vulkan": 7, "webgpu": 15}
_READ_ONLY, _IS_COPIED = 1, 2
_NO_ORDERING = -1
_ALIGNMENT = 16

_KIND_CODES = {
    "signed integer": 0,
    "unsigned integer": 1,
    "real floating": 2,
    "complex floating": 5,
    "bool": 6,
}
_TYPES = {
    dtype: (4 if dtype is _dtypes.bfloat16 else _KIND_CODES[dtype._kind], 8 * dtype.itemsize)
    for dtype in _dtypes.ALL
}
_DTYPES = {(*layout, 1): dtype for dtype, layout in _TYPES.items()}


def dlpack_device(device: Device) -> tuple[int, int]:
    if device.members:
        return _OTHER, 0
    return _DEVICE_TYPES[device.backend], int(device.info.selector.partition(":")[2] or 0)


def _selector(device_type: int, device_id: int) -> str | None:
    """The device that can use such memory where it lies."""
    if device_type in (_CPU, _CUDA_HOST):
        return "cpu"
    return f"cuda:{device_id}" if device_type in (_CUDA, _CUDA_MANAGED) else None


class _CudaExport:
    """Holds memory until the consumer's kernels, which may outlast its tensor, have finished."""

    def __init__(self, holder: Array) -> None:
        self.holder = holder

    def __del__(self) -> None:
        if not sys.is_finalizing():
            _cuda.wait_for_every_stream(self.holder.device)


def export(
    x: Array,
    stream: int | None,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> Any:
    own = dlpack_device(x.device)
    wanted = own if dl_device is None else (int(dl_device[0]), int(dl_device[1]))
    selector = _selector(*wanted) if wanted[0] in (_CPU, _CUDA) else None
    if selector is None:
        raise BufferError(f"only cpu and cuda memory is shared: ask for a copy of {x.device} there")
    if wanted[0] == _CPU and stream is not None:
        raise ValueError("`stream` must be None for the CPU")
    if stream is not None and (stream == 0 or stream < _NO_ORDERING):
        raise ValueError(f"{stream} is not a stream: the legacy default stream is 1")
    if wanted != own and copy is False:
        raise BufferError(f"moving from {x.device} to {selector} needs a copy")
    if wanted != own or x._device is None:
        x = _core.to_device(x, selector)
    elif copy:
        x = _core.copy(x)

    holder, handle, offset, _ = _core.to_native(x)
    owner: object = holder
    if wanted[0] == _CUDA:
        owner = _CudaExport(holder)
        if stream != _NO_ORDERING:
            _cuda.make_wait(stream or _cuda.LEGACY_STREAM, x.device)
    is_versioned = max_version is not None and max_version[0] >= 1
    flags = _IS_COPIED if copy or wanted != own else _READ_ONLY
    return _core.dlpack_give(
        owner, handle + offset, x.shape, *wanted, *_TYPES[x.dtype], is_versioned, flags
    )


def _request(x: Any, home: Device | None, copy: bool | None) -> object:
    """Asks for a capsule: of the memory where it lies, or without a home, of a copy on the CPU."""
    if home is None:
        return x.__dlpack__(max_version=(1, 0), dl_device=(_CPU, 0), copy=copy)
    stream = _cuda.stream_of(home) if home.backend == "cuda" else None
    try:
        return x.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        return x.__dlpack__(stream=stream)


def row_major(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _wrap(
    device: Device, dtype: DType, address: int, shape: list[int], strides: list[int], owner: object
) -> Array:
    """A view of the memory, within a range that starts at an aligned address."""
    reaches = [
        (size - 1) * stride * dtype.itemsize for size, stride in zip(shape, strides, strict=True)
    ]
    start = (address + sum(reach for reach in reaches if reach < 0)) // _ALIGNMENT * _ALIGNMENT
    end = address + sum(reach for reach in reaches if reach > 0) + dtype.itemsize
    size, first = -((start - end) // 4) * 4, (address - start) // dtype.itemsize
    return _core.from_native(device, dtype, shape, start, 0, size, owner, strides, first)


def _consume(capsule: object, home: Device | None, may_copy: bool) -> Array:
    owner, address, place, layout, shape, strides, _ = _core.dlpack_take(capsule)
    selector = _selector(*place)
    if selector is None or (home is not None and _selector(*dlpack_device(home)) != selector):
        raise BufferError(f"Plait cannot use memory of DLPack device {place}")
    if layout not in _DTYPES:
        raise BufferError(f"no dtype has the DLPack code, bits and lanes {layout}")
    device, dtype = home or resolve(selector), _DTYPES[layout]
    if min(shape, default=1) <= 0:
        return _core.zeros(device, dtype, shape)
    strides = row_major(shape) if strides is None else strides
    if address % dtype.itemsize == 0:
        return _wrap(device, dtype, address, shape, strides, owner)
    if not may_copy:
        raise BufferError("memory that is not aligned to the size of its elements needs a copy")
    byte_strides = [*(stride * dtype.itemsize for stride in strides), 1]
    data = _wrap(device, _dtypes.uint8, address, [*shape, dtype.itemsize], byte_strides, owner)
    return _core.from_buffer(device, dtype, shape, data._bytes(), 0)


def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> Array:
    """An array over another library's memory, on the CPU or CUDA.

    Plait never writes to that memory, and each operation sees what it holds at the time.
    """
    target = None if device is None else resolve(device)
    if isinstance(x, Array):
        shared = _core.alias(x)
    else:
        selector = _selector(*x.__dlpack_device__())
        if selector is None and target is None:
            raise BufferError("only cpu and cuda memory is shared: give `device` for a copy")
        if target is not None and _selector(*dlpack_device(target)) == selector:
            home = target if selector else None
        else:
            home = resolve(selector) if selector else None
        shared = _consume(_request(x, home, copy), home, copy is not False)
    if target is None or target is shared._device:
        return _core.copy(shared) if copy else shared
    if copy is False:
        raise BufferError(f"moving from {shared.device} to {target} needs a copy")
    return _core.to_device(shared, target)
