"""Convolution and pooling against PyTorch's values and gradients."""

from functools import partial

import numpy as np
import pytest
import torch.nn.functional as F
from test_layers import compare, floats

import plait
from plait import nn


@pytest.mark.parametrize(
    ("name", "shapes", "options"),
    [
        ("conv1d", [(2, 3, 17), (4, 3, 5), (4,)], {"stride": 3, "padding": 4, "dilation": 2}),
        ("conv1d", [(4, 9), (4, 1, 3)], {"groups": 4}),
        ("conv2d", [(2, 4, 7, 8), (6, 2, 3, 2), (6,)], {"stride": (2, 1), "groups": 2}),
        ("conv2d", [(3, 6, 6), (5, 3, 3, 3)], {"padding": (1, 2)}),
        ("conv_transpose1d", [(2, 3, 6), (3, 4, 4), (4,)], {"stride": 2, "padding": 1}),
        ("conv_transpose1d", [(3, 6), (3, 4, 2)], {"dilation": 3, "output_padding": 2}),
        (
            "conv_transpose2d",
            [(2, 4, 4, 5), (4, 3, 3, 2), (6,)],
            {"stride": (2, 3), "output_padding": (1, 2), "dilation": (1, 4), "groups": 2},
        ),
    ],
)
def test_convolutions(cases, name, shapes, options):
    ours, theirs = (partial(getattr(module, name), **options) for module in (nn, F))
    compare(cases, ours, theirs, *floats(cases, *shapes))


@pytest.mark.parametrize(
    ("name", "size", "options"),
    [
        ("max_pool1d", 3, {"stride": 2, "dilation": 2, "ceil_mode": True}),
        ("max_pool2d", 2, {}),
        ("max_pool2d", (3, 4), {"stride": 2, "padding": 1}),
        ("avg_pool1d", 4, {"stride": 3, "padding": 1, "ceil_mode": True}),
        ("avg_pool2d", 3, {"stride": 2, "padding": 1, "count_include_pad": False}),
        ("avg_pool2d", (2, 3), {"ceil_mode": True}),
    ],
)
def test_pools_with_ties(cases, name, size, options):
    ours, theirs = (partial(getattr(m, name), kernel_size=size, **options) for m in (nn, F))
    compare(cases, ours, theirs, np.round(floats(cases, (3, 8, 10))[0]))


@pytest.mark.parametrize("kind", ["max", "avg"])
def test_global_pools(cases, kind):
    def theirs(x):
        return getattr(F, f"adaptive_{kind}_pool2d")(x, 1).flatten(1)

    x = np.round(floats(cases, (2, 3, 4, 5))[0])
    compare(cases, getattr(nn, f"global_{kind}_pool"), theirs, x)


@pytest.mark.parametrize("size", [4, 12])
def test_the_last_nan_of_a_window_gets_the_gradient(device, size):
    x = np.zeros((1, size), np.float32)
    x[0, :3] = np.nan, 5, np.nan
    gradient = plait.grad(lambda a: plait.sum(nn.max_pool1d(a, size)))(plait.asarray(x))
    assert np.flatnonzero(gradient).tolist() == [2]


def test_views_and_what_fuses_around_a_layer(cases):
    def block(conv, pool, turn, x, weight, bias):
        y = conv(turn(x) * 2, weight, bias, padding=1)
        return pool(y * y + turn(x), 3, 2)

    ours = partial(block, nn.conv2d, nn.max_pool2d, lambda a: plait.moveaxis(a, 3, 1))
    theirs = partial(block, F.conv2d, F.max_pool2d, lambda a: a.movedim(3, 1))
    compare(cases, ours, theirs, *floats(cases, (2, 7, 8, 4), (4, 4, 3, 3), (4,)))


def test_bad_options():
    x, weight = plait.ones((1, 2, 5, 5)), plait.ones((3, 2, 3, 3))
    with pytest.raises(ValueError, match="must have 3 axes"):
        nn.conv1d(x, weight)
    with pytest.raises(ValueError, match="positive"):
        nn.conv2d(x, weight, stride=0)
    with pytest.raises(ValueError, match="one size or 2"):
        nn.max_pool2d(x, (2, 2, 2))
