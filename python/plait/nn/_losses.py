"""Losses. That of float16 or bfloat16 is float32."""

from typing import Literal, TypeAlias

from plait import _core
from plait._array import Array
from plait._typing import Operand, choose_literal
from plait.nn._layers import explicit

# In the order of plait_loss_reduction.
Reduction: TypeAlias = Literal["mean", "sum", "none", "batchmean"]


def _code(reduction: Reduction) -> int:
    return choose_literal("reduction", reduction, Reduction)


def mse_loss(x: Array, target: Operand, /, *, reduction: Reduction = "mean") -> Array:
    """`(x - target) ** 2`, for arrays of one shape."""
    return _core.mse_loss(x, target, _code(reduction))


def huber_loss(
    x: Array, target: Operand, /, *, delta: float = 1.0, reduction: Reduction = "mean"
) -> Array:
    """Half of `mse_loss` for differences up to `delta`, and linear beyond."""
    return _core.huber_loss(x, target, _code(reduction), explicit(delta))


def binary_cross_entropy_with_logits(
    logits: Array,
    target: Operand,
    /,
    weight: Array | None = None,
    *,
    pos_weight: Array | None = None,
    reduction: Reduction = "mean",
) -> Array:
    """The cross-entropy between the probabilities `target` and `sigmoid(logits)`."""
    return _core.binary_cross_entropy_with_logits(
        logits, target, _code(reduction), weight, pos_weight
    )


def cross_entropy(
    logits: Array,
    target: Operand,
    /,
    weight: Array | None = None,
    *,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    classes_last: bool = False,
    reduction: Reduction = "mean",
) -> Array:
    """From logits of shape (batch, classes, ...), and integer classes or probabilities."""
    return _core.cross_entropy(
        logits, target, _code(reduction), weight, ignore_index, classes_last, label_smoothing
    )


def nll_loss(
    log_probabilities: Array,
    target: Operand,
    /,
    weight: Array | None = None,
    *,
    ignore_index: int = -100,
    classes_last: bool = False,
    reduction: Reduction = "mean",
) -> Array:
    """`cross_entropy` for integer classes, from the result of `log_softmax`."""
    return _core.nll_loss(
        log_probabilities, target, _code(reduction), weight, ignore_index, classes_last
    )


def kl_divergence(
    log_probabilities: Array,
    target: Operand,
    /,
    *,
    log_target: bool = False,
    reduction: Reduction = "mean",
) -> Array:
    """PyTorch's `kl_div`. The mean divergence of a batch is the reduction "batchmean"."""
    return _core.kl_divergence(log_probabilities, target, _code(reduction), log_target)
