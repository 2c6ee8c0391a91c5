"""Tables and plots of a saved experiment: medians, with quartiles."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from .. import Json, plots
from ..tables import Table

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#555555")
_HATCHES = ("", "//", "..", "\\\\", "xx", "--", "oo")


def _places(chart: Json) -> list[str]:
    return list(dict.fromkeys(place for series in chart["samples"].values() for place in series))


def _table(chart: Json, kind: str) -> Table:
    def cell(values: list[float] | None) -> str:
        if not values:
            return ""
        low, middle, high = np.percentile(values, [25, 50, 75]).tolist()
        return f"{middle:.1f} ({low:.1f} to {high:.1f})"

    series = chart["samples"]
    rows = [[place, *(cell(one.get(place)) for one in series.values())] for place in _places(chart)]
    title = f"{chart['title']} ({kind}): {chart['y_label']}, median and quartiles"
    return Table(title, [chart["x_label"], *series], rows)


def _figure(chart: Json, kind: str) -> Figure:
    figure = Figure(figsize=(9.5, 3.8), layout="constrained")
    axes = figure.subplots()
    places, width = _places(chart), 0.8 / len(chart["samples"])
    for number, (name, series) in enumerate(chart["samples"].items()):
        low, middle, high = np.array([np.percentile(v, [25, 50, 75]) for v in series.values()]).T
        axes.bar(
            [places.index(place) - 0.4 + (number + 0.5) * width for place in series],
            middle,
            width,
            yerr=[middle - low, high - middle],
            label=name,
            color=_COLOURS[number % len(_COLOURS)],
            hatch=_HATCHES[number % len(_HATCHES)],
            edgecolor="white",
        )
    axes.set_xticks(range(len(places)), places)
    axes.set(xlabel=chart["x_label"], ylabel=chart["y_label"], title=f"{chart['title']} ({kind})")
    axes.margins(y=0.15)
    axes.spines[["top", "right"]].set_visible(False)
    for place, words in chart["marks"].items():
        axes.text(
            places.index(place), 0.95, words, transform=axes.get_xaxis_transform(), ha="center"
        )
    for text in axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False).get_texts():
        text.set_parse_math(False)  # the names may be a user's
    return figure


def publish(result: Json, folder: Path) -> None:
    for chart in result["charts"]:
        figure = _figure(chart, result["kind"])
        for suffix in ("png", "pdf"):
            plots.save(figure, folder / f"{chart['name']}.{suffix}")
        print(_table(chart, result["kind"]).text(), end="\n\n")
    print(*result["notes"], f"Saved in {folder.resolve()}", sep="\n")
