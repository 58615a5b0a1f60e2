"""Working beside code that uses a GPU API directly. Its objects are passed as integers.

The rules are those of <plait/native.h>. For other array libraries, DLPack is simpler.
"""

import ctypes
import weakref
from collections.abc import Sequence
from typing import NamedTuple

from plait import _core
from plait._array import Array
from plait._devices import Device, DeviceLike, device_object
from plait._dlpack import row_major
from plait._dtypes import DType
from plait._manipulation import integers
from plait._typing import Shape

__all__ = [
    "Buffer", "Queue", "buffer_of", "device_from_queue", "from_buffer", "host_allocate", "queue_of",
]  # fmt: skip


class Queue(NamedTuple):
    """The API objects behind a device. Those that an API lacks are 0."""

    instance: int = 0
    adapter: int = 0
    context: int = 0
    queue: int = 0
    queue_family: int = 0


class Buffer(NamedTuple):
    """A range of device memory, which stays valid while `owner` lives."""

    handle: int
    offset: int
    bytes: int
    owner: object = None


def queue_of(device: DeviceLike = None, /) -> Queue:
    """Submits what is queued, and lends the device's objects."""
    return Queue(*_core.device_to_native(device))


def device_from_queue(backend: str, queue: Queue, /) -> Device:
    """A new device that works on your queue, whose objects must last as long as the process."""
    return device_object(_core.device_from_native(backend, *queue))


def buffer_of(x: Array, /) -> Buffer:
    """Evaluates `x` in row-major order, and describes its memory, which is for reading only."""
    holder, handle, offset, size = _core.to_native(x)
    return Buffer(handle, offset, size, holder)


def from_buffer(
    buffer: Buffer,
    dtype: DType,
    shape: Shape,
    /,
    *,
    strides: Sequence[int] | None = None,
    first: int = 0,
    device: DeviceLike = None,
) -> Array:
    """An array over your memory. It holds `buffer.owner` for as long as it is in use.

    `strides`, which are row-major by default, and the place of the `first` element count elements.
    """
    strides = row_major(integers(shape)) if strides is None else strides
    return _core.from_native(device, dtype, shape, *buffer, strides, first)


def host_allocate(size: int, /, *, device: DeviceLike = None) -> tuple[memoryview, Buffer]:
    """Pinned or unified host memory: its bytes, and a buffer for `from_buffer`.

    It is freed when both, and any array over it, have gone.
    """
    pointer, handle, offset, rounded = _core.host_allocate(device, size)
    block = (ctypes.c_ubyte * size).from_address(pointer)
    weakref.finalize(block, _core.host_free, pointer).atexit = False
    return memoryview(block).cast("B"), Buffer(handle, offset, rounded, block)
