"""Neural networks: layers and losses as functions, and modules that name their weights.

Meanings, defaults and the layouts of weights are PyTorch's.
"""

# The lists of names are filled lines, which the formatter and the sorter would each spread out.
# ruff: noqa: I001, RUF022
# fmt: off
from plait.nn._convolution import (
    avg_pool1d, avg_pool2d, conv1d, conv2d, conv_transpose1d, conv_transpose2d, global_avg_pool,
    global_max_pool, max_pool1d, max_pool2d,
)
from plait.nn._layers import (
    attention, batch_norm, dropout, elu, embedding, gelu, kaiming, layer_norm, leaky_relu, linear,
    lstm, mish, multi_head_attention, one_hot, rms_norm, rotary_encoding, silu,
    sinusoidal_encoding, softplus, xavier,
)
from plait.nn._losses import (
    binary_cross_entropy_with_logits, cross_entropy, huber_loss, kl_divergence, mse_loss, nll_loss,
)
from plait.nn._modules import (
    LSTM, Attention, AvgPool, BatchNorm, Call, Conv, ConvTranspose, Custom, Dropout, Embedding,
    Flatten, Function, LayerNorm, Linear, MaxPool, Module, RMSNorm, Sequential, SinusoidalEncoding,
    Weight, WeightInfo,
)

__all__ = [
    "avg_pool1d", "avg_pool2d", "conv1d", "conv2d", "conv_transpose1d", "conv_transpose2d",
    "global_avg_pool", "global_max_pool", "max_pool1d", "max_pool2d",

    "attention", "batch_norm", "dropout", "elu", "embedding", "gelu", "kaiming", "layer_norm",
    "leaky_relu", "linear", "lstm", "mish", "multi_head_attention", "one_hot", "rms_norm",
    "rotary_encoding", "silu", "sinusoidal_encoding", "softplus", "xavier",

    "binary_cross_entropy_with_logits", "cross_entropy", "huber_loss", "kl_divergence", "mse_loss",
    "nll_loss",

    "LSTM", "Attention", "AvgPool", "BatchNorm", "Call", "Conv", "ConvTranspose", "Custom",
    "Dropout", "Embedding", "Flatten", "Function", "LayerNorm", "Linear", "MaxPool", "Module",
    "RMSNorm", "Sequential", "SinusoidalEncoding", "Weight", "WeightInfo",
]
# fmt: on
