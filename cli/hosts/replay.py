"""A replay: a capture, how it is sent, and the chain and placement that it meets."""

import itertools
import math
import os
import shlex
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from .. import Json, files, installation, machine, options, values
from ..errors import InputError
from ..parser import Parser
from ..process import native_json
from ..terminal import note, warn
from . import chains
from .chains import ROUTER, Chain
from .sizing import Flows

LOOPBACK = "loopback"  # as a chain: the generator returns its packets to itself

# With no --loops or --duration, a run is the fewest whole passes that reach this length.
# Many short rounds give a narrower interval than a few long ones.
_DEFAULT_SECONDS = 0.25
_DEFAULT_FLAT_OUT_PACKETS = 500_000
_DEFAULT_WARM_UP_SECONDS = 0.05
_SETTLING = 1.5  # trials, as a new pool runs at another speed for a while
_MAX_TRIAL_SECONDS = 5
_USUAL_FLAT_OUT_PPS = 3e6

_SLOWEST_PPS = 50_000  # time-outs are for a hung host, so they assume a very slow one
_FASTEST_PPS = 20e6
_MAX_ARMS = 64  # with the control


@dataclass(frozen=True)
class Arm:
    chain: Chain
    placement: str


@dataclass(frozen=True)
class Replay:
    engine: str
    cpus: tuple[int, ...]  # the generator's, and then as many for the chain
    given: Json  # the settings, before any default length was worked out
    plan: Json  # what the native program found when it checked the inputs
    load_chains: Callable[[Json], list[Chain]]  # with the given sizes
    chains: list[Chain] = field(default_factory=list)
    flows: Flows = field(default_factory=Flows)  # the most that a run opens

    @property
    def settings(self) -> Json:
        """Both hosts take these, under the same names."""
        warm_up = self.given["warm_up"]
        if self.given["loops"] or self.given["duration"]:
            return self.given
        loops = math.ceil(_DEFAULT_FLAT_OUT_PACKETS / self.plan["trace"]["frames"])
        if not self.plan["flat_out"]:
            loops = min(loops, math.ceil(_DEFAULT_SECONDS / self.plan["pass_seconds"]))
        usual = max(_DEFAULT_WARM_UP_SECONDS, self._trial_seconds())
        return self.given | {"loops": loops, "warm_up": usual if warm_up is None else warm_up}

    def _trial_seconds(self) -> float:
        """How long `auto` takes to settle on a layout, if it is an arm and can do so soon."""
        pps = _USUAL_FLAT_OUT_PPS
        if not self.plan["flat_out"]:
            pps = min(pps, self.plan["trace"]["frames"] / self.plan["pass_seconds"])
        seconds = round(float(_SETTLING * self.plan["trial_packets"] / pps), 2)
        return seconds if "auto" in self.placements and seconds <= _MAX_TRIAL_SECONDS else 0

    def changed(self, **settings: object) -> "Replay":
        return replace(self, given=self.given | settings)

    def at(self, rate: str) -> "Replay":
        """The same replay at another rate, which is checked and has its own default length."""
        if rate == self.given["rate"]:
            return self
        other = self.changed(rate=rate)
        return replace(other, plan=check(self.placements, **other.given)).sized()

    def sized(self) -> "Replay":
        """The same replay with its chains loaded, and large enough for its flows."""
        settings, found = self.settings, self.plan["flows"]
        if settings["fresh_flows"] and settings != self.given:
            found = check(self.placements, **settings)["flows"]
        passes = found["opening_passes"]
        if self.plan["flat_out"]:  # the native program cannot know how fast that is
            packets = self.max_packets + _FASTEST_PPS * (settings["warm_up"] or 0)
            passes = min(passes, math.ceil(packets / self.plan["trace"]["frames"]))
        flows = Flows(passes * found["ipv4_per_pass"], passes * found["ipv6_per_pass"])
        if self.chains and flows.parameters() == self.flows.parameters():
            return replace(self, flows=flows)
        return replace(self, flows=flows, chains=self.load_chains(flows.parameters()))

    @property
    def sizing(self) -> str:
        """A sentence on the sizes that were chosen, if a chain has any."""
        routers = (chain for chain in self.chains if chain.name == ROUTER)
        return next((self.flows.describe(chain.parameters) for chain in routers), "")

    @property
    def arms(self) -> dict[str, Arm]:
        """Each chain under each placement, by name. The baseline comes first."""
        placements = sorted(self.placements, key=lambda name: name != "stock")
        arms: dict[str, Arm] = {}
        for chain, placement in itertools.product(self.chains, placements):
            has_chain = len(self.chains) > 1
            has_placement = len(placements) > 1 or not has_chain
            name = " + ".join([chain.name] * has_chain + [placement] * has_placement)
            arms[name] = Arm(chain, placement)
        return arms

    @property
    def placements(self) -> list[str]:
        """Those that were asked for, each once and under its usual name."""
        return list(dict.fromkeys(self.plan["placements"]))

    def mebibytes(self, pools: int) -> int:
        layouts = 3 if "auto" in self.placements else 1
        each = 64 + self.plan["routes"] // 2000 + layouts * self.given["ring"] // 100
        return int(384 + each * pools + 64 * (layouts - 1))

    def timeout(self, arms: int) -> float:
        handling = self.plan["trace"]["frames"] / _SLOWEST_PPS
        passes = self.settings["loops"] * (self.plan["pass_seconds"] + handling)
        seconds = min(self.settings["duration"] or math.inf, passes or math.inf)
        return float(
            min(120 + handling + arms * (2 * seconds + (self.settings["warm_up"] or 0)), 2e6)
        )

    @property
    def max_packets(self) -> int:
        """An upper estimate of the packets that the replay times."""
        frames = self.plan["trace"]["frames"]
        pps = _FASTEST_PPS if self.plan["flat_out"] else frames / self.plan["pass_seconds"]
        by_time = 1.1 * min(pps, _FASTEST_PPS) * (self.settings["duration"] or math.inf) + frames
        return int(min((self.settings["loops"] or math.inf) * frames, by_time))

    def description(self, trace: list[Path]) -> Json:
        """The fields that result.json and search.json share. `trace` is the user's name for it."""
        own = {name: value for name, value in self.settings.items() if name != "trace"}
        routes = own["routes"] and str(own["routes"])
        return {
            "kind": "measured",
            "command": shlex.join(["nearslice", *sys.argv[1:]]),
            "engine": self.engine,
            "machine": machine.describe(),
            "settings": {
                "chain": ",".join(chain.name for chain in self.chains),
                "set": {
                    name: value for chain in self.chains for name, value in chain.parameters.items()
                },
                **own,
                "routes": routes,
                "cpus": self.cpus,
            },
            "sizing": self.sizing,
            "trace": {"path": " ".join(map(str, trace)), **self.plan["trace"]},
        }

    def announce(self, *, sizes: bool = True) -> None:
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
            "lengths_restored": "restored the lost lengths of {:,}",
        }
        note("; ".join(text.format(trace[n]) for n, text in sentences.items() if trace[n]) + ".")
        if sizes and self.sizing:
            note(self.sizing)


def choose_engine(wanted: str) -> str:
    if wanted == "click" and not installation.click():
        raise InputError(
            "nearslice was built without FastClick: install it and build again, or give "
            "--engine embedded"
        )
    return "click" if wanted != "embedded" and installation.click() else "embedded"


def _with_defaults(given: Json) -> Json:
    return {"loops": 0, "duration": 0} | options.defaults(options.REPLAY) | given


def check(placements: list[str], **given: object) -> Json:
    """Reads the inputs as a host would, and returns the plan. `given` has a trace and a rate."""
    settings = _with_defaults(given)
    for path in files.in_folders(*settings["trace"], settings["routes"]):
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file: every run reads it again, so give a file")
        if path.exists() and (mebibytes := path.stat().st_size >> 20) > 200:
            note(f"Checking {mebibytes:,} MiB of {path}")
    settings |= chains.routes_arguments(settings["routes"]) | {
        "placement": placements,
        "drift": None,
    }
    return native_json("plan", settings)


def prepare(
    engine: str,
    chain_names: list[str],
    placements: list[str],
    cpus: list[int] | None = None,
    parameters: Json | None = None,
    **given: object,
) -> Replay:
    chosen_cpus, plan = machine.choose_cpus(cpus), check(placements, **given)
    settings, engine = _with_defaults(given), choose_engine(engine)
    if len(chain_names) * len(placements) >= _MAX_ARMS:
        raise InputError(f"that is over the limit of {_MAX_ARMS - 1} arms: give fewer chains")
    load = partial(chains.load, chain_names, parameters or {}, settings["routes"], engine)
    return Replay(engine, chosen_cpus, settings, plan, load).sized()


def add_options(parser: Parser, placements: str) -> None:
    """Adds the options that `from_options` reads."""
    parser.shared("--trace", required=True)
    usual = (
        f"{options.SHARED['--placement']['help']} (default: {placements}; stock for several chains)"
    )
    parser.shared("--placement", help=usual)
    parser.shared(
        "--chain",
        type=values.names,
        metavar="LIST",
        help=f"{options.CHAINS}; the first of several is the baseline",
    )
    parser.shared("--set", "--engine", *options.REPLAY)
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
def from_options(given: Namespace, placements: str, **settings: object) -> Iterator[Replay]:
    given.placement = given.placement or (
        placements.split(",") if len(given.chain) == 1 else ["stock"]
    )
    own = {name: getattr(given, name) for name in options.defaults(options.REPLAY)} | settings
    with ExitStack() as stack:
        trace = [stack.enter_context(_as_file(one)) for one in given.trace]
        given.fresh |= trace != given.trace  # nothing shows that a pipe brought the same trace
        yield prepare(
            given.engine,
            given.chain,
            given.placement,
            given.cpus,
            dict(given.set or []),
            trace=trace,
            **own,
        )
