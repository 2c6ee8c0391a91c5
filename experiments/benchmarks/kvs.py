"""SliceKVS with its hot items placed, beside the same store with none moved."""

import itertools
import json
from functools import partial
from pathlib import Path
from statistics import median

from cli import Json, machine
from cli.errors import CommandError
from cli.hosts.fastclick import Router, library, require_click, upper_case
from cli.outcome import Outcome
from cli.process import nearslice
from cli.runner import Runner, control_of, repeated_by, with_control
from cli.statistics import paired_ratio
from cli.terminal import Table, note

ARMS = with_control("stock", "auto", "nearest", "nearest-half", "farthest")
WORKLOADS = list(itertools.product((0.99, 0), (100, 95, 50)))  # skew, and percent of GETs
FULL_SIZE = (2**24, 4_000_000, 0.25)  # keys, requests, and the seconds of a turn


def workload_name(skew: float, gets: int) -> str:
    return f"{f'Zipf {skew}' if skew else 'uniform'}, {gets}% GET"


def write_requests(trace: Path, keys: int, requests: int, skew: float, gets: int) -> None:
    options = [f"--keys={keys}", f"--packets={requests}", f"--skew={skew}", f"--gets={gets}"]
    nearslice("trace", "kvs", trace, *options)


def take_turns(trace: Path, keys: int, turns: list[str], seconds: float) -> tuple[list[Json], Json]:
    """The arms take turns in one process, on one store. Returns a sample for each turn."""
    parameters = {"trace": trace, "keys": keys, "placement": "stock", "loops": 0}
    parameters |= {
        "turns": " ".join(map(repeated_by, turns)),
        "settle": 2 * seconds,
        "seconds": seconds,
    }
    router = Router([library("bench/kvs-turns.click")], upper_case(parameters), [machine.last_cpu()], [], 384)
    values = router.run(["check.summary", "turns.log"], 120 + 10 * len(turns))
    answers = json.loads(values["check.summary"])
    if answers["wrong"] or answers["refused"] or answers["foreign"]:
        raise CommandError(f"the store's answers were not all right: {answers}")

    words = iter(values["turns.log"].split())
    readings = zip(*[words] * 5, strict=True)
    samples = []
    for first, last in zip(readings, readings, strict=True):
        elapsed, requests, cycles = (float(last[at]) - float(first[at]) for at in range(3))
        hits = json.loads(last[4])["hot_hits"] - json.loads(first[4])["hot_hits"]
        samples.append(
            {
                "tps": requests / elapsed,
                "cycles": cycles / requests,
                "hot_share": hits / requests,
                "layout": last[3],
            }
        )
    return samples, answers


def _case(runner: Runner, skew: float, gets: int) -> Json:
    keys, requests, seconds = (2**16, 100_000, 0.05) if runner.options.quick else FULL_SIZE
    trace = runner.scratch / "requests.pcap"
    write_requests(trace, keys, requests, skew, gets)
    turns = [step.arm for step in runner.schedule(ARMS)]
    samples, answers = take_turns(trace, keys, turns, seconds)
    arms = {
        arm: [one for turn, one in zip(turns, samples, strict=True) if turn == arm] for arm in ARMS
    }
    return {"keys": keys, "skew": skew, "get_percent": gets, "answers": answers, "arms": arms}


def measure(runner: Runner) -> Outcome:
    require_click("bench kvs")
    cases, rows, ratios = [], [], {}
    for skew, gets in WORKLOADS[:1] if runner.options.quick else WORKLOADS:
        name = workload_name(skew, gets)
        case = runner.once(
            f"{name}, {runner.options.runs} rounds", partial(_case, runner, skew, gets)
        )
        note(f"{name}: {case['answers']['right']:,} answers, all right")
        case["over_stock"], stock = {}, case["arms"]["stock"]
        for arm, samples in case["arms"].items():
            tps = paired_ratio((one["tps"] for one in samples), (one["tps"] for one in stock))
            cycles = paired_ratio(
                (one["cycles"] for one in stock), (one["cycles"] for one in samples)
            )
            case["over_stock"][arm] = {"tps": tps.fields(), "cycles": cycles.fields()}
            ratios[name, arm] = cycles
            rows.append(
                [
                    f"{name}: {arm}",
                    f"{median(one['tps'] for one in samples) / 1e6:.2f}",
                    f"{median(one['cycles'] for one in samples):.1f}",
                    f"{median(one['hot_share'] for one in samples):.0%}",
                    *(str(one) if arm != "stock" else "" for one in (tps, cycles)),
                ]
            )
        cases.append(case)
    title = f"{cases[0]['keys']:,} values. TPS includes LoadGen and the check; cycles do not"
    header = ["", "million TPS", "cycles", "hot", "TPS, over stock", "stock's cycles, over these"]
    return Outcome(
        baseline="the store's cycles with no item moved, against auto, at Zipf 0.99 and 100% GET",
        ratio=ratios[workload_name(*WORKLOADS[0]), "auto"],
        control=ratios[workload_name(*WORKLOADS[0]), control_of("stock")],
        details={"cases": cases},
        tables=[Table(title, header, rows)],
    )
