"""What a benchmark's definition returns."""

from dataclasses import dataclass

from . import Json
from .findings import MARGIN_PERCENT
from .statistics import Estimate
from .terminal import Table
from .verdicts import verdict


@dataclass(frozen=True)
class Outcome:
    baseline: str  # says what ours is compared with
    ratio: Estimate | None  # above 1, ours is better; None if this machine cannot run ours
    control: Estimate  # the same ratio for a repeat of the baseline
    details: Json
    tables: list[Table]

    def verdict(self) -> str:
        """The ratio is of speeds, and verdicts are of times."""
        interval = self.ratio and self.ratio.interval
        return verdict(
            [100 / end - 100 for end in interval[::-1]] if interval else None, MARGIN_PERCENT
        )

    def fields(self) -> Json:
        ratio = self.ratio.fields() if self.ratio else {"ratio": None, "interval": None}
        judged = {"verdict": self.verdict(), "control": self.control.fields()}
        return {"baseline": self.baseline, **ratio, **judged} | self.details

    def headline(self) -> str:
        if not self.ratio:
            return f"no ratio: {self.baseline}"
        words = self.verdict().replace("same", f"the same to within {MARGIN_PERCENT}%")
        control = f"control, the baseline against itself: {self.control}"
        return f"ratio {self.ratio}: {words}\nbaseline: {self.baseline}\n{control}"
