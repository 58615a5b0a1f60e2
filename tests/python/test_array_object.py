"""The array object: conversions, operators, rebinding, devices and errors."""

import array
import copy
import gc
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import EVERY_DTYPE, assert_equal

import plait

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (True, "bool"),
        (3, "int64"),
        (2.5, "float32"),
        (1 + 2j, "complex64"),
        ([], "float32"),
        ([[], []], "float32"),
        ([[True, 2], (3, 4)], "int64"),
        ([1, 2.5], "float32"),
        ([1, 2j], "complex64"),
        (range(4), "int64"),
        ([np.float64(1), np.float32(2)], "float64"),
        ([np.array(2.5), np.array(1)], "float64"),
        ([np.arange(2, dtype="int8"), np.arange(2, dtype="int16")], "int16"),
        (np.float64(0.1), "float64"),
        (np.uint8(7), "uint8"),
        (array.array("h", [1, -2]), "int16"),
        (bytearray(b"ab"), "uint8"),
    ],
)
def test_asarray_infers_dtypes(value, dtype):
    x, expected = plait.asarray(value), np.asarray(value).astype(dtype)
    assert_equal(x, expected)
    assert x.tolist() == expected.tolist()


@pytest.mark.parametrize("name", EVERY_DTYPE)
def test_buffers_of_any_strides_and_byte_order(name, rng):
    a = rng.integers(0, 100, (4, 5, 6)).astype(name)
    for source in (a, a.astype(a.dtype.newbyteorder())):
        for view in (source, source.T, source[::-1, 1::2], source[1, 2, 3, ...], source[:0]):
            assert_equal(plait.asarray(view), view.astype(name))
            assert plait.asarray(view).tolist() == view.tolist()
    assert_equal(plait.asarray(a.tolist(), dtype=getattr(plait, name)), a)


def test_asarray_copies_foreign_memory():
    a = np.ones(3)
    x = plait.asarray(a)
    a[0] = 5
    np.asarray(x)[1] = 5
    assert x.tolist() == [1, 1, 1]


def test_doubles_narrow_on_a_device_without_them():
    floor = plait.Device("cpu", portable_floor=True)
    assert "float64" not in plait.__array_namespace_info__().dtypes(device=floor)
    x = plait.asarray(np.array([0.1]), dtype=plait.float32, device=floor)
    assert_equal(x, np.float32([0.1]))
    with pytest.raises(plait.UnsupportedError, match="f64"):
        plait.asarray(np.array([0.1]), device=floor)


def test_numpys_ways_to_name_a_dtype():
    for name in (bool, int, float, complex, "uint8", np.int16, np.dtype("float16")):
        assert_equal(plait.ones(1, dtype=name), np.ones(1, name))
        assert_equal(plait.asarray([1], dtype=name), np.ones(1, name))


@pytest.mark.parametrize(
    "operation",
    [
        lambda x, n: x.reshape(2 * n, 1),
        lambda x, n: plait.histogram(x, n, np.array([0, 6])).counts,
        lambda x, n: plait.nn.max_pool1d(x[None], n),
        lambda x, n: plait.random.permutation(plait.random.key(n), n),
    ],
)
def test_numpys_integers_are_integers(operation):
    x = plait.arange(6.0)
    assert operation(x, np.int64(3)).tolist() == operation(x, 3).tolist()


def test_bfloat16():
    ml_dtypes = pytest.importorskip("ml_dtypes")
    a = np.array([1.5, -3, 257], ml_dtypes.bfloat16)
    assert_equal(plait.asarray(a) * 2, a * 2)
    assert plait.asarray(a[0]).item() == plait.asarray([a[0]]).item() == 1.5
    assert plait.asarray([257.0], dtype=plait.bfloat16).tolist() == [256.0]
    assert plait.finfo(plait.bfloat16).max == float(ml_dtypes.finfo(a.dtype).max)


def test_lists_of_arrays():
    one = plait.ones((), dtype=plait.int8)
    assert_equal(plait.asarray([[one, one], [one, one * 2]]), np.int8([[1, 1], [1, 2]]))


def test_python_floats_beside_doubles_keep_their_digits():
    x = plait.zeros(2, dtype=plait.float64)
    assert (x + [0.1, 0.2]).tolist() == [0.1, 0.2]  # noqa: RUF005
    assert plait.asarray([x[0], 0.1]).tolist() == [0, 0.1]
    x[[1, 0]] = [0.1, 0.2]
    assert x.tolist() == [0.2, 0.1]


def test_large_integers():
    top = plait.asarray([2**64 - 1], dtype=plait.uint64)
    assert (top - 2**63).tolist() == [2**63 - 1]
    assert int(plait.full((), 2**64 - 2, dtype=plait.uint64)) == 2**64 - 2
    assert plait.arange(2**64 - 2, 2**64, dtype=plait.uint64).tolist() == [2**64 - 2, 2**64 - 1]
    assert float(plait.ones((), dtype=plait.float64) * 10**30) == 1e30
    for k in (2**70, -(2**70)):
        assert_equal(plait.eye(2, k=k), np.zeros((2, 2), "float32"))
        assert bool(plait.all(plait.tril(plait.ones((2, 2)), k=k) == (k > 0)))
        assert plait.diagonal(plait.ones((2, 2)), offset=k).shape == (0,)
    for operation in (
        lambda: top + 2**64,
        lambda: plait.asarray(2**63),
        lambda: plait.asarray([2**63]),
        lambda: plait.ones(1, dtype=plait.int64) + 2**63,
        lambda: plait.ones(1, dtype=plait.uint8) + 2**63,
        lambda: plait.full(1, 2**63, dtype=plait.uint8),
    ):
        with pytest.raises(OverflowError):
            operation()


def test_foreign_operands_on_either_side(device):
    x = plait.asarray([1.0, 2.0])
    for other in (4, 4.0, np.float64(4), np.float32(4), np.int64(4), np.float32([4, 4]), [4, 4]):
        for result, expected in ((other / x, [4, 2]), (x - other, [-3, -2])):
            assert_equal(result, np.float32(expected))
            assert result.device == device
        assert (other > x).tolist() == [True, True]


def test_unknown_operands_get_their_turn():
    class Other:
        def __radd__(self, x):
            return "mine"

    assert plait.ones(2) + Other() == "mine"
    assert (plait.ones(2) == "text") is False


def test_updates_rebind_one_array(device):
    x = plait.arange(4)
    same, view, earlier = x, x[1:], x + 0
    x[1] = 10
    x += 1
    view[0] = -1
    assert same is x
    assert [each.tolist() for each in (x, view, earlier)] == [
        [1, 11, 3, 4],
        [-1, 2, 3],
        [0, 1, 2, 3],
    ]


def test_updates_reuse_memory():
    x = plait.asarray(np.zeros(1 << 16, "float32"))
    address = plait.native.buffer_of(x).handle
    for i in range(5):
        x[i] = 1
        plait.eval(x)
    assert plait.native.buffer_of(x).handle == address
    assert float(plait.sum(x)) == 5


def test_in_place_operators_keep_shape_and_dtype():
    x = plait.ones(2, dtype=plait.int8)
    x += plait.ones(2, dtype=plait.int32)
    assert_equal(x, np.int8([2, 2]))
    with pytest.raises(TypeError):
        x /= 2
    with pytest.raises(ValueError, match="shape"):
        x += plait.ones((3, 2), dtype=plait.int8)


def test_python_protocols():
    x = plait.reshape(plait.arange(6), (3, 2))
    assert (len(x), [row.tolist() for row in x]) == (3, [[0, 1], [2, 3], [4, 5]])
    assert (5 in x, 6 in x) == (True, False)
    assert ("abc"[x[0, 1]], f"{x[2, 1] / 2:.2f}", x[:1, 1].item()) == ("b", "2.50", 1)
    assert x[np.int64(1), [1, 0]].tolist() == [3, 2]
    assert x[-(10**30) : 10**30, : -(10**30)].shape == (3, 0)
    assert x[[]].shape == (0, 2)
    assert str(x) == str(np.asarray(x))
    assert repr(x[0]) == "Array([0, 1], dtype=int64, device='cpu')"


def test_copies_and_pickles(cases):
    x, a = cases.array(cases.dtype())
    for twin in (copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x))):
        assert_equal(twin, a)
        assert twin.device == x.device
        twin[...] = 1
    assert_equal(x, a)
    assert pickle.loads(pickle.dumps(x.dtype)) is copy.deepcopy(x.dtype) is x.dtype


@pytest.mark.everywhere
def test_devices(device):
    selector = str(device)
    assert plait.Device(selector) == device == plait.ones(1, device=selector).device
    assert plait.Device(selector, no_fusion=True) != device
    assert device.info in plait.devices()
    assert plait.find_device(backend=device.backend).backend == device.backend
    assert plait.asarray([1, 2], device="cpu").to_device(device).device == device
    assert plait.add(1, 2).device == plait.get_default_device() == device


def test_the_default_device():
    other = plait.Device("cpu", no_fusion=True)
    with plait.default_device(other):
        assert plait.zeros(1).device is pickle.loads(pickle.dumps(other)) is other
    assert plait.zeros(1).device != other
    plait.set_default_device(other)
    assert plait.zeros(1).device == other


def test_an_expression_is_one_kernel(device, tmp_path):
    x = plait.asarray(np.ones((4, 8), "float32"))
    before = device.stats().kernel_launches
    device.profile()
    plait.eval(plait.sum(x * plait.tanh(x) + 1, axis=1))
    plait.sync()
    device.profile(False)
    assert device.stats().kernel_launches == before + 1
    assert any("tanh" in kernel.name for kernel in device.kernels())
    plait.save_profile(tmp_path / "trace.json", device)
    assert "tanh" in (tmp_path / "trace.json").read_text()


def loop():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("error", "text", "operation"),
    [
        (ValueError, "broadcast", lambda x: x + plait.ones(2)),
        (ValueError, "devices", lambda x: x + x.to_device(plait.Device("cpu", no_fusion=True))),
        (ValueError, "length", lambda x: plait.asarray([[1], [2, 3]])),
        (ValueError, "nest", lambda x: plait.asarray(loop())),
        (ValueError, "copy", lambda x: plait.asarray([1], copy=False)),
        (ValueError, "one value", bool),
        (TypeError, "f32", lambda x: x & x),
        (TypeError, "dtype", lambda x: plait.ones(2, dtype=str)),
        (TypeError, "str", lambda x: plait.exp("text")),
        (TypeError, "NoneType", lambda x: plait.asarray([1, None])),
        (TypeError, "datetime64", lambda x: plait.asarray(np.datetime64("2020-01-01"))),
        (TypeError, "device", lambda x: plait.ones(2, device=0)),
        (TypeError, "unhashable", hash),
        (TypeError, "instances", lambda x: plait.Array()),
        (IndexError, "range", lambda x: x[3]),
        (IndexError, "range", lambda x: x[plait.asarray([3])].tolist()),
        (IndexError, "integers", lambda x: x[1.0]),
        (plait.AxisError, "axis", lambda x: plait.sum(x, axis=1)),
        (plait.DeviceError, "abacus", lambda x: plait.ones(2, device="abacus")),
        (MemoryError, "memory", lambda x: plait.eval(plait.ones(2**45))),
        (FileNotFoundError, "absent", lambda x: plait.load(ROOT / "absent.npy")),
        (NotADirectoryError, "x.npy", lambda x: plait.save(ROOT / "LICENSE" / "x.npy", x)),
        (OSError, "LICENSE", lambda x: plait.load(ROOT / "LICENSE")),
    ],
)
def test_errors(error, text, operation):
    with pytest.raises(error, match=text):
        operation(plait.ones(3))
    assert float(plait.sum(plait.ones(3))) == 3


def test_nothing_leaks():
    device = plait.get_default_device()

    def work():
        x = plait.asarray(np.ones(100, "float32"))
        x[2:] += plait.concat([x[:49], [1.0] * 49]) * 2
        plait.grad(lambda y: plait.sum(y * y))(x).tolist()
        plait.compile(lambda y: y + 1)(x).tolist()
        np.from_dlpack(plait.from_dlpack(np.ones(8)) + 1)
        x.__dlpack__()
        with pytest.raises(ZeroDivisionError):
            plait.grad(lambda y: 1 / 0)(x)

    def usage():
        for _ in range(300):
            work()
        gc.collect()
        return device.stats().bytes_in_use, sys.getallocatedblocks()

    before, after = usage(), usage()
    assert after[0] == before[0]
    assert after[1] - before[1] < 100


def test_numpy_is_not_needed():
    script = "import sys, plait; print(plait.asarray([1, 2]) + 1, 'numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[2 3] False\n"


def test_the_stub_lists_the_extension():
    stub = Path(plait.__file__).with_name("_core.pyi").read_text()
    declared = set(re.findall(r"^(?:class )?([A-Za-z]\w*):", stub, re.MULTILINE))
    assert declared == {name for name in dir(plait._core) if not name.startswith("_")}
