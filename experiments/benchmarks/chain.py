"""Our Router-NAPT-LB beside the fastest chain of stock elements, both in FastClick."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from cli import Json, machine
from cli.errors import CommandError
from cli.hosts.fastclick import FLOW_ELEMENTS, Router, library, missing_flow_elements, require_click, upper_case
from cli.outcome import Outcome
from cli.process import nearslice
from cli.runner import Runner, control_of
from cli.statistics import paired_ratio
from cli.terminal import Table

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
PLACED = {f"tables in {name}": name for name in ("nearest", "nearest-half")}

_CHAINS = {
    OURS: "bench/nearslice-chain.click",
    PEER: "bench/stock-chain.click",
    BARE: "parts/forwarding-chain.click",
}
_LARGE_TABLES = {"flows": MANY_FLOWS, "public": "203.0.113.1-203.0.113.17"}
_LAST_BURST = 32  # which ToDPDKDevice may still hold at the end

# This zeroes new memory. FlowIPManager_CuckooPP reads an index that it never sets, and crashes on
# some heaps. No chain allocates while it is being timed.
_ENVIRONMENT = {"MALLOC_PERTURB_": "255"}


@dataclass(frozen=True)
class Case:
    """Packets come from a looping capture device with a core for each trace, or from LoadGen."""

    arms: Sequence[str]
    traces: Sequence[Path]
    loadgen_loops: int | None = None  # 0 loops for ever
    parameters: Json = field(default_factory=dict)
    dense_pool: bool = True
    may_drop: bool = False

    def run(self, arm: str, routes: str) -> Json:
        """Gives `mpps`, and for our chain each flow table's bytes for a flow."""
        if self.loadgen_loops is None:
            graph = ["from-device", *["dense-pool"] * self.dense_pool]
            device = f"net_pcap0,{''.join(f'rx_pcap={one},' for one in self.traces)}infinite_rx=1"
        else:
            graph, device = ["from-loadgen"], "net_null0"
        end, rate = ("one-pass", "rx.achieved_pps") if self.loadgen_loops else ("rate", "rate.pps")
        files = [_CHAINS[arm], *(f"bench/{name}.click" for name in (*graph, end))]
        parameters: Json = {"trace": self.traces[0], "loops": self.loadgen_loops, "warm_up": 0.3}
        parameters |= {"steer": False, "route_list": routes if arm == PEER else None}
        tables = ("nat", "lb") if arm == OURS else ()
        sizes = [f"chain/{name}/table.{what}" for name in tables for what in ("bytes", "flows")]
        values = Router(
            list(map(library, files)),
            upper_case(parameters | self.parameters),
            machine.allowed_cpus()[-len(self.traces) :],
            [device],
            environment=_ENVIRONMENT,
        ).run([rate, "rx.count", "tx.count", *sizes])

        dropped = int(values["rx.count"]) - int(values["tx.count"])
        if dropped >= _LAST_BURST and not (self.may_drop and arm == OURS):
            raise CommandError(f"a chain dropped packets, so its rate means nothing: {values}")
        return {"mpps": float(values[rate]) / 1e6} | {
            name: int(values[size]) / int(values[flows])
            for name, size, flows in zip(tables, sizes[::2], sizes[1::2], strict=True)
        }


def _synthesise(folder: Path, flows: int, packets: int, frame_bytes: int = FRAME_BYTES) -> Path:
    trace = folder / f"{flows}-{packets}-{frame_bytes}.pcap"
    sizes = [f"--packets={packets}", f"--flows={flows}", f"--size={frame_bytes}"]
    nearslice("trace", "synth", trace, *sizes)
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


def _cases(folder: Path, *, quick: bool) -> dict[str, Case]:
    def made(flows: int, packets: int, frame_bytes: int = FRAME_BYTES) -> list[Path]:
        return [_synthesise(folder, flows, packets, frame_bytes)]

    ours, pair, three = [OURS], [PEER, OURS], [PEER, OURS, BARE]
    usual = made(FLOWS, FLOWS)
    cases = {HEADLINE: Case(three, usual)}
    if quick:
        return cases

    # The capture device keeps an mbuf for each packet, which for a million would be all that we
    # measured. So those cases use LoadGen, and have one of 32,000 flows to be compared with.
    # Each flow comes thrice, so that packets do not find their flows in the order of the table.
    cases |= {
        "small-page pool": Case(three, usual, dense_pool=False),
        "1,000 flows": Case(pair, made(1000, FLOWS)),
        "campus mix, 4,000 flows": Case(pair, made(4000, FLOWS, 0)),
        FULL_TABLE: Case(ours, usual, parameters={"route_count": 270849}),
        FEW: Case(three, made(FLOWS, 3 * FLOWS), 0),
        MANY: Case(ours, made(MANY_FLOWS, 3 * MANY_FLOWS), 0, _LARGE_TABLES | {"warm_up": 1.5}),
        "LoadGen, 60,000 new flows": Case(pair, made(NEW_FLOWS, NEW_FLOWS), 1),
        "LoadGen, 1,000,000 new flows": Case(ours, made(MANY_FLOWS, MANY_FLOWS), 1, _LARGE_TABLES),
    }
    for case, placement in PLACED.items():
        cases[case] = Case(ours, usual, parameters={"tables": f"PLACEMENT {placement}"})
    if len(machine.allowed_cpus()) > 1:
        source_address_byte, source_port_byte = 29, 35
        cases[STEERED] = Case(ours, _halves(usual[0], source_address_byte))
        cases[UNSTEERED] = Case(pair, _halves(usual[0], source_port_byte), may_drop=True)
    return cases


def _expiry_tails(runner: Runner) -> list[list[float]]:
    """The 99th percentiles in ns when every packet opens a flow, and none or all then expire."""
    trace = _synthesise(runner.scratch, MANY_FLOWS, MANY_FLOWS)

    def tail(timeout: str, _: int) -> Json:
        parameters = _LARGE_TABLES | {"trace": trace, "tables": timeout, "steer": False}
        files = [library(_CHAINS[OURS]), library("bench/tail.click")]
        values = Router(files, upper_case(parameters), [machine.last_cpu()]).run(
            ["meter.summary", "meter.count"]
        )
        return dict(json.loads(values["meter.summary"])["scheduled_latency_ns"])

    tails = runner.sweep(["UDP_TIMEOUT 300", "UDP_TIMEOUT 1"], tail)
    return [[run["p99"] for run in runs] for runs in tails.values()]


def measure(runner: Runner) -> Outcome:
    if missing := missing_flow_elements(require_click("bench chain")):
        raise CommandError(
            f"the stock chain needs {', '.join(missing)}: use a FastClick with the flow subsystem "
            "and C++17"
        )
    cases = _cases(runner.scratch, quick=runner.options.quick)
    routes = ",".join(line for line in nearslice("routes").splitlines() if ":" not in line)
    runs = runner.compare(
        {name: case.arms for name, case in cases.items()},
        lambda case, arm: cases[case].run(arm, routes),
    )
    mpps = {
        case: {arm: [run["mpps"] for run in own] for arm, own in arms.items()}
        for case, arms in runs.items()
    }
    controls = {
        case: paired_ratio(arms.pop(control_of(PEER)), arms[PEER])
        for case, arms in mpps.items()
        if PEER in arms
    }
    over_stock = {case: paired_ratio(mpps[case][OURS], mpps[case][PEER]) for case in controls}
    bases = {MANY: FEW} | dict.fromkeys([FULL_TABLE, STEERED, UNSTEERED, *PLACED], HEADLINE)
    among_ours = {
        f"{case} over {base}": paired_ratio(mpps[case][OURS], mpps[base][OURS])
        for case, base in bases.items()
        if case in mpps
    }
    details: Json = {
        "flows": FLOWS,
        "frame_bytes": FRAME_BYTES,
        "mpps": mpps[HEADLINE],
        "cases": mpps,
    }
    for name, ratios in {
        "over_stock": over_stock,
        "among_ours": among_ours,
        "controls": controls,
    }.items():
        details[name] = {case: one.fields() for case, one in ratios.items()}
    rows = [
        [
            case,
            *(f"{median(arms[name]):.2f}" if name in arms else "" for name in _CHAINS),
            *(str(ratios.get(case, "")) for ratios in (over_stock, controls)),
        ]
        for case, arms in mpps.items()
    ]
    title = (
        f"Median Mpps with the generated routes; one core and {FRAME_BYTES}-byte UDP unless named"
    )
    tables = [Table(title, ["case", *_CHAINS, f"{OURS}/{PEER}", "control"], rows)]
    if not runner.options.quick:
        sizes, tails = runs[MANY][OURS][0], _expiry_tails(runner)
        details["bytes_per_flow"] = {"NAPT": sizes["nat"], "FlowBalancer": sizes["lb"]}
        details["p99_without/with_expiry"] = paired_ratio(*tails).fields()
        rows = [[case, str(one)] for case, one in among_ours.items()]
        for name, size in details["bytes_per_flow"].items():
            rows.append([f"{name}'s bytes per flow at {MANY_FLOWS:,}", f"{size:.0f}"])
        medians = ", ".join(f"{median(arm) / 1000:.1f}" for arm in tails)
        rows.append([f"p99 without and with expiry, {medians} µs", str(paired_ratio(*tails))])
        tables.append(Table("Ours alone", ["", ""], rows))
    baseline = f"CheckIPHeader, DirectIPLookup, DecIPTTL, {', '.join(FLOW_ELEMENTS)}"
    return Outcome(baseline, over_stock[HEADLINE], controls[HEADLINE], details, tables)
