"""What every benchmark returns."""

from dataclasses import dataclass

from .. import Json
from ..intervals import Estimate
from ..tables import Table


def show_ratio(ratio: Estimate) -> str:
    interval = " ({:.2f} to {:.2f})".format(*ratio.interval) if ratio.interval else ""
    return f"{ratio.value:.2f}{interval}"


def ratio_fields(ratio: Estimate) -> Json:
    return {"ratio": ratio.value, "interval": ratio.interval}


@dataclass(frozen=True)
class Outcome:
    baseline: str
    ratio: Estimate | None  # above 1: ours is better; None if this machine cannot run ours
    details: Json
    tables: list[Table]

    def fields(self) -> Json:
        ratio = ratio_fields(self.ratio) if self.ratio else {"ratio": None, "interval": None}
        return {"baseline": self.baseline, **ratio, **self.details}

    def text(self) -> str:
        headline = f"no ratio: {self.baseline}"
        if ratio := self.ratio:
            tie = "" if ratio.excludes(1) or not ratio.interval else ": no measurable difference"
            headline = f"ratio {show_ratio(ratio)}{tie}\nbaseline: {self.baseline}"
        return "\n\n".join([*(table.text() for table in self.tables), headline])
