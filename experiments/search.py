"""`nearslice search`: the highest rate that keeps to a loss and a latency, after RFC 2544."""

import json
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from . import Json, drops, files, machine, replay, results
from .comparison import microseconds
from .hosts import HOSTS
from .progress import note
from .replay import Setup, Traffic
from .tables import Table
from .units import gbps, kpps, percent

FORMAT = 1
FILE_NAME = "search.json"
LOWEST_PPS = 1000.0

# What became of the packets of the best trial, or of the slowest if none passed.
_PACKETS = ("sent", "received", "received_fraction", "dropped", "lost")


@dataclass(frozen=True)
class Goal:
    loss: float  # as a fraction
    p99: float | None  # seconds, from the scheduled send time
    resolution: float  # as a fraction of the rate
    runs: int  # trials at each rate, of which most must pass


def judge(run: Json, goal: Goal) -> Json:
    """A run as a trial, with the limit that it broke in `failed`."""
    lost, sent, back = max(run["lost"], 0), max(run["sent"], 1), results.came_back(run)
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
            back = percent(trial["received_fraction"])
            note(f"{placement} at {kpps(pps)} kpps: {outcome}, with {back} back")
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
        **{name: (best or trials[-1])[name] for name in _PACKETS},
        "limited_by": min(above, key=lambda one: one["pps"])["failed"] if above else "generator",
        "generator_pps": generator_pps,
        "trials": trials,
    }


def _drop_table(searches: list[Json]) -> Table:
    def row(reason: str) -> list[str]:
        counts = ((one["dropped"] | {"lost": one["lost"]}).get(reason, 0) for one in searches)
        return [
            reason,
            *(
                f"{count:,} ({percent(count / max(one['sent'], 1))})"
                for count, one in zip(counts, searches, strict=True)
            ),
            "yes" if drops.is_loss(reason) else "no",
        ]

    reasons = sorted({reason for one in searches for reason in one["dropped"]})
    reasons += ["lost"] * any(one["lost"] for one in searches)
    header = ["reason", *(one["placement"] for one in searches), "counts as loss"]
    title = "Packets that did not come back at that rate, or at the lowest if none passed"
    return Table(title, header, list(map(row, reasons)))


def _text(result: Json, goal: Goal) -> str:
    def row(one: Json) -> list[str]:
        back = percent(one["received_fraction"])
        if not one["pps"]:
            return [one["placement"], "none", "", back, "", "", one["limited_by"]]
        return [
            one["placement"],
            kpps(one["pps"]),
            gbps(one["received_bps"]),
            back,
            percent(one["loss"], 4),
            microseconds(one["p99_ns"]) if one["p99_ns"] else "",
            one["limited_by"],
        ]

    latency = f" and a p99 of at most {goal.p99 * 1e6:g} µs" if goal.p99 else ""
    table = Table(
        f"The highest rate with at most {100 * goal.loss:g}% loss{latency}, to within "
        f"{100 * goal.resolution:g}%, in trials of {result['settings']['duration']:g} s",
        ["placement", "kpps", "Gbit/s back", "came back", "loss", "p99 in µs", "limited by"],
        [row(one) for one in result["searches"]],
    )
    parts = [f"Measured on {machine.one_line(result['machine'])}, over ring devices", table.text()]
    if (dropped := _drop_table(result["searches"])).rows:
        parts.append(dropped.text())
    if not all(one["pps"] for one in result["searches"]):
        parts.append(f"Where the rate is none, not even {LOWEST_PPS:,.0f} pps passed.")
    if any(one["limited_by"] == "generator" for one in result["searches"]):
        parts.append("Where the generator is the limit, the chain may sustain more.")
    return "\n\n".join(parts)


def _measure(setup: Setup, traffic: Traffic, goal: Goal, plan: Json, trace: Path) -> Json:
    engine = replay.choose_engine(setup.engine)
    base = replay.prepare(replace(setup, trace=trace), traffic, plan)
    replay.announce(plan)

    def runner(placement: str) -> Callable[[str], Json]:
        return lambda rate: results.run_entry(
            HOSTS[engine](
                replace(base, placement=placement, traffic=replace(base.traffic, rate=rate))
            ),
            1,
        )

    searches = [_search(runner(name), name, goal) for name in dict.fromkeys(plan["placements"])]
    return {
        "format": FORMAT,
        "kind": "measured",
        "engine": engine,
        "machine": machine.describe(),
        "settings": {"chain": setup.chain, **asdict(base.traffic), **asdict(goal)},
        "trace": {"path": str(setup.trace), **plan["trace"]},
        "searches": searches,
    }


def run(setup: Setup, traffic: Traffic, goal: Goal, out: Path | None, *, as_json: bool) -> None:
    files.protect(setup.trace, setup.routes, setup.profile)
    if out:
        files.check_output(out / FILE_NAME, files.RESULT)
    with replay.as_file(setup.trace) as path:
        plan = replay.check(replace(setup, trace=path), traffic)
        with files.claim(out) if out else nullcontext():
            result = _measure(setup, traffic, goal, plan, path)
            if out:
                files.write_whole(out / FILE_NAME, json.dumps(result, indent=1) + "\n")
    print(json.dumps(result) if as_json else _text(result, goal))
