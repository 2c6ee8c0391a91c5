"""Router-NAPT-LB on public captures and on unusual frames, with tshark as the judge."""

import gzip
import json
import os
import struct
from collections import Counter

import pytest
from support import (
    BUILD,
    CLICK_PREFIX,
    CPUS,
    DATA,
    SOURCE,
    bad_checksums,
    execute,
    nearslice,
    needs_click,
    needs_data,
    needs_tshark,
    needs_two_cpus,
    read_frames,
    tshark,
    write_frames,
)

from cli.hosts import engines, replay

CAPTURES = sorted(DATA.glob("captures/*.pcap*"))
PUBLIC = "203.0.113.1"


def click(*arguments, folder):
    environment = os.environ | {
        "PATH": f"{CLICK_PREFIX}/bin:{os.environ['PATH']}",
        "CLICKPATH": f"{BUILD}/lib:",
        "CPUS": str(CPUS[0]),
    }
    return execute(
        SOURCE / "tests/elements/dpdk-click", 1, *arguments, env=environment, cwd=folder
    ).stdout


def outer_ipv4(capture):
    """Protocol, TTL, source and payload bytes of each TCP or UDP packet or fragment."""
    names = [
        "frame.protocols",
        "ip.proto",
        "ip.ttl",
        "ip.src",
        "ip.len",
        "ip.hdr_len",
        "tcp.hdr_len",
    ]
    lines = tshark(
        capture,
        "-oip.defragment:FALSE",
        "-Tfields",
        "-Eoccurrence=f",
        *(f"-e{name}" for name in names),
    )
    for layers, protocol, ttl, source, *lengths in (line.split("\t") for line in lines):
        if protocol in ("6", "17") and "ipv6" not in layers.partition(":ip:")[0]:
            total, *headers = (int(length or 0) for length in lengths)
            yield protocol, int(ttl), source, total - headers[0] - headers[1] * (protocol == "6")


@needs_data
@needs_tshark
@needs_two_cpus
@pytest.mark.parametrize("capture", CAPTURES, ids=lambda path: path.name)
def test_a_captures_routable_packets_come_back(capture, tmp_path):
    """Straight through the hosts, which is quicker than `run` and its report."""
    back = tmp_path / "back"
    settings = {"trace": [capture], "rate": "20kpps", "loops": 1}
    prepared = replay.prepare("embedded", ["router-napt-lb"], ["stock"], **settings)
    run = engines.run_alone(prepared.changed(capture=back), prepared.arms["stock"])
    assert run["sent"] == run["received"] + sum(run["dropped"].values())
    assert bad_checksums(back) == 0

    # A packet too long for an mbuf is replayed in pieces, and one too short for a stamp grows.
    expected, returned = Counter(), Counter()
    for protocol, ttl, _, payload in outer_ipv4(capture):
        if ttl > 1:
            expected[protocol, ttl - 1, PUBLIC] += -(-payload // 1448) if payload > 2000 else 1
    returned.update(row[:3] for row in outer_ipv4(back))
    assert returned == expected

    if CLICK_PREFIX:
        chain = SOURCE / "conf/parts/router-napt-lb-chain.click"
        configuration = f"""require(package "nearslice"); require(library {chain});
            LoadGen({capture}, RATE 200kpps, STOP true) -> Chain -> out :: Counter -> Discard"""
        assert (
            int(click("--", "-e", configuration, "-h", "out.count", folder=tmp_path))
            == run["received"]
        )


def checksum(data):
    total = sum(struct.unpack(f"!{len(data) // 2}H", data))
    return struct.pack("!H", 0xFFFF - (total % 0xFFFF or 0xFFFF))


def udp_frame(size, tags=b""):
    addresses, payload = bytes([10, 0, 0, 1, 8, 8, 8, 8]), os.urandom(size)
    udp = struct.pack("!3H", 5, 7, 8 + size)
    udp += checksum(addresses + struct.pack("!2H", 17, 8 + size) + udp + payload) + payload
    ip = struct.pack("!5H", 0x4500, 20 + len(udp), 0, 0, 0x4011)
    return bytes(12) + tags + b"\x08\x00" + ip + checksum(ip + addresses) + addresses + udp


@needs_click
@needs_tshark
@pytest.mark.parametrize("bypass", [False, True])
def test_tagged_jumbo_and_foreign_frames(bypass, tmp_path):
    """net_pcap receives a long frame as a chain of mbufs."""
    passing = [
        udp_frame(20, b"\x81\x00\x00\x07"),
        udp_frame(20, b"\x88\xa8\x00\x01\x81\x00\x00\x02"),
        udp_frame(8972),
        udp_frame(3000, b"\x81\x00\x00\x07"),
    ]
    foreign = [bytes(12) + b"\x86\xdd" + os.urandom(4000), bytes(12) + b"\x88\xb5" + bytes(46)]
    write_frames(tmp_path / "in", [*passing, udp_frame(20000), *foreign])
    output = click(
        "--vdev=net_pcap0,rx_pcap=in,tx_pcap=out",
        "--",
        SOURCE / "conf/router-napt-lb.click",
        "PLACEMENT=stock",
        "DURATION=0.3",
        "IPV6=false",
        f"BYPASS={str(bypass).lower()}",
        folder=tmp_path,
    )
    drops = {"too_long": 1} | ({} if bypass else {"ipv6": 1, "not_ip": 1})
    assert json.loads(output.partition("frame_drops ")[2].splitlines()[0]) == drops

    frames = read_frames(tmp_path / "out")
    assert frames[4:] == (foreign if bypass else [])
    for sent, frame in zip(passing, frames[:4], strict=True):
        ip_at = sent.index(b"\x08\x00\x45") + 2
        assert (frame[:ip_at], frame[ip_at + 28 :]) == (sent[:ip_at], sent[ip_at + 28 :])
    assert len(tshark(tmp_path / "out", "-Y", f"ip.src=={PUBLIC} && udp.checksum.status==1")) == 4


@needs_click
@needs_data
def test_a_full_bgp_table_loads_and_agrees_with_a_search_of_its_prefixes(tmp_path):
    table = DATA / "routes/bgp-20080501-full.txt.gz"
    listed = nearslice("routes", table).stdout.splitlines()
    assert len(listed) == sum(line[0].isdigit() for line in gzip.open(table, "rt")) == 270_849
    prefixes = {line.split()[0] for line in listed}

    def covered(address):
        networks = (address >> shift << shift for shift in range(33))
        return any(f"{dotted(net)}/{32 - shift}" in prefixes for shift, net in enumerate(networks))

    def dotted(address):
        return ".".join(map(str, address.to_bytes(4, "big")))

    addresses = range(1 << 24, 224 << 24, 12_345_677)
    script = ", ".join(f"print $(rt.lookup {dotted(address)})" for address in addresses)
    configuration = f"""require(package "nearslice");
        Idle -> rt :: RouteLookup(FILE {table}) -> Discard; DriverManager({script}, stop)"""
    answers = click("--", "-e", configuration, folder=tmp_path).splitlines()
    assert [answer != "-1" for answer in answers] == list(map(covered, addresses))
