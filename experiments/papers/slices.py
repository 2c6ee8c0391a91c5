"""What a slice's distance costs (Farshin et al., EuroSys 2019, sections 2.2 and 3)."""

import json
from collections.abc import Mapping
from statistics import median

from cli import Json, machine
from cli.findings import Chart, Findings, UnavailableError, achieved, compared_in_each, tally
from cli.process import nearslice, timing_loop
from cli.runner import Runner, control_of
from cli.statistics import speedups

_DENSE = "contiguous"
_GAIN = "Speed-up over contiguous (%)"
_ACCESSES = ("read", "write")


def _probe(*_: object) -> Json:
    return dict(json.loads(nearslice("probe", "--json", f"--cpus={machine.last_cpu()}")))


def _time_access(size: int, *, each_slice: bool) -> Json:
    return timing_loop("slice-access", cpu=machine.last_cpu(), bytes=size, each_slice=each_slice)


def cache(runner: Runner) -> Json:
    """The probe's description of the caches, with `slice_bytes`."""
    found = runner.once("probe", _probe)
    if not found["slices"]:
        raise UnavailableError("timing shows no slices on this machine")
    return found | {"slice_bytes": found["llc_bytes"] // found["slices"]}


def cache_note(found: Json) -> str:
    return (
        f"L2 has {found['l2_bytes'] >> 10:,} KiB. The LLC has {found['slices']} slices of "
        f"{found['slice_bytes'] >> 10:,} KiB, by the probe's method `{found['method']}`."
    )


def nearest_held(runs: Mapping[int, list[Json]]) -> Json:
    held = [run["nearest_held"] for own in runs.values() for run in own]
    return achieved(["nearest"] * len(held), held=held)


def access_time(runner: Runner) -> Findings:
    found = cache(runner)
    runs = runner.sweep(("probe", control_of("probe")), _probe)

    def chart(access: str, field: str, *, ranked: bool) -> Chart:
        samples: Json = {arm: {} for arm in runs}
        for arm, probes in runs.items():
            for row in (row for probe in probes for row in probe["cpus"]):
                reads = row.get("latency_cycles", [])
                order = sorted(range(len(reads)), key=reads.__getitem__ if ranked else int)
                for bar, number in enumerate(order, ranked):
                    samples[arm].setdefault(str(bar), []).append(row[field][number])
        return Chart(
            f"{access}-by-{'rank' if ranked else 'slice'}",
            f"{access.capitalize()}s from CPU {found['cpus'][0]['cpu']}",
            "Slice, by its rank in reads" if ranked else "Slice",
            "Access time (TSC cycles)",
            samples,
        )

    fields = {"read": "latency_cycles", "write": "write_latency_cycles"}
    notes = [
        cache_note(found),
        "A write is an atomic store, which waits for its line. The paper's plain stores do not.",
        "A virtual CPU that moves blurs the slices' numbers, but not their ranks.",
    ]
    charts = [chart(*one, ranked=ranked) for ranked in (False, True) for one in fields.items()]
    nearest, *_, farthest = map(median, charts[2].samples["probe"].values())
    conclusion = (
        f"A read takes {nearest:.1f} cycles in the nearest slice, "
        f"and {farthest:.1f} in the farthest."
    )
    return Findings(conclusion, charts, notes)


def _gains(runs: list[Json], access: str, arm: str) -> list[float]:
    return speedups(*([run[access][one] for run in runs] for one in (_DENSE, arm)))


def _conclusion(runs: Mapping[int, list[Json]]) -> str:
    def reads(own: list[Json], arm: str) -> list[float]:
        return [run["read"][arm] for run in own]

    judged = compared_in_each([(reads(own, "1"), reads(own, _DENSE)) for own in runs.values()])
    return f"Against contiguous memory, reading from the nearest slice is {tally(judged)}."


def speedup(runner: Runner) -> Findings:
    found = cache(runner)
    l2, one_slice = found["l2_bytes"], found["slice_bytes"]
    runs = runner.sweep(
        (max(l2, one_slice // 4), l2 + one_slice // 2),
        lambda size, _: _time_access(size, each_slice=True),
    )
    charts = []
    for size, own in runs.items():
        ranks = set.intersection(*({arm for arm in run["read"] if arm.isdigit()} for run in own))
        bars = {rank: rank for rank in sorted(ranks, key=int)} | {"A/A": control_of(_DENSE)}
        samples = {
            f"{access}s": {bar: _gains(own, access, arm) for bar, arm in bars.items()}
            for access in _ACCESSES
        }
        labels = (f"{size >> 10:,} KiB in one slice", "Slice, nearest first", _GAIN)
        charts.append(Chart(f"{size >> 10}-kib", *labels, samples))
    notes = [
        cache_note(found),
        "The larger size is L2 and half a slice, as in the paper. Where other tenants share the "
        "LLC, only the smaller may stay in it.",
    ]
    return Findings(_conclusion(runs), charts, notes, {"nearest": nearest_held(runs)})


def working_set(runner: Runner) -> Findings:
    found = cache(runner)
    limit = found["slice_bytes"] * (2 if runner.options.quick else 8)
    sizes = [size for power in range(5, 18) if (size := 2**power) << 10 <= limit]
    runs = runner.sweep(sizes, lambda size, _: _time_access(size << 10, each_slice=False))
    arms = {_DENSE: _DENSE, control_of(_DENSE): control_of(_DENSE), "nearest": "1"}
    charts = []
    for access in _ACCESSES:
        title = f"Random {access}s on one core"
        times = {
            name: {str(size): [run[access][arm] for run in runs[size]] for size in sizes}
            for name, arm in arms.items()
        }
        gains = {
            name: {str(size): _gains(runs[size], access, arm) for size in sizes}
            for name, arm in arms.items()
            if arm != _DENSE
        }
        x, time = "Working set (KiB)", "Time for a line (TSC cycles)"
        charts.append(Chart(access, title, x, time, times, "lines", "xy"))
        charts.append(Chart(f"{access}-speedup", title, x, _GAIN, gains, "lines", "x"))
    return Findings(_conclusion(runs), charts, [cache_note(found)], {"nearest": nearest_held(runs)})
