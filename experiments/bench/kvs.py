"""SliceKVS with its hot items placed, beside the same store with none moved."""

import itertools
import json
import random
import tempfile
from pathlib import Path
from statistics import median

from .. import Json, installation, machine
from ..errors import CommandError
from ..fastclick import Launch, quoted
from ..intervals import paired_ratio
from ..process import native_text
from ..progress import Progress
from ..tables import Table
from .outcome import Outcome, ratio_fields, show_ratio

ARMS = ("stock", "auto", "nearest", "nearest-half", "farthest")
WORKLOADS = list(itertools.product((0.99, 0), (100, 95, 50)))  # skew, and percent of GETs
FULL_SIZE = (2**24, 4_000_000, 0.25)  # keys, requests, and the seconds of a turn

_READ = "set log $log $(now) $(kvs.count) $(kvs.cycles) $(kvs.placement) $(kvs.summary)"
_TURN = f"write kvs.place {{arm}}, wait {{settle}}, {_READ}, wait {{seconds}}, {_READ}"


def workload_name(skew: float, gets: int) -> str:
    return f"{f'Zipf {skew}' if skew else 'uniform'}, {gets}% GET"


def write_requests(trace: Path, keys: int, requests: int, skew: float, gets: int) -> None:
    options = [f"--keys={keys}", f"--packets={requests}", f"--skew={skew}", f"--gets={gets}"]
    native_text("trace", "kvs", trace, *options)


def take_turns(trace: Path, keys: int, turns: list[str], seconds: float) -> tuple[list[Json], Json]:
    """All arms take turns in one process, on one store."""
    script = ", ".join(_TURN.format(arm=arm, settle=2 * seconds, seconds=seconds) for arm in turns)
    configuration = trace.with_suffix(".click")
    configuration.write_text(
        f"require(library {quoted(installation.CONF / 'local/kvs.click')});"
        f"turns :: DriverManager(export log, {script}, stop);"
    )
    parameters = {"TRACE": quoted(trace), "KEYS": keys, "PLACEMENT": "stock", "LOOPS": 0}
    launch = Launch(configuration, machine.allowed_cpus()[-1:], [], parameters, 384)
    values = launch.run(["check.summary", "turns.log"], 120 + 10 * len(turns))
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


def _case(skew: float, gets: int, rounds: int, folder: Path, *, small: bool) -> Json:
    keys, requests, seconds = (2**16, 100_000, 0.05) if small else FULL_SIZE
    trace = folder / "requests.pcap"
    write_requests(trace, keys, requests, skew, gets)
    turns = [arm for _ in range(rounds) for arm in random.sample(ARMS, len(ARMS))]
    samples, answers = take_turns(trace, keys, turns, seconds)
    arms = {
        arm: [one for turn, one in zip(turns, samples, strict=True) if turn == arm] for arm in ARMS
    }
    return {"keys": keys, "skew": skew, "get_percent": gets, "answers": answers, "arms": arms}


def measure(rounds: int, *, headline_only: bool) -> Outcome:
    if not installation.click():
        raise CommandError("bench kvs runs in FastClick: install it and build nearslice again")
    workloads = WORKLOADS[:1] if headline_only else WORKLOADS
    progress = Progress(len(workloads))
    cases, rows, ratios = [], [], []
    for skew, gets in workloads:
        with tempfile.TemporaryDirectory(prefix="nearslice-") as scratch:
            case = _case(skew, gets, rounds, Path(scratch), small=headline_only)
        name = workload_name(skew, gets)
        progress.step(f"{name}: {case['answers']['right']:,} answers, all right")
        case["over_stock"] = {}
        for arm, samples in case["arms"].items():
            pairs = list(zip(samples, case["arms"]["stock"], strict=True))
            tps = paired_ratio([(ours["tps"], stock["tps"]) for ours, stock in pairs])
            cycles = paired_ratio([(stock["cycles"], ours["cycles"]) for ours, stock in pairs])
            case["over_stock"][arm] = {"tps": ratio_fields(tps), "cycles": ratio_fields(cycles)}
            ratios += [cycles] if arm == "auto" else []
            rows.append(
                [
                    f"{name}: {arm}",
                    f"{median(one['tps'] for one in samples) / 1e6:.2f}",
                    f"{median(one['cycles'] for one in samples):.1f}",
                    f"{median(one['hot_share'] for one in samples):.0%}",
                    *(show_ratio(one) if arm != "stock" else "" for one in (tps, cycles)),
                ]
            )
        cases.append(case)
    title = f"{cases[0]['keys']:,} values. TPS includes LoadGen and the check; cycles do not"
    header = ["", "million TPS", "cycles", "hot", "TPS, over stock", "stock's cycles, over these"]
    return Outcome(
        baseline="the store's cycles with no item moved, against auto, at Zipf 0.99 and 100% GET",
        ratio=ratios[0],
        details={"cases": cases},
        tables=[Table(title, header, rows)],
    )
