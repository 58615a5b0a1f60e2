"""Convolution and pooling. An input is (batch, channels, sizes...), or has no batch."""

from collections.abc import Sequence, Sized
from typing import TypeAlias

from plait import _core
from plait._array import Array

# One size for every spatial axis, or one for each.
Sizes: TypeAlias = int | Sequence[int]


def for_each_axis(rank: int, *options: Sizes) -> list[Sequence[int]]:
    lists = [each if isinstance(each, Sized) else (each,) * rank for each in options]
    if any(len(each) != rank for each in lists):
        raise ValueError(f"each option needs one size or {rank}")
    return lists


def _require_positive(*options: Sequence[int]) -> None:
    """In C, 0 would stand for the default."""
    if any(size < 1 for each in options for size in each):
        raise ValueError("strides, dilations and groups must be positive")


def _slide_options(
    rank: int, groups: int, *options: Sizes
) -> tuple[Sequence[int], Sequence[int], Sequence[int], Sequence[int], int]:
    stride, padding, dilation, output_padding = for_each_axis(rank, *options)
    _require_positive(stride, dilation, (groups,))
    return stride, padding, dilation, output_padding, groups


def _conv_options(
    rank: int, weight: Array, groups: int, *options: Sizes
) -> tuple[Sequence[int], Sequence[int], Sequence[int], Sequence[int], int]:
    if weight.ndim != rank + 2:
        raise ValueError(f"the weight must have {rank + 2} axes, not shape {weight.shape}")
    return _slide_options(rank, groups, *options)


def _pool_options(
    rank: int, window: Sizes, stride: Sizes | None, padding: Sizes, dilation: Sizes
) -> tuple[Sequence[int], Sequence[int], Sequence[int], Sequence[int]]:
    stride = window if stride is None else stride
    window, stride, padding, dilation = for_each_axis(rank, window, stride, padding, dilation)
    _require_positive(stride, dilation)
    return window, stride, padding, dilation


def conv1d(
    x: Array,
    weight: Array,
    /,
    bias: Array | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Array:
    """For a weight of shape (out, in / groups, taps)."""
    options = _conv_options(1, weight, groups, stride, padding, dilation, 0)
    return _core.conv(x, weight, bias, *options)


def conv2d(
    x: Array,
    weight: Array,
    /,
    bias: Array | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Array:
    """For a weight of shape (out, in / groups, rows, columns)."""
    options = _conv_options(2, weight, groups, stride, padding, dilation, 0)
    return _core.conv(x, weight, bias, *options)


def conv_transpose1d(
    x: Array,
    weight: Array,
    /,
    bias: Array | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Array:
    """For a weight of shape (in, out / groups, taps)."""
    options = _conv_options(1, weight, groups, stride, padding, dilation, output_padding)
    return _core.conv_transpose(x, weight, bias, *options)


def conv_transpose2d(
    x: Array,
    weight: Array,
    /,
    bias: Array | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Array:
    """For a weight of shape (in, out / groups, rows, columns)."""
    options = _conv_options(2, weight, groups, stride, padding, dilation, output_padding)
    return _core.conv_transpose(x, weight, bias, *options)


def max_pool1d(
    x: Array,
    /,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
) -> Array:
    """The largest element of each window along the last axis."""
    options = _pool_options(1, kernel_size, stride, padding, dilation)
    return _core.max_pool(x, *options, ceil_mode, False)


def max_pool2d(
    x: Array,
    /,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
) -> Array:
    """The largest element of each window along the last two axes."""
    options = _pool_options(2, kernel_size, stride, padding, dilation)
    return _core.max_pool(x, *options, ceil_mode, False)


def avg_pool1d(
    x: Array,
    /,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Array:
    """The mean of each window along the last axis."""
    options = _pool_options(1, kernel_size, stride, padding, 1)
    return _core.avg_pool(x, *options, ceil_mode, not count_include_pad)


def avg_pool2d(
    x: Array,
    /,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Array:
    """The mean of each window along the last two axes."""
    options = _pool_options(2, kernel_size, stride, padding, 1)
    return _core.avg_pool(x, *options, ceil_mode, not count_include_pad)


def global_max_pool(x: Array, /) -> Array:
    """From (batch, channels, sizes...) to (batch, channels)."""
    return _core.global_max_pool(x)


def global_avg_pool(x: Array, /) -> Array:
    """From (batch, channels, sizes...) to (batch, channels)."""
    return _core.global_avg_pool(x)
