"""Finds the highest rates that keep to several limits on loss, from one series of trials.

As in MLRsearch (Konstantynowicz and Polák, IETF BMWG), every trial counts towards every goal, and
no single trial that the machine spoiled decides a rate. The search keeps no state but its trials.
"""

from dataclasses import dataclass

from . import Json
from .hosts import drops, engines

MIN_PPS = 1000

_MIN_WAITING_PACKETS = 2048  # that the testbed has room for, however small its ring
_MAX_EXCUSED = 3  # at one rate. Any more stalls are taken for the machine's nature.

# What became of the packets of the best trial, or of the slowest if none passed.
_PACKETS = (
    *("sent", "received", "received_fraction", "timed_fraction"),
    *("dropped", "lost", "replies_skipped"),
)


def _loss(run: Json) -> float:
    """A skipped reply follows from a request that did not return, and so shares in its cause."""
    lost = drops.loss(run)
    inherent = sum(count for reason, count in run["dropped"].items() if not drops.is_loss(reason))
    share = lost / (lost + inherent) if inherent else 1
    return float(lost + share * engines.replies_skipped(run)) / engines.traffic([run])


def as_trial(run: Json) -> Json:
    back = engines.came_back(run)
    kept = ("requested_pps", "achieved_pps", "received_bps", "sent", "dropped", "bottleneck")
    return {name: run[name] for name in (*kept, "stalls")} | {
        "received": back,
        "received_fraction": back / engines.traffic([run]),
        "timed_fraction": engines.timed_fraction([run]),
        "lost": max(run["lost"], 0),
        "replies_skipped": engines.replies_skipped(run),
        "loss": _loss(run),
        "p99_ns": run["scheduled_latency_ns"] and run["scheduled_latency_ns"]["p99"],
        "longest_stall_ns": max(core["longest_ns"] for core in run["stalls"].values()),
        "stalled_ns": sum(core["stalled_ns"] for core in run["stalls"].values()),
    }


@dataclass(frozen=True)
class Goal:
    loss: float  # as a fraction
    p99: float | None  # seconds, from the scheduled send time
    resolution: float  # as a fraction of the rate
    runs: int  # trials at each rate, of which most must pass
    ring: int  # the buffers of the receive ring

    def broken_by(self, trial: Json) -> str | None:
        if trial["loss"] > self.loss:
            return "loss"
        if trial["received"] <= 0:
            return "nothing_back"
        if trial["bottleneck"]:
            return "generator"
        if self.p99 and (trial["p99_ns"] is None or trial["p99_ns"] > self.p99 * 1e9):
            return "p99"
        return None

    def is_stalled(self, trial: Json) -> bool:
        """Whether the trial failed, and its stalls were long enough to be the whole cause."""
        longest, in_all = (
            trial[name] * trial["pps"] / 1e9 for name in ("longest_stall_ns", "stalled_ns")
        )
        allowed, cause = self.loss * trial["sent"], self.broken_by(trial)
        if cause == "loss":
            room = max(self.ring, _MIN_WAITING_PACKETS)
            return bool(longest > room / 2 and trial["loss"] * trial["sent"] <= allowed + in_all)
        if cause == "generator":
            return bool(longest >= trial["sent"] * (1 - trial["achieved_pps"] / trial["pps"]))
        return (
            cause == "p99"
            and trial["longest_stall_ns"] > (self.p99 or 0) * 1e9
            and in_all > trial["sent"] / 200
        )


class Search:
    """One arm's trials, and what they show for any goal."""

    def __init__(self, generator_pps: float) -> None:
        self.generator_pps = generator_pps
        self.trials: list[Json] = []

    def _outcomes(self, goal: Goal) -> dict[int, list[bool]]:
        """Whether each trial passed, by rate, less the first few that were stalled."""
        outcomes: dict[int, list[bool]] = {}
        for pps in {trial["pps"] for trial in self.trials}:
            own = [trial for trial in self.trials if trial["pps"] == pps]
            excused = [trial for trial in own if goal.is_stalled(trial)][:_MAX_EXCUSED]
            outcomes[pps] = [
                not goal.broken_by(one) for one in own if not any(one is other for other in excused)
            ]
        return outcomes

    def _bounds(self, goal: Goal) -> tuple[int | None, int | None]:
        """The lowest rate that has failed, after the highest below it that has passed."""
        passed, failed = [], []
        for pps, own in self._outcomes(goal).items():
            if 2 * own.count(True) > max(goal.runs, len(own)):
                passed.append(pps)
            elif 2 * own.count(False) >= goal.runs:
                failed.append(pps)
        high = min(failed, default=None)
        return max((pps for pps in passed if high is None or pps < high), default=None), high

    def next_pps(self, goal: Goal) -> int | None:
        """The rate of the next trial, or None if the goal has its answer."""
        low, high = self._bounds(goal)
        if high is None:
            fastest = max(round(self.generator_pps), MIN_PPS)
            return None if low == fastest else fastest
        if low is None:
            return max(high // 2, MIN_PPS) if high > MIN_PPS else None
        return (low + high) // 2 if high - low > max(goal.resolution * low, 1) else None

    def _interval(self, goal: Goal) -> list[int | None]:
        """From a rate up to which every trial passed, to one from which every trial failed."""
        outcomes = self._outcomes(goal)
        first_failure = min((pps for pps, own in outcomes.items() if not all(own)), default=None)
        last_pass = max((pps for pps, own in outcomes.items() if any(own)), default=0)
        clean = (
            pps
            for pps, own in outcomes.items()
            if own and (first_failure is None or pps < first_failure)
        )
        return [
            max(clean, default=0),
            min((pps for pps, own in outcomes.items() if own and pps > last_pass), default=None),
        ]

    def result(self, goal: Goal) -> Json:
        low, high = self._bounds(goal)
        best = next(
            (one for one in self.trials if one["pps"] == low and not goal.broken_by(one)), None
        )
        causes = [goal.broken_by(one) for one in self.trials if one["pps"] == high]
        slowest = min(reversed(self.trials), key=lambda one: one["pps"])
        return {
            "allowed_loss": goal.loss,
            "pps": low,
            "interval": self._interval(goal),
            **{name: best and best[name] for name in ("received_bps", "loss", "p99_ns")},
            **{name: (best or slowest)[name] for name in _PACKETS},
            "limited_by": next(filter(None, reversed(causes)), "generator"),
            "stalled_trials": sum(map(goal.is_stalled, self.trials)),
        }
