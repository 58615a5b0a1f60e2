"""Compares the results with their targets, as Markdown and as JSON."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

import workloads
from workers import Column, Result
from workloads import Job, Target

METHOD = (
    "Times are medians in ms, and a ratio is Plait's time over the best peer's. Each result was"
    " first checked against an f64 reference: whole if small, else its ends and a seeded sample."
)
COLD = (
    "Start-up is timed alone and with empty caches: from the start of the process to the first"
    " result of chain, and from the weights to the first loss of gpt2-step."
)
MEMORY = (
    "Peak device memory is in MiB: all that a workload holds while it runs, except the two random"
    " matrices that workloads share. JAX's is known only where it beats its earlier peaks."
)


def fastest(peers: list[Column], workload: str) -> tuple[float, str] | None:
    times = [(ms, peer.name) for peer in peers if (ms := peer.ms(workload))]
    return min(times, default=None)


def table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, cells)) for cells in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def time_cell(column: Column, workload: str) -> str:
    result = column.results.get(workload, Result())
    if result.ms is not None:
        return f"{result.ms:.4g}"
    return "FAILED" if result.error else "missing" if column.missing else "-"


def memory_cell(column: Column, workload: str) -> str:
    peak = column.results.get(workload, Result()).peak_bytes
    return "-" if peak is None else f"{peak / 2**20:.1f}"


@dataclass
class Verdict:
    limit: float
    peers: tuple[str, ...]
    value: float | None  # A ratio to the fastest of the peers, or ms if there are none.
    met: bool | None

    def describe(self) -> str:
        text = f"{self.limit:g}" if self.peers else f"{self.limit:g} ms"
        if self.peers not in ((), workloads.GPU_PEERS):
            text += f" of {'/'.join(self.peers)}"
            text += "" if self.value is None else f": {self.value:.2f}"
        return text + {None: "", True: " met", False: " MISSED"}[self.met]


@dataclass
class Report:
    jobs: list[Job]
    devices: list[Column]
    peers: list[Column]
    uses_vendor_libraries: bool
    is_small: bool
    is_cut_short: bool = False

    def ratio(self, device: Column, workload: str, peers: list[Column]) -> float | None:
        ms, best = device.ms(workload), fastest(peers, workload)
        return ms / best[0] if ms and best else None

    def judge(self, device: Column, workload: str, target: Target) -> Verdict:
        peers = [peer for peer in self.peers if peer.name in target.peers]
        value = self.ratio(device, workload, peers) if target.peers else device.ms(workload)
        met = None if value is None else value <= target.limit
        return Verdict(target.limit, target.peers, value, met)

    def verdicts(self, device: Column, workload: str) -> list[Verdict]:
        targets = workloads.targets(workload, device.name, self.uses_vendor_libraries)
        return [] if self.is_small else [self.judge(device, workload, each) for each in targets]

    def row(self, workload: str) -> list[str]:
        best = fastest(self.peers, workload)
        cells = [workload, f"{best[0]:.4g} ({best[1]})" if best else "-"]
        for device in self.devices:
            ratio = self.ratio(device, workload, self.peers)
            verdicts = "; ".join(verdict.describe() for verdict in self.verdicts(device, workload))
            cells += [
                time_cell(device, workload),
                f"{ratio:.2f}" if ratio else "-",
                verdicts or "-",
            ]
        return cells

    def notes(self) -> list[str]:
        lines = ["- The run was cut short."] if self.is_cut_short else []
        for column in self.devices + self.peers:
            about = f"missing ({column.missing})" if column.missing else column.about
            lines.append(f"- {column.name}: {about or 'did not start'}")
            for workload, result in column.results.items():
                if result.error:
                    lines.append(f"  - {workload} FAILED: {' '.join(result.error.split())}")
        return lines

    def profile(self, device: Column) -> list[list[str]]:
        return [
            [workload, kernel["kernel"], f"{kernel['launches']:g}", f"{1e3 * kernel['ms']:.1f}"]
            for workload, result in device.results.items()
            for kernel in result.kernels
        ]

    def cold_table(self) -> str:
        rows = []
        for name, limit in workloads.COLD_SECONDS.items():
            for column in self.devices + self.peers:
                if seconds := column.cold_seconds.get(name):
                    verdict = f"{limit:g} {'met' if seconds <= limit else 'MISSED'}"
                    is_judged = column in self.devices and not self.is_small
                    rows.append(
                        [name, column.name, f"{seconds:.2f}", verdict if is_judged else "-"]
                    )
        return table(["Start-up", "By", "Seconds", "Target"], rows) if rows else ""

    def markdown(self) -> str:
        names = [job.name for job in self.jobs]
        header = ["Workload", "Best peer"]
        for device in self.devices:
            header += [device.name, "Ratio", "Target"]
        parts = [table(header, [self.row(name) for name in names]), METHOD]
        if self.peers:
            rows = [[name, *(time_cell(peer, name) for peer in self.peers)] for name in names]
            parts.append(table(["Workload", *(peer.name for peer in self.peers)], rows))
        columns = self.devices + self.peers
        rows = [[name, *(memory_cell(column, name) for column in columns)] for name in names]
        parts += [table(["Peak MiB", *(column.name for column in columns)], rows), MEMORY]
        starts = [
            [name, column.name, f"{start['first_seconds']:.1f}", f"{start['losses'][-1]:.4f}"]
            for column in columns
            for name, start in column.starts.items()
        ]
        if starts:
            parts.append(
                table(
                    ["Training", "By", "First step beside others, s", "Last loss checked"], starts
                )
            )
        if cold := self.cold_table():
            parts += [cold, COLD]
        for device in self.devices:
            if rows := self.profile(device):
                header = ["Workload", f"Kernel on {device.name}", "Launches a call", "us a call"]
                parts.append(table(header, rows))
        return "\n\n".join([*parts, "\n".join(self.notes())])

    @staticmethod
    def from_json(saved: dict[str, Any]) -> Report:
        def column(fields: dict[str, Any]) -> Column:
            results = {name: Result(**result) for name, result in fields["results"].items()}
            return replace(Column(**fields), results=results)

        return Report(
            [Job(**job) for job in saved["jobs"]],
            list(map(column, saved["devices"])),
            list(map(column, saved["peers"])),
            saved["uses_vendor_libraries"],
            saved["is_small"],
        )

    def as_json(self) -> dict[str, Any]:
        comparisons = [
            {
                "workload": job.name,
                "device": device.name,
                "ms": device.ms(job.name),
                "best_peer": best[1] if (best := fastest(self.peers, job.name)) else None,
                "ratio": self.ratio(device, job.name, self.peers),
                "targets": [asdict(verdict) for verdict in self.verdicts(device, job.name)],
            }
            for job in self.jobs
            for device in self.devices
        ]
        return {
            **asdict(self),
            "jobs": [job._asdict() for job in self.jobs],
            "comparisons": comparisons,
        }
