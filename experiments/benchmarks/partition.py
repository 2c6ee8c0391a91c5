"""The cost of set_partition(), and four small workloads with and without partitions."""

from statistics import median

from cli import Json, machine
from cli.outcome import Outcome
from cli.process import timing_loop
from cli.runner import Runner, control_of
from cli.statistics import geometric_mean
from cli.terminal import Table

_COLUMNS = {
    "per_second": "requests/s",
    "p99_ns": "p99, ns",
    "pcie_hits": "PCIe hits each",
    "llc_misses": "LLC misses each",
}


def _median(runs: list[Json], field: str) -> str:
    values = [run[field] for run in runs]
    return "-" if None in values else f"{median(values):,.{int(median(values) < 100)}f}"


def run_workloads(runner: Runner, peer: str | None = None) -> Json:
    """Runs one round, in which the shared and the partitioned arm take turns."""
    requests = 200 if runner.options.quick else 5000
    return timing_loop("workloads", cpu=machine.last_cpu(), requests=requests, peer=peer)


def _ratios(runs: list[Json], arm: str, baselines: list[Json], workload: str) -> list[float]:
    return [
        own["workloads"][workload][arm]["per_second"]
        / base["workloads"][workload]["shared"]["per_second"]
        for own, base in zip(runs, baselines, strict=True)
    ]


def measure(runner: Runner) -> Outcome:
    peer = runner.options.peer
    runs, repeats = runner.sweep(
        ["workloads", control_of("workloads")], lambda *_: run_workloads(runner, peer)
    ).values()
    no_cat, workloads = runs[0]["no_cat"], runs[0]["workloads"]
    gains = {name: _ratios(runs, "partitioned", runs, name) for name in workloads if not no_cat}
    noise = (ratio for name in workloads for ratio in _ratios(repeats, "shared", runs, name))
    rows = [
        [
            f"{name}, {arm}",
            *(_median([run["workloads"][name][arm] for run in runs], one) for one in _COLUMNS),
            str(geometric_mean(gains[name])) if arm == "partitioned" else "",
        ]
        for name, arms in workloads.items()
        for arm in sorted(arms, reverse=True)
    ]
    costs = [["a switch", _median(runs, "switch_ns")], ["a repeat", _median(runs, "repeat_ns")]]
    return Outcome(
        baseline=f"partitions were skipped; {no_cat}"
        if no_cat
        else "the same workloads in the default class",
        ratio=None if no_cat else geometric_mean(ratio for own in gains.values() for ratio in own),
        control=geometric_mean(noise),
        details={
            "runs": runs,
            "over_shared": {name: geometric_mean(own).fields() for name, own in gains.items()},
        },
        tables=[
            Table(f"Over {peer or 'loopback'}", ["", *_COLUMNS.values(), "over shared"], rows),
            Table("set_partition(), in ns", ["", ""], costs),
        ],
    )
