"""LoadGen stamps every kind of packet that it should, and tshark finds the checksums valid."""

import struct
from ipaddress import ip_address
from itertools import product

import pytest
from captures import MACS, TCP, UDP, checksum, ethernet, packet, pcap
from support import bad_checksums, needs_click, needs_tshark, replay, tshark

pytestmark = [needs_click, needs_tshark]

IPV4, IPV6 = ("10.0.0.1", "192.0.2.1"), ("2001:db8::1", "2001:db8:1::2")
HOP_BY_HOP, FRAGMENT, DESTINATION_OPTIONS = 0, 44, 60


def carrying(ends, protocol, body, ipv4_fragment=(1, 0)):
    addresses = b"".join(ip_address(end).packed for end in ends)
    if len(addresses) == 32:
        return struct.pack("!IHBB", 6 << 28, len(body), protocol, 64) + addresses + body
    header = struct.pack("!BBHHHBB", 0x45, 0, 20 + len(body), *ipv4_fragment, 64, protocol)
    return header + checksum(header + addresses) + addresses + body


def echo(ends, payload, identifier, is_reply):
    """RFC 792 and RFC 4443."""
    addresses = b"".join(ip_address(end).packed for end in ends)
    rest = struct.pack("!HH", identifier, 1) + payload
    if len(addresses) == 8:
        start = bytes([0 if is_reply else 8, 0])
        return carrying(ends, 1, start + checksum(start + rest) + rest)
    start, pseudo = bytes([128 + is_reply, 0]), addresses + struct.pack("!HH", 4 + len(rest), 58)
    return carrying(ends, 58, start + checksum(pseudo + start + rest) + rest)


def with_options(ends, ip):
    padding = b"\0\x01\x04\0\0\0\0"
    headers = bytes([DESTINATION_OPTIONS]) + padding + ip[6:7] + padding
    return carrying(ends, HOP_BY_HOP, headers + ip[40:])


def fragments(ends, ip, identification):
    protocol, body = (ip[6], ip[40:]) if ip[0] >> 4 == 6 else (ip[9], ip[20:])
    for at, piece, more in ((0, body[:48], 1), (48, body[48:], 0)):
        if ip[0] >> 4 == 6:
            header = struct.pack("!BxHI", protocol, at | more, identification)
            yield carrying(ends, FRAGMENT, header + piece)
        else:
            yield carrying(ends, protocol, piece, (identification, at // 8 | more << 13))


def mpls(ip):
    return MACS + struct.pack("!HII", 0x8847, 100 << 12 | 64, 200 << 12 | 0x100 | 64) + ip


def pppoe(ip):
    protocol = 0x57 if ip[0] >> 4 == 6 else 0x21
    return MACS + struct.pack("!HBBHHH", 0x8864, 0x11, 0, 7, 2 + len(ip), protocol) + ip


def snap(ip):
    return MACS + struct.pack("!H", 8 + len(ip)) + b"\xaa\xaa\x03\0\0\0" + ethernet(ip)[12:]


def exchanges():
    """Yields requests and replies, each with whether it is a reply."""
    cases = product((ethernet, mpls, pppoe, snap), (IPV4, IPV6), (0, 5, 18, 61))
    for port, (link, client_first, size) in enumerate(cases, 40000):
        for is_reply in (False, True):
            order, payload = -1 if is_reply else 1, bytes(range(1, size + 1))
            ends, ports = client_first[::order], (port, 9)[::order]
            plain = [packet(payload, protocol, ends, ports) for protocol in (TCP, UDP)]
            plain.append(echo(ends, payload, port, is_reply))
            packets = plain + [with_options(ends, ip) for ip in plain if client_first == IPV6]
            for number, ip in enumerate(plain * (size == 61)):
                packets += fragments(ends, ip, port % 1000 * 3 + number)
            yield from ((link(ip), is_reply) for ip in packets)


def assert_all_valid(capture, frames):
    """tshark checks a fragmented datagram at its last fragment."""
    good = "||".join(f"{name}.checksum.status==1" for name in ("tcp", "udp", "icmp", "icmpv6"))
    first_fragment = "ip.flags.mf==1 || ipv6.fraghdr.more==1"
    sound = f"({good} || {first_fragment}) && !_ws.malformed && !pppoe.payload_length.bad"
    assert len(tshark(capture, "-otcp.analyze_sequence_numbers:FALSE", "-Y", sound)) == frames
    assert bad_checksums(capture) == 0


@pytest.mark.parametrize("two_way", [False, True])
def test_every_kind_of_packet_is_timed(two_way, tmp_path):
    frames, are_replies = zip(*exchanges(), strict=True)
    options = f"RATE 100kpps, TWO_WAY {str(two_way).lower()}"
    replayed = replay(tmp_path, pcap(frames), options, "DELAY 70us")
    assert replayed.trace["checksums_repaired"] == 0 < replayed.trace["grown"]
    assert [sample["latency_ns"] for sample in replayed.samples] == [70_000] * len(frames)
    assert_all_valid(tmp_path / "back", len(frames))
    if two_way:
        assert replayed.meter["directions"]["replies"]["samples"] == sum(are_replies)
    else:
        assert replayed.meter["directions"] is replayed.sent["two_way"] is None


def test_a_request_is_made_up_for_every_kind_of_reply(tmp_path):
    frames = [frame for frame, is_reply in exchanges() if is_reply]
    replayed = replay(tmp_path, pcap(frames), "RATE 100kpps, TWO_WAY true", "DELAY 70us")
    connections = 4 * 2 * 4 * 3
    counts = replayed.sent["two_way"]
    assert (counts["requests_made_up"], counts["replies_sent"]) == (connections, len(frames))
    assert_all_valid(tmp_path / "back", connections + len(frames))
