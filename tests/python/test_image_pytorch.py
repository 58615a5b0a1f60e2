"""Sampling, warping and resizing against PyTorch, with gradients."""

import numpy as np
import pytest
import torch
from support import assert_close
from torch.nn import functional

import plait
from plait import image

PADDINGS = {"clamp": "border", "mirror": "reflection", "border": "zeros"}


def check_with_gradients(rng, ours, theirs, *inputs, ulps=16):
    """`theirs` takes and gives channels last too."""
    twins = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in inputs]
    expected = theirs(*twins)
    cotangent = rng.uniform(-1, 1, expected.shape).astype("float32")
    expected.backward(torch.tensor(cotangent, dtype=torch.float64))

    def loss(arrays):
        return plait.sum(ours(*arrays) * cotangent)

    arrays = [plait.asarray(x) for x in inputs]
    got = [ours(*arrays), *plait.grad(loss)(arrays)]
    for value, twin in zip(got, [expected.detach(), *(x.grad for x in twins)], strict=True):
        scale = max(float(twin.abs().max()), 1)
        assert_close(value, twin.numpy(), "float32", ulps=ulps, scale=scale)


def grid_sample(x, grid, filter, address):
    mode = "bilinear" if filter == "linear" else filter
    y = functional.grid_sample(x.movedim(-1, 1), grid, mode, PADDINGS[address], align_corners=False)
    return y.movedim(1, -1)


def every_sampler():
    for rank in 2, 3:
        for filter in "linear", "nearest":
            for address in PADDINGS:
                is_main = (rank, filter, address) == (2, "linear", "border")
                mark = pytest.mark.everywhere if is_main else pytest.mark.many_kernels
                yield pytest.param(rank, filter, address, marks=mark)


@pytest.mark.parametrize(("rank", "filter", "address"), list(every_sampler()))
def test_sampling_matches_grid_sample(device, rng, rank, filter, address):
    x = rng.uniform(-1, 1, (2, *(5, 7, 3)[:rank], 3)).astype("float32")
    # Odd sizes times these are exact, and never at a pixel's centre or edge.
    grid = ((rng.integers(-200, 200, (2, *(6, 9, 2)[:rank], rank)) + 0.5) / 128).astype("float32")

    def ours(x, grid):
        at = (plait.flip(grid, axis=-1) + 1) / 2
        return image.sample(x, at, filter=filter, address=address, normalized=True)

    check_with_gradients(rng, ours, lambda *given: grid_sample(*given, filter, address), x, grid)


@pytest.mark.many_kernels
def test_normalised_warp_matches_affine_grid(device, rng):
    x = rng.uniform(-1, 1, (2, 8, 8, 3)).astype("float32")
    matrix = rng.uniform(-0.6, 0.6, (2, 2, 3)).astype("float32")

    def ours(x, matrix):
        return image.warp_affine(x, matrix, (4, 8), address="border", normalized=True)

    def theirs(x, matrix):
        linear = matrix[..., :2].flip(1, 2)
        shift = 2 * matrix[..., 2:].flip(1) - 1 + linear.sum(-1, keepdim=True)
        grid = functional.affine_grid(torch.cat([linear, shift], -1), (2, 3, 4, 8), False)
        return grid_sample(x, grid, "linear", "border")

    check_with_gradients(rng, ours, theirs, x, matrix, ulps=64)


@pytest.mark.many_kernels
@pytest.mark.parametrize("sizes", [(5, 9), (31, 8)])
@pytest.mark.parametrize(
    ("filter", "mode", "antialias"),
    [
        ("linear", "bilinear", True),
        ("linear", "bilinear", False),
        ("cubic", "bicubic", True),
        ("nearest", "nearest-exact", False),
    ],
)
def test_resize_matches_interpolate(device, rng, sizes, filter, mode, antialias):
    def ours(x):
        return image.resize(x, sizes, filter=filter, antialias=antialias)

    def theirs(x):
        y = functional.interpolate(x.movedim(-1, 1), sizes, mode=mode, antialias=antialias)
        return y.movedim(1, -1)

    check_with_gradients(rng, ours, theirs, np.float32(rng.uniform(-1, 1, (2, 17, 23, 3))))
