"""`trace synth` with IPv6 and with both directions, as tshark sees it."""

import json
from collections import defaultdict

import pytest
from support import bad_checksums, nearslice, needs_tshark, tshark, tshark_fields


@pytest.mark.parametrize(
    ("options", "share"),
    [(["--ipv6=40%"], 0.4), (["--ipv6=2.5%", "--imix"], 0.025), (["--ipv6=100", "--size=62"], 1)],
)
def test_ipv6_has_its_share_of_the_packets(options, share, tmp_path):
    nearslice("trace", "synth", tmp_path / "t", "--packets=20000", "--flows=2000", *options)
    found = json.loads(nearslice("trace", "info", tmp_path / "t", "--json").stdout)
    assert found["ipv6"] == pytest.approx(20000 * share, abs=10)
    assert (found["flows"], found["synthetic"]) == (2000, True)


@needs_tshark
def test_two_way_flows_are_opened_by_their_clients_and_answered(tmp_path):
    trace = tmp_path / "t"
    nearslice("trace", "synth", trace, "--packets=3000", "--flows=300", "--two-way", "--ipv6=30%")
    fields = ("tcp.stream", "udp.stream", "ip.src", "ipv6.src", "tcp.flags")
    flows = defaultdict(list)
    for tcp, udp, ipv4, ipv6, flags in tshark_fields(trace, *fields):
        flows[tcp, udp].append(((ipv4 or ipv6).startswith(("10.", "2001:db8:")), flags))
    assert len(flows) == 300
    handshake = [(True, "0x0002"), (False, "0x0012"), (True, "0x0010")]
    for (tcp, _), packets in flows.items():
        opening = handshake[: max(len(packets), 2)] if tcp else [(True, ""), (False, "")]
        assert packets[: len(opening)] == opening
    from_clients = sum(inside for packets in flows.values() for inside, _ in packets)
    assert from_clients == pytest.approx(1500, abs=200)

    assert bad_checksums(trace) == 0
    faults = ("lost_segment", "ack_lost_segment", "retransmission", "out_of_order")
    assert tshark(trace, "-Y", "||".join(f"tcp.analysis.{fault}" for fault in faults)) == []


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--ipv6=0.4"], "like 40%"),
        (["--ipv6=101%"], "0 to 100"),
        (["--ipv6=1%", "--size=60"], "at least 62"),
        (["--two-way", "--packets=1"], "at least 2"),
    ],
)
def test_what_cannot_be_made_is_refused(options, remedy, tmp_path):
    assert remedy in nearslice("trace", "synth", tmp_path / "t", *options, status=2).stderr
