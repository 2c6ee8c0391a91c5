"""`nearslice experiment`: runs a paper's experiment, saves it, and draws what was saved."""

import json
from datetime import UTC, datetime
from pathlib import Path

from .. import machine, results
from ..errors import InputError
from . import a4, figures, isolation
from .definition import Settings

__all__ = ["Settings", "run"]

FORMAT = 1
EXPERIMENTS = {"a4": a4.run, "isolation": isolation.run}


def run(name: str, out: Path, settings: Settings) -> None:
    for one in EXPERIMENTS if name == "all" else [name]:
        folder = out / one
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"cannot make {folder}: {error.strerror}; give another --out"
            ) from None
        result = {
            "format": FORMAT,
            "experiment": one,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "machine": machine.describe(),
            "settings": settings.fields(),
            **EXPERIMENTS[one](settings).fields(),
        }
        results.write_whole(folder / results.FILE_NAME, json.dumps(result, indent=1))
        figures.publish(result, folder)
