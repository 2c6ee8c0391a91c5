"""The command lines of the Python subcommands."""

import argparse
import re
from pathlib import Path
from typing import NoReturn

from .errors import InputError
from .papers.catalogue import CATALOGUE

_CHAIN_ID = "nearslice"
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "": 1, "s": 1, "min": 60, "h": 3600}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def count(text: str) -> int:
    if not text.strip().isdecimal() or not 0 < int(text) < 2**63:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def rounds(text: str) -> int:
    if (number := count(text)) > 10_000:
        raise argparse.ArgumentTypeError(f"{text!r} is above the most, 10000")
    return number


def _quantity(text: str) -> tuple[float, str]:
    """NaN without a number."""
    match = re.fullmatch(r"(\+?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(\D*)", text.strip().lower())
    return (float(match[1]), match[2]) if match else (float("nan"), "")


def seconds(text: str) -> float:
    value, unit = _quantity(text)
    if unit in _SECONDS and 1e-6 <= (value := value * _SECONDS[unit]) <= 1e6:
        return value
    raise argparse.ArgumentTypeError(
        f"{text!r} is not a number of seconds from 0.000001 to 1000000, like 5 or 20ms"
    )


def seconds_or_none(text: str) -> float | None:
    return None if _quantity(text)[0] == 0 else seconds(text)


def latency(text: str) -> float:
    if not _quantity(text)[1]:
        raise argparse.ArgumentTypeError(f"{text!r} is no time with a unit, like 50us")
    return seconds(text)


def percentage(text: str) -> float:
    value, unit = _quantity(text)
    if value == 0 or (unit == "%" and value < 100):
        return value / 100
    raise argparse.ArgumentTypeError(f"{text!r} is not a percentage under 100, like 0.1%")


def cpu_list(text: str) -> list[int]:
    if not all(part.strip().isdecimal() for part in text.split(",")):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of CPU numbers like 2,3")
    return [int(part) for part in text.split(",")]


def placement_list(text: str) -> list[str]:
    return [name.strip() or "?" for name in text.split(",")]


def chain_id(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text!r} is not a name of letters, digits, _, . and -")
    return text


def cores(text: str) -> int:
    if (number := count(text)) > 1024:
        raise argparse.ArgumentTypeError(f"{text!r} is above the most, 1024")
    return number


def _add_routes(parser: Parser) -> None:
    default = "(default: 3,120 generated and a default route)"
    parser.add_argument("--routes", type=Path, metavar="FILE", help=default)


def _add_chain(parser: Parser) -> None:
    parser.add_argument(
        "--chain",
        type=str.lower,
        choices=("forward", "router-napt-lb"),
        default="router-napt-lb",
        help="(default: %(default)s)",
    )
    _add_routes(parser)


def _add_engine(parser: Parser) -> None:
    parser.add_argument(
        "--engine",
        type=str.lower,
        choices=("auto", "click", "embedded"),
        default="auto",
        help="the host (default: FastClick if it was found when building)",
    )


def _add_setup(parser: Parser, placements: str) -> None:
    add = parser.add_argument
    add("--trace", type=Path, required=True, metavar="FILE", help="a capture; - for standard input")
    _add_engine(parser)
    _add_chain(parser)
    add(
        "--placement",
        type=placement_list,
        default=placements,
        metavar="LIST",
        help="any of stock, auto, nearest, nearest-K, nearest-half, farthest and slices:A+B "
        "(default: %(default)s)",
    )
    add(
        "--drift",
        type=str.lower,
        choices=("auto", "on", "off"),
        default="auto",
        help="whether pools follow a core that moves (default: in a guest)",
    )
    add("--profile", metavar="FILE", help="a slice profile (default: the cached one)")
    add("--cpus", type=cpu_list, metavar="GEN,CHAIN", help="(default: the last two cores)")
    add("--json", action="store_true", help="print JSON instead of the table")


def _add_traffic(parser: Parser) -> None:
    add = parser.add_argument_group("traffic").add_argument
    add("--warm-up", type=seconds_or_none, metavar="SECONDS", help="of packets that are not timed")
    add("--fresh-flows", action="store_true", help="open new flows in each pass")
    add("--keep-checksums", action="store_true", help="leave wrong checksums wrong")
    add(
        "--oversized",
        type=str.lower,
        choices=("segment", "cut", "skip"),
        default="segment",
        help="for frames over 2,048 bytes (default: %(default)s)",
    )
    add(
        "--max-gap",
        type=seconds,
        default=1.0,
        metavar="SECONDS",
        help="shorten longer silences (default: 1)",
    )
    add("--memory", metavar="SIZE", help="a larger trace streams (default: half of what is free)")
    add("--max-decompressed", metavar="SIZE", help="(default: 1 GiB, or 500 times the file)")


def _add_run(run: Parser) -> None:
    _add_setup(run, "stock,nearest")
    add = run.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="for result.json and report.html")
    add(
        "--rate",
        default="200kpps",
        help="like 10Gbps, 10Gbps-L1, 1Mpps-poisson, 2x or max (default: %(default)s)",
    )
    add("--loops", type=count, metavar="N", help="passes in each run (default: enough for 1 s)")
    add("--duration", type=seconds, metavar="SECONDS", help="the length of each run")
    add("--runs", type=rounds, default=5, metavar="N", help="of each placement (default: 5)")
    add(
        "--capture", type=Path, metavar="FILE", help="save what comes back in one more, untimed run"
    )
    add("--samples", action="store_true", help="save every run's latencies as CSV in DIR/samples")
    _add_traffic(run)
    add = run.add_argument_group("a chain that Metron runs, instead").add_argument
    add("--agent", metavar="HOST:PORT", help="like 127.0.0.1:8080")
    add("--id", type=chain_id, default=_CHAIN_ID, help="the chain's (default: %(default)s)")
    add("--device", help="the generator's DPDK device: a --vdev string, or a PCI address")


def _add_search(search: Parser) -> None:
    _add_setup(search, "auto")
    add = search.add_argument
    add("--loss", type=percentage, default=0.0, metavar="PERCENT", help="the most (default: 0)")
    add("--p99", type=latency, metavar="TIME", help="the most, like 50us (default: any)")
    add(
        "--resolution",
        type=lambda text: max(percentage(text), 1e-4),
        default=0.01,
        metavar="PERCENT",
        help="(default: 1%%)",
    )
    add("--duration", type=seconds, default=2.0, metavar="SECONDS", help="of a trial (default: 2)")
    add(
        "--runs",
        type=rounds,
        default=1,
        metavar="N",
        help="trials at a rate, of which most must pass",
    )
    add("--out", type=Path, metavar="DIR", help="for search.json")
    search.set_defaults(rate="max", loops=None)
    _add_traffic(search)


def _add_bench(bench: Parser) -> None:
    add = bench.add_argument
    add("name", choices=("allocator", "chain", "kvs", "loadgen", "partition", "placement"))
    add("--runs", type=rounds, default=9, metavar="N", help="rounds (default: 9)")
    add("--quick", action="store_true", help="only one case")
    add("--json", action="store_true", help="print JSON")
    add("--peer", metavar="ADDRESS:PORT", help="a UDP echo server for `partition` (default: none)")
    add(
        "--drift-seconds",
        type=seconds,
        default=60,
        metavar="S",
        help="how long `placement` follows drift (default: 60)",
    )


def _add_experiment(experiment: Parser) -> None:
    add = experiment.add_argument
    names = {name: entry.title for name, entry in CATALOGUE.items()} | {"all": "Each in turn"}
    experiment.formatter_class = argparse.RawDescriptionHelpFormatter
    experiment.epilog = "names:" + "".join(f"\n  {n:16}{title}" for n, title in names.items())
    add("name", type=str.lower, choices=names, metavar="NAME", help="one of those below")
    add("--out", type=Path, default="results", metavar="DIR", help="(default: %(default)s)")
    add("--runs", type=rounds, metavar="N", help="rounds (default: 9, or 3 if quick)")
    add("--quick", action="store_true", help="fewer rounds, fewer points and shorter runs")
    add("--seed", type=count, default=1, metavar="N", help="of orders and traces (default: 1)")
    add("--fresh", action="store_true", help="measure again what DIR has saved")
    add("--trace", type=Path, metavar="FILE", help="the campus mix (default: a synthetic one)")
    add("--hardware", type=Path, metavar="FILE", help="run `a4` with these real workloads")
    _add_engine(experiment)


def _add_metron(metron: Parser) -> None:
    action = metron.add_subparsers(dest="action", required=True).add_parser
    request = action("request", help="print a chain's JSON, for an agent or for ONOS")
    rules = action("rules", help="print a routes file as NIC rules")
    deploy = action("deploy", help="deploy a chain on an agent, or look after one")
    for parser in (request, rules, deploy):
        add = parser.add_argument
        add("--id", type=chain_id, default=_CHAIN_ID, help="the chain's (default: %(default)s)")
        first = parser is deploy
        add(
            "--nic",
            default=None if first else "nic",
            help=f"the agent's FromDPDKDevice (default: {'its first' if first else 'nic'})",
        )
    for parser in (request, deploy):
        _add_chain(parser)
        add = parser.add_argument
        add("--set", action="append", default=[], metavar="NAME=WORD", help="like POLICY=maglev")
        add("--cpus", type=cores, default=1, metavar="N", help="to start with (default: 1)")
        add("--max-cpus", type=cores, metavar="N", help="that it can scale to (default: --cpus)")
    for parser in (rules, deploy):
        add = parser.add_argument
        add("--trace", type=Path, metavar="FILE", help="balance the queues by its traffic")
        add("--max-rules", type=count, default=32768, metavar="N", help="(default: %(default)s)")
        add("--json", action="store_true", help="print JSON")

    add = request.add_argument
    add(
        "--method", type=str.lower, choices=("flow", "rss"), default="flow", help="the agent's mode"
    )

    _add_routes(rules)
    rules.add_argument("file", nargs="?", type=Path, metavar="FILE", help="the same as --routes")
    rules.add_argument("--queues", type=cores, default=1, metavar="N", help="(default: 1)")

    add = deploy.add_argument
    add("--agent", default="127.0.0.1:8080", metavar="HOST:PORT", help="(default: %(default)s)")
    add("--no-offload", action="store_true", help="give the NIC no rules")
    add("--timeout", type=seconds, default=30, metavar="SECONDS", help="of each step (default: 30)")
    add = (
        deploy.add_argument_group("instead of deploying")
        .add_mutually_exclusive_group()
        .add_argument
    )
    add("--list", action="store_true", help="list the agent's chains")
    add("--stats", action="store_true", help="show the chain's counts")
    add("--scale", type=cores, metavar="N", help="give it N cores")
    add("--delete", action="store_true", help="remove it and its rules")


def _refuse_what_the_agent_decides(parser: Parser, given: argparse.Namespace) -> None:
    for name in ("engine", "chain", "routes", "placement", "drift", "profile"):
        value = getattr(given, name)
        if (",".join(value) if name == "placement" else value) != parser.get_default(name):
            parser.error(f"a deployed chain has its own --{name}: leave that or --agent out")


def parse() -> argparse.Namespace:
    parser = Parser(prog="nearslice")
    command = parser.add_subparsers(dest="command", required=True).add_parser
    run = command("run", description="Replay a capture through a chain, and report.")
    _add_run(run)
    _add_metron(command("metron", description="Run a chain under a Metron agent."))
    _add_search(command("search", description="Find the highest rate within a loss or latency."))
    _add_bench(command("bench", description="Measure ours beside stock, interleaved."))
    _add_experiment(
        command("experiment", description="Run, save and plot the papers' experiments.")
    )
    report = command("report", description="Redraw saved results.")
    report.add_argument(
        "folders", type=Path, nargs="+", metavar="PATH", help="an --out, or NPF's CSV"
    )
    results = command("npf-results", description="Turn Click's output into NPF's RESULT lines.")
    results.add_argument("role", choices=("client", "dut"), help="the generator, or the chain")
    doctor = command("doctor", description="Say what this machine offers and lacks.")
    doctor.add_argument("--json", action="store_true", help="print JSON")
    given = parser.parse_args()
    if given.command == "run" and given.agent:
        _refuse_what_the_agent_decides(run, given)
    return given
