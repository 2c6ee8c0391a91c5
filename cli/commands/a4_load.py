"""Read memory until stopped, as a workload for A4."""

from .. import native
from ..parser import Parser


def define(parser: Parser) -> None:
    parser.set_defaults(main=lambda options: native.become("a4-load", vars(options)))
    parser.positional("size", "SIZE", "how much to read, like 4M")
    parser.flag("--sequential", help="read in order, and not at random")
