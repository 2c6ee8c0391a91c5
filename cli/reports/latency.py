"""The charts of latency runs, whether of this machine or of a testbed."""

from collections.abc import Iterable, Mapping, Sequence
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
    if not fits:
        reached = max((float(x) for points in samples.values() for x in points), default=0)
        return Findings(f"No arm has a knee, up to {reached:g} Gbit/s.", [chart])
    parts = [
        f"at {fits[arm]['knee']:.3g} Gbit/s for {arm} (fit within {fits[arm]['rms_error']:.0%})"
        if arm in fits
        else f"not found for {arm}"
        for arm in samples
    ]
    return Findings(f"The knee is {listed(parts)}.", [chart])
