"""Our Router-NAPT-LB beside the fastest chain of stock elements, both in FastClick."""

import random
import tempfile
from pathlib import Path
from statistics import median

from .. import Json, machine
from ..intervals import Estimate, paired_ratio
from ..process import native_text
from ..progress import Progress, note
from ..tables import Table
from .outcome import Outcome, ratio_fields, show_ratio
from .pipelines import (
    LARGE_POOL,
    MAC_SWAP,
    STOCK,
    STOCK_FLOW_ELEMENTS,
    Arm,
    Source,
    ours,
    require_fastclick,
    tail_while_forgetting,
)

FLOWS = 32_000
FRAME_BYTES = 60
MANY_FLOWS = 1_000_000
NEW_FLOWS = 60_000  # the stock NAT has one address

OURS, PEER, BARE = "nearslice", "stock", "MAC swap alone"
HEADLINE = "32,000 flows"
FEW = "LoadGen, 32,000 flows"
MANY = "LoadGen, 1,000,000 flows"
FULL_TABLE = "270,849 routes"
STEERED = "two cores, by source"
UNSTEERED = "two cores, by flow"
PLACEMENTS = ("nearest", "nearest-half")

Cases = dict[str, dict[str, Arm]]
Samples = dict[tuple[str, str], list[dict[str, float]]]


def _synthesise(folder: Path, flows: int, packets: int, frame_bytes: int = FRAME_BYTES) -> Path:
    trace = folder / f"{flows}-{packets}-{frame_bytes}.pcap"
    sizes = [f"--packets={packets}", f"--flows={flows}", f"--size={frame_bytes}"]
    native_text("trace", "synth", trace, *sizes)
    return trace


def _halves(trace: Path, deciding_byte: int) -> list[Path]:
    """Splits a trace of equal frames by the parity of one of their bytes, as a NIC might."""
    file_header, record_header = 24, 16
    data, size = trace.read_bytes(), record_header + FRAME_BYTES
    records = [data[at : at + size] for at in range(file_header, len(data), size)]
    paths = [trace.with_suffix(f".{deciding_byte}.{parity}") for parity in (0, 1)]
    for parity, path in enumerate(paths):
        half = (one for one in records if one[record_header + deciding_byte] % 2 == parity)
        path.write_bytes(data[:file_header] + b"".join(half))
    return paths


def _cases(folder: Path, *, headline_only: bool) -> Cases:
    def pair(source: Source) -> dict[str, Arm]:
        return {OURS: Arm(source, ours()), PEER: Arm(source, STOCK)}

    def with_bare(arms: dict[str, Arm]) -> dict[str, Arm]:
        return arms | {BARE: Arm(arms[OURS].source, MAC_SWAP)}

    trace = _synthesise(folder, FLOWS, FLOWS)
    cases = {HEADLINE: with_bare(pair(Source([trace])))}
    if headline_only:
        return cases

    # The capture device keeps an mbuf for each packet, which for a million would be all that we
    # measured. So those cases use LoadGen, and have one of 32,000 flows to be compared with.
    # Each flow comes thrice, so that packets do not find their flows in the order of the table.
    few = [_synthesise(folder, FLOWS, 3 * FLOWS)]
    many = [_synthesise(folder, MANY_FLOWS, 3 * MANY_FLOWS)]
    all_new = [_synthesise(folder, MANY_FLOWS, MANY_FLOWS)]
    large = ours(f"CAPACITY {MANY_FLOWS}", LARGE_POOL)
    cases |= {
        "small-page pool": with_bare(pair(Source([trace], small_page_pool=True))),
        "1,000 flows": pair(Source([_synthesise(folder, 1000, FLOWS)])),
        "campus mix, 4,000 flows": pair(Source([_synthesise(folder, 4000, FLOWS, 0)])),
        FULL_TABLE: {OURS: Arm(Source([trace]), ours(routes="GENERATE 270849"))},
        FEW: with_bare(pair(Source(few, 0))),
        MANY: {OURS: Arm(Source(many, 0, warm_up_seconds=1.5), large)},
        "LoadGen, 60,000 new flows": pair(Source([_synthesise(folder, NEW_FLOWS, NEW_FLOWS)], 1)),
        "LoadGen, 1,000,000 new flows": {OURS: Arm(Source(all_new, 1), large)},
    }
    for placement in PLACEMENTS:
        cases[f"tables in {placement}"] = {
            OURS: Arm(Source([trace]), ours(f"PLACEMENT {placement}"))
        }
    if len(machine.allowed_cpus()) > 1:
        source_address_byte, source_port_byte = 29, 35
        by_flow = Source(_halves(trace, source_port_byte))
        cases[STEERED] = {OURS: Arm(Source(_halves(trace, source_address_byte)), ours())}
        cases[UNSTEERED] = {OURS: Arm(by_flow, ours(), may_drop=True), PEER: Arm(by_flow, STOCK)}
    return cases


def _sample(rounds: int, *, headline_only: bool) -> Samples:
    routes = ",\n".join(native_text("routes").splitlines())
    with tempfile.TemporaryDirectory(prefix="nearslice-") as scratch:
        cases = _cases(Path(scratch), headline_only=headline_only)
        samples: Samples = {(case, arm): [] for case, arms in cases.items() for arm in arms}
        progress = Progress(rounds * len(samples))
        for _ in range(rounds):
            for case in random.sample(list(cases), len(cases)):
                for name in random.sample(list(cases[case]), len(cases[case])):
                    samples[case, name].append(cases[case][name].run(routes, Path(scratch)))
                    progress.step(f"{case}, {name}: {samples[case, name][-1]['mpps']:.2f} Mpps")
    return samples


def _expiry_tails(rounds: int) -> list[tuple[float, float]]:
    """The 99th percentile with no flow expiring, and with all doing so as fast as they come."""
    note("Comparing the tail with and without expiry")
    never, soon = 300, 1
    with tempfile.TemporaryDirectory(prefix="nearslice-") as scratch:
        trace = _synthesise(Path(scratch), MANY_FLOWS, MANY_FLOWS)
        both = (
            {
                timeout: tail_while_forgetting(trace, timeout, Path(scratch))
                for timeout in random.sample([never, soon], 2)
            }
            for _ in range(rounds)
        )
        return [(one[never], one[soon]) for one in both]


def measure(rounds: int, *, headline_only: bool) -> Outcome:
    require_fastclick()
    samples = _sample(rounds, headline_only=headline_only)
    mpps: dict[str, dict[str, list[float]]] = {}
    for (case, name), runs in samples.items():
        mpps.setdefault(case, {})[name] = [run["mpps"] for run in runs]

    def ratio(first: list[float], second: list[float]) -> Estimate:
        return paired_ratio(list(zip(first, second, strict=True)))

    over_stock = {
        case: ratio(arms[OURS], arms[PEER]) for case, arms in mpps.items() if PEER in arms
    }
    bases = {MANY: FEW, FULL_TABLE: HEADLINE, STEERED: HEADLINE, UNSTEERED: HEADLINE}
    bases |= {f"tables in {placement}": HEADLINE for placement in PLACEMENTS}
    among_ours = {
        f"{case} over {base}": ratio(mpps[case][OURS], mpps[base][OURS])
        for case, base in bases.items()
        if case in mpps
    }
    details: Json = {
        "flows": FLOWS,
        "frame_bytes": FRAME_BYTES,
        "mpps": mpps[HEADLINE],
        "cases": mpps,
        "over_stock": {case: ratio_fields(one) for case, one in over_stock.items()},
        "among_ours": {case: ratio_fields(one) for case, one in among_ours.items()},
    }
    rows = [
        [
            case,
            *(f"{median(arms[name]):.2f}" if name in arms else "" for name in (OURS, PEER, BARE)),
            show_ratio(over_stock[case]) if PEER in arms else "",
        ]
        for case, arms in mpps.items()
    ]
    title = f"Median Mpps with 3,120 routes; one core and {FRAME_BYTES}-byte UDP unless named"
    tables = [Table(title, ["case", OURS, PEER, BARE, f"{OURS}/{PEER}"], rows)]
    if not headline_only:
        sizes = samples[MANY, OURS][0]
        details["bytes_per_flow"] = {"NAPT": sizes["nat"], "FlowBalancer": sizes["lb"]}
        rows = [[case, show_ratio(one)] for case, one in among_ours.items()]
        rows += [
            [f"{name}'s bytes per flow at {MANY_FLOWS:,}", f"{size:.0f}"]
            for name, size in details["bytes_per_flow"].items()
        ]
        tails = _expiry_tails(rounds)
        details["p99_without/with_expiry"] = ratio_fields(paired_ratio(tails))
        medians = ", ".join(f"{median(arm) / 1000:.1f}" for arm in zip(*tails, strict=True))
        rows.append([f"p99 without and with expiry, {medians} µs", show_ratio(paired_ratio(tails))])
        tables.append(Table("Ours alone", ["", ""], rows))
    return Outcome(
        baseline=f"CheckIPHeader, DirectIPLookup, DecIPTTL, {', '.join(STOCK_FLOW_ELEMENTS)}",
        ratio=over_stock[HEADLINE],
        details=details,
        tables=tables,
    )
