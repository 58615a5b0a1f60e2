"""The option texture_hardware, against SciPy."""

import numpy as np
import pytest
from scipy import ndimage

import plait
from plait import image


@pytest.mark.everywhere
def test_a_picture_becomes_a_texture_once(device, rng):
    pixels = rng.integers(0, 256, (6, 7, 3), dtype=np.uint8)
    points = rng.uniform(-3, 9, (40, 2)).astype(np.float32)
    picture, coordinates = plait.asarray(pixels), plait.asarray(points)
    options = {"filter": "nearest", "address": "mirror", "texture_hardware": True}
    if "textures" not in device.info.features:
        with pytest.raises(plait.UnsupportedError, match="lacks the textures feature"):
            image.sample(picture, coordinates, **options)
        return
    planes = np.moveaxis(pixels, -1, 0)
    expected = [ndimage.map_coordinates(p, points.T, order=0, mode="reflect") for p in planes]
    before = device.stats().texture_fills
    for _ in range(2):
        got = image.sample(picture, coordinates, **options)
        np.testing.assert_array_equal(np.asarray(got), np.transpose(expected))
    assert device.stats().texture_fills == before + 1
