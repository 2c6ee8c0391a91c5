"""Runs the command that the user names, and turns each failure into one message and a status."""

import importlib
import os
import sys
from pathlib import Path

from . import installation
from .errors import CommandError, explain
from .interruption import interruptible
from .parser import Parser

_INTERRUPTED = 130
_COMMANDS = {
    path.stem.replace("_", "-"): f"{__package__}.commands.{path.stem}"
    for path in sorted(Path(__file__).with_name("commands").glob("[!_]*.py"))
}


def make_parser(wanted: str | None = None) -> Parser:
    """Loads only the `wanted` command if there is one of that name, and otherwise all of them."""
    parser = Parser(
        prog="nearslice",
        description="Place packet headers in near cache slices, and measure the effect.",
        epilog="`nearslice COMMAND --help` lists a command's options.",
    )
    parser.option("--version", action="version", version=f"nearslice {installation.VERSION}")
    for name in [wanted] if wanted in _COMMANDS else _COMMANDS:
        module = importlib.import_module(_COMMANDS[name])
        module.define(parser.subcommand(name, module.__doc__ or ""))
    return parser


def _dispatch(words: list[str]) -> None:
    parser = make_parser(words[0] if words else None)
    if "_ARGCOMPLETE" in os.environ:  # bash is completing a command line
        import argcomplete

        argcomplete.autocomplete(parser, always_complete_options=False)
    options = parser.parse_args(["--help"] if words == ["help"] else words)
    vars(options).pop("main")(options)
    sys.stdout.flush()


def main() -> int:
    try:
        with interruptible():
            _dispatch(sys.argv[1:])
        return 0
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return CommandError.status
    except CommandError as error:
        message, status = str(error), error.status
    except OSError as error:
        message, status = explain(error), CommandError.status
    except MemoryError:
        message, status = "out of memory: free some, or raise the limit", CommandError.status
    except KeyboardInterrupt:
        message, status = "interrupted", _INTERRUPTED
    print(f"nearslice: {message}", file=sys.stderr)
    return status
