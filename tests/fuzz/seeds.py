"""Writes the first inputs of each fuzz target: seeds.py FOLDER, with tests/ on PYTHONPATH."""

import struct
import sys
from pathlib import Path

from captures import (
    ENCAPSULATIONS,
    TCP,
    UDP,
    big_tcp,
    checksum,
    ethernet,
    of_every_kind,
    packet,
    pcap,
)

SOURCE = Path(__file__).resolve().parents[2]


def pieces(packets):
    return b"".join(struct.pack("<H", len(one)) + one for one in packets)


def captures():
    """Beside every format, the headers of oversized packets, with and without their lengths."""
    pairs = [("10.0.0.1", "192.0.2.1"), ("2001:db8::1", "2001:db8::2")]
    jumbo = [packet(bytes(4000), protocol, ends) for protocol in (TCP, UDP) for ends in pairs]
    big = [big_tcp(bytes(66000), ends, jumbo_header=True) for ends in pairs]
    files = [*of_every_kind().values(), pcap([b"head" + packet()], link=147)]
    for wrap in (ethernet, *ENCAPSULATIONS.values()):
        for large in ([wrap(ip) for ip in jumbo], [wrap(ip) for ip in big]):
            files.append(pcap([frame[:110] for frame in large], lengths=map(len, large)))
        files.append(pcap([wrap(ip)[:110] for ip in jumbo]))
    return files


def frames():
    """A first byte of 2 has the target mend the IP checksum."""
    kinds = [packet(bytes(40), protocol) for protocol in (TCP, UDP)]
    icmp = kinds[1][:9] + b"\1" + kinds[1][10:20]
    kinds += [icmp + b"\10" + bytes(47), icmp + b"\3\3" + bytes(6) + kinds[1][:40]]
    kinds += [kinds[1][:6] + offset + kinds[1][8:] for offset in (b"\0\6", b"\x20\0")]
    plain = [ethernet(ip) for ip in kinds]
    wrapped = [wrap(kinds[1]) for wrap in ENCAPSULATIONS.values()]
    groups = [plain, wrapped, [ethernet(ip) for ip in ipv6_packets()]]
    return [
        pieces(first + one[1:] for one in group) for group in groups for first in (b"\2", b"\3")
    ]


def ipv6_packets():
    def behind(next_header, header, rest):
        length = struct.pack("!H", len(header + rest))
        return udp[:4] + length + bytes([next_header]) + udp[7:40] + header + rest

    ends = ("2001:db8::1", "2001:db8::9")
    udp, tcp = (packet(bytes(40), protocol, ends) for protocol in (UDP, TCP))
    reply = packet(ends=("2001:db8::2", ends[0]), ports=(80, 40000))
    error = b"\3" + bytes(7) + packet(ends=ends[::-1], ports=(80, 40000))
    total = checksum(udp[8:40] + struct.pack("!HH", 58, len(error)) + error)
    options = [behind(kind, b"\x11" + bytes(7), udp[40:]) for kind in (0, 43, 60)]
    fragments = [behind(44, b"\x11\0\0" + at + bytes(4), udp[40:]) for at in (b"\x30", b"\1")]
    icmp = [behind(58, b"\x80" + bytes(7), b""), behind(58, b"\3\0" + total, error[4:])]
    return [udp, tcp, reply, *options, *fragments, *icmp]


def request(operation):
    value = bytes(64 * (operation == 2))
    return packet(struct.pack("!2sBB2xH4x64x", b"KV", 1, operation, len(value)) + value)


SEEDS = {
    "capture": captures(),
    "packets": frames(),
    "requests": [pieces(map(request, (2, 1, 3, 1)))],
    "routes": [
        b"10.0.0.0/8\n10.1.0.0/16 192.0.2.1 3 # a\n10.2.0.0 255.255.0.0, 192.0.2.2\n",
        b"default via 192.0.2.254 dev eth0 metric 5\nblackhole 10.0.0.0/8\n",
        b"2001:db8::/32 fe80::1%a 1, ::/0 ; up\n10.0.0.0/8\n\tnexthop via inet6 fe80::1 dev a\n",
        b"TABLE_DUMP2|1|B|192.0.2.1|7|10.0.0.0/8|7 {8,9}|IGP|192.0.2.1|0|0||NAG||\n",
        b"10.0.0.0\t8\t64496_7\n2001:db8::\t32\t8,64497\n11.0.0.0/8 AS3\n",
        b"Kernel\n0.0.0.0 192.0.2.1 0.0.0.0 UG 1 0 0 a\n[::]/0 [::] !n -1 1 0 lo\n",
        b'Routes\nsite;network;mask;next hop;port;metric\n"a;b";10.0.0.0;8;192.0.2.1;3;5\n',
        b"rt :: RadixIPLookup(10/8 1,\n 0/0 192.0.2.1 2);\n",
    ],
    "profiles": [
        (SOURCE / "tests/formats/profile-1.json").read_bytes(),
        b"4\n39\n5b5f575440, 6eb5faa880\n",
        b"3\n39\n1040, 2080\n0, 1, 2, 0\n",
        b"8 37\n0x1100 0x2200\n\x000 1 2 0\n",
    ],
    "settings": [
        (SOURCE / "conf/a4.toml").read_bytes(),
        *(b"10Gbps-L1", b"1Mpps-poisson", b"2x", b"4 MiB", b"20ms", b"0-3,8", b"slices:1+2"),
    ],
}

for target, inputs in SEEDS.items():
    (folder := Path(sys.argv[1]) / target).mkdir(parents=True, exist_ok=True)
    for number, contents in enumerate(inputs):
        (folder / f"seed-{number}").write_bytes(contents)
