"""The sentence that opens the report of a run, and answers its question."""

from collections.abc import Sequence
from statistics import median

from .. import Json, verdicts
from ..units import microseconds
from ..verdicts import MEASURE_NAMES

_STATED = ("service", "p50", "p99")


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _alone(result: Json) -> str:
    """With nothing to compare, it gives the baseline's own figures at the last rate."""
    arm, rate = result["settings"]["arms"][0], result["runs"][-1]["rate"]
    runs, figures = verdicts.runs_by_arm(result, rate).get(arm, []), []
    for measure in _STATED:
        if values := [value for run in runs if (value := verdicts.value(run, measure))]:
            middle = median(values)
            shown = f"{middle:.0f} ns" if measure == "service" else f"{microseconds(middle)} µs"
            figures.append(f"a {MEASURE_NAMES[measure]} of {shown}")
    return f"At {rate}, {arm} has {listed(figures or ['no figures'])}, with no other arm to compare"


def _at_one_rate(arm: str, comparisons: list[Json]) -> str:
    parts = [f"{verdicts.in_words(one)} in {MEASURE_NAMES[one['measure']]}" for one in comparisons]
    return f"{arm} is {listed(parts)}"


def _at_each_rate(arm: str, comparisons: list[Json]) -> str:
    parts = []
    for measure in dict.fromkeys(one["measure"] for one in comparisons):
        rates: dict[str, list[str]] = {}
        for one in comparisons:
            if one["measure"] == measure:
                rates.setdefault(one["verdict"].replace("same", "the same"), []).append(one["rate"])
        where = [
            f"{verdict} at {listed(own) if len(rates) > 1 else 'every rate'}"
            for verdict, own in rates.items()
        ]
        parts.append(f"in {MEASURE_NAMES[measure]} it is {', '.join(where)}")
    return f"for {arm}, {'; '.join(parts)}"


def answer(result: Json) -> str:
    baseline, *others = result["settings"]["arms"]
    judged = [
        one
        for one in result["comparisons"]
        if not one["control"]
        and one["measure"] in _STATED
        and not one["withheld"]
        and one["percent"] is not None
    ]
    describe = _at_one_rate if len(result["settings"]["rates"]) == 1 else _at_each_rate
    parts = [
        describe(arm, own)
        for arm in others
        if (own := [one for one in judged if one["arm"] == arm])
    ]
    count = len(result["problems"])
    problems = f"{count} problem{'s' * (count > 1)}"
    if others and not parts:
        cause = (
            f"its {problems} undermine{'s' * (count == 1)} every comparison"
            if count
            else "no round ended"
        )
        return f"This job cannot compare {listed(others)} with {baseline}, because {cause}."
    sentence = f"Against {baseline}, {'; '.join(parts)}" if parts else _alone(result)
    return f"{sentence}, but the job has {problems}." if count else f"{sentence}."
