"""Compares arms round by round. Every interval is Student's t at 95% confidence."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from . import Json


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float] | None  # None for a single round

    def excludes(self, value: float) -> bool:
        return self.interval is not None and not self.interval[0] <= value <= self.interval[1]

    def fields(self) -> Json:
        return {"ratio": self.value, "interval": self.interval}

    def __str__(self) -> str:
        interval = " ({:.2f} to {:.2f})".format(*self.interval) if self.interval else ""
        return f"{self.value:.2f}{interval}"


def _mean(samples: Sequence[float]) -> Estimate:
    from scipy.special import stdtrit  # it is slow to load, and bad input must be refused first

    mean = statistics.fmean(samples)
    if len(samples) < 2:
        return Estimate(mean, None)
    standard_error = statistics.stdev(samples) / math.sqrt(len(samples))
    margin = float(stdtrit(len(samples) - 1, 0.975)) * standard_error
    return Estimate(mean, (mean - margin, mean + margin))


def geometric_mean(ratios: Iterable[float]) -> Estimate:
    logs = _mean([math.log(ratio) for ratio in ratios])
    interval = logs.interval and (math.exp(logs.interval[0]), math.exp(logs.interval[1]))
    return Estimate(math.exp(logs.value), interval)


def paired_difference(first: Iterable[float], second: Iterable[float]) -> Estimate:
    """The mean over the rounds of first minus second."""
    return _mean([one - other for one, other in zip(first, second, strict=True)])


def paired_ratio(first: Iterable[float], second: Iterable[float]) -> Estimate:
    """The geometric mean over the rounds of first divided by second."""
    return geometric_mean(one / other for one, other in zip(first, second, strict=True))


def speedups(baseline: Iterable[float], times: Iterable[float]) -> list[float]:
    """How much faster than the baseline each round was, in percent."""
    return [100 * (base / own - 1) for base, own in zip(baseline, times, strict=True)]


def verdict(difference: Estimate) -> str:
    """Judges a difference in time from the baseline."""
    if difference.interval is None:
        return "one round gives no interval"
    if not difference.excludes(0):
        return "no measurable difference"
    return "faster" if difference.value < 0 else "slower"
