"""Packets and capture files built byte by byte from their specifications."""

import gzip
import lzma
import struct
import subprocess
from ipaddress import ip_address

TCP, UDP = 6, 17
MACS = bytes.fromhex("020000000002020000000001")


def checksum(data):
    total = sum(struct.unpack(f"!{(len(data) + 1) // 2}H", data + b"\0" * (len(data) % 2)))
    return struct.pack("!H", 0xFFFF - (total % 0xFFFF or 0xFFFF))


def packet(payload=b"x" * 30, protocol=UDP, ends=("10.0.0.1", "192.0.2.1"), ports=(40000, 80)):
    """IPv4 or IPv6, as the addresses are."""
    addresses = b"".join(ip_address(end).packed for end in ends)
    if protocol == TCP:
        before, after = struct.pack("!HHIIBBH", *ports, 1, 1, 0x50, 0x10, 999), b"\0\0" + payload
    else:
        before, after = struct.pack("!HHH", *ports, 8 + len(payload)), payload
    length = len(before) + 2 + len(after)
    segment = before + checksum(addresses + struct.pack("!HH", protocol, length) + before + after)
    if len(addresses) == 32:
        return struct.pack("!IHBB", 6 << 28, length, protocol, 64) + addresses + segment + after
    header = struct.pack("!BBHHHBB", 0x45, 0, 20 + length, 1, 0, 64, protocol)
    return header + checksum(header + addresses) + addresses + segment + after


def _ethertype(ip):
    return b"\x86\xdd" if ip[0] >> 4 == 6 else b"\x08\x00"


def ethernet(ip, tags=b""):
    return MACS + tags + _ethertype(ip) + ip


# The link type's number, and what puts its header on an IP packet.
LINKS = {
    "ethernet": (1, ethernet),
    "vlan": (1, lambda ip: ethernet(ip, b"\x81\x00\x00\x05")),
    "qinq": (1, lambda ip: ethernet(ip, b"\x88\xa8\x00\x07\x81\x00\x00\x05")),
    "raw": (101, lambda ip: ip),
    "sll": (113, lambda ip: struct.pack("!HHH8x", 0, 1, 6) + _ethertype(ip) + ip),
    "sll2": (276, lambda ip: _ethertype(ip) + struct.pack("!2xIHBB8x", 1, 1, 0, 6) + ip),
    "loopback": (0, lambda ip: struct.pack("<I", 2 if ip[0] >> 4 == 4 else 24) + ip),
}


def pcap(frames, times_ns=None, lengths=None, link=1, order="<", nano=True):
    magic, tick = (0xA1B23C4D, 1) if nano else (0xA1B2C3D4, 1000)
    records = zip(frames, times_ns or [0] * len(frames), lengths or map(len, frames), strict=True)
    return struct.pack(order + "IHHQII", magic, 2, 4, 0, 262144, link) + b"".join(
        struct.pack(order + "4I", time // 10**9, time % 10**9 // tick, len(frame), length) + frame
        for frame, time, length in records
    )


def pcapng_section(links, packets, order="<"):
    """`packets` are triples of an interface's number, a time in nanoseconds and a frame."""

    def block(kind, layout, *fields, data=b""):
        body = struct.pack(order + layout, *fields) + data + b"\0" * (-len(data) % 4)
        length = struct.pack(order + "I", 12 + len(body))
        return struct.pack(order + "I", kind) + length + body + length

    return (
        block(0x0A0D0D0A, "IHHq", 0x1A2B3C4D, 1, 0, -1)
        + b"".join(block(1, "H2xIHHB3xI", link, 0, 9, 1, 9, 0) for link in links)
        + b"".join(
            block(6, "5I", number, time >> 32, time % 2**32, len(frame), len(frame), data=frame)
            for number, time, frame in packets
        )
    )


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


COMPRESSORS = {"gzip": gzip.compress, "zstd": zstd, "xz": lzma.compress}

PACKETS = [
    packet(),
    packet(b"", TCP),
    packet(b"y" * 41, TCP, ("2001:db8::1", "2001:db8::2")),
    packet(b"z" * 99, ports=(53, 53)),
]
TIMES_NS = [1_700_000_000 * 10**9 + 7000 * n for n in range(len(PACKETS))]


def of_every_kind():
    """Each holds PACKETS at TIMES_NS."""
    files = {
        name: pcap([wrap(ip) for ip in PACKETS], TIMES_NS, link=link)
        for name, (link, wrap) in LINKS.items()
    }
    frames = [ethernet(ip) for ip in PACKETS]
    files["big-endian-micro"] = pcap(frames, TIMES_NS, order=">", nano=False)
    files["big-endian-nano"] = pcap(frames, TIMES_NS, order=">")
    files["micro"] = pcap(frames, TIMES_NS, nano=False)
    first = [(0, TIMES_NS[0], frames[0]), (1, TIMES_NS[1], PACKETS[1])]
    second = [(0, TIMES_NS[2], LINKS["sll"][1](PACKETS[2])), (1, TIMES_NS[3], frames[3])]
    files["pcapng"] = pcapng_section([1, 101], first) + pcapng_section([113, 1], second, ">")
    for name, compress in COMPRESSORS.items():
        files[name] = compress(files["pcapng"])
        files[f"two-{name}"] = compress(files["raw"][:50]) + compress(files["raw"][50:])
    return files
