"""What `run` and `search` share: their options, checked and made into a replay for a host."""

import math
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from . import Json, installation, machine
from .errors import InputError
from .process import native
from .progress import note

# With no --loops or --duration, a run is the fewest whole passes that reach this length.
_DEFAULT_SECONDS = 1.0
_DEFAULT_FLAT_OUT_PACKETS = 2_000_000

# Time-outs are for a hung host, so they assume a very slow one.
_SLOWEST_PPS = 50_000


@dataclass(frozen=True)
class Traffic:
    """LoadGen's settings. Each is an option of the embedded host and a parameter in conf/."""

    rate: str
    loops: int | None
    duration: float | None
    warm_up: float | None = None
    fresh_flows: bool = False
    keep_checksums: bool = False
    oversized: str = "segment"
    max_gap: float = 1.0
    memory: str | None = None
    max_decompressed: str | None = None


@dataclass(frozen=True)
class Setup:
    trace: Path
    engine: str
    chain: str  # "forward", "router-napt-lb" or "loopback"
    routes: Path | None
    placement: list[str]
    drift: str
    profile: str | None
    cpus: list[int] | None


@dataclass(frozen=True)
class Replay:
    trace: Path
    traffic: Traffic
    chain: str
    placement: str
    drift: str
    profile: str | None
    routes: Path | None
    cpus: tuple[int, ...]  # the generator's, and then as many for the chain
    mebibytes: int
    timeout: float
    capture: Path | None = None
    samples: Path | None = None
    samples_held: int | None = None


def as_options(values: dict[str, object]) -> list[str]:
    return [
        f"--{name.replace('_', '-')}={value}" for name, value in values.items() if value is not None
    ]


@contextmanager
def as_file(trace: Path) -> Iterator[Path]:
    """Every run reads the trace again, so standard input or a pipe is saved first."""
    piped = str(trace) == "-"
    if not piped and not (trace.exists() and stat.S_ISFIFO(trace.stat().st_mode)):
        yield trace
        return
    if piped and os.isatty(0):
        raise InputError("standard input is a terminal: pipe the trace in, or name its file")
    with tempfile.TemporaryDirectory(prefix="nearslice-") as scratch:
        saved = Path(scratch) / "piped"
        with sys.stdin.buffer if piped else trace.open("rb") as source, saved.open("wb") as copy:
            shutil.copyfileobj(source, copy)
        yield saved


def check(setup: Setup, traffic: Traffic) -> Json:
    """Reads the inputs as a host would, and describes the replay."""
    machine.choose_cpus(setup.cpus)
    for path in filter(None, [setup.trace, setup.routes]):
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file: every run reads it again, so give a file")
    if setup.trace.exists() and (mebibytes := setup.trace.stat().st_size >> 20) > 200:
        note(f"Checking {mebibytes:,} MiB of trace")
    files = {"trace": setup.trace, "routes": setup.routes, "profile": setup.profile}
    repeats = {"loops": traffic.loops or 0}
    placements = (f"--placement={placement}" for placement in setup.placement)
    return native("plan", *as_options(files | asdict(traffic) | repeats), *placements)


def announce(plan: Json) -> None:
    trace = plan["trace"]
    for warning in filter(None, [*trace["warnings"], plan["routes_warning"]]):
        note(f"nearslice: warning: {warning}")
    others = "".join(
        f" {name.capitalize()} {trace[name]:,} oversized frames."
        for name in ("segmented", "cut")
        if trace[name]
    )
    if made_up := trace["headers_made_up"]:
        others += f" Made up the transport headers of {made_up:,} that were cut short."
    note(
        f"Loaded {trace['frames']:,} frames; repaired the checksums of "
        f"{trace['checksums_repaired']:,}, and grew {trace['grown']:,} to hold a stamp.{others}"
    )


def choose_engine(wanted: str) -> str:
    if wanted == "embedded" or installation.click():
        return "embedded" if wanted == "embedded" else "click"
    if wanted == "click":
        raise InputError(
            "nearslice was built without FastClick: install it and build again, or give "
            "--engine embedded"
        )
    note("Skipping FastClick, which this build does not have: using the embedded host.")
    return "embedded"


def _loops(traffic: Traffic, plan: Json) -> int:
    if traffic.loops or traffic.duration:
        return traffic.loops or 0
    enough = math.ceil(_DEFAULT_FLAT_OUT_PACKETS / plan["trace"]["frames"])
    if plan["flat_out"]:
        return int(enough)
    return int(min(enough, math.ceil(_DEFAULT_SECONDS / plan["pass_seconds"])))


def prepare(setup: Setup, traffic: Traffic, plan: Json) -> Replay:
    """Under the first placement."""
    loops = _loops(traffic, plan)
    handling = plan["trace"]["frames"] / _SLOWEST_PPS
    seconds = min(
        traffic.duration or math.inf, loops * (plan["pass_seconds"] + handling) or math.inf
    )
    return Replay(
        trace=setup.trace,
        traffic=replace(traffic, loops=loops, duration=traffic.duration or 0),
        chain=setup.chain,
        placement=plan["placements"][0],
        drift=setup.drift,
        profile=setup.profile,
        routes=setup.routes,
        cpus=machine.choose_cpus(setup.cpus),
        mebibytes=512 + plan["routes"] // 2000,
        timeout=min(120 + handling + 2 * seconds + (traffic.warm_up or 0), 2e6),
    )


def most_packets(replay: Replay, plan: Json) -> int:
    """About the most that the replay times."""
    traffic, frames = replay.traffic, plan["trace"]["frames"]
    fastest_pps = 20e6
    pps = fastest_pps if plan["flat_out"] else min(fastest_pps, frames / plan["pass_seconds"])
    by_time = 1.1 * pps * (traffic.duration or math.inf) + frames
    return int(min((traffic.loops or math.inf) * frames, by_time))
