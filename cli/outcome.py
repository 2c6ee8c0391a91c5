"""What a benchmark's definition returns."""

from dataclasses import dataclass

from . import Json
from .statistics import Estimate
from .terminal import Table


@dataclass(frozen=True)
class Outcome:
    baseline: str  # says what ours is compared with
    ratio: Estimate | None  # above 1, ours is better; None if this machine cannot run ours
    control: Estimate  # the same ratio for a repeat of the baseline
    details: Json
    tables: list[Table]

    def fields(self) -> Json:
        ratio = self.ratio.fields() if self.ratio else {"ratio": None, "interval": None}
        return {"baseline": self.baseline, **ratio, "control": self.control.fields()} | self.details

    def headline(self) -> str:
        if not (ratio := self.ratio):
            return f"no ratio: {self.baseline}"
        tie = "" if ratio.excludes(1) or not ratio.interval else ": no measurable difference"
        control = f"control, the baseline against itself: {self.control}"
        return f"ratio {ratio}{tie}\nbaseline: {self.baseline}\n{control}"
