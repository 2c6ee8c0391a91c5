"""One experiment's steps: interleaved, and each saved as it ends so that a sweep can resume."""

import json
import random
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import partial
from io import FileIO
from pathlib import Path
from typing import TypeVar

from .. import Json, limits, machine
from ..errors import InputError
from ..progress import Progress, note

FORMAT = 1
FILE_NAME = "steps.jsonl"
_MAX_BYTES = 1 << 30
_MAX_LINE_BYTES = 4 << 20

Arm = TypeVar("Arm", bound=Hashable)


@dataclass(frozen=True)
class Settings:
    runs: int
    quick: bool
    seed: int
    engine: str
    trace: Path | None
    hardware: Path | None

    def files(self) -> dict[str, Path]:
        return {name: path for name, path in asdict(self).items() if isinstance(path, Path)}

    def fields(self) -> Json:
        paths = {name: str(path) for name, path in self.files().items()}
        return asdict(self) | paths | {"cpus": machine.allowed_cpus()}


def _heading(settings: Settings) -> Json:
    """All that steps must share to belong to one result."""
    heading = {"format": FORMAT, **settings.fields(), "machine": machine.describe()}
    del heading["runs"]
    for name, path in settings.files().items():
        heading[name] = [path.name, path.stat().st_size, path.stat().st_mtime_ns]
    return heading


def _saved_lines(log: FileIO, heading: Json) -> list[Json]:
    """The heading and the steps, if there are any steps. A torn last line is cut off."""
    lines: list[Json] = []
    whole_bytes = 0
    remedy = "give --fresh to measure again"
    if Path(log.name).stat().st_size > _MAX_BYTES:
        raise InputError(f"{log.name} is over the limit of {_MAX_BYTES >> 20:,} MiB: {remedy}")
    try:
        with Path(log.name).open("rb") as file:
            while (line := file.readline(_MAX_LINE_BYTES)).endswith(b"\n"):
                lines.append(dict(limits.parse_json(line)))
                whole_bytes += len(line)
                if len(lines) > 1 and not {"step", "value"} <= set(lines[-1]):
                    raise ValueError("a line is no step")
        if len(line) == _MAX_LINE_BYTES:
            raise ValueError(f"a line is over the limit of {_MAX_LINE_BYTES >> 20} MiB")
    except (ValueError, TypeError) as error:
        raise InputError(f"{log.name} is damaged ({error}): {remedy}") from None
    if len(lines) < 2:
        return []
    if changed := [name for name in heading if lines[0].get(name) != heading[name]]:
        raise InputError(
            f"{log.name} holds steps with another {' and '.join(changed)}: "
            "give another --out, or --fresh to replace them"
        )
    log.truncate(whole_bytes)
    return lines


class Session:
    def __init__(self, settings: Settings, log: FileIO, scratch: Path, *, fresh: bool) -> None:
        self.settings = settings
        self.scratch = scratch
        self._log = log
        heading = _heading(settings)
        lines = [] if fresh else _saved_lines(log, heading)
        self._saved = {line["step"]: line["value"] for line in lines[1:]}
        self.started = datetime.now(UTC).isoformat(timespec="seconds")
        if lines:
            self.started = lines[0].get("started", self.started)
            note(f"Using {len(self._saved)} saved steps; --fresh would measure them again.")
        else:
            self.forget()
            self._append(heading | {"started": self.started})

    def _append(self, line: Json) -> None:
        unwritten = (json.dumps(line) + "\n").encode()
        try:
            while unwritten:
                unwritten = unwritten[self._log.write(unwritten) :]
        except OSError as error:
            raise OSError(error.errno, error.strerror, self._log.name) from None

    def once(self, step: str, measure: Callable[[], Json]) -> Json:
        if step not in self._saved:
            self._saved[step] = measure()
            self._append({"step": step, "value": self._saved[step]})
        return dict(self._saved[step])

    def sweep(
        self, arms: Iterable[Arm], measure: Callable[[Arm, int], Json]
    ) -> dict[Arm, list[Json]]:
        """Each round takes every arm once, in an order of its own. `measure` also gets a seed."""
        found: dict[Arm, list[Json]] = {arm: [] for arm in arms}
        steps = []
        for number in range(1, self.settings.runs + 1):
            dice = random.Random(f"{self.settings.seed} {number}")
            for arm in dice.sample(list(found), len(found)):
                words = " / ".join(map(str, arm if isinstance(arm, tuple) else [arm]))
                steps.append((f"round {number}: {words}", arm, dice.randrange(1, 2**31)))

        progress = Progress(sum(step not in self._saved for step, _, _ in steps))
        for step, arm, seed in steps:
            new = step not in self._saved
            found[arm].append(self.once(step, partial(measure, arm, seed)))
            if new:
                progress.step(step)
        return found

    def forget(self) -> None:
        self._log.truncate(0)


@contextmanager
def open_session(folder: Path, settings: Settings, *, fresh: bool) -> Iterator[Session]:
    with (
        FileIO(str(folder / FILE_NAME), "a+") as log,
        tempfile.TemporaryDirectory(prefix="nearslice-") as scratch,
    ):
        yield Session(settings, log, Path(scratch), fresh=fresh)
