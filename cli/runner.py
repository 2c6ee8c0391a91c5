"""The one runner behind `run`, `search`, `bench` and `experiment`.

A job compares *arms*, such as placements. It runs them in *rounds*: each round takes every arm
once, in an order drawn from the job's seed, so that a change in the machine falls on all arms
alike. One arm in one round is a *step*, and each step is saved as it ends. The first arm of a
comparison is its *baseline*. A *control* arm repeats the baseline, and so shows the noise.

Where a comparison's arms take turns in one process, that process is the step. The runner's arms are
then the cases in which they are compared, such as rates.
"""

import json
import random
import tempfile
import zlib
from argparse import Namespace
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from io import FileIO
from pathlib import Path
from typing import Generic, TypeVar

from . import Json, files, machine
from .errors import InputError
from .step_log import StepLog
from .terminal import note, progress

Arm = TypeVar("Arm", bound=Hashable)


def control_of(baseline: str) -> str:
    return f"{baseline}, again"


def repeated_by(arm: str) -> str:
    """The baseline if `arm` is its control, and otherwise the arm itself."""
    return arm.removesuffix(control_of(""))


def with_control(baseline: str, *others: str) -> tuple[str, ...]:
    """The arms of a comparison. A baseline alone is no comparison, and gets no control."""
    return (baseline, control_of(baseline), *others) if others else (baseline,)


@dataclass(frozen=True)
class Dice:
    """Decides all that is random in one step."""

    seed: int = 1
    job_seed: int = 1
    round: int = 1

    def order(self, arms: Collection[str]) -> list[str]:
        """The order in which to set up the arms of this step.

        One process after another gets much the same physical pages, and some pages are slower. So
        the order rotates, and in a cycle of rounds each arm has each position once.
        """
        cycle, shift = divmod(self.round - 1, len(arms))
        order = random.Random(f"{self.job_seed} cycle {cycle}").sample(list(arms), len(arms))
        return order[shift:] + order[:shift]


@dataclass(frozen=True)
class Step(Generic[Arm]):
    round: int
    arm: Arm
    dice: Dice

    @property
    def name(self) -> str:
        parts = self.arm if isinstance(self.arm, tuple) else [self.arm]
        return f"round {self.round}: {' / '.join(map(str, parts))}"


class Runner:
    def __init__(self, options: Namespace, log: StepLog, scratch: Path) -> None:
        self.options = options  # those of the command
        self.log = log
        self.scratch = scratch  # a folder that lasts as long as the job

    @property
    def seed(self) -> int:
        """Without --seed it comes from the job's start, so a job that resumes keeps its order."""
        given: int | None = self.options.seed
        return zlib.crc32(self.log.started.encode()) if given is None else given

    def once(self, name: str, measure: Callable[[], Json]) -> Json:
        """Returns the saved step of this name, measuring it first if there is none."""
        if name not in self.log.steps:
            self.log.add(name, measure())
        return dict(self.log.steps[name])

    def schedule(self, arms: Iterable[Arm], rounds: Iterable[int] = ()) -> list[Step[Arm]]:
        """The steps of some rounds, or by default of all, in the order in which they are to run."""
        listed, steps = list(arms), []
        for number in rounds or range(1, self.options.runs + 1):
            chance = random.Random(f"{self.seed} {number}")
            for arm in chance.sample(listed, len(listed)):
                steps.append(Step(number, arm, Dice(chance.randrange(1, 2**31), self.seed, number)))
        return steps

    def execute(
        self,
        steps: Sequence[Step[Arm]],
        measure: Callable[[Step[Arm]], Json],
        finish: Callable[[Step[Arm], Json], str] = lambda step, _: step.name,
        is_enough: Callable[[int], bool] | None = None,
    ) -> dict[Arm, list[Json]]:
        """Returns each arm's values by round.

        `finish` sees each value, and gives a line of progress. `is_enough` may end the job early,
        and is asked after each round with the number so far.
        """
        values: dict[Arm, list[Json]] = {}
        left = None if is_enough else sum(step.name not in self.log.steps for step in steps)
        with progress(left) as advance:
            for step, last in zip(steps, [*steps[:1], *steps], strict=False):
                if is_enough and step.round != last.round and is_enough(last.round):
                    break
                is_new = step.name not in self.log.steps
                value = self.once(step.name, partial(measure, step))
                values.setdefault(step.arm, []).append(value)
                outcome = finish(step, value)
                if is_new:
                    advance(outcome)
        return values

    def sweep(
        self, arms: Iterable[Arm], measure: Callable[[Arm, Dice], Json]
    ) -> dict[Arm, list[Json]]:
        """Runs all rounds of the arms. `measure` is given the arm, and the step's dice."""
        listed = list(arms)
        values = self.execute(self.schedule(listed), lambda step: measure(step.arm, step.dice))
        return {arm: values[arm] for arm in listed}


def settings_of(options: Namespace) -> Json:
    """The options that decide what a step measures."""
    given = vars(options) | {"cpus": vars(options).get("cpus") or machine.usable_cpus()}
    if trace := given.get("trace"):
        listed = files.in_folders(*trace)
        given["trace"] = listed if len(listed) != 1 else listed[0]
    return {
        name: json.loads(json.dumps(value, default=str))
        for name, value in given.items()
        if name not in ("name", "out", "runs", "fresh", "json", "capture", "time_limit")
    }


@contextmanager
def open_runner(options: Namespace, log_name: str, *, keep: bool = False) -> Iterator[Runner]:
    """Starts a job, or resumes one with the same settings from the file `log_name` under --out.

    With `keep`, the steps outlast the job, so that it can be given more rounds, and are never
    replaced without --fresh. Otherwise they go when it is complete, or when another job starts.
    """
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nearslice-")))
        path = (options.out or scratch) / log_name
        files.check_output(path, files.STEPS)
        stack.enter_context(files.claim(path.parent))
        log = StepLog(stack.enter_context(FileIO(str(path), "a+")), settings_of(options))
        try:
            if not options.fresh:
                log.resume()
        except InputError:
            if keep:
                raise
        complete = False
        try:
            if log.steps:
                note(f"Using {len(log.steps)} saved steps; --fresh would measure them again.")
            else:
                log.restart()
            yield Runner(options, log, scratch)
            complete = True
        finally:
            if not log.steps or (complete and not keep):
                path.unlink()
