"""The options that several commands share. Each is defined here alone, as argparse's settings."""

from pathlib import Path

from . import Json, values

PLACEMENTS = "stock, auto, nearest, nearest-K, nearest-half, farthest or slices:A+B"
CHAINS = "the network function: router-napt-lb, forward, or a Click file"


def _value(metavar: str, kind: object, help: str, default: object = None) -> Json:
    return {"metavar": metavar, "type": kind, "help": help, "default": default}


def _choice(help: str, default: str, *others: str) -> Json:
    return {"type": str.lower, "choices": (default, *others), "help": help, "default": default}


def _flag(help: str) -> Json:
    return {"action": "store_true", "help": help, "default": False}


# How a capture is read. Both hosts take these options, and those of REPLAY, under the same names.
CAPTURE = {
    "--keep-checksums": _flag("leave wrong checksums wrong"),
    "--oversized": _choice("what to do with frames over 2,048 bytes", "segment", "cut", "skip"),
    "--max-gap": _value("SECONDS", values.seconds_or_zero, "shorten longer silences", 1.0),
    "--max-decompressed": _value(
        "SIZE", str, "the most a capture may expand to (default: 512 MiB, or 500 times its file)"
    ),
}

REPLAY = {
    "--routes": _value("FILE", Path, "a routes file (default: generated routes)"),
    "--drift": _choice("whether pools follow a core that moves", "auto", "on", "off"),
    "--profile": _value("FILE", str, "a slice profile or a built-in function (default: as cached)"),
    "--warm-up": _value("SECONDS", values.seconds_or_zero, "send untimed packets first"),
    "--fresh-flows": _flag("open new flows in each pass over the capture"),
    "--two-way": _flag("send the servers' packets as replies to what the chain has translated"),
    "--inside": _value("PREFIXES", str, "with --two-way, the clients' networks, with commas"),
    "--memory": _value(
        "SIZE", str, "stream a larger capture (default: half of the available memory)"
    ),
    "--ring": _value(
        "N", values.whole(64, 32768), "the receive ring's buffers, a power of two", 512
    ),
    "--burst": _value("N", values.whole(1, 32), "give the chain packets N at a time, up to 32", 1),
    "--cldemote": _flag("move each header to the LLC, as DDIO would; it needs CLDEMOTE"),
    **CAPTURE,
}

SHARED = {
    **REPLAY,
    "--trace": _value("FILE", Path, "the traffic: a capture, several, or a folder of them")
    | {"nargs": "+"},
    "--engine": _choice("the host; auto is FastClick if it was found", "auto", "click", "embedded"),
    "--chain": _value("CHAIN", str, CHAINS, "router-napt-lb"),
    "--set": _value("NAME=VALUE", values.setting, "a parameter of the chain")
    | {"action": "append"},
    "--placement": _value("LIST", values.names, f"placements to compare: {PLACEMENTS}"),
    "--cpus": _value("LIST", values.cpu_list, "the CPUs to use, like 0-3,8"),
    "--duration": _value("SECONDS", values.seconds, "the length of each run"),
    # Those of the runner.
    "--out": _value("DIR", Path, "the folder for the results"),
    "--runs": _value("N", values.whole(1, 10_000), "how many times to run each arm"),
    "--seed": _value("N", values.whole(0, 2**64 - 1), "decides all that is random"),
    "--fresh": _flag("start again, and do not resume from the steps saved in DIR"),
    "--quick": _flag("measure fewer and smaller cases"),
    # Those of the output.
    "--json": _flag("print JSON"),
    "--plot": _value("FILE", Path, "also draw the result, as PNG, PDF or SVG"),
    # Those of Metron.
    "--agent": _value("HOST:PORT", str, "the address of a Metron agent"),
    "--secret": _value("FILE", Path, "the agent's secret (default: that of one on this machine)"),
    "--id": _value("NAME", values.chain_id, "the chain's name on the agent", "nearslice"),
    # Those of cache partitions.
    "--backend": _choice("the interface to CAT", "resctrl", "pqos"),
    "--dry-run": _flag("print the changes, and make none"),
}


# For a command whose positional argument may follow --trace. The option is then repeated.
ONE_AT_A_TIME: Json = {"nargs": None, "action": "append"}


def defaults(options: Json) -> Json:
    """The default of each option, under the name that argparse gives its value."""
    return {name[2:].replace("-", "_"): settings["default"] for name, settings in options.items()}
