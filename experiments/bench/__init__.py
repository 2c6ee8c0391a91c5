"""`nearslice bench`: ours beside a peer, interleaved in one run."""

import json

from .. import machine
from . import allocator, chain, kvs, loadgen, placement

FORMAT = 1


def run(name: str, rounds: int, drift_seconds: float, *, quick: bool, as_json: bool) -> None:
    if name == "placement":
        outcome = placement.measure(rounds, drift_seconds)
    else:
        module = {"allocator": allocator, "chain": chain, "kvs": kvs, "loadgen": loadgen}[name]
        outcome = module.measure(rounds, headline_only=quick)
    described = machine.describe()
    if as_json:
        head = {"format": FORMAT, "benchmark": name, "kind": "measured", "machine": described}
        print(json.dumps(head | outcome.fields(), indent=1))
    else:
        print(f"Measured on {machine.one_line(described)}; {rounds} rounds\n\n{outcome.text()}")
