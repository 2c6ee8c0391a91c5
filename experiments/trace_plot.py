"""`nearslice trace info --plot`: a capture's frame sizes, rate and flows."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from . import Json, files, installation
from .plots import check_path, label, save

_COLOUR = "#0072b2"


def _draw(detail: Json) -> Figure:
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


def info_and_plot(plot: Path, options: list[str]) -> None:
    files.protect("-", *options[1:])
    check_path(plot)
    with tempfile.TemporaryDirectory(prefix="nearslice-") as scratch:
        saved = Path(scratch) / "detail"
        command = [str(installation.NATIVE), "trace", *options, f"--detail={saved}"]
        status = subprocess.run(command, check=False, close_fds=False).returncode
        if status != 0 or not saved.exists():  # it has said why, or given its --help
            sys.exit(status)
        save(_draw(json.loads(saved.read_text())), plot)
