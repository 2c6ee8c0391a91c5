"""Find the cache slices, and each core's latency to each."""

import json
import tempfile
from argparse import Namespace
from pathlib import Path

from .. import files, native
from ..errors import CommandError, InputError
from ..parser import Parser

_METHODS = ("auto", "function", "counters", "timing", "per-line")


def define(parser: Parser) -> None:
    parser.set_defaults(main=probe)
    parser.shared("--cpus", help="the CPUs to measure from, like 0-3,8 (default: all)")
    parser.option(
        "--method", type=str.lower, choices=_METHODS, default="auto", help="how to find them"
    )
    parser.shared("--out", metavar="FILE", help="save the profile here too")
    parser.shared("--json", "--plot")

    importer = parser.subcommand(
        "import", "Make a profile of a published function.", import_function
    )
    importer.positional("file", "FILE", "the function, or its masks")
    importer.option("sequence", nargs="?", metavar="SEQUENCE", help="the base sequence, if apart")
    importer.shared("--out", metavar="FILE", help="the profile to write", required=True)

    about = "Give the slice of each hexadecimal physical address on standard input."
    parser.subcommand("slice-of", about, slice_of).shared("--profile", required=True)


def import_function(options: Namespace) -> None:
    native.become(
        "probe-import", {"file": options.file, "sequence": options.sequence, "out": options.out}
    )


def slice_of(options: Namespace) -> None:
    native.become("probe-slice-of", {"profile": options.profile})


def probe(options: Namespace) -> None:
    if not (plot := vars(options).pop("plot")):
        native.become("probe", vars(options))
    from ..process import native_text
    from ..reports import heat_map, plots

    plots.check_path(plot)
    if options.out and files.is_same(options.out, plot):
        raise InputError("--out and --plot are one file: give each its own")
    if options.out:
        files.check_output(options.out)
    with tempfile.TemporaryDirectory(prefix="nearslice-") as scratch:
        saved = Path(scratch) / "profile"
        print(native_text("probe", vars(options) | {"out": saved}), end="", flush=True)
        text = saved.read_text()
    if options.out:
        files.write_whole(options.out, text)
    if not (profile := json.loads(text))["slices"]:
        raise CommandError("there are no slices to plot")
    plots.save(heat_map.draw(profile), plot)
