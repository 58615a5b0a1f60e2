"""Arrays that are split or replicated over a group give what they give on one device."""

import os
import pickle

import numpy as np
import pytest
from random_programs import run_program
from support import FLOATS, assert_equal

import plait


def random_group(device, rng):
    """2 to 4 members. Options make another device of the CPU, so that values really move."""
    choices = [device, device, plait.Device("cpu"), plait.Device("cpu", deterministic=True)]
    return plait.device_group(choices[i] for i in rng.integers(4, size=rng.integers(2, 5)))


def place_at_random(x, group, rng):
    if x.ndim == 0 or rng.random() < 0.2:
        return plait.replicate(x, group)
    weights = rng.integers(0, 4, len(group.members)).tolist()
    weights = weights if any(weights) and rng.random() < 0.7 else None
    return plait.split_over(x, group, int(rng.integers(x.ndim)), weights)


def check_program(seed, device, dtype, length=8):
    rng = np.random.default_rng([seed, 1])
    group = random_group(device, rng)

    def place(a):
        x = plait.asarray(a, device=group.members[rng.integers(len(group.members))])
        return place_at_random(x if rng.random() < 0.7 else a, group, rng)

    def disturb(x):
        if rng.random() < 0.15:
            plait.eval(x)
        return place_at_random(x, group, rng) if rng.random() < 0.1 else x

    expected = run_program(seed, dtype, lambda a: plait.asarray(a, device="cpu"), length=length)
    got = run_program(seed, dtype, place, disturb, length)
    refusals = [[str(v) for _, v in log if isinstance(v, Exception)] for log in (got, expected)]
    assert refusals[0] == refusals[1], set(refusals[0]) ^ set(refusals[1])
    tolerance = 1e-3 if dtype == "float32" else 1e-8
    # The last results are read first, while those before them are still lazy.
    for (name, x), (_, y) in reversed(list(zip(got, expected, strict=True))):
        if not isinstance(x, Exception):
            assert (x.device, x.dtype, x.shape) == (group, y.dtype, y.shape), name
            a, b = np.asarray(x), np.asarray(y)
            scale = np.max(np.abs(b), initial=1, where=np.isfinite(b))
            np.testing.assert_allclose(a, b, 0, tolerance * scale, err_msg=f"{seed}: {name}")


@pytest.fixture
def group(device):
    return plait.device_group([device, "cpu", plait.Device("cpu", deterministic=True)])


def test_a_group_is_a_device(group):
    assert (group.backend, group.info.kind, group.members[0].members) == ("group", "group", ())
    for each in group, plait.device_group(["cpu"]), plait.Device("cpu+cpu", no_fusion=True):
        assert pickle.loads(pickle.dumps(each)) is each
        assert eval(repr(each)) is each
    assert plait.Device("cpu+cpu") is plait.device_group(["cpu", "cpu"])
    with pytest.raises(ValueError, match="itself a group"):
        plait.device_group([group])
    with pytest.raises(ValueError, match="not a group"):
        plait.Device("cpu").bandwidths()


def test_parts_and_placements(group):
    a = np.arange(20, dtype="float32").reshape(2, 10)
    x = plait.split_over(a, group, -1, [3, 0, 7])
    assert plait.placement(x) == (1, (0, 3, 3, 10))
    assert plait.placement(plait.replicate(x, group)) == (None, ())
    assert plait.placement(plait.place_like(a, x)) == plait.placement(x)
    assert tuple(part.device for part in plait.parts(x)) == group.members
    assert_equal(plait.parts(x)[2], a[:, 3:])
    assert_equal(plait.join(group, plait.parts(x), 1), a)
    with pytest.raises(ValueError, match="2 weights"):
        plait.split_over(x, group, weights=[1, 2])
    with pytest.raises(ValueError, match="not on a group"):
        plait.parts(plait.ones(3))


def test_other_libraries_get_a_copy(group):
    a = np.arange(7, dtype="int32")
    x = plait.split_over(a, group)
    assert_equal(pickle.loads(pickle.dumps(x)), a)
    np.testing.assert_array_equal(np.from_dlpack(x, device="cpu"), a)
    assert str(x) == str(a)
    with pytest.raises(BufferError, match="ask for a copy"):
        x.__dlpack__()
    with pytest.raises(ValueError, match="needs a copy"):
        np.asarray(x, copy=False)


@pytest.mark.many_kernels
@pytest.mark.main
def test_random_programs(cases):
    is_cpu, is_full = cases.device.backend == "cpu", os.environ.get("PLAIT_TEST_FULL") == "1"
    for _ in range((200 if is_cpu else 3) * (10 if is_full else 1)):
        check_program(int(cases.rng.integers(1 << 32)), cases.device, cases.dtype(FLOATS))
