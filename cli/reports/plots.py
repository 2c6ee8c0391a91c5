"""What all figures share."""

import io
import os
from pathlib import Path

import matplotlib
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..errors import InputError
from ..files import check_output, replacing
from ..runner import repeated_by

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#000000")

matplotlib.style.use(
    {
        "text.parse_math": False,  # names may be a user's
        "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
        "figure.figsize": (6.8, 4),
        "axes.prop_cycle": f"cycler(color={COLOURS})",
        "axes.grid": True,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "grid.alpha": 0.3,
        "legend.frameon": False,
        "legend.fontsize": "small",
    }
)

_BASELINES = ("stock", "contiguous", "std::allocator", "shared", "no isolation")


def use_style(style: str) -> None:
    """Puts one of matplotlib's styles, or a user's style file, over our own settings."""
    if not Path(style).is_file() and style not in matplotlib.style.available:
        known = ", ".join(name for name in matplotlib.style.available if "_" not in name)
        raise InputError(f"{style} is no style: give a .mplstyle file, or one of {known}")
    try:
        matplotlib.style.use(style)
    except UnicodeError:
        raise InputError(f"{style} is not text in UTF-8: save it as that") from None


def colours(arms: list[str]) -> list[str]:
    """Baselines are grey, controls a lighter grey, and `nearest` always has the first colour."""
    cycle = matplotlib.rcParams["axes.prop_cycle"].by_key().get("color", COLOURS)
    ours = [arm for arm in arms if arm == repeated_by(arm) and arm not in _BASELINES]
    ours.sort(key=lambda arm: arm != "nearest")
    own = {arm: cycle[number % len(cycle)] for number, arm in enumerate(ours)}
    return [own.get(arm, "#555555" if arm in _BASELINES else "#a6a6a6") for arm in arms]


def check_path(plot: Path) -> None:
    if plot.suffix.lower() not in (".png", ".pdf", ".svg") or not os.access(plot.parent, os.W_OK):
        raise InputError(f"cannot plot to {plot}: give a PNG, PDF or SVG file in a writable folder")
    check_output(plot)


def save(figure: Figure, plot: Path) -> None:
    kind = plot.suffix[1:].lower()
    drawn = io.BytesIO()  # matplotlib would hide a full disk behind an error of its own
    figure.savefig(drawn, format=kind, dpi=150, metadata={"Creator": "nearslice"})
    with replacing(plot) as draft:
        draft.write_bytes(drawn.getvalue())


def label(axes: Axes, x_label: str, y_label: str) -> None:
    axes.set(xlabel=x_label, ylabel=y_label)
