"""argparse as the commands use it: subcommands, shared options, and errors of one line."""

import argparse
from collections.abc import Callable
from functools import cached_property
from typing import Any, NoReturn

from .errors import InputError
from .options import SHARED

Main = Callable[[argparse.Namespace], None]


class _InsteadOfPositional(argparse.Action):
    """An option that takes the place of the positional argument in its `const`."""

    def __call__(self, _: object, options: argparse.Namespace, value: object, *__: object) -> None:
        setattr(options, self.dest, value)
        self.const.required = False


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")

    @cached_property
    def subcommands(self) -> "argparse._SubParsersAction[Parser]":
        """One must be given, unless this command has a main function of its own."""
        required = not self.get_default("main")
        return self.add_subparsers(title="commands", metavar="COMMAND", required=required)

    def subcommand(self, name: str, description: str, main: Main | None = None) -> "Parser":
        summary = description.partition("\n")[0]
        parser = self.subcommands.add_parser(name, help=summary, description=description)
        if main:
            parser.set_defaults(main=main)
        return parser

    def option(self, *names: str, **settings: Any) -> argparse.Action:
        """Adds an argument, whose help ends with its default."""
        if (default := settings.get("default")) and default != argparse.SUPPRESS:
            settings["help"] += " (default: %(default)s)"
        return self.add_argument(*names, **settings)

    def flag(self, *names: str, help: str) -> None:
        self.add_argument(*names, action="store_true", help=help)

    def shared(self, *names: str, **own_settings: Any) -> None:
        """Adds options from options.py. A command may give one its own default, or require it."""
        for name in names:
            self.option(name, **SHARED[name] | own_settings)

    def positional(self, name: str, metavar: str, help: str, *aliases: str) -> None:
        """Adds an argument that may also be given as one of the options in `aliases`."""
        action = self.add_argument(name, metavar=metavar, help=help)
        if aliases:
            instead = {"action": _InsteadOfPositional, "const": action, "dest": name}
            self.option(*aliases, metavar=metavar, help=f"the same as {metavar}", **instead)
