"""Runs one pipeline flat out in FastClick, and measures its packets per second."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import installation, machine
from ..errors import CommandError
from ..fastclick import Launch, element_classes, quoted

STOCK_FLOW_ELEMENTS = ("FlowIPManager_CuckooPP", "FlowIPNAT", "FlowIPLoadBalancer")

LARGE_POOL = "203.0.113.1-203.0.113.17"  # ports for a million flows

MAC_SWAP = "input -> EtherMirror -> output;"

STOCK = """input -> CheckIPHeader(OFFSET 14) -> DirectIPLookup({routes}) -> DecIPTTL
    -> FlowIPManager_CuckooPP -> FlowIPNAT(SIP 203.0.113.1)
    -> FlowIPLoadBalancer(DST 198.51.100.1, DST 198.51.100.2, VIP 192.0.2.80) -> output;"""


def ours(tables: str = "", addresses: str = "203.0.113.1", routes: str = "{routes}") -> str:
    """With its return path connected, so that it keeps all the state that replies need."""
    return f"""input -> CheckFrame -> RouteLookup({routes}) -> DecIPTTL
        -> nat :: NAPT(ADDRESS {addresses}, {tables})
        -> lb :: FlowBalancer(BACKEND 198.51.100.1, BACKEND 198.51.100.2, {tables}) -> output;
        Idle -> [1] lb [1] -> [1] nat [1] -> Discard;"""


def require_fastclick() -> None:
    click = installation.click()
    if not click:
        raise CommandError("bench chain runs in FastClick: install it and build nearslice again")
    if not set(STOCK_FLOW_ELEMENTS) <= element_classes(click):
        raise CommandError(
            f"the stock chain needs {', '.join(STOCK_FLOW_ELEMENTS)}: use a FastClick with the "
            "flow subsystem and C++17"
        )


@dataclass(frozen=True)
class Source:
    """A looping capture device with a queue and a core for each trace, or else LoadGen."""

    traces: Sequence[Path]
    generator_loops: int | None = None  # for LoadGen: 0 loops for ever
    warm_up_seconds: float = 0.3  # until every flow has been seen

    # Without huge pages FastClick gives each mbuf a page, and so all headers the same few cache
    # sets. Unless this is set, every pipeline receives into a pool laid out as on huge pages.
    small_page_pool: bool = False

    def pool(self) -> str:
        if self.small_page_pool:
            return ""
        if self.generator_loops is None:
            return "CacheDirector(rx, PLACEMENT stock);"
        return "pool :: SlicePool(PLACEMENT stock);"

    def declaration(self) -> str:
        if self.generator_loops is None:
            return "FromDPDKDevice(0)"
        # FastClick finds the stock chain's batches only behind a device, even one that is off.
        return (
            f"LoadGen({quoted(self.traces[0])}, RATE max, LOOPS {self.generator_loops},"
            "POOL pool, STOP true);"
            "FromDPDKDevice(0, ACTIVE false) -> pipeline; rx"
        )

    def device(self) -> str:
        if self.generator_loops is not None:
            return "net_null0"
        return f"net_pcap0,{''.join(f'rx_pcap={trace},' for trace in self.traces)}infinite_rx=1"


@dataclass(frozen=True)
class Arm:
    source: Source
    pipeline: str
    may_drop: bool = False

    def run(self, routes: str, folder: Path) -> dict[str, float]:
        """Gives `mpps`, and for our pipeline each flow element's bytes per flow."""
        source = self.source
        one_pass = bool(source.generator_loops)
        configuration = folder / "bench.click"
        configuration.write_text(
            'require(package "nearslice");\n'
            f"elementclass Pipeline {{ {self.pipeline.format(routes=routes)} }}\n"
            "pipeline :: Pipeline -> tx :: ToDPDKDevice(0);\n"
            f"rx :: {source.declaration()} -> pipeline;\n"
            f"{source.pool()}\n"
            + (
                "DriverManager(pause, wait 20ms, stop);\n"
                if one_pass
                else f"require(library {quoted(Path(__file__).with_name('harness.click'))});\n"
            )
        )
        rate = "rx.achieved_pps" if one_pass else "rate.pps"
        tables = [name for name in ("nat", "lb") if f"{name} ::" in self.pipeline]
        sizes = [f"pipeline/{name}.{what}" for name in tables for what in ("bytes", "flows")]
        values = Launch(
            configuration,
            cpus=machine.allowed_cpus()[-len(source.traces) :],
            devices=[source.device()],
            parameters={"WARM_UP": source.warm_up_seconds},
            mebibytes=512,
            # Zeroes new memory: FlowIPManager_CuckooPP reads an index that it never sets, and
            # crashes on some heaps. No pipeline allocates while it is being timed.
            environment={"MALLOC_PERTURB_": "255"},
        ).run([rate, "rx.count", "tx.count", *sizes], timeout=120)

        last_burst = 32  # ToDPDKDevice may still have it
        if int(values["rx.count"]) - int(values["tx.count"]) >= last_burst and not self.may_drop:
            raise CommandError(f"a pipeline dropped packets, so its rate means nothing: {values}")
        return {"mpps": float(values[rate]) / 1e6} | {
            name: int(values[f"pipeline/{name}.bytes"]) / int(values[f"pipeline/{name}.flows"])
            for name in tables
        }


def tail_while_forgetting(trace: Path, udp_timeout: int, folder: Path) -> float:
    """The 99th percentile in ns, from the scheduled time, when every packet opens a flow."""
    tables = f"CAPACITY 1000000, UDP_TIMEOUT {udp_timeout}"
    pipeline = ours(tables, LARGE_POOL, "GENERATE 3120")
    configuration = folder / "tail.click"
    configuration.write_text(
        f'require(package "nearslice"); elementclass Pipeline {{ {pipeline} }}\n'
        f"rx :: LoadGen({quoted(trace)}, RATE 200kpps, STOP true) -> Pipeline\n"
        "    -> meter :: LatencyMeter;\n"
    )
    launch = Launch(configuration, machine.allowed_cpus()[-1:], [], {}, mebibytes=512)
    values = launch.run(["meter.summary", "rx.count"], timeout=120)
    return float(json.loads(values["meter.summary"])["scheduled_latency_ns"]["p99"])
