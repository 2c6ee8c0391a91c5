"""What all figures share."""

import os
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..errors import InputError
from ..files import check_output, replacing
from ..runner import repeated_by

# Names may be a user's, so they are not TeX. Publishers refuse Type 3 fonts.
matplotlib.rcParams.update({"text.parse_math": False, "pdf.fonttype": 42})

_BASELINES = ("stock", "contiguous", "std::allocator", "shared", "no isolation")

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#000000")


def colours(arms: list[str]) -> list[str]:
    """Baselines are grey, controls a lighter grey, and `nearest` is always blue."""
    ours = [arm for arm in arms if arm == repeated_by(arm) and arm not in _BASELINES]
    ours.sort(key=lambda arm: arm != "nearest")
    own = {arm: COLOURS[number % len(COLOURS)] for number, arm in enumerate(ours)}
    return [own.get(arm, "#555555" if arm in _BASELINES else "#a6a6a6") for arm in arms]


def check_path(plot: Path) -> None:
    if plot.suffix.lower() not in (".png", ".pdf", ".svg") or not os.access(plot.parent, os.W_OK):
        raise InputError(f"cannot plot to {plot}: give a PNG, PDF or SVG file in a writable folder")
    check_output(plot)


def save(figure: Figure, plot: Path) -> None:
    with replacing(plot) as draft:
        figure.savefig(draft, format=plot.suffix[1:].lower(), dpi=150)


def label(axes: Axes, x_label: str, y_label: str) -> None:
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
