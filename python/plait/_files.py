"""Reading and writing npy, npz, safetensors, PNG and JPEG files."""

import os
from collections.abc import Mapping
from typing import Any, Literal

from plait import _core
from plait._array import Array
from plait._conversion import asarray
from plait._devices import DeviceLike
from plait._typing import Operand, choose

_FORMATS = {None: 0, "npy": 1, "npz": 2, "npz-deflated": 3, "safetensors": 4, "png": 5, "jpeg": 6}
_OF_ONE_ARRAY = {_FORMATS[name] for name in ("npy", "png", "jpeg")}


def load(
    path: str | os.PathLike[str], /, *, device: DeviceLike = None, return_metadata: bool = False
) -> Any:
    """The array of an npy, PNG or JPEG file, or a dict of those in an npz or safetensors file.

    With `return_metadata`, a pair of that and a dict of the file's notes.
    """
    kind, names, arrays, metadata = _core.load(device, os.fsencode(path))
    contents = arrays[0] if kind in _OF_ONE_ARRAY else dict(zip(names, arrays, strict=True))
    return (contents, metadata) if return_metadata else contents


def _array(x: Operand) -> Array:
    return x if isinstance(x, Array) and x._device else asarray(x, device="cpu")


def save(
    path: str | os.PathLike[str],
    arrays: Operand | Mapping[str, Operand],
    /,
    *,
    format: Literal["npy", "npz", "npz-deflated", "safetensors", "png", "jpeg"] | None = None,
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Writes one array as npy, PNG or JPEG, or a dict as npz or safetensors, whole or not at all.

    The format is the path's extension unless it is given. Only safetensors holds metadata.
    """
    named = arrays if isinstance(arrays, Mapping) else {"": arrays}
    notes = [text for note in (metadata or {}).items() for text in note]
    if not all(isinstance(text, str) for text in (*named, *notes)):
        raise TypeError("names and metadata must be strings")
    values = [_array(x) for x in named.values()]
    _core.save(os.fsencode(path), choose("format", format, _FORMATS), list(named), values, notes)


def load_image(
    path: str | os.PathLike[str],
    /,
    *,
    device: DeviceLike = None,
    channels: Literal[1, 2, 3, 4] | None = None,
    upright: bool = True,
) -> Array:
    """A PNG or JPEG file as uint8 or uint16 of shape (height, width, channels).

    `channels` converts it to grey, grey and alpha, RGB or RGBA. `upright` follows its EXIF tag.
    """
    return _core.load_image(device, os.fsencode(path), channels or 0, not upright)


def save_image(
    path: str | os.PathLike[str],
    image: Operand,
    /,
    *,
    format: Literal["png", "jpeg"] | None = None,
    quality: int = 90,
) -> None:
    """Writes uint8 as PNG or JPEG, or uint16 as PNG, whole or not at all. `quality` is JPEG's."""
    if not 1 <= quality <= 100:
        raise ValueError(f"the quality is from 1 to 100, not {quality}")
    _core.save_image(os.fsencode(path), _array(image), choose("format", format, _FORMATS), quality)
