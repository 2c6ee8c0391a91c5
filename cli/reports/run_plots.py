"""The figures in the report of a run, each as a PNG in base 64."""

import base64
import io

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from .comparison import METRICS, Comparison, timed
from .plots import colours, label

_LINES = ("--", ":", "-", "-.")  # so that the arms stay apart in print


def _style(comparison: Comparison, arm: str) -> tuple[str, str]:
    arms = list(comparison.runs)
    return colours(arms)[arms.index(arm)], _LINES[arms.index(arm) % len(_LINES)]


def _png(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=150, metadata={"Software": None})
    return base64.b64encode(image.getvalue()).decode()


def distribution(comparison: Comparison) -> str:
    """The CDF, and beside it the tail. Each point is the median of the runs."""
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    body, tail = figure.add_subplot(121), figure.add_subplot(122)
    for arm, runs in comparison.runs.items():
        if not timed(runs):
            continue
        fractions, latencies = np.median([run["latency_cdf"] for run in timed(runs)], axis=0).T
        latencies = np.maximum(latencies - comparison.loopback_ns, 1) / 1000
        colour, line = _style(comparison, arm)
        shown = fractions <= 0.99
        body.plot(latencies[shown], 100 * fractions[shown], line, color=colour, label=arm)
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


def percentiles(comparison: Comparison) -> str:
    """Every run's value of each metric, so that the noise shows beside any difference."""
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    axes = figure.add_subplot()
    for index, arm in enumerate(comparison.runs):
        shift = min(0.16, 0.8 / len(comparison.runs)) * (index - (len(comparison.runs) - 1) / 2)
        points = [
            (column + shift, max(value, 1) / 1000)
            for column, metric in enumerate(METRICS)
            for value in comparison.latency_ns(arm, metric)
        ]
        colour = _style(comparison, arm)[0]
        axes.plot(*zip(*points, strict=True), "o", color=colour, alpha=0.6, label=arm)
    axes.set(yscale="log", title="Each run")
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.set_xticks(range(len(METRICS)), METRICS)
    axes.legend(frameon=False)
    label(axes, "", "Latency less loopback (µs)")
    return _png(figure)


def over_time(comparison: Comparison) -> str:
    """Every run's seconds but the last, which is a part."""
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    tail, rate = figure.add_subplot(121), figure.add_subplot(122)
    for arm, runs in comparison.runs.items():
        colour, line = _style(comparison, arm)
        for number, run in enumerate(runs):
            seconds = run["series"][:-1]
            p99 = np.array([second["p99_ns"] for second in seconds], dtype=float)
            tail.plot(np.maximum(p99 - comparison.loopback_ns, 1) / 1000, line, color=colour)
            kpps = [second["received"] / 1000 for second in seconds]
            rate.plot(kpps, line, color=colour, label=None if number else arm)
    tail.set(yscale="log", title="99th percentile of each second")
    tail.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    rate.set(title="Packets received", ylim=(0, 1.1 * rate.get_ylim()[1]))
    rate.legend(frameon=False)
    label(tail, "Second of the run", "Latency less loopback (µs)")
    label(rate, "Second of the run", "kpps")
    for axes in (tail, rate):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _png(figure)
