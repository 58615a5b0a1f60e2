"""What the array API standard lets a program ask of the library."""

from plait import _devices, _dtypes
from plait._conversion import MAX_RANK
from plait._devices import Device, DeviceLike
from plait._dtypes import DType


class NamespaceInfo:
    """Describes the library's abilities, devices and dtypes."""

    def capabilities(self) -> dict[str, bool | int]:
        """What the standard lets a library leave out, and the most axes."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> Device:
        """Where arrays are made when no device is given."""
        return _devices.resolve(None)

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, DType]:
        """The dtype that each kind of Python number becomes, on every device."""
        return {
            "real floating": _dtypes.float32,
            "complex floating": _dtypes.complex64,
            "integral": _dtypes.int64,
            "indexing": _dtypes.int64,
        }

    def dtypes(
        self, *, device: DeviceLike = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """The standard's dtypes that the device has. Every device has float16 and bfloat16 too."""
        has_doubles = "f64" in _devices.resolve(device).info.features
        left_out = _dtypes.HALVES if has_doubles else _dtypes.HALVES + _dtypes.DOUBLES
        return {
            dtype.name: dtype
            for dtype in _dtypes.ALL
            if dtype not in left_out and (kind is None or _dtypes.isdtype(dtype, kind))
        }

    def devices(self) -> tuple[Device, ...]:
        """Opens every device. `plait.devices` describes them without that."""
        return tuple(_devices.resolve(info.selector) for info in _devices.devices())


def __array_namespace_info__() -> NamespaceInfo:
    """An object that describes the library's abilities, devices and dtypes."""
    return NamespaceInfo()
