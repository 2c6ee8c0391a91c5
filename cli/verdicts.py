"""Answers the question of a run: is an arm faster than the baseline, and by how much?

Each round gives one ratio to the baseline for each arm and measure. The rounds are independent,
being separate processes, so the interval over them includes the luck of each process. A problem
that could make a verdict false withholds it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from . import Json
from .hosts.engines import timed_fraction
from .runner import control_of
from .statistics import robust_ratio
from .units import percent

# Each measure's margin, as a multiple of the job's. Tails are noisier than the middle.
MEASURES = {"service": 1, "p50": 1, "p99": 5, "p99.9": 5}
MEASURE_NAMES = {
    "service": "service time",
    "p50": "median latency",
    "p99": "99th percentile",
    "p99.9": "99.9th percentile",
}
LATENCIES = ("p50", "p99", "p99.9")
DEFAULT_PRECISION = 0.005

_FAMILY_ERROR = 0.05  # the chance that any of a job's intervals is wrong
_MIN_SAMPLES_BEYOND = 10
_MAX_PREEMPTED = 0.05


@dataclass(frozen=True)
class _Problem:
    sentence: str
    measures: tuple[str, ...] = tuple(MEASURES)
    arm: str | None = None  # None if it concerns all


def has_enough(samples: int, percentile: str) -> bool:
    """Whether enough samples lie beyond a percentile, such as p99, for it to mean anything."""
    return samples * (100 - float(percentile[1:])) >= 100 * _MIN_SAMPLES_BEYOND - 1e-6


def value(run: Json, measure: str) -> float | None:
    """In nanoseconds. Where stalls were watched, latency is of the packets that met none."""
    if measure == "service":
        return run["service_ns"] and float(run["service_ns"])
    kind = "stall_free_" if run["stalls"] else ""
    enough = has_enough(run[f"{kind}samples"], measure)
    return float(run[f"{kind}latency_ns"][measure]) if enough else None


def runs_by_arm(result: Json, rate: str) -> dict[str, list[Json]]:
    """The baseline comes first, and its control second."""
    baseline, *others = result["settings"]["arms"]
    runs = [run for run in result["runs"] + result["control"] if run["rate"] == rate]
    arms = (baseline, control_of(baseline), *others)
    return {arm: own for arm in arms if (own := [run for run in runs if run["arm"] == arm])}


def shared_cores(settings: Json, runs: list[Json]) -> Iterator[str]:
    """Says which of the two cores had other work."""
    if settings["cpus_share_a_core"]:
        yield "The generator and the chain ran on one core: give --cpus two cores."
    watched = [run["stalls"] for run in runs if run["stalls"]]
    for core, cpu in zip(("generator", "chain"), settings["cpus"], strict=True):
        shares = [one[core]["preempted_ns"] / max(one[core]["watched_ns"], 1) for one in watched]
        if shares and (share := fmean(shares)) > _MAX_PREEMPTED:
            yield (
                f"The {core}'s core was shared: other work had CPU {cpu} for {share:.0%} of the "
                "time. Stop that work, or choose other --cpus."
            )


def _arm_problems(arm: str, runs: list[Json], baseline: list[Json]) -> Iterator[_Problem]:
    received, foreign = (sum(run[name] for run in runs) for name in ("received", "foreign"))
    if (timed := timed_fraction(runs)) < 0.5:
        stamp = "The chain must keep the stamp at the end of each packet."
        yield _Problem(
            f"Only {percent(timed)} of the packets of {arm} came back timed, so its latency is not "
            f"that of the traffic. {stamp if foreign > received / 2 else 'See the drops.'}",
            LATENCIES,
            arm,
        )
    short = sum(run["achieved_pps"] < 0.99 * (run["requested_pps"] or 0) for run in runs)
    if short > len(runs) / 4:
        yield _Problem(
            f"The generator fell over 1% short of the rate in {short} of the {len(runs)} runs of "
            f"{arm}. Lower --rate.",
            arm=arm,
        )
    clean = 1.0
    if (samples := sum(run["samples"] for run in runs)) and runs[0]["stalls"]:
        clean = sum(run["stall_free_samples"] for run in runs) / samples
    if clean < 0.5:
        yield _Problem(
            f"Only {percent(clean)} of the packets of {arm} met no stall. Lower --rate, or use "
            "quieter cores.",
            LATENCIES,
            arm,
        )
    for measure in MEASURES:
        if sum(value(run, measure) is None for run in runs) <= len(runs) / 2:
            continue
        if measure != "service":
            cause = f"The runs of {arm} have too few samples for {measure}."
            if timed >= 0.5 and clean >= 0.5:
                cause += " Make them longer."
            yield _Problem(cause, (measure,), arm)
        elif runs[0]["stalls"] and received:
            cause = f"The chain of {arm} sends from a task or a timer, so it has no service time."
            yield _Problem(cause, (measure,), arm)
    first, base = runs[0], baseline[0]
    is_twin = first["chain"] == base["chain"] and first["placement"] != base["placement"]
    is_twin &= not first.get("trials") and not base.get("trials")  # which have a cost of their own
    if is_twin and {run["layout"] for run in runs} == {run["layout"] for run in baseline}:
        cause = first["layout_reason"] and f", because {first['layout_reason']}"
        yield _Problem(f"{arm} had the same layout as the baseline{cause}.", arm=arm)


def verdict(interval: Sequence[float] | None, margin: float) -> str:
    """Judges an interval of the change in time, in the same unit as `margin`."""
    if interval is None:
        return "inconclusive"
    low, high = interval
    if -margin <= low and high <= margin:
        return "same"
    return "slower" if low > 0 else "faster" if high < 0 else "inconclusive"


def compare(ratios: Sequence[float], margin: float, comparisons: int = 1) -> Json:
    """Judges each round's time over the baseline's. `margin` is in percent.

    The interval has Bonferroni's correction for the number of `comparisons`.
    """
    change, interval = None, None
    if ratios:
        ratio = robust_ratio(ratios, _FAMILY_ERROR / comparisons)
        change = 100 * (ratio.value - 1)
        interval = ratio.interval and [100 * (end - 1) for end in ratio.interval]
    judged = {"margin": margin, "verdict": verdict(interval, margin), "withheld": False}
    return {"percent": change, "interval": interval, "rounds": len(ratios)} | judged


def interval_text(interval: Sequence[float] | None, decimals: int = 1) -> str:
    ends = (f"{end:+.{decimals}f}%" if end <= 999 else "over +999%" for end in interval or ())
    return " to ".join(ends) or "none"


def in_words(one: Json) -> str:
    """A comparison, as it would follow "is"."""
    if one["withheld"] or one["percent"] is None:
        return "not judged"
    interval = interval_text(one["interval"]) if one["interval"] else "one round gives no interval"
    if one["verdict"] in ("faster", "slower"):
        return f"{abs(one['percent']):.1f}% {one['verdict']} ({interval})"
    if one["verdict"] == "same":
        return f"the same to within {one['margin']:g}%"
    return f"inconclusive ({interval})"


def as_named(runs: list[Json]) -> list[Json]:
    """Leaves out the runs that fell back to `stock` for want of slices, unless all did."""
    placed = [run for run in runs if run["layout"] != "stock"]
    return placed if placed and runs[0]["placement"] != "auto" else runs


def _ratios(runs: list[Json], baseline: list[Json], measure: str) -> list[float]:
    base = {run["round"]: value(run, measure) for run in as_named(baseline)}
    pairs = ((value(run, measure), base.get(run["round"])) for run in as_named(runs))
    return [own / other for own, other in pairs if own and other]


def _is_control_that_differs(one: Json) -> bool:
    return one["control"] and verdict(one["interval"], one["margin"]) in ("faster", "slower")


def _judge_rate(result: Json, rate: str, count: int) -> tuple[list[Json], list[str]]:
    arms = runs_by_arm(result, rate)
    baseline, precision = result["settings"]["arms"][0], result["settings"]["precision"]
    if baseline not in arms:
        return [], []
    problems = list(map(_Problem, shared_cores(result["settings"], arms[baseline])))
    comparisons = []
    for arm, runs in arms.items():
        is_control = arm == control_of(baseline)
        problems += [] if is_control else _arm_problems(arm, runs, arms[baseline])
        for measure, scale in MEASURES.items() if arm != baseline else ():
            one = {"arm": arm, "baseline": baseline, "control": is_control, "rate": rate}
            ratios = _ratios(runs, arms[baseline], measure)
            one |= {"measure": measure, **compare(ratios, 200 * precision * scale, count)}
            comparisons.append(one)
            if _is_control_that_differs(one):
                cause = f"The control's {MEASURE_NAMES[measure]} differs from the baseline's"
                sentence = f"{cause}, which it repeats. Run the job again."
                problems.append(_Problem(sentence, (measure,)))
    for one in comparisons:
        concerned = (None, baseline, one["arm"])
        one["withheld"] = any(p.arm in concerned and one["measure"] in p.measures for p in problems)
        if one["withheld"]:
            one["verdict"] = "inconclusive"
    return comparisons, [problem.sentence for problem in problems]


def judge(result: Json) -> Json:
    """Returns the result's `comparisons` and `problems`, and the `confidence` of each interval."""
    rates, arms = result["settings"]["rates"], result["settings"]["arms"]
    count = len(rates) * max(len(arms) - 1, 1) * len(MEASURES)
    comparisons, problems = [], []
    for rate in rates:
        own, sentences = _judge_rate(result, rate, count)
        comparisons += own
        problems += [f"At {rate}: {one}" if len(rates) > 1 else one for one in sentences]
    return {
        "comparisons": comparisons,
        "problems": problems,
        "confidence": 1 - _FAMILY_ERROR / count,
    }


def precision_reached(comparisons: list[Json]) -> float:
    """The widest half of an interval, as a fraction, with each measure scaled as its margin is.

    The 99.9th percentile would take too long, and more rounds cannot restore a withheld verdict.
    The exception is a control that differs, as that may be chance.
    """
    awaited = [one for one in comparisons if one["measure"] != "p99.9"]
    if any(map(_is_control_that_differs, awaited)):
        return math.inf
    return max(
        (
            (one["interval"][1] - one["interval"][0]) / 200 / MEASURES[one["measure"]]
            if one["interval"]
            else math.inf
            for one in awaited
            if one["percent"] is not None and not one["withheld"]
        ),
        default=0,
    )
