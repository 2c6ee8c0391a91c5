"""Generator and chain on this machine, as the packet experiments drive them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from cli import Json, machine
from cli.errors import CommandError
from cli.findings import UnavailableError, achieved, latency_metrics
from cli.hosts import drops, engines, replay
from cli.hosts.replay import LOOPBACK, Replay
from cli.process import nearslice
from cli.runner import Runner, repeated_by
from cli.terminal import warn
from cli.units import percent

CAMPUS = "campus"
_CHECK_SEQUENCE_BYTES = 4
_MAX_RING_QUEUES = 16
_KEPT = (
    *("layout", "placed_fraction", "slice_held", "sent", "received", "dropped", "lost"),
    *("bottleneck", "achieved_pps", "received_pps", "received_bps"),
)


@dataclass(frozen=True)
class Capacity:
    """The packets that the chain handles flat out, of which it may send only a share back."""

    pps: float
    returned: float

    @staticmethod
    def of(run: Json) -> "Capacity":
        returned = run["received"] / (run["received"] + drops.by_the_chain(run["dropped"]))
        return Capacity(run["received_pps"] / returned, returned)

    def step(self, load: object) -> str:
        """Names a saved step, so that none is reused whose rate came from another share."""
        return str(load) if self.returned == 1 else f"{load} with {self.returned:.6f} returned"


class Testbed:
    def __init__(self, runner: Runner, chain: str) -> None:
        if len(machine.allowed_cpus()) < 2:
            raise UnavailableError("it needs two CPUs, one to write packets and one to read them")
        self._runner = runner
        self._chain = chain
        self._engine = replay.choose_engine(runner.options.engine)
        self._prepared: dict[str, Replay] = {}
        self.seconds = 0.25 if runner.options.quick else 2.0

    def core_counts(self) -> list[int]:
        """The numbers of cores to give the chain. The generator takes as many again."""
        limit = min(len(machine.cores()) // 2, _MAX_RING_QUEUES)
        return machine.doublings(limit) if limit and self._engine == "click" else [1]

    def _trace(self, traffic: str) -> Path:
        options = self._runner.options
        if traffic == CAMPUS and options.trace:
            return Path(options.trace)
        path = self._runner.scratch / f"{traffic}.pcap"
        size = [] if traffic == CAMPUS else [f"--size={int(traffic) - _CHECK_SEQUENCE_BYTES}"]
        nearslice("trace", "synth", path, "--packets=50000", f"--seed={options.seed}", *size)
        return path

    def replay(self, traffic: str, rate: str, cores: int = 1) -> Replay:
        """`traffic` is CAMPUS, or the size of a frame on the wire."""
        if traffic not in self._prepared:
            timing: Json = {"rate": "max", "duration": self.seconds, "warm_up": self.seconds / 4}
            base = replay.prepare(
                self._engine, self._chain, [], trace=self._trace(traffic), **timing
            )
            for warning in base.plan["trace"]["warnings"]:
                warn(warning)
            self._prepared[traffic] = base
        one = self._prepared[traffic].changed(rate=rate)
        return replace(one, cpus=tuple(machine.cores()[-2 * cores :])) if cores > 1 else one

    def run(self, one: Replay, arm: str) -> Json:
        record = engines.record(one.changed(placement=repeated_by(arm)))
        entry = engines.as_run(record)
        if not entry["latency_ns"]:
            raise CommandError("no stamped packet came back: give a trace with IPv4 TCP or UDP")
        kept = {name: entry[name] for name in _KEPT if name in entry}
        if "pools" in record:
            kept["mbufs"] = sum(pool["mbufs"] for pool in record["pools"]["pools"])
            kept["pool_bytes"] = entry["pool_bytes"]
        return kept | {"latency_ns": latency_metrics(entry)}

    def capacity(self, traffic: str, cores: int) -> Capacity:
        run = self._runner.once(
            f"flat out: {traffic} / {cores}",
            lambda: self.run(self.replay(traffic, "max", cores), "stock"),
        )
        return Capacity.of(run)

    def loopback_ns(self) -> float:
        run = self._runner.once(
            LOOPBACK,
            lambda: self.run(replace(self.replay("64", "100kpps"), chain=LOOPBACK), "stock"),
        )
        return float(run["latency_ns"]["min"])

    def less_loopback(self, run: Json) -> dict[str, float]:
        """The run's latencies in µs, less the minimum loopback latency."""
        loopback = self.loopback_ns()
        return {name: max(value - loopback, 1) / 1000 for name, value in run["latency_ns"].items()}

    def notes(self, runs: Mapping[str, list[Json]], *, campus: bool) -> list[str]:
        every = [run for own in runs.values() for run in own]
        host = "FastClick" if self._engine == "click" else "the embedded host"
        dropped = sum((Counter(run["dropped"]) for run in every), Counter[str]())
        counts = {"sent": sum(run["sent"] for run in every), **dropped}
        counts["lost"] = sum(run["lost"] for run in every)
        received = sum(run["received"] for run in every)
        notes = [
            f"In {host} over ring devices, with no NIC or DDIO. "
            f"The least loopback latency is {self.loopback_ns():.0f} ns.",
            f"Packets: {', '.join(f'{name} {count:,}' for name, count in counts.items())}.",
            f"Of those sent, {percent(received / counts['sent'])} came back.",
        ]
        if late := sum(bool(run["bottleneck"]) for run in every):
            notes.append(f"The generator fell short of its rate in {late} of {len(every)} runs.")
        if campus:
            trace = self._runner.options.trace
            notes.append(f"The campus mix is {trace or 'synthetic; --trace takes a real one'}.")
        return notes


def placement(runs: Mapping[str, list[Json]]) -> Json:
    return {
        arm: achieved(
            [run["layout"] for run in own],
            (run["placed_fraction"] for run in own),
            (run["slice_held"] for run in own),
        )
        for arm, own in runs.items()
    }
