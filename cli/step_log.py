"""The file in which a job saves each step as it ends, so that it can resume.

Its first line holds the job's settings, and each later line one step. docs/formats.md describes it.
"""

import json
import os
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path

from . import Json, limits, machine
from .errors import InputError

FORMAT = 1
_MAX_BYTES = 1 << 30
_MAX_LINE_BYTES = 4 << 20


def _heading(settings: Json) -> Json:
    """All that steps must share to belong to one result. A file counts by its size and time."""

    def stamped(value: object) -> object:
        if isinstance(value, str) and os.path.isfile(value):  # noqa: PTH113 (any text may come)
            path = Path(value)
            return [path.name, path.stat().st_size, path.stat().st_mtime_ns]
        return list(map(stamped, value)) if isinstance(value, list) else value

    stamps = {name: stamped(value) for name, value in settings.items()}
    return {"format": FORMAT, **stamps, "machine": machine.describe()}


class StepLog:
    def __init__(self, file: FileIO, settings: Json) -> None:
        self._file = file
        self._heading = _heading(settings)
        self.started = ""
        self.steps: dict[str, Json] = {}

    def resume(self) -> None:
        """Takes up the saved steps, if there are any. A last line that is torn is cut off."""
        path, remedy = Path(self._file.name), "give --fresh to measure again"
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is over the limit of {_MAX_BYTES >> 20:,} MiB: {remedy}")
        lines: list[Json] = []
        whole_bytes = 0
        try:
            with path.open("rb") as file:
                while (line := file.readline(_MAX_LINE_BYTES)).endswith(b"\n"):
                    lines.append(dict(limits.parse_json(line)))
                    whole_bytes += len(line)
            if len(line) == _MAX_LINE_BYTES:
                raise ValueError(f"a line is over the limit of {_MAX_LINE_BYTES >> 20} MiB")
            steps = {line["step"]: line["value"] for line in lines[1:]}
            started = steps and lines[0]["started"]
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"{path} is damaged ({error}): {remedy}") from None
        if not steps:
            return
        if changed := [name for name, own in self._heading.items() if lines[0].get(name) != own]:
            raise InputError(
                f"{path} holds steps with another {' and '.join(changed)}: "
                "give another --out, or --fresh to replace them"
            )
        self._file.truncate(whole_bytes)
        self.started, self.steps = str(started), steps

    def restart(self) -> None:
        self.started, self.steps = datetime.now(UTC).isoformat(timespec="seconds"), {}
        self._file.truncate(0)
        self._append(self._heading | {"started": self.started})

    def add(self, step: str, value: Json) -> None:
        self._append({"step": step, "value": value})
        self.steps[step] = json.loads(json.dumps(value))  # as a job that resumes will find it

    def _append(self, line: Json) -> None:
        unwritten = (json.dumps(line) + "\n").encode()
        try:
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
        except OSError as error:
            raise OSError(error.errno, error.strerror, self._file.name) from None
