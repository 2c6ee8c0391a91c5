"""Standard containers in near slices (NUCAlloc, ICS 2024)."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

from cli import Json, machine
from cli.findings import Chart, Findings, achieved, compared_in_each, tally
from cli.runner import Runner, control_of
from cli.statistics import speedups

from ..benchmarks.allocator import mean_cycles, time_containers
from .slices import cache, cache_note

_STOCK = "std::allocator"
_BASELINES = (_STOCK, control_of(_STOCK))
_DENSE = "stock, dense"
_POLICIES = (_DENSE, "nearest", "nearest-2", "dynamic", "auto")
_DENSE_NOTE = (
    f"{_STOCK} leaves gaps between aligned nodes. Our heap with no placement, `{_DENSE}`, leaves "
    "none: only a gain over that one comes from slices."
)
_NODE_BYTES = 64
_GAIN = f"Speed-up over {_STOCK} (%)"


def _gains(runs: Mapping[int, list[Json]], policies: Sequence[str]) -> Json:
    return {
        arm: {
            str(x): speedups(mean_cycles(own, _STOCK), mean_cycles(own, arm))
            for x, own in runs.items()
        }
        for arm in (control_of(_STOCK), *policies)
    }


def _findings(charts: list[Chart], found: Json, cases: Iterable[list[Json]]) -> Findings:
    listed = list(cases)
    judged = compared_in_each(
        [(mean_cycles(runs, "nearest"), mean_cycles(runs, _STOCK)) for runs in listed]
    )
    heaps = [run["heaps"] for runs in listed for run in runs]
    placement = {
        arm: achieved(
            [one[arm]["placement"] for one in heaps], (one[arm]["placed_fraction"] for one in heaps)
        )
        for arm in heaps[0]
    }
    conclusion = f"Against {_STOCK}, a container in the nearest slice is {tally(judged)}."
    return Findings(conclusion, charts, [cache_note(found), _DENSE_NOTE], placement)


def _node_counts(found: Json, sixteenths: Sequence[int]) -> list[int]:
    return [found["slice_bytes"] * part // 16 // _NODE_BYTES for part in sixteenths]


def _on_one_thread(container: str, nodes: int, policies: Sequence[str]) -> Json:
    arms = (*_BASELINES, *policies)
    return time_containers(container, nodes * _NODE_BYTES, arms, machine.usable_cpus()[-1:])


def capacity(runner: Runner) -> Findings:
    found, ours = cache(runner), (_DENSE, "nearest")
    parts = (2, 4, 8, 12, 16) if runner.options.quick else (1, *range(2, 21, 2), 24, 32)
    runs = runner.sweep(
        _node_counts(found, parts), lambda nodes, _: _on_one_thread("list", nodes, ours)
    )
    samples = {
        arm: {str(nodes): mean_cycles(own, arm) for nodes, own in runs.items()}
        for arm in (*_BASELINES, *ours)
    }
    marks = {str(found["slice_bytes"] // _NODE_BYTES): "one slice"}
    labels = ("Walking a std::list", "Nodes of 64 bytes", "Time for a node (TSC cycles)")
    chart = Chart("capacity", *labels, samples, "lines", marks=marks)
    return _findings([chart], found, runs.values())


def policies(runner: Runner) -> Findings:
    found = cache(runner)
    counts = _node_counts(found, (2, 6, 16) if runner.options.quick else (1, 2, 4, 8, 16, 32, 64))
    titles = {"map": "Lookups in a std::map", "list": "Walking a std::list"}
    runs = runner.sweep(
        itertools.product(titles, counts), lambda arm, _: _on_one_thread(*arm, _POLICIES)
    )
    charts = []
    for name, title in titles.items():
        gains = _gains({nodes: runs[name, nodes] for nodes in counts}, _POLICIES)
        charts.append(Chart(name, title, "Nodes of 64 bytes", _GAIN, gains, "lines", "x"))
    return _findings(charts, found, runs.values())


def threads(runner: Runner) -> Findings:
    found, cores, ours = cache(runner), machine.cores(), (_DENSE, "nearest", "auto")
    size = found["slice_bytes"] // 2
    runs = runner.sweep(
        machine.doublings(len(cores)),
        lambda count, _: time_containers("map", count * size, (*_BASELINES, *ours), cores[-count:]),
    )
    title = f"Lookups in a std::map of {size >> 10:,} KiB for each thread"
    chart = Chart("threads", title, "Threads", _GAIN, _gains(runs, ours))
    return _findings([chart], found, runs.values())
