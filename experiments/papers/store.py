"""A key-value store with its hot items placed (Farshin et al., EuroSys 2019, section 3.1)."""

import random

from .. import Json, installation
from ..bench import kvs
from .definition import Chart, Findings, UnavailableError, achieved, again, plain
from .session import Session

_ARMS = ("stock", again("stock"), "nearest", "nearest-half")


def run(session: Session) -> Findings:
    if not installation.click() or session.settings.engine == "embedded":
        raise UnavailableError("the store runs only in FastClick")
    keys, requests, seconds = (2**20, 300_000, 0.05) if session.settings.quick else kvs.FULL_SIZE
    workloads = {kvs.workload_name(*one): one for one in kvs.WORKLOADS}

    def measure(name: str, seed: int) -> Json:
        trace = session.scratch / "requests.pcap"
        kvs.write_requests(trace, keys, requests, *workloads[name])
        turns = random.Random(seed).sample(_ARMS, len(_ARMS))
        samples, _ = kvs.take_turns(trace, keys, list(map(plain, turns)), seconds)
        return dict(zip(turns, samples, strict=True))

    runs = session.sweep(workloads, measure)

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
