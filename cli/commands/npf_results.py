"""Turn Click's output into RESULT lines for NPF."""

import sys
from argparse import Namespace
from collections.abc import Iterator

from .. import limits
from ..errors import CommandError
from ..findings import METRICS, latency_metrics
from ..parser import Parser

_MAX_LINE_BYTES = 16 << 20
_DROPS = {
    "rx_queue_full",
    "tx_queue_full",
    "missed",
    "hw_errors",
    "ttl_expired",
    "held",
    "generator_missed",
    "generator_hw_errors",
}


def define(parser: Parser) -> None:
    parser.set_defaults(main=main)
    parser.option("role", choices=("client", "dut"), help="the generator, or the chain")


def _values(line: str) -> Iterator[tuple[str, float]]:
    name, _, text = line.strip().partition(" ")
    if name.startswith("{"):
        summary = limits.parse_json(line)
        if summary.get("latency_ns"):
            measured = latency_metrics(summary)
            yield from ((metric, measured[metric] / 1000) for metric in METRICS)
            yield "received_gbps", summary["received_bps"] / 1e9
        elif "bottleneck" in summary:
            yield "generator_late", bool(summary["bottleneck"])
    elif text.startswith("{"):
        yield from (
            (f"dropped_{reason}", float(n)) for reason, n in limits.parse_json(text).items()
        )
    elif name == "placement":
        yield "placed", text != "stock"
    elif name == "method":
        yield f"method_{text.replace('-', '_')}", True
    elif text.replace(".", "", 1).isdecimal() and not name.endswith("_ns"):
        yield f"dropped_{name}" if name in _DROPS else name, float(text)


def main(options: Namespace) -> None:
    """Other lines pass through at once, as NPF's events are among them."""
    names, role = set(), options.role
    while line := sys.stdin.readline(_MAX_LINE_BYTES):
        if line == "link_failed true\n":  # it comes before the latencies, so NPF gets none
            raise CommandError("the client's link was down, so the run is void: check the cable")
        try:
            values = list(_values(line))
        except (ValueError, LookupError, TypeError):  # it only looked like ours
            values = []
        for name, value in values:
            print(f"RESULT-{'DUT_' * (role == 'dut')}{name.upper()} {float(value):f}")
            names.add(name)
        print("" if values else line, end="", flush=True)
    if ("placed" if role == "dut" else "p99") not in names:
        cause = "ended before it printed its counts" if role == "dut" else "timed no packet"
        raise CommandError(f"the {role} {cause}: see FastClick's messages, and check the link")
