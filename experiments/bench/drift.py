"""What following a moving core gains, and what it costs."""

import random
import tempfile
from pathlib import Path
from statistics import median

from .. import Json
from ..hosts import in_embedded
from ..intervals import Estimate, paired_ratio
from ..process import native, native_text
from ..progress import note
from ..replay import Replay, Traffic
from ..tables import Table
from .outcome import ratio_fields, show_ratio

MBUFS = 2048
_RATIOS = (("stock", "fixed"), ("stock", "following"), ("fixed", "following"))
_SAMPLES_PER_BLOCK = 25  # neighbouring samples share a core, so only blocks are independent


def _p99_pairs(cpus: tuple[int, int], rounds: int) -> list[tuple[float, float]]:
    """The chain's 99th percentile with the checks off, and on."""
    with tempfile.TemporaryDirectory(prefix="nearslice-") as scratch:
        trace = Path(scratch) / "trace.pcap"
        native_text("trace", "synth", trace, "--packets=20000")

        def p99(drift: str) -> float:
            replay = Replay(
                trace=trace,
                traffic=Traffic("200kpps", loops=10, duration=0),
                chain="router-napt-lb",
                placement="nearest",
                drift=drift,
                profile=None,
                routes=None,
                cpus=cpus,
                mebibytes=256,
                timeout=120,
            )
            return float(in_embedded(replay)["meter"]["latency_ns"]["p99"])

        both = ({arm: p99(arm) for arm in random.sample(["off", "on"], 2)} for _ in range(rounds))
        return [(one["off"], one["on"]) for one in both]


def _follow(cpus: tuple[int, int], seconds: float) -> Json:
    """One long run. Ratios are of read times, so above 1 the second is faster."""
    sizes = ["--cpus={},{}".format(*cpus), f"--sizes={MBUFS}", f"--duration={seconds}"]
    found = native("drift", *sizes, timeout=seconds + 120)
    if why := found["pools"]["why_fixed"]:
        return {"skipped": why}
    samples, pool = found["samples"], found["pools"]["pools"][0]
    starts = range(0, len(samples), _SAMPLES_PER_BLOCK)
    blocks = [samples[start : start + _SAMPLES_PER_BLOCK] for start in starts]

    def ratio(first: str, second: str) -> Estimate:
        medians = (median(one[first] / one[second] for one in block) for block in blocks)
        return paired_ratio([(value, 1) for value in medians])

    return {
        "seconds": seconds,
        "moves": pool["moves"],
        "cost": pool["drift_cost"],
        "memory_ratio": found["pools"]["bytes"] / found["stock_bytes"],
        **{"/".join(pair): ratio_fields(ratio(*pair)) for pair in _RATIOS},
    }


def _row(run: Json) -> list[str]:
    ratios = (run["/".join(pair)] for pair in _RATIOS)
    shown = (show_ratio(Estimate(one["ratio"], one["interval"])) for one in ratios)
    return [str(run["moves"]), f"{run['cost']:.2%}", f"{run['memory_ratio']:.3f}", *shown]


def measure(cpus: tuple[int, int], rounds: int, seconds: float) -> tuple[Json, list[Table]]:
    note(f"Following drift for {seconds:g} s")
    followed = _follow(cpus, seconds)
    if "skipped" in followed:
        return followed, [Table("Drift", ["skipped"], [[followed["skipped"]]])]
    note("Comparing the tail with and without drift checks")
    tails = _p99_pairs(cpus, 3 * rounds)  # a tail is far noisier than a median
    tail = paired_ratio(tails)
    medians = (f"{median(arm) / 1000:.1f}" for arm in zip(*tails, strict=True))
    return followed | {"p99_off/on": ratio_fields(tail)}, [
        Table(
            f"Drift over {seconds:g} s: time to read {MBUFS:,} headers in the nearest slice",
            ["moves", "share of core", "memory/stock", *map("/".join, _RATIOS)],
            [_row(followed)],
        ),
        Table(
            "The chain's 99th percentile with drift checks off and on, in µs",
            ["", "off", "on", "off/on"],
            [["median", *medians, show_ratio(tail)]],
        ),
    ]
