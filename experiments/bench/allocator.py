"""The heap beside std::allocator, jemalloc and mimalloc, on the same pages and alignment."""

import itertools
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, geometric_mean, median

from .. import Json, machine
from ..intervals import Estimate, paired_ratio
from ..process import native_text
from ..progress import Progress
from ..tables import Table
from .outcome import Outcome, ratio_fields, show_ratio

PEERS = ("std::allocator", "jemalloc", "mimalloc")
OURS = ("auto", "nearest", "dynamic")
LAYOUTS = ("dense", "sparse", "nearest", "farthest")

# Transparent huge pages for each peer, as our heap has; and room for a loaded jemalloc's TLS.
_ENVIRONMENT = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.rtld.optional_static_tls=16384",
    "MALLOC_CONF": "thp:always",
    "MIMALLOC_LARGE_OS_PAGES": "1",
}


def _native(*arguments: object) -> Json:
    result: Json = json.loads(native_text(*arguments, timeout=600, environment=_ENVIRONMENT))
    return result


def time_containers(container: str, size: int, arms: Sequence[str], cpus: Sequence[int]) -> Json:
    """One round of all `arms`, with a thread on each CPU."""
    return _native("containers", container, size, *arms, f"--cpus={','.join(map(str, cpus))}")


@dataclass
class Case:
    container: str
    threads: int
    size: int  # bytes of nodes, of all threads together
    rounds: list[Json] = field(default_factory=list)

    def cycles(self, arm: str) -> list[float]:
        return [fmean(one[arm] for one in run["cycles_by_thread"]) for run in self.rounds]

    def best_peer(self) -> str:
        return min(PEERS, key=lambda peer: median(self.cycles(peer)))

    def pairs(self, arm: str) -> list[tuple[float, float]]:
        return list(zip(self.cycles(self.best_peer()), self.cycles(arm), strict=True))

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
            **{arm: ratio_fields(paired_ratio(self.pairs(arm))) for arm in OURS},
        }

    def row(self) -> list[str]:
        return [
            f"{self.container}, {self.threads} x {self.size / self.threads / 2**20:g} MiB",
            *(f"{median(self.cycles(arm)):.0f}" for arm in (*PEERS, "auto")),
            *(show_ratio(paired_ratio(self.pairs(arm))) for arm in OURS),
            ", ".join(f"{name} {count}" for name, count in self.choices().most_common()),
        ]


def _overall(cases: list[Case], arm: str) -> Estimate:
    by_round = zip(*(case.pairs(arm) for case in cases), strict=True)
    return paired_ratio(
        [(geometric_mean(peer / ours for peer, ours in one), 1) for one in by_round]
    )


def _cost_tables(costs: list[Json]) -> tuple[Json, list[Table]]:
    def medians(part: str) -> Json:
        return {
            case: {arm: median(one[part][case][arm] for one in costs) for arm in arms}
            for case, arms in costs[0][part].items()
        }

    pairs, layouts = medians("pairs"), medians("layouts")
    over_jemalloc = {
        live: paired_ratio(
            [(one["pairs"][live]["auto"], one["pairs"][live]["jemalloc"]) for one in costs]
        )
        for live in pairs
    }
    arms = (*PEERS, "auto", "nearest")
    pair_rows = [
        [live, *(f"{cycles[arm]:.1f}" for arm in arms), show_ratio(over_jemalloc[live])]
        for live, cycles in pairs.items()
    ]
    layout_rows = [
        [f"{int(size) / 2**20:g} MiB{state}", *(f"{cycles[one + state]:.1f}" for one in LAYOUTS)]
        for state in (" from the LLC", "")
        for size, cycles in layouts.items()
    ]
    details = {
        "allocate_and_free": pairs,
        "cost_over_jemalloc": {live: ratio_fields(one) for live, one in over_jemalloc.items()},
        "layouts": layouts,
    }
    return details, [
        Table("Cycles to allocate and free", ["live", *arms, "auto/jemalloc"], pair_rows),
        Table("Cycles for each load of a chase, by layout", ["lines", *LAYOUTS], layout_rows),
    ]


def measure(rounds: int, *, headline_only: bool) -> Outcome:
    cpus = machine.allowed_cpus()[-1:] if headline_only else machine.choose_cpus(None)[::-1]
    costs = [_native("heap-costs", f"--cpus={cpus[0]}") for _ in range(rounds)]
    l2, llc = costs[0]["l2_bytes"], costs[0]["llc_bytes"]
    resident = [size for size in (2 * l2, 4 * l2, 8 * l2, 16 * l2) if size <= max(llc // 2, 2 * l2)]
    sizes = resident[:1] if headline_only else [l2, *resident, 2 * llc]
    cases = [
        Case(*one) for one in itertools.product(("map", "list"), range(1, len(cpus) + 1), sizes)
    ]
    progress = Progress(rounds * len(cases))
    for _, case in itertools.product(range(rounds), cases):
        one = time_containers(case.container, case.size, (*PEERS, *OURS), cpus[: case.threads])
        case.rounds.append(one)
        progress.step(f"{case.row()[0]}: auto chose {one['heaps']['auto']['placement']}")

    overall = {arm: _overall([c for c in cases if c.size in resident], arm) for arm in OURS}
    details, tables = _cost_tables(costs)
    header = ["nodes", *PEERS, "auto", *(f"best/{arm}" for arm in OURS), "auto chose"]
    rows = [case.row() for case in cases]
    rows.append(["LLC-resident", *[""] * 4, *map(show_ratio, overall.values()), ""])
    return Outcome(
        baseline=f"the best of {', '.join(PEERS)} in each case, over LLC-resident sizes",
        ratio=overall["auto"],
        details={
            "llc_resident": {arm: ratio_fields(one) for arm, one in overall.items()},
            "cases": [case.fields() for case in cases],
            **details,
        },
        tables=[Table("Median TSC cycles for a lookup or a step", header, rows), *tables],
    )
