"""Run a chain under a Metron agent."""

import json
from argparse import Namespace
from collections import Counter
from pathlib import Path

from .. import Json, values
from ..errors import CommandError, InputError
from ..metron import deployment, request
from ..metron.agent import Agent
from ..metron.deployed import Deployed
from ..options import ONE_AT_A_TIME
from ..parser import Parser
from ..terminal import Table, note, show

# Metron's own `cpus` are a number of cores, where our other commands take a list.
_CORES: Json = {"type": values.whole(1, 1024), "metavar": "N"}
_USUAL_ADDRESS = "127.0.0.1:8080"


def define(parser: Parser) -> None:
    add = parser.subcommand
    chain = add("request", "Print a chain's JSON, for an agent or for ONOS.", print_request)
    rules = add("rules", "Print a routes file as NIC rules.", print_rules)
    deployer = add("deploy", "Deploy a chain on an agent, or look after one.", deploy)
    _define_agent(add("agent", "Run an agent, until it is interrupted.", run_agent))
    for one in (chain, rules, deployer):
        one.shared("--id", "--routes")
        default, shown = (None, " (default: its first)") if one is deployer else ("nic", "")
        one.option("--nic", default=default, help=f"the agent's NIC{shown}")
    for one in (chain, deployer):
        one.shared("--chain", "--set")
        one.option("--cpus", default=1, help="how many cores to start with", **_CORES)
        one.option("--max-cpus", help="how many it can scale to (default: --cpus)", **_CORES)
    for one in (rules, deployer):
        one.shared("--trace", **ONE_AT_A_TIME, help="the traffic by which to balance the queues")
        one.option(
            "--max-rules", type=values.whole(1), default=32768, metavar="N", help="the limit"
        )
        one.shared("--json")

    modes = ("flow", "rss")
    chain.option("--method", type=str.lower, choices=modes, default="flow", help="the agent's mode")
    rules.option("file", nargs="?", type=Path, metavar="FILE", help="the same as --routes")
    rules.option("--queues", default=1, help="how many queues to spread over", **_CORES)

    deployer.shared("--agent", default=_USUAL_ADDRESS)
    deployer.shared("--secret")
    deployer.flag("--no-offload", help="give the NIC no rules")
    deployer.option(
        "--timeout", type=values.seconds, default=30, metavar="SECONDS", help="of each step"
    )
    instead = deployer.add_argument_group("instead of deploying").add_mutually_exclusive_group()
    instead.add_argument("--list", action="store_true", help="list the agent's chains")
    instead.add_argument("--stats", action="store_true", help="show the chain's counts")
    instead.add_argument("--scale", help="give the chain N cores", **_CORES)
    instead.add_argument("--delete", action="store_true", help="remove the chain and its rules")


def _define_agent(parser: Parser) -> None:
    device = "a PCI address or a DPDK vdev; repeat it for several"
    parser.option("--device", action="append", required=True, help=device)
    parser.shared("--cpus", help="the CPUs for chains (default: the isolated ones, or all but one)")
    parser.option("--placement", default="stock", help="that of the chains' pools, like nearest")
    parser.shared("--profile")
    parser.option(
        "--listen",
        type=values.listening_address,
        default=_USUAL_ADDRESS,
        metavar="ADDRESS:PORT",
        help="any address but loopback needs --certificate",
    )
    parser.option("--certificate", type=Path, metavar="FILE", help="serve TLS with this PEM file")
    parser.option("--key", type=Path, metavar="FILE", help="its key, if that is in another file")
    parser.shared("--secret", help="keep the secret here, so that it lasts (default: a new one)")
    parser.flag("--upstream", help="run the agent of FastClick's metron branch, behind this one")


def run_agent(options: Namespace) -> None:
    from ..agent import service  # its libraries would slow the other commands down

    service.serve(options)


def print_request(options: Namespace) -> None:
    cpus = (options.cpus, deployment.max_cpus_of(options))
    config = request.body(options.chain, options.routes, dict(options.set or []))
    posted = request.chain_request(options.id, config, options.nic, cpus, options.method)
    print(json.dumps(posted, indent=1))


def print_rules(options: Namespace) -> None:
    if options.file and options.routes:
        raise InputError("FILE and --routes are the same option: give one routes file")
    queues = range(options.queues)
    rules = request.rules(options.file or options.routes, queues, options.trace, options.max_rules)
    if options.json:
        print(json.dumps(request.rules_request(options.id, options.nic, rules, queues), indent=1))
    else:
        print("\n".join(rule["content"] for rule in rules))
    loads: Counter[int] = Counter()
    for rule in rules:
        loads[rule["queue"]] += rule["packets"] if options.trace else 1
    busiest = max(loads.values()) / max(loads.total(), 1)
    priorities = len({rule["priority"] for rule in rules})
    note(
        f"{len(rules):,} rules at {priorities} priorities; the busiest queue has "
        f"{busiest:.1%} of the {'routed packets' if options.trace else 'rules'}."
    )


def _show(statistics: Json) -> None:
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
    show(table, f"Routing: {statistics['offload']}" if arrived and statistics["offload"] else "")


def _list(agent: Agent, *, as_json: bool) -> None:
    chains = [Deployed(agent, chain_id) for chain_id in agent.chains()]
    rows = [
        {
            "id": chain.id,
            "nic": chain.nic,
            "cpus": sum(chain.polling()) if (alive := chain.alive()) else 0,
            "max_cpus": chain.max_cpus,
            "state": "running" if alive else "ended",
        }
        for chain in chains
    ]
    if as_json or not rows:
        print(json.dumps({"format": 1, "chains": rows}) if as_json else "There is no chain.")
    else:
        show(Table("Chains", list(rows[0]), [list(map(str, row.values())) for row in rows]))


def _deploy_or_change(options: Namespace) -> None:
    agent = Agent(options.agent, options.timeout, options.secret)
    if (options.list or options.stats or options.scale or options.delete) and (
        options.set or options.routes
    ):
        raise InputError("--set and --routes apply only to a new chain: delete it and deploy again")
    if options.list:
        _list(agent, as_json=options.json)
        return
    changes = options.stats or options.scale or options.delete
    chain = Deployed(agent, options.id) if changes else deployment.deploy(agent, options)
    if options.delete:
        chain.delete()
        note(f"Deleted chain {options.id}.")
        return
    if options.scale:
        deployment.scale(chain, options)
    statistics = chain.statistics()
    if options.json:
        print(json.dumps({"format": 1} | statistics))
    else:
        _show(statistics)


def deploy(options: Namespace) -> None:
    try:
        _deploy_or_change(options)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise CommandError(
            f"the agent's answer makes no sense ({error!r}): check that it is a Metron agent"
        ) from None
