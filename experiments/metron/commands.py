"""`nearslice metron request`, `rules` and `deploy`."""

import json
from argparse import Namespace
from collections import Counter

from .. import Json
from ..errors import CommandError, InputError
from ..progress import note
from ..tables import Table
from . import request
from .agent import Agent
from .deployed import Deployed


def _most_cpus(given: Namespace) -> int:
    most_cpus: int = given.max_cpus or given.cpus
    if most_cpus < given.cpus:
        raise InputError(f"--cpus {given.cpus} is above --max-cpus {most_cpus}: raise that")
    return most_cpus


def print_request(given: Namespace) -> None:
    cpus = (given.cpus, _most_cpus(given))
    config = request.body(given.chain, given.routes, given.set)
    posted = request.chain_request(given.id, config, given.nic, cpus, given.method)
    print(json.dumps(posted, indent=1))


def print_rules(given: Namespace) -> None:
    if given.file and given.routes:
        raise InputError("FILE and --routes are the same option: give one routes file")
    queues = range(given.queues)
    rules = request.rules(given.file or given.routes, queues, given.trace, given.max_rules)
    if given.json:
        print(json.dumps(request.rules_request(given.id, given.nic, rules, queues), indent=1))
    else:
        print("\n".join(rule["content"] for rule in rules))
    loads: Counter[int] = Counter()
    for rule in rules:
        loads[rule["queue"]] += rule["packets"] if given.trace else 1
    busiest = max(loads.values()) / max(loads.total(), 1)
    note(
        f"{len(rules):,} rules at {rules[-1]['priority'] + 1} priorities; the busiest queue has "
        f"{busiest:.1%} of the {'routed packets' if given.trace else 'rules'}."
    )


def _free_nic(agent: Agent, given: Namespace, most_cpus: int) -> Json:
    """Checks all that can be known before anything is posted."""
    nics = {nic["name"]: nic for nic in agent.get("server_resources", "nics")}
    name = given.nic or next(iter(nics), "")
    if name not in nics:
        raise InputError(f"{agent.name} has no NIC {name!r}: it has {', '.join(nics) or 'none'}")
    chains = agent.chains()
    for chain_id, chain in chains.items():
        if chain_id == given.id or name in chain["nics"]:
            raise InputError(
                f"{agent.name} has chain {chain_id} on {', '.join(chain['nics'])} already: delete "
                "it, or give another --id and --nic"
            )
    cores = len(agent.get("server_resources", "cpus"))
    queues = agent.handler(name, "nb_rx_queues") or ""
    cores = min(cores, int(queues)) if queues.strip().isdecimal() else cores
    free = cores - sum(chain["maxCpus"] for chain in chains.values())
    if most_cpus > free:
        raise InputError(
            f"the chain needs {most_cpus} cores, and {agent.name} has {free} free with a queue "
            "each: ask for fewer, or start it with more cores and QUEUES"
        )
    return nics[name]


def _offload(chain: Deployed, rules: list[Json]) -> None:
    if not rules:
        return
    taken = chain.install_rules(rules)
    if taken == len(rules):
        note(f"NIC {chain.nic} has the routes, as {taken:,} rules.")
    else:
        note(
            f"NIC {chain.nic} took {taken:,} of {len(rules):,} rules, so the chain fell back to "
            "looking routes up, and the device chooses the queues."
        )


def _undo(agent: Agent, chain_id: str) -> None:
    try:
        if chain_id in agent.chains():
            Deployed(agent, chain_id).delete()
    except CommandError as error:
        note(f"nearslice: warning: chain {chain_id} may be left, as {error}")


def _deploy(agent: Agent, given: Namespace) -> Deployed:
    most_cpus = _most_cpus(given)
    config = request.body(given.chain, given.routes, given.set)
    nic = _free_nic(agent, given, most_cpus)
    method = nic["rxFilter"][0].lower()
    offloads = method == "flow" and not given.no_offload
    if offloads:  # so that too many rules or a bad trace leave nothing to undo
        request.rules_for(config, [0], given.trace, given.max_rules)

    try:
        # The agent starts one core, whatever it is asked, until it is told to scale.
        posted = request.chain_request(given.id, config, nic["name"], (1, most_cpus), method)
        agent.post("service_chains", json.dumps(posted))
        if given.id not in agent.chains():
            raise CommandError(
                f"{agent.name} refused chain {given.id}: its log has the cause; check any --set, "
                "and that its CLICKPATH has the package built for it"
            )
        chain = Deployed(agent, given.id)
        chain.wait_until_forwarding()
        chain.scale(given.cpus)
        if offloads:
            _offload(chain, chain.make_rules(given.cpus, given.trace, given.max_rules))
    except BaseException:
        _undo(agent, given.id)
        raise
    return chain


def _scale(chain: Deployed, given: Namespace) -> None:
    chain.check_cpus(given.scale)
    had_rules = chain.statistics()["rules"] > 0
    rules = chain.make_rules(given.scale, given.trace, given.max_rules) if had_rules else []
    chain.remove_rules()  # some lead to cores that are about to stop
    try:
        chain.scale(given.scale)
    except CommandError:
        if had_rules:
            _offload(chain, chain.make_rules(sum(chain.polling()), given.trace, given.max_rules))
        raise
    _offload(chain, rules)


def _show(statistics: Json) -> str:
    arrived = any(statistics["received"])
    rows = {
        "cores": f"{statistics['cpus']} of {statistics['max_cpus']}",
        "received by each": " ".join(f"{packets:,}" for packets in statistics["received"]),
        "forwarded": f"{statistics['forwarded']:,}",
        **{f"dropped as {reason}": f"{count:,}" for reason, count in statistics["dropped"].items()},
        "headers placed": f"{statistics['placed_fraction']:.1%}" if arrived else "",
        "NIC rules": f"{statistics['rules']:,}",
    }
    state = "" if arrived else " is polling, and no packet has come yet"
    table = Table(f"Chain {statistics['id']}{state}", ["", ""], [list(row) for row in rows.items()])
    routing = f"\nRouting: {statistics['offload']}" if arrived and statistics["offload"] else ""
    return table.text() + routing


def _list(agent: Agent, *, as_json: bool) -> None:
    chains = [Deployed(agent, chain_id) for chain_id in agent.chains()]
    rows = [
        {
            "id": chain.id,
            "nic": chain.nic,
            "cpus": sum(chain.polling()) if (alive := chain.alive()) else 0,
            "max_cpus": chain.most_cpus,
            "state": "running" if alive else "ended",
        }
        for chain in chains
    ]
    if as_json or not rows:
        print(json.dumps({"format": 1, "chains": rows}) if as_json else "There is no chain.")
    else:
        print(Table("Chains", list(rows[0]), [list(map(str, row.values())) for row in rows]).text())


def deploy(given: Namespace) -> None:
    agent = Agent(given.agent, given.timeout)
    if (given.list or given.stats or given.scale or given.delete) and (given.set or given.routes):
        raise InputError("--set and --routes apply only to a new chain: delete it and deploy again")
    if given.list:
        _list(agent, as_json=given.json)
        return
    changes = given.stats or given.scale or given.delete
    chain = Deployed(agent, given.id) if changes else _deploy(agent, given)
    if given.delete:
        chain.delete()
        note(f"Deleted chain {given.id}.")
        return
    if given.scale:
        _scale(chain, given)
    statistics = chain.statistics()
    print(json.dumps({"format": 1} | statistics) if given.json else _show(statistics))


def run(given: Namespace) -> None:
    try:
        {"request": print_request, "rules": print_rules, "deploy": deploy}[given.action](given)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        if given.action != "deploy":
            raise
        raise CommandError(
            f"the agent's answer makes no sense ({error!r}): check that it is a Metron agent"
        ) from None
