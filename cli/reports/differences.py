"""A chart of differences: each arm's change from the baseline, with its interval and verdict."""

from collections.abc import Iterator

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import Json
from ..runner import repeated_by
from ..terminal import Table
from ..verdicts import interval_text
from . import plots

_ROW_INCHES = 0.42


def _panels(chart: Json) -> list[str]:
    return list(dict.fromkeys(name for row in chart["estimates"].values() for name in row))


def _is_shown(one: Json) -> bool:
    return one["percent"] is not None and not one["withheld"]


def rows(chart: Json) -> Iterator[list[object]]:
    """The heading of the CSV file, and its rows."""
    yield ["series", chart["x_label"], "percent", "low", "high", "margin", "verdict"]
    for series, row in chart["estimates"].items():
        for name, one in row.items():
            figures = [one["percent"], *(one["interval"] or ["", ""])]
            shown = figures if _is_shown(one) else [""] * 3
            yield [series, name, *shown, one["margin"], one["verdict"]]


def table(chart: Json, title: str) -> Table:
    def cells(one: Json) -> list[str]:
        if not _is_shown(one):
            return ["withheld", "", one["verdict"]]
        return [f"{one['percent']:+.2f}%", interval_text(one["interval"], 2), one["verdict"]]

    lines = [
        [series, name, *cells(one), f"±{one['margin']:g}%"]
        for series, row in chart["estimates"].items()
        for name, one in row.items()
    ]
    header = ["arm", chart["x_label"].lower(), "change", "interval", "verdict", "same within"]
    return Table(title, header, lines)


def _draw_panel(axes: Axes, chart: Json, name: str) -> None:
    ours, control = plots.colours(["arm", "arm, again"])
    row = {
        number: own[name] for number, own in enumerate(chart["estimates"].values()) if name in own
    }
    arms, reach = list(chart["estimates"]), max(one["margin"] for one in row.values())
    axes.axvspan(-reach, reach, color=control, alpha=0.2, linewidth=0)
    axes.axvline(0, color=matplotlib.rcParams["text.color"], linewidth=0.6)
    for number, one in row.items():
        colour = ours if repeated_by(arms[number]) == arms[number] else control
        words = one["verdict"] if _is_shown(one) else "withheld"
        above: Json = {
            "transform": axes.get_yaxis_transform(),
            "ha": "right",
            "fontsize": "x-small",
        }
        axes.text(1, number - 0.17, words, **above)
        if _is_shown(one):
            axes.plot(one["percent"], number, "o", color=colour, markersize=4)
            axes.plot(
                one["interval"] or [], [number] * len(one["interval"] or []), "|-", color=colour
            )
    low, high = axes.get_xlim()
    axes.set_xlim(min(low, -1.3 * reach), max(high, 1.3 * reach))
    axes.set_title(name, fontsize="medium")
    axes.tick_params(labelsize="small")
    axes.yaxis.grid(visible=False)


def figure(chart: Json) -> Figure:
    arms, panels = list(chart["estimates"]), _panels(chart)
    width = matplotlib.rcParams["figure.figsize"][0] * (1.4 if len(panels) > 2 else 1)
    drawing = Figure(figsize=(width, 1.5 + _ROW_INCHES * len(arms)), layout="constrained")
    row = drawing.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, name in zip(row, panels, strict=True):
        _draw_panel(axes, chart, name)
    row[0].set_yticks(range(len(arms)), arms)
    row[0].set_ylim(len(arms) - 0.5, -0.7)
    drawing.supxlabel(f"{chart['y_label']}; the band counts as the same", fontsize="medium")
    return drawing
