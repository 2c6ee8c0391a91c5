"""A key-value store with its hot items placed (Farshin et al., EuroSys 2019, section 3.1)."""

import random

from cli import Json, installation
from cli.findings import Chart, Findings, UnavailableError, achieved
from cli.runner import Runner, with_control

from ..benchmarks import kvs

_ARMS = with_control("stock", "nearest", "nearest-half")


def run(runner: Runner) -> Findings:
    if not installation.click() or runner.options.engine == "embedded":
        raise UnavailableError("the store runs only in FastClick")
    keys, requests, seconds = (2**20, 300_000, 0.05) if runner.options.quick else kvs.FULL_SIZE
    workloads = {kvs.workload_name(*one): one for one in kvs.WORKLOADS}

    def measure(name: str, seed: int) -> Json:
        trace = runner.scratch / "requests.pcap"
        kvs.write_requests(trace, keys, requests, *workloads[name])
        turns = random.Random(seed).sample(_ARMS, len(_ARMS))
        samples, _ = kvs.take_turns(trace, keys, turns, seconds)
        return dict(zip(turns, samples, strict=True))

    runs = runner.sweep(workloads, measure)

    def chart(field: str, y_label: str, unit: float) -> Chart:
        samples = {
            arm: {name: [run[arm][field] / unit for run in own] for name, own in runs.items()}
            for arm in _ARMS
        }
        return Chart(field, f"{keys:,} values of 64 bytes", "Keys and requests", y_label, samples)

    return Findings(
        [
            chart("tps", "Transactions (million/s)", 1e6),
            chart("cycles", "Time for a request (TSC cycles)", 1),
        ],
        ["One core runs LoadGen, the store and a check of every answer. Cycles are the store's."],
        {
            arm: achieved([run[arm]["layout"] for own in runs.values() for run in own])
            for arm in _ARMS
        },
    )
