"""The process that owns the ports and the placed pools."""

import json
import re
import socket
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from errno import ECONNREFUSED
from pathlib import Path

import jinja2

from .. import Json, installation, machine
from ..errors import InputError
from ..hosts import fastclick
from . import huge_pages
from .refusal import RefusalError
from .router import Router

_START_SECONDS = 300  # the first start on a machine measures its slices
_COUNTS = ("received", "received_bytes", "sent", "sent_bytes")


@dataclass(frozen=True)
class Settings:
    devices: Sequence[str]
    cpus: Sequence[int]  # for chains; core n of the agent is cpus[n], and polls each queue n
    placement: str
    profile: str
    folder: Path  # which only we can read

    @property
    def nics(self) -> list[str]:
        """Their names, in the order of DPDK's ports."""
        return [f"nic{port or ''}" for port in range(len(self.devices))]

    @property
    def pages(self) -> Path:
        return self.folder / "pages"

    def remove_dead_sockets(self) -> None:
        """A memif server leaves its socket behind, and does not start while one is there."""
        servers = (one for one in self.devices if re.search(r",role=(server|master)\b", one))
        for path in re.findall(r",socket=([^,\n]+)", "\n".join(servers)):
            # This is the wrong type for a live one, which would crash if a peer came and went.
            with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as probe:
                if Path(path).is_socket() and probe.connect_ex(path) == ECONNREFUSED:
                    Path(path).unlink()

    @property
    def own_cpu(self) -> int:
        """That of the primary process, which sleeps."""
        return min(machine.usable_cpus(), key=lambda cpu: cpu in self.cpus)


def render(template: str, **values: object) -> str:
    text = (installation.CONF / f"metron/{template}.click.j2").read_text()
    return jinja2.Template(text, trim_blocks=True, undefined=jinja2.StrictUndefined).render(values)


def start_primary(name: str, command: Sequence[object], text: str, settings: Settings) -> Router:
    settings.remove_dead_sockets()
    try:
        return Router(name, command, text, settings.folder / "primary", _START_SECONDS)
    except RefusalError as refusal:
        if "Unknown or invalid PORT" not in str(refusal):
            raise
        raise InputError(
            f"DPDK cannot use all of {', '.join(settings.devices)}: check the spelling, that a NIC "
            f"is bound to DPDK, and that no other process has it.\n{refusal}"
        ) from None


class Primary:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        queues = len(settings.devices) * len(settings.cpus)
        command = huge_pages.mounting(settings.pages, queues)
        command += self._click("primary", {0: settings.own_cpu})
        text = render(
            "primary",
            nics=settings.nics,
            cpus=settings.cpus,
            placement=fastclick.quoted(settings.placement),
            profile=fastclick.quoted(settings.profile),
        )
        self.router = start_primary("the primary process", command, text, settings)
        self._mbufs = self.free_mbufs()
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def _click(self, role: str, cpu_by_lcore: dict[int, int]) -> list[object]:
        devices = self._settings.devices
        on_a_bus = [f"--allow={one}" for one in devices if fastclick.is_pci_address(one)]
        virtual = [f"--vdev={one}" for one in devices if not fastclick.is_pci_address(one)]
        lcores = ",".join(f"{lcore}@{cpu}" for lcore, cpu in cpu_by_lcore.items())
        return [
            *(installation.click(), "--dpdk", f"--proc-type={role}", f"--lcores={lcores}"),
            *(f"--huge-dir={self._settings.pages}", "--no-telemetry", "--log-level=error"),
            *(on_a_bus or ["--no-pci"]),
            *(virtual if role == "primary" else []),
            "--",
        ]

    def start_secondary(self, name: str, cores: Sequence[int], text: str) -> Router:
        """No two processes share an lcore's number, as pools keep a cache for each."""
        lcores = {core + 1: self._settings.cpus[core] for core in cores}
        command = huge_pages.joining(self.router.pid) + self._click("secondary", lcores)
        return Router(name, command, text, self._settings.folder / f"core{cores[0]}")

    def ports(self) -> dict[str, Json]:
        described = json.loads(self.router.read("ports.ports"))
        ports = dict(zip(self._settings.nics, described, strict=True))
        for nic, port in ports.items():  # memif gives zeros while it has no peer
            self._counts[nic] |= Counter({name: port[name] for name in _COUNTS})
            port.update(self._counts[nic])
        return ports

    def free_mbufs(self) -> int:
        return int(self.router.read("director.available"))

    def is_short_of_mbufs(self) -> bool:
        """A chain that ends while its device is full takes some with it."""
        return self.free_mbufs() < self._mbufs * 3 // 4
