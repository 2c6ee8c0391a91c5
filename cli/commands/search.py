"""Find the highest packet rates that keep to limits on loss and latency, after RFC 2544."""

import json
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from itertools import count

from .. import Json, files, machine, results, values, verdicts
from ..hosts import engines, replay
from ..hosts.replay import Replay
from ..parser import Parser
from ..rate_search import Goal, Search, as_trial
from ..reports import search_page
from ..runner import Runner, control_of, open_runner, repeated_by, with_control
from ..terminal import note
from ..units import kpps, percent

_PLACEMENTS = "stock"


def define(parser: Parser) -> None:
    parser.set_defaults(main=main)
    replay.add_options(parser, _PLACEMENTS)
    losses = "the shares of packets that may be lost; each gets its own rate"
    parser.option("--loss", type=values.percentages, default="0%,0.5%", metavar="LIST", help=losses)
    parser.option("--p99", type=values.latency, metavar="TIME", help="the highest p99, like 50us")
    nearness = "how near to come to a rate that fails"
    parser.option(
        "--resolution", type=values.percentage, default="1%", metavar="PERCENT", help=nearness
    )
    parser.shared("--duration", default=1.0)
    parser.shared("--runs", default=3, help="how many trials of each rate; most of them must pass")
    parser.shared("--out", "--seed", "--fresh", "--json")


def _search_all(runner: Runner, base: Replay, goals: list[Goal]) -> Json:
    """Each round has one trial of every search that has not ended, in random order."""

    def trial_at(arm: str, rate: str) -> Json:
        one = base.at(rate) if runner.options.fresh_flows else base.changed(rate=rate)
        return as_trial(engines.run_alone(one, one.arms[repeated_by(arm)]))

    def next_pps(search: Search) -> int | None:
        return next(filter(None, map(search.next_pps, goals)), None)

    searches = {
        arm: Search(runner.once(f"flat out: {arm}", partial(trial_at, arm, "max"))["achieved_pps"])
        for arm in with_control(*base.arms)
    }
    for number in count(1):
        if not (rates := [(arm, pps) for arm, one in searches.items() if (pps := next_pps(one))]):
            break
        for step in runner.schedule(rates, [number]):
            arm, pps = step.arm
            trial = {"pps": pps} | runner.once(step.name, partial(trial_at, arm, f"{pps}pps"))
            searches[arm].trials.append(trial | {"failed": goals[0].broken_by(trial)})
            stalled = ", after a stall" * any(goal.is_stalled(trial) for goal in goals)
            note(f"{arm} at {kpps(pps)} kpps: {percent(trial['loss'], 3)} loss{stalled}")

    def entry(arm: str) -> Json:
        search, own = searches[arm], base.arms[repeated_by(arm)]
        found = list(map(search.result, goals))
        placement = own.placement if arm in base.arms else control_of(own.placement)
        names = {"arm": arm, "chain": own.chain.name, "placement": placement}
        return (
            names
            | found[0]
            | {"goals": found, "generator_pps": search.generator_pps, "trials": search.trials}
        )

    control = control_of(next(iter(base.arms)))
    return {
        "searches": list(map(entry, base.arms)),
        "control": entry(control) if control in searches else None,
    }


def _problems(result: Json) -> Iterator[str]:
    baseline, control = result["searches"][0], result["control"]
    trials = [trial for one in result["searches"] for trial in one["trials"]]
    yield from verdicts.shared_cores(result["settings"], trials)
    for goals in zip(baseline["goals"], control["goals"], strict=True) if control else ():
        lows, highs = zip(*(goal["interval"] for goal in goals), strict=True)
        if any(
            high and (1 + result["settings"]["resolution"]) * high < max(lows) for high in highs
        ):
            yield (
                "The control's rate differs from the baseline's, which it repeats, so a difference "
                "of that size means nothing. Raise --runs or --duration."
            )
            return


def main(options: Namespace) -> None:
    resolution = max(options.resolution, 1e-4)
    goals = [
        Goal(loss, options.p99, resolution, options.runs, options.ring) for loss in options.loss
    ]
    files.protect(
        *files.in_folders(*options.trace), options.routes, options.profile, *options.chain
    )
    if out := options.out:
        for path, mark in {
            out / results.SEARCH_FILE_NAME: files.RESULT,
            **search_page.PAGE.outputs(out),
        }.items():
            files.check_output(path, mark)
    with (
        replay.from_options(options, _PLACEMENTS, rate="max", duration=options.duration) as base,
        open_runner(options, "search-steps.jsonl") as runner,
    ):
        base.announce()
        result = {"format": results.FORMAT, **base.description(options.trace)}
        result["settings"] |= asdict(goals[0]) | {"order_seed": runner.seed}
        result["settings"]["cpus_share_a_core"] = machine.share_a_core(*base.cpus)
        result |= _search_all(runner, base, goals)
        result["problems"] = list(_problems(result))
        if out:
            results.save(result, out / results.SEARCH_FILE_NAME)
        search_page.publish(result, out, quiet=options.json)
    if options.json:
        print(json.dumps(result))
