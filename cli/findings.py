"""What an experiment's definition returns."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from statistics import median
from typing import Literal

from . import Json, results

PERCENTILES = (1, 5, 10, 20, 30, 40, 50, 60, 70, 75, 80, 85, 90, 95, 98, 99)
METRICS = (*(f"p{one}" for one in PERCENTILES), "mean")

# Every round's value, by series and then by x value.
Samples = Mapping[str, Mapping[str, list[float]]]


class UnavailableError(Exception):
    """This machine cannot run the experiment, which is then saved as skipped."""


@dataclass(frozen=True)
class Chart:
    name: str  # of its files
    title: str
    x_label: str
    y_label: str
    samples: Samples
    # Except for bars, x values are numbers. Those of a CDF are percentiles, and are drawn upwards.
    style: Literal["bars", "lines", "cdf"] = "bars"
    logarithmic: Literal["", "x", "y", "xy"] = ""
    marks: Mapping[str, str] = field(default_factory=dict)  # words above some x values
    fits: Mapping[str, Json] = field(default_factory=dict)  # of knee.fit(), by series


@dataclass(frozen=True)
class Findings:
    charts: list[Chart]
    notes: list[str] = field(default_factory=list)
    placement: Mapping[str, Json] = field(default_factory=dict)  # of achieved(), by arm
    kind: Literal["measured", "simulated", "skipped"] = "measured"

    def result(self, name: str, started: str | None, machine: Json | None, settings: Json) -> Json:
        heading = {"format": results.FORMAT, "experiment": name, "started": started}
        return heading | {"machine": machine, "settings": settings} | asdict(self)


def achieved(
    layouts: Sequence[str], fractions: Iterable[float] = (), held: Iterable[bool | None] = ()
) -> Json:
    """The placement that an arm's runs really had."""
    shares, checks = list(fractions), [one for one in held if one is not None]
    return {
        "layouts": dict(Counter(layouts)),
        "placed_fraction": median(shares) if shares else None,
        "held_fraction": sum(checks) / len(checks) if checks else None,
    }


def latency_metrics(meter: Json) -> dict[str, float]:
    """METRICS and the meter's own figures, in nanoseconds, from a LatencyMeter's summary."""
    import numpy as np

    fractions, latencies = np.array(meter["latency_cdf"]).T
    between = {f"p{one}": float(np.interp(one / 100, fractions, latencies)) for one in PERCENTILES}
    return between | dict(meter["latency_ns"])
