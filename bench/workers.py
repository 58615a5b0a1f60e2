"""Runs plait_bench and peer.py as child processes, so that a crash or a hang loses one job only.

A child prints one JSON object a line: "about" or "missing" for itself, "begin" and "end" for each
job, "losses" for the start of a training, "kernel" for each line of a profile, and "ready" when it
waits to be timed.
"""

from __future__ import annotations

import json
import queue
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass, field
from typing import Any

from workloads import Job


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

    def ms(self, workload: str) -> float | None:
        return self.results.get(workload, Result()).ms


class Worker:
    """Starts `command` on `jobs` at once, and gathers its results into `column`."""

    def __init__(self, column: Column, command: list[str], jobs: list[Job], timeout: float) -> None:
        self.column, self.command, self.jobs, self.timeout = column, command, jobs, timeout
        self.start()

    def unfinished(self) -> list[Job]:
        if self.column.missing:
            return []
        return [job for job in self.jobs if job.name not in self.column.results]

    def start(self) -> None:
        self.current: str | None = None
        self.kernels: list[dict[str, Any]] = []
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            self.command + [job.encode() for job in self.unfinished()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
        )
        self.lines: queue.Queue[bytes] = queue.Queue()
        threading.Thread(target=forward, args=(self.process, self.lines), daemon=True).start()

    def note(self, event: dict[str, Any]) -> None:
        self.column.about = event.get("about", self.column.about)
        self.column.missing = event.get("missing", self.column.missing)
        if "begin" in event:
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
        print(f"{self.column.name}: {workload}: {outcome}", file=sys.stderr, flush=True)

    def follow(self) -> bool:
        """Reads events until the child is ready to be timed (True) or is gone (False)."""
        try:
            while line := self.lines.get(timeout=self.timeout):
                event = parse_event(line)
                if "ready" in event:
                    print(f"{self.column.name}: ready to be timed", file=sys.stderr, flush=True)
                    return True
                self.note(event)
            self.bury(f"ended with status {self.process.wait(self.timeout)}")
        except (queue.Empty, subprocess.TimeoutExpired):
            self.bury(f"was silent for {self.timeout:g} s")
        return False

    def bury(self, cause: str) -> None:
        """Blames the job under way. A child that died outside any job would only do so again."""
        self.process.kill()
        self.process.wait()
        self.log.seek(0)
        tail = self.log.read()[-500:].decode(errors="replace").strip()
        self.log.close()
        blamed = [self.current] if self.current else [job.name for job in self.unfinished()]
        for workload in blamed:
            self.end(workload, Result(error=f"the process {cause}. {tail}".strip()))

    def get_ready(self) -> bool:
        """Whether a child now waits to be timed. If not, every job has its result."""
        while not self.follow():
            if not self.unfinished():
                return False
            self.start()
        return True

    def finish(self) -> None:
        """Lets a child that is ready go on, and sees every job to its result."""
        while True:
            if self.process.stdin:
                self.process.stdin.close()
            if not self.get_ready():
                return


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
