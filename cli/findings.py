"""What an experiment's definition returns."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from statistics import median
from typing import Literal

from . import Json, results, verdicts

PERCENTILES = (1, 5, 10, 20, 30, 40, 50, 60, 70, 75, 80, 85, 90, 95, 98, 99)
METRICS = (*(f"p{one}" for one in PERCENTILES), "mean")

MARGIN_PERCENT = 3  # within which the arms of a timing loop are the same

_TALLIED = {
    "faster": "{} faster",
    "slower": "{} slower",
    "same": "the same",
    "inconclusive": "inconclusive",
}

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
    # For lines, x values are numbers. For a CDF or its tail they are percentiles, and are drawn
    # upwards. Differences have a panel for each x value, and show `estimates` instead of samples.
    style: Literal["bars", "lines", "cdf", "tail", "differences"] = "bars"
    logarithmic: Literal["", "x", "y", "xy"] = ""
    marks: Mapping[str, str] = field(default_factory=dict)  # words above some x values
    fits: Mapping[str, Json] = field(default_factory=dict)  # of knee.fit(), by series
    estimates: Mapping[str, Json] = field(default_factory=dict)  # comparisons, laid out as samples


@dataclass(frozen=True)
class Findings:
    conclusion: str  # one sentence, which the index puts beside the paper's
    charts: list[Chart]
    notes: list[str] = field(default_factory=list)
    placement: Mapping[str, Json] = field(default_factory=dict)  # of achieved(), by arm
    kind: Literal["measured", "simulated", "skipped"] = "measured"

    def result(self, name: str, started: str | None, machine: Json | None, settings: Json) -> Json:
        heading = {"format": results.FORMAT, "experiment": name, "started": started}
        return heading | {"machine": machine, "settings": settings} | asdict(self)


def compared(times: Iterable[float], baseline: Iterable[float], comparisons: int = 1) -> Json:
    """Judges each round's time against the baseline's, as one of several `comparisons`."""
    ratios = [own / base for own, base in zip(times, baseline, strict=True)]
    return verdicts.compare(ratios, MARGIN_PERCENT, comparisons)


def compared_in_each(pairs: Sequence[tuple[Iterable[float], Iterable[float]]]) -> list[Json]:
    """Judges several cases, each given as an arm's times and the baseline's."""
    return [compared(times, baseline, len(pairs)) for times, baseline in pairs]


def tally(comparisons: Iterable[Json]) -> str:
    """Sums up several comparisons, as they would follow "is"."""
    listed = list(comparisons)
    if len(listed) == 1:
        return verdicts.in_words(listed[0])
    parts = []
    for verdict, words in _TALLIED.items():
        changes = [abs(one["percent"] or 0) for one in listed if one["verdict"] == verdict]
        sizes = " to ".join(dict.fromkeys(f"{end(changes or [0]):.0f}%" for end in (min, max)))
        parts += [f"{words.format(sizes)} in {len(changes)}"] * bool(changes)
    return f"{', '.join(parts)} of {len(listed)} cases"


def differences(name: str, title: str, x_label: str, estimates: Mapping[str, Json]) -> Chart:
    """`estimates` has each arm's comparisons, by the name of the panel that is to show them."""
    change = "Change in time (%), so above 0 is slower"
    return Chart(name, title, x_label, change, {}, "differences", estimates=estimates)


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
