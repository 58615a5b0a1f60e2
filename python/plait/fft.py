"""Fourier and cosine transforms of any length."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from plait import _core
from plait._array import Array
from plait._devices import DeviceLike
from plait._dtypes import DType, float32
from plait._manipulation import integers
from plait._typing import Axes, choose

__all__ = [
    "dct", "dctn", "fft", "fft2", "fftconvolve", "fftfreq", "fftn", "fftshift", "hfft", "hfftn",
    "idct", "idctn", "ifft", "ifft2", "ifftn", "ifftshift", "ihfft", "ihfftn", "irfft", "irfft2",
    "irfftn", "next_fast_len", "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip

Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None
_NORMS = {"backward": 0, "ortho": 1, "forward": 2, None: 0}
_MODES = {"full": 0, "same": 1, "valid": 2}


def _one(length: int | None, axis: int, norm: Norm) -> tuple[Axes, Sequence[int], int]:
    if length is not None and length < 1:
        raise ValueError(f"a transform cannot have {length} points")
    return (axis,), () if length is None else (length,), choose("norm", norm, _NORMS)


def _several(
    lengths: Sequence[int] | None, axes: Axes, norm: Norm
) -> tuple[Axes, Sequence[int], int]:
    if lengths is not None:
        lengths = integers(lengths)
        axes = range(-len(lengths), 0) if axes is None else integers(axes)
        if len(lengths) != len(axes):
            raise ValueError(f"there are {len(lengths)} lengths for {len(axes)} axes")
    return axes, lengths or (), choose("norm", norm, _NORMS)


def _to_real(
    x: Array, lengths: Sequence[int] | None, axes: Axes, norm: Norm
) -> tuple[Axes, Sequence[int], int]:
    """As in NumPy, a last length of -1 is the size of the axis, which is not its default."""
    axes, lengths, number = _several(lengths, axes, norm)
    if lengths and lengths[-1] == -1 and -x.ndim <= (axis := integers(axes or ())[-1]) < x.ndim:
        lengths = (*lengths[:-1], x.shape[axis])
    return axes, lengths, number


def fft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The discrete Fourier transform."""
    return _core.fft(x, *_one(n, axis, norm))


def ifft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The inverse of `fft`."""
    return _core.ifft(x, *_one(n, axis, norm))


def rfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The first n // 2 + 1 frequencies of a real signal."""
    return _core.rfft(x, *_one(n, axis, norm))


def irfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The inverse of `rfft`."""
    return _core.irfft(x, *_one(n, axis, norm))


def hfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The real transform of a signal with Hermitian symmetry, given by its first half."""
    return _core.hfft(x, *_one(n, axis, norm))


def ihfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The inverse of `hfft`."""
    return _core.ihfft(x, *_one(n, axis, norm))


def fftn(
    x: Array,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Array:
    """`fft` along several axes, or all."""
    return _core.fft(x, *_several(s, axes, norm))


def ifftn(
    x: Array,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Array:
    """`ifft` along several axes, or all."""
    return _core.ifft(x, *_several(s, axes, norm))


def rfftn(
    x: Array,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Array:
    """`rfft` along several axes, or all."""
    return _core.rfft(x, *_several(s, axes, norm))


def irfftn(
    x: Array,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Array:
    """`irfft` along several axes, or all."""
    return _core.irfft(x, *_to_real(x, s, axes, norm))


def hfftn(
    x: Array,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Array:
    """`hfft` along several axes, or all."""
    return _core.hfft(x, *_to_real(x, s, axes, norm))


def ihfftn(
    x: Array,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Array:
    """`ihfft` along several axes, or all."""
    return _core.ihfft(x, *_several(s, axes, norm))


def fft2(
    x: Array,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] = (-2, -1),
    norm: Norm = "backward",
) -> Array:
    """`fft` along two axes."""
    return fftn(x, s=s, axes=axes, norm=norm)


def ifft2(
    x: Array,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] = (-2, -1),
    norm: Norm = "backward",
) -> Array:
    """`ifft` along two axes."""
    return ifftn(x, s=s, axes=axes, norm=norm)


def rfft2(
    x: Array,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] = (-2, -1),
    norm: Norm = "backward",
) -> Array:
    """`rfft` along two axes."""
    return rfftn(x, s=s, axes=axes, norm=norm)


def irfft2(
    x: Array,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] = (-2, -1),
    norm: Norm = "backward",
) -> Array:
    """`irfft` along two axes."""
    return irfftn(x, s=s, axes=axes, norm=norm)


def dct(
    x: Array, /, type: int = 2, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Array:
    """The discrete cosine transform of `type` 1 to 4, as SciPy defines it."""
    return _core.dct(x, *_one(n, axis, norm), type)


def dctn(
    x: Array,
    /,
    type: int = 2,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Array:
    """`dct` along several axes, or all."""
    return _core.dct(x, *_several(s, axes, norm), type)


def idct(
    x: Array, /, type: int = 2, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Array:
    """The inverse of `dct` of that `type`."""
    return _core.idct(x, *_one(n, axis, norm), type)


def idctn(
    x: Array,
    /,
    type: int = 2,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Array:
    """`idct` along several axes, or all."""
    return _core.idct(x, *_several(s, axes, norm), type)


def fftfreq(
    n: int, /, *, d: float = 1.0, dtype: DType | None = None, device: DeviceLike = None
) -> Array:
    """The frequency of each result of `fft`, for `n` samples that are `d` apart."""
    return _core.fftfreq(device, dtype or float32, n, d)


def rfftfreq(
    n: int, /, *, d: float = 1.0, dtype: DType | None = None, device: DeviceLike = None
) -> Array:
    """The frequency of each result of `rfft`, for `n` samples that are `d` apart."""
    return _core.rfftfreq(device, dtype or float32, n, d)


def fftshift(x: Array, /, *, axes: Axes = None) -> Array:
    """Moves frequency 0 to the middle."""
    return _core.fftshift(x, axes)


def ifftshift(x: Array, /, *, axes: Axes = None) -> Array:
    """The inverse of `fftshift`."""
    return _core.ifftshift(x, axes)


def fftconvolve(
    in1: Array, in2: Array, /, mode: Literal["full", "same", "valid"] = "full", axes: Axes = None
) -> Array:
    """The linear convolution of two arrays of one rank. The other axes broadcast."""
    return _core.fft_convolve(in1, in2, axes, choose("mode", mode, _MODES))


def next_fast_len(target: int, /) -> int:
    """The least length from `target` up that transforms fast."""
    length = _core.fft_fast_length(target)
    if length < 0:
        raise ValueError(f"a length must be from 1 to 2**62, not {target}")
    return length
