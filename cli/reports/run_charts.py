"""The figures in the report of a run."""

from collections.abc import Callable, Iterable, Iterator
from statistics import median

from .. import Json, verdicts
from ..findings import Chart, Samples, differences
from ..hosts import drops
from ..verdicts import MEASURE_NAMES
from .run_tables import RunTables, timed

NAMES = ("differences", "cdf", "tail", "seconds", "service", "p50", "p99", "loss")
_LATENCY = "Latency less loopback (µs)"


def of_comparisons(title: str, rows: Iterable[tuple[str, Json]]) -> Chart:
    """`rows` has comparisons, each with the name of its row."""
    estimates: Json = {}
    for name, one in rows:
        estimates.setdefault(name, {})[MEASURE_NAMES[one["measure"]].capitalize()] = one
    return differences("differences", title, "Measure", estimates)


def of_result(tables: RunTables) -> Chart:
    result = tables.result
    title = (
        f"Against {result['settings']['arms'][0]}, with {100 * result['confidence']:.4g}% intervals"
    )
    return of_comparisons(
        title, ((tables.label(one["rate"], one["arm"]), one) for one in result["comparisons"])
    )


def _distributions(tables: RunTables) -> Iterator[Chart]:
    def points(is_shown: Callable[[float, int], bool]) -> Samples:
        samples: Json = {}
        for arm, runs in tables.runs.items():
            for run in timed(runs):
                for fraction, latency in run["latency_cdf"]:
                    if is_shown(fraction, run["samples"]):
                        values = samples.setdefault(arm, {}).setdefault(f"{100 * fraction:g}", [])
                        values.append(tables.less_loopback(latency))
        return samples

    body = points(lambda fraction, _: fraction <= 0.99)
    yield Chart(
        "cdf", "All packets, to the 99th percentile", "Percentile", _LATENCY, body, "cdf", "y"
    )
    tail = points(lambda fraction, samples: verdicts.has_enough(samples, f"p{100 * fraction}"))
    yield Chart("tail", "The tail of all packets", "Percentile", _LATENCY, tail, "tail", "xy")

    seconds: Json = {}
    for arm, runs in tables.runs.items():
        for second in (one for run in runs if len(run["series"]) > 2 for one in run["series"][:-1]):
            if second["p99_ns"]:
                values = seconds.setdefault(arm, {}).setdefault(str(second["second"]), [])
                values.append(tables.less_loopback(second["p99_ns"]))
    title = "The 99th percentile of each second"
    yield Chart("seconds", title, "Second of the run", _LATENCY, seconds, "lines", "y")


def _curves(tables: RunTables) -> Iterator[Chart]:
    def against_load(measure: Callable[[Json], float | None]) -> Samples:
        samples: Json = {}
        for rate in tables.result["settings"]["rates"]:
            for arm, runs in verdicts.runs_by_arm(tables.result, rate).items():
                load = f"{median(run['achieved_pps'] for run in runs) / 1e6:.4g}"
                if values := [value for run in runs if (value := measure(run)) is not None]:
                    samples.setdefault(arm, {}).setdefault(load, []).extend(values)
        return {
            arm: dict(sorted(own.items(), key=lambda one: float(one[0])))
            for arm, own in samples.items()
        }

    def latency(measure: str) -> Samples:
        return against_load(
            lambda run: (value := verdicts.value(run, measure)) and tables.less_loopback(value)
        )

    load = "Load sent (Mpps)"
    for measure in ("p50", "p99"):
        title = f"The {MEASURE_NAMES[measure]} of the packets that met no stall"
        yield Chart(measure, title, load, _LATENCY, latency(measure), "lines", "y")
    loss = against_load(lambda run: 100 * drops.loss(run) / max(run["sent"], 1))
    yield Chart("loss", "Loss", load, "Packets lost (%)", loss, "lines")
    service = against_load(lambda run: run["service_cycles"])
    yield Chart("service", "Service time", load, "Time for a packet (TSC cycles)", service, "lines")


def charts(tables: RunTables) -> list[Chart]:
    """The differences come first."""
    others = _curves if len(tables.result["settings"]["rates"]) > 1 else _distributions
    return [one for one in (of_result(tables), *others(tables)) if one.samples or one.estimates]
