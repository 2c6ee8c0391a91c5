"""LoadGen beside FastClick's own replay and rate elements, into the same device."""

import json
import random
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median

import numpy as np

from .. import Json, installation, machine
from ..errors import CommandError
from ..fastclick import Launch, quoted
from ..intervals import paired_ratio
from ..process import native_text
from ..progress import Progress
from ..tables import Table
from .outcome import Outcome, ratio_fields, show_ratio

OURS, PEER = "nearslice", "stock"
HEADLINE = "60 bytes, 32,000 packets"
TRACES = {
    HEADLINE: ["--size=60", "--packets=32000"],
    "60 bytes, 1,000 packets": ["--size=60", "--packets=1000"],
    "60 bytes, 100,000 packets": ["--size=60", "--packets=100000"],
    "campus mix, 32,000 packets": ["--packets=32000"],
}
PACING_SECONDS = 5
PACING_ROUNDS = 3
_MOST_DUMPED_PPS = 1_000_000

# The stock replay sends clones. A safe clone is copied when NumberPacket writes to it. A quick one
# is not, so the number goes into a buffer that an earlier pass may still have in flight. Unless the
# trace is in DPDK buffers, the device copies it once more.
_STOCK = """DPDKInfo({mbufs}); FromDump({trace}, TIMING false) {buffers}
    -> ReplayUnqueue(STOP -1, QUICK_CLONE {quick}, BURST 32)
    -> NumberPacket -> RecordTimestamp(N 50000000, DYNAMIC true)"""
STOCK_ARMS = {
    "safe clones": {"quick": "false", "buffers": "", "mbufs": 1023},
    "quick clones": {"quick": "true", "buffers": "", "mbufs": 1023},
    "zero copy": {"quick": "true", "buffers": "-> EnsureDPDKBuffer", "mbufs": 131071},
}

# For the stock arms' sake: the heap is on huge pages, and RecordTimestamp's table is touched early.
_HEAP = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1", "MALLOC_PERTURB_": "255"}


def _click(
    folder: Path, text: str, handlers: Sequence[str], mebibytes: int = 512
) -> dict[str, str]:
    configuration = folder / "bench.click"
    configuration.write_text(f'require(package "nearslice");\n{text}\n')
    cpus = machine.allowed_cpus()[-1:]
    launch = Launch(configuration, cpus, ["net_null0"], {"WARM_UP": 0.5}, mebibytes, _HEAP)
    return launch.run(handlers, timeout=120)


def _flat_out_mpps(arm: str, trace: Path, folder: Path) -> float:
    if arm == OURS:
        source = f"DPDKInfo(1023); LoadGen({quoted(trace)}, RATE max, LOOPS 0)"
    else:
        source = _STOCK.format(trace=quoted(trace), **STOCK_ARMS[arm])
    harness = quoted(Path(__file__).with_name("harness.click"))
    text = f"{source} -> tx :: ToDPDKDevice(0); require(library {harness});"
    return float(_click(folder, text, ["rate.pps", "tx.count"], 768)["rate.pps"]) / 1e6


def _gap_errors_ns(dump: Path, pps: int) -> dict[str, float]:
    """How far the gaps between the packets of a nanosecond pcap, one byte each, are from even."""
    record = np.dtype([("seconds", "<u4"), ("ns", "<u4"), ("lengths", "<u8"), ("byte", "u1")])
    records = np.fromfile(dump, record, offset=24)
    times = records["seconds"].astype(np.int64) * 10**9 + records["ns"]
    errors = np.abs(np.diff(times) - 1e9 / pps)
    return {f"jitter_p{rank}_ns": float(np.percentile(errors, rank)) for rank in (50, 99)}


def _pace(arm: str, pps: int, trace: Path, folder: Path) -> Json:
    """Stock elements watch both sources."""
    packets = pps * PACING_SECONDS + 1
    if arm == OURS:
        seconds = (packets - 0.5) / pps
        source = f"LoadGen({quoted(trace)}, RATE {pps}pps, DURATION {seconds:.9f}, STOP true)"
    else:
        source = f"RatedSource(LENGTH 60, RATE {pps}, LIMIT {packets}, STOP true)"
    dump = folder / "times.pcap"
    watch = f"SetTimestamp(PER_BATCH false) -> ToDump({quoted(dump)}, SNAPLEN 1, NANO true) ->"
    dumped = pps <= _MOST_DUMPED_PPS
    text = (
        f"{source} -> seen :: AverageCounter -> {watch if dumped else ''} ToDPDKDevice(0, BURST 1);"
    )
    values = _click(folder, text, ["seen.count", "seen.time"])
    achieved = (int(values["seen.count"]) - 1) / float(values["seen.time"])
    return {"error": achieved / pps - 1} | (_gap_errors_ns(dump, pps) if dumped else {})


def _pacing(most_pps: float, rounds: int, trace: Path, folder: Path) -> list[Json]:
    half = int(most_pps / 2 // 1000 * 1000)
    rates = [pps for pps in (1000, 10_000, 100_000, 1_000_000) if pps < half] + [half]
    rows: list[Json] = [{"pps": pps, OURS: [], PEER: []} for pps in rates]
    progress = Progress(rounds * len(rows) * 2)
    for _ in range(rounds):
        for row in rows:
            for arm in random.sample([OURS, PEER], 2):
                row[arm].append(_pace(arm, row["pps"], trace, folder))
                progress.step(f"{row['pps']:,} pps, {arm}: {row[arm][-1]['error']:+.3%}")
    return rows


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


def _loading(folder: Path) -> list[Json]:
    """A header-only trace of the size that Farshin et al. replay, and one a tenth of that."""
    rows = []
    for packets in (1_230_000, 12_300_000):
        trace = folder / "headers.pcap"
        native_text("trace", "synth", trace, f"--packets={packets}", "--snaplen=54")
        text = f"gen :: LoadGen({quoted(trace)}, ACTIVE false) -> Discard; DriverManager(stop);"
        begun = time.monotonic()
        values = _click(folder, text, ["gen.trace", "gen.count"])
        seconds = time.monotonic() - begun
        spent = json.loads(values["gen.trace"])["memory_bytes"] / packets - 54
        rows.append({"packets": packets, "seconds": seconds, "extra_bytes_per_packet": spent})
    return rows


def _sample(traces: Mapping[str, Path], rounds: int, folder: Path) -> dict[str, Json]:
    mpps: dict[str, Json] = {case: {arm: [] for arm in (OURS, *STOCK_ARMS)} for case in traces}
    progress = Progress(rounds * len(traces) * (1 + len(STOCK_ARMS)))
    for _ in range(rounds):
        for case, trace in traces.items():
            for arm in random.sample(list(mpps[case]), len(mpps[case])):
                mpps[case][arm].append(_flat_out_mpps(arm, trace, folder))
                progress.step(f"{case}, {arm}: {mpps[case][arm][-1]:.2f} Mpps")
    return mpps


def measure(rounds: int, *, headline_only: bool) -> Outcome:
    if not installation.click():
        raise CommandError("bench loadgen runs in FastClick: install it and build nearslice again")
    with tempfile.TemporaryDirectory(prefix="nearslice-") as scratch:
        folder = Path(scratch)
        cases = [HEADLINE] if headline_only else list(TRACES)
        traces = {case: folder / f"{number}.pcap" for number, case in enumerate(cases)}
        for case, trace in traces.items():
            native_text("trace", "synth", trace, *TRACES[case])
        mpps = _sample(traces, rounds, folder)
        details: Json = {"cases": mpps}
        if not headline_only:
            most_pps = median(mpps[HEADLINE][OURS]) * 1e6
            details["pacing"] = _pacing(
                most_pps, min(rounds, PACING_ROUNDS), traces[HEADLINE], folder
            )
            details["loading"] = _loading(folder)

    best = {case: max(STOCK_ARMS, key=lambda arm: median(mpps[case][arm])) for case in mpps}
    ratios = {
        case: paired_ratio(list(zip(arms[OURS], arms[best[case]], strict=True)))
        for case, arms in mpps.items()
    }
    details["over_stock"] = {case: ratio_fields(one) for case, one in ratios.items()}
    rows = [
        [case, *(f"{median(rates):.2f}" for rates in arms.values()), show_ratio(ratios[case])]
        for case, arms in mpps.items()
    ]
    header = ["trace", OURS, *STOCK_ARMS, f"{OURS}/fastest stock"]
    tables = [Table("Median Mpps into net_null, on one core", header, rows)]
    if not headline_only:
        rows = [
            [f"{row['packets']:,}", f"{row['seconds']:.2f}", f"{row['extra_bytes_per_packet']:.1f}"]
            for row in details["loading"]
        ]
        header = ["packets", "seconds, whole process", "bytes a packet beyond those captured"]
        tables += [_pacing_table(details["pacing"]), Table("Loading 54-byte headers", header, rows)]
    return Outcome(
        baseline=f"ReplayUnqueue, NumberPacket, RecordTimestamp ({best[HEADLINE]})",
        ratio=ratios[HEADLINE],
        details=details,
        tables=tables,
    )
