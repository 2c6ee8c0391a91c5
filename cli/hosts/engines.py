"""Runs one replay in FastClick or in the embedded host. Both give the same record of it."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from .. import Json
from ..errors import CommandError
from ..process import native_json
from . import drops
from .chains import CHAINS, router_parameters
from .fastclick import Router, library, quoted
from .replay import LOOPBACK, Replay

# The handler of each part of a record.
_GENERATOR = {"generator": "gen.summary", "trace": "gen.trace", "meter": "meter.summary"}
_POOLS = {"pools": "director.summary", "headers": "check.summary", "map_after": "slices.remeasure"}

# Slices this close in latency cannot be told apart from one measurement to the next.
_SAME_LATENCY = 0.03


def _in_click(replay: Replay, devices: Sequence[str], **parameters: object) -> Json:
    # A full device's drops are the packets that it was given, less those that it sent.
    queues = {"rx_queue_full": ("gen.count", "send.count")}
    counters: drops.Handlers = {"gen.drop_reasons": None}
    file, parts = "loadgen.click", _GENERATOR
    if chain := CHAINS.get(replay.chain):
        file, parts, counters = f"local/{chain.file}", parts | _POOLS, {**counters, **chain.drops}
        queues["tx_queue_full"] = ("forwarded.count", "tx.count")
    for name, value in replay.settings.items():
        parameters[name] = quoted(value) if isinstance(value, str) else value
    cpus = replay.cpus if chain else replay.cpus[:1]
    handlers = [*parts.values(), *counters, *(name for pair in queues.values() for name in pair)]
    router = Router([library(file)], parameters, cpus, devices, replay.mebibytes)
    values = router.run(handlers, replay.timeout)

    dropped = drops.total(counters, values)
    for reason, (given, sent) in queues.items():
        dropped += Counter({reason: int(values[given]) - int(values[sent])})
    # LoadGen's count includes the packets that it could not hand on.
    dropped -= Counter(rx_queue_full=sum(json.loads(values["gen.drop_reasons"]).values()))
    record = {part: json.loads(values[handler]) for part, handler in parts.items()}
    return record | {"dropped": dict(dropped)}


def record_on_device(replay: Replay, device: str, queues: int) -> Json:
    """Runs the generator alone, with a chain at the device's other end."""
    settle = "500ms" if "memif" in device else None
    alone = replace(replay, chain=LOOPBACK)
    return _in_click(alone, [device], queues=queues, drain="500ms", settle=settle)


def record(replay: Replay) -> Json:
    if replay.engine == "embedded":
        own = {"chain": replay.chain, "cpus": replay.cpus, "mebibytes": replay.mebibytes}
        return native_json("embedded", replay.settings | router_parameters() | own, replay.timeout)
    if replay.chain == LOOPBACK:
        return _in_click(replay, ["net_ring0"], settle="20ms", drain="20ms")
    return _in_click(replay, ["net_ring0", "net_ring1"], cores=len(replay.cpus) // 2)


def _slices_held(found: Json) -> bool | None:
    """Whether the pool's slices were still the nearest, or farthest, when the run had ended."""
    pool, layout = found["pools"]["pools"][0], found["pools"]["layout"]
    if not pool["slices"] or layout.startswith("slices") or found["map_after"] is None:
        return None
    row = next(cpu for cpu in found["map_after"]["cpus"] if cpu["cpu"] == pool["cpu"])
    latencies = row["latency_cycles"]
    best = sum(sorted(latencies, reverse=layout == "farthest")[: len(pool["slices"])])
    ours = sum(latencies[index] for index in pool["slices"])
    return bool(abs(ours - best) <= _SAME_LATENCY * best)


def came_back(run: Json) -> int:
    """The packets that returned, each counted once."""
    return int(run["received"] - run["duplicated"] - run["foreign"])


def as_run(found: Json) -> Json:
    """Makes a record into a run, as result.json holds it."""
    generator, meter, run = found["generator"], found["meter"], {}
    if failure := found["trace"]["failure"]:
        raise CommandError(failure)
    if pools := found.get("pools"):
        run = {
            "placement": pools["requested"],
            "layout": pools["layout"],
            "layout_reason": pools["reason"],
            "placed_fraction": found["headers"]["placed_fraction"],
            "stale_headers": found["headers"]["stale"],
            "follows_drift": pools["follows_drift"],
            "moves": pools["pools"][0]["moves"],
            "drift_cost": pools["pools"][0]["drift_cost"],
            "slice_held": _slices_held(found),
            "pool_bytes": pools["bytes"],
            "slice_map": pools["map"],
            "offload": found.get("offload"),
        }
    rates = ("requested_pps", "achieved_pps", "requested_bps", "achieved_bps")
    return run | {
        **{name: generator[name] for name in ("sent", *rates, "longest_lag_ns", "bottleneck")},
        "streamed": found["trace"]["streams"],
        "dropped": found["dropped"],
        **meter,
        "lost": generator["sent"] - came_back(meter) - sum(found["dropped"].values()),
    }


def run(replay: Replay) -> Json:
    return as_run(record(replay))
