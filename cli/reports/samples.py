"""Makes LatencyMeter's sample files into the result of an experiment, with a series for each."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .. import Json, verdicts
from ..errors import InputError
from ..findings import Chart, Findings
from ..units import microseconds

_MAX_BYTES = 16 << 30
_LATENCY = "Latency (µs)"
_STATED = (50, 90, 99, 99.9, 99.99)
_DRAWN = (*range(100), *np.arange(991, 1000) / 10, *np.arange(9991, 10000) / 100)


def _latencies_ns(path: Path) -> NDArray[np.float64]:
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is over the limit of 16 GiB: take its first lines with head")
    try:
        with path.open(encoding="utf-8-sig") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of a file with no samples
            column = file.readline().replace('"', "").split(",").index("latency_ns")
            latencies = np.loadtxt(
                file, np.uint64, delimiter=",", usecols=column, ndmin=1, quotechar='"'
            )
    except ValueError as error:
        raise InputError(
            f"{path} is damaged ({error}): give the file as the meter wrote it"
        ) from None
    if not len(latencies):
        raise InputError(f"{path} has no samples: check that stamped packets reach the meter")
    return np.maximum(latencies, 1.0)


def _percentiles(latencies: NDArray[np.float64], wanted: Sequence[float]) -> Json:
    """By nearest rank, as the meter's are. One with too few samples beyond it is left out."""
    shown = [one for one in wanted if one <= 50 or verdicts.has_enough(len(latencies), f"p{one}")]
    found = np.percentile(latencies, shown, method="inverted_cdf") / 1000
    return {f"{one:g}": [value] for one, value in zip(shown, found.tolist(), strict=True)}


def result_of(paths: Sequence[Path]) -> Json:
    has_twins = len({path.stem for path in paths}) < len(paths)
    stated, body, tail, sentences = {}, {}, {}, []
    for path in paths:
        name, latencies = str(path) if has_twins else path.stem, _latencies_ns(path)
        stated[name] = _percentiles(latencies, _STATED)
        body[name], tail[name] = (
            _percentiles(latencies, range(100)),
            _percentiles(latencies, _DRAWN),
        )
        middle = microseconds(1000 * stated[name]["50"][0])
        sentences.append(f"{middle} µs over the {len(latencies):,} samples of {name}")
    charts = [
        Chart("percentiles", "Percentiles", "Percentile", _LATENCY, stated, "bars", "y"),
        Chart("cdf", "To the 99th percentile", "Percentile", _LATENCY, body, "cdf", "y"),
        Chart("tail", "The tail", "Percentile", _LATENCY, tail, "tail", "xy"),
    ]
    notes = ["No loopback latency is subtracted. Each file is one run, so there are no intervals."]
    findings = Findings(f"The median latency is {', and '.join(sentences)}.", charts, notes)
    return findings.result("samples", None, None, {"files": ", ".join(map(str, paths))})
