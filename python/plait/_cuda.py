"""Ordering Plait's CUDA stream with those of other libraries, through the driver that it loaded."""

import ctypes
import functools
from collections.abc import Iterator
from contextlib import contextmanager

from plait import _core
from plait._devices import Device
from plait._errors import DeviceError

LEGACY_STREAM = 1
_EVENT_WITHOUT_TIMING = 2


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(name: str, *arguments: object) -> None:
    if result := getattr(_driver(), name)(*arguments):
        raise DeviceError(f"{name} failed with CUDA error {result}")


@contextmanager
def _current(context: int) -> Iterator[None]:
    _call("cuCtxPushCurrent_v2", ctypes.c_void_p(context))
    try:
        yield
    finally:
        _call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))


def stream_of(device: Device) -> int:
    return _core.device_to_native(device)[3] or LEGACY_STREAM


def make_wait(stream: int, device: Device) -> None:
    """Makes later work on `stream` wait for what the device has queued."""
    _, _, context, own, _ = _core.device_to_native(device)
    event = ctypes.c_void_p()
    with _current(context):
        _call("cuEventCreate", ctypes.byref(event), _EVENT_WITHOUT_TIMING)
        try:
            _call("cuEventRecord", event, ctypes.c_void_p(own))
            _call("cuStreamWaitEvent", ctypes.c_void_p(stream), event, 0)
        finally:
            _call("cuEventDestroy_v2", event)


def wait_for_every_stream(device: Device) -> None:
    with _current(_core.device_to_native(device)[2]):
        _call("cuCtxSynchronize")
