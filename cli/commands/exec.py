"""Run a program with its small allocations placed."""

from argparse import REMAINDER, Namespace

from .. import native, values
from ..options import PLACEMENTS
from ..parser import Parser


def define(parser: Parser) -> None:
    def main(options: Namespace) -> None:
        if not (program := options.program[options.program[:1] == ["--"] :]):
            parser.error("PROGRAM is required")
        native.become("exec", vars(options) | {"program": program})

    parser.set_defaults(main=main)
    parser.option(
        "program", nargs=REMAINDER, metavar="PROGRAM", help="the program and its arguments"
    )
    where = f"where its blocks go: dynamic, {PLACEMENTS}"
    parser.shared("--placement", type=str, metavar="NAME", default="auto", help=where)
    parser.shared("--profile")
    parser.option("--stats", metavar="FILE", help="write the counts to this JSON file")
    parser.option(
        "--arena", metavar="SIZE", help="the memory to classify (default: the LLC's size)"
    )
    parser.option(
        "--simulate", type=values.whole(0), metavar="N", help="use a made-up map of N slices"
    )
