"""plait.image against SciPy, Pillow and colorsys."""

import colorsys
import itertools

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from support import assert_close, assert_equal

import plait
from plait import image

ORDERS = {"nearest": 0, "linear": 1, "cubic": 3}
MODES = {"clamp": "nearest", "repeat": "grid-wrap", "mirror": "reflect", "border": "grid-constant"}
PILLOW_FILTERS = {
    "linear": Image.Resampling.BILINEAR,
    "nearest": Image.Resampling.NEAREST,
    "cubic": Image.Resampling.BICUBIC,
    "lanczos": Image.Resampling.LANCZOS,
    "box": Image.Resampling.BOX,
}


def pixels(rng, *shape, dtype="float32"):
    return rng.uniform(0, 256, shape).astype(dtype)


def each_channel(function, x):
    return np.stack([function(x[..., c].astype("float64")) for c in range(x.shape[-1])], -1)


def map_coordinates(x, at, filter, address, prefilter=False):
    options = {"order": ORDERS[filter], "mode": MODES[address], "cval": 9, "prefilter": prefilter}
    at = np.moveaxis(at, -1, 0)
    return each_channel(lambda plane: ndimage.map_coordinates(plane, at, **options), x)


def every_sampler():
    for rank, filter, address in itertools.product((1, 2, 3), ORDERS, MODES):
        is_main = (rank, filter, address) in ((2, "linear", "border"), (2, "cubic", "mirror"))
        mark = pytest.mark.everywhere if is_main else pytest.mark.many_kernels
        yield pytest.param(rank, filter, address, marks=mark)


@pytest.mark.parametrize(("rank", "filter", "address"), list(every_sampler()))
def test_sampling_matches_scipy(device, rng, rank, filter, address):
    sizes = rng.permutation([4, 5, 9])[:rank]
    x = pixels(rng, *sizes, rng.integers(1, 5), dtype=rng.choice(["uint8", "float16", "float32"]))
    at = (rng.uniform(-0.3, 1.3, (20, 30, rank)) * sizes).astype("float32")
    # Far outside, and at ties. SciPy breaks those the other way in a mirrored copy.
    at[:3] = rng.integers(-60, 60, (3, 30, rank)) / (1 if address == "mirror" else 2)
    got = image.sample(plait.asarray(x), at, filter=filter, address=address, border=9)
    assert_close(got, map_coordinates(x, at, filter, address), "float32", scale=256)


@pytest.mark.everywhere
def test_kernels_sample_as_scipy_does(device, rng):
    source = """
    const buffer u8 picture;
    const buffer f32 points;
    buffer f32 values;
    kernel(64) void look() {
        const f32x2 at = load(points, 2 * thread_id, 2);
        store(values, 4 * thread_id,
              sample(picture, {5, 7}, 4, at, FILTER_CUBIC, ADDRESS_BORDER, 9));
    }"""
    x, at = pixels(rng, 5, 7, 4, dtype="uint8"), rng.uniform(-2, 8, (64, 2)).astype("float32")
    got = plait.Kernel(source)(plait.asarray(x), at, plait.empty((64, 4)), groups=1)
    assert_close(got, map_coordinates(x, at, "cubic", "border"), "float32", scale=256)


@pytest.mark.many_kernels
@pytest.mark.parametrize("address", MODES)
def test_prefiltered_cubic_matches_scipy(device, rng, address):
    x, at = pixels(rng, 19, 23, 2), rng.uniform(-3, 25, (200, 2)).astype("float32")
    # In these modes SciPy extends the image by 12 pixels before it filters.
    margin = 12 if address in ("clamp", "border") else 0
    options = {"mode": "edge"} if address == "clamp" else {"constant_values": 9}
    wider = np.pad(x, ((margin, margin), (margin, margin), (0, 0)), **options)
    at = (at + margin) - margin
    spline = image.spline_filter(plait.asarray(wider), address=address, border=9)
    got = image.sample(spline, at + margin, filter="cubic", address=address, border=9)
    expected = map_coordinates(x, at, "cubic", address, prefilter=True)
    assert_close(got, expected, "float32", ulps=16, scale=256)


def test_float64_keeps_its_precision(rng):
    x, at = pixels(rng, 40, 1, dtype="float64"), rng.uniform(-50, 90, (99, 1))
    spline = image.spline_filter(plait.asarray(x), spatial_rank=1, address="repeat")
    got = image.sample(spline, at, filter="cubic", address="repeat")
    assert_close(got, map_coordinates(x, at, "cubic", "repeat", True), ulps=64, scale=256)


def test_warp_matches_scipy(device, rng):
    x, matrices = pixels(rng, 2, 9, 11, 3), rng.integers(-40, 40, (2, 2, 3)).astype("float32") / 32
    for given in matrices, matrices[0]:
        expected = [
            each_channel(
                lambda plane, m=matrix: ndimage.affine_transform(
                    plane, m, output_shape=(7, 13), order=1, mode="reflect"
                ),
                one,
            )
            for one, matrix in zip(x, np.broadcast_to(given, (2, 2, 3)), strict=True)
        ]
        got = image.warp_affine(plait.asarray(x), given, (7, 13), address="mirror")
        assert_close(got, expected, "float32", scale=256)


@pytest.mark.many_kernels
@pytest.mark.parametrize("filter", PILLOW_FILTERS)
@pytest.mark.parametrize("sizes", [(13, 17), (83, 97), (1, 61), (37, 3)])
def test_resize_matches_pillow(device, rng, filter, sizes):
    def resized(plane):
        picture = Image.fromarray(plane.astype("float32"))
        return np.asarray(picture.resize(sizes[::-1], PILLOW_FILTERS[filter]))

    x = pixels(rng, 2, 37, 53, 3)
    got = image.resize(plait.asarray(x), sizes, filter=filter)
    assert_close(got, [each_channel(resized, one) for one in x], scale=256)


def test_resize_of_bytes_rounds_once(device, rng):
    x = pixels(rng, 64, 48, 3, dtype="uint8")
    exact = x.reshape(16, 4, 24, 2, 3).mean((1, 3))
    got = image.resize(plait.asarray(x), (16, 24), filter="box")
    assert_equal(got, np.round(exact).astype("uint8"))


@pytest.mark.many_kernels
@pytest.mark.parametrize("address", MODES)
@pytest.mark.parametrize("amounts", [(9,), (2, 5), (3, 1, 4)])
def test_blurs_match_scipy(device, rng, address, amounts):
    x = pixels(rng, 2, *(11, 7, 5)[: len(amounts)], 3)
    options, ours = {"mode": MODES[address], "cval": 9}, {"address": address, "border": 9}
    sigmas = [(amount - 1) * 0.7 for amount in amounts]
    gaussian = ndimage.gaussian_filter(x.astype("float64"), (0, *sigmas, 0), **options)
    box = ndimage.uniform_filter(x.astype("float64"), (1, *amounts, 1), **options)
    x = plait.asarray(x)
    assert_close(image.gaussian_blur(x, sigmas, **ours), gaussian, "float32", scale=256)
    assert_close(image.box_blur(x, amounts, **ours), box, "float32", scale=256)


def from_light(x):
    return np.where(x > 0.0031308, 1.055 * x ** (1 / 2.4) - 0.055, 12.92 * x)


def in_every_space(light, alpha):
    rgb = from_light(light)
    y = rgb @ [[0.299], [0.587], [0.114]]
    opaque = {"rgb": rgb, "bgr": rgb[:, ::-1], "gray": y, "linear_rgb": light}
    names = {"rgba": "rgb", "bgra": "bgr", "gray_alpha": "gray", "linear_rgba": "linear_rgb"}
    return {
        **opaque,
        **{name: np.hstack([opaque[base], alpha]) for name, base in names.items()},
        "hsv": np.array([colorsys.rgb_to_hsv(*pixel) for pixel in rgb]),
        "ycbcr": np.hstack([y, (rgb[:, 2:] - y) / 1.772 + 0.5, (rgb[:, :1] - y) / 1.402 + 0.5]),
    }


def test_every_colour_conversion(rng):
    light, alpha = rng.uniform(0, 1, (50, 3)) ** 4, rng.uniform(0, 1, (50, 1))
    for source, target in itertools.product(in_every_space(light, alpha), repeat=2):
        colours = light[:, :1].repeat(3, 1) if source.startswith("gray") else light
        has_alpha = source.endswith("a")
        spaces = in_every_space(colours, alpha if has_alpha else np.ones_like(alpha))
        got = image.convert_color(plait.asarray(spaces[source]), source, target)
        assert_close(got, spaces[target], ulps=1024, scale=1)


@pytest.mark.parametrize("mode", ["L", "HSV", "YCbCr"])
def test_colours_of_bytes_match_pillow(device, rng, mode):
    x = pixels(rng, 16, 16, 3, dtype="uint8")
    x[0] = np.arange(0, 256, 17)[:, None]
    got = image.convert_color(plait.asarray(x), "rgb", "gray" if mode == "L" else mode.lower())
    expected = np.asarray(Image.fromarray(x).convert(mode)).reshape(got.shape)
    # Pillow truncates.
    assert got.dtype == plait.uint8
    assert np.abs(np.asarray(got).astype(int) - expected).max() <= 1


def test_crop_and_arguments(rng):
    x = pixels(rng, 2, 5, 6, 3)
    assert_equal(image.crop(x, (1, 2), (3, 4)), x[:, 1:4, 2:6])
    assert_equal(image.gaussian_blur(x, 1.5), np.asarray(image.gaussian_blur(x, (1.5, 1.5))))
    assert_equal(image.box_blur(x, np.int64(3)), np.asarray(image.box_blur(x, (3, 3))))
    with pytest.raises(ValueError, match="'clamp', 'repeat', 'mirror', 'border', not 'wrap'"):
        image.box_blur(x, 3, address="wrap")
    with pytest.raises(ValueError, match="1 to 3 spatial axes, not 4"):
        image.gaussian_blur(x, (1, 1, 1, 1))
    with pytest.raises(ValueError, match="do not lie within"):
        image.crop(x, (1, 3), (3, 4))
