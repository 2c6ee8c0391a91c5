"""`nearslice metron agent`: starts the processes and the server, and ends them all."""

import socket
import ssl
import tempfile
from argparse import Namespace
from contextlib import ExitStack, closing
from pathlib import Path

from .. import machine, sysfs
from ..errors import CommandError, InputError
from ..hosts.fastclick import require_click
from ..metron import secret
from ..terminal import note
from . import web
from .primary import Settings
from .protocol import Protocol
from .supervisor import Supervisor
from .upstream import Upstream


def _tls(options: Namespace, host: str) -> ssl.SSLContext | None:
    if not options.certificate:
        if not secret.is_loopback(host) or options.key:
            raise InputError("other machines must reach the agent by TLS: give --certificate")
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(options.certificate, options.key, password="")
    except OSError as error:
        raise InputError(
            f"cannot use {options.certificate} for TLS ({error.strerror}): give a certificate and "
            "its unencrypted key, in PEM form"
        ) from None
    return context


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise CommandError(f"cannot listen: {error.strerror}; give another --listen") from None


def _cpus(options: Namespace) -> list[int]:
    wanted: list[int] = options.cpus or []
    usable, cores = machine.usable_cpus(), machine.cores()
    if len(set(wanted) & set(usable)) != len(wanted):
        raise InputError(f"--cpus needs CPUs out of {sysfs.as_list(usable)}, each of them once")
    return wanted or (usable if options.upstream else sysfs.isolated_cpus() or cores[1:] or cores)


def serve(options: Namespace) -> None:
    require_click("the Metron agent")
    host, port = options.listen
    tls, cpus, password = _tls(options, host), _cpus(options), secret.choose(options.secret)
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        port = listener.getsockname()[1]
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nearslice-")))
        settings = Settings(options.device, cpus, options.placement, options.profile or "", folder)
        stack.callback(settings.remove_dead_sockets)
        if options.upstream:
            upstream = stack.enter_context(closing(Upstream(settings)))
            router, answer, check = upstream.router, upstream.answer, upstream.check
        else:
            own = stack.enter_context(closing(Supervisor(settings)))
            router, answer, check = own.primary.router, Protocol(own).answer, own.check
        note(router.said())
        path = stack.enter_context(secret.published(password, port))
        address = f"{'https://' * bool(tls)}{f'[{host}]' if ':' in host else host}:{port}"
        print(f"Listening on {address}, with the secret in {path}", flush=True)
        web.serve(listener, tls, password, answer, check)
