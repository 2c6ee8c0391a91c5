"""A chain that an agent runs. Every change is checked by its effect."""

import json
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from .. import Json, limits
from ..errors import CommandError, InputError
from ..hosts import drops
from ..terminal import warn
from . import request
from .agent import Agent, RefusedError

_POLL_SECONDS = 0.1


class Deployed:
    def __init__(self, agent: Agent, chain_id: str) -> None:
        self.agent = agent
        self.id = chain_id
        described = agent.chain(chain_id)
        self.config: str = described["config"]
        self.nic: str = described["nics"][0]
        self.max_cpus: int = described["maxCpus"]
        self.by_rules = described["rxFilter"]["method"].lower() == "flow"
        self.queues = [int(tag) for tag in described["rxFilter"]["values"][self.nic]]
        self.has_router = request.has_router(self.config)

    def check_running(self) -> None:
        """Our own agent knows why a chain has ended."""
        if failure := self.agent.chain(self.id).get("failure"):
            raise CommandError(failure)

    def read(self, handler: str) -> str:
        if value := self.agent.in_chain(self.id, handler):
            return value
        self.check_running()
        if self.alive():
            raise CommandError(f"chain {self.id} has no {handler}: deploy it with this command")
        raise CommandError(f"chain {self.id} has ended: see the agent's log, and delete it")

    def _wait_for(self, holds: Callable[[], bool]) -> bool:
        deadline = time.monotonic() + self.agent.timeout
        while not holds():
            if time.monotonic() > deadline:
                return False
            time.sleep(_POLL_SECONDS)
        return True

    def _by_core(self, handler: str) -> list[str]:
        return [self.read(f"slaveFD0C{core}.{handler}") for core in range(self.max_cpus)]

    def polling(self) -> list[bool]:
        return [value == "true" for value in self._by_core("active")]

    def received(self) -> list[int]:
        return [int(value) for value in self._by_core("count")]

    def alive(self) -> bool:
        return bool(self.agent.in_chain(self.id, "slaveFD0C0.active"))

    def dropped(self) -> Counter[str]:
        handlers = request.counters_in(self.config)
        own = drops.total(handlers, {name: self.read(f"slave/{name}") for name in handlers})
        # The upstream agent's devices have neither of these handlers.
        devices: dict[str, str | None] = {"slaveTD0.dropped": "tx_queue_full"}
        devices |= {f"slaveFD0C{core}.drop_reasons": None for core in range(self.max_cpus)}
        values = {name: self.agent.in_chain(self.id, name) for name in devices}
        return own + drops.total(devices, values)

    def headers(self) -> Json:
        summary: Json = limits.parse_json(self.read("slave/check.summary"))
        return summary

    def statistics(self) -> Json:
        """From the chain's own elements: the upstream agent counts no sent packet."""
        return {
            "id": self.id,
            "cpus": sum(self.polling()),
            "max_cpus": self.max_cpus,
            "received": self.received(),
            "forwarded": int(self.read("slave/forwarded.count")),
            "dropped": dict(self.dropped()),
            "placed_fraction": self.headers()["placed_fraction"],
            "rules": len(self._rule_ids()),
            "offload": self.read("slave/chain/route.offload") if self.has_router else None,
        }

    def wait_until_forwarding(self) -> None:
        """A chain to which no packet has come need only poll."""
        if not self._wait_for(self.alive) or not self.polling()[0]:
            raise CommandError(
                f"chain {self.id} was accepted and does not poll: see the agent's log"
            )
        time.sleep(_POLL_SECONDS)

        def forwarded() -> int:
            return int(self.read("slave/forwarded.count"))

        if any(self.received()) and not self._wait_for(lambda: bool(forwarded() or self.dropped())):
            raise CommandError(
                f"chain {self.id} receives and does not forward: see the agent's log"
            )

    def _rules_in_nic(self) -> int:
        return int(self.agent.handler(self.nic, "rules_count") or 0)

    def _rule_ids(self) -> list[int]:
        listed = (self.agent.handler(self.nic, "rules_ids_global") or "") if self.by_rules else ""
        ids = (int(word) for word in listed.split() if word.isdecimal())
        return [number for number in ids if number >= request.FIRST_RULE_ID]

    def remove_rules(self) -> None:
        if ids := self._rule_ids():
            self.agent.post("rules_delete", ",".join(map(str, ids)))
            if self._rule_ids():
                raise CommandError(
                    f"{self.agent.name} would not delete the rules of chain {self.id}: restart it, "
                    "with NODISCOVERY true and no DISCOVER_IP"
                )

    def make_rules(self, cpus: int, trace: list[Path] | None, max_rules: int) -> list[Json]:
        return (
            request.rules_for(self.config, self.queues[:cpus], trace, max_rules)
            if self.by_rules
            else []
        )

    def install_rules(self, rules: list[Json]) -> int:
        """Returns how many the NIC took. Only all of them stay: a part would misroute."""
        before = self._rules_in_nic()
        posted = request.rules_request(self.id, self.nic, rules, self.queues)
        try:
            self.agent.post("rules", json.dumps(posted))
        except RefusedError as refusal:  # the upstream agent gives no cause, so the count decides
            warn(str(refusal))
        taken = self._rules_in_nic() - before
        if taken != len(rules):
            self.remove_rules()
            if self._rules_in_nic() != before:
                raise CommandError(
                    f"NIC {self.nic} took {taken:,} of {len(rules):,} rules, and the agent cannot "
                    "take them back: restart it, and deploy with fewer routes or --no-offload"
                )
        return taken

    def _ask_for(self, cpus: int) -> None:
        self.agent.post("service_chains_put", f"{self.id}\n{json.dumps({'cpus': [*range(cpus)]})}")
        if self.polling() != [core < cpus for core in range(self.max_cpus)]:
            raise CommandError(
                f"chain {self.id} has {sum(self.polling())} cores polling, not {cpus}: see the "
                "agent's log"
            )

    def check_cpus(self, cpus: int) -> None:
        if cpus > self.max_cpus:
            raise InputError(
                f"chain {self.id} has at most {self.max_cpus} cores: delete it, and deploy it "
                "with a higher --max-cpus"
            )

    def scale(self, cpus: int) -> None:
        before = sum(self.polling())
        self._ask_for(cpus)
        self.agent.chains()  # which makes the upstream agent spread RSS over just the active cores
        if cpus >= before:
            return
        time.sleep(_POLL_SECONDS)
        counts = self.received()[cpus:]
        time.sleep(_POLL_SECONDS)
        if self.received()[cpus:] != counts:
            self._ask_for(before)
            raise CommandError(
                f"{self.agent.name} claims to have stopped cores that still receive, so chain "
                f"{self.id} keeps {before}: deploy it again, or patch the agent from patches/"
            )

    def delete(self) -> None:
        self.remove_rules()
        self.agent.post("service_chains_delete", self.id)
        if self.id in self.agent.chains():
            raise CommandError(
                f"{self.agent.name} still has chain {self.id}: it deletes only with a controller, "
                "or with NODISCOVERY true and no DISCOVER_IP"
            )
