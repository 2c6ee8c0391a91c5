"""One replay, in FastClick or in the embedded host. Both give the same record."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from . import Json, drops, installation
from .fastclick import Launch, quoted
from .process import native
from .replay import Replay, as_options

LOOPBACK = "loopback"


def _settings(replay: Replay) -> dict[str, object]:
    """Those that both hosts take under the same names."""
    names = (
        "trace",
        "placement",
        "drift",
        "profile",
        "routes",
        "capture",
        "samples",
        "samples_held",
    )
    settings = asdict(replay.traffic) | {name: getattr(replay, name) for name in names}
    return {name: value for name, value in settings.items() if value is not None}


def in_embedded(replay: Replay) -> Json:
    own = {
        "chain": replay.chain,
        "cpus": "{},{}".format(*replay.cpus),
        "mebibytes": replay.mebibytes,
    }
    return native("embedded", *as_options(_settings(replay) | own), timeout=replay.timeout)


def _parameter(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.9f}"
    return quoted(value) if isinstance(value, str | Path) else str(value).lower()


@dataclass(frozen=True)
class _Configuration:
    """A file in conf/, and the handlers from which its record is put together."""

    file: str
    parts: dict[str, str]  # handler of each part of the record
    drops: drops.Handlers
    queues: dict[str, tuple[str, str]]  # a full device's reason: packets given to it, and sent


_GENERATOR = _Configuration(
    "loadgen.click",
    {"generator": "gen.summary", "trace": "gen.trace", "meter": "meter.summary"},
    {"gen.drop_reasons": None},
    {"rx_queue_full": ("gen.count", "send.count")},
)
_FORWARD = _Configuration(
    "local/forwarding.click",
    _GENERATOR.parts
    | {"pools": "director.summary", "headers": "check.summary", "map_after": "slices.remeasure"},
    _GENERATOR.drops,
    _GENERATOR.queues | {"tx_queue_full": ("forwarded.count", "tx.count")},
)
_ROUTER_NAPT_LB = _Configuration(
    "local/router-napt-lb.click",
    _FORWARD.parts,
    {**_FORWARD.drops, **drops.OF_ROUTER_NAPT_LB},
    _FORWARD.queues,
)
_CHAINS = {"forward": _FORWARD, "router-napt-lb": _ROUTER_NAPT_LB}


def _in_click(
    replay: Replay,
    configuration: _Configuration,
    cpus: Sequence[int],
    devices: Sequence[str],
    parameters: Json,
) -> Json:
    counts = [handler for pair in configuration.queues.values() for handler in pair]
    settings = {name.upper(): _parameter(value) for name, value in _settings(replay).items()}
    values = Launch(
        installation.CONF / configuration.file,
        cpus,
        devices,
        settings | parameters,
        replay.mebibytes,
    ).run([*configuration.parts.values(), *configuration.drops, *counts], replay.timeout)

    dropped = drops.total(configuration.drops, values)
    for reason, (given, sent) in configuration.queues.items():
        dropped += Counter({reason: int(values[given]) - int(values[sent])})
    # LoadGen's count includes the packets that it could not hand on.
    dropped -= Counter(rx_queue_full=sum(json.loads(values["gen.drop_reasons"]).values()))
    record = {part: json.loads(values[handler]) for part, handler in configuration.parts.items()}
    return record | {"dropped": dict(dropped)}


def in_click(replay: Replay) -> Json:
    if replay.chain == LOOPBACK:
        times = {"SETTLE": "20ms", "DRAIN": "20ms"}
        return _in_click(replay, _GENERATOR, replay.cpus[:1], ["net_ring0"], times)
    rings, cores = ["net_ring0", "net_ring1"], {"CORES": len(replay.cpus) // 2}
    return _in_click(replay, _CHAINS[replay.chain], replay.cpus, rings, cores)


def on_device(replay: Replay, device: str, queues: int) -> Json:
    """The generator alone, with a chain at the device's other end."""
    parameters = {"QUEUES": queues, "DRAIN": "500ms"} | (
        {"SETTLE": "500ms"} if "memif" in device else {}
    )
    return _in_click(replay, _GENERATOR, replay.cpus[:1], [device], parameters)


HOSTS: dict[str, Callable[[Replay], Json]] = {"click": in_click, "embedded": in_embedded}
