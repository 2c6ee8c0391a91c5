"""A service chain: what was asked for, its process, its cores and its NIC rules."""

import re
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus

from .. import Json
from .primary import Primary, Settings, render
from .refusal import RefusalError, field

METHODS = ("flow", "rss")
_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_DRAIN_SECONDS = 0.02
_MIN_LOAD_SECONDS = 0.05
_RULES_IN_A_WRITE = 100


@dataclass(frozen=True)
class Request:
    id: str
    config: str
    nics: list[str]
    cpus: int
    max_cpus: int
    method: str

    @staticmethod
    def parse(posted: object, known_nics: Collection[str]) -> "Request":
        request = Request(
            field(posted, "id", str),
            field(posted, "config", str),
            [str(nic) for nic in field(posted, "nics", list)],
            field(posted, "cpus", int),
            field(posted, "maxCpus", int),
            field(field(posted, "rxFilter", dict), "method", str).lower(),
        )
        faults = {
            "give an id of up to 128 letters, digits, _, ., : and -": not _ID.fullmatch(request.id),
            "give configType click": field(posted, "configType", str).lower() != "click",
            "give autoScale false, and scale it yourself": field(posted, "autoScale", bool, False),
            "give cpus from 1 to maxCpus": not 1 <= request.cpus <= request.max_cpus,
            "give the rxFilter method flow or rss": request.method not in METHODS,
            f"give each of its NICs once, out of {', '.join(known_nics)}": (
                not 0 < len(set(request.nics) & set(known_nics)) == len(request.nics)
            ),
        }
        for remedy in (remedy for remedy, is_at_fault in faults.items() if is_at_fault):
            raise RefusalError(HTTPStatus.UNPROCESSABLE_ENTITY, f"cannot run that chain: {remedy}")
        return request


@dataclass(frozen=True)
class Rule:
    nic: str
    core: int  # among the chain's
    content: str


class Chain:
    """Its core n is the agent's `cores[n]`, and polls the queue of that number."""

    def __init__(
        self, request: Request, cores: list[int], settings: Settings, primary: Primary
    ) -> None:
        began_ns = time.monotonic_ns()
        self.request, self.cores, self._settings, self._primary = request, cores, settings, primary
        self._ports = {nic: settings.nics.index(nic) for nic in request.nics}
        self.text = render(
            "secondary", config=request.config, ports=self._ports.values(), queues=cores
        )
        self.rules: dict[int, Rule] = {}
        self.failure: str | None = None
        self.active_since: dict[int, float] = {}
        self.parse_ns = time.monotonic_ns() - began_ns
        self.router = primary.start_secondary(f"chain {request.id}", cores, self.text)
        try:
            self._readings, self._read_at = self._read_cycles(), time.monotonic()
            self._loads = [0.0] * len(cores)
            self.scale(range(request.cpus))
        except BaseException:
            self.router.kill()
            raise
        self.launch_ns = time.monotonic_ns() - began_ns - self.parse_ns
        self.scale_ns = 0

    def scale(self, wanted: Collection[int]) -> None:
        """Every queue is polled throughout, and a stopped core still serves the flows it owns."""
        if not wanted or not set(wanted) <= set(range(len(self.cores))):
            cause = f"give at least one of the chain's cores, from 0 to {len(self.cores) - 1}"
            raise RefusalError(HTTPStatus.UNPROCESSABLE_ENTITY, cause)
        began_ns, active = time.monotonic_ns(), sorted(set(wanted))
        queues = [self.cores[core] for core in active]
        others = [queue for queue in range(len(self._settings.cpus)) if queue not in queues]
        for nic, port in enumerate(self._ports.values()):
            self._primary.router.write("ports.rss", port, *queues)
            for core in [*active, *(self.active_since.keys() - active)]:
                poller = f"slaveFD{nic}C{core}"
                self.router.write(f"{poller}.other_queues", *others * (core == active[0]))
                self.router.write(f"{poller}.active", str(core in active).lower())
        self.active_since = {core: self.active_since.get(core, time.monotonic()) for core in active}
        self.scale_ns = time.monotonic_ns() - began_ns

    def _read_cycles(self) -> list[list[int]]:
        texts = (self.router.read(f"slaveFD0C{core}.load") for core in range(len(self.cores)))
        return [list(map(int, text.split())) for text in texts]

    def loads(self) -> list[float]:
        """Each core's share of time on packets, since this was last asked."""
        if time.monotonic() - self._read_at >= _MIN_LOAD_SECONDS:
            before, self._readings = self._readings, self._read_cycles()
            self._read_at = time.monotonic()
            self._loads = [
                min((busy - was_busy) / (now - then), 1)
                for (was_busy, then), (busy, now) in zip(before, self._readings, strict=True)
            ]
        return self._loads

    def send_drops(self, nic: str) -> int:
        return int(self.router.read(f"slaveTD{self.request.nics.index(nic)}.dropped"))

    def add_rules(self, rules: Mapping[int, Rule]) -> None:
        """Adds all of them or none. A rule whose number is in use replaces the old one."""
        if self.request.method != "flow":
            cause = f"chain {self.request.id} is dispatched by RSS: deploy it with the method flow"
            raise RefusalError(HTTPStatus.CONFLICT, cause)
        for number, rule in rules.items():
            if rule.nic not in self._ports or not 0 <= rule.core < len(self.cores):
                cause = f"rule {number} is for a NIC or core that the chain does not have"
                raise RefusalError(HTTPStatus.UNPROCESSABLE_ENTITY, cause)
        replaced = {number: self.rules[number] for number in rules if number in self.rules}
        self.remove_rules(replaced)
        try:
            self._install(rules)
        except RefusalError:
            self.remove_rules(rules)
            self._install(replaced)
            raise

    def _in_parts(self, rules: Mapping[int, Rule]) -> Iterator[tuple[int, dict[int, Rule]]]:
        """Each part is for one port, and small enough for one write to a ControlSocket."""
        for nic, port in self._ports.items():
            own = [(number, rule) for number, rule in rules.items() if rule.nic == nic]
            for first in range(0, len(own), _RULES_IN_A_WRITE):
                yield port, dict(own[first : first + _RULES_IN_A_WRITE])

    def _install(self, rules: Mapping[int, Rule]) -> None:
        for port, part in self._in_parts(rules):
            lines = (
                f"\n{number} {' '.join(rule.content.split())}" for number, rule in part.items()
            )
            self._primary.router.write("ports.add_rules", port, *lines)
            self.rules |= part

    def remove_rules(self, numbers: Collection[int]) -> None:
        """Those that it does not have are left out."""
        for port, part in self._in_parts({n: self.rules[n] for n in numbers if n in self.rules}):
            self._primary.router.write("ports.remove_rules", port, *part)
            for number in part:
                del self.rules[number]

    def end(self) -> bool:
        """Returns whether its process gave back what it held."""
        with suppress(RefusalError):  # it may have died
            for nic in range(len(self._ports)):
                for core in self.active_since:
                    self.router.write(f"slaveFD{nic}C{core}.active", "false")
            time.sleep(_DRAIN_SECONDS)
        self.active_since = {}
        in_good_order = self.router.stop()
        self.remove_rules(list(self.rules))
        return in_good_order

    def describe(self) -> Json:
        request = self.request
        tags = {nic: [str(queue) for queue in self.cores] for nic in request.nics}
        return {
            "id": request.id,
            "rxFilter": {"method": request.method, "values": tags},
            "configType": "click",
            "config": request.config,
            "expandedConfig": self.text,
            "cpus": list(range(request.max_cpus)),
            "maxCpus": request.max_cpus,
            "autoScale": False,
            "nics": request.nics,
            "status": int(self.failure is None),
            "failure": self.failure,
        }
