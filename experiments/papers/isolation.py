"""Slices against CAT with a noisy neighbour (Farshin et al., EuroSys 2019, section 7)."""

from cli import Json, machine
from cli.findings import Chart, Findings, UnavailableError, compared, differences, tally
from cli.process import timing_loop
from cli.runner import Dice, Runner, control_of

from .slices import nearest_held

_BASELINE = "no isolation"
_ARMS = ("alone", "idle neighbour", _BASELINE, control_of(_BASELINE), "one slice", "two ways")


def run(runner: Runner) -> Findings:
    def measure(eighths: int, _: Dice) -> Json:
        found = timing_loop("isolation", cpu=machine.last_cpu(), eighths=eighths)
        if not found["slices"]:
            raise UnavailableError("timing shows no slices on this machine")
        return found

    runs = runner.sweep((1,) if runner.options.quick else (1, 2, 4, 8), measure)
    every = [run for own in runs.values() for run in own]
    charts = []
    for access in ("read", "write"):
        samples = {
            arm: {
                str(own[0]["victim_bytes"] >> 10): [run[access][arm] for run in own]
                for own in runs.values()
            }
            for arm in _ARMS
            if all(arm in run[access] for run in every)
        }
        title = f"A victim's {access}s after a noisy neighbour's pass"
        charts.append(Chart(access, title, "Victim (KiB)", "Time for a line (TSC cycles)", samples))
    reads = charts[0].samples
    count = len(runs) * (len(reads) - 1)
    estimates = {
        arm: {
            f"{size} KiB": compared(times, reads[_BASELINE][size], count)
            for size, times in own.items()
        }
        for arm, own in reads.items()
        if arm not in ("alone", _BASELINE)
    }
    charts.insert(0, differences("differences", f"Reads, against {_BASELINE}", "Victim", estimates))
    conclusion = (
        f"Against {_BASELINE}, a victim in one slice is {tally(estimates['one slice'].values())}."
    )
    found = every[-1]
    others = found["neighbour_bytes"] * (found["slices"] - 1) // found["slices"]
    notes = [
        f"The neighbour reads {others >> 20} MiB.",
        f"Skipped two ways: {found['no_cat']}."
        if found["no_cat"]
        else f"The victim's two ways are {found['cat_ways']}.",
    ]
    return Findings(conclusion, charts, notes, {"one slice": nearest_held(runs)})
