"""Hands a command over to the native program, which takes its options as NAME=VALUE."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NoReturn

from . import installation, interruption


def as_text(value: object) -> str:
    """Writes a value as both the native programs and Click read it."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.9f}" if isinstance(value, float) else str(value)


def words(arguments: Mapping[str, object]) -> Iterator[str]:
    """A list repeats its name, and None is left out."""
    for name, value in arguments.items():
        for one in value if isinstance(value, list | tuple | range) else [value]:
            if one is not None:
                yield f"{name.replace('_', '-')}={as_text(one)}"


def become(command: str, arguments: Mapping[str, object]) -> NoReturn:
    """Replaces this process, leaving no trace of Python in its signals or its environment."""
    entries = (one.partition(b"=") for one in Path("/proc/self/environ").read_bytes().split(b"\0"))
    environment = {name: value for name, _, value in entries if name}
    interruption.restore_signals()
    program = str(installation.NATIVE)
    os.execve(program, [program, command, *words(arguments)], environment)
