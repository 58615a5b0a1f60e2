"""Sampling, resizing, warping, blurring and colour, and PNG and JPEG files.

An image has shape (batch..., sizes..., channels), with 1 to 3 spatial sizes. Coordinates, sizes and
the like are in the order of those axes: (row, column), and not (x, y). `plait.flip` flips an image.
"""

from collections.abc import Sequence
from numbers import Real
from typing import Literal, TypeAlias, TypeVar, cast

from plait import _core
from plait._array import Array
from plait._files import load_image as load
from plait._files import save_image as save
from plait._typing import Operand, Shape, choose_literal

__all__ = [
    "affine_grid",
    "box_blur",
    "convert_color",
    "crop",
    "gaussian_blur",
    "load",
    "resize",
    "sample",
    "sample_each",
    "save",
    "spline_filter",
    "warp_affine",
]

# Each lists its choices in the order of the C API's numbers.
Filter: TypeAlias = Literal["linear", "nearest", "cubic"]
ResizeFilter: TypeAlias = Literal["linear", "nearest", "cubic", "lanczos", "box"]
Address: TypeAlias = Literal["clamp", "repeat", "mirror", "border"]
ColorSpace: TypeAlias = Literal[
    "rgb", "rgba", "bgr", "bgra", "gray", "gray_alpha", "hsv", "ycbcr", "linear_rgb", "linear_rgba"
]

Number = TypeVar("Number", int, float)


def _sampler(filter: Filter, address: Address) -> tuple[int, int]:
    return choose_literal("filter", filter, Filter), choose_literal("address", address, Address)


def _for_each_axis(given: Number | Sequence[Number]) -> tuple[Number, ...]:
    """One number is for an image of two axes."""
    values = (given, given) if isinstance(given, Real) else given
    return tuple(cast("Sequence[Number]", values))


def sample(
    image: Operand,
    coordinates: Operand,
    /,
    *,
    filter: Filter = "linear",
    address: Address = "clamp",
    border: float = 0.0,
    normalized: bool = False,
    texture_hardware: bool = False,
) -> Array:
    """The image's values at coordinates of shape (batch..., points..., spatial axes).

    The result has shape (batch..., points..., channels), and is float32 unless an argument is
    float64. The centre of pixel i is at i, or at (i + 0.5) / size if `normalized`. The cubic filter
    is the B-spline, which passes through the pixels only of what `spline_filter` gives.
    """
    options = *_sampler(filter, address), normalized, texture_hardware, border
    return _core.sample(image, coordinates, *options)


def sample_each(
    images: Sequence[Array],
    coordinates: Array,
    /,
    *,
    filter: Filter = "linear",
    address: Address = "clamp",
    border: float = 0.0,
    normalized: bool = False,
    texture_hardware: bool = False,
) -> Array:
    """`sample` of a different image on each member of a group, at its part of the coordinates."""
    options = *_sampler(filter, address), normalized, texture_hardware, border
    return _core.sample_each(images, coordinates, *options)


def spline_filter(
    image: Operand, /, *, spatial_rank: int = 2, address: Address = "clamp", border: float = 0.0
) -> Array:
    """Coefficients whose cubic samples, with the same address and border, interpolate the image."""
    return _core.spline_filter(
        image, spatial_rank, choose_literal("address", address, Address), border
    )


def affine_grid(matrix: Operand, sizes: Shape, /, *, normalized: bool = False) -> Array:
    """The coordinates matrix @ (p, 1) for each pixel p. `matrix` has shape (batch..., n, n + 1)."""
    return _core.affine_grid(matrix, sizes, normalized)


def warp_affine(
    image: Operand,
    matrix: Operand,
    sizes: Shape,
    /,
    *,
    filter: Filter = "linear",
    address: Address = "clamp",
    border: float = 0.0,
    normalized: bool = False,
    texture_hardware: bool = False,
) -> Array:
    """`sample` at `affine_grid`, in the image's dtype: `matrix` maps the result into the image."""
    options = *_sampler(filter, address), normalized, texture_hardware, border
    return _core.warp_affine(image, matrix, sizes, *options)


def resize(
    image: Operand, sizes: Shape, /, *, filter: ResizeFilter = "linear", antialias: bool = True
) -> Array:
    """The image stretched to the spatial `sizes`, with Pillow's filters."""
    return _core.resize(image, sizes, choose_literal("filter", filter, ResizeFilter), not antialias)


def crop(image: Operand, start: Shape, sizes: Shape, /) -> Array:
    """A view of the spatial `sizes` from the pixel `start`, which must lie within the image."""
    return _core.crop(image, start, sizes)


def gaussian_blur(
    image: Operand,
    sigma: float | Sequence[float],
    /,
    *,
    address: Address = "clamp",
    border: float = 0.0,
    truncate: float = 4.0,
) -> Array:
    """`sigma` is in pixels: one for each spatial axis, or a number for an image of two."""
    sigmas = _for_each_axis(sigma)
    if not truncate > 0:
        raise ValueError(f"truncate must be positive, not {truncate}")
    first, second, third, *_ = *sigmas, 0.0, 0.0, 0.0
    mode = choose_literal("address", address, Address)
    return _core.gaussian_blur(image, first, second, third, len(sigmas), mode, border, truncate)


def box_blur(
    image: Operand, window: Shape, /, *, address: Address = "clamp", border: float = 0.0
) -> Array:
    """The mean of a window: a size for each spatial axis, or a number for an image of two."""
    mode = choose_literal("address", address, Address)
    return _core.box_blur(image, _for_each_axis(window), mode, border)


def convert_color(image: Operand, source: ColorSpace, target: ColorSpace, /) -> Array:
    """Converts the last axis. Channels run from 0 to 1 in floats, and fill uint8 or uint16."""
    spaces = (
        choose_literal("source", source, ColorSpace),
        choose_literal("target", target, ColorSpace),
    )
    return _core.convert_color(image, *spaces)
