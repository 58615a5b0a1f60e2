#!/usr/bin/env python3
"""Times Plait and its peers on this machine, checks every result, and prints the ratios.

The exit status is 1 if Plait fails a workload. A missed target or a failed peer is only reported.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import workloads
from report import Report
from workers import Column, Result, Worker, log
from workloads import Job

FOLDER = Path(__file__).resolve().parent
CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
SPIN_SECONDS = 0.2  # For which a library's threads keep their cores after its last call.
CACHE_VARIABLES = (
    "PLAIT_CACHE_DIR",
    "XDG_CACHE_HOME",
    "CUDA_CACHE_PATH",
    "__GL_SHADER_DISK_CACHE_PATH",
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, default=FOLDER.parent / "build", help="the CMake build folder")
    add("--device", action="append", help="cpu (default), or any number of cuda, vulkan:1, ...")
    add("--only", help="workloads to run, with commas, or core, shapes, growth and start-up")
    add("--json", type=Path, help="where to write the JSON (default: BUILD/bench/results.json)")
    add("--peers", help="peers to run, with commas (default: all)")
    add("--no-peers", action="store_true", help="time Plait alone")
    add("--profile", action="store_true", help="also list the device time of Plait's kernels")
    add("--no-vendor-libraries", action="store_true", help="keep Plait from cuBLASLt and BLAS")
    add("--small", action="store_true", help="use tiny sizes, to see that everything runs")
    add("--timeout", type=float, default=180, help="seconds that one workload may take")
    add("--deadline", type=float, help="seconds after which to stop and report what there is")
    options = parser.parse_args()

    def choose(kind: str, given: str | None, known: list[str]) -> list[str]:
        names = given.split(",") if given else known
        if unknown := set(names) - set(known):
            parser.error(f"no {kind} {', '.join(sorted(unknown))}: choose from {', '.join(known)}")
        return [name for name in known if name in names]

    options.device = options.device or ["cpu"]
    backends = ",".join(map(workloads.backend_of, options.device))
    kinds = choose("back end", backends, ["cpu", *workloads.GPU_BACKENDS])
    options.on_gpu = "cpu" not in kinds
    if not options.on_gpu and len(kinds) > 1:
        parser.error("the CPU has sizes and peers of its own: run it separately")
    jobs = {job.name: job for job in workloads.jobs(options.on_gpu, options.small)}
    only = choose("workload", options.only, [*workloads.GROUPS, *jobs])
    options.jobs = [job for job in jobs.values() if job.name in only or job.group in only]
    options.cold_jobs = workloads.cold_jobs(jobs) if workloads.START_UP in only else []
    peers = workloads.GPU_PEERS if options.on_gpu else workloads.CPU_PEERS
    options.peers = [] if options.no_peers else choose("peer", options.peers, list(peers))
    options.program = options.build / "bench" / "plait_bench"
    if not options.program.is_file():
        parser.error(f"{options.program} does not exist: run make, or name the folder with --build")
    return options


def set_environment(on_gpu: bool) -> None:
    """What every child inherits, Plait included."""
    # For a GPU, the host's threads only compute references, in many processes at once.
    threads = "2" if on_gpu else os.environ.get("OMP_NUM_THREADS", str(CORES))
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = threads
    # These would keep libraries from kernels that they are allowed.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "NVIDIA_TF32_OVERRIDE"):
        os.environ.pop(name, None)
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    if (line_lists := FOLDER.parent.parent / "shared" / "spectrum").is_dir():
        os.environ.setdefault("PLAIT_SPECTRUM_DATA", str(line_lists))


def command_of(column: Column, options: argparse.Namespace) -> list[str]:
    if column.name in options.peers:
        place = "gpu" if options.on_gpu else "cpu"
        return [sys.executable, str(FOLDER / "peer.py"), column.name, place]
    command = [str(options.program.resolve()), "--wait"]
    command += ["--profile"] if options.profile else []
    command += ["--no-vendor-libraries"] if options.no_vendor_libraries else []
    return [*command, column.name]


def hire(devices: list[Column], peers: list[Column], options: argparse.Namespace) -> list[Worker]:
    """About one process a core, with the most for those that are slowest to compile."""

    def worker(column: Column, jobs: list[Job], **environment: str) -> Worker:
        return Worker(column, command_of(column, options), jobs, options.timeout, environment)

    workers = []
    for i, column in enumerate(devices):
        # Each starts elsewhere in the list, so that they need the most memory at different times.
        first = i * len(options.jobs) // len(devices)
        workers.append(worker(column, options.jobs[first:] + options.jobs[:first]))
    for column in peers:
        jobs, count = options.jobs, max(CORES // 8, 1)
        if column.name == workloads.COMPILED:
            longest = [job for job in jobs if job.name == "gpt2-step"]
            threads = str(max(CORES // 4, 1))
            workers.append(worker(column, longest, TORCHINDUCTOR_COMPILE_THREADS=threads))
            jobs, count = [job for job in jobs if job not in longest], max(CORES // 3, 1)
        workers += [worker(column, jobs[i::count]) for i in range(count)]
    return workers


def get_ready(workers: list[Worker], patience: float) -> None:
    """Waits for all to compile and check; after `patience` seconds, for only the first."""
    for worker in workers:
        if not worker.process:
            worker.start()
    end = time.monotonic() + patience
    while busy := [worker for worker in workers if worker.is_busy()]:
        if time.monotonic() > end and any(worker.is_ready for worker in workers):
            return
        for worker in busy:
            worker.listen(0)
            if worker.is_ready:
                log(f"{worker.column.name}: ready to time {len(worker.unfinished())}")
            elif not worker.process and worker.unfinished():
                worker.start()


def time_all(workers: list[Worker], options: argparse.Namespace, save: Callable[[], None]) -> None:
    """Goes row by row, so that a run that is cut short has whole rows."""
    while pending := [worker for worker in workers if worker.unfinished()]:
        get_ready(pending, (options.deadline or math.inf) / 2)
        late = [worker for worker in pending if worker.is_busy()]
        for worker in late:
            log(f"{worker.column.name}: paused in {worker.current}")
            worker.signal(signal.SIGSTOP)
        for job in options.jobs:
            for worker in pending:
                if worker.is_ready and job in worker.unfinished():
                    time.sleep(0 if options.on_gpu or options.small else SPIN_SECONDS)
                    worker.time(job)
            save()
        for worker in late:
            worker.signal(signal.SIGCONT)


def dismiss(workers: list[Worker]) -> None:
    """All are told first, since each takes a while to give back its memory."""
    for worker in workers:
        worker.signal(signal.SIGKILL)
    for worker in workers:
        worker.stop()


def time_cold_start(column: Column, job: Job, options: argparse.Namespace) -> None:
    """From the start of a process to its first result, checked, or else the first step of a
    training. Plait and the drivers find their caches empty."""
    with tempfile.TemporaryDirectory() as empty:
        caches = dict.fromkeys(CACHE_VARIABLES, empty)
        own = Column(column.name)
        worker = Worker(own, command_of(column, options), [job], options.timeout, caches)
        try:
            worker.start()
            worker.listen(math.inf, lambda: own.starts)
            if own.starts:
                column.cold_seconds[job.name] = own.starts[job.name]["first_seconds"]
            elif worker.is_ready and not own.results:
                column.cold_seconds[job.name] = time.monotonic() - worker.started
        finally:
            worker.stop()


def compare_losses(job: Job, devices: list[Column], peers: list[Column]) -> None:
    """Fails each training that began otherwise than the first peer's did, from the same weights."""
    started = [column for column in peers + devices if job.name in column.starts]
    for column in started[1:]:
        got, expected = column.starts[job.name]["losses"], started[0].starts[job.name]["losses"]
        if not all(map(partial(math.isclose, rel_tol=job.relative), got, expected)):
            error = f"the first losses are {got}, but those of {started[0].name} are {expected}"
            column.results[job.name] = Result(error=error)


def main() -> int:
    options = parse_arguments()
    set_environment(options.on_gpu)
    devices, peers = list(map(Column, options.device)), list(map(Column, options.peers))
    report = Report(options.jobs, devices, peers, not options.no_vendor_libraries, options.small)
    path = options.json or options.program.with_name("results.json")

    def save() -> None:
        for job in options.jobs:
            compare_losses(job, devices, peers)
        path.write_text(json.dumps(report.as_json(), indent=1) + "\n")

    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGALRM):
        signal.signal(number, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, options.deadline or 0)
    workers = hire(devices, peers, options)
    try:
        time_all(workers, options, save)
        dismiss(workers)
        for job in options.cold_jobs:
            for column in devices + peers:
                if workloads.is_started_cold(job.name, column.name):
                    time_cold_start(column, job, options)
    except KeyboardInterrupt:
        log("cut short")
        report.is_cut_short = True
    finally:
        for number in (signal.SIGTERM, signal.SIGALRM):
            signal.signal(number, signal.SIG_IGN)
        for worker in workers:
            worker.signal(signal.SIGKILL)
    save()
    print(report.markdown(), flush=True)
    print(f"wrote {path}", file=sys.stderr)
    return int(any(result.error for device in devices for result in device.results.values()))


if __name__ == "__main__":
    sys.exit(main())
