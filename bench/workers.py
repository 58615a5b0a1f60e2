"""Runs plait_bench and peer.py as child processes, so that a crash or a hang loses one job only.

A child checks all its jobs, and then times each one whose name it is sent. So all can compile and
check at once, and each job is timed on a quiet machine. A child prints one JSON object a line:
"about" or "missing" for itself; "begin", "checked" and "end" for a job; "losses" for the start of
a training; "kernel" for each line of a profile; and "ready" whenever it waits for a name.
"""

from __future__ import annotations

import json
import math
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from workloads import Job

START = time.monotonic()


@dataclass
class Result:
    """A time in ms, or why there is none."""

    ms: float | None = None
    error: str | None = None
    skipped: str | None = None
    kernels: list[dict[str, Any]] = field(default_factory=list)
    peak_bytes: int | None = None


@dataclass
class Column:
    """All that is known of one Plait device or one peer."""

    name: str
    about: str | None = None
    missing: str | None = None
    results: dict[str, Result] = field(default_factory=dict)
    starts: dict[str, dict[str, Any]] = field(default_factory=dict)  # "losses", "first_seconds".
    cold_seconds: dict[str, float] = field(default_factory=dict)  # See time_cold_start() in run.py.

    def ms(self, workload: str) -> float | None:
        return self.results.get(workload, Result()).ms


def log(text: str) -> None:
    print(f"{time.monotonic() - START:5.1f} s  {text}", file=sys.stderr, flush=True)


class Worker:
    """Runs `command` on `jobs`, and gathers its results into `column`."""

    def __init__(
        self,
        column: Column,
        command: list[str],
        jobs: list[Job],
        timeout: float,
        environment: dict[str, str] | None = None,
    ) -> None:
        self.column, self.command, self.jobs, self.timeout = column, command, jobs, timeout
        self.environment = environment or {}
        self.process: subprocess.Popen[bytes] | None = None
        self.is_ready = False
        self.current: str | None = None

    def unfinished(self) -> list[Job]:
        if self.column.missing:
            return []
        return [job for job in self.jobs if job.name not in self.column.results]

    def start(self) -> None:
        self.current = None
        self.kernels: list[dict[str, Any]] = []
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115
        self.started = self.heard = time.monotonic()
        self.process = subprocess.Popen(
            self.command + [job.encode() for job in self.unfinished()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            env=os.environ | self.environment,
            start_new_session=True,  # Signals then reach its compilers too.
        )
        self.lines: queue.Queue[bytes] = queue.Queue()
        threading.Thread(target=forward, args=(self.process, self.lines), daemon=True).start()

    def signal(self, number: int) -> None:
        self.heard = time.monotonic()  # A pause is not silence.
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)

    def stop(self) -> int | None:
        self.signal(signal.SIGKILL)
        process, self.process, self.is_ready = self.process, None, False
        return process.wait() if process else None

    def note(self, event: dict[str, Any]) -> None:
        self.column.about = event.get("about", self.column.about)
        self.column.missing = event.get("missing", self.column.missing)
        if "ready" in event:
            self.is_ready, self.current = True, None
        elif "begin" in event:
            self.current, self.kernels = event["begin"], []
        elif "losses" in event and self.current:
            self.column.starts[self.current] = event
        elif "kernel" in event:
            self.kernels.append(event)
        elif "end" in event:
            result = Result(event.get("ms"), event.get("error"), event.get("skipped"), self.kernels)
            result.peak_bytes = event.get("peak_bytes")
            self.end(event["end"], result)

    def end(self, workload: str, result: Result) -> None:
        self.column.results[workload] = result
        self.current = None
        outcome = result.error or result.skipped or f"{result.ms:.4g} ms"
        log(f"{self.column.name}: {workload}: {outcome}")

    def is_busy(self) -> bool:
        return self.process is not None and not self.is_ready

    def listen(self, seconds: float, is_enough: Callable[[], object] = bool) -> None:
        """Follows a busy child for at most about so long."""
        end = time.monotonic() + seconds
        while self.is_busy() and not is_enough():
            try:
                line = self.lines.get(timeout=0.005)
            except queue.Empty:
                if time.monotonic() - self.heard > self.timeout:
                    self.bury(f"was silent for {self.timeout:g} s")
                elif time.monotonic() >= end:
                    return
                continue
            self.heard = time.monotonic()
            if line:
                self.note(parse_event(line))
            else:
                self.bury("ended")

    def bury(self, cause: str) -> None:
        """Blames the job under way. A child that died outside any job would only do so again."""
        status = self.stop()
        self.errors.seek(0)
        tail = self.errors.read()[-500:].decode(errors="replace").strip()
        blamed = [self.current] if self.current else [job.name for job in self.unfinished()]
        for workload in blamed:
            self.end(workload, Result(error=f"the process {cause} ({status}). {tail}".strip()))

    def time(self, job: Job) -> None:
        """Of a child that is ready."""
        self.is_ready, self.current, self.heard = False, job.name, time.monotonic()
        if self.process and self.process.stdin:
            with suppress(BrokenPipeError):
                self.process.stdin.write(f"{job.name}\n".encode())
                self.process.stdin.flush()
        self.listen(math.inf)


def forward(process: subprocess.Popen[bytes], lines: queue.Queue[bytes]) -> None:
    for line in process.stdout or ():
        lines.put(line)
    lines.put(b"")


def parse_event(line: bytes) -> dict[str, Any]:
    """Libraries and drivers print things of their own, which count as empty events."""
    try:
        event = json.loads(line)
    except ValueError:
        return {}
    return event if isinstance(event, dict) else {}
