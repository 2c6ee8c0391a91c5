"""I/O-driven contention, and each stage of A4 (Park et al., ISCA 2025, sections 3.1 and 7.1).

The first workload with network I/O and the first of high priority without I/O show the contention.
"""

import itertools
import json
import os
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from cli import Json, installation
from cli.errors import CommandError, InputError
from cli.findings import Chart, Findings
from cli.process import background, native_json, nearslice
from cli.runner import Dice, Runner, control_of

_STAGES = {"Default": "default", control_of("Default"): "default", "Isolate": "isolate"} | {
    f"A4-{one}": one for one in "abcd"
}


class _Platform:
    """The model, or with --hardware the machine. One definition serves both."""

    def __init__(self, hardware: Path | None) -> None:
        self._hardware = hardware
        self.path = hardware or installation.CONF / "a4.toml"
        self.workloads = {
            one["name"]: one
            for one in native_json("a4-workloads", {"config": self.path})["workloads"]
        }

    def first(self, io: str) -> str:
        for name, one in self.workloads.items():
            if one["high"] and one["io"] == io:
                return str(name)
        raise InputError(f"{self.path} needs a workload of high priority with io = {io!r}: add one")

    def _start(self, name: str, stack: ExitStack) -> None:
        one = self.workloads[name]
        if not one["command"] or not one["cores"]:
            raise InputError(f"workload {name} in {self.path} needs a command and cores: add them")
        path = {"PATH": f"{installation.COMMAND.parent}:{os.environ['PATH']}"}
        command = ["taskset", "--cpu-list", one["cores"], *shlex.split(one["command"])]
        stack.enter_context(background(command, f"workload {name}", path))

    def run(self, seed: int, stage: str, steps: int, ways: Mapping[str, int]) -> list[Json]:
        """The heading, and the last third of the samples. Any `ways` also choose the workloads."""
        options = [f"--stage={stage}", f"--seed={seed}"]
        for name, mask in ways.items():
            options += [f"--only={name}", f"--ways={name}={mask:#x}"]
        with ExitStack() as stack:
            record = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "samples"
            if self._hardware:
                # So that a machine that cannot run A4 starts no workload.
                nearslice("a4", self.path, *options, "--steps=1", "--dry-run")
                for name in ways or self.workloads:
                    self._start(name, stack)
            else:
                options.append("--simulate")
            nearslice("a4", self.path, *options, f"--steps={steps}", f"--record={record}")
            heading, *samples = map(json.loads, record.read_text().splitlines())
        sound = [sample for sample in samples[2 * steps // 3 :] if not sample["failure"]]
        if not sound:
            raise CommandError(f"no sample could be read: {samples[-1]['failure']}")
        return [heading, *sound]


def _percent(samples: Sequence[Json], part: str, rest: str) -> float:
    wanted, others = (sum(one[name] for one in samples) for name in (part, rest))
    return float(100 * wanted / max(wanted + others, 1))


def _contention(platform: _Platform, runner: Runner, ways: int) -> Chart:
    network, victim = platform.first("network"), platform.first("none")
    shared = 3 << (ways // 2 - 1)
    masks = {f"{3 << low:#05x}": 3 << low for low in reversed(range(ways - 1))}
    series = ("alone", "beside the network workload")

    def measure(arm: tuple[str, str], dice: Dice) -> Json:
        chosen = {victim: masks[arm[1]]} | ({} if arm[0] == "alone" else {network: shared})
        settled = platform.run(dice.seed, "isolate", 6, chosen)[1:]
        steps = [one["workloads"][victim] for one in settled]
        return {"misses": _percent(steps, "llc_misses", "llc_hits")}

    runs = runner.sweep(itertools.product(series, masks), measure)
    samples = {
        name: {mask: [run["misses"] for run in runs[name, mask]] for mask in masks}
        for name in series
    }
    first, *_, last = masks
    marks = {first: "latent", f"{shared:#05x}": "DMA bloat", last: "directory"}
    labels = (f"Mask of ways for the workload '{victim}'", "Its LLC miss rate (%)")
    return Chart("contention", "Contention with network I/O", *labels, samples, marks=marks)


def _stages(platform: _Platform, runner: Runner) -> Chart:
    def measure(stage: str, dice: Dice) -> Json:
        steps = platform.run(dice.seed, _STAGES[stage], 60 if "A4" in stage else 12, {})[1:]
        return {
            name: _percent([one["workloads"][name] for one in steps], "llc_hits", "llc_misses")
            for name in platform.workloads
        }

    runs = runner.sweep(_STAGES, measure)
    samples = {
        name: {stage: [run[name] for run in own] for stage, own in runs.items()}
        for name in platform.workloads
    }
    return Chart("stages", "Each stage of A4", "Policy", "LLC hit rate (%)", samples)


def run(runner: Runner) -> Findings:
    platform = _Platform(runner.options.hardware)
    ways = platform.run(1, "default", 1, {})[0]["ways"]
    charts = [_contention(platform, runner, ways), _stages(platform, runner)]
    shown = "These are hit rates, and the paper's gains are speeds. A missing bar is a rate of 0."
    network = platform.first("network")
    before, after = (median(charts[1].samples[network][stage]) for stage in ("Default", "A4-d"))
    conclusion = (
        f"A4 takes the LLC hit rate of the workload '{network}' from {before:.0f}% to {after:.0f}%."
    )
    if runner.options.hardware:
        return Findings(conclusion, charts, [f"The workloads are those of {platform.path}.", shown])
    notes = ["A cache model ran; --hardware runs real workloads.", shown]
    return Findings(conclusion, charts, notes, kind="simulated")
