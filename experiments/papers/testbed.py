"""Generator and chain on this machine, as the packet experiments drive them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from cli import Json, machine, verdicts
from cli.errors import CommandError
from cli.findings import UnavailableError, achieved, latency_metrics
from cli.hosts import drops, engines, replay
from cli.hosts.replay import LOOPBACK, Arm, Replay
from cli.process import nearslice
from cli.runner import Dice, Runner, repeated_by, with_control
from cli.terminal import warn
from cli.units import percent

CAMPUS = "campus"
ARMS = with_control("stock", "nearest")
_CHECK_SEQUENCE_BYTES = 4
_MAX_RING_QUEUES = 16

# Each case's rounds. A round has each arm's run.
Cases = Mapping[str, list[Json]]


class Testbed:
    def __init__(self, runner: Runner, chain: str) -> None:
        if len(machine.usable_cpus()) < 2:
            raise UnavailableError("it needs two CPUs, one to write packets and one to read them")
        self._runner = runner
        self.chain = runner.options.chain or chain
        self._engine = replay.choose_engine(runner.options.engine)
        self._prepared: dict[str, Replay] = {}
        self.seconds = 0.1 if runner.options.quick else 0.5

    def core_counts(self) -> list[int]:
        """The numbers of cores to give the chain. The generator takes as many again."""
        limit = min(len(machine.cores()) // 2, _MAX_RING_QUEUES)
        return machine.doublings(limit) if limit and self._engine == "click" else [1]

    def _trace(self, traffic: str) -> list[Path]:
        options = self._runner.options
        if traffic == CAMPUS and options.trace:
            return list(options.trace)
        path = self._runner.scratch / f"{traffic}.pcap"
        size = [] if traffic == CAMPUS else [f"--size={int(traffic) - _CHECK_SEQUENCE_BYTES}"]
        nearslice("trace", "synth", path, "--packets=50000", f"--seed={options.seed}", *size)
        return [path]

    def replay(self, traffic: str, rate: str, cores: int = 1) -> Replay:
        """`traffic` is CAMPUS, or the size of a frame on the wire."""
        if traffic not in self._prepared:
            given: Json = {"rate": "max", "duration": self.seconds, "warm_up": self.seconds / 4}
            given |= {
                "trace": self._trace(traffic),
                "parameters": dict(self._runner.options.set or []),
            }
            base = replay.prepare(self._engine, [self.chain], ["stock"], **given)
            for warning in base.plan["trace"]["warnings"]:
                warn(warning)
            self._prepared[traffic] = base
        one = self._prepared[traffic].changed(rate=rate)
        return replace(one, cpus=tuple(machine.cores()[-2 * cores :])) if cores > 1 else one

    def round(self, one: Replay, dice: Dice, names: Iterable[str] = ARMS) -> Json:
        """Gives a run of each placement. They take turns, unless the chain has several cores."""
        arms = {name: Arm(one.chains[0], repeated_by(name)) for name in names}
        if len(one.cpus) == 2:
            runs = engines.take_turns(one, arms, dice)
        else:
            order = dice.order(arms)
            runs = {name: engines.run_on_cores(one, arms[name]) for name in order}
        if not all(run["latency_ns"] for run in runs.values()):
            raise CommandError("no stamped packet came back: give a trace that the chain passes")
        return {name: runs[name] for name in arms}

    def capacity(self, traffic: str, cores: int) -> float:
        """The pps that the chain handles flat out, of which it may send only a share back."""
        runs = self._runner.once(
            f"capacity: {traffic} / {cores}",
            lambda: self.round(self.replay(traffic, "max", cores), Dice(), ["stock"]),
        )
        run = runs["stock"]
        returned = run["received"] / (run["received"] + drops.by_the_chain(run["dropped"]))
        return float(run["received_pps"] / returned)

    def loopback_ns(self) -> float:
        run = self._runner.once(LOOPBACK, lambda: engines.loopback(self.replay("64", "100kpps")))
        return float(run["latency_ns"]["min"])

    def less_loopback(self, nanoseconds: float) -> float:
        """In µs."""
        return max(nanoseconds - self.loopback_ns(), 1) / 1000

    def latencies(self, rounds: list[Json]) -> dict[str, list[dict[str, float]]]:
        """Each arm's latencies over all its packets, by round."""
        return {
            arm: [
                {name: self.less_loopback(ns) for name, ns in latency_metrics(one[arm]).items()}
                for one in rounds
            ]
            for arm in ARMS
        }

    def judge(self, cases: Cases) -> Json:
        """The comparisons and problems, as `run` finds them. Each case stands for a rate."""
        cpus = machine.choose_cpus(None)
        settings: Json = {"arms": ["stock", "nearest"], "rates": list(cases), "cpus": cpus}
        settings |= {
            "precision": verdicts.DEFAULT_PRECISION,
            "cpus_share_a_core": machine.share_a_core(*cpus),
        }
        runs = [
            run | {"rate": case, "round": number, "arm": arm, "chain": self.chain}
            for case, rounds in cases.items()
            for number, one in enumerate(rounds)
            for arm, run in one.items()
        ]
        judged = verdicts.judge({"settings": settings, "runs": runs, "control": []})
        # A problem's second sentence is a remedy in options that only `run` has.
        causes = [one.partition(". ")[0].removesuffix(".") + "." for one in judged["problems"]]
        return judged | {"problems": causes}

    def notes(self, cases: Cases, *, campus: bool) -> list[str]:
        every = [run for rounds in cases.values() for one in rounds for run in one.values()]
        host = "FastClick" if self._engine == "click" else "the embedded host"
        dropped = sum((Counter(run["dropped"]) for run in every), Counter[str]())
        counts = {"sent": sum(run["sent"] for run in every), **dropped}
        counts["lost"] = sum(run["lost"] for run in every)
        received = sum(run["received"] for run in every)
        notes = [
            f"The chain is {self.chain}, in {host} over rings, with no NIC or DDIO. "
            f"The least loopback latency is {self.loopback_ns():.0f} ns.",
            f"Packets: {', '.join(f'{name} {count:,}' for name, count in counts.items())}.",
            f"Of those sent, {percent(received / counts['sent'])} came back, and "
            f"{percent(engines.timed_fraction(every))} came back timed. All went one way.",
        ]
        if not all(run["stalls"] for run in every):
            notes.append("With several cores the arms ran as whole runs, and not in turns.")
        if campus:
            trace = " ".join(map(str, self._runner.options.trace or []))
            notes.append(f"The campus mix is {trace or 'synthetic; --trace takes a real one'}.")
            notes += filter(None, [self.replay(CAMPUS, "max").sizing])
        return notes


def placement(cases: Cases) -> Json:
    rounds = [one for own in cases.values() for one in own]
    return {
        arm: achieved(
            [one[arm]["layout"] for one in rounds],
            (one[arm]["placed_fraction"] for one in rounds),
            (one[arm]["slice_held"] for one in rounds),
        )
        for arm in rounds[0]
    }
