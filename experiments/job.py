"""`nearslice run`: interleaved replays of one trace under each placement."""

import json
import os
import random
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from . import Json, machine, replay, report, results
from .comparison import microseconds
from .errors import InputError
from .hosts import HOSTS, LOOPBACK
from .metron.driver import Driver
from .progress import Progress
from .replay import Replay, Setup, Traffic

SAMPLES_FOLDER = "samples"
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


def _check_capture(setup: Setup, options: Options) -> None:
    if capture := options.capture:
        if str(capture) == "-" or (capture.exists() and not capture.is_file()):
            raise InputError(f"{capture} is not a file: give --capture the name of one")
        outputs = [options.out / name for name in (results.FILE_NAME, report.FILE_NAME)]
        taken = filter(None, [setup.trace, setup.routes, *outputs])
        if capture.resolve() in (path.resolve() for path in taken):
            raise InputError(f"--capture would overwrite {capture}: give another name")


def _prepare_outputs(options: Options) -> None:
    results.make_folder(options.out)
    if options.samples:
        results.make_folder(options.out / SAMPLES_FOLDER)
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


def _run_once(host: Callable[[Replay], Json], one: Replay, round_number: int) -> Json:
    try:
        return results.run_entry(host(one), round_number)
    finally:
        for path in filter(None, [one.capture, one.samples]):
            Path(f"{path}.part").unlink(missing_ok=True)


def _measure(options: Options, first: Replay, result: Json, driver: Driver | None) -> None:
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
            samples = f"{SAMPLES_FOLDER}/{arm}-{number}.csv" if options.samples else None
            one = replace(one, samples=options.out / samples if samples else None)
            entry = _run_once(local if arm == LOOPBACK else host, one, number)
            entry["samples_file"] = samples
            result["loopback" if arm == LOOPBACK else "runs"].append(entry)
            if result["runs"]:  # until then, an earlier job's files are worth more
                results.save(result, options.out)
                (options.out / report.FILE_NAME).unlink(missing_ok=True)
            progress.step(f"round {number}, {arm}: {_outcome(entry)}")

    if options.capture:  # in a run of its own, because writing the file disturbs the timing
        one = replace(first, placement=arms[-1], capture=options.capture)
        entry = _run_once(host, one, 0)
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
    _check_capture(setup, options)
    driver = _driver(options)
    if driver:
        cpus = setup.cpus or driver.cpus()
        setup = replace(setup, chain=driver.chain, placement=[driver.placement], cpus=cpus)
    with replay.as_file(setup.trace) as path:
        plan = replay.check(replace(setup, trace=path), traffic)
        _prepare_outputs(options)
        first = replay.prepare(replace(setup, trace=path), traffic, plan)
        if options.samples:
            held = min(replay.most_packets(first, plan), _MOST_SAMPLES_HELD)
            first = replace(first, samples_held=held)
        result = _new_result(setup, options, plan, first)
        if driver:
            result["settings"] |= {"deployed": driver.settings(), "route_count": None}
        replay.announce(plan["trace"])
        try:
            _measure(options, first, result, driver)
        finally:
            if result["runs"]:
                report.publish(result, options.out, quiet=options.json)
    if options.json:
        print(json.dumps(result))
