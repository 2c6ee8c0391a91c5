"""Check a routes file and print its routes, or print the generated routes."""

from argparse import Namespace

from .. import native
from ..hosts.chains import routes_arguments
from ..parser import Parser


def define(parser: Parser) -> None:
    parser.set_defaults(main=main)
    parser.option("file", nargs="?", metavar="FILE", help="(default: the generated routes)")


def main(options: Namespace) -> None:
    native.become("routes", routes_arguments(options.file))
