"""Captures and routes that are easy to read wrongly. tshark is the judge of the captures."""

import json
import struct
from ipaddress import ip_address

import pytest
from captures import LINKS, TCP, UDP, checksum, ethernet, packet, pcap, pcapng_section
from support import (
    bad_checksums,
    execute,
    nearslice,
    needs_tshark,
    read_frames,
    tshark,
    tshark_fields,
)

HOME, CARE_OF, HOP, FINAL = (f"2001:db8::{n}" for n in range(1, 5))


def convert(folder, contents, *options):
    """Returns the frames, and what the command said."""
    (folder / "in").write_bytes(contents)
    said = nearslice("trace", "convert", "in", "out", *options, cwd=folder).stderr
    return read_frames(folder / "out"), said


def behind_extension(protocol, kind, body, ends):
    """A packet from HOME to FINAL, whose IPv6 header names `ends` instead."""
    plain = packet(protocol=protocol, ends=(HOME, FINAL))
    extension = bytes([protocol, (len(body) + 2) // 8 - 1]) + body
    start = struct.pack("!IHBB", 6 << 28, len(plain) - 40 + len(extension), kind, 64)
    return start + b"".join(ip_address(end).packed for end in ends) + extension + plain[40:]


def source_routed(protocol):
    plain = packet(protocol=protocol, ends=("10.0.0.1", "192.0.2.9"))
    header = struct.pack("!BBH", 0x47, 0, len(plain) + 8) + plain[4:10]
    rest = plain[12:16] + bytes([192, 0, 2, 1, 1, 131, 7, 4]) + plain[16:20]
    return header + checksum(header + rest) + rest + plain[20:]


DETOURS = {
    "home address": lambda protocol: behind_extension(
        protocol, 60, b"\1\2\0\0\xc9\x10" + ip_address(HOME).packed, (CARE_OF, FINAL)
    ),
    "type 2 routing": lambda protocol: behind_extension(
        protocol, 43, b"\2\1\0\0\0\0" + ip_address(FINAL).packed, (HOME, HOP)
    ),
    "segment routing": lambda protocol: behind_extension(
        protocol,
        43,
        b"\4\1\1\0\0\0" + ip_address(FINAL).packed + ip_address(HOP).packed,
        (HOME, HOP),
    ),
    "source route": source_routed,
}


@needs_tshark
@pytest.mark.parametrize("detour", DETOURS)
def test_a_checksum_covers_the_real_ends(detour, tmp_path):
    good = [ethernet(DETOURS[detour](protocol)) for protocol in (TCP, UDP)]
    frames, said = convert(tmp_path, pcap(good))
    assert bad_checksums(tmp_path / "in") == 0
    assert frames == good
    assert "repaired" not in said

    _, said = convert(tmp_path, pcap([frame[:-1] + b"!" for frame in good]))
    assert (bad_checksums(tmp_path / "in"), bad_checksums(tmp_path / "out")) == (2, 0)
    assert "checksums_repaired 2" in said


def with_option(block, code, value):
    """A pcapng block with one more option, which takes the place of any end of options."""
    body = block[8:-4].removesuffix(b"\0" * 4) if block[0] == 1 else block[8:-4]
    body += struct.pack("<HH4s", code, len(value), value)
    length = struct.pack("<I", len(body) + 12)
    return block[:4] + length + body + length


def test_a_declared_fcs_is_removed(tmp_path):
    plain = [ethernet(packet(b"x" * size)) for size in (18, 1472)]
    stored = [frame + b"FCS!" for frame in plain]
    section = pcapng_section([], [])
    interface = pcapng_section([1], [])[len(section) :]
    blocks = [pcapng_section([], [(0, 0, frame)])[len(section) :] for frame in stored]
    for contents in (
        pcap(stored, link=1 | 1 << 26 | 2 << 28),
        section + with_option(interface, 13, b"\x04") + b"".join(blocks),
        section + with_option(interface, 13, b"\x20") + b"".join(blocks),
        section + interface + b"".join(with_option(one, 2, b"\x80\0\0\0") for one in blocks),
    ):
        frames, said = convert(tmp_path, contents)
        assert frames == plain
        assert "fcs_removed 2" in said

    cut = pcap([frame[:54] for frame in stored], lengths=[64, 1518], link=1 | 1 << 26 | 2 << 28)
    assert list(map(len, convert(tmp_path, cut, "--pad")[0])) == [60, 1514]


def echo_request():
    header = struct.pack("!BBHHHBB", 0x45, 0, 60, 1, 0, 64, 1)
    ends, message = bytes([10, 0, 0, 1, 192, 0, 2, 1]), b"\0\1\0\2" + b"x" * 32
    return (
        header
        + checksum(header + ends)
        + ends
        + b"\x08\0"
        + checksum(b"\x08\0" + message)
        + message
    )


@needs_tshark
def test_a_frame_cut_at_any_byte_is_completed_or_skipped_and_counted(tmp_path):
    plain = packet(b"\2\4\5\xb4\x08\x0a" + b"t" * 8 + b"\1\1" + b"x" * 20, TCP)
    with_options = plain[:32] + b"\x90" + plain[33:]
    ipv4 = [packet(), packet(protocol=TCP), with_options, echo_request(), source_routed(UDP)]
    ipv6 = [packet(protocol=protocol, ends=(HOME, FINAL)) for protocol in (TCP, UDP)]
    cuts = [(ethernet(ip), size) for ip in ipv4 + ipv6 for size in range(14, 70)]
    contents = pcap([frame[:size] for frame, size in cuts], lengths=[len(f) for f, _ in cuts])
    frames, said = convert(tmp_path, contents, "--pad")

    skipped = 20 * len(ipv4) + 40 * len(ipv6)
    assert len(frames) == len(cuts) - skipped
    assert f"skipped_truncated {skipped}" in said
    assert "headers_made_up" in said
    assert bad_checksums(tmp_path / "out") == 0
    faults = "tcp.hdr_len<20 || tcp.flags==0 || tcp.port==0 || udp.port==0 || udp.length.bad"
    faults += " || tcp.option.len.invalid || ip.opt.len.invalid || icmp.type!=8"
    assert tshark(tmp_path / "out", "-Y", faults) == []
    assert tshark(tmp_path / "out", "-Y", "!tcp && !udp && !icmp") == []


@needs_tshark
@pytest.mark.parametrize(
    ("link", "header"),
    [(104, b"\x0f\0\x08\0"), (9, b"\xff\3\0\x21"), (9, b"\x21"), (50, b"\xff\3\0\x21")],
)
def test_serial_links_are_read(link, header, tmp_path):
    packets = [packet(), packet(protocol=TCP)]
    frames, _ = convert(tmp_path, pcap([header + ip for ip in packets], link=link))
    assert tshark_fields(tmp_path / "in", "ip.proto") == [("17",), ("6",)]
    assert frames == list(map(ethernet, packets))


def test_an_unknown_link_type_is_named(tmp_path):
    (tmp_path / "all").write_bytes(pcap([b"head" + packet()], link=147))
    for tool in (["info", "all"], ["split", "all", "out"], ["convert", "all", "out"]):
        assert "link type 147" in nearslice("trace", *tool, cwd=tmp_path, status=2).stderr
    assert not (tmp_path / "out").exists()

    arp = ethernet(packet())[:12] + b"\x08\x06" + bytes(28)
    records = [(0, 0, LINKS["ethernet"][1](packet())), (0, 0, arp), (1, 0, b"head" + packet())]
    (tmp_path / "some").write_bytes(pcapng_section([1, 147], records))
    done = nearslice("trace", "info", "some", "--json", cwd=tmp_path)
    counts = json.loads(done.stdout)
    assert [counts[name] for name in ("ipv4_udp", "not_ip", "skipped_link_type")] == [1, 1, 1]
    assert "link type 147" in done.stderr


@needs_tshark
def test_the_editcap_command_for_an_unknown_link_type_works(tmp_path):
    (tmp_path / "IN").write_bytes(pcap([b"seven.." + packet()] * 2, link=147))
    said = nearslice("trace", "info", "IN", cwd=tmp_path, status=2).stderr
    execute(*said.split("`")[1].split(), cwd=tmp_path)
    assert convert(tmp_path, (tmp_path / "OUT").read_bytes())[0] == [ethernet(packet())] * 2


def routes(folder, text, status=0):
    (folder / "routes").write_text(text)
    return nearslice("routes", folder / "routes", status=status)


def test_only_the_main_table_of_ip_route_is_read(tmp_path):
    done = routes(
        tmp_path,
        """default via 192.0.2.1 dev eth0
default via 198.51.100.1 dev eth1 table 100
default table vpn proto static
\tnexthop via 203.0.113.1 dev tun0 weight 1
default tos 0x10 via 192.0.2.7 dev eth0
10.0.0.0/8 dev eth0 table main
local 192.0.2.9 dev eth0 table local proto kernel scope host src 192.0.2.9
fe80::/64 dev eth0 proto kernel metric 256 pref medium
default dev wg0 metric 0 pref medium
""",
    )
    assert done.stdout == "0.0.0.0/0 192.0.2.1 0\n10.0.0.0/8 - 0\nfe80::/64 - 0\n::/0 - 0\n"
    assert "has 4 routes" in done.stderr


def test_each_prefix_is_printed_once(tmp_path):
    text = """10.0.0.0/8 via 192.0.2.9 dev a metric 9
10.1.0.0/16 proto bgp
\tnexthop via 192.0.2.3 dev a weight 1
\tnexthop via 192.0.2.4 dev a weight 1
10.0.0.0/8 via 192.0.2.1 dev a metric 1
"""
    assert routes(tmp_path, text).stdout == "10.0.0.0/8 192.0.2.1 0\n10.1.0.0/16 192.0.2.3 0\n"


@pytest.mark.parametrize(
    ("line", "route"),
    [
        ("192.0.2.0\t24", "192.0.2.0/24 - 0"),
        ("192.0.2.128,25,192.0.2.1,3", "192.0.2.128/25 192.0.2.1 3"),
        ("192.0.2.0\t24\t64496", "192.0.2.0/24 - 0"),
        ("192.0.2.7 32", "192.0.2.7/32 - 0"),
        ("0.0.0.0 0", "0.0.0.0/0 - 0"),
        ("192.0.2.7 1", "192.0.2.7/32 - 1"),
    ],
)
def test_a_number_after_an_address_is_its_length_where_that_is_clear(line, route, tmp_path):
    assert routes(tmp_path, line).stdout == route + "\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("192.0.2.7 24", "write 192.0.2.7/24 for the one, or 192.0.2.7/32 24"),
        ("10.0.0.0/8 1\n10.1.0.0/16 2\n192.0.2.0/24\t64496", "AS number"),
        ("192.0.2.0 0.0.0.255", "wildcard mask"),
        ("0.0.0.0 192.0.2.1", "0.0.0.0/0"),
        ("default via 192.0.2.1 metric high", "not a metric"),
    ],
)
def test_a_column_that_could_be_two_things_is_refused(line, cause, tmp_path):
    assert cause in routes(tmp_path, line, status=2).stderr
