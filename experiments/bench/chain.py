"""Our Router-NAPT-LB beside the fastest chain of stock elements, both in FastClick."""

import random
import tempfile
from pathlib import Path
from statistics import median

from .. import installation, machine
from ..errors import CommandError
from ..fastclick import Launch, element_classes, quoted
from ..intervals import paired_ratio
from ..process import native_text
from ..progress import Progress
from ..tables import Table
from .outcome import Outcome

FLOWS = 32_000
FRAME_BYTES = 60

STOCK_FLOW_ELEMENTS = ("FlowIPManager_CuckooPP", "FlowIPNAT", "FlowIPLoadBalancer")

PIPELINES = {
    "nearslice": """CheckIPHeader(OFFSET 14) -> RouteLookup({routes}) -> DecIPTTL
        -> NAPT(ADDRESS 203.0.113.1)
        -> FlowBalancer(BACKEND 198.51.100.1, BACKEND 198.51.100.2)""",
    "stock": """CheckIPHeader(OFFSET 14) -> DirectIPLookup({routes}) -> DecIPTTL
        -> FlowIPManager_CuckooPP -> FlowIPNAT(SIP 203.0.113.1)
        -> FlowIPLoadBalancer(DST 198.51.100.1, DST 198.51.100.2, VIP 192.0.2.80)""",
    "MAC swap alone": "EtherMirror",
}


def _require_fastclick() -> None:
    click = installation.click()
    if not click:
        raise CommandError("bench chain runs in FastClick: install it and build nearslice again")
    if not set(STOCK_FLOW_ELEMENTS) <= element_classes(click):
        raise CommandError(
            f"the stock chain needs {', '.join(STOCK_FLOW_ELEMENTS)}: use a FastClick with the "
            "flow subsystem and C++17"
        )


def _write_configurations(folder: Path) -> dict[str, Path]:
    routes = ",\n".join(native_text("routes").splitlines())
    harness = quoted(Path(__file__).with_name("harness.click"))
    paths = {}
    for index, (name, pipeline) in enumerate(PIPELINES.items()):
        paths[name] = folder / f"{index}.click"
        paths[name].write_text(
            'require(package "nearslice");\n'
            f"elementclass Pipeline {{ input -> {pipeline.format(routes=routes)} -> output; }}\n"
            f"require(library {harness});\n"
        )
    return paths


def _mpps(configuration: Path, trace: Path) -> float:
    values = Launch(
        configuration,
        cpus=machine.allowed_cpus()[-1:],
        devices=[f"net_pcap0,rx_pcap={trace},infinite_rx=1"],
        parameters={},
        mebibytes=512,
        # Zeroes new memory: FlowIPManager_CuckooPP reads an index that it never sets, and crashes
        # on some heaps. No pipeline allocates while it is being timed.
        environment={"MALLOC_PERTURB_": "255"},
    ).run(["rate.pps", "rx.count", "tx.count"], timeout=120)
    if values["rx.count"] != values["tx.count"]:
        raise CommandError(f"a pipeline dropped packets, so its rate means nothing: {values}")
    return float(values["rate.pps"]) / 1e6


def measure(rounds: int) -> Outcome:
    _require_fastclick()
    mpps: dict[str, list[float]] = {name: [] for name in PIPELINES}
    with tempfile.TemporaryDirectory(prefix="nearslice-") as scratch:
        trace = Path(scratch) / "flows.pcap"
        sizes = [f"--packets={FLOWS}", f"--flows={FLOWS}", f"--size={FRAME_BYTES}"]
        native_text("trace", "synth", trace, *sizes)
        configurations = _write_configurations(Path(scratch))
        progress = Progress(rounds * len(PIPELINES))
        for _ in range(rounds):
            for name in random.sample(list(PIPELINES), len(PIPELINES)):
                mpps[name].append(_mpps(configurations[name], trace))
                progress.step(f"{name}: {mpps[name][-1]:.2f} Mpps")

    table = Table(
        f"Mpps on one core: {FRAME_BYTES}-byte UDP, {FLOWS:,} flows in random order, 3,120 routes",
        ["pipeline", "median", "least", "most"],
        [
            [name, *(f"{pick(rates):.2f}" for pick in (median, min, max))]
            for name, rates in mpps.items()
        ],
    )
    return Outcome(
        baseline=f"CheckIPHeader, DirectIPLookup, DecIPTTL, {', '.join(STOCK_FLOW_ELEMENTS)}",
        ratio=paired_ratio(list(zip(mpps["nearslice"], mpps["stock"], strict=True))),
        details={"flows": FLOWS, "frame_bytes": FRAME_BYTES, "mpps": mpps},
        tables=[table],
    )
