"""`nearslice search`: the highest rate that keeps to a loss and a latency, after RFC 2544."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from . import Json, machine, replay, results
from .comparison import microseconds
from .hosts import HOSTS
from .progress import note
from .replay import Setup, Traffic
from .tables import Table

FORMAT = 1
FILE_NAME = "search.json"
LOWEST_PPS = 1000.0

# Drops that load causes. The others are the chain's answer to a packet, at any rate.
_OVERLOAD = ("rx_queue_full", "tx_queue_full", "no_buffer", "handover_full")


@dataclass(frozen=True)
class Goal:
    loss: float  # as a fraction
    p99: float | None  # seconds, from the scheduled send time
    resolution: float  # as a fraction of the rate
    runs: int  # trials at each rate, of which most must pass


def judge(run: Json, goal: Goal) -> Json:
    """A run as a trial, with the limit that it broke in `failed`."""
    missed = max(run["lost"], 0) + sum(run["dropped"].get(reason, 0) for reason in _OVERLOAD)
    p99 = run["scheduled_latency_ns"] and run["scheduled_latency_ns"]["p99"]
    failed = None
    if missed > goal.loss * run["sent"]:
        failed = "loss"
    elif run["bottleneck"]:
        failed = "generator"
    elif goal.p99 and (p99 is None or p99 > goal.p99 * 1e9):
        failed = "p99"
    rates = {name: run[name] for name in ("requested_pps", "achieved_pps", "received_bps", "sent")}
    return rates | {"loss": missed / max(run["sent"], 1), "p99_ns": p99, "failed": failed}


def bisect(passes: Callable[[float], bool], highest: float, resolution: float) -> float | None:
    """The highest rate found to pass; None if not even LOWEST_PPS does."""
    low = high = highest
    while not passes(low):
        if low <= LOWEST_PPS:
            return None
        low, high = max(low / 2, LOWEST_PPS), low
    while high - low > resolution * low:
        middle = (low + high) / 2
        low, high = (middle, high) if passes(middle) else (low, middle)
    return low


def _search(run_at: Callable[[str], Json], placement: str, goal: Goal) -> Json:
    trials: list[Json] = []

    def passes(pps: float) -> bool:
        outcomes: list[bool] = []
        while max(outcomes.count(True), outcomes.count(False)) * 2 <= goal.runs > len(outcomes):
            trial = {"pps": round(pps)} | judge(run_at(f"{round(pps)}pps"), goal)
            trials.append(trial)
            outcomes.append(not trial["failed"])
            outcome = f"failed on {trial['failed']}" if trial["failed"] else "passed"
            note(f"{placement} at {pps / 1e3:,.1f} kpps: {outcome}")
        return outcomes.count(True) * 2 > len(outcomes)

    generator_pps = run_at("max")["achieved_pps"]
    found = bisect(passes, max(generator_pps, LOWEST_PPS), goal.resolution)
    pps = found and round(found)
    best = next((one for one in trials if one["pps"] == pps and not one["failed"]), None)
    above = [one for one in trials if one["failed"] and one["pps"] > (pps or 0)]
    return {
        "placement": placement,
        "pps": pps,
        **{name: best and best[name] for name in ("received_bps", "loss", "p99_ns")},
        "limited_by": min(above, key=lambda one: one["pps"])["failed"] if above else "generator",
        "generator_pps": generator_pps,
        "trials": trials,
    }


def _text(result: Json, goal: Goal) -> str:
    def row(one: Json) -> list[str]:
        if not one["pps"]:
            return [one["placement"], f"under {LOWEST_PPS / 1e3:g}", "", "", "", one["limited_by"]]
        return [
            one["placement"],
            f"{one['pps'] / 1e3:,.1f}",
            f"{one['received_bps'] / 1e9:.3f}",
            f"{one['loss']:.4%}",
            microseconds(one["p99_ns"]) if one["p99_ns"] else "",
            one["limited_by"],
        ]

    latency = f" and a p99 of at most {goal.p99 * 1e6:g} µs" if goal.p99 else ""
    table = Table(
        f"The highest rate with at most {100 * goal.loss:g}% loss{latency}, to within "
        f"{100 * goal.resolution:g}%, in trials of {result['settings']['duration']:g} s",
        ["placement", "kpps", "Gbit/s back", "loss", "p99 in µs", "limited by"],
        [row(one) for one in result["searches"]],
    )
    parts = [f"Measured on {machine.one_line(result['machine'])}, over ring devices", table.text()]
    if any(one["limited_by"] == "generator" for one in result["searches"]):
        parts.append("Where the generator is the limit, the chain may sustain more.")
    return "\n\n".join(parts)


def run(setup: Setup, traffic: Traffic, goal: Goal, out: Path | None, *, as_json: bool) -> None:
    with replay.as_file(setup.trace) as path:
        plan = replay.check(replace(setup, trace=path), traffic)
        if out:
            results.make_folder(out)
        engine = replay.choose_engine(setup.engine)
        base = replay.prepare(replace(setup, trace=path), traffic, plan)
        replay.announce(plan["trace"])

        def runner(placement: str) -> Callable[[str], Json]:
            return lambda rate: results.run_entry(
                HOSTS[engine](
                    replace(base, placement=placement, traffic=replace(base.traffic, rate=rate))
                ),
                1,
            )

        searches = [_search(runner(name), name, goal) for name in dict.fromkeys(plan["placements"])]
    result = {
        "format": FORMAT,
        "kind": "measured",
        "engine": engine,
        "machine": machine.describe(),
        "settings": {"chain": setup.chain, **asdict(base.traffic), **asdict(goal)},
        "trace": {"path": str(setup.trace), **plan["trace"]},
        "searches": searches,
    }
    if out:
        results.write_whole(out / FILE_NAME, json.dumps(result, indent=1) + "\n")
    print(json.dumps(result) if as_json else _text(result, goal))
