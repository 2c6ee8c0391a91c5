"""Two-way replay through real chains: the replies must reach their clients' own addresses."""

import json
from collections import Counter

import pytest
from captures import TCP, UDP, ethernet, packet, pcap
from support import (
    DATA,
    SOURCE,
    bad_checksums,
    click_command,
    click_environment,
    execute,
    handler_values,
    needs_click,
    needs_data,
    needs_tshark,
    needs_two_cpus,
    tshark_fields,
)

pytestmark = needs_click

CHAINS = {
    "ours": SOURCE / "conf/parts/router-napt-lb-chain.click",
    "IPRewriter": SOURCE / "conf/examples/iprewriter.click",
}
PUBLIC = "203.0.113.1"


def through(chain, capture, options, folder):
    configuration = f"""require(library {chain});
        gen :: LoadGen({capture}, TWO_WAY true, RATE 100kpps, CLOCK link, STOP true, {options})
            -> link :: TestLink(DELAY 200us) -> Chain
            -> meter :: LatencyMeter(SOURCE gen, CLOCK link, CAPTURE back);"""
    command = click_command(configuration, "gen.summary", "meter.summary")
    return handler_values(execute(*command, cwd=folder, env=click_environment(folder)).stdout)


def segments(capture):
    ends = ("_ws.col.Source", "tcp.srcport", "_ws.col.Destination", "tcp.dstport")
    return tshark_fields(capture, *ends, "tcp.seq_raw")


@needs_data
@needs_tshark
@pytest.mark.parametrize("chain", CHAINS)
def test_the_replies_of_a_real_capture_reach_their_clients(chain, tmp_path):
    capture = DATA / "captures/pcpp-tls2.pcap"
    sent, meter = through(CHAINS[chain], capture, "LOOPS 2", tmp_path).values()
    from_servers = Counter(row for row in segments(capture) if row[1] == "443")
    back = segments(tmp_path / "back")
    assert from_servers.total() > 3000
    assert Counter(row for row in back if row[1] == "443") == from_servers + from_servers
    assert {row[0] for row in back if row[3] == "443" and "." in row[0]} == {PUBLIC}
    assert bad_checksums(tmp_path / "back") == 0
    assert sent["two_way"]["replies_held"] > 0
    assert meter["directions"]["replies"]["latency_ns"]["max"] == 200_000


def exchanges(clients):
    """Each client sends a request and gets two replies. All use one port."""
    frames = []
    for number in range(clients):
        ends, protocol = (f"10.0.0.{number + 1}", "192.0.2.1"), TCP if number % 2 else UDP
        frames.append(packet(protocol=protocol, ends=ends, ports=(40000, 7000)))
        frames += [packet(protocol=protocol, ends=ends[::-1], ports=(7000, 40000))] * 2
    return pcap([ethernet(ip) for ip in frames])


@needs_tshark
@pytest.mark.parametrize("chain", CHAINS)
def test_fresh_flows_are_learned_anew(chain, tmp_path):
    (tmp_path / "trace").write_bytes(exchanges(10))
    through(CHAINS[chain], "trace", "LOOPS 4, FRESH_FLOWS true", tmp_path)
    rows = tshark_fields(tmp_path / "back", "ip.src", "ip.dst", "tcp.dstport", "udp.dstport")
    replies = Counter(row[1:] for row in rows if row[0] == "192.0.2.1")
    assert list(replies.values()) == [2] * 40
    assert Counter(row[0] for row in replies) == {f"10.0.0.{n + 1}": 4 for n in range(10)}


@needs_two_cpus
def test_each_arm_of_a_testbed_learns_its_own_translations(tmp_path):
    """An arm would drop a reply that was addressed for another."""
    (tmp_path / "trace").write_bytes(exchanges(100))
    configuration = """testbed :: RingTestbed(trace, stock stock, RATE 30kpps, LOOPS 3,
            FRESH_FLOWS true, TWO_WAY true, INSIDE 10.0.0.0/8, MAX_HOLD 60);
        elementclass Gateway { $public |
            nat :: IPRewriter(pattern $public 1024-65535 - - 0 0, drop) -> output;
            input -> CheckIPHeader(OFFSET 14) -> by :: IPClassifier(src net 10.0.0.0/8, -) -> nat;
            by [1] -> [1] nat; }
        testbed [0] -> Gateway(203.0.113.1) -> [0] testbed;
        testbed [1] -> Gateway(203.0.113.2) -> [1] testbed;
        SliceInfo(SIMULATE 4); DPDKInfo(4095);"""
    command = click_command(configuration, "testbed.summary", threads=2)
    done = execute(*command, cwd=tmp_path, env=click_environment(tmp_path))
    arms = json.loads(done.stdout)["arms"]
    legs = [
        {name: leg["samples"] for name, leg in arm["meter"]["directions"].items()} for arm in arms
    ]
    assert legs == [{"requests": 300, "replies": 600}] * 2


@pytest.mark.parametrize(
    ("rest", "remedy"),
    [
        ("TWO_WAY true) -> Discard", "lead them to a LatencyMeter"),
        ("INSIDE 10.0.0.0/8) -> LatencyMeter", "make the replay two-way"),
        ("TWO_WAY true, INSIDE campus) -> LatencyMeter", "like 10.0.0.0/8"),
    ],
)
def test_a_mistake_names_its_remedy(rest, remedy, trace, tmp_path):
    command = click_command(f"LoadGen({trace}, STOP true, {rest};")
    assert remedy in execute(*command, env=click_environment(tmp_path), status=1).stderr
