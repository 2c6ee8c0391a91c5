"""What an agent or its controller is sent: a chain, and the rules that offload its routes."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .. import Json, installation
from ..errors import InputError
from ..hosts import fastclick
from ..hosts.chains import CHAINS, routes_arguments
from ..process import native_json, native_text

# Ours are told from any other rules of a NIC by their numbers.
FIRST_RULE_ID = 1_000_000

# Where the shared definition reads its routes, and where a body lists them in its place.
_ROUTES_FILE = "FILE $ROUTES, GENERATE $ROUTE_COUNT"
_LISTED_ROUTES = re.compile(r"route :: RouteLookup\((.*?)\);", re.DOTALL)


def _redefined(text: str, setting: str) -> str:
    name, _, value = (part.strip() for part in setting.partition("="))
    known = [one for one in fastclick.parameters_in(text) if one != "ROUTES"]
    if name.upper() not in known or not re.fullmatch(r"[\w.-]+", value):
        raise InputError(
            f"cannot set {setting!r}: give NAME=WORD, where this chain's names are "
            f"{', '.join(known) or 'none'}"
        )
    return re.sub(rf"(\${name.upper()}) [^,)]+", rf"\g<1> {value}", text, count=1)


def body(chain: str, routes: Path | None, settings: Sequence[str]) -> str:
    """The chain's configuration, which names no file."""
    text = fastclick.source(installation.CONF / "metron" / CHAINS[chain].file).strip()
    if _ROUTES_FILE in text:
        settings = ["STEER=false", *settings]  # under Metron, only the agent installs rules
    elif routes:
        raise InputError(f"the {chain} chain has no router: leave out --routes")
    for setting in settings:
        text = _redefined(text, setting)
    if _ROUTES_FILE not in text:
        return text
    defined = {name.lower(): value for name, value in fastclick.parameters_in(text).items()}
    native_text("check-chain", defined | {"routes": None})
    lines = native_text(
        "routes", {"routes": routes, "route_count": defined["route_count"]}
    ).splitlines()
    if stray := next((one for one in lines if not re.match(r"blackhole .*|.* 0$", one)), None):
        raise InputError(f"route {stray!r} needs another output: the chain has only output 0")
    return text.replace(_ROUTES_FILE, ",\n".join(lines))


def has_router(config: str) -> bool:
    return bool(_LISTED_ROUTES.search(config))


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


def rules(routes: Path | None, queues: Sequence[int], trace: Path | None, limit: int) -> list[Json]:
    arguments = routes_arguments(routes) | {"trace": trace, "queues": queues, "max_rules": limit}
    return list(native_json("rules", arguments)["rules"])


def rules_for(config: str, queues: Sequence[int], trace: Path | None, limit: int) -> list[Json]:
    """The rules for the routes that a body lists. A body with no router has none."""
    listed = _LISTED_ROUTES.search(config)
    if not listed:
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
