"""What an experiment is given, and what it gives back."""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, TypeVar

from .. import Json
from ..progress import Progress

Arm = TypeVar("Arm")


@dataclass(frozen=True)
class Settings:
    runs: int
    quick: bool
    seed: int
    hardware: Path | None

    def fields(self) -> Json:
        return asdict(self) | {"hardware": self.hardware and str(self.hardware)}

    def interleaved(
        self, arms: Iterable[Arm], label: Callable[[Arm], str] = str
    ) -> Iterator[tuple[int, Arm]]:
        """Each round's number with each arm, in an order of the round's own."""
        listed = list(arms)
        dice, progress = random.Random(self.seed), Progress(self.runs * len(listed))
        for number in range(self.runs):
            for arm in dice.sample(listed, len(listed)):
                yield number, arm
                progress.step(label(arm))


@dataclass(frozen=True)
class Chart:
    name: str  # of its files
    title: str
    x_label: str
    y_label: str
    samples: Mapping[str, Mapping[str, list[float]]]  # by series, and then by place on the x axis
    marks: Mapping[str, str] = field(default_factory=dict)  # words above some of those places


@dataclass(frozen=True)
class Findings:
    kind: Literal["measured", "simulated", "skipped"]
    charts: list[Chart] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # with the reason for anything skipped

    def fields(self) -> Json:
        return asdict(self)
