"""The benchmark's results as a Markdown table and as a chart."""

from __future__ import annotations

import html
import math
import platform
import re
import statistics
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from runtimes import TITLES

import forerun


@dataclass
class Row:
    name: str
    threads: int
    # By runtime: "ms", "error", and for a first run "mb".
    results: dict[str, dict[str, float]] = field(default_factory=dict)
    share_of_peak: float | None = None
    failure: str = ""

    def ratio(self, figure: str = "ms") -> float | None:
        """The best peer's figure over Forerun's."""
        peers = [result[figure] for name, result in self.results.items() if name != "forerun"]
        return min(peers) / self.results["forerun"][figure] if peers else None


def machine() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = {"litert": "ai-edge-litert"} | {n: n for n in ("onnxruntime", "openvino", "ncnn")}
    versions = ", ".join(f"{TITLES[key]} {metadata.version(p)}" for key, p in packages.items())
    processor = names[0] if names else platform.machine()
    return f"{processor} ({forerun.isa()}); Forerun {forerun.__version__}, {versions}"


def number(value: float | None, unit: str = "") -> str:
    if value is None:
        return ""
    decimals = max(0, 2 - math.floor(math.log10(value))) if value > 0 else 0
    return f"{value:.{decimals}f}{unit}"


class Table:
    """Prints each row as it comes."""

    def __init__(self, runtimes: list[str], figures: list[str]) -> None:
        self.runtimes, self.figures = runtimes, figures
        units = {"ms": "ms", "mb": "MB", "error": "error"}
        titles = ["Workload", "Threads"]
        for figure in figures:
            titles += [f"{TITLES[runtime]}, {units[figure]}" for runtime in runtimes] + ["Ratio"]
        self.has_peak = figures == ["ms"]
        titles += ["Share of peak"] * self.has_peak
        self.widths = [34] + [max(len(title), 6) for title in titles[1:]]
        self.print_cells(titles)
        self.print_cells(["-" * 34] + ["-" * (width - 1) + ":" for width in self.widths[1:]])

    def print_cells(self, cells: list[str]) -> None:
        padded = [cell.rjust(width) for cell, width in zip(cells, self.widths, strict=False)]
        print("|", " | ".join([cells[0].ljust(self.widths[0]), *padded[1:]]), "|", flush=True)

    def print(self, row: Row) -> None:
        cells = [row.name, str(row.threads)]
        if row.failure:
            return self.print_cells([*cells, f"FAILED: {row.failure}"])
        for figure in self.figures:
            cells += [number(row.results.get(name, {}).get(figure)) for name in self.runtimes]
            cells += [number(row.ratio(figure), "x")]
        if self.has_peak:
            cells += [f"{row.share_of_peak:.0%}" if row.share_of_peak else ""]
        return self.print_cells(cells)


def summary(rows: list[Row]) -> str:
    lines = []
    for threads in sorted({row.threads for row in rows}):
        ratios = {r.name: x for r in rows if r.threads == threads and (x := r.ratio())}
        if ratios:
            worst = min(ratios, key=ratios.__getitem__)
            mean = statistics.geometric_mean(ratios.values())
            lines.append(
                f"Threads {threads}: geometric mean {mean:.2f}x"
                f" over {len(ratios)} rows; the median is {statistics.median(ratios.values()):.2f}x"
                f" and the lowest is {ratios[worst]:.2f}x ({worst})."
            )
    return "\n".join(lines)


def chart(rows: list[Row]) -> str:
    """An SVG with a bar for each row's ratio."""
    left = 20 + 7 * max(len(row.name) for row in rows)
    top, unit, bar, most = 58, 110, 11, 4
    colours = ["#2563eb", "#93c5fd", "#1e3a8a"]
    ratios = {(row.name, row.threads): x for row in rows if (x := row.ratio())}
    names = list(dict.fromkeys(name for name, _ in ratios))
    counts = sorted({threads for _, threads in ratios})
    pitch = bar * len(counts) + 8
    width, bottom = left + most * unit + 70, top + pitch * len(names)

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{html.escape(words)}</text>'

    def box(x: float, y: float, length: float, series: int) -> str:
        fill = colours[series % len(colours)]
        return f'<rect x="{x}" y="{y}" width="{length:.1f}" height="{bar - 1}" fill="{fill}"/>'

    title = "Forerun's speed, as a multiple of the fastest other runtime's"
    parts = [text(12, 22, title, 'font-size="15" font-weight="bold"')]
    for series, threads in enumerate(counts):
        x = left + series * 100
        parts += [
            box(x, 35, 14, series),
            text(x + 19, 44, f"{threads} thread" + "s" * (threads > 1)),
        ]
    for step in range(most + 1):
        x, stroke = left + step * unit, "#111" if step == 1 else "#ddd"
        parts.append(f'<path d="M{x} {top - 5}V{bottom}" stroke="{stroke}"/>')
        parts.append(text(x, bottom + 15, f"{step}x", 'text-anchor="middle"'))
    for index, name in enumerate(names):
        y = top + index * pitch
        parts.append(text(left - 8, y + pitch / 2, name, 'text-anchor="end"'))
        for series, threads in enumerate(counts):
            if ratio := ratios.get((name, threads)):
                length, bar_top = min(ratio, most + 0.1) * unit, y + series * bar
                parts.append(box(left, bar_top, length, series))
                parts.append(text(left + length + 4, bar_top + 9, number(ratio), 'font-size="10"'))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 26}" '
        'font-family="sans-serif" font-size="12">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )
