"""Runs a Click configuration on the devices named, and reads its handlers at the end."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import installation
from .errors import CommandError
from .process import run_child

_PCI_ADDRESS = re.compile(r"([0-9a-f]{4}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]", re.IGNORECASE)


def quoted(text: object) -> str:
    """As one argument in a configuration, whatever it contains."""
    return '"' + re.sub(r'([\\"$])', r"\\\1", str(text)) + '"'


def element_classes(click: Path) -> set[str]:
    return set(
        run_child([click, "--quit", "--handler=classes", "--expression="], 60).stdout.split()
    )


@dataclass(frozen=True)
class Launch:
    configuration: Path
    cpus: Sequence[int]  # by Click thread
    devices: Sequence[str]
    parameters: Mapping[str, object]
    mebibytes: int
    environment: Mapping[str, str] | None = None

    def _device_options(self) -> list[str]:
        if self.devices and all(_PCI_ADDRESS.match(device) for device in self.devices):
            return ["--in-memory", *(f"--allow={device}" for device in self.devices)]
        virtual = (f"--vdev={device}" for device in self.devices)
        return ["--no-huge", "--no-pci", "--no-shconf", f"-m{self.mebibytes}", *virtual]

    def run(self, handlers: Sequence[str], timeout: float) -> dict[str, str]:
        """Returns the value of each of two or more `handlers` once the router has stopped."""
        lcores = ",".join(f"{thread}@{cpu}" for thread, cpu in enumerate(self.cpus))
        command: list[object] = [installation.click(), "--dpdk", f"--lcores={lcores}"]
        command += ["--no-telemetry", "--log-level=error", *self._device_options(), "--"]
        command += ["-f", self.configuration, *(f"{k}={v}" for k, v in self.parameters.items())]
        command += [f"--handler={handler}" for handler in handlers]
        done = run_child(command, timeout, self.environment)

        # An element that fails while the router is taken down cannot change Click's status.
        if done.returncode != 0 or "cannot write" in done.stderr:
            raise CommandError(f"FastClick failed on {self.configuration}:\n{done.stderr.strip()}")
        values = dict(re.findall(r"^(\S+):\n(.*)$", done.stdout, re.MULTILINE))
        return {handler: values[handler] for handler in handlers}
