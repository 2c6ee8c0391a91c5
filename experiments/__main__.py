"""The Python half of the nearslice command."""

import argparse
import signal
import sys
from pathlib import Path
from typing import NoReturn

from .errors import CommandError, InputError

INTERRUPTED = 130


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def count(text: str) -> int:
    if not text.strip().isdecimal() or not 0 < int(text) < 2**63:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def seconds(text: str) -> float:
    try:
        if 1e-6 <= (value := float(text.removesuffix("s"))) <= 1e6:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(
        f"{text!r} is not a number of seconds from 0.000001 to 1000000"
    )


def cpu_list(text: str) -> list[int]:
    if not all(part.strip().isdecimal() for part in text.split(",")):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of CPU numbers like 2,3")
    return [int(part) for part in text.split(",")]


def placement_list(text: str) -> list[str]:
    return [name.strip() or "?" for name in text.split(",")]


def add_run_options(run: Parser) -> None:
    add = run.add_argument
    add("--trace", type=Path, required=True, metavar="FILE", help="a pcap or pcapng capture")
    add("--out", type=Path, required=True, metavar="DIR", help="for result.json and report.html")
    add(
        "--engine",
        type=str.lower,
        choices=("auto", "click", "embedded"),
        default="auto",
        help="the host (default: FastClick if it was found when building)",
    )
    add(
        "--chain",
        type=str.lower,
        choices=("forward", "router-napt-lb"),
        default="router-napt-lb",
        help="(default: %(default)s)",
    )
    add(
        "--routes", type=Path, metavar="FILE", help="(default: 3,120 generated and a default route)"
    )
    add(
        "--placement",
        type=placement_list,
        default="stock,nearest",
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
    add("--rate", default="200kpps", help="like 10Gbps, 2x or max (default: %(default)s)")
    add("--loops", type=count, metavar="N", help="passes in each run (default: enough for 1 s)")
    add("--duration", type=seconds, metavar="SECONDS", help="the length of each run")
    add("--runs", type=count, default=5, metavar="N", help="of each placement (default: 5)")
    add(
        "--capture", type=Path, metavar="FILE", help="save what comes back in one more, untimed run"
    )
    add("--cpus", type=cpu_list, metavar="GEN,CHAIN", help="(default: the last two cores)")
    add("--json", action="store_true", help="print result.json instead of the table")


def parse_arguments() -> argparse.Namespace:
    parser = Parser(prog="nearslice")
    commands = parser.add_subparsers(dest="command", required=True)
    add_run_options(
        commands.add_parser("run", description="Replay a capture through a chain, and report.")
    )
    report = commands.add_parser("report", description="Redraw saved results.")
    report.add_argument("folders", type=Path, nargs="+", metavar="DIR")
    bench = commands.add_parser("bench", description="Measure ours beside stock, interleaved.")
    bench.add_argument("name", choices=("chain", "placement"))
    bench.add_argument("--runs", type=count, default=9, metavar="N", help="rounds (default: 9)")
    bench.add_argument("--quick", action="store_true", help="of `chain`, only the headline case")
    bench.add_argument("--json", action="store_true", help="print JSON")
    bench.add_argument(
        "--drift-seconds",
        type=seconds,
        default=60,
        metavar="S",
        help="how long `placement` follows drift (default: 60)",
    )
    doctor = commands.add_parser("doctor", description="Say what this machine offers and lacks.")
    doctor.add_argument("--json", action="store_true", help="print JSON")
    return parser.parse_args()


def dispatch() -> None:
    if sys.argv[1:2] == ["probe"]:
        from . import heat_map

        parser = Parser(prog="nearslice probe", add_help=False, allow_abbrev=False)
        parser.add_argument("--plot", type=Path, required=True)
        parser.add_argument("--out", type=Path)
        ours, native = parser.parse_known_args(sys.argv[2:])
        heat_map.probe_and_plot(ours.plot, ours.out, native)
        return

    arguments = vars(parse_arguments())
    command = arguments.pop("command")
    from . import bench, doctor, job, report  # after parsing, so that bad usage is answered at once

    if command == "run":
        job.run(job.Options(**arguments))
    elif command == "report":
        report.redraw(arguments["folders"])
    elif command == "doctor":
        doctor.run(as_json=arguments["json"])
    else:
        bench.run(
            arguments["name"],
            arguments["runs"],
            arguments["drift_seconds"],
            quick=arguments["quick"],
            as_json=arguments["json"],
        )


def main() -> int:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # respect nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        dispatch()
    except CommandError as error:
        print(f"nearslice: {error}", file=sys.stderr)
        return error.status
    except OSError as error:
        print(f"nearslice: {error}", file=sys.stderr)
        return CommandError.status
    except KeyboardInterrupt:
        print("nearslice: interrupted", file=sys.stderr)
        return INTERRUPTED
    return 0


if __name__ == "__main__":
    sys.exit(main())
