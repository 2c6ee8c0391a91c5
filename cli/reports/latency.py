"""The charts of latency runs, whether of this machine or of a testbed."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from statistics import median

from ..findings import PERCENTILES, Chart, Findings
from . import knee
from .answer import listed

_GAINS = ("p75", "p90", "p95", "p99", "mean")

# For each arm, each round's METRICS in µs.
Rounds = Mapping[str, Sequence[Mapping[str, float]]]


def cdf(name: str, title: str, rounds: Rounds, label: str) -> Chart:
    samples = {
        arm: {str(one): [run[f"p{one}"] for run in own] for one in PERCENTILES}
        for arm, own in rounds.items()
    }
    return Chart(f"{name}-cdf", title, "Percentile", label, samples, "cdf", "y")


def gains(name: str, title: str, rounds: Rounds) -> Chart:
    """Each arm's gain over stock in the same round."""
    samples = {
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
    return Chart(f"{name}-gains", title, "Statistic", "Gain over stock (%)", samples)


def _tenfold(points: Mapping[str, Sequence[float]]) -> float | None:
    """The throughput at which the median latency reaches ten times that at the lowest load.

    Between two loads, latency is taken to grow exponentially.
    """
    curve = [(float(x), median(latencies)) for x, latencies in points.items()]
    limit = 10 * curve[0][1]
    for (left, low), (right, high) in pairwise(curve):
        if 0 < low < limit <= high:
            return left + (right - left) * math.log(limit / low) / math.log(high / low)
    return None


def against_throughput(name: str, title: str, loads: Iterable[Rounds], label: str) -> Findings:
    """The 99th percentile, with each arm's knee.

    At each load, an arm's x value is its own median `received_gbps`.
    """
    by_arm: dict[str, dict[str, list[float]]] = {}
    for load in loads:
        for arm, own in load.items():
            x = f"{median(run['received_gbps'] for run in own):.3g}"
            by_arm.setdefault(arm, {}).setdefault(x, []).extend(run["p99"] for run in own)
    samples = {
        arm: dict(sorted(points.items(), key=lambda point: float(point[0])))
        for arm, points in by_arm.items()
    }
    fits = {
        arm: found
        for arm, points in samples.items()
        if (found := knee.fit(list(map(float, points)), list(map(median, points.values()))))
    }
    chart = Chart(name, title, "Throughput (Gbit/s)", label, samples, "lines", "y", fits=fits)
    notes = [
        f"For {arm}, a line turns into a parabola at {fitted['knee']:.3g} Gbit/s, "
        f"in a fit that is within {fitted['rms_error']:.0%}."
        for arm, fitted in fits.items()
    ]
    rises = {arm: _tenfold(points) for arm, points in samples.items()}
    if not any(rises.values()):
        reached = max((float(x) for points in samples.values() for x in points), default=0)
        conclusion = f"The 99th percentile rises less than tenfold, up to {reached:g} Gbit/s."
        return Findings(conclusion, [chart], notes)
    parts = [
        f"at {gbps:.3g} Gbit/s for {arm}" if gbps else f"never for {arm}"
        for arm, gbps in rises.items()
    ]
    return Findings(f"The 99th percentile has risen tenfold {listed(parts)}.", [chart], notes)
