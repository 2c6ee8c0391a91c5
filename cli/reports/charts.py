"""A saved chart as a table, as CSV and as a plot: medians, with quartiles."""

import csv
import io
import textwrap
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from numpy.typing import NDArray

from .. import Json
from ..terminal import Table
from . import differences, knee, plots

_HATCHES = ("", "///", "...", "\\\\\\", "xxx", "---", "ooo")
_MARKERS = "osD^vPX"
_LINES = ("--", ":", "-", "-.")  # so that the arms stay apart in print
_DISTRIBUTIONS = {"cdf": "Packets at or below (%)", "tail": "Packets above (%)"}


def _x_values(chart: Json) -> list[str]:
    x_values = dict.fromkeys(x_value for series in chart["samples"].values() for x_value in series)
    return list(x_values) if chart["style"] == "bars" else sorted(x_values, key=float)


def _quartiles(series: Json) -> NDArray[np.float64]:
    return np.array([np.percentile(values, [25, 50, 75]) for values in series.values()]).T


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(chart: Json, kind: str) -> Table:
    def cell(values: list[float] | None) -> str:
        if not values:
            return ""
        low, middle, high = map(_number, np.percentile(values, [25, 50, 75]).tolist())
        return f"{middle} ({low} to {high})"

    if chart["style"] == "differences":
        return differences.table(chart, f"{chart['title']} ({kind}). {chart['y_label']}")
    series = chart["samples"]
    rows = [
        [x_value, *(cell(one.get(x_value)) for one in series.values())]
        for x_value in _x_values(chart)
    ]
    title = f"{chart['title']} ({kind}). {chart['y_label']}: median and quartiles"
    return Table(title, [chart["x_label"], *series], rows)


def _inert(cell: object) -> object:
    """A spreadsheet would take some names for formulas."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip()[:1] in tuple("=+-@") else cell


def _sample_rows(chart: Json) -> Iterator[list[object]]:
    yield ["series", chart["x_label"], "round", chart["y_label"]]
    for name, series in chart["samples"].items():
        for x_value, values in series.items():
            yield from ([name, x_value, *row] for row in enumerate(map(float, values), 1))


def as_csv(chart: Json) -> str:
    rows = differences.rows(chart) if chart["style"] == "differences" else _sample_rows(chart)
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _draw_bars(axes: Axes, chart: Json, number: int, series: Json, colour: str) -> None:
    x_values, width = _x_values(chart), 0.8 / len(chart["samples"])
    low, middle, high = _quartiles(series)
    axes.bar(
        [x_values.index(x_value) - 0.4 + (number + 0.5) * width for x_value in series],
        middle,
        width,
        yerr=[middle - low, high - middle],
        error_kw={"linewidth": 0.9},
        color=colour,
        hatch=_HATCHES[number % len(_HATCHES)],
        edgecolor="white",
        label=str(number),
    )


def _draw_line(axes: Axes, chart: Json, number: int, series: Json, colour: str) -> None:
    xs = np.array(list(map(float, series)))
    low, middle, high = _quartiles(series)
    look: Json = {"color": colour, "marker": _MARKERS[number % len(_MARKERS)], "markersize": 4}
    band: Json = {"color": colour, "alpha": 0.18, "linewidth": 0}
    if len(xs) > 20:
        look |= {"marker": "", "linestyle": _LINES[number % len(_LINES)]}
    if chart["style"] in _DISTRIBUTIONS:
        shares = xs if chart["style"] == "cdf" else 100 - xs
        axes.plot(middle, shares, label=str(number), **look)
        axes.fill_betweenx(shares, low, high, **band)
        return
    fitted = chart["fits"].get(list(chart["samples"])[number])
    axes.plot(xs, middle, label=str(number), **look | ({"linestyle": ""} if fitted else {}))
    axes.fill_between(xs, low, high, **band)
    if fitted:
        smooth = np.linspace(xs[0], xs[-1], 200)
        axes.plot(smooth, np.maximum(knee.curve(fitted, smooth), low.min()), color=colour)
        axes.axvline(fitted["knee"], color=colour, linestyle=":")


def _label_logarithms(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    steps = (1,) if high > 300 * low else (1, 2, 5) if high > 6 * low else range(1, 10)
    axis.set_major_locator(LogLocator(subs=list(steps), numticks=20))
    axis.set_major_formatter(FuncFormatter(lambda value, _: _number(value)))
    axis.set_minor_locator(NullLocator())


def _scale(axes: Axes, chart: Json) -> None:
    across = chart["style"] in _DISTRIBUTIONS
    for name in chart["logarithmic"]:
        horizontal = (name == "x") != across
        (axes.set_xscale if horizontal else axes.set_yscale)("log")
        _label_logarithms(axes.xaxis if horizontal else axes.yaxis)
    if across:
        plots.label(axes, chart["y_label"], _DISTRIBUTIONS[chart["style"]])
        axes.set_ylim(0 if chart["style"] == "cdf" else None, 100)
        return
    plots.label(axes, chart["x_label"], chart["y_label"])
    if axes.get_ylim()[0] < -200:  # a loss has no bound, and would flatten the gains
        axes.set_yscale("symlog", linthresh=10)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: _number(value)))
        axes.set_ylabel(f"{chart['y_label']}, logarithmic past ±10")
        axes.autoscale(axis="y")
    if "y" not in chart["logarithmic"]:
        axes.axhline(0, color="black", linewidth=0.6)
    if chart["style"] == "bars":
        x_values = _x_values(chart)
        room = max(72 // len(x_values), 8)
        labels = [
            "\n".join(
                textwrap.fill(part, room) for part in x_value.replace(", ", ",\n").split("\n")
            )
            for x_value in x_values
        ]
        axes.set_xticks(
            range(len(x_values)), labels, fontsize="medium" if len(x_values) < 9 else "small"
        )
        axes.xaxis.grid(visible=False)


def _figure_of_samples(chart: Json) -> Figure:
    drawing = Figure(layout="constrained")
    axes = drawing.add_subplot(axisbelow=True)
    names, bars = list(chart["samples"]), chart["style"] == "bars"
    for number, (name, colour) in enumerate(zip(names, plots.colours(names), strict=True)):
        (_draw_bars if bars else _draw_line)(axes, chart, number, chart["samples"][name], colour)
    axes.margins(y=0.12 if chart["marks"] else 0.05)
    _scale(axes, chart)
    for x_value, words in chart["marks"].items():
        x = _x_values(chart).index(x_value) if bars else float(x_value)
        axes.text(x, 0.95, words, transform=axes.get_xaxis_transform(), ha="center")
        if not bars:
            axes.axvline(x, 0, 0.92, color="black", linestyle=":", linewidth=0.8)
    axes.legend(
        axes.get_legend_handles_labels()[0],
        [f" {name}" for name in names],  # a leading underscore would hide it
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=len(names) if sum(len(name) + 8 for name in names) < 85 else 3,
    )
    return drawing


def figure(chart: Json, kind: str) -> Figure:
    drawing = (differences.figure if chart["style"] == "differences" else _figure_of_samples)(chart)
    drawing.suptitle(f"{chart['title']} ({kind})", fontsize="medium", wrap=True)
    return drawing
