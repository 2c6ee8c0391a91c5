"""The client of a Metron agent. The upstream one answers failures with status 200."""

import base64
import http.client
import socket
import threading
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

from .. import Json, limits
from ..errors import CommandError, InputError
from . import secret

_MAX_BYTES = 128 << 20
_MAX_CAUSE = 3000
_CONNECTIONS: dict[str, type[http.client.HTTPConnection]] = {
    "http": http.client.HTTPConnection,
    "https": http.client.HTTPSConnection,
}


class RefusedError(CommandError):
    """The agent has said why it will not do something."""


class Agent:
    def __init__(self, address: str, timeout: float, secret_file: Path | None = None) -> None:
        try:
            parts = urlsplit(address if "//" in address else f"http://{address}")
            self._connection_type = _CONNECTIONS[parts.scheme]
            self._port = parts.port or self._connection_type.default_port
            if not parts.hostname or parts.path.strip("/"):
                raise ValueError
        except (KeyError, ValueError):
            raise InputError(
                f"{address!r} is no agent's address: give one like 127.0.0.1:8080"
            ) from None
        self._host = parts.hostname
        self.name = f"the agent at {parts.netloc}"
        self.timeout = timeout

        if secret.is_loopback(self._host):
            usual = secret.usual_file(self._port)
            secret_file = secret_file or (usual if usual.exists() else None)
        elif secret_file and parts.scheme != "https":
            raise InputError(f"the secret would travel in the clear: give https://{parts.netloc}")
        self._headers = {}
        if secret_file:
            credentials = base64.b64encode(f"nearslice:{secret.read(secret_file)}".encode())
            self._headers["Authorization"] = f"Basic {credentials.decode()}"

    def _exchange(self, method: str, path: str, body: str | None = None) -> str | None:
        """None if the agent has no such path, or the chain has ended."""
        connection = self._connection_type(self._host, self._port, timeout=self.timeout)
        try:
            connection.connect()
        except OSError as error:
            raise CommandError(
                f"cannot reach {self.name}: {error.strerror or error}; start it with "
                "`nearslice metron agent`"
            ) from None

        def cut(stream: socket.socket = connection.sock) -> None:
            with suppress(OSError):
                stream.shutdown(socket.SHUT_RDWR)

        deadline = threading.Timer(self.timeout, cut)  # an answer might trickle in for ever
        deadline.daemon = True  # Ctrl-C may come before it can be cancelled
        deadline.start()
        try:
            connection.request(method, path, body and body.encode(), self._headers)
            response = connection.getresponse()
            body_bytes = bytearray()
            while (response.length or 0) + len(body_bytes) <= _MAX_BYTES and (
                block := response.read(1 << 20)
            ):
                body_bytes += block
            if (response.length or 0) + len(body_bytes) > _MAX_BYTES:
                raise CommandError(
                    f"{self.name} answers {path} with over the limit of {_MAX_BYTES >> 20} MiB: "
                    "check that it is a Metron agent"
                )
            if response.length:
                raise http.client.IncompleteRead(b"")
        except (OSError, http.client.HTTPException):
            raise CommandError(
                f"{self.name} gave no whole answer to {method} {path} within {self.timeout:g} s: "
                "see its log, or raise --timeout"
            ) from None
        finally:
            deadline.cancel()
            deadline.join()
            connection.close()
        text = body_bytes.decode(errors="replace")
        if response.status == HTTPStatus.UNAUTHORIZED:
            raise InputError(
                f"{self.name} wants its secret: run this as the user who started it, or give the "
                "file as --secret"
            )
        if response.status == HTTPStatus.OK:
            return text
        if method == "GET":
            return None
        raise RefusedError(f"{self.name} refused: {text[:_MAX_CAUSE].strip() or response.reason}")

    def handler(self, element: str, name: str) -> str | None:
        """Of an element in the agent's own router."""
        return self._exchange("GET", f"/{element}/{name}")

    def get(self, path: str, field: str) -> list[Json]:
        """The list under `field` of a JSON answer."""
        with suppress(ValueError, KeyError, TypeError):
            entries = limits.parse_json(self.handler("metron", path) or "")[field]
            if isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries):
                return entries
        raise CommandError(
            f"{self.name} does not answer /metron/{path} as an agent does: check the address, "
            "and that its Metron element is named metron"
        )

    def post(self, path: str, body: str) -> None:
        """A claim of success is no proof, so the caller checks the effect."""
        self._exchange("POST", f"/metron/{path}", body)

    def in_chain(self, chain_id: str, handler: str) -> str:
        """A handler in a chain's process; empty if either is absent."""
        return (self.handler("metron", f"service_chains_proxy/{chain_id}/{handler}") or "").strip()

    def chains(self) -> dict[str, Json]:
        return {chain["id"]: chain for chain in self.get("service_chains", "serviceChains")}

    def chain(self, chain_id: str) -> Json:
        chains = self.chains()
        if chain_id not in chains:
            there = f"it has {', '.join(chains)}" if chains else "deploy one"
            raise InputError(f"{self.name} has no chain {chain_id!r}: {there}")
        return chains[chain_id]
