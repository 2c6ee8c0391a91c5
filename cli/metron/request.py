"""What an agent or its controller is sent: a chain, and the rules that offload its routes."""

import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .. import Json, installation, limits
from ..errors import InputError
from ..hosts import chains, drops, fastclick
from ..process import native_json, native_text

# Ours are told from any other rules of a NIC by their numbers.
FIRST_RULE_ID = 1_000_000

# Where the shared definition reads its routes, and where a body lists them in its place.
_ROUTES_FILE = "FILE $ROUTES, GENERATE $ROUTE_COUNT"
_LISTED_ROUTES = re.compile(r"route :: RouteLookup\((.*?)\);", re.DOTALL)


# Where the built-in router counts its drops. The body of a user's chain lists its own in a comment.
_ROUTER_COUNTERS: drops.Handlers = {
    **{
        f"chain/{name}.drop_reasons": None
        for name in ("frames", "direction", "fused", "route", "nat", "lb")
    },
    **{f"chain/{name}.drops": "ttl_expired" for name in ("ttl", "reply_ttl")},
    **{f"chain/{name}.held": "orphan_fragment" for name in ("nat", "lb")},
}
_COUNTERS_COMMENT = "// Drops are counted by "


def _users_body(name: str, routes: Path | None, settings: Json) -> str:
    fastclick.require_click("the check of a chain file")
    (chain,) = chains.load([name], settings, routes, "click")
    frame = fastclick.source(installation.CONF / "metron/forwarding.click").strip()
    text = re.sub(r"(?s)elementclass Chain \{.*\}", lambda _: chain.definition("Chain"), frame)
    return f"{_COUNTERS_COMMENT}{json.dumps(drops.under('chain', chain.counters))}\n{text}"


def is_from_chain_file(config: str) -> bool:
    return config.startswith(_COUNTERS_COMMENT)


def counters_in(config: str) -> drops.Handlers:
    if is_from_chain_file(config):
        return dict(limits.parse_json(config.partition("\n")[0].removeprefix(_COUNTERS_COMMENT)))
    return _ROUTER_COUNTERS if has_router(config) else {}


def body(name: str, routes: Path | None, settings: Json) -> str:
    """The chain's configuration. That of a built-in chain names no file."""
    if name.lower() not in chains.BUILT_IN:
        return _users_body(name, routes, settings)
    (chain,) = chains.load([name], settings, None, "embedded")
    text = fastclick.source(
        installation.CONF / f"metron/{chains.BUILT_IN[chain.name]}.click"
    ).strip()
    if chain.name != chains.ROUTER:
        if routes:
            raise InputError(f"the {name} chain has no router: leave out --routes")
        return text
    chosen = {"STEER": "false"} | chain.parameters  # under Metron, only the agent installs rules
    for parameter, value in chosen.items():
        text = re.sub(rf"(\${parameter}) [^,)]+", rf"\g<1> {value}", text, count=1)
    lines = native_text("routes", chains.routes_arguments(routes, chosen)).splitlines()
    if stray := next((one for one in lines if not re.match(r"blackhole .*|.* 0$", one)), None):
        raise InputError(f"route {stray!r} needs another output: the chain has only output 0")
    return text.replace(_ROUTES_FILE, ",\n".join(lines))


def has_router(config: str) -> bool:
    return not is_from_chain_file(config) and bool(_LISTED_ROUTES.search(config))


def chain_request(chain_id: str, config: str, nic: str, cpus: tuple[int, int], method: str) -> Json:
    """`cpus` are the cores to start with, and the most."""
    chain = {
        "id": chain_id,
        "configType": "click",
        "config": config,
        "cpus": cpus[0],
        "maxCpus": cpus[1],
        "autoScale": False,
        "nics": [nic],
        "rxFilter": {"method": method},
    }
    return {"serviceChains": [chain]}


def rules(
    routes: Path | None, queues: Sequence[int], trace: list[Path] | None, limit: int
) -> list[Json]:
    arguments = chains.routes_arguments(routes) | {
        "trace": trace,
        "queues": queues,
        "max_rules": limit,
    }
    return list(native_json("rules", arguments)["rules"])


def rules_for(
    config: str, queues: Sequence[int], trace: list[Path] | None, limit: int
) -> list[Json]:
    """The rules for the routes that a body lists. A body with no router has none."""
    listed = _LISTED_ROUTES.search(config)
    if not listed or not has_router(config):
        return []
    with tempfile.TemporaryDirectory(prefix="nearslice-") as scratch:
        routes = Path(scratch) / "routes"
        routes.write_text(listed[1].replace(",", ""))
        return rules(routes, queues, trace, limit)


def rules_request(chain_id: str, nic: str, made: list[Json], queues: Sequence[int]) -> Json:
    """The chain's core n polls `queues[n]`."""
    cpus = [
        {
            "id": core,
            "rules": [
                {"id": FIRST_RULE_ID + number, "content": rule["content"]}
                for number, rule in enumerate(made)
                if rule["queue"] == queue
            ],
        }
        for core, queue in enumerate(queues)
    ]
    nics = [{"name": nic, "cpus": [cpu for cpu in cpus if cpu["rules"]]}]
    return {"rules": [{"id": chain_id, "rxFilter": {"method": "flow"}, "nics": nics}]}
