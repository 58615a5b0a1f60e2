"""Runs jobs on one peer library: peer.py LIBRARY cpu|gpu JOB...

It compiles and checks every job, prints {"ready": true}, and starts timing when its standard input
ends. So several peers can get ready at once, and each is then timed on a quiet machine.
"""

from __future__ import annotations

import gc
import json
import os
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

try:
    import expressions
    import gpt2
    import libraries
    import numpy as np
    import spectrum
except ImportError as absence:
    print(json.dumps({"missing": str(absence)}))
    sys.exit(0)

from workloads import Job

# The same as in main.c and training.c.
WARM_UP_BATCHES, MIN_BATCHES, MAX_BATCHES = 2, 7, 2000
WARM_UP_SECONDS, TIMED_SECONDS = 0.05, 0.2
CHECKED_STEPS = 6


def report(**fields: Any) -> None:
    print(json.dumps(fields), flush=True)


@contextmanager
def attempt(job: Job) -> Iterator[None]:
    """Ends the job if the body raises, so that the others still run."""
    report(begin=job.name)
    try:
        yield
    except libraries.Unavailable as reason:
        report(end=job.name, skipped=str(reason))
    except Exception as error:
        report(end=job.name, error=f"{type(error).__name__}: {error}"[:600])


def expect(job: Job, positions: Any, got: Any, expected: Any) -> None:
    is_close = np.abs(got - expected) <= job.absolute + job.relative * np.abs(expected)
    if not is_close.all():
        i = int(np.argmin(is_close))
        raise ValueError(f"wrong result at {positions[i]}: {got[i]:.9g}, not {expected[i]:.9g}")


def sample_positions(samples: int, size: int) -> Any:
    """Every position if there are few; else the first, the last and a seeded choice."""
    if size <= samples:
        return np.arange(size)
    edge = np.arange(samples // 8)
    chosen = np.random.default_rng(0).integers(size, size=samples - 2 * len(edge))
    return np.concatenate([edge, size - 1 - edge, chosen])


class Bench:
    def __init__(self, library: libraries.Library) -> None:
        self.library = library
        self.inputs: dict[int, list[tuple[Any, Any]]] = {}

    def inputs_of(self, job: Job) -> list[Any]:
        """The two inputs on the device, then on the host. Jobs of one size share them."""
        count = job.rows * job.columns
        if count not in self.inputs:
            made = [self.library.normal(count, seed) for seed in (0, 1)]
            self.inputs[count] = [(x, self.library.to_host(x)) for x in made]
        shape = (count,) if job.rows == 1 else (job.rows, job.columns)
        return [pair[side].reshape(shape) for side in (0, 1) for pair in self.inputs[count]]

    def prepare_expression(self, job: Job) -> libraries.Call:
        workload = expressions.WORKLOADS[job.name]
        a, b, host_a, host_b = self.inputs_of(job)
        to_host = self.library.to_host
        call = self.library.bind(workload.expression, *workload.prepare(a, b))
        result = to_host(call()).ravel()
        positions = sample_positions(workload.samples, result.size)
        expect(job, positions, result[positions], workload.reference(host_a, host_b, positions))
        return (lambda: to_host(call())) if workload.reads_result else call

    def prepare_training(self, job: Job) -> libraries.Call:
        network = expressions.make_network(job.name, job.rows)
        step, taken = self.library.train(network)
        numbers = range(taken + 1, CHECKED_STEPS + 1)
        losses = np.array([float(self.library.to_host(step())) for _ in numbers])
        expected = np.array(expressions.reference_losses(network, CHECKED_STEPS)[taken:])
        expect(job, numbers, losses, expected)
        return step

    def prepare_spectrum(self, job: Job) -> libraries.Call:
        library, folder = self.library, os.environ.get("PLAIT_SPECTRUM_DATA")
        if not isinstance(library, libraries.Torch):
            raise libraries.Unavailable("only PyTorch has this workload")
        if not folder:
            raise libraries.Unavailable("PLAIT_SPECTRUM_DATA names no folder of line lists")
        function, state = spectrum.make(library.torch, library.device, Path(folder), job.rows)
        call: libraries.Call = partial(library.prepare(function), state)
        if job.name == "spectrum-graph":
            call = library.capture(call)
        error = spectrum.relative_error(Path(folder), library.to_host(call()), job.rows)
        if not error <= job.relative:
            raise ValueError(f"the relative error is {error:.3g}")
        return lambda: library.to_host(call())

    def prepare_gpt2(self, job: Job) -> libraries.Call:
        """run.py checks the losses."""
        library = self.library
        if not isinstance(library, libraries.Torch):
            raise libraries.Unavailable("only PyTorch has this workload")
        step = gpt2.make(library.torch, library.device, library.prepare, job.rows, job.columns)
        start = time.perf_counter()
        losses = [float(step())]
        seconds = time.perf_counter() - start
        losses += [float(step()) for _ in range(gpt2.CHECKED_STEPS - 1)]
        report(first_seconds=seconds, losses=losses)
        return step

    def prepare(self, job: Job) -> libraries.Call:
        if job.name == "gpt2-step":
            return self.prepare_gpt2(job)
        if job.name.startswith("spectrum"):
            return self.prepare_spectrum(job)
        is_training = job.name in expressions.NETWORKS
        return self.prepare_training(job) if is_training else self.prepare_expression(job)

    def prepare_and_weigh(self, job: Job) -> tuple[libraries.Call, int | None]:
        """Also gives the job's peak memory, without the inputs that jobs share."""
        if job.name in expressions.WORKLOADS:
            self.inputs_of(job)
        gc.collect()
        before = self.library.bytes_in_use()
        call = self.prepare(job)
        peak = self.library.peak_bytes(call)
        return call, None if peak is None else peak - before

    def time_batches(self, job: Job, call: libraries.Call, batches: int, seconds: float) -> float:
        """The median seconds of a call, over at least so many batches and seconds."""
        times: list[float] = []
        end = time.perf_counter() + seconds
        while len(times) < batches or (len(times) < MAX_BATCHES and time.perf_counter() < end):
            start = time.perf_counter()
            for _ in range(job.calls - 1):
                call()
            self.library.wait(call())
            times.append((time.perf_counter() - start) / job.calls)
        return statistics.median(times)


def main(name: str, place: str, *encoded_jobs: str) -> None:
    try:
        bench = Bench(libraries.load(name, on_gpu=place == "gpu"))
    except (ImportError, libraries.Unavailable) as reason:
        report(missing=str(reason))
        return
    report(about=bench.library.about)
    calls = {}
    for job in map(Job.decode, encoded_jobs):
        with attempt(job):
            calls[job] = bench.prepare_and_weigh(job)
    report(ready=True)
    sys.stdin.read()
    for job, (call, peak_bytes) in calls.items():
        with attempt(job):
            bench.time_batches(job, call, WARM_UP_BATCHES, WARM_UP_SECONDS)
            seconds = bench.time_batches(job, call, MIN_BATCHES, TIMED_SECONDS)
            report(end=job.name, ms=1e3 * seconds, peak_bytes=peak_bytes)


if __name__ == "__main__":
    main(*sys.argv[1:])
