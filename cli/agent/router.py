"""A Click process that runs until it is stopped, and is driven through its control socket."""

import re
import signal
import socket
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

from .. import process
from .refusal import RefusalError

_PATIENCE_SECONDS = 25  # other requests wait meanwhile, and their clients give up after 30
_STOP_SECONDS = 10
_LOG_PART_BYTES = 2000
_HANDLER = re.compile(r"[\w@/.-]+", re.ASCII)
_ROUTINE_LINES = re.compile(r"^(Initializing DPDK|Found DPDK primary pool .*)\n", re.MULTILINE)
_NO_SUCH_HANDLER = ("510", "511")


class Router:
    def __init__(
        self,
        name: str,
        command: Sequence[object],
        text: str,
        stem: Path,
        start_seconds: float = _PATIENCE_SECONDS,
    ) -> None:
        """`command` ends where Click's own options start. Its files are named after `stem`."""
        self.name, self._log = name, stem.with_suffix(".log")
        configuration, path = stem.with_suffix(".click"), stem.with_suffix(".socket")
        configuration.write_text(text, errors="replace")
        path.unlink(missing_ok=True)
        with self._log.open("w") as log:
            words = [*command, f"--unix-socket={path}", "--file", configuration]
            self._process = process.start(words, log, process.click_environment(stem.parent))
        self._socket = socket.socket(socket.AF_UNIX)
        self._answers = self._socket.makefile("rb")
        try:
            self._connect(path, start_seconds)
        except BaseException:
            self.kill()
            raise

    @property
    def pid(self) -> int:
        return self._process.pid

    def _connect(self, path: Path, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._process.poll() is None and time.monotonic() < deadline:
            if self._socket.connect_ex(str(path)) == 0:
                self._socket.settimeout(max(deadline - time.monotonic(), 1))
                with suppress(OSError):
                    if self._answers.readline():  # Click greets once the router runs
                        self._socket.settimeout(_PATIENCE_SECONDS)
                        return
                break
            time.sleep(0.01)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        when = f" within {seconds} s" if self._process.poll() is None else ""
        cause = f"{self.name} did not start{when}. FastClick says:\n{self.said()}"
        raise RefusalError(HTTPStatus.UNPROCESSABLE_ENTITY, cause)

    def said(self) -> str:
        """The start of what it has printed, which has the first error, and the end."""
        with self._log.open("rb") as log:
            text = log.read(_LOG_PART_BYTES)
            if (last := self._log.stat().st_size - _LOG_PART_BYTES) > log.tell():
                text += b"\n[...]\n"
                log.seek(last)
            text += log.read()
        return _ROUTINE_LINES.sub("", text.decode(errors="replace")).strip()

    def failure(self) -> str | None:
        """How it has ended, if it has."""
        if (status := self._process.poll()) is None:
            return None
        how = (
            f"by a signal ({signal.strsignal(-status)})" if status < 0 else f"with status {status}"
        )
        return f"{self.name} has ended {how}. {self.said()}".strip()

    def _ask(self, verb: str, handler: str, data: str) -> str:
        if not _HANDLER.fullmatch(handler):
            raise RefusalError(HTTPStatus.NOT_FOUND, f"{handler!r} is not the name of a handler")
        sent = data.encode(errors="replace")
        try:
            self._socket.sendall(f"{verb}DATA {handler} {len(sent)}\r\n".encode() + sent)
            lines = [self._answers.readline().decode(errors="replace")]
            while lines[-1][3] == "-":
                lines.append(self._answers.readline().decode(errors="replace"))
            if (code := lines[-1][:3]).startswith("2"):
                size = int(self._answers.readline().split()[1]) if verb == "READ" else 0
                return self._answers.read(size).decode(errors="replace")
        except (OSError, IndexError):
            self.kill()  # its next answer could not be told from this one
            raise RefusalError(HTTPStatus.GONE, f"{self.name} has stopped answering") from None
        is_absent = code in _NO_SUCH_HANDLER
        status = HTTPStatus.NOT_FOUND if is_absent else HTTPStatus.UNPROCESSABLE_ENTITY
        raise RefusalError(status, " ".join(line[4:].strip() for line in lines[1:] or lines))

    def read(self, handler: str) -> str:
        return self._ask("READ", handler, "")

    def write(self, handler: str, *words: object) -> None:
        self._ask("WRITE", handler, " ".join(map(str, words)))

    def stop(self) -> bool:
        """Returns whether it ended in good order, and so gave back what it held."""
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_STOP_SECONDS)
        self.kill()
        return self._process.returncode == 0

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._answers.close()
        self._socket.close()
