"""`nearslice run`: interleaved replays of one trace under each placement."""

import json
import math
import os
import random
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from . import Json, installation, machine, report, results
from .comparison import microseconds
from .errors import InputError
from .hosts import HOSTS, LOOPBACK, Replay
from .process import native
from .progress import Progress, note

# With no --loops or --duration, a run is the fewest whole passes that reach this length.
_DEFAULT_SECONDS = 1.0
_DEFAULT_FLAT_OUT_PACKETS = 2_000_000


@dataclass(frozen=True)
class Options:
    trace: Path
    out: Path
    engine: str
    chain: str
    routes: Path | None
    placement: list[str]
    drift: str
    profile: str | None
    rate: str
    loops: int | None
    duration: float | None
    runs: int
    capture: Path | None
    cpus: list[int] | None
    json: bool


def _choose_engine(wanted: str) -> str:
    if wanted == "embedded" or installation.click():
        return "embedded" if wanted == "embedded" else "click"
    if wanted == "click":
        raise InputError(
            "nearslice was built without FastClick: install it and build again, or give "
            "--engine embedded"
        )
    note("Skipping FastClick, which this build does not have: using the embedded host.")
    return "embedded"


def _loops(options: Options, plan: Json) -> int:
    if options.loops or options.duration:
        return options.loops or 0
    enough = math.ceil(_DEFAULT_FLAT_OUT_PACKETS / plan["trace"]["frames"])
    if plan["flat_out"]:
        return int(enough)
    return int(min(enough, math.ceil(_DEFAULT_SECONDS / plan["pass_seconds"])))


def _replay(options: Options, plan: Json, cpus: tuple[int, int]) -> Replay:
    loops = _loops(options, plan)
    # The time-out is for a hung host, so it assumes a very slow one.
    slowest_pass = plan["pass_seconds"] + plan["trace"]["frames"] / 50_000
    seconds = min(options.duration or math.inf, loops * slowest_pass or math.inf)
    return Replay(
        trace=options.trace,
        rate=options.rate,
        loops=loops,
        duration=options.duration or 0,
        chain=options.chain,
        placement=options.placement[0],
        drift=options.drift,
        profile=options.profile,
        routes=options.routes,
        capture=None,
        cpus=cpus,
        mebibytes=512 + plan["routes"] // 2000,
        timeout=min(120 + plan["trace"]["frames"] / 50_000 + seconds, 2e6),
    )


def _check_paths(options: Options) -> None:
    for path in filter(None, [options.trace, options.routes]):
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file: every run reads it again, so give a file")
    if capture := options.capture:
        if capture.exists() and not capture.is_file():
            raise InputError(f"{capture} is not a file: give --capture the name of one")
        outputs = [options.out / name for name in (results.FILE_NAME, report.FILE_NAME)]
        taken = filter(None, [options.trace, options.routes, *outputs])
        if capture.resolve() in (path.resolve() for path in taken):
            raise InputError(f"--capture would overwrite {capture}: give another name")


def _prepare_outputs(options: Options) -> None:
    try:
        options.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot create {options.out}: {error.strerror}; give another --out"
        ) from None
    if not os.access(options.out, os.W_OK):
        raise InputError(f"cannot write in {options.out}: give another --out")
    capture = options.capture
    if capture and not os.access(capture.parent, os.W_OK):
        raise InputError(f"cannot write {capture}: give --capture a file in a writable folder")


def _new_result(options: Options, engine: str, plan: Json, replay: Replay) -> Json:
    return {
        "format": results.FORMAT,
        "kind": "measured",
        "engine": engine,
        "complete": False,
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "machine": machine.describe(),
        "settings": {
            "chain": options.chain,
            "placements": options.placement,
            "drift": options.drift,
            "profile": options.profile,
            "rate": options.rate,
            "loops": replay.loops,
            "duration": replay.duration,
            "rounds": options.runs,
            "routes": options.routes and str(options.routes),
            "route_count": plan["routes"],
            "cpus": replay.cpus,
            "order_seed": random.randrange(2**32),
        },
        "trace": {"path": str(options.trace), **plan["trace"]},
        "loopback": [],
        "runs": [],
    }


def _outcome(entry: Json) -> str:
    latency = entry["latency_ns"]
    tail = f", p99 {microseconds(latency['p99'])} µs" if latency else ""
    return f"{entry['received']:,} of {entry['sent']:,} back{tail}"


def _measure(options: Options, replay: Replay, result: Json) -> None:
    """Adds the runs to `result`, saving it after each."""
    host = HOSTS[result["engine"]]
    arms = [LOOPBACK, *options.placement]
    order = random.Random(result["settings"]["order_seed"])
    progress = Progress(options.runs * len(arms) + bool(options.capture))
    for number in range(1, options.runs + 1):
        shuffled = order.sample(arms, len(arms))
        if number == 1:  # so that whatever an interruption leaves has its loopback latency
            shuffled.sort(key=lambda arm: arm != LOOPBACK)
        for arm in shuffled:
            one = replace(replay, chain=arm) if arm == LOOPBACK else replace(replay, placement=arm)
            entry = results.run_entry(host(one), number)
            result["loopback" if arm == LOOPBACK else "runs"].append(entry)
            if result["runs"]:  # until then, an earlier job's files are worth more
                results.save(result, options.out)
                (options.out / report.FILE_NAME).unlink(missing_ok=True)
            progress.step(f"round {number}, {arm}: {_outcome(entry)}")

    if options.capture:  # in a run of its own, because writing the file disturbs the timing
        try:
            record = host(replace(replay, placement=options.placement[-1], capture=options.capture))
        finally:
            Path(f"{options.capture}.part").unlink(missing_ok=True)
        entry = results.run_entry(record, 0)
        counts = {key: entry[key] for key in ("placement", "sent", "received", "dropped", "lost")}
        result["capture"] = {"path": str(options.capture), **counts}
        progress.step(f"captured {entry['received']:,} packets to {options.capture}")
    result["complete"] = True
    results.save(result, options.out)


def run(options: Options) -> None:
    cpus = machine.choose_cpus(options.cpus)
    _check_paths(options)
    inputs = {name: getattr(options, name) for name in ("trace", "rate", "routes", "profile")}
    plan = native(
        "plan",
        *(f"--{name}={value}" for name, value in inputs.items() if value is not None),
        *(f"--placement={placement}" for placement in options.placement),
    )
    options = replace(options, placement=list(dict.fromkeys(plan["placements"])))
    _prepare_outputs(options)
    engine = _choose_engine(options.engine)
    replay = _replay(options, plan, cpus)

    trace = plan["trace"]
    for warning in trace["warnings"]:
        note(f"nearslice: warning: {warning}")
    note(
        f"Loaded {trace['frames']:,} frames; repaired the checksums of "
        f"{trace['checksums_repaired']:,}, and grew {trace['grown']:,} to hold a stamp."
    )
    result = _new_result(options, engine, plan, replay)
    try:
        _measure(options, replay, result)
    finally:
        if result["runs"]:
            report.publish(result, options.out, quiet=options.json)
    if options.json:
        print(json.dumps(result))
