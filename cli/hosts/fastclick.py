"""Runs the configurations of conf/ in FastClick, and reads their handlers at the end."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .. import installation
from ..errors import CommandError
from ..native import as_text
from ..process import run_child

# The stock chain of `bench chain` is made of these, which FastClick builds only on request.
FLOW_ELEMENTS = ("FlowIPManager_CuckooPP", "FlowIPNAT", "FlowIPLoadBalancer")

# This environment zeroes new memory. FastClick's flow managers read an index that their
# constructors never set, and crash on some heaps.
ZEROED_HEAP = {"MALLOC_PERTURB_": "255"}

_PCI_ADDRESS = re.compile(r"([0-9a-f]{4}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]", re.IGNORECASE)


def is_pci_address(device: str) -> bool:
    return bool(_PCI_ADDRESS.match(device))


def quoted(text: object) -> str:
    """Makes one argument of a configuration from any text."""
    return '"' + re.sub(r'([\\"$])', r"\\\1", str(text)) + '"'


def as_argument(value: object) -> str:
    """Leaves plain words and numbers as they are, and quotes whatever could mean more to Click."""
    is_plain = isinstance(value, str) and re.fullmatch(r"([\w .:+%-]|/(?![/*]))*", value)
    return str(value) if is_plain else quoted(value)


def upper_case(settings: Mapping[str, object]) -> dict[str, object]:
    """Names settings as the files of conf/ name their parameters."""
    return {name.upper(): value for name, value in settings.items()}


def library(name: str) -> str:
    """The statement that loads a file of conf/."""
    return f"require(library {quoted(installation.CONF / name)});"


def source(path: Path) -> str:
    """A configuration without its comments, and with its libraries written into it."""
    text = re.sub(r"\s*//.*", "", path.read_text())
    return re.sub(r"require\(library (\S+)\);", lambda found: source(path.parent / found[1]), text)


def parameters_in(text: str) -> dict[str, str]:
    """The names and defaults of the parameters that a configuration defines."""
    definitions = "".join(re.findall(r"define\(.*?\);", text, re.DOTALL))
    return dict(re.findall(r"\$(\w+) ([^,)]+)", definitions))


def missing_flow_elements(click: Path) -> list[str]:
    classes = run_child([click, "--quit", "--handler=classes", "--expression="], 60).stdout.split()
    return [name for name in FLOW_ELEMENTS if name not in classes]


def require_click(what: str) -> Path:
    if not (click := installation.click()):
        raise CommandError(f"{what} runs in FastClick: install it and build nearslice again")
    return click


@dataclass(frozen=True)
class Router:
    statements: Sequence[str]  # usually from library()
    parameters: Mapping[str, object]  # by their names in Click; only a Path is quoted
    cpus: Sequence[int]  # by Click thread
    devices: Sequence[str] = ()
    mebibytes: int = 512
    environment: Mapping[str, str] = field(default_factory=dict)
    launcher: Sequence[object] = ()  # a command that runs the one behind it

    def _device_options(self) -> list[str]:
        if self.devices and all(map(is_pci_address, self.devices)):
            return ["--in-memory", *(f"--allow={device}" for device in self.devices)]
        virtual = (f"--vdev={device}" for device in self.devices)
        return ["--no-huge", "--no-pci", "--no-shconf", f"-m{self.mebibytes}", *virtual]

    def _click(self, arguments: Sequence[str], timeout: float) -> str:
        lcores = ",".join(f"{thread}@{cpu}" for thread, cpu in enumerate(self.cpus))
        command: list[object] = [*self.launcher, installation.click(), "--dpdk"]
        command += [f"--lcores={lcores}", "--no-telemetry", "--log-level=error"]
        command += [*self._device_options(), "--"]
        command += [
            f"{name}={quoted(value) if isinstance(value, Path) else as_text(value)}"
            for name, value in self.parameters.items()
            if value is not None
        ]
        with tempfile.TemporaryDirectory(prefix="nearslice-") as scratch:
            text = "\n".join(['require(package "nearslice");', *self.statements, ""])
            (path := Path(scratch, "router.click")).write_text(text, errors="surrogateescape")
            done = run_child([*command, "-f", path, *arguments], timeout, self.environment)

        # An element that fails while the router is taken down cannot change Click's status.
        if done.returncode != 0 or "cannot write" in done.stderr:
            said = done.stderr.replace("Initializing DPDK\n", "").strip()
            raise CommandError(f"FastClick says:\n{said}")
        return done.stdout

    def run(self, handlers: Sequence[str], timeout: float = 120) -> dict[str, str]:
        """Returns the value of each of `handlers` once the router has stopped."""
        # Click names the handlers only if there are several.
        output = self._click([f"--handler={name}" for name in ("version", *handlers)], timeout)
        values = dict(re.findall(r"^(\S+):\n(.*)$", output, re.MULTILINE))
        return {handler: values[handler] for handler in handlers}

    def inspect(self) -> tuple[str, dict[str, dict[str, str]]]:
        """Initialises the router and runs nothing. Returns its flat configuration, and each
        element's `class`, `ports` and `handlers`."""
        handlers = ("*.class", "*.ports", "*.handlers", "flatconfig")
        output = self._click(["--quit", *(f"--handler={name}" for name in handlers)], 120)
        listings, _, flat = output.partition("\nflatconfig:\n")
        elements: dict[str, dict[str, str]] = {}
        for name, handler, text in re.findall(
            r"^(\S+)\.(\w+):\n(.*?)$(?=\n\n|\n?\Z)", listings, re.M | re.S
        ):
            elements.setdefault(name, {})[handler] = text
        return flat, elements
