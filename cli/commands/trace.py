"""Summarise, make or reshape a capture."""

import json
import re
import subprocess
import sys
import tempfile
from argparse import ArgumentTypeError, Namespace
from functools import partial
from pathlib import Path

from .. import installation, native
from ..options import CAPTURE
from ..parser import Parser
from ..values import whole

_CAPTURE = "pcap, pcapng or ERF files, plain or compressed, or their folder; - for standard input"
_OUTPUT = "the pcap file to write; - for standard output"
_OUR_MAGIC = bytes.fromhex("4d3cb2a1")  # of a pcap file with times in nanoseconds
_SNAPLEN = {"type": whole(14), "metavar": "N", "help": "keep only N bytes of each frame"}


def _count(parser: Parser, name: str, help: str, default: int | None = None, low: int = 1) -> None:
    parser.option(name, type=whole(low), metavar="N", help=help, default=default)


def _share(text: str) -> float:
    """Returns a fraction. A bare 0.4 is refused, as it could mean 40% or 0.4%."""
    match = re.fullmatch(r"(\d{1,3})|(\d+\.?\d*|\.\d+)\s*%", text.strip(), re.ASCII)
    if match and (percent := float(match[1] or match[2])) <= 100:
        return percent / 100
    raise ArgumentTypeError(f"{text!r} is not a percentage from 0 to 100, like 40%")


def _define_files(parser: Parser, metavar: str, help: str) -> None:
    """Adds the files of a capture, and then the output, which `--out` may give instead."""
    parser.add_argument("file", metavar="FILE", nargs="+", help=_CAPTURE)
    parser.add_argument("last", metavar=metavar, help=help).required = False
    parser.option("-o", "--out", metavar=metavar, help=f"the same as {metavar}")


def _may_be_an_input(last: str, others: list[str]) -> bool:
    """A pattern like *.pcap, with no output after it, ends in one of the capture's own files."""
    if last == "-" or not Path(last).is_file():
        return False
    with Path(last).open("rb") as file:
        return len(others) > 1 or file.read(len(_OUR_MAGIC)) not in (b"", _OUR_MAGIC)


def _settle_output(parser: Parser, options: Namespace) -> None:
    """The last name is the output, unless `--out` has given that."""
    last = vars(options).pop("last")
    if options.out is not None:
        options.file += [] if last is None else [last]
    elif last is None:
        parser.error("the output is not named")
    elif _may_be_an_input(last, options.file):
        parser.error(
            f"writing {last} would overwrite what may be one of the capture's files: "
            "add the output's name, or give it with --out"
        )
    else:
        options.out = last


def _define_synth(parser: Parser) -> None:
    parser.positional("out", "FILE", _OUTPUT, "-o", "--out")
    _count(parser, "--packets", "how many packets (default: 100000, or as fitted)")
    _count(parser, "--flows", "how many flows (default: 5000, or as fitted)")
    sizes = parser.add_mutually_exclusive_group().add_argument
    sizes("--size", type=whole(0), metavar="BYTES", help="UDP frames of one size, in equal flows")
    sizes("--imix", action="store_true", help="UDP frames in the IMIX sizes, in equal flows")
    fit = "take the sizes, flows and rate from this file or folder; repeat it for several files"
    sizes("--fit", metavar="CAPTURE", action="append", help=fit)
    parser.option("--skew", type=float, help="the Zipf exponent of the flows' sizes; 0 for equal")
    parser.option("--ipv6", type=_share, metavar="PERCENT", help="IPv6's share of the packets")
    parser.flag("--two-way", help="give each flow an opening, and its server's packets too")
    parser.option("--snaplen", **_SNAPLEN)
    parser.shared("--seed", default=1)
    parser.shared("--max-decompressed")


def _define_convert(parser: Parser) -> None:
    _define_files(parser, "OUT", _OUTPUT)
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
        _settle_output(parser, options)
        _become("convert", options)

    parser.set_defaults(main=convert)


def _define_split(parser: Parser) -> None:
    _define_files(parser, "DIR", "the folder for part-0.pcap and the rest")
    parser.option("--parts", type=whole(1, 256), default=2, metavar="N", help="how many parts")
    parser.shared("--max-decompressed")

    def split(options: Namespace) -> None:
        _settle_output(parser, options)
        _become("split", options)

    parser.set_defaults(main=split)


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
    summary.add_argument("file", metavar="FILE", nargs="+", help=_CAPTURE)
    summary.shared("--json", "--plot", "--max-decompressed")
    _define_synth(subcommand("synth", "Make a trace, by default like that of a campus."))
    _define_convert(subcommand("convert", "Normalise, truncate or anonymise a capture."))
    _define_split(subcommand("split", "Divide a capture by flow."))
    _define_kvs(subcommand("kvs", "Make requests for SliceKVS."))


def _become(name: str, options: Namespace) -> None:
    native.become(f"trace-{name}", vars(options))


def info(options: Namespace) -> None:
    if not (plot := options.plot):
        native.become("trace-info", vars(options))
    from ..reports import plots, trace_plot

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
