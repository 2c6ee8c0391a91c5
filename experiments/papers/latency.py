"""The charts of latency runs, whether of this machine or of a testbed."""

from collections.abc import Mapping, Sequence

from .definition import Chart

PERCENTILES = (1, 5, 10, 20, 30, 40, 50, 60, 70, 75, 80, 85, 90, 95, 98, 99)
METRICS = (*(f"p{one}" for one in PERCENTILES), "mean")
_GAINS = ("p75", "p90", "p95", "p99", "mean")

# For each arm, each round's METRICS in µs.
Rounds = Mapping[str, Sequence[Mapping[str, float]]]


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
        drawn.append(Chart(f"{name}-gains", title, "Statistic", "Latency under stock's (%)", gains))
    return drawn
