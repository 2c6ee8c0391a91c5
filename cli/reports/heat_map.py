"""Draws each core's latency to each slice, for reads and for writes."""

import numpy as np
from matplotlib.figure import Figure

from .. import Json

_MAX_LABELLED_CELLS = 400


def draw(profile: Json) -> Figure:
    cpus, slices = profile["cpus"], profile["slices"]
    size = (max(6, 2 + 0.5 * slices), 2 * max(1.8, 1.2 + 0.3 * len(cpus)))
    figure = Figure(figsize=size, layout="constrained")
    panels = {"Reads": "latency_cycles", "Writes (atomic stores)": "write_latency_cycles"}
    for position, (title, field) in enumerate(panels.items(), start=1):
        cycles = np.array([cpu[field] or [np.nan] * slices for cpu in cpus])
        axes = figure.add_subplot(2, 1, position)
        image = axes.imshow(cycles, aspect="auto", cmap="viridis_r")
        column = "Latency band" if profile["method"] == "timing-per-line" else "Slice"
        axes.set(title=title, xlabel=column, ylabel="CPU", xticks=range(slices))
        axes.set_yticks(range(len(cpus)), [str(cpu["cpu"]) for cpu in cpus])
        figure.colorbar(image, label="TSC cycles")
        middle = (np.nanmin(cycles) + np.nanmax(cycles)) / 2
        if cycles.size <= _MAX_LABELLED_CELLS:
            for (row, index), value in np.ndenumerate(cycles):
                colour = "white" if value > middle else "black"
                axes.text(index, row, f"{value:.0f}", ha="center", va="center", color=colour)
    return figure
