"""The heap beside std::allocator, jemalloc and mimalloc, on the same pages and alignment."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

from cli import Json, machine
from cli.outcome import Outcome
from cli.process import timing_loop
from cli.runner import Runner, control_of, with_control
from cli.statistics import Estimate, geometric_mean
from cli.terminal import Table

PEERS = ("std::allocator", "jemalloc", "mimalloc")
OURS = ("auto", "nearest", "dynamic")
LAYOUTS = ("dense", "sparse", "nearest", "farthest")
HOT_LAYOUTS = ("scattered", "nearest", "banded", "farthest")  # each is compared with packed

# Transparent huge pages for each peer, as our heap has; and room for a loaded jemalloc's TLS.
_ENVIRONMENT = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.rtld.optional_static_tls=16384",
    "MALLOC_CONF": "thp:always",
    "MIMALLOC_LARGE_OS_PAGES": "1",
}


def time_containers(container: str, size: int, arms: Sequence[str], cpus: Sequence[int]) -> Json:
    """Runs one round, in which the arms take turns, with a thread on each CPU."""
    return timing_loop(
        "containers", _ENVIRONMENT, container=container, bytes=size, arms=arms, cpus=cpus
    )


def mean_cycles(rounds: list[Json], arm: str) -> list[float]:
    """An arm's mean over the threads, in each round of `time_containers`."""
    return [fmean(thread[arm] for thread in run["cycles_by_thread"]) for run in rounds]


@dataclass(frozen=True)
class Case:
    container: str
    threads: int
    size: int  # bytes of nodes, of all threads together
    rounds: list[Json]

    def cycles(self, arm: str) -> list[float]:
        return mean_cycles(self.rounds, arm)

    def best_peer(self) -> str:
        return min(PEERS, key=lambda peer: median(self.cycles(peer)))

    def ratios(self, arm: str, baseline: str | None = None) -> list[float]:
        """Each round's speed over the baseline's, which by default is the best peer."""
        times = zip(self.cycles(baseline or self.best_peer()), self.cycles(arm), strict=True)
        return [base / own for base, own in times]

    def choices(self) -> Counter[str]:
        return Counter(run["heaps"]["auto"]["placement"] for run in self.rounds)

    def fields(self) -> Json:
        return {
            "container": self.container,
            "threads": self.threads,
            "bytes": self.size,
            "cycles": {arm: self.cycles(arm) for arm in (*PEERS, *OURS)},
            "best_peer": self.best_peer(),
            "auto_chose": self.choices(),
            "reasons": [run["heaps"]["auto"]["reason"] for run in self.rounds],
            "threshold_bytes": [run["heaps"]["dynamic"]["threshold_bytes"] for run in self.rounds],
            **{arm: geometric_mean(self.ratios(arm)).fields() for arm in OURS},
        }

    def row(self) -> list[str]:
        return [
            f"{self.container}, {self.threads} x {self.size / self.threads / 2**20:g} MiB",
            *(f"{median(self.cycles(arm)):.0f}" for arm in (*PEERS, "auto")),
            *(str(geometric_mean(self.ratios(arm))) for arm in OURS),
            ", ".join(f"{name} {count}" for name, count in self.choices().most_common()),
        ]


def _overall(cases: list[Case], arm: str, baseline: str | None = None) -> Estimate:
    by_round = zip(*(case.ratios(arm, baseline) for case in cases), strict=True)
    return geometric_mean(geometric_mean(ratios).value for ratios in by_round)


def _cost_tables(costs: list[Json]) -> tuple[Json, list[Table]]:
    def medians(part: str) -> Json:
        return {
            case: {arm: median(one[part][case][arm] for one in costs) for arm in arms}
            for case, arms in costs[0][part].items()
        }

    pairs, layouts = medians("pairs"), medians("layouts")
    over_jemalloc = {
        live: geometric_mean(
            one["pairs"][live]["auto"] / one["pairs"][live]["jemalloc"] for one in costs
        )
        for live in pairs
    }
    arms = (*PEERS, "auto", "nearest")
    pair_rows = [
        [live, *(f"{cycles[arm]:.1f}" for arm in arms), str(over_jemalloc[live])]
        for live, cycles in pairs.items()
    ]
    layout_rows = [
        [f"{int(size) / 2**20:g} MiB{state}", *(f"{cycles[one + state]:.1f}" for one in LAYOUTS)]
        for state in (" from the LLC", "")
        for size, cycles in layouts.items()
    ]
    details = {
        "allocate_and_free": pairs,
        "cost_over_jemalloc": {live: one.fields() for live, one in over_jemalloc.items()},
        "layouts": layouts,
    }
    return details, [
        Table("Cycles to allocate and free", ["live", *arms, "auto/jemalloc"], pair_rows),
        Table("Cycles for each load of a chase, by layout", ["lines", *LAYOUTS], layout_rows),
    ]


def _hot_objects(runner: Runner, cpu: int, sizes: Sequence[int]) -> tuple[Json, Table]:
    """Whether dense memory gains when its near lines go to the hot objects."""
    (rounds,) = runner.sweep(
        ["hot-objects"], lambda name, _: timing_loop(name, cpu=cpu, sizes=sizes)
    ).values()
    ratios = {
        case: {
            other: geometric_mean(one[case]["packed"] / one[case][other] for one in rounds)
            for other in HOT_LAYOUTS
        }
        for case in rounds[0]
    }
    rows = [
        [case, f"{median(one[case]['packed'] for one in rounds):.1f}", *map(str, own.values())]
        for case, own in ratios.items()
    ]
    header = ["", "packed, cycles", *(f"packed/{other}" for other in HOT_LAYOUTS)]
    fields = {
        case: {name: one.fields() for name, one in own.items()} for case, own in ratios.items()
    }
    return fields, Table("Reads of dense memory, by where its hot objects are", header, rows)


def measure(runner: Runner) -> Outcome:
    quick = runner.options.quick
    cpus = [machine.last_cpu()] if quick else machine.choose_cpus(None)[::-1]
    (costs,) = runner.sweep(
        ["heap-costs"], lambda name, _: timing_loop(name, _ENVIRONMENT, cpu=cpus[0])
    ).values()
    l2, llc = costs[0]["l2_bytes"], costs[0]["llc_bytes"]
    resident = [size for size in (2 * l2, 4 * l2, 8 * l2, 16 * l2) if size <= max(llc // 2, 2 * l2)]
    sizes = resident[:1] if quick else [l2, *resident, 2 * llc]
    arms = with_control(*PEERS, *OURS)
    runs = runner.sweep(
        itertools.product(("map", "list"), range(1, len(cpus) + 1), sizes),
        lambda case, _: time_containers(case[0], case[2], arms, cpus[: case[1]]),
    )
    cases = [Case(*case, rounds) for case, rounds in runs.items()]
    in_llc = [case for case in cases if case.size in resident]
    overall = {arm: _overall(in_llc, arm) for arm in OURS}
    details, tables = _cost_tables(costs)
    details["hot_objects"], hot_table = _hot_objects(runner, cpus[0], resident)
    header = ["nodes", *PEERS, "auto", *(f"best/{arm}" for arm in OURS), "auto chose"]
    rows = [case.row() for case in cases]
    rows.append(["LLC-resident", *[""] * 4, *map(str, overall.values()), ""])
    return Outcome(
        baseline=f"the best of {', '.join(PEERS)} in each case, over LLC-resident sizes",
        ratio=overall["auto"],
        control=_overall(in_llc, control_of(PEERS[0]), PEERS[0]),
        details={
            "llc_resident": {arm: one.fields() for arm, one in overall.items()},
            "cases": [case.fields() for case in cases],
            **details,
        },
        tables=[
            Table("Median TSC cycles for a lookup or a step", header, rows),
            *tables,
            hot_table,
        ],
    )
