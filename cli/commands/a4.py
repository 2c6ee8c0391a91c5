"""Run the A4 cache controller, on this machine or on a model."""

from .. import native, values
from ..parser import Parser


def define(parser: Parser) -> None:
    parser.set_defaults(main=lambda options: native.become("a4", vars(options)))
    parser.positional("config", "FILE", "the workloads, in TOML", "--config")
    parser.shared("--backend", "--dry-run")
    parser.option("--record", metavar="FILE", help="save the samples in this file")
    source = parser.add_mutually_exclusive_group().add_argument
    source("--replay", metavar="FILE", help="decide from saved samples, and change nothing")
    source("--simulate", action="store_true", help="run on a model of a cache")
    parser.shared("--seed", default=1)
    steps = "end after N samples (default: never, or 60 when simulating)"
    parser.option("--steps", type=values.whole(1), metavar="N", help=steps)
    parser.option("--stage", help="default, isolate, or a to d (default: as in FILE)")
    parser.option("--only", action="append", metavar="NAME", help="leave out the other workloads")
    parser.option("--ways", action="append", metavar="NAME=MASK", help="a mask under isolate")
