#!/usr/bin/env python3
"""Prints the tables of docs/performance.md from run.py's results, and draws their chart."""

from __future__ import annotations

import argparse
import importlib
import json
from pathlib import Path
from typing import Any

import workloads
from report import Report, Verdict, fastest, table, time_cell
from workers import Column, Result

NAMES = {"cpu": "CPU", "cuda": "CUDA", "vulkan": "Vulkan", "opencl": "OpenCL", "webgpu": "WebGPU"}
MET, MISSED, UNJUDGED = "#3b7dbf", "#d1495b", "#a0a0a0"
LOWEST, HIGHEST = 1 / 8, 8  # The ratios at the chart's edges.


def title_of(device: Column) -> str:
    return NAMES[workloads.backend_of(device.name)]


def decisive(verdicts: list[Verdict]) -> Verdict | None:
    """The measured one that is nearest to its limit, or furthest beyond it."""
    measured = [verdict for verdict in verdicts if verdict.value]
    return max(measured, key=lambda verdict: (verdict.value or 0) / verdict.limit, default=None)


def standing(report: Report, device: Column, workload: str) -> tuple[float | None, Verdict | None]:
    """The ratio to the peers that the target names, or else to all."""
    verdict = decisive(report.verdicts(device, workload))
    if verdict and verdict.peers:
        return verdict.value, verdict
    return report.ratio(device, workload, report.peers), verdict


def ratio_cell(report: Report, device: Column, workload: str) -> str:
    ratio, verdict = standing(report, device, workload)
    if ratio is None:
        return f"{time_cell(device, workload)}{' ms' if device.ms(workload) else ''}"
    if verdict and not verdict.met:
        return f"**{ratio:.2f}** (target {verdict.limit:g}{'' if verdict.peers else ' ms'})"
    return f"{ratio:.2f}"


def group_table(report: Report, group: str) -> str:
    first, rows = report.devices[0], []
    for job in report.jobs:
        if job.group != group:
            continue
        verdict = decisive(report.verdicts(first, job.name))
        named = [peer for peer in report.peers if verdict and peer.name in verdict.peers]
        best = fastest(named or report.peers, job.name)
        size = f"{job.rows:,} x {job.columns:,}".removeprefix("1 x ").removesuffix(" x 1")
        peer = f"{best[0]:.4g} ({best[1]})" if best else "-"
        ratios = [ratio_cell(report, device, job.name) for device in report.devices]
        rows.append([f"`{job.name}`", size, peer, time_cell(first, job.name), *ratios])
    header = ["Workload", "Size", "Peer, ms", f"{title_of(first)}, ms"]
    return table([*header, *map(title_of, report.devices)], rows) if rows else ""


def growth_table(report: Report) -> str:
    """How many times the time and the memory grow with ten times the size."""

    def growth(device: Column, workload: str) -> str:
        names = (workload, workload + workloads.TENTH)
        large, small = (device.results.get(name, Result()) for name in names)
        if not (large.ms and small.ms and large.peak_bytes and small.peak_bytes):
            return "-"
        return f"{large.ms / small.ms:.1f}, {large.peak_bytes / small.peak_bytes:.1f}"

    names = [job.name for job in report.jobs if job.group == workloads.GROWTH]
    rows = [
        [f"`{name}`", *(growth(device, name) for device in report.devices)]
        for name in (name.removesuffix(workloads.TENTH) for name in names)
    ]
    return table(["Growth of time, memory", *map(title_of, report.devices)], rows) if rows else ""


def draw_device(axes: Any, report: Report, device: Column) -> None:
    for place, job in enumerate(report.jobs):
        ratio, verdict = standing(report, device, job.name)
        if ratio is None:
            continue
        colour = UNJUDGED if not verdict else MET if verdict.met else MISSED
        end = min(max(ratio, LOWEST), HIGHEST)
        axes.barh(place, end - 1, left=1, height=0.6, color=colour)
        axes.text(1.1 * HIGHEST, place, f"{ratio:.2f}", va="center", color=colour)
        if verdict and verdict.peers:
            axes.plot([verdict.limit] * 2, [place - 0.45, place + 0.45], color="black")
    axes.axvline(1, color=UNJUDGED, linewidth=0.5)
    axes.set(title=title_of(device), xscale="log", xlim=(LOWEST, HIGHEST))
    axes.set_xticks([0.25, 0.5, 1, 2, 4], ["1/4", "1/2", "1", "2", "4"])
    axes.minorticks_off()
    axes.tick_params(left=False)
    axes.spines[["top", "left", "right"]].set_visible(False)


def draw(report: Report, path: Path) -> None:
    pyplot = importlib.import_module("matplotlib.pyplot")
    # Text stays text, and the same results give the same file.
    pyplot.rcParams.update({"font.size": 8, "svg.fonttype": "none", "svg.hashsalt": ""})
    columns, rows = len(report.devices), len(report.jobs)
    size = (max(1.5 + 2 * columns, 6), 1 + 0.18 * rows)
    figure = pyplot.figure(figsize=size, layout="constrained")
    panels = figure.subplots(1, columns, sharey=True, squeeze=False)[0]
    for axes, device in zip(panels, report.devices, strict=True):
        draw_device(axes, report, device)
    panels[0].set_yticks(range(rows), [job.name for job in report.jobs])
    panels[0].set_ylim(rows - 0.5, -0.5)
    figure.suptitle(f"Plait's time over the best peer's, on {report.devices[0].about}")
    figure.supxlabel("Left is faster. Black marks are targets: blue meets one, red misses it.")
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the JSON that run.py wrote")
    parser.add_argument("chart", type=Path, nargs="?", help="an SVG to write, through matplotlib")
    options = parser.parse_args()
    report = Report.from_json(json.loads(options.results.read_text()))
    tables = [group_table(report, group) for group in (workloads.CORE, workloads.SHAPES)]
    print(*filter(None, [*tables, growth_table(report), report.cold_table()]), sep="\n\n")
    if options.chart:
        draw(report, options.chart)


if __name__ == "__main__":
    main()
