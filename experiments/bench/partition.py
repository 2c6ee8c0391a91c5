"""The cost of set_partition(), and four small workloads with and without partitions."""

from statistics import median

from .. import Json, machine
from ..intervals import paired_ratio
from ..process import native
from ..progress import Progress
from ..tables import Table
from .outcome import Outcome, ratio_fields, show_ratio

_COLUMNS = {
    "per_second": "requests/s",
    "p99_ns": "p99, ns",
    "pcie_hits": "PCIe hits each",
    "llc_misses": "LLC misses each",
}


def _middle(runs: list[Json], field: str) -> str:
    values = [run[field] for run in runs]
    return "-" if None in values else f"{median(values):,.{int(median(values) < 100)}f}"


def measure(rounds: int, peer: str | None, *, quick: bool) -> Outcome:
    options = [f"--cpus={machine.allowed_cpus()[-1]}", f"--requests={200 if quick else 5000}"]
    progress = Progress(rounds)
    runs = []
    for _ in range(rounds):
        runs.append(native("workloads", *options, *([f"--peer={peer}"] if peer else [])))
        progress.step("four workloads")

    no_cat = runs[0]["no_cat"]
    rows, pairs, ratios = [], [], {}
    for name, arms in runs[0]["workloads"].items():
        samples = {arm: [run["workloads"][name][arm] for run in runs] for arm in arms}
        if not no_cat:
            rates = (
                [one["per_second"] for one in samples[arm]] for arm in ("partitioned", "shared")
            )
            pairs += (own := list(zip(*rates, strict=True)))
            ratios[name] = paired_ratio(own)
        for arm, ones in sorted(samples.items(), reverse=True):
            ratio = show_ratio(ratios[name]) if arm == "partitioned" else ""
            rows.append([f"{name}, {arm}", *(_middle(ones, field) for field in _COLUMNS), ratio])
    costs = [["a switch", _middle(runs, "switch_ns")], ["a repeat", _middle(runs, "repeat_ns")]]
    return Outcome(
        baseline=f"partitions were skipped; {no_cat}"
        if no_cat
        else "the same workloads in the default class",
        ratio=paired_ratio(pairs) if pairs else None,
        details={"runs": runs, "over_shared": {n: ratio_fields(r) for n, r in ratios.items()}},
        tables=[
            Table(f"Over {peer or 'loopback'}", ["", *_COLUMNS.values(), "over shared"], rows),
            Table("set_partition(), in ns", ["", ""], costs),
        ],
    )
