"""Runs a replay in FastClick or in the embedded host, and gives each arm's run."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from .. import Json
from ..errors import CommandError, CrashError, InputError
from ..process import native_json
from ..runner import Dice
from . import drops
from .chains import ROUTER, Chain, router_parameters
from .fastclick import ZEROED_HEAP, Router, library, quoted, upper_case
from .replay import LOOPBACK, Arm, Replay

_OWN_NIC_DROPS = {"generator_missed": "back.hw_dropped", "generator_hw_errors": "back.hw_errors"}
# The handler of each part of a record, where LoadGen and LatencyMeter run one arm.
_GENERATOR = {"generator": "gen.summary", "trace": "gen.trace", "meter": "meter.summary"}
_POOLS = {"pools": "director.summary", "headers": "check.summary", "map_after": "slices.remeasure"}

# Slices this close in latency cannot be told apart from one measurement to the next.
_SAME_LATENCY = 0.03


def _as_parameters(settings: Json) -> Json:
    texts = {name: quoted(one) for name, one in settings.items() if isinstance(one, str)}
    return upper_case(settings | texts | {"trace": " ".join(map(quoted, settings["trace"]))})


def _run_testbed(replay: Replay, arms: Sequence[Arm], samples: Sequence[Path]) -> list[Json]:
    statements, counters = [library("parts/turns.click")], []
    for number, arm in enumerate(arms):
        statements.append(arm.chain.definition(f"Arm{number}"))
        statements.append(
            f"testbed [{number}] -> arm{number} :: Arm{number} -> [{number}] testbed;"
        )
        counters.append(drops.under(f"arm{number}", arm.chain.counters))
    parameters = _as_parameters(replay.settings) | {
        "PLACEMENTS": " ".join(quoted(arm.placement) for arm in arms),
        "SAMPLES": " ".join(map(quoted, samples)) or '"" ' * len(arms),
    }
    router = Router(
        statements, parameters, replay.cpus[::-1], [], replay.mebibytes(len(arms)), ZEROED_HEAP
    )
    watches = [
        {f"arm{number}/{name}.cycles": element for name, element in arm.chain.stopwatches.items()}
        for number, arm in enumerate(arms)
    ]
    handlers = ["testbed.summary", *(name for own in counters + watches for name in own)]
    values = router.run(handlers, replay.timeout(len(arms)))
    summary = json.loads(values["testbed.summary"])
    if summary["failure"]:
        raise InputError(summary["failure"])
    records: list[Json] = summary["arms"]
    for record, own_counters, own_watches in zip(records, counters, watches, strict=True):
        record["chain_drops"] = drops.total(own_counters, values)
        record["element_cycles"], timed = Counter(), max(record["chain"]["timed"], 1)
        for handler, element in own_watches.items():
            record["element_cycles"][element] += int(values[handler]) / timed
    return records


def _turns_in_click(replay: Replay, arms: Sequence[Arm], samples: Sequence[Path]) -> list[Json]:
    """If FastClick crashes, each chain runs alone, so that the message names the one at fault."""
    try:
        return _run_testbed(replay, arms, samples)
    except CrashError as error:
        if len(by_chain := {arm.chain.name: arm for arm in arms}) > 1:
            for arm in by_chain.values():
                _turns_in_click(replay, [arm], [])
        raise CrashError(
            f"FastClick crashed in the chain {', '.join(by_chain)}. Check that CheckIPHeader or "
            "MarkIPHeader comes before each element that reads IP headers, and that the chain runs "
            f"in click itself, with packets in batches.\n{error}"
        ) from None


def _turns_embedded(replay: Replay, arms: Sequence[Arm], samples: Sequence[Path]) -> list[Json]:
    chosen = next((arm.chain.parameters for arm in arms if arm.chain.name == ROUTER), {})
    arguments = replay.settings | router_parameters(chosen)
    arguments |= {"chain": [arm.chain.name for arm in arms], "samples": samples}
    arguments |= {"placement": [arm.placement for arm in arms], "cpus": replay.cpus}
    arguments |= {"mebibytes": replay.mebibytes(len(arms))}
    return list(native_json("embedded", arguments, replay.timeout(len(arms)))["arms"])


def take_turns(
    replay: Replay, arms: Mapping[str, Arm], dice: Dice, samples: Mapping[str, Path] = {}
) -> dict[str, Json]:
    """Runs the arms in one process."""
    order = dice.order(arms)
    in_click = replay.engine == "click" and arms[order[0]].chain.name != LOOPBACK
    records = (_turns_in_click if in_click else _turns_embedded)(
        replay.changed(seed=dice.seed),
        [arms[name] for name in order],
        [samples[name] for name in order if samples],
    )
    for record in records:
        missing = record["chain"]["arrived"] - record["chain"]["passed"]
        missing -= record["dropped"].get("no_buffer", 0)
        record["dropped"] = dict(
            Counter(record["dropped"]) + drops.explain(missing, record["chain_drops"])
        )
    return {name: as_run(records[order.index(name)]) for name in arms}


def element_cycles(replay: Replay, arms: Mapping[str, Arm], dice: Dice) -> dict[str, Json]:
    """Gives each element's cycles for each packet that enters its chain."""
    watched = {name: Arm(arm.chain.with_stopwatches(), arm.placement) for name, arm in arms.items()}
    return {
        name: run.get("element_cycles", {})
        for name, run in take_turns(replay, watched, dice).items()
    }


def run_alone(replay: Replay, arm: Arm, samples: Path | None = None) -> Json:
    return take_turns(replay, {"": arm}, Dice(), {"": samples} if samples else {})[""]


def loopback(replay: Replay, samples: Path | None = None) -> Json:
    return run_alone(replay, Arm(Chain(LOOPBACK), "stock"), samples)


def _with_loadgen(
    replay: Replay, chain: Chain | None, devices: Sequence[str], **own: object
) -> Json:
    # A full device's drops are the packets that it was given, less those that it sent.
    queues = {"rx_queue_full": ("gen.count", "send.count")}
    statements, parts, counters, cpus = [library("loadgen.click")], _GENERATOR, {}, replay.cpus[:1]
    if chain:
        silent = "" if "\nprint_drops ::" in chain.graph else "print_drops :: Script(TYPE PASSIVE);"
        statements = [f"elementclass Chain {{ {silent}\n{chain.graph}\n}}"]
        statements += [library("parts/replay.click"), library("parts/ring-testbed.click")]
        parts, counters, cpus = parts | _POOLS, drops.under("chain", chain.counters), replay.cpus
        queues |= {
            "tx_queue_full": ("forwarded.count", "tx.count"),
            "": ("rx.count", "forwarded.count"),
        }
    handlers = [*parts.values(), *counters, *(name for pair in queues.values() for name in pair)]
    parameters = _as_parameters(replay.settings | own)
    router = Router(statements, parameters, cpus, devices, replay.mebibytes(len(cpus)))
    values = router.run(
        [*handlers, *_OWN_NIC_DROPS.values(), "gen.drop_reasons"], replay.timeout(1)
    )

    gone = {name: int(values[given]) - int(values[sent]) for name, (given, sent) in queues.items()}
    in_chain = drops.explain(gone.pop("", 0), drops.total(counters, values))
    # LoadGen's count includes the packets that it could not hand on.
    unsent = Counter[str](json.loads(values["gen.drop_reasons"]))
    dropped = Counter(gone) - Counter(rx_queue_full=unsent.total()) + unsent + in_chain
    dropped += Counter({name: int(values[handler]) for name, handler in _OWN_NIC_DROPS.items()})
    record = {part: json.loads(values[handler]) for part, handler in parts.items()}
    return record | {"dropped": dict(dropped)}


def run_on_cores(replay: Replay, arm: Arm) -> Json:
    """Runs one arm with half of the CPUs for the generator, and the other half for the chain."""
    own = {"placement": arm.placement, "cores": len(replay.cpus) // 2}
    return as_run(_with_loadgen(replay, arm.chain, ["net_ring0", "net_ring1"], **own))


def record_on_device(replay: Replay, device: str, queues: int) -> Json:
    """Runs the generator alone, with a chain at the device's other end."""
    settle = 0.5 if "memif" in device else None
    return _with_loadgen(replay, None, [device], queues=queues, drain=0.5, settle=settle)


def _slices_held(record: Json) -> bool | None:
    """Whether the pool's slices were still the nearest, or farthest, when the run had ended."""
    pool, layout = record["pools"]["pools"][0], record["pools"]["layout"]
    if not pool["slices"] or layout.startswith("slices") or record["map_after"] is None:
        return None
    row = next(cpu for cpu in record["map_after"]["cpus"] if cpu["cpu"] == pool["cpu"])
    latencies = row["latency_cycles"]
    best = sum(sorted(latencies, reverse=layout == "farthest")[: len(pool["slices"])])
    ours = sum(latencies[index] for index in pool["slices"])
    return bool(abs(ours - best) <= _SAME_LATENCY * best)


def came_back(run: Json) -> int:
    """The packets that returned, each counted once."""
    return int(run["received"] - run["duplicated"] - run["foreign"])


def replies_skipped(run: Json) -> int:
    return int(run["two_way"]["replies_skipped"]) if run.get("two_way") else 0


def traffic(runs: Sequence[Json]) -> int:
    """The packets that were due, which includes the replies that could not be sent."""
    return max(sum(int(run["sent"]) + replies_skipped(run) for run in runs), 1)


def timed_fraction(runs: Sequence[Json]) -> float:
    """The share of the traffic that came back with its stamp, with each packet counted once."""
    stamped = sum(run["samples"] + run["warm_up"] for run in runs)
    return float(min(stamped, sum(map(came_back, runs))) / traffic(runs))


def as_run(record: Json) -> Json:
    """Makes a host's record into a run, as result.json holds it."""
    generator, meter, pools = record["generator"], record["meter"], record["pools"]
    if failure := record["trace"]["failure"]:
        raise CommandError(failure)
    chain = record.get("chain", {})
    is_timed = chain.get("timed") and chain["passed_later"] <= chain["passed"] / 100
    lost = generator["sent"] - came_back(meter) - sum(record["dropped"].values())
    rates = ("requested_pps", "achieved_pps", "requested_bps", "achieved_bps")
    return {
        "placement": pools["requested"],
        "layout": pools["layout"],
        "layout_reason": pools["reason"],
        "placed_fraction": record["headers"]["placed_fraction"],
        "stale_headers": record["headers"]["stale"],
        "follows_drift": pools["follows_drift"],
        "moves": pools["pools"][0]["moves"],
        "drift_cost": pools["pools"][0]["drift_cost"],
        "trials": pools["pools"][0]["trials"],
        "slice_held": _slices_held(record),
        "pool_bytes": pools["bytes"],
        "mbufs": sum(pool["mbufs"] for pool in pools["pools"]),
        "slice_map": pools["map"],
        **{
            name: generator[name]
            for name in ("sent", *rates, "longest_lag_ns", "bottleneck", "two_way")
        },
        "streamed": record["trace"]["streams"],
        "dropped": record["dropped"],
        **meter,
        "lost": max(lost, 0) if meter["duplicated"] else lost,  # as some drops are then of copies
        **{name: chain[name] if is_timed else None for name in ("service_ns", "service_cycles")},
        **{
            name: record.get(name)
            for name in ("stall_free_latency_ns", "stall_free_samples", "stalls", "offload")
        },
        **({"element_cycles": record["element_cycles"]} if record.get("element_cycles") else {}),
    }
