"""A replay: a capture, how it is sent, and the chain and placement that it meets."""

import math
import os
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from .. import Json, installation, machine, options
from ..errors import InputError
from ..parser import Parser
from ..process import native_json
from ..terminal import note, warn
from .chains import routes_arguments

LOOPBACK = "loopback"  # as a chain: the generator returns its packets to itself

# With no --loops or --duration, a run is the fewest whole passes that reach this length.
_DEFAULT_SECONDS = 1.0
_DEFAULT_FLAT_OUT_PACKETS = 2_000_000

_SLOWEST_PPS = 50_000  # time-outs are for a hung host, so they assume a very slow one
_FASTEST_PPS = 20e6


@dataclass(frozen=True)
class Replay:
    engine: str
    chain: str
    cpus: tuple[int, ...]  # the generator's, and then as many for the chain
    settings: Json  # both hosts take these, under the same names
    plan: Json  # what the native program found when it checked the inputs

    def changed(self, **settings: object) -> "Replay":
        return replace(self, settings=self.settings | settings)

    @property
    def placements(self) -> list[str]:
        """Those that were asked for, each once and under its usual name."""
        return list(dict.fromkeys(self.plan["placements"]))

    @property
    def mebibytes(self) -> int:
        return int((512 + self.plan["routes"] // 2000) * max(len(self.cpus) // 2, 1))

    @property
    def timeout(self) -> float:
        handling = self.plan["trace"]["frames"] / _SLOWEST_PPS
        passes = self.settings["loops"] * (self.plan["pass_seconds"] + handling)
        seconds = min(self.settings["duration"] or math.inf, passes or math.inf)
        return float(min(120 + handling + 2 * seconds + (self.settings["warm_up"] or 0), 2e6))

    @property
    def max_packets(self) -> int:
        """An upper estimate of the packets that the replay times."""
        frames = self.plan["trace"]["frames"]
        pps = _FASTEST_PPS if self.plan["flat_out"] else frames / self.plan["pass_seconds"]
        by_time = 1.1 * min(pps, _FASTEST_PPS) * (self.settings["duration"] or math.inf) + frames
        return int(min((self.settings["loops"] or math.inf) * frames, by_time))

    def description(self, trace: Path) -> Json:
        """The fields that result.json and search.json share. `trace` is the user's name for it."""
        own = {name: value for name, value in self.settings.items() if name != "trace"}
        routes = own["routes"] and str(own["routes"])
        return {
            "kind": "measured",
            "engine": self.engine,
            "machine": machine.describe(),
            "settings": {"chain": self.chain, **own, "routes": routes, "cpus": self.cpus},
            "trace": {"path": str(trace), **self.plan["trace"]},
        }

    def announce(self) -> None:
        trace = self.plan["trace"]
        if not installation.click():
            note("Skipping FastClick, which this build does not have: using the embedded host.")
        for warning in [*trace["warnings"], self.plan["routes_warning"]]:
            if warning:
                warn(warning)
        sentences = {
            "frames": "Loaded {:,} frames",
            "checksums_repaired": "repaired the checksums of {:,}",
            "grown": "grew {:,} to hold a stamp",
            "segmented": "segmented {:,} that were oversized",
            "cut": "cut {:,} that were oversized",
            "headers_made_up": "made up the transport headers of {:,} that were cut short",
        }
        note("; ".join(text.format(trace[n]) for n, text in sentences.items() if trace[n]) + ".")


def choose_engine(wanted: str) -> str:
    if wanted == "click" and not installation.click():
        raise InputError(
            "nearslice was built without FastClick: install it and build again, or give "
            "--engine embedded"
        )
    return "click" if wanted != "embedded" and installation.click() else "embedded"


def _default_loops(plan: Json) -> int:
    enough = math.ceil(_DEFAULT_FLAT_OUT_PACKETS / plan["trace"]["frames"])
    if plan["flat_out"]:
        return int(enough)
    return int(min(enough, math.ceil(_DEFAULT_SECONDS / plan["pass_seconds"])))


def _with_defaults(given: Json) -> Json:
    return {"loops": 0, "duration": 0} | options.defaults(options.REPLAY) | given


def check(placements: list[str], **given: object) -> Json:
    """Reads the inputs as a host would, and returns the plan. `given` has a trace and a rate."""
    settings = _with_defaults(given)
    for path in (settings[name] for name in ("trace", "routes") if settings[name]):
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file: every run reads it again, so give a file")
        if path.exists() and (mebibytes := path.stat().st_size >> 20) > 200:
            note(f"Checking {mebibytes:,} MiB of {path}")
    settings |= routes_arguments(settings["routes"]) | {"placement": placements, "drift": None}
    return native_json("plan", settings)


def prepare(
    engine: str, chain: str, placements: list[str], cpus: list[int] | None = None, **given: object
) -> Replay:
    chosen_cpus, plan = machine.choose_cpus(cpus), check(placements, **given)
    settings = _with_defaults(given)
    if not settings["loops"] and not settings["duration"]:
        settings["loops"] = _default_loops(plan)
    return Replay(choose_engine(engine), chain, chosen_cpus, settings, plan)


def add_options(parser: Parser, placements: str) -> None:
    """Adds the options that `from_options` reads."""
    parser.shared("--trace", required=True)
    parser.shared("--placement", default=placements)
    parser.shared("--engine", "--chain", *options.REPLAY)
    parser.shared(
        "--cpus", help="the generator's CPU and the chain's (default: the last two cores)"
    )


@contextmanager
def _as_file(trace: Path) -> Iterator[Path]:
    """Every run reads the trace again, so standard input or a pipe is saved first."""
    piped = str(trace) == "-"
    if not piped and not trace.is_fifo():
        yield trace
        return
    if piped and os.isatty(0):
        raise InputError("standard input is a terminal: pipe the trace in, or name its file")
    with tempfile.TemporaryDirectory(prefix="nearslice-") as scratch:
        saved = Path(scratch) / "piped"
        with sys.stdin.buffer if piped else trace.open("rb") as source, saved.open("wb") as copy:
            shutil.copyfileobj(source, copy)
        yield saved


@contextmanager
def from_options(given: Namespace, **settings: object) -> Iterator[Replay]:
    own = {name: getattr(given, name) for name in options.defaults(options.REPLAY)} | settings
    with _as_file(given.trace) as trace:
        given.fresh |= trace != given.trace  # nothing shows that a pipe brought the same trace
        yield prepare(given.engine, given.chain, given.placement, given.cpus, trace=trace, **own)
