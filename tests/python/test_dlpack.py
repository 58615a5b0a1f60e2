"""Sharing memory with NumPy, and on CUDA with PyTorch and CuPy."""

import ctypes
import gc
import mmap
import weakref

import numpy as np
import pytest
from support import EVERY_DTYPE, assert_equal

import plait


class Legacy:
    """A producer from before DLPack 1.0."""

    def __init__(self, source):
        self.source = source
        self.__dlpack_device__ = source.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.source.__dlpack__(stream=stream)


VIEWS = {
    "whole": lambda a: a,
    "offset": lambda a: a.reshape(-1)[1:],
    "element": lambda a: a[1, 2, 3, ...],
    "transposed": lambda a: a.transpose(2, 0, 1),
    "reversed": lambda a: a[::-1, :, ::-1],
    "stepped": lambda a: a[1:, :, ::2],
    "columns": lambda a: a[:, 1:3, 2],
    "broadcast": lambda a: np.broadcast_to(a[:, :1], (3, 4, 5, 7)),
    "overlapping": lambda a: np.lib.stride_tricks.sliding_window_view(a[0], (2, 3)),
    "empty": lambda a: a[:, :0],
}


@pytest.mark.parametrize("view", VIEWS)
def test_import_shares_memory(view, rng):
    for name in EVERY_DTYPE:
        a = rng.integers(0, 100, (4, 5, 7)).astype(name)
        seen = VIEWS[view](a)
        x = plait.from_dlpack(seen, copy=False)
        assert_equal(x, seen)
        a[...] = rng.integers(0, 2, a.shape)
        assert_equal(x, seen)


def test_a_gradient_does_not_follow_imported_memory():
    a = np.arange(4, dtype="float32")
    shared, x = plait.from_dlpack(a, copy=False), plait.zeros((2, 2), device="cpu")
    ruled = plait.custom_gradient(lambda *_: shared.reshape(2, 2))(plait.sum)
    _, (from_cotangent,) = plait.vjp(lambda x: x.reshape(4) + 1, (x,), shared)
    from_rule = plait.grad(ruled)(x)
    expected = a.reshape(2, 2).copy()
    a[...] = 7
    assert_equal(from_cotangent, expected)
    assert_equal(from_rule, expected)


def test_results_that_come_in_sets_do_not_follow_imported_memory():
    a = np.ones(1, dtype="float32")
    shared, x = plait.from_dlpack(a, copy=False), plait.ones((2, 1), device="cpu")
    _, mean, variance = plait.nn.batch_norm(x, shared, shared)
    results = [mean, variance, plait.top_k(shared, 1)[0]]
    (view,) = plait.unstack(shared)
    a[...] = 7
    assert [float(plait.sum(result)) for result in results] == [1] * 3
    assert float(view) == 7


def test_misaligned_input_is_copied():
    a = np.arange(41, dtype="uint8")[1:].view("int32")[::-2]
    assert_equal(plait.from_dlpack(a), a)
    with pytest.raises(BufferError):
        plait.from_dlpack(a, copy=False)


@pytest.mark.parametrize(("rows", "width", "columns"), [(7, 9, 3), (64, 4096, 1000), (3, 50, 1)])
def test_nothing_is_read_past_an_import(rng, rows, width, columns):
    size = 1 << 20
    memory = np.frombuffer(mmap.mmap(-1, 2 * size), "int32")
    memory[: size // 4] = rng.integers(0, 9, size // 4)
    end = ctypes.c_void_p(memory.ctypes.data + size)
    assert ctypes.CDLL(None).mprotect(end, ctypes.c_size_t(size), 0) == 0
    last = memory[size // 4 - rows * width : size // 4].reshape(rows, width)[:, -columns:]
    for a in (last, last.T, last[::-1, ::-1]):
        x = plait.from_dlpack(a, copy=False)
        assert_equal(x + 1, a + 1)
        assert_equal(x.reshape(-1) * 2, a.reshape(-1) * 2)
        assert_equal(x @ x[-1], a @ a[-1])
        assert_equal(plait.sum(x, axis=0), a.sum(0))
        assert_equal(plait.sort(x), np.sort(a))


def test_results_do_not_follow_later_writes():
    a = np.ones(4)
    x = plait.from_dlpack(a)
    results = [x * 1, plait.from_dlpack(a, copy=True), plait.asarray(x, copy=True), +x]
    x[0] = 7
    a[1] = 5
    assert [y.tolist() for y in results] == [[1] * 4] * 4
    assert (x.tolist(), a.tolist()) == ([7, 1, 1, 1], [1, 5, 1, 1])


def test_import_holds_its_source():
    a = np.arange(8.0)
    source, view = weakref.ref(a), plait.from_dlpack(a)[2:]
    del a
    assert source() is not None
    assert view.tolist() == [2, 3, 4, 5, 6, 7]
    del view
    assert source() is None


@pytest.mark.parametrize("name", EVERY_DTYPE)
def test_export_is_shared_and_read_only(name):
    expected = np.arange(6).reshape(2, 3).astype(name)
    x = plait.asarray(expected)
    a = np.from_dlpack(x)
    assert not a.flags.writeable
    assert np.shares_memory(a, np.asarray(x, copy=False))
    np.testing.assert_array_equal(np.from_dlpack(x.T), expected.T, strict=True)
    x[...] = 1
    plait.eval(x)
    del x
    plait.eval(plait.ones((2, 3), dtype=getattr(plait, name)))
    np.testing.assert_array_equal(a, expected, strict=True)


def test_an_exported_copy_is_writable():
    x = plait.asarray([1, 2])
    np.from_dlpack(x, copy=True)[0] = 9
    assert x.tolist() == [1, 2]


def test_legacy_capsules():
    x = plait.from_dlpack(Legacy(np.arange(4.0)))
    assert np.from_dlpack(Legacy(x)).tolist() == [0, 1, 2, 3]
    half = plait.asarray([1.5], dtype=plait.bfloat16)
    assert plait.from_dlpack(Legacy(half)).dtype == plait.bfloat16


def test_exports_are_freed():
    device = plait.get_default_device()
    gc.collect()
    before = device.stats().bytes_in_use
    held = [np.from_dlpack(plait.arange(1000)), plait.arange(1000).__dlpack__(max_version=(1, 0))]
    assert device.stats().bytes_in_use >= before + 16000
    del held
    assert device.stats().bytes_in_use == before


@pytest.mark.everywhere
def test_other_devices_copy_when_asked(device):
    a = np.arange(5, dtype="int32")
    x = plait.from_dlpack(a, device=device)
    assert x.device == device
    np.testing.assert_array_equal(np.from_dlpack(x, device="cpu"), a)
    assert_equal(plait.from_dlpack(x, device="cpu"), a)
    if device.backend != "cpu":
        with pytest.raises(BufferError):
            np.from_dlpack(x, device="cpu", copy=False)
        with pytest.raises(BufferError):
            plait.from_dlpack(a, device=device, copy=False)
    if device.backend not in ("cpu", "cuda"):
        with pytest.raises(BufferError):
            x.__dlpack__()


def test_host_memory_is_read_in_place(device):
    try:
        memory, buffer = plait.native.host_allocate(16)
    except plait.UnsupportedError as error:
        pytest.skip(str(error))
    np.frombuffer(memory, "float32")[:] = [1, 2, 3, 4]
    x = plait.native.from_buffer(buffer, plait.float32, 4)
    del memory, buffer
    assert (x * 2).tolist() == [2, 4, 6, 8]


@pytest.mark.parametrize("peer", ["torch", "cupy"])
def test_cuda_memory_is_shared(cuda, peer):
    library = pytest.importorskip(peer)
    x = plait.reshape(plait.arange(140, dtype=plait.float32, device=cuda), (4, 5, 7)) * 2
    theirs = library.from_dlpack(x)
    address = theirs.data_ptr() if peer == "torch" else theirs.data.ptr
    ours = plait.native.buffer_of(x)
    assert address == ours.handle + ours.offset
    assert theirs.tolist() == x.tolist()

    source = theirs + 1
    shared = [source, source[1:], source.swapaxes(0, 2), source[:, 1:3, ::2]]
    imported = [plait.from_dlpack(view, copy=False) for view in shared]
    source += 1
    library.cuda.synchronize() if peer == "torch" else library.cuda.Device().synchronize()
    for y, view in zip(imported, shared, strict=True):
        assert (y.device, y.tolist()) == (cuda, view.tolist())


def test_cuda_streams_are_ordered(cuda):
    torch = pytest.importorskip("torch")
    size = 4096
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        for turn in range(1, 4):
            with torch.cuda.stream(stream):
                ones = plait.ones((size, size), device=cuda)
                theirs = torch.from_dlpack(ones @ (ones * turn))
                product = theirs @ theirs / size**2
                # If the export's memory were reused too soon, this would overwrite it.
                del theirs
                plait.eval(ones * 0)
                x = plait.from_dlpack(product)
            assert bool(plait.all(plait.abs(x / (size * turn**2) - 1) < 1e-3))


def test_a_device_on_anothers_queue(device):
    if device.backend == "cpu":
        pytest.skip("the CPU has no queue")
    queue = plait.native.queue_of(device)
    borrower = plait.native.device_from_queue(device.backend, queue)
    assert borrower is not device
    assert plait.native.queue_of(borrower) == queue
    assert (plait.arange(3, device=borrower) * 2).tolist() == [0, 2, 4]
