"""One replay, in FastClick or in the embedded host. Both give the same record."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import Json, installation
from .fastclick import Launch, quoted
from .process import native

LOOPBACK = "loopback"


@dataclass(frozen=True)
class Replay:
    trace: Path
    rate: str
    loops: int
    duration: float
    chain: str  # "forward", "router-napt-lb" or LOOPBACK
    placement: str
    drift: str
    profile: str | None
    routes: Path | None
    capture: Path | None
    cpus: tuple[int, int]
    mebibytes: int
    timeout: float


def in_embedded(replay: Replay) -> Json:
    options = {
        "trace": replay.trace,
        "rate": replay.rate,
        "loops": replay.loops,
        "duration": replay.duration,
        "chain": replay.chain,
        "placement": replay.placement,
        "drift": replay.drift,
        "profile": replay.profile,
        "routes": replay.routes,
        "capture": replay.capture,
        "cpus": "{},{}".format(*replay.cpus),
        "mebibytes": replay.mebibytes,
    }
    given = (f"--{name}={value}" for name, value in options.items() if value is not None)
    return native("embedded", *given, timeout=replay.timeout)


@dataclass(frozen=True)
class _Configuration:
    """A file in conf/, and the handlers from which its record is put together."""

    file: str
    parts: dict[str, str]  # handler of each part of the record
    drops: dict[str, str | None]  # each handler's reason; None if it lists reasons itself
    queues: dict[str, tuple[str, str]]  # a full device's reason: packets given to it, and sent


_GENERATOR = _Configuration(
    "loadgen.click",
    {"generator": "gen.summary", "meter": "meter.summary"},
    {},
    {"rx_queue_full": ("gen.count", "send.count")},
)
_FORWARD = _Configuration(
    "local/forwarding.click",
    _GENERATOR.parts
    | {"pools": "director.summary", "headers": "check.summary", "map_after": "slices.remeasure"},
    {},
    _GENERATOR.queues | {"tx_queue_full": ("forwarded.count", "tx.count")},
)
_ROUTER_NAPT_LB = _Configuration(
    "local/router-napt-lb.click",
    _FORWARD.parts,
    {
        "chain/frames.drop_reasons": None,
        "chain/ttl.drops": "ttl_expired",
        "chain/reply_ttl.drops": "ttl_expired",
        "chain/route.drop_reasons": None,
        "chain/nat.drop_reasons": None,
        "chain/lb.drop_reasons": None,
        "chain/nat.held": "orphan_fragment",
        "chain/lb.held": "orphan_fragment",
    },
    _FORWARD.queues,
)
_CONFIGURATIONS = {LOOPBACK: _GENERATOR, "forward": _FORWARD, "router-napt-lb": _ROUTER_NAPT_LB}


def in_click(replay: Replay) -> Json:
    configuration = _CONFIGURATIONS[replay.chain]
    counts = [handler for pair in configuration.queues.values() for handler in pair]
    threads = 1 if replay.chain == LOOPBACK else 2
    values = Launch(
        installation.CONF / configuration.file,
        cpus=replay.cpus[:threads],
        devices=[f"net_ring{port}" for port in range(threads)],
        parameters={
            "TRACE": quoted(replay.trace),
            "RATE": quoted(replay.rate),
            "LOOPS": replay.loops,
            "DURATION": f"{replay.duration:.9f}",
            "PLACEMENT": replay.placement,
            "DRIFT": replay.drift,
            "PROFILE": quoted(replay.profile or ""),
            "ROUTES": quoted(replay.routes or ""),
            "CAPTURE": quoted(replay.capture or ""),
            "SETTLE": "20ms",
            "DRAIN": "20ms",
        },
        mebibytes=replay.mebibytes,
    ).run([*configuration.parts.values(), *configuration.drops, *counts], replay.timeout)

    dropped: Counter[str] = Counter()
    for handler, reason in configuration.drops.items():
        value = json.loads(values[handler])
        dropped += Counter({reason: value} if reason else value)
    for reason, (given, sent) in configuration.queues.items():
        dropped += Counter({reason: int(values[given]) - int(values[sent])})
    record = {part: json.loads(values[handler]) for part, handler in configuration.parts.items()}
    return record | {"dropped": dict(dropped)}


HOSTS: dict[str, Callable[[Replay], Json]] = {"click": in_click, "embedded": in_embedded}
