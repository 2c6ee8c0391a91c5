"""`nearslice bench`: ours beside a peer, interleaved in one run."""

import json
from argparse import Namespace

from .. import machine
from . import allocator, chain, kvs, loadgen, partition, placement

FORMAT = 1


def run(given: Namespace) -> None:
    name, rounds, quick = given.name, given.runs, given.quick
    if name == "placement":
        outcome = placement.measure(rounds, given.drift_seconds, headline_only=quick)
    elif name == "partition":
        outcome = partition.measure(rounds, given.peer, quick=quick)
    else:
        module = {"allocator": allocator, "chain": chain, "kvs": kvs, "loadgen": loadgen}[name]
        outcome = module.measure(rounds, headline_only=quick)
    described = machine.describe()
    if given.json:
        head = {"format": FORMAT, "benchmark": name, "kind": "measured", "machine": described}
        print(json.dumps(head | outcome.fields(), indent=1))
    else:
        print(f"Measured on {machine.one_line(described)}; {rounds} rounds\n\n{outcome.text()}")
