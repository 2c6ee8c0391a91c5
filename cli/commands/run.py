"""Replay a capture through chains and placements, and say which is faster and by how much."""

import json
import os
import re
import time
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median

from .. import Json, files, machine, results, values, verdicts
from ..errors import InputError
from ..hosts import engines, replay
from ..hosts.chains import Chain
from ..hosts.fastclick import require_click
from ..hosts.replay import LOOPBACK, Replay
from ..metron import own_agent
from ..metron.agent import Agent
from ..metron.driver import TIMEOUT_SECONDS, Driver
from ..parser import Parser
from ..reports import run_page
from ..runner import Runner, Step, control_of, open_runner
from ..terminal import note

_PLACEMENTS = "stock,nearest"
_STEPS_FILE = "run-steps.jsonl"
_SAMPLES_FOLDER = "samples"
_SAMPLES_NAME = re.compile(
    r"(chain\d+-)?(loopback|control|stock|auto|farthest|nearest(-\w+)?|slices:[\d+]+)"
    r"(-rate\d+)?-\d+\.csv",
    re.ASCII,
)
_MAX_SAMPLES_HELD = 32_000_000  # which take 1 GB
_MIN_ROUNDS = 2  # which give an interval
_MIN_ROUNDS_FOR_PRECISION = 10  # fewer may agree by chance
_MAX_ROUNDS = 10_000
_ELEMENT_ROUNDS = (1, 2, 3)

# The options that mean nothing for a chain under an agent.
_OF_THE_TESTBED = ("engine", "drift", "per_element", "ring", "burst", "cldemote")
_NOT_WITH = {
    "metron": (*_OF_THE_TESTBED, "agent", "device", "secret"),
    "agent": (*_OF_THE_TESTBED, "chain", "set", "routes", "placement", "profile"),
}
_WHY_NOT = {"metron": "does not apply to an agent of our own", "agent": "is the deployed chain's"}


def define(parser: Parser) -> None:
    def main(options: Namespace) -> None:
        for mode, names in _NOT_WITH.items():
            for name in names if getattr(options, mode) else ():
                default = parser.get_default(name)
                if getattr(options, name) not in (default, str(default).split(",")):
                    option = name.replace("_", "-")
                    parser.error(f"--{option} {_WHY_NOT[mode]}: leave that or --{mode} out")
        options.out = options.out or Path(time.strftime("results-%Y%m%d-%H%M%S"))
        run(options)

    parser.set_defaults(main=main)
    parser.shared(
        "--out", help="the folder for the results (default: a new one, named by the time)"
    )
    replay.add_options(parser, _PLACEMENTS)
    rates = "like 10Gbps, 10Gbps-L1, 1Mpps-poisson, 2x or max; several, with commas, give a curve"
    parser.option("--rate", type=values.names, default="200kpps", metavar="LIST", help=rates)
    loops = "passes over the capture in each run (default: enough for 0.25 s, after a warm-up)"
    parser.option("--loops", type=values.whole(1, 2**63), metavar="N", help=loops)
    parser.shared("--duration")
    parser.shared("--runs", help="how many rounds (default: until --precision or --time-limit)")
    parser.option(
        "--precision",
        type=values.percentage,
        default=f"{verdicts.DEFAULT_PRECISION:.1%}",
        metavar="PERCENT",
        help="the half-width wanted of the intervals; arms within twice this are the same",
    )
    limit = "start no round that would end later"
    parser.option("--time-limit", type=values.seconds, default=55, metavar="SECONDS", help=limit)
    parser.shared("--seed", "--fresh", "--json", "--agent", "--secret", "--id")
    parser.flag("--metron", help="run the chain under a Metron agent, which it starts and ends")
    parser.option("--device", help="the DPDK device that leads to the agent: a vdev or PCI address")
    parser.option(
        "--capture", type=Path, metavar="FILE", help="save what comes back in one more run"
    )
    parser.flag("--per-element", help="also find each element's service time, in runs of its own")
    parser.flag("--samples", help="save the latencies of every run as CSV, in DIR/samples")


def _sample_files(out: Path) -> list[Path]:
    """The files that are named as a job names its samples. A user's copy has another name."""
    return [path for path in out.glob(f"{_SAMPLES_FOLDER}/*") if _SAMPLES_NAME.fullmatch(path.name)]


def _check_outputs(options: Namespace) -> None:
    out, capture = options.out, options.capture
    marks = {out / results.FILE_NAME: files.RESULT, out / _STEPS_FILE: files.STEPS}
    marks |= run_page.PAGE.outputs(out)
    marks |= dict.fromkeys(_sample_files(out) if options.samples else [], files.SAMPLES)
    for path, mark in marks.items():
        files.check_output(path, mark)
    if not capture:
        return
    if str(capture) == "-" or (capture.exists() and not capture.is_file()):
        raise InputError(f"{capture} is not a file: give --capture the name of one")
    files.check_output(capture)
    as_samples = (
        [out / _SAMPLES_FOLDER / capture.name] if _SAMPLES_NAME.fullmatch(capture.name) else []
    )
    if any(files.is_same(capture, path) for path in [*marks, *as_samples]):
        raise InputError(f"--capture would overwrite {capture}: give another name")


class _Job:
    """Fills in a result, and saves it after each step. A step runs all arms at one rate."""

    def __init__(
        self, runner: Runner, replays: dict[str, Replay], driver: Driver | None, drafts: Path
    ) -> None:
        self._runner, self._replays, self._driver, self._drafts = runner, replays, driver, drafts
        self._options, self._began = runner.options, time.monotonic()
        self._base = base = next(iter(replays.values()))
        baseline = next(iter(base.arms))
        self._arms = base.arms | {control_of(baseline): base.arms[baseline]}
        self.result = {"format": results.FORMAT, **base.description(self._options.trace)}
        self.result |= {"complete": False, "started": runner.log.started}
        self.result |= {LOOPBACK: [], "runs": [], "control": []}
        self.result["settings"] |= {
            "placements": base.placements,
            "arms": list(base.arms),
            "rate": ",".join(replays),
            "rates": list(replays),
            "precision": self._options.precision,
            "cpus_share_a_core": machine.share_a_core(*base.cpus),
            "route_count": base.plan["routes"],
            "routes_warning": base.plan["routes_warning"],
            "order_seed": runner.seed,
        }
        if driver:
            self.result["settings"]["deployed"] = driver.settings()
        if self._options.agent:  # whose chain has the sizes that it was deployed with
            self.result["settings"] |= {"set": {}, "route_count": None}
            self.result["sizing"] = ""

    def _samples_name(self, name: str, step: Step[str]) -> str:
        chains, rates = [chain.name for chain in self._base.chains], list(self._replays)
        parts = [name if name == LOOPBACK else "control"]
        if arm := self._base.arms.get(name):
            parts = [f"chain{chains.index(arm.chain.name) + 1}"] * (len(chains) > 1) + [
                arm.placement
            ]
        parts += [f"rate{rates.index(step.arm) + 1}"] * (len(rates) > 1)
        return f"{'-'.join(parts)}-{step.round}.csv"

    def _measure(self, step: Step[str]) -> Json:
        one, is_first = self._replays[step.arm], not self._runner.log.steps
        names = [*self._arms, *[LOOPBACK] * is_first]
        samples = {}
        if self._options.samples:
            one = one.changed(
                samples_held=min(one.max_packets, _MAX_SAMPLES_HELD // len(self._arms))
            )
            samples = {name: self._drafts / self._samples_name(name, step) for name in names}
        if self._driver:
            order = self._runner.schedule(self._arms, [step.round])
            runs = {
                turn.arm: self._driver.run(one.changed(samples=samples.get(turn.arm)))
                for turn in order
            }
        else:
            runs = engines.take_turns(one, self._arms, step.dice, samples)
        if is_first:
            runs[LOOPBACK] = engines.loopback(one, samples.get(LOOPBACK))
        for name, entry in runs.items():
            chain = self._arms[name].chain.name if name in self._arms else name
            saved = f"{_SAMPLES_FOLDER}/{samples[name].name}" if samples else None
            runs[name] = entry | {
                "round": step.round,
                "arm": name,
                "chain": chain,
                "rate": step.arm,
                "samples_file": saved,
            }
        return runs

    def _finish(self, step: Step[str], runs: Json) -> str:
        for name, entry in runs.items():
            section = "runs" if name in self._base.arms else name if name == LOOPBACK else "control"
            self.result[section].append(entry)
        self.result["settings"]["rounds"] = step.round
        self.result |= verdicts.judge(self.result)
        self._save()
        sent, back = (sum(runs[arm][name] for arm in self._arms) for name in ("sent", "received"))
        reached = verdicts.precision_reached(self.result["comparisons"])
        precision = f", precision ±{reached:.2%}" if 0 < reached < 1 else ""
        return f"round {step.round} at {step.arm}: {back:,} of {sent:,} back{precision}"

    def _is_enough(self, rounds: int) -> bool:
        elapsed = time.monotonic() - self._began
        reached = verdicts.precision_reached(self.result["comparisons"])
        if rounds >= _MIN_ROUNDS_FOR_PRECISION and reached <= self._options.precision:
            return True
        return rounds >= _MIN_ROUNDS and elapsed * (rounds + 1) / rounds > self._options.time_limit

    def _save(self) -> None:
        """Saves the runs so far with their samples, and removes what an earlier job left."""
        out = self._options.out
        results.save(self.result, out / results.FILE_NAME)
        for draft in self._drafts.glob("*.csv"):
            files.commit(draft, out / _SAMPLES_FOLDER / draft.name)
        own = {
            run.get("samples_file")
            for step in self._runner.log.steps.values()
            for run in step.values()
        }
        for path in _sample_files(out):
            if str(path.relative_to(out)) not in own and files.is_ours(path, files.SAMPLES):
                files.remove(path)
        run_page.PAGE.withdraw(out)

    def _capture(self, path: Path) -> None:
        """The last arm has one more run for it, because writing the file disturbs the timing."""
        with files.replacing(path) as draft:
            one, arm = self._base.changed(capture=draft), list(self._base.arms.values())[-1]
            entry = self._driver.run(one) if self._driver else engines.run_alone(one, arm)
        counts = {key: entry[key] for key in ("placement", "sent", "received", "dropped", "lost")}
        self.result["capture"] = {"path": str(path), **counts}
        missing = entry["dropped"] | {"lost": entry["lost"]}
        reasons = ", ".join(f"{count:,} {name}" for name, count in missing.items() if count > 0)
        captured = f"Captured {entry['received']:,} packets to {path}, of {entry['sent']:,} sent"
        note(f"{captured} ({reasons})." if reasons else f"{captured}.")

    def _time_elements(self) -> None:
        """They have runs of their own, because timing them slows the chain."""
        rounds = self._runner.execute(
            self._runner.schedule([("elements", rate) for rate in self._replays], _ELEMENT_ROUNDS),
            lambda step: engines.element_cycles(
                self._replays[step.arm[1]], self._base.arms, step.dice
            ),
        )
        self.result["elements"] = [
            {
                "arm": arm,
                "rate": rate,
                "element": name,
                "cycles": median(run[arm][name] for run in rounds["elements", rate]),
            }
            for rate in self._replays
            for arm, elements in rounds["elements", rate][0].items()
            for name in elements
        ]

    def complete(self) -> None:
        fixed = self._options.runs
        steps = self._runner.schedule(self._replays, range(1, (fixed or _MAX_ROUNDS) + 1))
        self._runner.execute(steps, self._measure, self._finish, None if fixed else self._is_enough)
        if self._options.per_element:
            self._time_elements()
        if self._options.capture:
            self._capture(self._options.capture)
        self.result["complete"] = True
        self._save()


def _driver(options: Namespace) -> Driver | None:
    """With --agent, the agent has decided the chain and the placement."""
    if bool(options.agent) != bool(options.device):
        raise InputError(
            "--agent and --device go together: give the agent, and the port that leads to it"
        )
    if not options.agent:
        return None
    driver = Driver(
        Agent(options.agent, TIMEOUT_SECONDS, options.secret), options.id, options.device
    )
    options.chain, options.placement = [driver.chain], [driver.placement]
    options.cpus = options.cpus or driver.cpus()
    options.fresh = True  # the chain may have changed since a job was interrupted
    return driver


def _check_for_own_agent(options: Namespace) -> None:
    require_click("a chain under Metron")
    options.placement, options.fresh = options.placement or ["nearest"], True
    if len(options.chain) * len(options.placement) > 1:
        raise InputError("an agent runs one chain in one layout: give one --chain and --placement")


def _at_each_rate(base: Replay, rates: list[str]) -> dict[str, Replay]:
    """All have the chains of the one that opens most flows, so that a curve is of one chain."""
    replays = {rate: base.at(rate) for rate in rates}
    most = max(replays.values(), key=lambda one: one.flows.ipv4 + one.flows.ipv6)
    return {
        rate: replace(one, chains=most.chains, flows=most.flows) for rate, one in replays.items()
    }


def run(options: Namespace) -> None:
    files.protect(
        *files.in_folders(*options.trace), options.routes, options.profile, *options.chain
    )
    _check_outputs(options)
    if options.metron:
        _check_for_own_agent(options)
    driver = _driver(options)
    length = {"loops": options.loops or 0, "duration": options.duration or 0}
    with replay.from_options(options, _PLACEMENTS, rate=options.rate[0], **length) as base:
        if options.per_element and base.engine != "click":
            raise InputError("--per-element needs FastClick, as the embedded host has no elements")
        named = replace(base, chains=[Chain(driver.chain_name)]) if driver else base
        replays = _at_each_rate(named, options.rate)
        with (
            open_runner(options, _STEPS_FILE) as runner,
            files.drafts(options.out) as drafts,
            ExitStack() as agents,
        ):
            if options.samples:
                files.make_folder(options.out / _SAMPLES_FOLDER)
            if (capture := options.capture) and not os.access(capture.parent, os.W_OK):
                raise InputError(
                    f"cannot write {capture}: give --capture a file in a writable folder"
                )
            replays[options.rate[0]].announce(sizes=not driver)
            if options.metron:
                driver = agents.enter_context(own_agent.deployed(options, replays[options.rate[0]]))
            job = _Job(runner, replays, driver, drafts)
            try:
                job.complete()
            finally:
                if job.result["runs"]:
                    run_page.publish(job.result, options.out, quiet=options.json)
    if options.json:
        print(json.dumps(job.result))
