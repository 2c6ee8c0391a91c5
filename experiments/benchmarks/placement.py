"""Header access in placed pools beside a pool that DPDK lays out."""

from statistics import median

from cli import Json, machine
from cli.errors import CommandError
from cli.outcome import Outcome
from cli.process import timing_loop
from cli.runner import Runner, control_of
from cli.statistics import Estimate, geometric_mean
from cli.terminal import Table

from . import drift

SIZES = (512, 2048, 8192, 16384, 32768, 65536)
LAYOUTS = ("stock", "nearest", "nearest-half", "farthest")
RATIOS = (("stock", "nearest"), ("stock", "nearest-half"), ("farthest", "nearest"))
_LINE_BYTES = 64

CASES = {
    "in_llc": "Headers read from the LLC",
    "other_core": "Headers just written by another core",
    "reread": "Headers read again and again",
    "get_put": "Bursts of mbufs allocated and freed",
}


class Rounds:
    def __init__(self, rounds: list[Json], sizes: tuple[int, ...]) -> None:
        self.sizes = sizes
        self._rounds = rounds

    def at(self, size: int) -> list[Json]:
        return [one["sizes"][self.sizes.index(size)] for one in self._rounds]

    def medians(self, size: int, case: str) -> dict[str, float]:
        return {layout: median(one[case][layout] for one in self.at(size)) for layout in LAYOUTS}

    def ratio(self, size: int, case: str, first: str, second: str) -> Estimate:
        return geometric_mean(one[case][first] / one[case][second] for one in self.at(size))

    def fields(self, size: int, case: str) -> Json:
        ratios = {"/".join(pair): self.ratio(size, case, *pair).fields() for pair in RATIOS}
        return {"case": case, "mbufs": size, "cycles": self.medians(size, case), **ratios}

    def table(self, case: str) -> Table:
        rows = [
            [
                f"{size:,}",
                *(f"{cycles:.1f}" for cycles in self.medians(size, case).values()),
                *(str(self.ratio(size, case, *pair)) for pair in RATIOS),
            ]
            for size in self.sizes
        ]
        title = f"{CASES[case]}: median TSC cycles each, and ratios with 95% intervals"
        return Table(title, ["mbufs", *LAYOUTS, *map("/".join, RATIOS)], rows)


def _round(cpus: tuple[int, int], sizes: tuple[int, ...]) -> Json:
    """The layouts take turns inside the timing loop."""
    found = timing_loop("placement-round", cpus=cpus, sizes=sizes)
    if not found["map"]["slices"]:
        raise CommandError("timing shows no slices on this machine, so nothing can be placed")
    return found


def measure(runner: Runner) -> Outcome:
    quick, cpus = runner.options.quick, machine.choose_cpus(None)
    headline = machine.l2_bytes() // _LINE_BYTES  # the fewest headers that L2 cannot keep
    sizes = (headline,) if quick else tuple(sorted({*SIZES, headline}))
    (raw,) = runner.sweep(["pools"], lambda *_: _round(cpus, sizes)).values()
    rounds, slice_map = Rounds(raw, sizes), raw[-1]["map"]
    pools = sizes if quick else (headline, 10 * headline)
    start_ups = runner.execute(
        runner.schedule(pools, range(1, min(len(raw), 3) + 1)),
        lambda step: timing_loop("start-up", cpu=cpus[1], mbufs=step.arm),
    )
    start_up = {size: median(run["seconds"] for run in start_ups[size]) for size in pools}
    drift_fields, drift_tables = drift.measure(runner, cpus[1])

    memory = rounds.medians(headline, "bytes")
    memory_ratio = memory["nearest"] / memory["stock"]
    costs = [[f"memory with {slice_map['slices']} slices, nearest/stock", f"{memory_ratio:.3f}"]]
    costs += [
        [f"start-up with {size:,} mbufs, s", f"{took:.2f}"] for size, took in start_up.items()
    ]
    repeated = sum(one["attempts"] - 1 for size in sizes for one in rounds.at(size))
    costs.append(["sizes measured again because the core had moved", str(repeated)])
    return Outcome(
        baseline=f"a stock pool, against nearest, at {headline:,} headers read from the LLC, "
        "which would fill L2",
        ratio=rounds.ratio(headline, "in_llc", "stock", "nearest"),
        control=rounds.ratio(headline, "in_llc", "stock", control_of("stock")),
        details={
            "method": slice_map["method"],
            "slices": slice_map["slices"],
            "memory_ratio": memory_ratio,
            "pool_bytes": memory,
            "start_up_seconds": start_up,
            "repeated_after_moves": repeated,
            "headline_mbufs": headline,
            "cases": [rounds.fields(size, case) for case in CASES for size in sizes],
            "drift": drift_fields,
        },
        tables=[
            *map(rounds.table, CASES),
            Table("Costs", ["", ""], costs),
            *drift_tables,
        ],
    )
