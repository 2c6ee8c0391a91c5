"""Our Router-NAPT-LB beside the fastest chain of stock elements, both in FastClick."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import median

from cli import Json, installation, machine
from cli.errors import CommandError
from cli.hosts import chains
from cli.hosts.fastclick import (
    FLOW_ELEMENTS,
    ZEROED_HEAP,
    Router,
    library,
    missing_flow_elements,
    require_click,
)
from cli.outcome import Outcome
from cli.process import nearslice
from cli.runner import Dice, Runner, control_of, repeated_by, with_control
from cli.statistics import paired_ratio
from cli.terminal import Table

from . import turns
from .cases import chosen_case

FLOWS = 32_000
FRAME_BYTES = 60
MANY_FLOWS = 1_000_000
NEW_FLOWS = 60_000  # the stock NAT has one address

OURS, PEER, BARE = "nearslice", "stock", "MAC swap alone"
HEADLINE = "32,000 flows"
FEW = "LoadGen, 32,000 flows"
MANY = "LoadGen, 1,000,000 flows"
VARIANTS = "ours with other parameters"
REPLIES = "each request and its reply"
IPV6 = "IPv6, 32,000 flows"
STEERED = "two cores, by source"
UNSTEERED = "two cores, by flow"

# What --case measures. The first of each gives the ratio, and any other is compared with it.
_BY_OPTION = {
    "32000-flows": [HEADLINE],
    "1000-flows": ["1,000 flows"],
    "campus": ["campus mix, 4,000 flows"],
    "new-flows": ["LoadGen, 60,000 new flows"],
    "million-flows": [FEW, MANY],
    "two-cores": [UNSTEERED, HEADLINE],
    "variants": [HEADLINE, VARIANTS, REPLIES, IPV6],
}

# Our chain with other parameters.
_VARIANTS: dict[str, Json] = {
    "separate elements": {"FUSED": False},
    "270,849 routes": {"ROUTE_COUNT": 270849},
    **{
        f"tables in {name}": {"TABLES": f"PLACEMENT {name}"} for name in ("nearest", "nearest-half")
    },
}

_CHAINS = {
    OURS: "parts/router-napt-lb-chain.click",
    PEER: "bench/stock-chain.click",
    BARE: "parts/forwarding-chain.click",
}
_WITH_TABLES, _ROUND_TRIP = "bench/tables.click", "bench/round-trip.click"

# The traffic is IPv4, so a table for IPv6 would only count against the bytes for a flow.
_LARGE_TABLES = {"FLOWS": MANY_FLOWS, "IPV6_FLOWS": 1, "PUBLIC": "203.0.113.1-203.0.113.17"}
_MAX_MISSING = 0.002  # of the packets, as ToDPDKDevice may hold the last burst of a turn


@cache
def _flattened(arm: str, **parameters: object) -> chains.Chain:
    own = {"STEER": False, **_VARIANTS.get(arm, {}), **parameters}
    if arm == PEER:
        ipv4 = (route for route in nearslice("routes").splitlines() if ":" not in route)
        own["ROUTE_LIST"] = ",".join(ipv4)
    ours = _WITH_TABLES if "TABLES" in own else _CHAINS[OURS]
    file = _ROUND_TRIP if arm == REPLIES else _CHAINS.get(arm, ours)
    return chains.flatten(arm, installation.CONF / file, own)


@dataclass(frozen=True)
class Case:
    """Packets come from a looping capture device with a core for each trace, or from LoadGen."""

    arms: Sequence[str]  # the first is the baseline
    traces: Sequence[Path]
    loadgen_loops: int | None = None  # 0 loops for ever
    parameters: Json = field(default_factory=dict)
    warm_up: float = 0.15
    dense_pool: bool = True
    may_drop: bool = False

    def _router(self, arms: Sequence[str], ending: str) -> Router:
        if self.loadgen_loops is None:
            graph = ["from-device", *["dense-pool"] * self.dense_pool]
            device = f"net_pcap0,{''.join(f'rx_pcap={one},' for one in self.traces)}infinite_rx=1"
        else:
            graph, device = ["from-loadgen"], "net_null0"
        classes = {
            f"Arm{n}": _flattened(repeated_by(arm), **self.parameters) for n, arm in enumerate(arms)
        }
        statements = [chain.definition(name) for name, chain in classes.items()]
        statements.append(turns.behind_a_switch(list(classes)))
        statements += [library(f"bench/{name}.click") for name in (*graph, ending)]
        parameters = {"TRACE": self.traces[0], "LOOPS": self.loadgen_loops}
        cpus = machine.usable_cpus()[-len(self.traces) :]
        return Router(statements, parameters, cpus, [device], 1024, ZEROED_HEAP)

    def _check(self, arm: str, received: float, sent: float) -> None:
        if sent < (1 - _MAX_MISSING) * received and not (self.may_drop and arm == OURS):
            raise CommandError(
                f"{arm} passed {sent:,.0f} of {received:,.0f} packets, so its rate means nothing"
            )

    def _one_pass(self, arm: str) -> float:
        """Only a new process has no flows, so such arms cannot take turns."""
        values = self._router([arm], "one-pass").run(["rx.achieved_pps", "rx.count", "tx.count"])
        pps, received, sent = map(float, values.values())
        self._check(arm, received, sent)
        return pps / 1e6

    def round(self, dice: Dice) -> Json:
        """Gives each arm's `mpps`, and the `bytes` for a flow in each of our flow tables."""
        arms = with_control(*self.arms)
        order = dice.order(arms)
        if self.loadgen_loops:
            return {"mpps": {arm: self._one_pass(arm) for arm in order}}
        tables = {name: f"chain/arm{order.index(OURS)}/chain/{name}" for name in ("nat", "lb")}
        handlers = [f"{table}.{what}" for table in tables.values() for what in ("bytes", "flows")]
        found = turns.take_turns(
            self._router(order, "chain-turns"), order, dice.seed, self.warm_up, handlers
        )
        for arm in arms:
            self._check(
                arm, *(sum(one[arm][counter] for one in found.passes) for counter in (1, 2))
            )
        return {
            "mpps": found.medians(lambda seconds, _, sent: sent / seconds / 1e6),
            "bytes": {
                name: int(found.handlers[f"{table}.bytes"])
                / max(int(found.handlers[f"{table}.flows"]), 1)
                for name, table in tables.items()
            },
        }


def _synthesise(folder: Path, flows: int, packets: int, *options: str) -> Path:
    trace = folder / f"{flows}-{packets}{''.join(options)}.pcap".replace(
        "=", ""
    )  # DPDK would split it
    sizes = [f"--packets={packets}", f"--flows={flows}", f"--size={FRAME_BYTES}"]
    nearslice("trace", "synth", trace, *sizes, *options)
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


def _cases(folder: Path, chosen: list[str] | None) -> dict[str, Case]:
    def made(flows: int, packets: int, *options: str) -> list[Path]:
        return [_synthesise(folder, flows, packets, *options)]

    ours, pair, three = [OURS], [PEER, OURS], [PEER, OURS, BARE]
    usual = cache(lambda: made(FLOWS, FLOWS))
    source_address_byte, source_port_byte = 29, 35

    # The capture device keeps an mbuf for each packet, which for a million would be all that we
    # measured. So those cases use LoadGen, and have one of 32,000 flows to be compared with.
    # Each flow comes thrice, so that packets do not find their flows in the order of the table.
    on_one_core: dict[str, Callable[[], Case]] = {
        HEADLINE: lambda: Case(three, usual()),
        "small-page pool": lambda: Case(three, usual(), dense_pool=False),
        "1,000 flows": lambda: Case(three, made(1000, FLOWS)),
        "campus mix, 4,000 flows": lambda: Case(three, made(4000, FLOWS, "--size=0")),
        VARIANTS: lambda: Case([OURS, *_VARIANTS], usual()),
        REPLIES: lambda: Case([OURS, REPLIES], usual()),
        IPV6: lambda: Case([OURS, BARE], made(FLOWS, FLOWS, "--ipv6=100", "--size=80")),
        FEW: lambda: Case(three, made(FLOWS, 3 * FLOWS), 0),
        MANY: lambda: Case(ours, made(MANY_FLOWS, 3 * MANY_FLOWS), 0, _LARGE_TABLES, warm_up=1.5),
        "LoadGen, 60,000 new flows": lambda: Case(pair, made(NEW_FLOWS, NEW_FLOWS), 1),
        "LoadGen, 1,000,000 new flows": lambda: Case(
            ours, made(MANY_FLOWS, MANY_FLOWS), 1, _LARGE_TABLES
        ),
    }
    on_two_cores: dict[str, Callable[[], Case]] = {
        STEERED: lambda: Case(ours, _halves(usual()[0], source_address_byte)),
        UNSTEERED: lambda: Case(pair, _halves(usual()[0], source_port_byte), may_drop=True),
    }
    makers = on_one_core | (on_two_cores if len(machine.usable_cpus()) > 1 else {})
    if not set(chosen or ()) <= set(makers):
        raise CommandError("that case needs two CPUs: widen the affinity, or choose another")
    return {name: makers[name]() for name in chosen or makers}


def _expiry_tails(runner: Runner) -> list[list[float]]:
    """The 99th percentiles in ns when every packet opens a flow, and none or all then expire."""
    trace = _synthesise(runner.scratch, MANY_FLOWS, MANY_FLOWS)

    def tail(timeout: str, _: Dice) -> Json:
        parameters = _LARGE_TABLES | {"TRACE": trace, "TABLES": timeout, "STEER": False}
        files = [library(_WITH_TABLES), library("bench/tail.click")]
        values = Router(files, parameters, [machine.last_cpu()]).run(["meter.summary"])
        return dict(json.loads(values["meter.summary"])["scheduled_latency_ns"])

    tails = runner.sweep(["UDP_TIMEOUT 300", "UDP_TIMEOUT 1"], tail)
    return [[run["p99"] for run in runs] for runs in tails.values()]


def _time_above_bare(mpps: Mapping[str, Sequence[float]], arm: str) -> list[float]:
    """In µs, and at least a nanosecond, as a disturbed round may put an arm ahead of the swap."""
    return [max(1 / own - 1 / bare, 1e-3) for own, bare in zip(mpps[arm], mpps[BARE], strict=True)]


def measure(runner: Runner) -> Outcome:
    if missing := missing_flow_elements(require_click("bench chain")):
        raise CommandError(
            f"the stock chain needs {', '.join(missing)}: use a FastClick with the flow subsystem "
            "and C++17"
        )
    chosen = chosen_case(runner.options, _BY_OPTION)
    cases = _cases(runner.scratch, chosen)
    headline = next(iter(cases))
    runs = runner.sweep(cases, lambda case, dice: cases[case].round(dice))
    mpps = {
        case: {arm: [one["mpps"][arm] for one in rounds] for arm in with_control(*cases[case].arms)}
        for case, rounds in runs.items()
    }
    in_turns = [mpps.pop(case) for case in (VARIANTS, REPLIES) if case in mpps]
    controls = {
        case: paired_ratio(arms.pop(control_of(PEER)), arms[PEER])
        for case, arms in mpps.items()
        if PEER in arms
    }
    over_stock = {case: paired_ratio(mpps[case][OURS], mpps[case][PEER]) for case in controls}
    among_ours = {
        f"{case} over {base}": paired_ratio(mpps[case][OURS], mpps[base][OURS])
        for case, base in {MANY: FEW, STEERED: HEADLINE, UNSTEERED: HEADLINE}.items()
        if case in mpps
    } | {
        f"{arm}, in turns with {OURS}": paired_ratio(own, arms[OURS])
        for arms in in_turns
        for arm, own in arms.items()
        if arm != OURS
    }
    above_bare = {
        case: paired_ratio(_time_above_bare(arms, PEER), _time_above_bare(arms, OURS))
        for case, arms in mpps.items()
        if case in (HEADLINE, FEW)
    }
    details: Json = {
        "flows": FLOWS,
        "frame_bytes": FRAME_BYTES,
        "mpps": mpps[headline],
        "cases": mpps,
    }
    for name, ratios in {
        "over_stock": over_stock,
        "above_bare": above_bare,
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
    rows = [[case, str(one)] for case, one in among_ours.items()]
    rows += [
        [f"{case}: stock's time above a MAC swap, over ours", str(one)]
        for case, one in above_bare.items()
    ]
    if not chosen:
        sizes, tails = runs[MANY][0]["bytes"], _expiry_tails(runner)
        details["bytes_per_flow"] = {"NAPT": sizes["nat"], "FlowBalancer": sizes["lb"]}
        details["p99_without/with_expiry"] = paired_ratio(*tails).fields()
        for name, size in details["bytes_per_flow"].items():
            rows.append([f"{name}'s bytes per flow at {MANY_FLOWS:,}", f"{size:.0f}"])
        medians = ", ".join(f"{median(arm) / 1000:.1f}" for arm in tails)
        rows.append([f"p99 without and with expiry, {medians} µs", str(paired_ratio(*tails))])
    if rows:
        tables.append(Table("Ours alone", ["", ""], rows))
    baseline = f"CheckIPHeader, DirectIPLookup, DecIPTTL, {', '.join(FLOW_ELEMENTS)}"
    return Outcome(baseline, over_stock[headline], controls[headline], details, tables)
