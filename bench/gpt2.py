"""gpt2-step for PyTorch: autocast to bf16, fused attention and fused AdamW.

The sizes, the seeded numbers and the order of the weights are the same as in gpt2.c.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from expressions import Array

CHECKED_STEPS, FULL_LENGTH, RATE, MODULUS = 4, 1024, 3e-4, 2**31 - 1
MODEL_WEIGHTS, LAYER_WEIGHTS = 4, 12


class Config(NamedTuple):
    vocabulary: int
    layers: int
    heads: int
    width: int


FULL, SMALL = Config(50304, 12, 12, 768), Config(256, 1, 2, 64)


def scrambled(torch: Any, device: str, shape: tuple[int, ...], seed: int) -> Array:
    x = torch.arange(seed, seed + math.prod(shape), device=device)
    for _ in range(3):
        x = x * (x + 1234567891) % MODULUS
    return x.reshape(shape)


def seeded_weights(torch: Any, device: str, config: Config) -> list[Array]:
    width = config.width
    attention: list[tuple[int, ...]] = [(width,), (width, 3 * width), (width, width)]
    perceptron: list[tuple[int, ...]] = [(width,), (width, 4 * width), (4 * width, width)]
    shapes: list[tuple[int, ...]] = [(config.vocabulary, width), (FULL_LENGTH, width)]
    for shape in [(width,), *(attention + perceptron) * config.layers]:
        shapes += [shape, shape[-1:]]
    weights = []
    for i, shape in enumerate(shapes):
        is_gain = len(shape) == 1 and i % 2 == 0
        x = scrambled(torch, device, shape, i << 22).float() * (0.07 / MODULUS) + (is_gain - 0.035)
        # PyTorch's own layers hold their matrices as (out, in).
        weights.append((x.t().contiguous() if i >= MODEL_WEIGHTS else x).requires_grad_())
    return weights


def make(torch: Any, device: str, prepare: Any, rows: int, length: int) -> Callable[[], Array]:
    """A call that takes one step and gives its loss. `prepare` may compile a function."""
    config = FULL if length == FULL_LENGTH else SMALL
    nn, width = torch.nn.functional, (config.width,)
    weights = seeded_weights(torch, device, config)
    batch = scrambled(torch, device, (rows, length + 1), 1) % config.vocabulary
    optimiser = torch.optim.AdamW(weights, RATE, fused=True)

    def layer(x: Array, w: list[Array]) -> Array:
        joined = nn.linear(nn.layer_norm(x, width, *w[0:2]), *w[2:4])
        parts = [p.unflatten(2, (config.heads, -1)).transpose(1, 2) for p in joined.chunk(3, 2)]
        heads = nn.scaled_dot_product_attention(*parts, is_causal=True)
        x = x + nn.linear(heads.transpose(1, 2).flatten(2), *w[4:6])
        inner = nn.linear(nn.layer_norm(x, width, *w[6:8]), *w[8:10])
        return x + nn.linear(nn.gelu(inner, approximate="tanh"), *w[10:12])

    def next_token_loss(w: list[Array], tokens: Array) -> Array:
        x = nn.embedding(tokens[:, :-1], w[0]) + w[1][:length]
        for first in range(MODEL_WEIGHTS, len(w), LAYER_WEIGHTS):
            x = layer(x, w[first : first + LAYER_WEIGHTS])
        logits = nn.linear(nn.layer_norm(x, width, *w[2:4]), w[0])
        return nn.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())

    forward = prepare(next_token_loss)

    def step() -> Array:
        with torch.autocast(device, torch.bfloat16):
            loss = forward(weights, batch)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad(set_to_none=True)
        return loss.detach()

    return step
