"""95% confidence intervals over interleaved rounds."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float] | None  # None for a single round

    def excludes(self, value: float) -> bool:
        return self.interval is not None and not self.interval[0] <= value <= self.interval[1]


def _mean(samples: Sequence[float]) -> Estimate:
    """By Student's t."""
    from scipy.special import stdtrit  # it is slow to load: not before input can be refused

    mean = statistics.fmean(samples)
    if len(samples) < 2:
        return Estimate(mean, None)
    standard_error = statistics.stdev(samples) / math.sqrt(len(samples))
    margin = float(stdtrit(len(samples) - 1, 0.975)) * standard_error
    return Estimate(mean, (mean - margin, mean + margin))


def paired_difference(pairs: Sequence[tuple[float, float]]) -> Estimate:
    """The mean of first minus second."""
    return _mean([first - second for first, second in pairs])


def paired_ratio(pairs: Sequence[tuple[float, float]]) -> Estimate:
    """The geometric mean of first over second."""
    logs = _mean([math.log(first / second) for first, second in pairs])
    if logs.interval is None:
        return Estimate(math.exp(logs.value), None)
    return Estimate(math.exp(logs.value), (math.exp(logs.interval[0]), math.exp(logs.interval[1])))
