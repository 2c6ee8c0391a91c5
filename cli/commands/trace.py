"""Summarise, make or reshape a capture."""

import json
import subprocess
import sys
import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path

from .. import files, installation, native
from ..options import CAPTURE
from ..parser import Parser
from ..values import whole

_CAPTURE = "pcap or pcapng, plain or compressed; - for standard input"
_OUTPUT = "the pcap file to write; - for standard output"
_SNAPLEN = {"type": whole(14), "metavar": "N", "help": "keep only N bytes of each frame"}


def _count(parser: Parser, name: str, help: str, default: int | None = None, low: int = 1) -> None:
    parser.option(name, type=whole(low), metavar="N", help=help, default=default)


def _define_synth(parser: Parser) -> None:
    parser.positional("out", "FILE", _OUTPUT, "-o", "--out")
    _count(parser, "--packets", "how many packets (default: 100000, or as fitted)")
    _count(parser, "--flows", "how many flows (default: 5000, or as fitted)")
    sizes = parser.add_mutually_exclusive_group().add_argument
    sizes("--size", type=whole(0), metavar="BYTES", help="UDP frames of one size, in equal flows")
    sizes("--imix", action="store_true", help="UDP frames in the IMIX sizes, in equal flows")
    sizes("--fit", metavar="CAPTURE", help="take the sizes, flows and rate from this capture")
    parser.option("--skew", type=float, help="the Zipf exponent of the flows' sizes; 0 for equal")
    parser.option("--snaplen", **_SNAPLEN)
    parser.shared("--seed", default=1)
    parser.shared("--max-decompressed")


def _define_convert(parser: Parser) -> None:
    parser.positional("file", "FILE", _CAPTURE)
    parser.positional("out", "OUT", _OUTPUT, "-o", "--out")
    _count(parser, "--packets", "keep only the first N packets")
    parser.option("--snaplen", **_SNAPLEN)
    parser.flag("--pad", help="fill out truncated packets with zeros")
    parser.flag("--anonymise", "--anonymize", help="map the addresses, and remove the payloads")
    parser.option("--key", metavar="FILE", help="64 hexadecimal digits (default: a random key)")
    parser.shared(*(name for name in CAPTURE if name != "--max-gap"))
    gaps = "shorten longer silences (default: 1, but with --anonymise none)"
    parser.shared("--max-gap", default=None, help=gaps)

    def convert(options: Namespace) -> None:
        if options.key and not options.anonymise:
            parser.error("--key requires --anonymise")
        _become("convert", options)

    parser.set_defaults(main=convert)


def _define_kvs(parser: Parser) -> None:
    parser.positional("out", "FILE", _OUTPUT, "-o", "--out")
    _count(parser, "--packets", "how many requests", 100_000)
    _count(parser, "--keys", "how many keys", 65_536)
    parser.option("--skew", type=float, default=0.99, help="the Zipf exponent; 0 for uniform keys")
    share = {"type": whole(0, 100), "metavar": "PERCENT"}
    parser.option("--gets", default=95, help="the share of GETs", **share)
    parser.option("--deletes", default="0", help="the share of DELETEs; the rest are SETs", **share)
    _count(parser, "--value-size", "the bytes in a value", 64, low=0)
    parser.shared("--seed", default=1)


def define(parser: Parser) -> None:
    def subcommand(name: str, about: str) -> Parser:
        return parser.subcommand(name, about, partial(_become, name))

    summary = parser.subcommand("info", "Summarise a capture.", info)
    summary.positional("file", "FILE", _CAPTURE)
    summary.shared("--json", "--plot", "--max-decompressed")
    _define_synth(subcommand("synth", "Make a trace, by default like that of a campus."))
    _define_convert(subcommand("convert", "Normalise, truncate or anonymise a capture."))
    split = subcommand("split", "Divide a capture by flow.")
    split.positional("file", "FILE", _CAPTURE)
    split.positional("out", "DIR", "the folder for part-0.pcap and the rest", "-o", "--out")
    split.option("--parts", type=whole(1, 256), default=2, metavar="N", help="how many parts")
    split.shared("--max-decompressed")
    _define_kvs(subcommand("kvs", "Make requests for SliceKVS."))


def _become(name: str, options: Namespace) -> None:
    native.become(f"trace-{name}", vars(options))


def info(options: Namespace) -> None:
    if not (plot := vars(options).pop("plot")):
        native.become("trace-info", vars(options))
    from ..reports import plots, trace_plot

    files.protect(options.file)
    plots.check_path(plot)
    with tempfile.TemporaryDirectory(prefix="nearslice-") as scratch:
        detail = Path(scratch) / "detail"
        words = native.words(vars(options) | {"detail": detail})
        # It keeps our descriptors, as the capture may be standard input or a shell's pipe.
        done = subprocess.run(
            [installation.NATIVE, "trace-info", *words], check=False, close_fds=False
        )
        if done.returncode:  # it has said why
            sys.exit(done.returncode)
        plots.save(trace_plot.draw(json.loads(detail.read_text())), plot)
