"""What the agent tells a controller of its resources, statistics and rules."""

import time

from .. import Json
from . import inventory
from .chain import METHODS, Chain
from .supervisor import Supervisor

_MAX_JAVA_INT = 2**31 - 1


def resources(agent: Supervisor) -> Json:
    nics = [
        {
            "name": name,
            "id": port["port"],
            "driver": port["driver"],
            "speed": port["mbps"],
            "status": int(port["link"]),
            "portType": "fiber",  # ONOS needs one, and DPDK does not know
            "hwAddr": port["address"],
            "rxFilter": METHODS,
        }
        for name, port in agent.primary.ports().items()
    ]
    return inventory.server(agent.settings.cpus) | {"nics": nics}


def queues(agent: Supervisor) -> Json:
    def of(port: Json) -> list[Json]:
        return [{"id": n, "type": "MAX", "maxRate": port["mbps"]} for n in range(port["queues"])]

    ports = agent.primary.ports().values()
    return {"nics": [{"id": port["port"], "queues": of(port)} for port in ports]}


def _cpus(chain: Chain) -> list[Json]:
    """`busy` is for how many milliseconds a core has been polling, or -1."""
    busy = {
        core: min(round(1000 * (time.monotonic() - since)), _MAX_JAVA_INT)
        for core, since in chain.active_since.items()
    }
    return [
        {"id": queue, "queue": queue, "load": round(load, 4), "busy": busy.get(core, -1)}
        for core, (queue, load) in enumerate(zip(chain.cores, chain.loads(), strict=True))
    ]


def _nics(agent: Supervisor) -> list[Json]:
    drops = {nic: chain.send_drops(nic) for chain in agent.running() for nic in chain.request.nics}
    return [
        {
            "name": name,
            "id": port["port"],
            "rxCount": port["received"],
            "rxBytes": port["received_bytes"],
            "rxDropped": port["missed"],
            "rxErrors": port["receive_errors"],
            "txCount": port["sent"],
            "txBytes": port["sent_bytes"],
            "txDropped": drops.get(name, 0),
            "txErrors": port["send_errors"],
        }
        for name, port in agent.primary.ports().items()
    ]


def server_statistics(agent: Supervisor) -> Json:
    taken = {cpu["id"]: cpu for chain in agent.running() for cpu in _cpus(chain)}
    cores = range(len(agent.settings.cpus))
    return {
        "busyCpus": len(taken),
        "freeCpus": len(cores) - len(taken),
        "cpus": [taken.get(n, {"id": n, "queue": -1, "load": 0.0, "busy": -1}) for n in cores],
        "memory": inventory.memory(),
        "nics": _nics(agent),
    }


def chain_statistics(agent: Supervisor, chain: Chain) -> Json:
    return {
        "id": chain.request.id,
        "cpus": _cpus(chain),
        "memory": inventory.memory(),
        "nics": [nic for nic in _nics(agent) if nic["name"] in chain.request.nics],
        "timingStats": {
            "unit": "ns",
            "parseTime": chain.parse_ns,
            "launchTime": chain.launch_ns,
            "deployTime": chain.parse_ns + chain.launch_ns,
        },
        "timingStatsAutoscale": {"unit": "ns", "autoScaleTime": chain.scale_ns},
    }


def rules(chain: Chain) -> Json:
    by_nic: dict[str, dict[int, list[Json]]] = {nic: {} for nic in chain.request.nics}
    for number, rule in chain.rules.items():
        by_nic[rule.nic].setdefault(rule.core, []).append({"id": number, "content": rule.content})
    nics = [
        {"name": nic, "cpus": [{"id": core, "rules": own} for core, own in by_core.items()]}
        for nic, by_core in by_nic.items()
    ]
    return {"id": chain.request.id, "rxFilter": {"method": chain.request.method}, "nics": nics}


def rule_numbers(agent: Supervisor, nic: str) -> list[int]:
    return [n for chain in agent.running() for n, rule in chain.rules.items() if rule.nic == nic]


def rule_tables(agent: Supervisor) -> Json:
    """No rule counts its matches."""

    def table(name: str, port: Json) -> Json:
        entries = len(rule_numbers(agent, name))
        return {"id": 0, "activeEntries": entries, "pktsLookedUp": port["received"]}

    ports = agent.primary.ports().items()
    return {"nics": [{"id": port["port"], "table": [table(name, port)]} for name, port in ports]}
