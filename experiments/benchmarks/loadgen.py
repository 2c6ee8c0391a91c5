"""LoadGen beside FastClick's own replay and rate elements, into the same device."""

import json
import time
from pathlib import Path
from statistics import median

from cli import Json, machine
from cli.hosts.fastclick import Router, library, require_click, upper_case
from cli.outcome import Outcome
from cli.process import nearslice
from cli.runner import Dice, Runner, control_of, with_control
from cli.statistics import paired_ratio
from cli.terminal import Table

from . import tcpreplay, turns
from .arrivals import gap_errors_ns, times_ns
from .cases import chosen_case

OURS, PEER = "nearslice", "stock"
HEADLINE = "60 bytes, 32,000 packets"
TRACES = {
    HEADLINE: ["--size=60", "--packets=32000"],
    "60 bytes, 1,000 packets": ["--size=60", "--packets=1000"],
    "60 bytes, 100,000 packets": ["--size=60", "--packets=100000"],
    "campus mix, 32,000 packets": ["--packets=32000"],
    "campus mix, headers only": ["--packets=32000", "--snaplen=54"],
}
_BY_OPTION = dict(zip(("small", "short", "long", "campus", "headers"), TRACES, strict=True))
ON_VETH = "tcpreplay"
PACING_SECONDS = 5
PACING_ROUNDS = 3
_MAX_LOGGED_PPS = 1_000_000

# In the order of conf/bench/replayers.click. The first is the baseline.
STOCK_ARMS = ("quick clones", "safe clones", "zero copy")
COPYING = "nearslice, copying"
_ARMS = with_control(*STOCK_ARMS, OURS, COPYING)

# For the stock arms' sake: the heap is on huge pages, and RecordTimestamp's table is touched early.
_HEAP = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1", "MALLOC_PERTURB_": "255"}


def _router(statements: list[str], mebibytes: int = 512, **parameters: object) -> Router:
    devices = ["net_null0", "net_null1"]
    return Router(
        statements, upper_case(parameters), [machine.last_cpu()], devices, mebibytes, _HEAP
    )


def _flat_out(trace: Path, dice: Dice) -> Json:
    """Runs one round, and gives each arm's Mpps."""
    router = _router([library("bench/replayers.click")], 2048, trace=trace)
    found = turns.take_turns(router, _ARMS, dice.seed, warm_up=0.2)
    return found.medians(lambda seconds, sent: sent / seconds / 1e6)


def _pace(pps: int, arm: str, trace: Path) -> Json:
    packets, logged = pps * PACING_SECONDS + 1, pps <= _MAX_LOGGED_PPS
    dump = trace.with_name("times.pcap")
    graph = [
        library("bench/pacers.click"),
        f"elementclass Source {'Ours' if arm == OURS else 'Stock'};",
        f"elementclass Log {'TimeLog' if logged else 'NoLog'};",
        library("bench/paced.click"),
    ]
    length = {"pps": pps, "packets": packets, "seconds": (packets - 0.5) / pps}
    values = _router(graph, 512, trace=trace, dump=dump, **length).run(["seen.count", "seen.time"])
    achieved = (int(values["seen.count"]) - 1) / float(values["seen.time"])
    return {"error": achieved / pps - 1} | (gap_errors_ns(times_ns(dump), pps) if logged else {})


def _pacing(runner: Runner, max_pps: float, trace: Path) -> list[Json]:
    half = int(max_pps / 2 // 1000 * 1000)
    rates = [pps for pps in (1000, 10_000, 100_000, 1_000_000) if pps < half] + [half]
    rounds = range(1, min(runner.options.runs, PACING_ROUNDS) + 1)
    steps = runner.schedule([(pps, arm) for pps in rates for arm in (OURS, PEER)], rounds)
    runs = runner.execute(steps, lambda step: _pace(*step.arm, trace))
    return [{"pps": pps, OURS: runs[pps, OURS], PEER: runs[pps, PEER]} for pps in rates]


def _pacing_table(pacing: list[Json]) -> Table:
    def cells(runs: list[Json]) -> list[str]:
        worst = max((run["error"] for run in runs), key=abs)
        jitter = (
            f"{median(run[name] for run in runs):,.0f}" if name in runs[0] else ""
            for name in ("jitter_p50_ns", "jitter_p99_ns")
        )
        return [f"{worst:+.3%}", *jitter]

    return Table(
        f"Pacing over {PACING_SECONDS} s: the worst rate error, and each gap's error in ns",
        ["pps", "LoadGen", "p50", "p99", "RatedSource", "p50", "p99"],
        [[f"{row['pps']:,}", *cells(row[OURS]), *cells(row[PEER])] for row in pacing],
    )


def _loading(packets: int, folder: Path) -> Json:
    trace = folder / "headers.pcap"
    nearslice("trace", "synth", trace, f"--packets={packets}", "--snaplen=54")
    begun = time.monotonic()
    values = _router([library("bench/loading.click")], trace=trace).run(["gen.trace"])
    seconds = time.monotonic() - begun
    spent = json.loads(values["gen.trace"])["memory_bytes"] / packets - 54
    return {"packets": packets, "seconds": seconds, "extra_bytes_per_packet": spent}


def _loading_table(loading: list[Json]) -> Table:
    rows = [
        [f"{row['packets']:,}", f"{row['seconds']:.2f}", f"{row['extra_bytes_per_packet']:.1f}"]
        for row in loading
    ]
    header = ["packets", "seconds, whole process", "bytes a packet beyond those captured"]
    return Table("Loading 54-byte headers", header, rows)


def measure(runner: Runner) -> Outcome:
    require_click("bench loadgen")
    chosen = chosen_case(runner.options, _BY_OPTION | {ON_VETH: ON_VETH})
    if chosen == ON_VETH:
        return tcpreplay.measure(runner)
    cases, headline = [chosen] if chosen else list(TRACES), chosen or HEADLINE
    traces = {case: runner.scratch / f"{number}.pcap" for number, case in enumerate(cases)}
    for case, trace in traces.items():
        nearslice("trace", "synth", trace, *TRACES[case])
    runs = runner.sweep(cases, lambda case, dice: _flat_out(traces[case], dice))
    mpps = {
        case: {arm: [one[arm] for one in rounds] for arm in (OURS, COPYING, *STOCK_ARMS)}
        for case, rounds in runs.items()
    }
    repeats = (one[control_of(STOCK_ARMS[0])] for one in runs[headline])
    control = paired_ratio(repeats, mpps[headline][STOCK_ARMS[0]])
    best = {case: max(STOCK_ARMS, key=lambda arm: median(mpps[case][arm])) for case in mpps}
    ratios = {case: paired_ratio(arms[OURS], arms[best[case]]) for case, arms in mpps.items()}
    details: Json = {
        "cases": mpps,
        "over_stock": {case: one.fields() for case, one in ratios.items()},
    }
    rows = [
        [case, *(f"{median(rates):.2f}" for rates in arms.values()), str(ratios[case])]
        for case, arms in mpps.items()
    ]
    header = ["trace", OURS, COPYING, *STOCK_ARMS, f"{OURS}/fastest stock"]
    tables = [Table("Median Mpps into net_null, on one core", header, rows)]
    if not chosen:
        details["pacing"] = _pacing(runner, median(mpps[headline][OURS]) * 1e6, traces[headline])
        # The larger trace is of the size that Farshin et al. replay.
        details["loading"] = [_loading(size, runner.scratch) for size in (1_230_000, 12_300_000)]
        tables += [_pacing_table(details["pacing"]), _loading_table(details["loading"])]
    stock = f"ReplayUnqueue, NumberPacket, RecordTimestamp ({best[headline]})"
    return Outcome(stock, ratios[headline], control, details, tables)
