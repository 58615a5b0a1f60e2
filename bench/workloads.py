"""The workloads: their sizes, tolerances and targets.

To add one, give it a row here, an expression and a reference in expressions.c, and the same in
expressions.py. Another size or type of a workload needs only a row, named as in softmax:f16.
"""

from __future__ import annotations

import math
from typing import NamedTuple

NUMPY, SCIPY, TORCH, COMPILED, JAX = "numpy", "scipy", "torch", "torch.compile", "jax"
GPU_PEERS = (TORCH, COMPILED, JAX)
CPU_PEERS = (NUMPY, SCIPY, *GPU_PEERS)
CORE, SHAPES, GROWTH, START_UP = GROUPS = ("core", "shapes", "growth", "start-up")
TENTH = ":tenth"
GROWN = ("chain", "sum", "column-sum", "softmax", "transpose", "cumsum", "sort", "fft-batch")


class Job(NamedTuple):
    """One workload at one size. A result may be off by absolute + relative * |reference|."""

    name: str
    rows: int
    columns: int
    calls: int  # Between syncs.
    relative: float
    absolute: float

    @property
    def group(self) -> str:
        return GROWTH if self.name.endswith(TENTH) else SHAPES if ":" in self.name else CORE

    def encode(self) -> str:
        return ",".join(map(str, self))

    @staticmethod
    def decode(text: str) -> Job:
        name, rows, columns, calls, relative, absolute = text.split(",")
        return Job(name, int(rows), int(columns), int(calls), float(relative), float(absolute))


class Target(NamedTuple):
    """At most `limit` times the fastest of `peers`, or `limit` ms if there are none."""

    limit: float
    peers: tuple[str, ...] = ()


GPU_BACKENDS = ("cuda", "vulkan", "opencl", "webgpu")
GPU_LIMITS: dict[str, tuple[float | None, ...]] = {
    "add": (1.03, 1.05, 1.05, 1.15),
    "chain": (1.03, 1.05, 1.05, 1.15),
    "sum": (1.03, 1.05, 1.1, 1.2),
    "distance": (1.03, 1.05, 1.1, 1.2),
    "column-sum": (1.05, 1.1, 1.1, 1.2),
    "softmax": (0.95, 1.0, 1.1, 1.2),
    "transpose": (1.0, 1.05, 1.05, 1.2),
    "stencil": (1.0, 1.05, 1.1, 1.2),
    "cumsum": (0.9, 1.0, 1.1, 1.2),
    "sort": (1.1, 1.3, 2.0, 2.0),
    "matmul-f32": (1.03, 1.25, 1.3, 1.8),
    "matmul-f16": (1.03, 2.3, None, None),
    "fft-batch": (1.03, 1.15, 1.2, 1.5),
    "fft-long": (1.03, 1.3, 1.4, 1.8),
    "fft-prime": (1.03, 1.5, 1.6, 2.0),
    "fft-filter": (0.4, 0.4, 0.5, 0.6),
    "round-trip": (0.7, 0.8, 1.0, 2.0),
    "spectrum": (0.5, 0.5, 0.8, 1.2),
    "spectrum-graph": (1.0, 1.0, 1.6, 2.4),
    "mlp-step": (0.6, 0.7, 1.5, 2.0),
    "cnn-step": (0.9, 1.5, 2.5, 3.0),
    "gpt2-step": (1.1, 2.5, None, None),
}
SHAPE_LIMITS = (1.5, 2.0, None, None)
COLD_SECONDS = {"chain": 1.0, "gpt2-step": 10.0}

LEVEL = [Target(1.1, (NUMPY, TORCH))]
FUSED = [Target(0.5, (NUMPY, TORCH)), Target(1.5, (COMPILED,))]
CPU_TARGETS = {
    "add": LEVEL,
    "chain": FUSED,
    "sum": LEVEL,
    "distance": FUSED,
    "column-sum": LEVEL,
    "softmax": LEVEL,
    "transpose": LEVEL,
    "stencil": FUSED,
    "cumsum": LEVEL,
    "sort": [Target(2.0, (NUMPY,))],
    "matmul-f32": [Target(1.1, (NUMPY,))],
    "fft-batch": [Target(1.2, (SCIPY,))],
    "fft-prime": [Target(1.2, (SCIPY,))],
    "mlp-step": [Target(1.0, (TORCH,))],
    "cnn-step": [Target(1.5, (TORCH,))],
    "add-16": [Target(0.002)],
}


def backend_of(device: str) -> str:
    return device.partition(":")[0]


def targets(name: str, device: str, uses_vendor_libraries: bool) -> list[Target]:
    backend = backend_of(device)
    if backend == "cpu":
        if name == "matmul-f32" and not uses_vendor_libraries:
            return [Target(1.4, (NUMPY,))]
        return CPU_TARGETS.get(name, [])
    if backend == "cuda" and not uses_vendor_libraries:
        return []
    peers = (COMPILED,) if name == "spectrum" else GPU_PEERS
    limit = GPU_LIMITS.get(name, SHAPE_LIMITS)[GPU_BACKENDS.index(backend)]
    return [] if limit is None else [Target(limit, peers)]


def cold_jobs(every: dict[str, Job]) -> list[Job]:
    gpt2 = [job for job in every.values() if job.name == "gpt2-step"]
    return [every["chain"]._replace(columns=1 << 16), *gpt2]


def is_started_cold(name: str, by: str) -> bool:
    """PyTorch eager is the peer that starts soonest."""
    return backend_of(by) == "cuda" if name == "gpt2-step" else by == TORCH or by not in CPU_PEERS


def exact(name: str, rows: int, columns: int, calls: int) -> Job:
    return Job(name, rows, columns, calls, 1e-7, 0)


def summed(name: str, rows: int, columns: int, calls: int, terms: int) -> Job:
    # Inputs are standard normal, so a sum's typical size is the root of its length. TF32 would be
    # off by ten times this.
    error = 1e-12 if "f64" in name else 1e-4
    return Job(name, rows, columns, calls, error, error * math.sqrt(terms))


def shape_jobs(count: int, row: int, matrix: int, calls: int) -> list[Job]:
    """Shapes and types beyond the core's, with about `count` elements."""
    odd, long, few = (math.isqrt(count) - 3) | 1, min(100_000, count // 4), max(calls // 4, 1)
    rows = count // row
    return [
        exact("add:odd", 1, count - 3, calls),
        exact("add:unaligned", odd, odd + 1, calls),
        exact("transpose:odd", odd, odd - 2, calls),
        exact("broadcast:first", rows, row, calls),
        exact("broadcast:middle", rows, row, calls),
        exact("broadcast:last", rows, row, calls),
        summed("row-sum:10", count // 10, 10, calls, 10),
        summed("row-sum:100000", count // long, long, calls, long),
        summed("sum:middle", rows, row, calls, 64),
        summed("column-sum:10", count // 10, 10, calls, count // 10),
        Job("softmax:10", count // 10, 10, calls, 1e-5, 0),
        Job("softmax:100000", count // long, long, calls, 1e-5, 0),
        summed("matmul:vector", rows, row, calls, row),
        summed("matmul:skinny", rows, row, calls, row),
        summed("matmul:batched", rows // 2, row, calls, 64),
        summed("matmul:odd", matrix // 2 - 1, matrix // 2 - 1, few, matrix // 2),
        # The references have the inputs from before they were rounded to f16.
        Job("chain:f16", 1, count, calls, 3e-3, 3e-3),
        Job("softmax:f16", rows, row, calls, 1e-2, 1e-7),
        Job("chain:f64", 1, count // 2, calls, 1e-12, 1e-12),
        summed("sum:f64", 1, count // 2, calls, count),
        summed("matmul:f64", matrix // 2, matrix // 2, few, matrix // 2),
    ]


def tenth_of(job: Job) -> Job:
    rows, columns = (job.rows // 10, job.columns) if job.rows > 1 else (1, job.columns // 10)
    return job._replace(name=job.name + TENTH, rows=rows, columns=columns)


def jobs(on_gpu: bool, small: bool) -> list[Job]:
    """Every job for a kind of device. `small` sizes show only that the benchmarks work."""
    side, row, matrix = (256, 128, 128) if small else (16384, 4096, 4096)
    if not on_gpu and not small:
        side, matrix = 4096, 2048
    count = side * side
    calls = 20 if on_gpu and not small else 1

    def spectra(name: str, rows: int, columns: int) -> Job:
        return Job(name, rows, columns, calls, 0, 1e-5 * math.sqrt(columns))

    batch, prime = count // row // 4, 127 if small else 4093
    # Its rows are repeats of the line list, and its tolerance is for the L2 norm.
    spectrum = Job("spectrum", 1 if small else 154, 1, calls, 1.5e-2, 0)
    # The reference has the inputs from before they were rounded. Sums in f16 would still fail.
    double = 2 * matrix
    halves = Job("matmul-f16", double, double, max(calls // 4, 1), 1e-3, 1.6e-3 * math.sqrt(double))
    every = [
        exact("add", 1, count, calls),
        Job("chain", 1, count, calls, 1e-5, 1e-5),
        summed("sum", 1, count, calls, count),
        summed("distance", 1, count, calls, count),
        summed("column-sum", side, side, calls, side),
        Job("softmax", count // row, row, calls, 1e-5, 0),
        exact("transpose", side, side, calls),
        Job("stencil", side, side, calls, 1e-6, 1e-6),
        summed("cumsum", 1, count, calls, count),
        summed("matmul-f32", matrix, matrix, max(calls // 4, 1), matrix),
        *([halves] if on_gpu else []),
        exact("sort", 1, min(count, 1 << 26), max(calls // 4, 1)),
        spectra("fft-batch", batch, row),
        spectra("fft-long", 1, batch * row),
        spectra("fft-prime", batch, prime),
        Job("fft-filter", 2 * batch, row, calls, 0, 1e-5),
        exact("round-trip", 1, 65535, 10),
        spectrum,
        *([spectrum._replace(name="spectrum-graph")] if on_gpu else []),
        Job("mlp-step", 128, 784, 1 if small else 5 * calls, 1e-3, 0),
        Job("cnn-step", 2 if small else 128, 784, calls, 1e-2, 1e-3),
    ]
    gpt2 = Job("gpt2-step", *((2, 32) if small else (8, 1024)), max(calls // 10, 1), 2e-3, 0)
    every.append(gpt2 if on_gpu else exact("add-16", 1, 16, 1000))
    tenths = [tenth_of(job) for job in every if job.name in GROWN]
    return every + shape_jobs(count // 2, row, matrix, calls) + tenths
