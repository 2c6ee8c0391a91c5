"""SliceKVS with its hot items placed, beside an equal store with none moved."""

import itertools
import json
from collections import Counter
from collections.abc import Sequence
from statistics import median

from cli import Json, machine
from cli.errors import CommandError
from cli.hosts.fastclick import Router, library, require_click
from cli.outcome import Outcome
from cli.process import nearslice
from cli.runner import Dice, Runner, control_of, repeated_by, with_control
from cli.statistics import paired_ratio
from cli.terminal import Table

from . import turns

ARMS = with_control("stock", "auto", "nearest", "nearest-half", "farthest")

# Each workload's skew, and its percentage of GETs.
WORKLOADS = {
    f"{f'Zipf {skew}' if skew else 'uniform'}, {gets}% GET": (skew, gets)
    for skew, gets in itertools.product((0.99, 0), (100, 95, 50))
}


def keys_of(runner: Runner) -> int:
    return 2**16 if runner.options.quick else 2**22


def run_stores(runner: Runner, workload: str, arms: Sequence[str], dice: Dice) -> Json:
    """Runs one round, in which each arm has a store of its own. Gives each arm's figures."""
    keys, (skew, gets) = keys_of(runner), WORKLOADS[workload]
    if not (trace := runner.scratch / f"{skew}-{gets}.pcap").exists():
        options = [f"--keys={keys}", f"--packets={keys // 2}", f"--skew={skew}", f"--gets={gets}"]
        nearslice("trace", "kvs", trace, *options)
    order = dice.order(arms)
    graph = [
        library("bench/store.click"),
        turns.behind_a_switch([f"Store({repeated_by(arm)})" for arm in order]),
        library("bench/store-turns.click"),
    ]
    names = ("check.summary", "kvs.summary", "kvs.placement")
    handlers = {arm: [f"chain/arm{n}/{name}" for name in names] for n, arm in enumerate(order)}
    router = Router(graph, {"TRACE": trace, "KEYS": keys}, [machine.last_cpu()])
    warm_up = 0.05 if runner.options.quick else 0.4  # in which the hot lines fill
    found = turns.take_turns(
        router, order, dice.seed, warm_up, [*itertools.chain(*handlers.values())]
    )
    tps = found.medians(lambda seconds, requests, _: requests / seconds)
    cycles = found.medians(lambda _, requests, spent: spent / max(requests, 1))

    def figures(arm: str) -> Json:
        checked, counted, layout = (found.handlers[name] for name in handlers[arm])
        answers = json.loads(checked)
        if answers["wrong"] or answers["refused"] or answers["foreign"]:
            raise CommandError(f"the store's answers were not all right: {answers}")
        hot_share = json.loads(counted)["hot_hits"] / answers["right"]
        return {
            "tps": tps[arm],
            "cycles": cycles[arm],
            "hot_share": hot_share,
            "layout": layout,
            "answers": answers,
        }

    return {arm: figures(arm) for arm in arms}


def measure(runner: Runner) -> Outcome:
    require_click("bench kvs")
    headline = next(iter(WORKLOADS))
    workloads = [headline] if runner.options.quick else WORKLOADS
    runs = runner.sweep(workloads, lambda name, dice: run_stores(runner, name, ARMS, dice))
    cases, rows, ratios = [], [], {}
    for name, rounds in runs.items():
        arms = {arm: [one[arm] for one in rounds] for arm in ARMS}
        over_stock, stock = {}, arms["stock"]
        for arm, samples in arms.items():
            tps = paired_ratio((one["tps"] for one in samples), (one["tps"] for one in stock))
            cycles = paired_ratio(
                (one["cycles"] for one in stock), (one["cycles"] for one in samples)
            )
            over_stock[arm] = {"tps": tps.fields(), "cycles": cycles.fields()}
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
        answers = sum(
            (Counter(one["answers"]) for own in arms.values() for one in own), Counter[str]()
        )
        workload = dict(zip(("skew", "get_percent"), WORKLOADS[name], strict=True))
        cases.append(
            {
                "keys": keys_of(runner),
                **workload,
                "answers": answers,
                "arms": arms,
                "over_stock": over_stock,
            }
        )
    title = f"{keys_of(runner):,} values. TPS includes LoadGen and the check; cycles do not"
    header = ["", "million TPS", "cycles", "hot", "TPS, over stock", "stock's cycles, over these"]
    return Outcome(
        baseline=f"the store's cycles with no item moved, against auto, at {headline}",
        ratio=ratios[headline, "auto"],
        control=ratios[headline, control_of("stock")],
        details={"cases": cases},
        tables=[Table(title, header, rows)],
        same_layout=all(one["auto"]["layout"] == "stock" for one in runs[headline]),
    )
