#!/usr/bin/env python3
"""Times Plait and its peers on this machine, checks every result, and prints the ratios.

The exit status is 1 if Plait fails a workload. A missed target or a failed peer is only reported.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import sys
from functools import partial
from pathlib import Path

import workloads
from report import Report
from workers import Column, Result, Worker
from workloads import Job

FOLDER = Path(__file__).resolve().parent
CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, default=FOLDER.parent / "build", help="the CMake build folder")
    add("--device", action="append", help="cpu (default), or any number of cuda, vulkan:1, ...")
    add("--only", help="workloads to run, with commas")
    add("--json", type=Path, help="where to write the JSON (default: BUILD/bench/results.json)")
    add("--peers", help="peers to run, with commas (default: all)")
    add("--no-peers", action="store_true", help="time Plait alone")
    add("--profile", action="store_true", help="also list the device time of Plait's kernels")
    add("--no-vendor-libraries", action="store_true", help="keep Plait from cuBLASLt and BLAS")
    add("--small", action="store_true", help="use tiny sizes, to see that everything runs")
    add("--timeout", type=float, default=180, help="seconds that one workload may take")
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
    options.jobs = [jobs[name] for name in choose("workload", options.only, list(jobs))]
    peers = workloads.GPU_PEERS if options.on_gpu else workloads.CPU_PEERS
    options.peers = [] if options.no_peers else choose("peer", options.peers, list(peers))
    options.program = options.build / "bench" / "plait_bench"
    if not options.program.is_file():
        parser.error(f"{options.program} does not exist: run make, or name the folder with --build")
    return options


def set_environment() -> None:
    """What every child inherits, Plait included."""
    threads = os.environ.get("OMP_NUM_THREADS", str(CORES))
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = threads
    # These would pin OpenBLAS to slower kernels than the processor can run.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
    # Otherwise a pool of compilers would be starting up while others are timed.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    if (line_lists := FOLDER.parent.parent / "shared" / "spectrum").is_dir():
        os.environ.setdefault("PLAIT_SPECTRUM_DATA", str(line_lists))


def run_plait(device: str, options: argparse.Namespace) -> Column:
    command = [str(options.program.resolve())]
    command += ["--profile"] if options.profile else []
    command += ["--no-vendor-libraries"] if options.no_vendor_libraries else []
    column = Column(device)
    Worker(column, [*command, device], options.jobs, options.timeout).finish()
    return column


def shares(peer: str, jobs: list[Job]) -> list[list[Job]]:
    """The jobs of each process. torch.compile takes seconds a job, so it gets several."""
    count = min(len(jobs), 4, max(CORES // 4, 1)) if peer == workloads.COMPILED else 1
    return [jobs[i::count] for i in range(count)]


def run_peers(options: argparse.Namespace) -> list[Column]:
    """The peers compile and check side by side. Then they are timed one after another."""
    columns = [Column(name) for name in options.peers]
    script = [sys.executable, str(FOLDER / "peer.py")]
    place = "gpu" if options.on_gpu else "cpu"
    workers = [
        Worker(column, [*script, column.name, place], jobs, options.timeout)
        for column in columns
        for jobs in shares(column.name, options.jobs)
    ]
    for worker in [worker for worker in workers if worker.get_ready()]:
        worker.finish()
    return columns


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
    set_environment()
    devices = [run_plait(device, options) for device in options.device]
    peers = run_peers(options)
    for job in options.jobs:
        compare_losses(job, devices, peers)
    report = Report(options.jobs, devices, peers, not options.no_vendor_libraries, options.small)
    print(report.markdown(), flush=True)
    path = options.json or options.program.with_name("results.json")
    path.write_text(json.dumps(report.as_json(), indent=1) + "\n")
    print(f"wrote {path}", file=sys.stderr)
    return int(any(result.error for device in devices for result in device.results.values()))


if __name__ == "__main__":
    sys.exit(main())
