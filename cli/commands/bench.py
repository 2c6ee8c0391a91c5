"""Measure a part of nearslice beside its peers."""

import json
from argparse import Namespace, RawDescriptionHelpFormatter

from .. import catalogue, files, machine, results, values
from ..errors import InputError
from ..outcome import Outcome
from ..parser import Parser
from ..runner import open_runner
from ..terminal import show

FORMAT = 1


def define(parser: Parser) -> None:
    parser.set_defaults(main=main)
    parser.formatter_class = RawDescriptionHelpFormatter
    parser.epilog = catalogue.listing(catalogue.BENCHMARKS)
    parser.option("name", choices=list(catalogue.BENCHMARKS), metavar="NAME", help="see below")
    parser.shared("--runs", default=9)
    parser.shared("--quick", "--json", "--out", "--seed", "--fresh")
    parser.option("--case", metavar="CASE", help="measure only this case of `chain` or `loadgen`")
    parser.option("--peer", metavar="ADDRESS:PORT", help="a UDP echo server for `partition`")
    parser.option(
        "--drift-seconds",
        type=values.seconds,
        default=60,
        metavar="SECONDS",
        help="how long `placement` follows drift",
    )


def main(options: Namespace) -> None:
    if options.case is not None and options.name not in ("chain", "loadgen"):
        raise InputError(f"{options.name} has no cases to choose from: leave --case out")
    saved = options.out and options.out / f"{options.name}.json"
    if saved:
        files.check_output(saved, files.RESULT)
    with open_runner(options, f"{options.name}-steps.jsonl") as runner:
        outcome: Outcome = catalogue.definition(catalogue.BENCHMARKS[options.name])(runner)
        result = {"format": FORMAT, "benchmark": options.name, "kind": "measured"}
        result |= {"machine": machine.describe(), "order_seed": runner.seed} | outcome.fields()
        if saved:
            results.save(result, saved)
    if options.json:
        print(json.dumps(result, indent=1))
    else:
        heading = f"Measured on {machine.one_line(result['machine'])}; {options.runs} rounds"
        show(heading, *outcome.tables, outcome.headline())
