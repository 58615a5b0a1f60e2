"""Reading and writing npy, npz and safetensors files."""

import os
from collections.abc import Mapping
from typing import Any, Literal

from plait import _core
from plait._array import Array
from plait._conversion import asarray
from plait._devices import DeviceLike
from plait._typing import Operand, choose

_FORMATS = {None: 0, "npy": 1, "npz": 2, "npz-deflated": 3, "safetensors": 4}


def load(
    path: str | os.PathLike[str], /, *, device: DeviceLike = None, return_metadata: bool = False
) -> Any:
    """The array of an npy file, or a dict of those in an npz or safetensors file.

    With `return_metadata`, a pair of that and a dict of the file's notes.
    """
    kind, names, arrays, metadata = _core.load(device, os.fsencode(path))
    contents = arrays[0] if kind == _FORMATS["npy"] else dict(zip(names, arrays, strict=True))
    return (contents, metadata) if return_metadata else contents


def _array(x: Operand) -> Array:
    return x if isinstance(x, Array) and x._device else asarray(x, device="cpu")


def save(
    path: str | os.PathLike[str],
    arrays: Operand | Mapping[str, Operand],
    /,
    *,
    format: Literal["npy", "npz", "npz-deflated", "safetensors"] | None = None,
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Writes one array as npy, or a dict of them as npz or safetensors, whole or not at all.

    The format is the path's extension unless it is given. Only safetensors holds metadata.
    """
    named = arrays if isinstance(arrays, Mapping) else {"": arrays}
    notes = [text for note in (metadata or {}).items() for text in note]
    if not all(isinstance(text, str) for text in (*named, *notes)):
        raise TypeError("names and metadata must be strings")
    values = [_array(x) for x in named.values()]
    _core.save(os.fsencode(path), choose("format", format, _FORMATS), list(named), values, notes)
