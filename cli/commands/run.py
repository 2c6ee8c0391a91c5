"""Replay a capture through a chain under each placement, and report its latency."""

import json
import os
import re
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from .. import Json, files, results, values
from ..errors import InputError
from ..hosts import engines, replay
from ..hosts.replay import LOOPBACK, Replay
from ..metron.driver import Driver
from ..parser import Parser
from ..reports import run_page
from ..reports.comparison import baseline_of
from ..runner import Runner, Step, open_runner, repeated_by, with_control
from ..terminal import note
from ..units import microseconds

_PLACEMENTS = "stock,nearest"
_STEPS_FILE = "run-steps.jsonl"
_SAMPLES_FOLDER = "samples"
_SAMPLES_NAME = re.compile(
    r"(loopback|control|stock|auto|farthest|nearest(-\w+)?|slices:[\d+]+)-\d+\.csv", re.ASCII
)
_MAX_SAMPLES_HELD = 32_000_000  # which take 1 GB


def define(parser: Parser) -> None:
    def main(options: Namespace) -> None:
        for name in ("engine", "chain", "routes", "placement", "drift", "profile"):
            default = values.names(_PLACEMENTS) if name == "placement" else parser.get_default(name)
            if options.agent and getattr(options, name) != default:
                parser.error(f"a deployed chain has its own --{name}: leave that or --agent out")
        run(options)

    parser.set_defaults(main=main)
    parser.shared("--out", required=True)
    replay.add_options(parser, _PLACEMENTS)
    parser.option(
        "--rate", default="200kpps", help="like 10Gbps, 10Gbps-L1, 1Mpps-poisson, 2x or max"
    )
    parser.option(
        "--loops",
        type=values.whole(1, 2**63),
        metavar="N",
        help="passes over the capture in each run (default: enough for 1 s)",
    )
    parser.shared("--runs", default=5)
    parser.shared("--duration", "--seed", "--fresh", "--json", "--agent", "--id")
    parser.option("--device", help="the DPDK device that leads to the agent: a vdev or PCI address")
    parser.option(
        "--capture", type=Path, metavar="FILE", help="save what comes back in one more run"
    )
    parser.flag("--samples", help="save the latencies of every run as CSV, in DIR/samples")


def _sample_files(out: Path) -> list[Path]:
    """The files that are named as a job names its samples. A user's copy has another name."""
    return [path for path in out.glob(f"{_SAMPLES_FOLDER}/*") if _SAMPLES_NAME.fullmatch(path.name)]


def _check_outputs(options: Namespace) -> None:
    out, capture = options.out, options.capture
    marks = {
        out / results.FILE_NAME: files.RESULT,
        out / run_page.FILE_NAME: files.PAGE,
        out / _STEPS_FILE: files.STEPS,
    } | dict.fromkeys(_sample_files(out) if options.samples else [], files.SAMPLES)
    for path, mark in marks.items():
        files.check_output(path, mark)
    if not capture:
        return
    if str(capture) == "-" or (capture.exists() and not capture.is_file()):
        raise InputError(f"{capture} is not a file: give --capture the name of one")
    files.check_output(capture)
    like_samples = [out / _SAMPLES_FOLDER / capture.name] * bool(
        _SAMPLES_NAME.fullmatch(capture.name)
    )
    if any(files.is_same(capture, path) for path in [*marks, *like_samples]):
        raise InputError(f"--capture would overwrite {capture}: give another name")


def _section(arm: str) -> str:
    """The list of result.json that holds an arm's runs."""
    return LOOPBACK if arm == LOOPBACK else "runs" if arm == repeated_by(arm) else "control"


class _Job:
    """Fills in a result run by run, and saves it after each."""

    def __init__(self, runner: Runner, base: Replay, driver: Driver | None, drafts: Path) -> None:
        self._runner, self._base, self._driver, self._drafts = runner, base, driver, drafts
        self._out: Path = runner.options.out
        self.result = {"format": results.FORMAT, **base.description(runner.options.trace)}
        self.result |= {"complete": False, "started": runner.log.started}
        self.result |= {LOOPBACK: [], "runs": [], "control": []}
        self.result["settings"] |= {
            "placements": base.placements,
            "rounds": runner.options.runs,
            "route_count": None if driver else base.plan["routes"],
            "routes_warning": base.plan["routes_warning"],
            "order_seed": runner.seed,
        } | ({"deployed": driver.settings()} if driver else {})

    def _replay(self, arm: str, **outputs: object) -> Json:
        if arm == LOOPBACK:
            return engines.run(replace(self._base, chain=arm).changed(placement="stock", **outputs))
        one = self._base.changed(placement=repeated_by(arm), **outputs)
        return engines.as_run(self._driver.record(one)) if self._driver else engines.run(one)

    def _measure(self, step: Step[str]) -> Json:
        if not self._runner.options.samples:
            return {"round": step.round, **self._replay(step.arm), "samples_file": None}
        name = (
            f"{step.arm if _section(step.arm) == 'runs' else _section(step.arm)}-{step.round}.csv"
        )
        held = min(self._base.max_packets, _MAX_SAMPLES_HELD)
        entry = self._replay(step.arm, samples=self._drafts / name, samples_held=held)
        return {"round": step.round, **entry, "samples_file": f"{_SAMPLES_FOLDER}/{name}"}

    def _finish(self, step: Step[str], entry: Json) -> str:
        self.result[_section(step.arm)].append(entry)
        if self.result["runs"]:  # until then, an earlier job's files are worth more
            self._save()
        tail = entry["latency_ns"] and f", p99 {microseconds(entry['latency_ns']['p99'])} µs"
        counts = f"{entry['received']:,} of {entry['sent']:,} back"
        return f"round {step.round}, {step.arm}: {counts}{tail or ''}"

    def _save(self) -> None:
        """Saves the runs so far with their samples, and removes what an earlier job left."""
        results.save(self.result, self._out / results.FILE_NAME)
        for draft in self._drafts.glob("*.csv"):
            files.commit(draft, self._out / _SAMPLES_FOLDER / draft.name)
        own = {entry["samples_file"] for entry in self._runner.log.steps.values()}
        for path in _sample_files(self._out):
            if str(path.relative_to(self._out)) not in own and files.is_ours(path, files.SAMPLES):
                files.remove(path)
        run_page.write_placeholder(self._out)

    def _capture(self, path: Path) -> None:
        """It has a run of its own, because writing the file disturbs the timing."""
        with files.replacing(path) as draft:
            entry = self._replay(self._base.placements[-1], capture=draft)
        counts = {key: entry[key] for key in ("placement", "sent", "received", "dropped", "lost")}
        self.result["capture"] = {"path": str(path), **counts}
        note(f"Captured {entry['received']:,} packets to {path}.")

    def complete(self) -> None:
        baseline = baseline_of(self._base.placements)
        arms = with_control(baseline, *(one for one in self._base.placements if one != baseline))
        steps = self._runner.schedule([LOOPBACK, *arms])
        # Whatever an interruption leaves must have its loopback latency.
        steps.sort(key=lambda step: (step.round, step.arm) != (1, LOOPBACK))
        self._runner.execute(steps, self._measure, self._finish)
        if self._runner.options.capture:
            self._capture(self._runner.options.capture)
        self.result["complete"] = True
        self._save()


def _driver(options: Namespace) -> Driver | None:
    """Under Metron, the agent has decided the chain and the placement."""
    if bool(options.agent) != bool(options.device):
        raise InputError(
            "--agent and --device go together: give the agent, and the port that leads to it"
        )
    if not options.agent:
        return None
    driver = Driver(options.agent, options.id, options.device)
    options.chain, options.placement = driver.chain, [driver.placement]
    options.cpus = options.cpus or driver.cpus()
    return driver


def run(options: Namespace) -> None:
    files.protect(options.trace, options.routes, options.profile)
    _check_outputs(options)
    driver = _driver(options)
    # A deployed chain may have changed since a job was interrupted, so such a job never resumes.
    options.fresh |= bool(driver)
    length = {"loops": options.loops or 0, "duration": options.duration or 0}
    with (
        replay.from_options(options, rate=options.rate, **length) as base,
        open_runner(options, _STEPS_FILE) as runner,
        files.drafts(options.out) as drafts,
    ):
        if options.samples:
            files.make_folder(options.out / _SAMPLES_FOLDER)
            if len(runner.log.steps) == 1:  # the first step's samples are saved with the second's
                runner.log.restart()
        if (capture := options.capture) and not os.access(capture.parent, os.W_OK):
            raise InputError(f"cannot write {capture}: give --capture a file in a writable folder")
        base.announce()
        job = _Job(runner, base, driver, drafts)
        try:
            job.complete()
        finally:
            if job.result["runs"]:
                run_page.publish(job.result, options.out, quiet=options.json)
    if options.json:
        print(json.dumps(job.result))
