"""Deploys and scales a chain, so that a failure leaves the agent as it was."""

import json
from argparse import Namespace

from .. import Json
from ..errors import CommandError, InputError
from ..terminal import note, warn
from . import request
from .agent import Agent
from .deployed import Deployed


def max_cpus_of(options: Namespace) -> int:
    max_cpus: int = options.max_cpus or options.cpus
    if max_cpus < options.cpus:
        raise InputError(f"--cpus {options.cpus} is above --max-cpus {max_cpus}: raise that")
    return max_cpus


def _free_nic(agent: Agent, options: Namespace, max_cpus: int) -> Json:
    """Checks all that can be known before anything is posted."""
    nics = {nic["name"]: nic for nic in agent.get("server_resources", "nics")}
    name = options.nic or next(iter(nics), "")
    if name not in nics:
        raise InputError(f"{agent.name} has no NIC {name!r}: it has {', '.join(nics) or 'none'}")
    chains = {name: chain for name, chain in agent.chains().items() if not chain.get("failure")}
    for chain_id, chain in chains.items():
        if chain_id == options.id or name in chain["nics"]:
            raise InputError(
                f"{agent.name} has chain {chain_id} on {', '.join(chain['nics'])} already: delete "
                "it, or give another --id and --nic"
            )
    cores = len(agent.get("server_resources", "cpus"))
    queues = agent.handler(name, "nb_rx_queues") or ""
    cores = min(cores, int(queues)) if queues.strip().isdecimal() else cores
    free = cores - sum(chain["maxCpus"] for chain in chains.values())
    if max_cpus > free:
        raise InputError(
            f"the chain needs {max_cpus} cores, and {agent.name} has {free} free with a queue "
            "each: ask for fewer, or start it with more --cpus"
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
        warn(f"chain {chain_id} may be left, as {error}")


def deploy(agent: Agent, options: Namespace) -> Deployed:
    max_cpus = max_cpus_of(options)
    config = request.body(options.chain, options.routes, dict(options.set or []))
    nic = _free_nic(agent, options, max_cpus)
    method = nic["rxFilter"][0].lower()
    wants_rules = method == "flow" and not options.no_offload
    offloads = wants_rules and "mlx5" in nic.get("driver", "")
    if offloads:  # so that too many rules or a bad trace leave nothing to undo
        request.rules_for(config, [0], options.trace, options.max_rules)

    try:
        # The upstream agent starts one core, whatever it is asked, until it is told to scale.
        posted = request.chain_request(options.id, config, nic["name"], (1, max_cpus), method)
        agent.post("service_chains", json.dumps(posted))
        if options.id not in agent.chains():
            raise CommandError(
                f"{agent.name} refused chain {options.id}: its log has the cause; check any --set, "
                "and that its CLICKPATH has the package built for it"
            )
        chain = Deployed(agent, options.id)
        chain.wait_until_forwarding()
        chain.scale(options.cpus)
        if offloads:
            _offload(chain, chain.make_rules(options.cpus, options.trace, options.max_rules))
    except BaseException:
        _undo(agent, options.id)
        raise
    if wants_rules and not offloads and chain.has_router:
        note(
            f"Only mlx5 marks packets by prefix, and NIC {nic['name']} is another. So the chain "
            "fell back to looking routes up, and the device chooses the queues."
        )
    return chain


def scale(chain: Deployed, options: Namespace) -> None:
    chain.check_cpus(options.scale)
    had_rules = chain.statistics()["rules"] > 0
    rules = chain.make_rules(options.scale, options.trace, options.max_rules) if had_rules else []
    chain.remove_rules()  # some lead to cores that are about to stop
    try:
        chain.scale(options.scale)
    except CommandError:
        if had_rules:
            _offload(
                chain, chain.make_rules(sum(chain.polling()), options.trace, options.max_rules)
            )
        raise
    _offload(chain, rules)
