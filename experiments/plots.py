"""The figures of a report, and what other figures share with them."""

import io
import os
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from .comparison import METRICS, Comparison, timed
from .errors import InputError
from .files import check_output, replacing

# Okabe and Ito's colours, which stay apart under colour blindness, with line styles for print.
_STYLES = {
    "stock": ("#555555", "--"),
    "nearest": ("#0072b2", "-"),
    "farthest": ("#d55e00", "-."),
    "auto": ("#009e73", ":"),
}
_SPARE_COLOURS = ("#cc79a7", "#e69f00", "#56b4e9", "#000000")


def _style(comparison: Comparison, placement: str) -> tuple[str, str]:
    if placement in _STYLES:
        return _STYLES[placement]
    others = [name for name in comparison.runs if name not in _STYLES]
    return _SPARE_COLOURS[others.index(placement) % len(_SPARE_COLOURS)], "-"


def check_path(plot: Path) -> None:
    if plot.suffix.lower() not in (".png", ".pdf", ".svg") or not os.access(plot.parent, os.W_OK):
        raise InputError(f"cannot plot to {plot}: give a PNG, PDF or SVG file in a writable folder")
    check_output(plot)


def save(figure: Figure, plot: Path) -> None:
    with replacing(plot) as draft:
        figure.savefig(draft, format=plot.suffix[1:].lower(), dpi=150)


def _png(figure: Figure) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=150, metadata={"Software": None})
    return image.getvalue()


def label(axes: Axes, x_label: str, y_label: str) -> None:
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)


def distribution(comparison: Comparison) -> bytes:
    """The CDF, and beside it the tail. Each point is the median of the runs."""
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    body, tail = figure.add_subplot(121), figure.add_subplot(122)
    for placement, runs in comparison.runs.items():
        if not timed(runs):
            continue
        fractions, latencies = np.median([run["latency_cdf"] for run in timed(runs)], axis=0).T
        latencies = np.maximum(latencies - comparison.loopback_ns, 1) / 1000
        colour, line = _style(comparison, placement)
        shown = fractions <= 0.99
        body.plot(latencies[shown], 100 * fractions[shown], line, color=colour, label=placement)
        tail.plot(latencies[:-1], 100 * (1 - fractions[:-1]), line, color=colour)

    plain = FuncFormatter(lambda value, _: f"{value:g}")
    tail.set(xscale="log", yscale="log", title="Tail")
    for axis in (tail.xaxis, tail.yaxis):
        axis.set_major_formatter(plain)
    tail.yaxis.set_minor_formatter(NullFormatter())
    body.set(title="CDF, to the 99th percentile", ylim=(0, 100))
    body.set_xlim(left=0)
    body.legend(frameon=False, loc="lower right")
    label(body, "Latency less loopback (µs)", "Packets at or below (%)")
    label(tail, "Latency less loopback (µs)", "Packets above (%)")
    return _png(figure)


def percentiles(comparison: Comparison) -> bytes:
    """Every run's value of each metric, so that the noise shows beside any difference."""
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    axes = figure.add_subplot()
    for index, placement in enumerate(comparison.runs):
        shift = min(0.16, 0.8 / len(comparison.runs)) * (index - (len(comparison.runs) - 1) / 2)
        points = [
            (column + shift, max(value, 1) / 1000)
            for column, metric in enumerate(METRICS)
            for value in comparison.latency_ns(placement, metric)
        ]
        colour = _style(comparison, placement)[0]
        axes.plot(*zip(*points, strict=True), "o", color=colour, alpha=0.6, label=placement)
    axes.set(yscale="log", title="Each run")
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.set_xticks(range(len(METRICS)), METRICS)
    axes.legend(frameon=False)
    label(axes, "", "Latency less loopback (µs)")
    return _png(figure)


def over_time(comparison: Comparison) -> bytes:
    """Every run's seconds but the last, which is a part."""
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    tail, rate = figure.add_subplot(121), figure.add_subplot(122)
    for placement, runs in comparison.runs.items():
        colour, line = _style(comparison, placement)
        for number, run in enumerate(runs):
            seconds = run["series"][:-1]
            p99 = np.array([second["p99_ns"] for second in seconds], dtype=float)
            tail.plot(np.maximum(p99 - comparison.loopback_ns, 1) / 1000, line, color=colour)
            kpps = [second["received"] / 1000 for second in seconds]
            rate.plot(kpps, line, color=colour, label=None if number else placement)
    tail.set(yscale="log", title="99th percentile of each second")
    tail.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    rate.set(title="Packets received", ylim=(0, 1.1 * rate.get_ylim()[1]))
    rate.legend(frameon=False)
    label(tail, "Second of the run", "Latency less loopback (µs)")
    label(rate, "Second of the run", "kpps")
    for axes in (tail, rate):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _png(figure)
