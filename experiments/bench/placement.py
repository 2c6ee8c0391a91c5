"""Header access in placed pools beside a pool that DPDK lays out."""

from statistics import median

from .. import Json, machine
from ..errors import CommandError
from ..intervals import Estimate, paired_ratio
from ..process import native
from ..progress import Progress
from ..tables import Table
from .outcome import Outcome, ratio_fields, show_ratio

SIZES = (2048, 8192, 32768)
HEADLINE_SIZE = 8192
LAYOUTS = ("stock", "nearest", "farthest")

CASES = {
    "in_llc": "read from the LLC",
    "other_core": "just written by another core",
    "reread": "read again and again",
    "get_put": "allocated and freed",
}


def _samples(rounds: list[Json], size: int, case: str, layout: str) -> list[float]:
    return [one["sizes"][SIZES.index(size)][case][layout] for one in rounds]


def _ratio(rounds: list[Json], size: int, case: str) -> Estimate:
    """Stock's cost over nearest's."""
    stock, nearest = (_samples(rounds, size, case, layout) for layout in ("stock", "nearest"))
    return paired_ratio(list(zip(stock, nearest, strict=True)))


def _medians(rounds: list[Json], size: int, case: str) -> dict[str, float]:
    return {layout: median(_samples(rounds, size, case, layout)) for layout in LAYOUTS}


def measure(round_count: int) -> Outcome:
    cpus = "{},{}".format(*machine.choose_cpus(None))
    sizes = ",".join(map(str, SIZES))
    rounds = []
    progress = Progress(round_count)
    for _ in range(round_count):
        rounds.append(native("placement-round", f"--cpus={cpus}", f"--sizes={sizes}", timeout=600))
        slice_map = rounds[-1]["map"]
        if not slice_map["slices"]:
            raise CommandError("timing shows no slices on this machine, so nothing can be placed")
        progress.step(f"{slice_map['slices']} slices, nearest {slice_map['cpus'][0]['nearest']}")

    cases, rows = [], []
    for case, title in CASES.items():
        for size in SIZES:
            cycles, ratio = _medians(rounds, size, case), _ratio(rounds, size, case)
            cases.append({"case": case, "mbufs": size, "cycles": cycles, **ratio_fields(ratio)})
            rows.append(
                [title, f"{size:,}", *(f"{c:.1f}" for c in cycles.values()), show_ratio(ratio)]
            )

    memory = _medians(rounds, HEADLINE_SIZE, "bytes")
    memory_ratio = memory["nearest"] / memory["stock"]
    slices = rounds[-1]["map"]["slices"]
    return Outcome(
        baseline=f"a stock pool of {HEADLINE_SIZE:,} mbufs, its headers {CASES['in_llc']}",
        ratio=_ratio(rounds, HEADLINE_SIZE, "in_llc"),
        details={
            "method": rounds[-1]["map"]["method"],
            "slices": slices,
            "memory_ratio": memory_ratio,
            "pool_bytes": memory,
            "cases": cases,
        },
        tables=[
            Table(
                "TSC cycles for each mbuf, median of the rounds",
                ["headers", "mbufs", *LAYOUTS, "stock/nearest (95% interval)"],
                rows,
            ),
            Table(
                f"Memory for {HEADLINE_SIZE:,} mbufs with {slices} slices",
                ["", *LAYOUTS, "nearest/stock"],
                [["MiB", *(f"{b / 2**20:.2f}" for b in memory.values()), f"{memory_ratio:.3f}"]],
            ),
        ],
    )
