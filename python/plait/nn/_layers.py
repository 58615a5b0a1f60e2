"""Layers as functions of their weights. float16 and bfloat16 are computed as float32."""

import math
import sys
from collections.abc import Sequence
from typing import Literal

from plait import _core
from plait._array import Array
from plait._conversion import asarray
from plait._devices import DeviceLike
from plait._dtypes import DType, float32, int64
from plait._typing import Operand, Shape, choose
from plait.random import Key, _device, _key


def explicit(option: float | None) -> float:
    """For an option whose 0 stands for the default in C: None is that, and 0 is next to nothing."""
    return 0.0 if option is None else option or sys.float_info.min


def linear(x: Array, weight: Array, /, bias: Array | None = None) -> Array:
    """`x @ weight.T + bias`, for a weight of shape (out, in)."""
    return _core.linear(x, weight, bias)


def embedding(indices: Operand, table: Array, /) -> Array:
    """The rows of `table` at `indices`, which must not be negative."""
    return _core.embedding(indices, table)


def one_hot(indices: Operand, /, num_classes: int, *, dtype: DType | None = None) -> Array:
    """1 at each index along a new last axis, as int64 by default. One out of range gives zeros."""
    return _core.one_hot(asarray(indices), num_classes, dtype or int64)


def dropout(x: Array, /, p: float = 0.5, *, key: Key) -> Array:
    """Zeroes each element with probability `p`, and divides the others by 1 - p."""
    return _core.dropout(x, p, _key(key))


def leaky_relu(x: Operand, /, negative_slope: float = 0.01) -> Array:
    """`x` where it is positive, else `negative_slope * x`."""
    return _core.leaky_relu(x, negative_slope)


def elu(x: Operand, /, alpha: float = 1.0) -> Array:
    """`x` where it is positive, else `alpha * (exp(x) - 1)`."""
    return _core.elu(x, alpha)


def gelu(x: Operand, /, approximate: Literal["none", "tanh"] = "none") -> Array:
    """`x` times the normal distribution function of `x`, or its approximation by tanh."""
    is_approximate = choose("approximate", approximate, {"none": 0, "tanh": 1})
    return _core.gelu_tanh(x) if is_approximate else _core.gelu(x)


def silu(x: Operand, /) -> Array:
    """`x * sigmoid(x)`."""
    return _core.silu(x)


def mish(x: Operand, /) -> Array:
    """`x * tanh(softplus(x))`."""
    return _core.mish(x)


def softplus(x: Operand, /) -> Array:
    """`log(1 + exp(x))`, without overflow."""
    return _core.softplus(x)


def layer_norm(
    x: Array,
    /,
    weight: Array | None = None,
    bias: Array | None = None,
    *,
    eps: float = 1e-5,
    axis_count: int | None = None,
) -> Array:
    """Normalises the last axes: by default as many as `weight` has, or one."""
    return _core.layer_norm(x, weight, bias, explicit(eps), axis_count or 0)


def rms_norm(
    x: Array,
    /,
    weight: Array | None = None,
    *,
    eps: float | None = None,
    axis_count: int | None = None,
) -> Array:
    """`layer_norm` without the mean. By default `eps` is the machine epsilon of the sums."""
    return _core.rms_norm(x, weight, explicit(eps), axis_count or 0)


def batch_norm(
    x: Array,
    /,
    running_mean: Array | None,
    running_var: Array | None,
    weight: Array | None = None,
    bias: Array | None = None,
    *,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> tuple[Array, Array | None, Array | None]:
    """Normalises each channel of (batch, channels, ...). Also gives the new running statistics."""
    return _core.batch_norm(
        x, running_mean, running_var, weight, bias, explicit(eps), explicit(momentum), training
    )


def lstm(
    x: Array,
    /,
    weights: Sequence[Sequence[Array | None]],
    state: tuple[Array, Array] | None = None,
    *,
    batch_first: bool = False,
) -> tuple[Array, tuple[Array, Array]]:
    """The last layer's hidden state at each step, and the final (hidden, cell) of every layer.

    `weights` has (weight_ih, weight_hh) or (weight_ih, weight_hh, bias_ih, bias_hh) for each layer.
    """
    if any(len(layer) not in (2, 4) for layer in weights):
        raise ValueError("each layer has two weights, or those and two biases")
    flat = [each for layer in weights for each in (*layer, None, None)[:4]]
    result, hidden, cell = _core.lstm(x, flat, batch_first, *(state or (None, None)))
    return result, (hidden, cell)


def attention(
    query: Array,
    key: Array,
    value: Array,
    /,
    mask: Array | None = None,
    *,
    causal: bool = False,
    scale: float | None = None,
    query_offset: Operand | None = None,
) -> Array:
    """Scaled dot-product attention over (..., heads, length, size), without storing the scores.

    A bool mask is True where seen, and a float one is added. With `causal`, query i sees the keys
    up to i + `query_offset`. There may be fewer heads of keys and values than of queries.
    """
    return _core.attention(query, key, value, mask, explicit(scale), causal, query_offset)


def multi_head_attention(
    query: Array,
    key: Array,
    value: Array,
    /,
    in_proj_weight: Array,
    in_proj_bias: Array | None,
    out_proj_weight: Array,
    out_proj_bias: Array | None,
    *,
    num_heads: int,
    mask: Array | None = None,
    causal: bool = False,
) -> Array:
    """Attention with its projections, over (..., time, size). A bool mask is True where seen."""
    weights = (in_proj_weight, in_proj_bias, out_proj_weight, out_proj_bias)
    return _core.multi_head_attention(query, key, value, weights, num_heads, mask, causal)


def sinusoidal_encoding(
    positions: Array,
    /,
    size: int,
    *,
    base: float = 10000.0,
    split_halves: bool = False,
    dtype: DType | None = None,
) -> Array:
    """The sine and cosine of `positions * base ** (-2 * i / size)`, along a new last axis."""
    return _core.sinusoidal_encoding(
        positions, size, dtype or float32, explicit(base), split_halves
    )


def rotary_encoding(
    x: Array,
    /,
    positions: Operand | None = None,
    *,
    base: float = 10000.0,
    split_halves: bool = False,
) -> Array:
    """Turns pairs of features of (..., time, size): neighbours, or one from each half."""
    return _core.rotary_encoding(x, positions, explicit(base), split_halves)


def kaiming(
    key: Key,
    /,
    shape: Shape,
    *,
    gain: float = math.sqrt(2),
    mode: Literal["fan_in", "fan_out"] = "fan_in",
    normal: bool = False,
    dtype: DType | None = None,
    device: DeviceLike = None,
) -> Array:
    """Uniform or normal weights of shape (out, in, ...), with deviation gain / sqrt(fan)."""
    fan_out = bool(choose("mode", mode, {"fan_in": 0, "fan_out": 1}))
    return _core.kaiming(
        _device(device, key), dtype or float32, shape, _key(key), explicit(gain), normal, fan_out
    )


def xavier(
    key: Key,
    /,
    shape: Shape,
    *,
    gain: float = 1.0,
    normal: bool = False,
    dtype: DType | None = None,
    device: DeviceLike = None,
) -> Array:
    """Likewise, with deviation gain * sqrt(2 / (fan in + fan out))."""
    return _core.xavier(
        _device(device, key), dtype or float32, shape, _key(key), explicit(gain), normal
    )
