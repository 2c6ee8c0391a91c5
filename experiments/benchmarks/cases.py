"""The choice of one of a benchmark's cases."""

from argparse import Namespace
from typing import TypeVar

from cli.errors import InputError

Case = TypeVar("Case")


def chosen_case(options: Namespace, by_name: dict[str, Case]) -> Case | None:
    """Returns the one that --case names, the first for --quick, and otherwise None for all."""
    if options.case is None:
        return next(iter(by_name.values())) if options.quick else None
    if options.case not in by_name:
        raise InputError(f"there is no case {options.case!r}: give one of {', '.join(by_name)}")
    return by_name[options.case]
