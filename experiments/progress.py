"""Progress on standard error, a line for each step."""

import sys
import time


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Progress:
    def __init__(self, steps: int) -> None:
        self._steps = steps
        self._done = 0
        self._start = time.monotonic()

    def step(self, outcome: str) -> None:
        self._done += 1
        left = (time.monotonic() - self._start) / self._done * (self._steps - self._done)
        count = f"{self._done:{len(str(self._steps))}}/{self._steps}"
        shown = f"{left:.0f} s" if left < 120 else f"{left / 60:.0f} min"
        note(f"[{count}] {outcome}" + (f"; {shown} left" if left >= 1 else ""))
