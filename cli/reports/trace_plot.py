"""Draws a capture's frame sizes, rate and flow sizes."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from .. import Json
from .plots import COLOURS, label

_COLOUR = COLOURS[0]


def draw(detail: Json) -> Figure:
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    sizes, rate, flows = (figure.add_subplot(1, 3, position) for position in (1, 2, 3))
    if detail["synthetic"]:
        figure.suptitle("A synthetic trace")

    counts = np.trim_zeros(np.array(detail["by_size"]), "b")
    sizes.step(range(len(counts)), 100 * counts.cumsum() / counts.sum(), _COLOUR, where="post")
    sizes.set(title="Frame sizes", ylim=(0, 102), xlim=(0, None))
    label(sizes, "Original length (bytes)", "Packets at or below (%)")

    bin_seconds = detail["bin_ns"] / 1e9
    bits = 8 * np.array([size for _, size in detail["by_time"]]) / bin_seconds
    rate.stairs(bits, np.arange(len(bits) + 1) * bin_seconds, color=_COLOUR, fill=True)
    rate.set(title=f"Rate, in bins of {EngFormatter('s', 1)(bin_seconds)}")
    rate.yaxis.set_major_formatter(EngFormatter())
    label(rate, "Time as replayed (s)", "bit/s")

    flows.set(title="Flow sizes")
    if detail["by_rank"]:
        flows.loglog(*zip(*detail["by_rank"], strict=True), ".-", color=_COLOUR, markersize=3)
    label(flows, "Rank of the flow", "Packets")
    return figure
