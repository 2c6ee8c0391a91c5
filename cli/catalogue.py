"""Finds the experiments and the benchmarks, which experiments/catalogue.toml lists."""

import importlib
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import Json, installation, results
from .runner import Runner

_LISTED = tomllib.loads((installation.EXPERIMENTS / "catalogue.toml").read_text(encoding="utf-8"))
EXPERIMENTS: dict[str, Json] = _LISTED["experiments"]
BENCHMARKS: dict[str, Json] = _LISTED["benchmarks"]
PAPERS: dict[str, Json] = _LISTED["papers"]


def definition(entry: Json) -> Callable[[Runner], Any]:
    module, _, function = entry["definition"].rpartition(".")
    found: Callable[[Runner], Any] = getattr(importlib.import_module(module), function)
    return found


def listing(entries: dict[str, Json]) -> str:
    """The names with their titles, for a command's help."""
    return "names:" + "".join(f"\n  {name:16}{one['title']}" for name, one in entries.items())


def saved_in(out: Path) -> list[Path]:
    """The folders of the experiments that `out` holds."""
    return [out / name for name in EXPERIMENTS if (out / name / results.FILE_NAME).is_file()]
