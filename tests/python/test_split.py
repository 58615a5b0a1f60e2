"""Arrays that are split or replicated over a group give what they give on one device."""

import itertools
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
    assert_equal(plait.from_parts(group, plait.parts(x), 1), a)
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


def heat(x):
    for _ in range(3):
        x = plait.index_update(x, slice(1, -1), (x[2:] + x[:-2]) / 2)
    return x


def as_planes(x):
    return plait.moveaxis(x.reshape(-1, 16, 2), -1, 0)[None]


def sparse_product(x):
    columns = plait.place_like(plait.arange(x.size, device=x.device) % 32, x.reshape(-1))
    return plait.csr_matmul([0, 9000, x.size], columns, x.reshape(-1), x[0]) / 4096


LOCAL = {
    "elementwise": lambda x: plait.sin(x) * x.T.T + plait.ones_like(x),
    "fft": lambda x: abs(plait.fft.rfft(x)),
    "sort": plait.sort,
    "nonzero": lambda x: plait.nonzero(x > 0.5)[0] / 4096,
    "attention": lambda x: plait.nn.attention(*[x.reshape(64, 1, -1, 32)] * 3, causal=True),
    "table": lambda x: x * plait.arange(5, device=x.device)[(x * 4).astype(plait.int32)],
    "sample": lambda x: plait.image.sample(
        plait.eye(4, device=x.device)[..., None], x.reshape(-1, 16, 2), filter="cubic"
    ),
}
NEARLY_LOCAL = {
    "reduce": lambda x: x - plait.mean(x, axis=0) + plait.argmax(x) / x.size,
    "scan": lambda x: plait.cumulative_sum(x, axis=0) / 4096,
    "matmul": lambda x: x @ (x[:, :4].T @ x).T / 4096,
    "stencil": heat,
    "roll": lambda x: plait.roll(x, 1, axis=0) + plait.roll(x, -1, axis=0),
    "pad": lambda x: plait.pad(x, 1, "reflect"),
    "blur": lambda x: plait.image.box_blur(x[..., None], 3),
    "convolution": lambda x: plait.nn.conv2d(
        as_planes(x), x[:3, :18].reshape(3, 2, 3, 3), None, 1, 1
    ),
    "few rows": lambda x: plait.index_update(x, [5, -1], x[[3000, 7]]),
    "sparse": sparse_product,
    "bincount": lambda x: (
        plait.bincount((x * 50).astype(plait.int32).reshape(-1), x.reshape(-1)) / 4096
    ),
}


@pytest.mark.parametrize("name", LOCAL | NEARLY_LOCAL)
def test_little_moves_in_a_value_and_its_gradient(name, rng):
    members = [plait.Device("cpu", allow_tf32=bool(i & 1), deterministic=i > 1) for i in (1, 2, 3)]
    group, function = plait.device_group(members), (LOCAL | NEARLY_LOCAL)[name]
    whole = plait.asarray(rng.random((4096, 32), "float32"))
    x = plait.split_over(whole, group, weights=[1, 2, 1])
    plait.eval(x)
    for each in function, plait.grad(lambda x: plait.sum(plait.sin(function(x) / 8))):
        expected, before = np.asarray(each(whole)), group.stats().bytes_received
        np.testing.assert_allclose(each(x), expected, 1e-3, 1e-3 * np.abs(expected).max())
        assert group.stats().bytes_received - before <= (0 if name in LOCAL else x.nbytes / 20)


@pytest.mark.parametrize("size", [7, 90])
@pytest.mark.parametrize("place", [0, 4, 8])
def test_a_bad_index_on_any_member_fails_the_read(group, size, place):
    indices = np.zeros(9, "int32")
    indices[place] = size if place else -size - 1
    for put_table, put_indices in itertools.product([plait.replicate, plait.split_over], repeat=2):
        table, bad = put_table(np.ones(size, "float32"), group), put_indices(indices, group)
        for result in table[bad], plait.sum(table[bad]), plait.scatter_add(table, bad, 1.0):
            with pytest.raises(IndexError, match="out of range"):
                np.asarray(result)
        assert float(plait.sum(table)) == size


def test_training_on_a_split_batch(group, rng, tmp_path):
    nn = plait.nn
    model = nn.Sequential(
        nn.Linear(5, 8, bias=False), nn.BatchNorm(8), nn.Dropout(), nn.Linear(8, 3)
    )
    data, labels = rng.random((11, 5), "float32"), rng.integers(3, size=11)

    def loss(weights, batch, forward):
        return nn.cross_entropy(model(weights, batch[0], **forward), batch[1])

    def losses(device, place):
        with plait.default_device(device):
            first, second = (plait.training.Trainer(loss, model) for _ in range(2))
            loader = plait.training.Loader(place(data), place(labels), batch_size=6, key=1)
        values = [first.step(place(data), place(labels), lr=0.1) for _ in range(2)]
        first.save(tmp_path / "checkpoint.safetensors")
        second.load(tmp_path / "checkpoint.safetensors")
        return [float(each) for each in values + [second.step_from(loader, lr=0.1) for _ in "ab"]]

    got = losses(group, lambda a: plait.split_over(a, group, weights=[2, 0, 1]))
    np.testing.assert_allclose(got, losses("cpu", lambda a: plait.asarray(a, device="cpu")), 1e-4)


def test_a_restored_trainer_keeps_its_state_split(group, tmp_path):
    weights = {"w": plait.split_over(np.ones((6, 2), "float32"), group, weights=[3, 1, 2])}
    trainer = plait.training.Trainer(lambda w, batch, forward: plait.sum(w["w"] ** 2), weights)
    trainer.step(lr=0.1)
    saved = trainer.state()
    trainer.save(tmp_path / "checkpoint.safetensors")
    trainer.step(lr=0.1)
    trainer.load(tmp_path / "checkpoint.safetensors")
    for name in ("w", "trainer/exp_avg/w"):
        assert plait.placement(trainer.state()[name]) == (0, (0, 3, 4, 6))
        assert trainer.state()[name].tolist() == saved[name].tolist()


def test_compiled_functions_kernels_and_files(group, tmp_path):
    a = np.arange(14, dtype="float32").reshape(7, 2)
    x = plait.split_over(a, group)
    assert_equal(plait.compile(lambda x: plait.sum(x * x, axis=0))(x), (a * a).sum(0))
    assert_equal(plait.Elementwise("f32 f(f32 x, f32 y) { return x - y; }")(x, x[0]), a - a[0])
    plait.save(tmp_path / "x.npy", x)
    assert_equal(plait.load(tmp_path / "x.npy", device=group), a)
    with pytest.raises(plait.TraceError, match="as inputs"):
        plait.compile(lambda y: x * y)(2.0)


def test_placing_keeps_what_imported_memory_held(group):
    a = np.arange(9, dtype="float32")
    x = plait.split_over(plait.from_dlpack(a), group)
    a[:] = 0
    assert x.tolist() == list(range(9))


def test_each_member_samples_its_own_image(group):
    images = [plait.full((2 + i, 3, 1), float(i), device=m) for i, m in enumerate(group.members)]
    points = plait.split_over(plait.ones((5, 2)), group, weights=[2, 0, 3])
    assert plait.image.sample_each(images, points)[:, 0].tolist() == [0, 0, 2, 2, 2]


def test_a_long_chain_of_reshapes_between_two_transfers():
    group = plait.device_group([plait.Device("cpu"), plait.Device("cpu", deterministic=True)])
    x = plait.split_over(plait.arange(24, device=group.members[0]) * 2, group) + 1
    part = plait.parts(x)[1]
    for i in range(70):
        part = plait.reshape(part, (2 + i % 3, -1))
    copy = plait.parts(plait.replicate(part, group))[0]
    assert np.asarray(copy).ravel().tolist() == list(range(25, 48, 2))
