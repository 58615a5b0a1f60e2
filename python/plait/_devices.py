"""Finding, choosing and measuring devices."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, SupportsIndex, TypeAlias

from plait import _core
from plait._typing import choose, name_set

_KINDS = ("cpu", "discrete gpu", "integrated gpu", "software gpu", "group")
_FEATURES = {name: 1 << bit for bit in range(64) if (name := _core.feature_name(1 << bit))}


@dataclass(frozen=True)
class DeviceInfo:
    """What a device is. `selector` opens it, and `features` are those that it has natively."""

    selector: str
    name: str
    vendor: str
    kind: str
    features: frozenset[str]
    memory_bytes: int
    max_tensor_bytes: int


@dataclass(frozen=True)
class BackendInfo:
    """A back end. If it has no devices, `reason` says why, and `remedy` what would help."""

    name: str
    device_count: int
    reason: str
    remedy: str


@dataclass(frozen=True)
class DeviceStats:
    """Counts since a device was opened, as plait_device_stats describes them."""

    bytes_in_use: int
    peak_bytes_in_use: int
    bytes_reserved: int
    allocations: int
    kernel_launches: int
    kernels_built: int
    kernels_from_disk: int
    replays: int
    texture_fills: int
    bytes_received: int


@dataclass(frozen=True)
class KernelInfo:
    """A kernel that a device has built. Its launches are timed while profiling is on."""

    name: str
    source: str
    launches: int
    timed_launches: int
    timed_seconds: float


def _info(fields: tuple[str, str, str, int, int, int, int]) -> DeviceInfo:
    selector, name, vendor, kind, bits, memory, largest = fields
    features = frozenset(feature for feature, bit in _FEATURES.items() if bits & bit)
    return DeviceInfo(selector, name, vendor, _KINDS[kind], features, memory, largest)


class Device:
    """An open device: `Device("cuda:0")`. There is one object for each, which stays open.

    The options are those of plait_device_options, and each set of them is a device of its own.
    Selectors joined by "+" open a group: see `device_group`.
    """

    __slots__ = ("_handle", "_options", "info", "members")
    _handle: int
    _options: dict[str, bool]
    info: DeviceInfo
    members: "tuple[Device, ...]"  # Empty unless this is a group.

    def __new__(
        cls,
        selector: "str | Device" = "auto",
        *,
        no_vendor_libraries: bool = False,
        no_fusion: bool = False,
        portable_floor: bool = False,
        deterministic: bool = False,
        allow_tf32: bool = False,
    ) -> "Device":
        options = {
            "no_vendor_libraries": no_vendor_libraries,
            "no_fusion": no_fusion,
            "portable_floor": portable_floor,
            "deterministic": deterministic,
            "allow_tf32": allow_tf32,
        }
        if isinstance(selector, Device) and selector.members:
            return device_group(Device(member, **options) for member in selector.members)
        handle = _core.device_open(str(selector), *options.values())
        return device_object(handle, {name: True for name, is_set in options.items() if is_set})

    def __str__(self) -> str:
        return self.info.selector

    def __repr__(self) -> str:
        if self.members:
            return f"plait.device_group({list(self.members)})"
        options = "".join(f", {name}=True" for name in self._options)
        return f"plait.Device({self.info.selector!r}{options})"

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        return (device_group, (self.members,)) if self.members else super().__reduce_ex__(protocol)

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, bool]]:
        return (self.info.selector,), self._options

    def __getstate__(self) -> None:
        return None

    def __deepcopy__(self, memo: Any) -> "Device":
        return self

    @property
    def backend(self) -> str:
        """Such as "cpu" or "vulkan", or else "group"."""
        return "group" if self.members else self.info.selector.partition(":")[0]

    def bandwidths(self) -> tuple[float, ...]:
        """The speed of each member's memory in bytes a second. A device is timed only once."""
        return tuple(memoryview(_core.group_bandwidths(self)).cast("d")[: len(self.members)])

    def sync(self) -> None:
        """Waits for the work that has been started. `plait.eval` starts work."""
        _core.device_sync(self)

    def stats(self) -> DeviceStats:
        """Counts of memory and kernels since the device was opened."""
        return DeviceStats(*_core.device_measure(self))

    def trim(self) -> None:
        """Waits, then returns pooled memory to the driver."""
        _core.device_trim(self)

    def limit_memory(self, size: int | None) -> None:
        """Caps the bytes taken from the driver, or lifts the cap."""
        _core.device_limit_memory(self, size or 0)

    def profile(self, enabled: bool = True) -> None:
        """Starts or stops timing each kernel."""
        _core.device_profile(self, enabled)

    def kernels(self) -> list[KernelInfo]:
        """The kernels that the device has built, with their launches and times."""
        count = self.stats().kernels_built
        return [KernelInfo(*_core.device_kernel(self, index)) for index in range(count)]


DeviceLike: TypeAlias = Device | str | None

_lock = threading.RLock()
_open: list[Device] = []
_by_selector: dict[str, Device] = {}
_chosen: ContextVar[Device | None] = ContextVar("plait.device", default=None)
_default: Device | None = None


def device_object(handle: int, options: dict[str, bool] | None = None) -> Device:
    """The one object for the device of `handle`, which this takes over."""
    with _lock:
        for device in _open:
            if _core.device_equal(device._handle, handle):
                _core.device_close(handle)
                return device
        device = object.__new__(Device)
        device._handle, device._options = handle, options or {}
        device.info = _info(_core.device_describe(handle))
        places = range(_core.group_size(device))
        device.members = tuple(
            device_object(_core.group_member(device, place), options) for place in places
        )
        _open.append(device)
        return device


def chosen_default() -> Device | None:
    return _chosen.get() or _default


def resolve(device: DeviceLike) -> Device:
    if isinstance(device, Device):
        return device
    if device is None:
        return chosen_default() or resolve("auto")
    if not isinstance(device, str):
        raise TypeError(f"a device is a plait.Device or a selector such as 'cpu', not {device!r}")
    if device not in _by_selector:
        _by_selector[device] = Device(device)
    return _by_selector[device]


def device_handle(device: DeviceLike) -> int:
    return resolve(device)._handle


def device_group(devices: Iterable[Device | str], /) -> Device:
    """A device made of up to 16 others, whose arrays are split over them or replicated on each.

    One may appear several times. The same devices in the same order give the same group.
    """
    if isinstance(devices, str):
        raise TypeError(f"expected several devices: for one selector, use Device({devices!r})")
    return device_object(_core.device_group([device_handle(each) for each in devices]))


def get_default_device() -> Device:
    """Where arrays are made when no device is given. At first it is `Device("auto")`."""
    return resolve(None)


def set_default_device(device: DeviceLike) -> None:
    """Sets the default device of the process. None goes back to "auto"."""
    global _default
    _default = None if device is None else resolve(device)


@contextmanager
def default_device(device: Device | str) -> Iterator[Device]:
    """Sets the default device within a `with` block, for this thread or task alone."""
    token = _chosen.set(resolve(device))
    try:
        yield resolve(None)
    finally:
        _chosen.reset(token)


def devices() -> list[DeviceInfo]:
    """Describes every device of this machine, without opening any."""
    return [_info(fields) for fields in _core.devices()]


def backends() -> list[BackendInfo]:
    """Describes every back end, and says why any is absent."""
    return [BackendInfo(*fields) for fields in _core.backends()]


def find_device(
    *,
    backend: str | None = None,
    name: str | None = None,
    kinds: Iterable[str] = (),
    features: Iterable[str] = (),
    min_memory_bytes: int = 0,
) -> Device:
    """Opens the best device that fits. `name` is part of its name or vendor."""
    kind_bits = {kind: 1 << place for place, kind in enumerate(_KINDS)}
    wanted_kinds = sum(choose("a kind", kind, kind_bits) for kind in name_set(kinds))
    wanted_features = sum(choose("a feature", each, _FEATURES) for each in name_set(features))
    handle = _core.device_find(backend, name, wanted_kinds, wanted_features, min_memory_bytes)
    return device_object(handle)


def sync(device: DeviceLike = None) -> None:
    """Waits for the work that has been started on `device`, or on every open one."""
    for each in list(_open) if device is None else [resolve(device)]:
        each.sync()


def save_profile(path: str | os.PathLike[str], *devices: Device | str) -> None:
    """Writes what `Device.profile` timed as a Chrome trace: of `devices`, or of all open ones."""
    chosen = devices or [device for device in _open if not device.members]
    _core.save_profile([device_handle(each) for each in chosen], os.fsencode(path))
