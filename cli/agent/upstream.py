"""Metron's own agent, confined to a network namespace with only loopback, behind our server."""

import ctypes
import http.client
import os
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote

from .. import installation
from ..errors import CommandError, InputError
from ..hosts import fastclick
from . import huge_pages
from .primary import Settings, start_primary
from .refusal import RefusalError

_PORT = 8080  # in its own namespace
_ANSWER_SECONDS = 60

# It would leave its chains running, but they end with the first process of their namespace.
_NAMESPACES = ("--net", "--pid", "--fork", "--kill-child")
_SET_UP = 'ip link set lo up; mkdir -p /run/dpdk; mount -t tmpfs none /run/dpdk; exec "$@"'


class Upstream:
    def __init__(self, settings: Settings) -> None:
        click, package = installation.upstream_agent()
        if not click:
            raise InputError(
                "no upstream agent was found when nearslice was built: leave --upstream out, or "
                "build with --with-metron=PREFIX"
            )
        device, *others = settings.devices
        if others:
            raise InputError("the upstream agent is set up for one device: give one --device")
        if list(settings.cpus) != list(range(len(settings.cpus))):
            raise InputError("the upstream agent runs its core n on CPU n: give --cpus like 0-3")
        on_a_bus = fastclick.is_pci_address(device)
        shared = [f"-w{device}" if on_a_bus else "--no-pci", f"--huge-dir={settings.pages}"]
        lcores = ",".join(f"{core}@{cpu}" for core, cpu in enumerate(settings.cpus))
        command = huge_pages.mounting(settings.pages, len(settings.cpus), *_NAMESPACES)
        command += ["sh", "-ec", _SET_UP, "sh"]
        command += ["env", f"CLICKPATH={package.parent}:", click, "--dpdk", f"--lcores={lcores}"]
        command += [*shared, *[f"--vdev={device}"] * (not on_a_bus), "--"]
        parameters = {"EAL1": shared[0], "EAL2": shared[1], "PROFILE": settings.profile}
        command += [f"{name}={fastclick.quoted(value)}" for name, value in parameters.items()]
        command += [f"QUEUES={len(settings.cpus)}", f"HTTP_PORT={_PORT}"]
        command += [f"PLACEMENT={fastclick.quoted(settings.placement)}"]
        text = fastclick.library("metron/agent.click")
        self.router = start_primary("the upstream agent", command, text, settings)
        self._inside = ThreadPoolExecutor(1, initializer=self._enter)

    def _enter(self) -> None:
        """Moves the calling thread, and so the sockets that it makes, to the agent's namespace."""
        with Path(f"/proc/{self.router.pid}/ns/net").open() as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0) != 0:
                raise CommandError(f"cannot reach the agent: {os.strerror(ctypes.get_errno())}")

    @staticmethod
    def _relay(method: str, path: str, body: str) -> str:
        connection = http.client.HTTPConnection("127.0.0.1", _PORT, timeout=_ANSWER_SECONDS)
        try:
            connection.request(method, quote(path), body.encode() or None)
            response = connection.getresponse()
            text = response.read().decode(errors="replace")
        except (OSError, http.client.HTTPException) as error:
            cause = f"the upstream agent gave no answer: {error}"
            raise RefusalError(HTTPStatus.BAD_GATEWAY, cause) from None
        finally:
            connection.close()
        if response.status != HTTPStatus.OK:
            raise RefusalError(HTTPStatus(response.status), text)
        return text

    def answer(self, method: str, path: str, body: str) -> str:
        return self._inside.submit(self._relay, method, path, body).result()

    def check(self) -> None:
        if failure := self.router.failure():
            raise CommandError(failure)

    def close(self) -> None:
        self._inside.shutdown()
        self.router.kill()
