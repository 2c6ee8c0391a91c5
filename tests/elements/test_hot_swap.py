"""Hot-swapping a configuration keeps the old one's flows, and gives back its memory."""

import re
import time
from pathlib import Path

import pytest
from captures import TCP, ethernet, packet, pcap
from control import router
from support import SANITIZED, needs_click

pytestmark = needs_click

SOURCE = "gen :: LoadGen(trace, RATE 100kpps, LOOPS 0, QUIET true{})"
CONFIGURATIONS = {
    "LoadGen": SOURCE.format("") + " -> Discard;",
    "queued packets": SOURCE.format("")
    + " -> queue :: Queue(64) -> RatedUnqueue(50000) -> Discard;",
    "SlicePool": "SliceInfo(SIMULATE 4); pool :: SlicePool(PLACEMENT nearest);"
    + SOURCE.format(", POOL pool")
    + " -> SliceCheck(pool) -> Discard;",
    "SliceKVS": "SliceInfo(SIMULATE 4);"
    + SOURCE.format("")
    + " -> CheckFrame -> SliceKVS(FILL 50000, PLACEMENT nearest) -> Discard;",
    "the chain": SOURCE.format("")
    + " -> CheckFrame -> RouteLookup(GENERATE 10) -> NAPT(203.0.113.1, CAPACITY 20000)"
    + " -> FlowBalancer(198.51.100.1, CAPACITY 20000) -> LatencyMeter;",
}


def resident_mebibytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_a_swapped_out_element_frees_its_memory(name, trace, tmp_path):
    """DPDK has 128 MiB, which 25 pools would overflow."""
    (tmp_path / "trace").symlink_to(trace)
    with router(CONFIGURATIONS[name], tmp_path) as (click, ask):
        sizes = []
        for number in range(25):
            text = f'require(package "nearslice"); {CONFIGURATIONS[name]} s{number} :: Idle;'
            ask(f"WRITEDATA hotconfig {len(text)}\r\n{text}")
            while f"s{number}\n" not in ask("READ list\r\n") or ask("READ gen.count\r\n") == "0":
                time.sleep(0.005)
            sizes.append(resident_mebibytes(click))
    assert SANITIZED or sizes[-1] - max(sizes[:10]) < 15


@pytest.mark.parametrize(("second_backend", "kept"), [("10.1.0.2", 40), ("10.1.0.3", 30)])
def test_the_flows_are_kept_unless_their_backend_has_gone(second_backend, kept, tmp_path):
    def configuration(active, backend):
        return f"""active_{active} :: FromDump(trace, ACTIVE {active}) -> CheckFrame(IPV6 true)
            -> nat :: NAPT(203.0.113.1) -> lb :: FlowBalancer(10.1.0.1, {backend}, 2001:db8:1::1)
            -> out :: Counter -> Discard;"""

    def flows(ask):
        tables = (ask(f"READ {name}.table\r\n").splitlines() for name in ("nat", "lb"))
        return [{line.rpartition(" ")[0] for line in table} for table in tables]

    ends = [("10.0.0.1", "192.0.2.1"), ("2001:db8::1", "2001:db8::2")]
    packets = [packet(b"", TCP, pair, (port, 80)) for pair in ends for port in range(1, 21)]
    (tmp_path / "trace").write_bytes(pcap([ethernet(ip) for ip in packets]))
    with router(configuration("true", "10.1.0.2"), tmp_path) as (_, ask):
        while ask("READ out.count\r\n") != "40":
            time.sleep(0.005)
        mapped, balanced = flows(ask)
        text = 'require(package "nearslice");' + configuration("false", second_backend)
        ask(f"WRITEDATA hotconfig {len(text)}\r\n{text}")
        while ask("READ out.count\r\n") != "0":
            time.sleep(0.005)
        still_mapped, still_balanced = flows(ask)
    assert (len(mapped), len(balanced), len(still_balanced)) == (20, 40, kept)
    assert still_mapped == mapped
    assert still_balanced <= balanced
