"""Threads, and leaving the interpreter."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import plait


def test_threads_share_arrays_and_functions(device):
    shared = plait.arange(1000, dtype=plait.float32)
    gradient = plait.compile(plait.grad(lambda x, t: plait.sum(x * t)))

    def work(t):
        imported = plait.from_dlpack(np.full(4, t, "float32")).to_device(device)
        return float(plait.sum(shared + imported[0])), float(gradient(shared, t)[0])

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(64))) == [(499500 + 1000 * t, t) for t in range(64)]


def test_threads_make_the_first_call_of_a_kernel_together(monkeypatch):
    same = plait.Elementwise("f32 same(f32 x) { return x; }", gradient=lambda x, y, g: g * 3)
    both, create = threading.Barrier(2, timeout=60), plait._core.kernel_create

    def create_together(*arguments):
        both.wait()
        return create(*arguments)

    def loss(x):
        y = same(x)
        both.wait()
        return y

    monkeypatch.setattr(plait._core, "kernel_create", create_together)
    with ThreadPoolExecutor(2) as pool:
        assert [float(each) for each in pool.map(plait.grad(loss), [1.0, 2.0])] == [3, 3]


def test_other_threads_run_while_one_computes():
    """With switching all but off, this thread can run again only if the other lets go itself."""
    product, order = plait.ones((1500, 1500)) @ plait.ones((1500, 1500)), []

    def compute():
        plait.eval(product)
        order.append("computed")

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread = threading.Thread(target=compute)
        thread.start()
        order.append("ran")
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert order == ["ran", "computed"]


LEAVE_BUSY = """
import threading, numpy, plait
x = plait.ones((64, 64))
step = plait.compile(lambda y: y @ y / 64)
kernel = plait.Elementwise("f32 same(f32 x) { return x; }")
held = [plait.from_dlpack(numpy.ones(4)), numpy.from_dlpack(x, device="cpu")]
held.append(held)
def spin():
    while True:
        plait.ones(4) + 1
threading.Thread(target=spin, daemon=True).start()
for _ in range(20):
    x = step(x)
"""


@pytest.mark.everywhere
def test_exit_with_live_arrays_and_queued_work(device):
    environment = {**os.environ, "PLAIT_DEVICE": str(device)}
    command = [sys.executable, "-c", LEAVE_BUSY]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert "Exception" not in done.stderr
