"""Arrays print exactly as NumPy's do."""

import numpy as np
import pytest
from support import EVERY_DTYPE

import plait

pytestmark = [
    pytest.mark.skipif(
        np.lib.NumpyVersion(np.__version__) < "2.3.0", reason="NumPy 2.3 moved its thresholds"
    ),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]


@pytest.fixture(autouse=True)
def restore_options():
    options = plait.get_printoptions()
    yield
    plait.set_printoptions(**options)


def awkward_numbers(rng, shape):
    """Of one size or of many, short or long, and sometimes special."""
    scale = 10.0 ** rng.integers(-6, 18 if rng.random() < 0.3 else 4)
    numbers = [
        rng.normal(size=shape) * scale,
        rng.uniform(1, 9, shape) * scale,
        rng.integers(-9, 9, shape) * scale,
        np.round(rng.normal(size=shape) * 30, rng.integers(4)),
        2.0 ** rng.integers(-12, 3, shape),
        2.0 ** rng.integers(-150, 400, shape),
    ][rng.integers(6)]
    special = rng.choice([np.nan, np.inf, -np.inf, 0, -0.0], shape)
    return np.where(rng.random(shape) < rng.choice([0, 0, 0.3]), special, numbers)


def assert_prints_alike(a):
    x = plait.asarray(a)
    assert str(x) == str(a)
    assert repr(x).startswith(f"Array({np.array2string(a, separator=', ', prefix='Array(')},")


@pytest.mark.parametrize("name", EVERY_DTYPE)
def test_seeded_arrays(name, rng):
    for turn in range(200):
        rank = rng.integers(4)
        shape = tuple(rng.integers(1, [1, 40, 9, 6][rank], rank)) if rank else ()
        a = awkward_numbers(rng, shape).astype(name)
        if a.dtype.kind == "c":
            a.imag = awkward_numbers(rng, shape)
        limits = {"precision": 20, "linewidth": 90, "threshold": 50, "edgeitems": 4}
        options = {key: int(rng.integers(1, limit)) for key, limit in limits.items() if turn > 100}
        plait.set_printoptions(**options)
        with np.printoptions(**options):
            assert_prints_alike(a)


@pytest.mark.parametrize("name", ["int32", "float32", "complex64"])
def test_options_of_zero(name, rng):
    options = {"precision": 0, "threshold": 0}
    plait.set_printoptions(**options)
    with np.printoptions(**options), np.errstate(all="ignore"):
        for length in range(1, 40):
            assert_prints_alike(awkward_numbers(rng, (length,)).astype(name))
    with pytest.raises(ValueError, match="edgeitems must be at least 1"):
        plait.set_printoptions(edgeitems=0)


def test_every_float16():
    for value in np.arange(0x7C01, dtype="uint16").view("float16"):
        assert str(plait.asarray(value)) == str(value)


def test_summaries_of_views(cases):
    for shape in [(2000,), (40, 3, 50), (7, 1, 7, 7, 7)]:
        x, a = cases.array("float32", shape)
        assert str(x) == str(a)
