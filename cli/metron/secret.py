"""The secret that every request to an agent needs, in a file that only its owner can read."""

import ipaddress
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import InputError

_MIN_LENGTH = 16


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def usual_file(port: int) -> Path:
    """Where an agent on this machine keeps its secret while it runs."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return Path(state, "nearslice", f"agent-{port}.secret")


def read(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        if os.fstat(file.fileno()).st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            raise InputError(f"others can use the secret in {path}: run `chmod 600 {path}`")
        secret = file.read(1000).strip()
    if len(secret) < _MIN_LENGTH or not secret.isprintable():
        raise InputError(f"{path} is no secret: give one line of {_MIN_LENGTH} characters or more")
    return secret


def _create(path: Path, secret: str) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        print(secret, file=file)


def choose(lasting_file: Path | None) -> str:
    """That of the user's file, which is made if need be, or else a new one."""
    fresh = secrets.token_urlsafe(32)
    if not lasting_file:
        return fresh
    with suppress(FileExistsError):
        _create(lasting_file, fresh)
    return read(lasting_file)


@contextmanager
def published(secret: str, port: int) -> Iterator[Path]:
    """The caller listens on `port`, so any file that is there was left by an agent that died."""
    path = usual_file(port)
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    _create(path, secret)
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)
