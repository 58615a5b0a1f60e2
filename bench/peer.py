"""Runs jobs on one peer library: peer.py LIBRARY cpu|gpu JOB...

See workers.py for what it reads and prints.
"""

from __future__ import annotations

import gc
import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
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

# Makes the operands of a call, which are not held while the job waits to be timed.
Setup = Callable[[], libraries.Call]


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
    def __init__(self, library: libraries.Library, jobs: list[Job]) -> None:
        self.library = library
        self.count = max(job.rows * job.columns for job in jobs)
        self.inputs: list[Any] = []
        self.host_inputs: list[Any] = []

    def make_inputs(self) -> None:
        """Each job takes the start of the same two."""
        if not self.host_inputs:
            self.inputs = [self.library.normal(self.count, seed) for seed in (0, 1)]
            self.host_inputs = [self.library.to_host(x) for x in self.inputs]

    def prepare_expression(self, job: Job, workload: expressions.Workload) -> Setup:
        library, dtype = self.library, expressions.dtype_of(job.name)
        function = library.bind(workload.expression)
        shape = (job.columns,) if job.rows == 1 else (job.rows, job.columns)

        def matrices(inputs: list[Any]) -> list[Any]:
            return [expressions.first_elements(x, *shape) for x in inputs]

        def set_up() -> libraries.Call:
            operands = matrices(self.inputs)
            if dtype != "float32":
                operands = [library.cast(x, dtype) for x in operands]
            call = partial(function, *workload.prepare(*operands))
            return (lambda: library.to_host(call())) if workload.reads_result else call

        result = set_up()().reshape(-1)
        positions = sample_positions(workload.samples, len(result))
        got = result[positions] if workload.reads_result else library.to_host(result[positions])
        a, b = workload.prepare(*matrices(self.host_inputs))
        expect(job, positions, got, workload.reference(a, b, positions))
        return set_up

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

    def prepare(self, job: Job) -> Setup:
        if workload := expressions.workload_named(job.name):
            return self.prepare_expression(job, workload)
        if job.name == "gpt2-step":
            call = self.prepare_gpt2(job)
        elif job.name.startswith("spectrum"):
            call = self.prepare_spectrum(job)
        else:
            call = self.prepare_training(job)
        return lambda: call

    def prepare_and_weigh(self, job: Job) -> tuple[Setup, int | None]:
        """Also gives the job's peak memory, without the inputs that jobs share."""
        self.library.begin(expressions.dtype_of(job.name))
        if expressions.workload_named(job.name):
            self.make_inputs()
        gc.collect()
        before = self.library.bytes_in_use()
        set_up = self.prepare(job)
        peak = self.library.peak_bytes(set_up())
        return set_up, None if peak is None else peak - before

    def time(self, job: Job, set_up: Setup) -> float:
        self.library.begin(expressions.dtype_of(job.name))
        call = set_up()
        self.time_batches(job, call, WARM_UP_BATCHES, WARM_UP_SECONDS)
        return self.time_batches(job, call, MIN_BATCHES, TIMED_SECONDS)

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
    jobs = {job.name: job for job in map(Job.decode, encoded_jobs)}
    try:
        bench = Bench(libraries.load(name, on_gpu=place == "gpu"), list(jobs.values()))
    except (ImportError, libraries.Unavailable) as reason:
        report(missing=str(reason))
        return
    report(about=bench.library.about)
    prepared = {}
    for job in jobs.values():
        with attempt(job):
            prepared[job] = bench.prepare_and_weigh(job)
        bench.library.trim()
    report(ready=True)
    for line in sys.stdin:
        job = jobs[line.strip()]
        set_up, peak_bytes = prepared.pop(job)
        with attempt(job):
            report(end=job.name, ms=1e3 * bench.time(job, set_up), peak_bytes=peak_bytes)
        del set_up
        bench.library.trim()
        report(ready=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
