"""Find the highest packet rate that keeps to a loss and a latency, after RFC 2544."""

import json
from argparse import Namespace
from collections.abc import Generator
from dataclasses import asdict, dataclass
from functools import partial
from itertools import count

from .. import Json, files, results, values
from ..hosts import drops, engines, replay
from ..hosts.replay import Replay
from ..parser import Parser
from ..reports import search_tables
from ..reports.comparison import baseline_of
from ..runner import Runner, control_of, open_runner, repeated_by, with_control
from ..terminal import note, show
from ..units import kpps, percent

FORMAT = 1
FILE_NAME = "search.json"
MIN_PPS = 1000.0

# What became of the packets of the best trial, or of the slowest if none passed.
_PACKETS = ("sent", "received", "received_fraction", "dropped", "lost")


def define(parser: Parser) -> None:
    parser.set_defaults(main=main)
    replay.add_options(parser, "auto")
    share = {"type": values.percentage, "metavar": "PERCENT"}
    parser.option("--loss", default="0%", help="the share of packets that may be lost", **share)
    parser.option("--p99", type=values.latency, metavar="TIME", help="the highest p99, like 50us")
    parser.option(
        "--resolution", default="1%", help="how near to come to a rate that fails", **share
    )
    parser.shared("--duration", default=2.0)
    parser.shared("--runs", default=1, help="how many trials of each rate; most of them must pass")
    parser.shared("--out", "--seed", "--fresh", "--json")


@dataclass(frozen=True)
class Goal:
    loss: float  # as a fraction
    p99: float | None  # seconds, from the scheduled send time
    resolution: float  # as a fraction of the rate
    runs: int  # trials at each rate, of which most must pass


def judge(run: Json, goal: Goal) -> Json:
    """Makes a run into a trial, with the limit that it broke in `failed`."""
    lost, sent, back = max(run["lost"], 0), max(run["sent"], 1), engines.came_back(run)
    missed = lost + sum(count for reason, count in run["dropped"].items() if drops.is_loss(reason))
    p99 = run["scheduled_latency_ns"] and run["scheduled_latency_ns"]["p99"]
    failed = None
    if missed > goal.loss * sent:
        failed = "loss"
    elif back <= 0:
        failed = "nothing_back"
    elif run["bottleneck"]:
        failed = "generator"
    elif goal.p99 and (p99 is None or p99 > goal.p99 * 1e9):
        failed = "p99"
    kept = ("requested_pps", "achieved_pps", "received_bps", "sent", "dropped")
    return {name: run[name] for name in kept} | {
        "received": back,
        "received_fraction": back / sent,
        "lost": lost,
        "loss": missed / sent,
        "p99_ns": p99,
        "failed": failed,
    }


def bisect(highest: float, resolution: float) -> Generator[float, bool, float | None]:
    """Yields rates and is sent whether each passed. Returns the highest that did, if any."""
    low = high = highest
    while not (yield low):
        if low <= MIN_PPS:
            return None
        low, high = max(low / 2, MIN_PPS), low
    while high - low > resolution * low:
        middle = (low + high) / 2
        low, high = (middle, high) if (yield middle) else (low, middle)
    return low


class Search:
    """One arm's search. `pps` is the rate of its next trial, or its result once it has ended."""

    def __init__(self, generator_pps: float, goal: Goal) -> None:
        self._generator_pps, self._goal = generator_pps, goal
        self._rates = bisect(max(generator_pps, MIN_PPS), goal.resolution)
        self._passes: list[bool] = []
        self._trials: list[Json] = []
        self.pps: int | None = round(next(self._rates))
        self.ended = False

    def add(self, trial: Json) -> None:
        self._trials.append({"pps": self.pps} | trial)
        self._passes.append(not trial["failed"])
        passed, failed = self._passes.count(True), self._passes.count(False)
        if max(passed, failed) * 2 <= self._goal.runs > passed + failed:
            return
        self._passes.clear()
        try:
            self.pps = round(self._rates.send(passed > failed))
        except StopIteration as end:
            self.pps, self.ended = end.value and round(end.value), True

    def fields(self) -> Json:
        trials = self._trials
        best = next((one for one in trials if one["pps"] == self.pps and not one["failed"]), None)
        above = [one for one in trials if one["failed"] and one["pps"] > (self.pps or 0)]
        next_up = min(above, key=lambda one: one["pps"], default={"failed": "generator"})
        return {
            "pps": self.pps,
            **{name: best and best[name] for name in ("received_bps", "loss", "p99_ns")},
            **{name: (best or trials[-1])[name] for name in _PACKETS},
            "limited_by": next_up["failed"],
            "generator_pps": self._generator_pps,
            "trials": trials,
        }


def _search_all(runner: Runner, base: Replay, goal: Goal) -> Json:
    """The arms take turns: each round has one trial of every search that has not ended."""

    def trial_at(arm: str, rate: str) -> Json:
        return judge(engines.run(base.changed(placement=repeated_by(arm), rate=rate)), goal)

    baseline = baseline_of(base.placements)
    searches = {}
    for arm in with_control(baseline, *(one for one in base.placements if one != baseline)):
        flat_out = runner.once(f"flat out: {arm}", partial(trial_at, arm, "max"))
        searches[arm] = Search(flat_out["achieved_pps"], goal)
    for number in count(1):
        if not (rates := [(arm, one.pps or 0) for arm, one in searches.items() if not one.ended]):
            break
        for step in runner.schedule(rates, [number]):
            arm, pps = step.arm
            searches[arm].add(trial := runner.once(step.name, partial(trial_at, arm, f"{pps}pps")))
            outcome = f"failed on {trial['failed']}" if trial["failed"] else "passed"
            back = percent(trial["received_fraction"])
            note(f"{arm} at {kpps(pps)} kpps: {outcome}, with {back} back")
    found = {arm: {"placement": arm} | one.fields() for arm, one in searches.items()}
    control = found.get(control_of(baseline))
    return {"searches": [found[name] for name in base.placements], "control": control}


def main(options: Namespace) -> None:
    goal = Goal(options.loss, options.p99, max(options.resolution, 1e-4), options.runs)
    files.protect(options.trace, options.routes, options.profile)
    if options.out:
        files.check_output(options.out / FILE_NAME, files.RESULT)
    with (
        replay.from_options(options, rate="max", duration=options.duration) as base,
        open_runner(options, "search-steps.jsonl") as runner,
    ):
        base.announce()
        result = {"format": FORMAT, **base.description(options.trace)}
        result["settings"] |= asdict(goal) | {"order_seed": runner.seed}
        result |= _search_all(runner, base, goal)
        if options.out:
            results.save(result, options.out / FILE_NAME)
    show(json.dumps(result)) if options.json else search_tables.print_result(result, MIN_PPS)
