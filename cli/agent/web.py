"""The agent's HTTP server, which answers one request at a time, and none without the secret."""

import asyncio
import base64
import hmac
import logging
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from typing import NoReturn
from urllib.parse import unquote

from tornado import httpserver, web

from ..errors import CommandError
from .refusal import RefusalError

MAX_BODY_BYTES = 64 << 20  # a chain with a whole BGP table, or its rules, takes half of that
_HEADER_SECONDS = 10
_BODY_SECONDS = 60
_CHECK_SECONDS = 0.2

Answerer = Callable[[str, str, str], str]  # of a method, a path and a body


def _has_secret(authorization: str, secret: str) -> bool:
    """It is the password of basic authentication, with any user name."""
    scheme, _, encoded = authorization.partition(" ")
    with suppress(ValueError):
        password = base64.b64decode(encoded).partition(b":")[2]
        return scheme.lower() == "basic" and hmac.compare_digest(password, secret.encode())
    return False


@web.stream_request_body  # so that a stranger's body is not even read
class _Handler(web.RequestHandler):
    def initialize(self, answer: Answerer, secret: str) -> None:
        self._answer, self._secret, self._body = answer, secret, bytearray()

    def _send(self, status: HTTPStatus, text: str) -> None:
        self.set_status(status)
        kind = "application/json" if text.startswith("{") else "text/plain; charset=utf-8"
        self.set_header("Content-Type", kind)
        self.finish(text)

    def prepare(self) -> None:
        length = self.request.headers.get("Content-Length", "")
        if not _has_secret(self.request.headers.get("Authorization", ""), self._secret):
            self.set_header("WWW-Authenticate", 'Basic realm="nearslice"')
            self._send(HTTPStatus.UNAUTHORIZED, "give the agent's secret as the password")
        elif length.isdecimal() and float(length) > MAX_BODY_BYTES:
            cause = f"the body is over the limit of {MAX_BODY_BYTES >> 20} MiB: send it in parts"
            self._send(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, cause)

    def data_received(self, chunk: bytes) -> None:
        self._body += chunk

    def get(self) -> None:
        request, body = self.request, self._body.decode(errors="replace")
        try:
            self._send(
                HTTPStatus.OK, self._answer(str(request.method), unquote(request.path), body)
            )
        except RefusalError as refusal:
            self._send(refusal.http_status, str(refusal))
        except CommandError as error:
            self._send(HTTPStatus.INTERNAL_SERVER_ERROR, str(error))

    post = put = delete = get


def serve(
    listener: socket.socket,
    tls: ssl.SSLContext | None,
    secret: str,
    answer: Answerer,
    check: Callable[[], None],
) -> None:
    """Runs until it is interrupted, or until `check` raises."""

    async def run() -> NoReturn:
        paths = [(".*", _Handler, {"answer": answer, "secret": secret})]
        server = httpserver.HTTPServer(
            web.Application(paths, log_function=lambda _: None),  # type: ignore[arg-type]
            ssl_options=tls,
            max_body_size=MAX_BODY_BYTES,
            idle_connection_timeout=_HEADER_SECONDS,
            body_timeout=_BODY_SECONDS,
        )
        server.add_socket(listener)
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            check()

    logging.getLogger("tornado.general").disabled = True  # strangers could fill the log
    logging.getLogger("asyncio").disabled = True  # it takes Ctrl-C in a request for a fault
    listener.setblocking(False)
    asyncio.run(run())
