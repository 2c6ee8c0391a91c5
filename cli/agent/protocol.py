"""Metron's REST paths, as its own agent and ONOS's server driver use them."""

import json
import re
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from ipaddress import ip_address
from typing import Any

from .. import Json, limits
from . import reports
from .chain import Request, Rule
from .refusal import RefusalError, field
from .supervisor import Supervisor

Answer = Json | str | None  # None is success


def _parse(body: str) -> Any:
    try:
        return limits.parse_json(body)
    except ValueError as error:
        raise RefusalError(HTTPStatus.BAD_REQUEST, f"the body is not JSON: {error}") from None


def _numbers(text: str) -> list[int]:
    if not re.fullmatch(r"\s*\d{1,20}(\s*,\s*\d{1,20})*\s*", text, re.ASCII):
        raise RefusalError(HTTPStatus.BAD_REQUEST, "give the rules' ids, with commas between them")
    return [int(word) for word in text.split(",")]


def _wanted_cores(entries: list[object]) -> list[int]:
    """An entry is a core, or an object whose one name counts from 1, and is negative to stop it."""
    try:
        cores = [int(*one) - 1 if isinstance(one, dict) else int(str(one)) for one in entries]
    except (TypeError, ValueError):
        raise RefusalError(HTTPStatus.BAD_REQUEST, "give cpus as a list of numbers") from None
    return [core for core in cores if core >= 0]


def _controller(posted: object) -> Json:
    address, port = field(posted, "ip", str), field(posted, "port", int)
    with suppress(ValueError):
        if 0 < port < 1 << 16:
            return {
                "ip": str(ip_address(address)),
                "port": port,
                "type": field(posted, "type", str),
            }
    raise RefusalError(HTTPStatus.BAD_REQUEST, "give a controller's IP address and its port")


class Protocol:
    def __init__(self, agent: Supervisor) -> None:
        self._agent = agent
        self._controllers: list[Json] = []
        self._connected = False
        nics = "|".join(agent.settings.nics)

        # The groups of a path are a function's first arguments. A POST's or PUT's body is its last.
        self._paths: dict[str, Callable[..., Answer]] = {
            "GET ": lambda: "a Metron agent",  # ONOS adds a device only if this answers
            "GET metron/server_resources": lambda: reports.resources(agent),
            "GET metron/server_stats": lambda: reports.server_statistics(agent),
            "GET metron/server_time": lambda: {"time": time.time_ns()},
            "GET metron/server_discovered": lambda: json.dumps(self._connected),
            "POST metron/server_(connect|disconnect)": self._connect,
            "GET metron/controllers": lambda: {"controllers": self._controllers},
            "POST metron/controllers": self._set_controllers,
            "POST metron/controllers_delete": self._remove_controller,
            "DELETE metron/controllers_delete/(.+)": self._remove_controller,
            "GET metron/nic_queues": lambda: reports.queues(agent),
            "POST metron/nic_ports": self._set_link,
            "GET metron/service_chains": self._chains,
            "GET metron/service_chains/(.+)": lambda one: agent.find(one).describe(),
            "POST metron/service_chains": self._deploy,
            "PUT metron/service_chains/(.+)": self._scale,
            "POST metron/service_chains_put": lambda body: self._scale(*body.partition("\n")[::2]),
            "DELETE metron/service_chains/(.+)": agent.delete,
            "POST metron/service_chains_delete": lambda body: agent.delete(body.strip()),
            "GET metron/service_chains_stats": self._all_statistics,
            "GET metron/service_chains_stats/(.+)": self._statistics,
            "GET metron/service_chains_proxy/([^/]+)/(.+)": self._read_in_chain,
            "GET metron/rules": lambda: {"rules": list(map(reports.rules, agent.running()))},
            "GET metron/rules/(.+)": lambda one: reports.rules(agent.find(one)),
            "GET metron/rules_table_stats": lambda: reports.rule_tables(agent),
            "POST metron/rules": self._add_rules,
            "DELETE metron/rules/(.+)": self._remove_rules,
            "POST metron/rules_delete": self._remove_rules,
            "POST metron/rules_flush": self._flush_rules,
            f"GET ({nics})/rules_count": lambda nic: str(len(reports.rule_numbers(agent, nic))),
            f"GET ({nics})/rules_ids_global": self._rule_ids,
            "GET (?!metron/)([^/]+)/([^/]+)": self._read_in_primary,
        }

    def answer(self, method: str, path: str, body: str) -> str:
        self._agent.check()
        for pattern, function in self._paths.items():
            if found := re.fullmatch(pattern, f"{method} {path.strip('/')}"):
                answer = function(*found.groups(), *[body] * (method in ("POST", "PUT")))
                if isinstance(answer, dict):
                    return json.dumps(answer)
                return "success" if answer is None else answer
        raise RefusalError(HTTPStatus.NOT_FOUND, f"the agent has no {method} {path}")

    def _connect(self, verb: str, _: str) -> None:
        self._connected = verb == "connect"

    def _set_controllers(self, body: str) -> None:
        posted = field(_parse(body), "controllers", list)
        self._controllers = list(map(_controller, posted))

    def _remove_controller(self, address: str) -> None:
        self._controllers = [one for one in self._controllers if one["ip"] != address.strip()]

    def _set_link(self, body: str) -> None:
        posted = _parse(body)
        state = field(posted, "portStatus", str)
        up = {"enable": "true", "disable": "false"}.get(state, state)
        self._agent.primary.router.write("ports.link", field(posted, "port", int), up)

    def _chains(self) -> Json:
        return {"serviceChains": [chain.describe() for chain in self._agent.chains.values()]}

    def _deploy(self, body: str) -> None:
        posted = field(_parse(body), "serviceChains", list)
        self._agent.deploy([Request.parse(one, self._agent.settings.nics) for one in posted])

    def _scale(self, chain_id: str, body: str) -> None:
        self._agent.find_running(chain_id).scale(_wanted_cores(field(_parse(body), "cpus", list)))

    def _statistics(self, chain_id: str) -> Json:
        return reports.chain_statistics(self._agent, self._agent.find_running(chain_id))

    def _all_statistics(self) -> Json:
        return {"serviceChains": [self._statistics(c.request.id) for c in self._agent.running()]}

    def _read_in_chain(self, chain_id: str, handler: str) -> str:
        return self._agent.find_running(chain_id).router.read(handler)

    def _read_in_primary(self, element: str, handler: str) -> str:
        return self._agent.primary.router.read(f"{element}.{handler}")

    def _add_rules(self, body: str) -> None:
        for posted in field(_parse(body), "rules", list):
            rules = {
                field(rule, "id", int): Rule(
                    field(nic, "name", str), field(cpu, "id", int), field(rule, "content", str)
                )
                for nic in field(posted, "nics", list)
                for cpu in field(nic, "cpus", list)
                for rule in field(cpu, "rules", list)
            }
            self._agent.find_running(field(posted, "id", str)).add_rules(rules)

    def _remove_rules(self, ids: str) -> None:
        """ONOS deletes in batches, so a rule that is already gone must not keep the others."""
        numbers, chains = _numbers(ids), self._agent.running()
        if all(chain.rules.keys().isdisjoint(numbers) for chain in chains):
            raise RefusalError(HTTPStatus.NOT_FOUND, f"there is no rule {numbers[0]}")
        for chain in chains:
            chain.remove_rules(numbers)

    def _flush_rules(self, _: str) -> None:
        for chain in self._agent.running():
            chain.remove_rules(list(chain.rules))

    def _rule_ids(self, nic: str) -> str:
        return " ".join(map(str, reports.rule_numbers(self._agent, nic)))
