"""The peers' side of each workload, and its f64 reference.

An expression takes a module (numpy, torch or jax.numpy) and two matrices of that module.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Array = Any


def add(xp: Any, a: Array, b: Array) -> Array:
    return a + b


def chain(xp: Any, a: Array, b: Array) -> Array:
    return xp.tanh(a * b + 0.5) * xp.exp(-a * a) + xp.sqrt(xp.abs(b))


def total(xp: Any, a: Array, b: Array) -> Array:
    return a.sum()


def distance(xp: Any, a: Array, b: Array) -> Array:
    return ((a - b) ** 2).sum()


def column_sum(xp: Any, a: Array, b: Array) -> Array:
    return a.sum(0)


def softmax(xp: Any, a: Array, b: Array) -> Array:
    weights = xp.exp(a - xp.amax(a, 1)[:, None])
    return weights / weights.sum(1)[:, None]


def transpose(xp: Any, a: Array, b: Array) -> Array:
    return a.T.reshape(-1)  # Flattening makes every library copy.


def stencil(xp: Any, a: Array, b: Array) -> Array:
    return (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:]) * 0.25


def cumsum(xp: Any, a: Array, b: Array) -> Array:
    return a.cumsum(-1)


def sort(xp: Any, a: Array, b: Array) -> Array:
    result = xp.sort(a)
    return result[0] if isinstance(result, tuple) else result  # PyTorch adds the positions.


def matmul(xp: Any, a: Array, b: Array) -> Array:
    return a @ b


def fft(xp: Any, a: Array, b: Array) -> Array:
    return xp.fft.fft(a)


def fft_filter(xp: Any, a: Array, gains: Array) -> Array:
    return xp.fft.irfft(xp.fft.rfft(a) * gains)


# These make the operands from the random matrices, outside the time.


def as_given(a: Array, b: Array) -> tuple[Array, Array]:
    return a, b


def round_to_f16(a: Array, b: Array) -> tuple[Array, Array]:
    return (a.half(), b.half()) if hasattr(a, "half") else (a.astype("f2"), b.astype("f2"))


def join_parts(a: Array, b: Array) -> tuple[Array, Array]:
    return a + 1j * b, b


def take_gains(a: Array, b: Array) -> tuple[Array, Array]:
    return a, b[0, : a.shape[1] // 2 + 1]


# A reference gives the elements of the flattened result at positions `at`.


def wide(x: Array) -> Array:
    return x.astype(np.float64)


def add_at(a: Array, b: Array, at: Array) -> Array:
    return wide(a.ravel()[at]) + b.ravel()[at]


def chain_at(a: Array, b: Array, at: Array) -> Array:
    return chain(np, wide(a.ravel()[at]), wide(b.ravel()[at]))


def total_at(a: Array, b: Array, at: Array) -> Array:
    return np.array([a.sum(dtype=np.float64)])


def distance_at(a: Array, b: Array, at: Array) -> Array:
    parts = zip(np.array_split(a.ravel(), 4096), np.array_split(b.ravel(), 4096), strict=True)
    return np.array([sum(distance(np, wide(x), y) for x, y in parts)])


def column_sum_at(a: Array, b: Array, at: Array) -> Array:
    return a.sum(0, dtype=np.float64)[at]


def softmax_at(a: Array, b: Array, at: Array) -> Array:
    row, column = np.divmod(at, a.shape[1])
    return np.exp(wide(a[row, column])) / np.exp(wide(a[row])).sum(1)


def transpose_at(a: Array, b: Array, at: Array) -> Array:
    column, row = np.divmod(at, a.shape[0])
    return wide(a[row, column])


def stencil_at(a: Array, b: Array, at: Array) -> Array:
    i, j = np.divmod(at, a.shape[1] - 2)
    return (wide(a[i, j + 1]) + a[i + 2, j + 1] + a[i + 1, j] + a[i + 1, j + 2]) / 4


def cumsum_at(a: Array, b: Array, at: Array) -> Array:
    return a.cumsum(-1, dtype=np.float64).ravel()[at]


def sort_at(a: Array, b: Array, at: Array) -> Array:
    return wide(np.sort(a).ravel()[at])


def matmul_at(a: Array, b: Array, at: Array) -> Array:
    row, column = np.divmod(at, b.shape[1])
    return (wide(a[row]) * b[:, column].T).sum(1)


def fft_at(a: Array, b: Array, at: Array) -> Array:
    a, b = np.atleast_2d(a, b)
    row, column = np.divmod(at, a.shape[1])
    rows, place = np.unique(row, return_inverse=True)
    return fft(np, *join_parts(wide(a[rows]), b[rows]))[place, column]


def fft_filter_at(a: Array, b: Array, at: Array) -> Array:
    row, column = np.divmod(at, a.shape[1])
    return fft_filter(np, *take_gains(wide(a[row]), b))[np.arange(len(at)), column]


MANY_SAMPLES, FEW_SAMPLES = 1 << 18, 1 << 10


class Workload(NamedTuple):
    expression: Callable[[Any, Array, Array], Array]
    reference: Callable[[Array, Array, Array], Array]
    samples: int  # How many elements of a larger result are checked.
    reads_result: bool = False  # The time includes bringing the result to the host.
    prepare: Callable[[Array, Array], tuple[Array, Array]] = as_given


WORKLOADS = {
    "add": Workload(add, add_at, MANY_SAMPLES),
    "chain": Workload(chain, chain_at, MANY_SAMPLES),
    "sum": Workload(total, total_at, FEW_SAMPLES),
    "distance": Workload(distance, distance_at, FEW_SAMPLES),
    "column-sum": Workload(column_sum, column_sum_at, FEW_SAMPLES),
    "softmax": Workload(softmax, softmax_at, FEW_SAMPLES),
    "transpose": Workload(transpose, transpose_at, MANY_SAMPLES),
    "stencil": Workload(stencil, stencil_at, MANY_SAMPLES),
    "cumsum": Workload(cumsum, cumsum_at, MANY_SAMPLES),
    "sort": Workload(sort, sort_at, MANY_SAMPLES),
    "matmul-f32": Workload(matmul, matmul_at, FEW_SAMPLES),
    "matmul-f16": Workload(matmul, matmul_at, FEW_SAMPLES, prepare=round_to_f16),
    "fft-batch": Workload(fft, fft_at, FEW_SAMPLES, prepare=join_parts),
    "fft-long": Workload(fft, fft_at, FEW_SAMPLES, prepare=join_parts),
    "fft-prime": Workload(fft, fft_at, FEW_SAMPLES, prepare=join_parts),
    "fft-filter": Workload(fft_filter, fft_filter_at, FEW_SAMPLES, prepare=take_gains),
    "round-trip": Workload(add, add_at, MANY_SAMPLES, reads_result=True),
    "add-16": Workload(add, add_at, MANY_SAMPLES),
}

RATE, BETA1, BETA2, EPSILON, DECAY = 1e-3, 0.9, 0.999, 1e-8, 0.01


class Network(NamedTuple):
    """The starting point of mlp-step, on the host."""

    parameters: list[Array]
    images: Array
    labels: Array


def make_network() -> Network:
    random = np.random.default_rng(0)
    shapes = [(784, 256), (256,), (256, 10), (10,)]
    parameters = [0.05 * random.standard_normal(shape, np.float32) for shape in shapes]
    return Network(parameters, random.standard_normal((128, 784), np.float32), np.arange(128) % 10)


def adamw(xp: Any, state: list[Array], gradient: Array, step: Array) -> list[Array]:
    """The next state of one parameter: its value and its two moments."""
    value, mean, square = state
    mean = BETA1 * mean + (1 - BETA1) * gradient
    square = BETA2 * square + (1 - BETA2) * gradient * gradient
    direction = mean / (1 - BETA1**step) / (xp.sqrt(square / (1 - BETA2**step)) + EPSILON)
    return [value * (1 - RATE * DECAY) - RATE * direction, mean, square]


def reference_losses(network: Network, steps: int) -> list[float]:
    images, wanted = wide(network.images), np.eye(10)[network.labels]
    states = [[wide(p), np.zeros(p.shape), np.zeros(p.shape)] for p in network.parameters]
    losses = []
    for step in range(1, steps + 1):
        w1, b1, w2, b2 = (state[0] for state in states)
        hidden = np.maximum(images @ w1 + b1, 0)
        chances = softmax(np, hidden @ w2 + b2, None)
        losses.append(float(-np.log((chances * wanted).sum(1)).mean()))
        outer = (chances - wanted) / len(images)
        inner = (outer @ w2.T) * (hidden > 0)
        gradients = [images.T @ inner, inner.sum(0), hidden.T @ outer, outer.sum(0)]
        states = [adamw(np, s, g, step) for s, g in zip(states, gradients, strict=True)]
    return losses
