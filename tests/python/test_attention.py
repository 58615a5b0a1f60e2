"""plait.nn.attention against PyTorch's."""

import numpy as np
import pytest
import torch

import plait


def mask_of(kind, rng):
    if kind is None:
        return None
    values = rng.standard_normal((4, 9, 11), np.float32)
    seen = values > -0.5
    seen[:, 2] = False
    return seen if kind == "bool" else np.where(seen, values, -np.inf).astype(np.float32)


@pytest.mark.parametrize(
    ("kind", "causal", "scale"), [(None, True, None), ("bool", False, 0.0), ("added", False, -0.3)]
)
def test_values_and_gradients(device, rng, kind, causal, scale):
    shapes = [(2, 4, 9, 8), (2, 2, 11, 8), (2, 2, 11, 4), (2, 4, 9, 4)]
    *operands, cotangent = (rng.standard_normal(shape, np.float32) for shape in shapes)
    mask = mask_of(kind, rng)
    theirs = [torch.tensor(x, requires_grad=True) for x in operands]
    expected = torch.nn.functional.scaled_dot_product_attention(
        *theirs,
        None if mask is None else torch.tensor(mask),
        is_causal=causal,
        scale=scale,
        enable_gqa=True,
    )
    expected.backward(torch.tensor(cotangent))

    def attend(q, k, v):
        ours = None if mask is None else plait.asarray(mask)
        return plait.nn.attention(q, k, v, ours, causal=causal, scale=scale)

    result, gradients = plait.vjp(
        attend, [plait.asarray(x) for x in operands], plait.asarray(cotangent)
    )
    for got, wanted in zip(
        [result, *gradients], [expected, *(x.grad for x in theirs)], strict=True
    ):
        np.testing.assert_allclose(got.tolist(), wanted.tolist(), atol=1e-5)


def test_one_query_at_a_time_is_causal_attention(device, rng):
    x = rng.standard_normal((2, 6, 8), np.float32)
    expected = torch.nn.functional.scaled_dot_product_attention(
        *[torch.tensor(x)] * 3, is_causal=True
    )
    cache = plait.asarray(x)

    @plait.compile
    def step(query, position):
        return plait.nn.attention(query, cache, cache, causal=True, query_offset=position)

    for i in range(6):
        got = step(plait.asarray(x[:, i : i + 1]), i)
        np.testing.assert_allclose(got.tolist(), expected[:, i : i + 1].tolist(), atol=1e-5)
