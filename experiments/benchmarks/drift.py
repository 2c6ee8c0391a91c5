"""What following a moving core gains, and what it costs."""

from statistics import median

from cli import Json
from cli.hosts import engines, replay
from cli.hosts.chains import ROUTER
from cli.process import nearslice, timing_loop
from cli.runner import Runner, Step
from cli.statistics import Estimate, geometric_mean, paired_ratio
from cli.terminal import Table, note

MBUFS = 2048
_RATIOS = (("stock", "fixed"), ("stock", "following"), ("fixed", "following"))
_SAMPLES_PER_BLOCK = 25  # neighbouring samples share a core, so only blocks are independent


def _tails(runner: Runner) -> list[list[float]]:
    """The chain's 99th percentiles with the checks off, and with them on."""
    trace = runner.scratch / "drift.pcap"
    nearslice("trace", "synth", trace, "--packets=20000")
    base = replay.prepare(
        "embedded", [ROUTER], ["nearest"], trace=[trace], rate="200kpps", loops=10
    )

    def latency(step: Step[tuple[str, str]]) -> Json:
        """One core makes the checks for all the arms of a process, so these cannot take turns."""
        run = engines.run_alone(base.changed(drift=step.arm[1]), base.arms["nearest"])
        return dict(run["latency_ns"])

    rounds = range(1, 3 * runner.options.runs + 1)  # a tail is far noisier than a median
    runs = runner.execute(runner.schedule([("drift", "off"), ("drift", "on")], rounds), latency)
    return [[run["p99"] for run in runs["drift", state]] for state in ("off", "on")]


def _follow(cpu: int, seconds: float) -> Json:
    """Makes one long run. Its ratios are of read times, so above 1 the second is faster."""
    note(f"Following drift for {seconds:g} s")
    found = timing_loop("drift", cpu=cpu, mbufs=MBUFS, duration=seconds)
    if why := found["pools"]["why_fixed"]:
        return {"skipped": why}
    samples, pool = found["samples"], found["pools"]["pools"][0]
    starts = range(0, len(samples), _SAMPLES_PER_BLOCK)
    blocks = [samples[start : start + _SAMPLES_PER_BLOCK] for start in starts]

    def ratio(first: str, second: str) -> Estimate:
        return geometric_mean(median(one[first] / one[second] for one in block) for block in blocks)

    return {
        "seconds": seconds,
        "moves": pool["moves"],
        "cost": pool["drift_cost"],
        "memory_ratio": found["pools"]["bytes"] / found["stock_bytes"],
        **{"/".join(pair): ratio(*pair).fields() for pair in _RATIOS},
    }


def _row(run: Json) -> list[str]:
    ratios = (run["/".join(pair)] for pair in _RATIOS)
    shown = (str(Estimate(one["ratio"], one["interval"])) for one in ratios)
    return [str(run["moves"]), f"{run['cost']:.2%}", f"{run['memory_ratio']:.3f}", *shown]


def measure(runner: Runner, cpu: int) -> tuple[Json, list[Table]]:
    seconds = runner.options.drift_seconds
    followed = runner.once("following", lambda: _follow(cpu, seconds))
    if "skipped" in followed:
        return followed, [Table("Drift", ["skipped"], [[followed["skipped"]]])]
    tails = _tails(runner)
    tail, medians = paired_ratio(*tails), (f"{median(arm) / 1000:.1f}" for arm in tails)
    return followed | {"p99_off/on": tail.fields()}, [
        Table(
            f"Drift over {seconds:g} s: time to read {MBUFS:,} headers in the nearest slice",
            ["moves", "share of core", "memory/stock", *map("/".join, _RATIOS)],
            [_row(followed)],
        ),
        Table(
            "The chain's 99th percentile with drift checks off and on, in µs",
            ["", "off", "on", "off/on"],
            [["median", *medians, str(tail)]],
        ),
    ]
