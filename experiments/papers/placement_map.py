"""Where placement wins and loses here: by load, burst, ring depth, frame size and chain."""

from collections.abc import Iterable
from dataclasses import dataclass

from cli import Json, verdicts
from cli.findings import Chart, Findings, differences, tally
from cli.hosts.chains import ROUTER
from cli.runner import Dice, Runner, with_control

from .testbed import CAMPUS, Cases, Testbed, placement

ARMS = with_control("stock", "nearest", "nearest-half", "farthest")
_MARGIN_PERCENT = 1
_LOW, _HIGH, _FLAT_OUT = "200kpps", "1Mpps", "max"


@dataclass(frozen=True)
class Case:
    rate: str
    traffic: str = "64"
    burst: int = 1
    ring: int = 512

    def __str__(self) -> str:
        parts = [
            "Campus mix" if self.traffic == CAMPUS else f"{int(self.traffic):,} B",
            "flat out" if self.rate == _FLAT_OUT else self.rate,
        ]
        parts += [f"bursts of {self.burst}"] * (self.burst != Case.burst)
        parts += [f"ring of {self.ring:,}"] * (self.ring != Case.ring)
        return ", ".join(parts)


CASES = (
    Case(_LOW),
    Case(_LOW, ring=8192),
    Case(_LOW, CAMPUS),
    Case(_LOW, "1500"),
    Case(_HIGH),
    Case(_HIGH, burst=8),
    Case(_HIGH, burst=32),
    Case(_FLAT_OUT),
    Case(_FLAT_OUT, ring=2048),
    Case(_FLAT_OUT, ring=8192),
    Case(_FLAT_OUT, ring=16384),
    Case(_FLAT_OUT, CAMPUS),
    Case(_FLAT_OUT, "1500"),
)
_QUICK_CASES = (Case(_HIGH, burst=32), Case(_FLAT_OUT, ring=8192))


def _against_stock(rounds: list[Json], arm: str) -> Json:
    """A chain that sends from a task has no service time, and gets no verdict."""
    runs = verdicts.as_named([one[arm] | {"stock": one["stock"]} for one in rounds])
    pairs = ((run["service_ns"], run["stock"]["service_ns"]) for run in runs)
    return verdicts.compare([own / stock for own, stock in pairs if own and stock], _MARGIN_PERCENT)


def _chart(name: str, chain: str, cases: Cases) -> Chart:
    estimates = {
        case: {arm: _against_stock(rounds, arm) for arm in ARMS[1:]}
        for case, rounds in cases.items()
    }
    title = f"Service time of {chain} against stock, each with a 95% interval of its own"
    return differences(name, title, "Placement", estimates)


def _measure(runner: Runner, testbed: Testbed, cases: Iterable[Case]) -> Cases:
    def one_round(step: tuple[str, Case], dice: Dice) -> Json:
        case = step[1]
        replay = testbed.replay(case.traffic, case.rate).changed(burst=case.burst, ring=case.ring)
        # The warm-up must take every buffer of a deep ring round once.
        return testbed.round(replay.changed(warm_up=0.05), dice, ARMS)

    found = runner.sweep([(testbed.chain, case) for case in cases], one_round)
    return {str(case): rounds for (_, case), rounds in found.items()}


def run(runner: Runner) -> Findings:
    """Maps the user's chain, or else both of ours. Of those, only the router has parameters."""
    quick = runner.options.quick
    chosen = runner.options.chain or (ROUTER if runner.options.set else None)
    charts, notes, every = [], [], dict[str, list[Json]]()
    for number, chain in enumerate([chosen] if chosen else ["forward", ROUTER], 1):
        testbed = Testbed(runner, chain)
        testbed.seconds = 0.1
        cases = _measure(runner, testbed, _QUICK_CASES if quick else CASES)
        charts.append(_chart(f"map-{number}", testbed.chain, cases))
        notes += testbed.notes(cases, campus=not quick)
        every |= {f"{chain}: {case}": rounds for case, rounds in cases.items()}

    nearest = tally(row["nearest"] for chart in charts for row in chart.estimates.values())
    caution = "One interval in twenty misses by chance, so confirm a case with `nearslice run`."
    conclusion = f"With headers in the nearest slice, the service time is {nearest}."
    return Findings(conclusion, charts, [caution, *dict.fromkeys(notes)], placement(every))
