"""Arrays as text."""

from plait import _core
from plait._array import Array
from plait._errors import TraceError

_options = {"precision": 8, "linewidth": 75, "threshold": 1000, "edgeitems": 3}


def set_printoptions(
    precision: int | None = None,
    threshold: int | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
) -> None:
    """Sets how arrays print. The names are NumPy's. Only `precision` and `threshold` may be 0."""
    given = zip(_options, (precision, linewidth, threshold, edgeitems), strict=True)
    changes = {name: value for name, value in given if value is not None}
    for name, value in changes.items():
        if value < (least := 0 if name in ("precision", "threshold") else 1):
            raise ValueError(f"{name} must be at least {least}, not {value}")
    _options.update(changes)


def get_printoptions() -> dict[str, int]:
    """The options of `set_printoptions`."""
    return dict(_options)


def _format(x: Array, indent: int, commas: bool) -> str:
    precision, line_width, threshold, edge_items = (n or _core.ZERO for n in _options.values())
    try:
        return _core.format(x, precision, line_width, threshold, edge_items, indent, commas)
    except TraceError:
        return f"<traced, of shape {x.shape}>"


def array2string(x: Array, /) -> str:
    """The elements as NumPy's `str` lays them out."""
    return _format(x, 0, False)


def represent(x: Array) -> str:
    is_shape_hidden = x.size > _options["threshold"] or (x.size == 0 and x.ndim > 1)
    shape = f", shape={x.shape}" if is_shape_hidden else ""
    device = "" if x._device is None else f", device='{x.device}'"
    return f"Array({_format(x, len('Array('), True)}{shape}, dtype={x.dtype.name}{device})"
