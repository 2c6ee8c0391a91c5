"""Child processes that never outlive us and leave no files behind."""

import ctypes
import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from . import Json, installation, native
from .errors import CommandError, CrashError, InputError
from .terminal import note

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


def _die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def click_environment(runtime: Path | str) -> dict[str, str]:
    """DPDK makes a folder in `runtime` for its sockets, even when it is told to open none."""
    return {"RUNTIME_DIRECTORY": str(runtime), "CLICKPATH": f"{installation.PACKAGE.parent}:"}


def start(
    command: Sequence[object],
    errors: IO[str] | int,
    environment: Mapping[str, str],
    output: int | None = None,
) -> subprocess.Popen[str]:
    """Starts a program that dies with us. By default its output goes with its errors."""
    return subprocess.Popen(
        [str(argument) for argument in command],
        stdin=subprocess.DEVNULL,
        stdout=output or errors,
        stderr=errors,
        text=True,
        errors="replace",
        env={**os.environ, **environment},
        start_new_session=True,  # Ctrl-C reaches only us, and we decide what ends
        preexec_fn=_die_with_parent,  # noqa: PLW1509 (no threads of ours exist)
    )


def run_child(
    command: Sequence[object], timeout: float | None, environment: Mapping[str, str] = {}
) -> subprocess.CompletedProcess[str]:
    """Runs a program to its end. An interruption or a time-out kills it."""
    arguments = [str(argument) for argument in command]
    name = Path(arguments[0]).name
    with (
        tempfile.TemporaryDirectory(prefix="nearslice-") as runtime,
        start(command, subprocess.PIPE, {**click_environment(runtime), **environment}) as child,
    ):
        try:
            output, errors = child.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise CommandError(
                f"{name} did not finish in {timeout:.0f} s: check that its cores are free"
            ) from None
        finally:
            child.kill()
            child.wait()
    if child.returncode < 0:
        cause = signal.strsignal(-child.returncode)
        raise CrashError(f"{name} was ended by a signal ({cause}). {errors.strip()}".strip())
    return subprocess.CompletedProcess(arguments, child.returncode, output, errors)


@contextmanager
def background(command: Sequence[str], name: str, environment: Mapping[str, str]) -> Iterator[None]:
    """Keeps a program running, with any children, and fails if it has ended by itself."""
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        start(command, log, environment) as child,
    ):
        try:
            yield
            if child.poll() is not None:
                log.seek(0)
                raise CommandError(f"{name} ended early: check its command. {log.read()[-500:]}")
        finally:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(child.pid, signal.SIGTERM)
                child.wait(5)
            child.kill()


def _output(
    command: Sequence[object], timeout: float | None = None, environment: Mapping[str, str] = {}
) -> str:
    """Runs one of our own programs, whose warnings and errors become ours."""
    done = run_child(command, timeout, environment)
    if done.returncode != 0:
        message = done.stderr.strip().rpartition("nearslice: ")[2]
        raise (InputError if done.returncode == InputError.status else CommandError)(message)
    for line in done.stderr.splitlines():
        if line.startswith("nearslice: warning: "):
            note(line)
    return done.stdout


def nearslice(*words: object) -> str:
    """Returns the output of another of our commands, given as a user would type it."""
    return _output([installation.COMMAND, *words])


def native_text(command: str, arguments: Json, timeout: float | None = None) -> str:
    return _output([installation.NATIVE, command, *native.words(arguments)], timeout)


def native_json(command: str, arguments: Json, timeout: float | None = None) -> Json:
    return dict(json.loads(native_text(command, arguments, timeout)))


def timing_loop(name: str, environment: Mapping[str, str] = {}, **arguments: object) -> Json:
    """Runs one of the loops in experiments/timing, and returns what it measured."""
    command = [installation.TIMING, name, *native.words(arguments)]
    return dict(json.loads(_output(command, environment=environment)))
