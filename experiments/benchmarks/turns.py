"""Lets the arms of a benchmark take turns in one FastClick process, by conf/bench/turns.click."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from cli.hosts.fastclick import Router
from cli.statistics import paired_medians

_TURN_SECONDS = 0.025  # in which the slowest arm sends 32,000 packets
_PASSES = 10


def behind_a_switch(arms: Sequence[str]) -> str:
    """Defines Chain as a Switch to the element of each arm, such as `Store(nearest)`."""
    paths = (f"choice [{n}] -> arm{n} :: {arm} -> output;" for n, arm in enumerate(arms))
    return f"elementclass Chain {{ input -> choice :: Switch; {' '.join(paths)} }}"


@dataclass(frozen=True)
class Turns:
    # For each pass and arm: the seconds of the turn, and what it added to each counter.
    passes: list[dict[str, list[float]]]
    handlers: Mapping[str, str]  # as they were at the end

    def medians(self, measure: Callable[..., float]) -> dict[str, float]:
        """`measure` is given the seconds and the counts of a turn."""
        return paired_medians(
            [{arm: measure(*turn) for arm, turn in one.items()} for one in self.passes]
        )


def take_turns(
    router: Router, arms: Sequence[str], seed: int, warm_up: float, handlers: Sequence[str] = ()
) -> Turns:
    """`arms` names the router's arms, in the order of their numbers."""
    dice, numbers = random.Random(seed), range(len(arms))
    orders = [dice.sample(numbers, len(arms)) for _ in range(_PASSES)]
    schedule = {
        "ARMS": " ".join(map(str, numbers)),
        "TURNS": " ".join(str(number) for order in orders for number in order),
        "WARM_UP": warm_up,
        "SECONDS": _TURN_SECONDS,
    }
    values = replace(router, parameters={**router.parameters, **schedule}).run(
        ["turns.log", *handlers], 600
    )
    words = values["turns.log"].split()
    width = len(words) // (2 * _PASSES * len(arms))
    readings = zip(*[map(float, words)] * width, strict=True)
    added = (
        [new - old for old, new in zip(*pair, strict=True)]
        for pair in zip(readings, readings, strict=True)
    )
    return Turns([{arms[number]: next(added) for number in order} for order in orders], values)
