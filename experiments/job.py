"""`nearslice run`: interleaved replays of one trace under each placement."""

import json
import os
import random
import re
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from . import Json, files, machine, replay, report, results
from .comparison import microseconds
from .errors import InputError
from .hosts import HOSTS, LOOPBACK
from .metron.driver import Driver
from .progress import Progress
from .replay import Replay, Setup, Traffic

SAMPLES_FOLDER = "samples"
_SAMPLES_NAME = re.compile(
    r"(loopback|stock|auto|farthest|nearest(-\w+)?|slices:[\d+]+)-\d+\.csv", re.ASCII
)
_MOST_SAMPLES_HELD = 32_000_000  # 1 GB


@dataclass(frozen=True)
class Options:
    out: Path
    runs: int
    capture: Path | None
    samples: bool
    agent: str | None
    id: str
    device: str | None
    json: bool


def _samples_name(arm: str, round_number: int) -> str:
    return f"{SAMPLES_FOLDER}/{arm}-{round_number}.csv"


def _earlier_samples(out: Path) -> list[Path]:
    """The sample files of earlier jobs. A copy that the user has named otherwise is not one."""
    named = (path for path in out.glob(f"{SAMPLES_FOLDER}/*") if _SAMPLES_NAME.fullmatch(path.name))
    return [path for path in named if files.is_ours(path, files.SAMPLES)]


def _check_outputs(options: Options) -> None:
    marks = {
        options.out / results.FILE_NAME: files.RESULT,
        options.out / report.FILE_NAME: files.PAGE,
    }
    for path in options.out.glob(f"{SAMPLES_FOLDER}/*") if options.samples else []:
        if _SAMPLES_NAME.fullmatch(path.name):
            marks[path] = files.SAMPLES
    for path, mark in marks.items():
        files.check_output(path, mark)
    if capture := options.capture:
        if str(capture) == "-" or (capture.exists() and not capture.is_file()):
            raise InputError(f"{capture} is not a file: give --capture the name of one")
        files.check_output(capture)
        among_samples = _SAMPLES_NAME.fullmatch(capture.name) and files.is_same(
            capture.parent, options.out / SAMPLES_FOLDER
        )
        if among_samples or any(files.is_same(capture, path) for path in marks):
            raise InputError(f"--capture would overwrite {capture}: give another name")


def _prepare_outputs(options: Options) -> None:
    if options.samples:
        files.make_folder(options.out / SAMPLES_FOLDER)
    capture = options.capture
    if capture and not os.access(capture.parent, os.W_OK):
        raise InputError(f"cannot write {capture}: give --capture a file in a writable folder")


def _new_result(setup: Setup, options: Options, plan: Json, first: Replay) -> Json:
    return {
        "format": results.FORMAT,
        "kind": "measured",
        "engine": replay.choose_engine(setup.engine),
        "complete": False,
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "machine": machine.describe(),
        "settings": {
            "chain": setup.chain,
            "placements": list(dict.fromkeys(plan["placements"])),
            "drift": setup.drift,
            "profile": setup.profile,
            **asdict(first.traffic),
            "rounds": options.runs,
            "routes": setup.routes and str(setup.routes),
            "route_count": plan["routes"],
            "routes_warning": plan["routes_warning"],
            "cpus": first.cpus,
            "order_seed": random.randrange(2**32),
        },
        "trace": {"path": str(setup.trace), **plan["trace"]},
        "loopback": [],
        "runs": [],
    }


def _outcome(entry: Json) -> str:
    latency = entry["latency_ns"]
    tail = f", p99 {microseconds(latency['p99'])} µs" if latency else ""
    return f"{entry['received']:,} of {entry['sent']:,} back{tail}"


def _save(result: Json, out: Path, drafts: Path) -> None:
    """Saves the runs so far, with their samples. The first time, an earlier job's files go."""
    results.save(result, out)
    for draft in drafts.glob("*.csv"):
        files.commit(draft, out / SAMPLES_FOLDER / draft.name)
    if len(result["runs"]) == 1:
        own = {run["samples_file"] for run in result["loopback"] + result["runs"]}
        for path in _earlier_samples(out):
            if str(path.relative_to(out)) not in own:
                files.remove(path)
        report.write_placeholder(out)


def _measure(
    options: Options, first: Replay, result: Json, driver: Driver | None, drafts: Path
) -> None:
    """Adds the runs to `result`, saving it after each."""
    arms = [LOOPBACK, *result["settings"]["placements"]]
    local = HOSTS[result["engine"]]
    host = driver.replay if driver else local
    order = random.Random(result["settings"]["order_seed"])
    progress = Progress(options.runs * len(arms) + bool(options.capture))
    for number in range(1, options.runs + 1):
        shuffled = order.sample(arms, len(arms))
        if number == 1:  # so that whatever an interruption leaves has its loopback latency
            shuffled.sort(key=lambda arm: arm != LOOPBACK)
        for arm in shuffled:
            one = replace(first, chain=arm) if arm == LOOPBACK else replace(first, placement=arm)
            samples = _samples_name(arm, number) if options.samples else None
            one = replace(one, samples=drafts / Path(samples).name if samples else None)
            entry = results.run_entry((local if arm == LOOPBACK else host)(one), number)
            entry["samples_file"] = samples
            result["loopback" if arm == LOOPBACK else "runs"].append(entry)
            if result["runs"]:  # until then, an earlier job's files are worth more
                _save(result, options.out, drafts)
            progress.step(f"round {number}, {arm}: {_outcome(entry)}")

    if options.capture:  # in a run of its own, because writing the file disturbs the timing
        with files.replacing(options.capture) as draft:
            entry = results.run_entry(host(replace(first, placement=arms[-1], capture=draft)), 0)
        counts = {key: entry[key] for key in ("placement", "sent", "received", "dropped", "lost")}
        result["capture"] = {"path": str(options.capture), **counts}
        progress.step(f"captured {entry['received']:,} packets to {options.capture}")
    result["complete"] = True
    results.save(result, options.out)


def _driver(options: Options) -> Driver | None:
    if not options.agent and not options.device:
        return None
    if not options.agent or not options.device:
        raise InputError(
            "--agent and --device go together: give the agent, and the port that leads to it"
        )
    return Driver(options.agent, options.id, options.device)


def run(setup: Setup, traffic: Traffic, options: Options) -> None:
    files.protect(setup.trace, setup.routes, setup.profile)
    _check_outputs(options)
    driver = _driver(options)
    if driver:
        cpus = setup.cpus or driver.cpus()
        setup = replace(setup, chain=driver.chain, placement=[driver.placement], cpus=cpus)
    with replay.as_file(setup.trace) as path:
        plan = replay.check(replace(setup, trace=path), traffic)
        with files.claim(options.out):
            _prepare_outputs(options)
            first = replay.prepare(replace(setup, trace=path), traffic, plan)
            if options.samples:
                held = min(replay.most_packets(first, plan), _MOST_SAMPLES_HELD)
                first = replace(first, samples_held=held)
            result = _new_result(setup, options, plan, first)
            if driver:
                result["settings"] |= {"deployed": driver.settings(), "route_count": None}
            replay.announce(plan)
            try:
                with files.drafts(options.out) as drafts:
                    _measure(options, first, result, driver, drafts)
            finally:
                if result["runs"]:
                    report.publish(result, options.out, quiet=options.json)
    if options.json:
        print(json.dumps(result))
