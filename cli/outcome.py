"""What a benchmark's definition returns."""

from dataclasses import dataclass

from . import Json
from .findings import MARGIN_PERCENT
from .statistics import Estimate
from .terminal import Table
from .verdicts import verdict


def _verdict(speed: Estimate | None) -> str:
    """Ratios are of speeds, and verdicts are of times."""
    ends = speed and speed.interval
    return verdict([100 / end - 100 for end in ends[::-1]] if ends else None, MARGIN_PERCENT)


@dataclass(frozen=True)
class Outcome:
    baseline: str  # says what ours is compared with
    ratio: Estimate | None  # above 1, ours is better; None if this machine cannot run ours
    control: Estimate  # the same ratio for a repeat of the baseline
    details: Json
    tables: list[Table]
    same_layout: bool = False  # whether `auto` kept the baseline's layout in every round

    def verdict(self) -> str:
        if self.same_layout or _verdict(self.control) in ("faster", "slower"):
            return "inconclusive"
        return _verdict(self.ratio)

    def fields(self) -> Json:
        ratio = self.ratio.fields() if self.ratio else {"ratio": None, "interval": None}
        judged = {"verdict": self.verdict(), "control": self.control.fields()}
        return {"baseline": self.baseline, **ratio, **judged} | self.details

    def headline(self) -> str:
        if not self.ratio:
            return f"no ratio: {self.baseline}"
        words = self.verdict().replace("same", f"the same to within {MARGIN_PERCENT}%")
        words += ", as auto kept the stock layout" * self.same_layout
        control = f"control, the baseline against itself: {self.control}"
        return f"ratio {self.ratio}: {words}\nbaseline: {self.baseline}\n{control}"
