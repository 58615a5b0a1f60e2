"""The exception for each status of the C API."""

import errno
import os
import re


class AxisError(ValueError, IndexError):
    """An axis is out of range."""


class LinAlgError(ValueError):
    """A matrix is singular or indefinite, or a method did not converge."""


class DeviceError(RuntimeError):
    """There is no such device, its driver failed, or it was lost."""


class CommunicationError(RuntimeError):
    """Another process left, or was not reached in time."""


class KernelError(RuntimeError):
    """A kernel did not compile."""


class TraceError(RuntimeError):
    """A value was needed while a function was being compiled."""


class UnsupportedError(NotImplementedError):
    """The device lacks a feature, or a stated limit was passed."""


_SHAPE_STATUS, _FILE_STATUS = 2, 12
_BY_STATUS: dict[int, type[Exception]] = {
    1: ValueError,
    _SHAPE_STATUS: ValueError,
    3: TypeError,
    5: DeviceError,
    6: UnsupportedError,
    7: MemoryError,
    8: IndexError,
    9: DeviceError,
    10: KernelError,
    11: TraceError,
    _FILE_STATUS: OSError,
    13: LinAlgError,
    14: CommunicationError,
}
_BAD_AXIS = re.compile(r"axis .*out of range")


def make_error(status: int, message: bytes) -> Exception:
    text = message.decode(errors="replace")
    if status == _SHAPE_STATUS and _BAD_AXIS.search(text):
        return AxisError(text)
    if status == _FILE_STATUS:
        # The system's cause ends the message, and its number picks a class such as PermissionError.
        for number in errno.errorcode:
            if text.endswith(f": {os.strerror(number)}"):
                return OSError(number, text)
    return _BY_STATUS.get(status, RuntimeError)(text)
