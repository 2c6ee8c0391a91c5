"""The charts of latency runs, whether of this machine or of a testbed."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import median

import numpy as np

from .. import Json
from . import knee
from .definition import Chart, Findings

PERCENTILES = (1, 5, 10, 20, 30, 40, 50, 60, 70, 75, 80, 85, 90, 95, 98, 99)
METRICS = (*(f"p{one}" for one in PERCENTILES), "mean")
_GAINS = ("p75", "p90", "p95", "p99", "mean")

# For each arm, each round's METRICS in µs.
Rounds = Mapping[str, Sequence[Mapping[str, float]]]


def statistics(meter: Json) -> dict[str, float]:
    """METRICS and more, in ns, from LatencyMeter's summary."""
    fractions, latencies = np.array(meter["latency_cdf"]).T
    between = {f"p{one}": float(np.interp(one / 100, fractions, latencies)) for one in PERCENTILES}
    return between | dict(meter["latency_ns"])


def charts(name: str, title: str, rounds: Rounds, label: str) -> list[Chart]:
    """The CDF, and each arm's gain over stock in the same round."""
    cdf = {
        arm: {str(one): [run[f"p{one}"] for run in own] for one in PERCENTILES}
        for arm, own in rounds.items()
    }
    drawn = [Chart(f"{name}-cdf", title, "Percentile", label, cdf, "cdf", "y")]
    if "stock" in rounds and len(rounds) > 1:
        gains = {
            arm: {
                metric: [
                    100 * (1 - run[metric] / stock[metric])
                    for run, stock in zip(own, rounds["stock"], strict=True)
                ]
                for metric in _GAINS
            }
            for arm, own in rounds.items()
            if arm != "stock"
        }
        drawn.append(Chart(f"{name}-gains", title, "Statistic", "Gain over stock (%)", gains))
    return drawn


def against_throughput(name: str, title: str, loads: Iterable[Rounds], label: str) -> Findings:
    """The 99th percentile, with each arm's knee. A load's place is its median `received_gbps`."""

    def throughput(load: Rounds) -> float:
        return median(run["received_gbps"] for own in load.values() for run in own)

    samples: Json = {}
    for load in sorted(loads, key=throughput):
        for arm, own in load.items():
            place = samples.setdefault(arm, {}).setdefault(f"{throughput(load):.3g}", [])
            place += [run["p99"] for run in own]
    fits, notes = {}, []
    for arm, points in samples.items():
        if found := knee.fit(list(map(float, points)), list(map(median, points.values()))):
            fits[arm] = found
            notes.append(
                f"Knee of {arm}: {found['knee']:.3g} Gbit/s, "
                f"with an RMS error in the fit of {found['rms_error']:.0%}."
            )
        else:
            notes.append(f"Knee of {arm}: none fits these {len(points)} loads.")
    chart = Chart(name, title, "Throughput (Gbit/s)", label, samples, "lines", "y", fits=fits)
    return Findings([chart], notes)
