"""The peers' side of each workload, and its f64 reference.

An expression takes a module (numpy, torch or jax.numpy) and two matrices of that module.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

Array = Any
LAYERS, SKINNY, SQUARE = 64, 16, 64  # The same as in expressions.c.


def add(xp: Any, a: Array, b: Array) -> Array:
    return a + b


def chain(xp: Any, a: Array, b: Array) -> Array:
    return xp.tanh(a * b + 0.5) * xp.exp(-a * a) + xp.sqrt(xp.abs(b))


def add_unaligned(xp: Any, a: Array, b: Array) -> Array:
    return a[:, 1:] + b[:, :-1]


def row_sum(xp: Any, a: Array, b: Array) -> Array:
    return a.sum(1)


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


def first_elements(x: Array, *shape: int) -> Array:
    return x.reshape(-1)[: math.prod(shape)].reshape(shape)


def take_row(a: Array, b: Array) -> tuple[Array, Array]:
    return a, first_elements(b, 1, a.shape[1])


def take_column(a: Array, b: Array) -> tuple[Array, Array]:
    return a, first_elements(b, len(a), 1)


def take_layer(a: Array, b: Array) -> tuple[Array, Array]:
    return a.reshape(len(a), LAYERS, -1), first_elements(b, len(a), 1, a.shape[1] // LAYERS)


def take_vector(a: Array, b: Array) -> tuple[Array, Array]:
    return a, first_elements(b, a.shape[1])


def take_skinny(a: Array, b: Array) -> tuple[Array, Array]:
    return a, first_elements(b, a.shape[1], SKINNY)


def take_squares(a: Array, b: Array) -> tuple[Array, Array]:
    return a.reshape(-1, SQUARE, SQUARE), b.reshape(-1, SQUARE, SQUARE)


def join_parts(a: Array, b: Array) -> tuple[Array, Array]:
    return a + 1j * b, b


def take_gains(a: Array, b: Array) -> tuple[Array, Array]:
    return a, b[0, : a.shape[1] // 2 + 1]


# A reference gives the flattened result at positions `at`, from the operands before any cast.


def wide(x: Array) -> Array:
    return x.astype(np.float64)


def add_at(a: Array, b: Array, at: Array) -> Array:
    place = np.unravel_index(at, a.shape)
    return wide(a[place]) + np.broadcast_to(b, a.shape)[place]


def add_unaligned_at(a: Array, b: Array, at: Array) -> Array:
    return add_at(a[:, 1:], b[:, :-1], at)


def row_sum_at(a: Array, b: Array, at: Array) -> Array:
    a = np.atleast_3d(a)
    return np.array([wide(a[i // a.shape[2], :, i % a.shape[2]]).sum() for i in at])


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
    return np.exp(wide(a[row, column])) / [np.exp(wide(a[i])).sum() for i in row]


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
    a = a.reshape(-1, *a.shape[-2:])
    b = b.reshape(len(a), a.shape[2], -1)
    batch, row, column = np.unravel_index(at, (*a.shape[:2], b.shape[2]))
    return (wide(a[batch, row]) * b[batch, :, column]).sum(1)


def fft_at(a: Array, b: Array, at: Array) -> Array:
    a = np.atleast_2d(a)
    row, column = np.divmod(at, a.shape[1])
    rows, place = np.unique(row, return_inverse=True)
    return fft(np, a[rows].astype(np.complex128), b)[place, column]


def fft_filter_at(a: Array, b: Array, at: Array) -> Array:
    row, column = np.divmod(at, a.shape[1])
    return fft_filter(np, wide(a[row]), b)[np.arange(len(at)), column]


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
    "matmul-f16": Workload(matmul, matmul_at, FEW_SAMPLES),
    "fft-batch": Workload(fft, fft_at, FEW_SAMPLES, prepare=join_parts),
    "fft-long": Workload(fft, fft_at, FEW_SAMPLES, prepare=join_parts),
    "fft-prime": Workload(fft, fft_at, FEW_SAMPLES, prepare=join_parts),
    "fft-filter": Workload(fft_filter, fft_filter_at, FEW_SAMPLES, prepare=take_gains),
    "round-trip": Workload(add, add_at, MANY_SAMPLES, reads_result=True),
    "add-16": Workload(add, add_at, MANY_SAMPLES),
    "add:unaligned": Workload(add_unaligned, add_unaligned_at, MANY_SAMPLES),
    "broadcast:first": Workload(add, add_at, MANY_SAMPLES, prepare=take_row),
    "broadcast:middle": Workload(add, add_at, MANY_SAMPLES, prepare=take_layer),
    "broadcast:last": Workload(add, add_at, MANY_SAMPLES, prepare=take_column),
    "row-sum": Workload(row_sum, row_sum_at, FEW_SAMPLES),
    "sum:middle": Workload(row_sum, row_sum_at, FEW_SAMPLES, prepare=take_layer),
    "matmul": Workload(matmul, matmul_at, FEW_SAMPLES),
    "matmul:vector": Workload(matmul, matmul_at, FEW_SAMPLES, prepare=take_vector),
    "matmul:skinny": Workload(matmul, matmul_at, FEW_SAMPLES, prepare=take_skinny),
    "matmul:batched": Workload(matmul, matmul_at, FEW_SAMPLES, prepare=take_squares),
}


def workload_named(name: str) -> Workload | None:
    return WORKLOADS.get(name) or WORKLOADS.get(name.partition(":")[0])


def dtype_of(name: str) -> str:
    return "float16" if "f16" in name else "float64" if "f64" in name else "float32"


RATE, BETA1, BETA2, EPSILON, DECAY = 1e-3, 0.9, 0.999, 1e-8, 0.01


class Network(NamedTuple):
    """The starting point of a training workload, on the host. Its parameters are the weight and
    bias of each convolution, which is followed by ReLU and pooling, and then of two linear layers.
    """

    parameters: list[Array]
    images: Array
    labels: Array

    @property
    def allows_tf32(self) -> bool:
        return bool(self.images.ndim == 4)


NETWORKS: dict[str, tuple[tuple[int, ...], list[tuple[int, ...]]]] = {
    "mlp-step": ((784,), [(784, 256), (256,), (256, 10), (10,)]),
    "cnn-step": (
        (1, 28, 28),
        [(32, 1, 3, 3), (32,), (64, 32, 3, 3), (64,), (3136, 128), (128,), (128, 10), (10,)],
    ),
}


def make_network(name: str, batch: int) -> Network:
    random = np.random.default_rng(0)
    image, shapes = NETWORKS[name]
    parameters = [0.05 * random.standard_normal(shape, np.float32) for shape in shapes]
    images = random.standard_normal((batch, *image), np.float32)
    return Network(parameters, images, np.arange(batch) % 10)


def convolutions_of(parameters: Sequence[Array]) -> Iterator[tuple[Array, Array]]:
    return zip(parameters[:-4:2], parameters[1:-4:2], strict=True)


def adamw(xp: Any, state: list[Array], gradient: Array, step: Array) -> list[Array]:
    """The next state of one parameter: its value and its two moments."""
    value, mean, square = state
    mean = BETA1 * mean + (1 - BETA1) * gradient
    square = BETA2 * square + (1 - BETA2) * gradient * gradient
    direction = mean / (1 - BETA1**step) / (xp.sqrt(square / (1 - BETA2**step)) + EPSILON)
    return [value * (1 - RATE * DECAY) - RATE * direction, mean, square]


def patches(x: Array) -> Array:
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))


def convolve(x: Array, weight: Array) -> Array:
    return np.einsum("ncyxij,fcij->nfyx", patches(x), weight, optimize=True)


def doubled(x: Array) -> Array:
    return x.repeat(2, 2).repeat(2, 3)


def reference_gradients(parameters: list[Array], x: Array, wanted: Array) -> tuple[float, Any]:
    layers = []
    for weight, bias in convolutions_of(parameters):
        y = convolve(x, weight) + bias[:, None, None]
        pooled = np.maximum(y.reshape(*y.shape[:2], -1, 2, y.shape[3] // 2, 2).max((3, 5)), 0)
        layers.append((x, weight, y == doubled(pooled)))
        x = pooled
    w1, b1, w2, b2 = parameters[-4:]
    features = x.reshape(len(x), -1)
    hidden = np.maximum(features @ w1 + b1, 0)
    chances = softmax(np, hidden @ w2 + b2, None)
    outer = (chances - wanted) / len(x)
    inner = (outer @ w2.T) * (hidden > 0)
    gradients = [features.T @ inner, inner.sum(0), hidden.T @ outer, outer.sum(0)]
    slope = (inner @ w1.T).reshape(x.shape)
    for given, weight, wins in reversed(layers):
        slope = doubled(slope) * wins
        of_weight = np.einsum("ncyxij,nfyx->fcij", patches(given), slope, optimize=True)
        gradients = [of_weight, slope.sum((0, 2, 3)), *gradients]
        if given is not layers[0][0]:
            slope = convolve(slope, weight.swapaxes(0, 1)[:, :, ::-1, ::-1])
    return float(-np.log((chances * wanted).sum(1)).mean()), gradients


def reference_losses(network: Network, steps: int) -> list[float]:
    images, wanted = wide(network.images), np.eye(10)[network.labels]
    states = [[wide(p), np.zeros(p.shape), np.zeros(p.shape)] for p in network.parameters]
    losses = []
    for step in range(1, steps + 1):
        loss, gradients = reference_gradients([state[0] for state in states], images, wanted)
        losses.append(loss)
        states = [adamw(np, s, g, step) for s, g in zip(states, gradients, strict=True)]
    return losses
