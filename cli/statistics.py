"""Compares arms round by round, with Student's t intervals, by default at 95%."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from . import Json


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float] | None  # None for a single round

    def fields(self) -> Json:
        return {"ratio": self.value, "interval": self.interval}

    def __str__(self) -> str:
        interval = " ({:.2f} to {:.2f})".format(*self.interval) if self.interval else ""
        return f"{self.value:.2f}{interval}"


def _mean(samples: Sequence[float], error: float = 0.05, trimmed: int = 0) -> Estimate:
    """Leaves out the `trimmed` lowest and highest samples, with the interval of Tukey and
    McLaughlin (Sankhya A, 1963)."""
    from scipy.special import stdtrit  # it is slow to load, and bad input must be refused first

    kept = sorted(samples)[trimmed : len(samples) - trimmed]
    mean = statistics.fmean(kept)
    if len(kept) < 2:
        return Estimate(mean, None)
    winsorised = kept[:1] * trimmed + kept + kept[-1:] * trimmed
    standard_error = statistics.stdev(winsorised) * math.sqrt(len(samples)) / len(kept)
    margin = float(stdtrit(len(kept) - 1, 1 - error / 2)) * standard_error
    return Estimate(mean, (mean - margin, mean + margin))


def _exponential(logs: Estimate) -> Estimate:
    def exp(value: float) -> float:
        return math.exp(min(value, 700))

    return Estimate(
        exp(logs.value), logs.interval and (exp(logs.interval[0]), exp(logs.interval[1]))
    )


def geometric_mean(ratios: Iterable[float]) -> Estimate:
    return _exponential(_mean([math.log(ratio) for ratio in ratios]))


def robust_ratio(ratios: Sequence[float], error: float) -> Estimate:
    """The geometric mean, which from ten rounds on leaves out a fifth of them at each end."""
    trimmed = len(ratios) // 5 if len(ratios) >= 10 else 0
    return _exponential(_mean([math.log(ratio) for ratio in ratios], error, trimmed))


def paired_ratio(first: Iterable[float], second: Iterable[float]) -> Estimate:
    """The geometric mean over the rounds of first divided by second."""
    return geometric_mean(one / other for one, other in zip(first, second, strict=True))


def paired_medians(passes: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Each arm's median over passes of one turn each, less what the arms of a pass share."""
    levels = [statistics.fmean(one.values()) for one in passes]
    shares = {
        arm: [one[arm] / level for one, level in zip(passes, levels, strict=True) if level]
        for arm in passes[0]
    }
    return {
        arm: statistics.median(own or [0]) * statistics.median(levels)
        for arm, own in shares.items()
    }


def speedups(baseline: Iterable[float], times: Iterable[float]) -> list[float]:
    """How much faster than the baseline each round was, in percent."""
    return [100 * (base / own - 1) for base, own in zip(baseline, times, strict=True)]
