"""A run under Metron: LoadGen in a process of its own, against a chain that is deployed."""

import re
from collections import Counter

from .. import Json, installation, limits, machine
from ..errors import CommandError, InputError
from ..hosts import engines
from ..hosts.chains import ROUTER
from ..hosts.replay import Replay
from . import request
from .agent import Agent
from .deployed import Deployed

TIMEOUT_SECONDS = 30


class Driver:
    def __init__(self, agent: Agent, chain_id: str, device: str) -> None:
        if not installation.click():
            raise InputError("--agent needs LoadGen in FastClick: install it and build again")
        self._device = device
        self._chain = Deployed(agent, chain_id)
        self._chain.headers()
        self.chain = ROUTER if self._chain.has_router else "forward"
        self.chain_name = chain_id if request.is_from_chain_file(self._chain.config) else self.chain
        self.placement: str = self._pools()["requested"]
        self._queues = re.findall(r"queue (\d+) thread \d+ cpu (\d+)", self._director("queues"))

    def _director(self, handler: str) -> str:
        if text := self._chain.agent.handler("director", handler):
            return text
        raise CommandError(
            f"{self._chain.agent.name} has no CacheDirector named director: start it with "
            "`nearslice metron agent`"
        )

    def _pools(self) -> Json:
        pools: Json = limits.parse_json(self._director("summary"))
        return pools

    def cpus(self) -> list[int]:
        """The generator's CPU, if possible none of the chain's, and then the chain's first."""
        own = [int(cpu) for queue, cpu in self._queues if int(queue) in self._chain.queues]
        others = [cpu for cpu in machine.usable_cpus() if cpu != own[0]]
        return [*([cpu for cpu in others if cpu not in own] or others)[-1:], own[0]]

    def settings(self) -> Json:
        return {
            "chain_id": self._chain.id,
            "device": self._device,
            "cores": sum(self._chain.polling()),
        }

    def run(self, replay: Replay) -> Json:
        """The chain outlives a run, so its counts are differences."""
        # Over memif, a look at the link while it is down makes the chain forget the last peer.
        self._chain.read("slaveFD0C0.carrier")
        headers, dropped = self._chain.headers(), self._chain.dropped()
        try:
            record = engines.record_on_device(replay, self._device, len(self._queues))
        except CommandError:
            self._chain.check_running()  # the generator would blame the cable
            raise
        after = self._chain.headers()
        seen, placed = (after[name] - headers[name] for name in ("headers", "placed"))
        if seen == 0:
            raise CommandError(
                f"no packet reached chain {self._chain.id}: check that --device is the other end "
                "of the agent's port"
            )
        return engines.as_run(
            record
            | {
                "pools": self._pools(),
                "headers": {"placed_fraction": placed / seen, "stale": 0},
                "map_after": None,
                "dropped": dict(Counter(record["dropped"]) + (self._chain.dropped() - dropped)),
                "offload": self._chain.statistics()["offload"],
            }
        )
