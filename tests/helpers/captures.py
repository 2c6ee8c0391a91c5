"""Packets and capture files built byte by byte from their specifications."""

import bz2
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


def big_tcp(payload, ends, jumbo_header=False):
    """A segment over 64 KiB as Linux offloads it, with an IP length of 0."""
    ip = packet(b"", TCP, ends)
    if ip[0] >> 4 == 4:
        start = ip[:2] + bytes(2) + ip[4:10]
        return start + checksum(start + ip[12:20]) + ip[12:] + payload
    extension = struct.pack("!4BI", TCP, 0, 0xC2, 4, 28 + len(payload)) * jumbo_header
    next_header = 0 if jumbo_header else TCP
    return ip[:4] + bytes([0, 0, next_header]) + ip[7:40] + extension + ip[40:] + payload


def _ethertype(ip):
    return b"\x86\xdd" if ip[0] >> 4 == 6 else b"\x08\x00"


def ethernet(ip, tags=b""):
    return MACS + tags + _ethertype(ip) + ip


def _ppp(ip):
    return (b"\0\x57" if ip[0] >> 4 == 6 else b"\0\x21") + ip


def _labels(ip):
    return struct.pack("!II", 100 << 12 | 64, 200 << 12 | 1 << 8 | 64) + ip


def _pppoe(ppp):
    return b"\x88\x64\x11\0\0\x2a" + struct.pack("!H", min(len(ppp), 65535)) + ppp


def _snap(ip):
    length = 8 + len(ip) if len(ip) <= 1492 else 0x8870
    return struct.pack("!H", length) + b"\xaa\xaa\3\0\0\0" + _ethertype(ip) + ip


def _nflog(ip, order="<"):
    """The packet follows a log prefix, and each attribute is padded to four bytes."""
    attributes = [(1, _ethertype(ip) + b"\3\0"), (10, b"drop\0"), (9, ip)]
    return bytes([10 if ip[0] >> 4 == 6 else 2, 0, 0, 1]) + b"".join(
        struct.pack(order + "HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)
        for kind, value in attributes
    )


# What puts an IP packet in an Ethernet frame whose EtherType is not IP's.
ENCAPSULATIONS = {
    "vlan": lambda ip: ethernet(ip, b"\x81\x00\x00\x05"),
    "qinq": lambda ip: ethernet(ip, b"\x88\xa8\x00\x07\x81\x00\x00\x05"),
    "mpls": lambda ip: MACS + b"\x88\x47" + _labels(ip),
    "pppoe": lambda ip: MACS + _pppoe(_ppp(ip)),
    "snap": lambda ip: MACS + _snap(ip),
    "vlan-pppoe-mpls": lambda ip: MACS + b"\x81\0\0\5" + _pppoe(b"\2\x81" + _labels(ip)),
}

# The link type's number, and what puts its header on an IP packet.
LINKS = {
    "ethernet": (1, ethernet),
    **{name: (1, wrap) for name, wrap in ENCAPSULATIONS.items()},
    "raw": (101, lambda ip: ip),
    "sll": (113, lambda ip: struct.pack("!HHH8x", 0, 1, 6) + _ethertype(ip) + ip),
    "sll2": (276, lambda ip: _ethertype(ip) + struct.pack("!2xIHBB8x", 1, 1, 0, 6) + ip),
    "loopback": (0, lambda ip: struct.pack("<I", 2 if ip[0] >> 4 == 4 else 24) + ip),
    "cisco-hdlc": (104, lambda ip: b"\x0f\0" + _ethertype(ip) + ip),
    "ppp": (9, _ppp),
    "ppp-in-hdlc": (50, lambda ip: b"\xff\3" + _ppp(ip)),
    "nflog": (239, _nflog),
    "big-endian-nflog": (239, lambda ip: _nflog(ip, ">")),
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


def modified_pcap(frames, times_ns, order="<"):
    return struct.pack(order + "IHHQII", 0xA1B2CD34, 2, 4, 0, 65535, 1) + b"".join(
        struct.pack(order + "5IHBx", *divmod(time // 1000, 10**6), *[len(frame)] * 2, 3, 8, 4)
        + frame
        for frame, time in zip(frames, times_ns, strict=True)
    )


def erf_record(kind, time_ns, frame, wire_bytes=None, extensions=0):
    """Ethernet, which is kind 2, has two bytes before its frame. Records are padded to 8 bytes."""
    body = b"".join(bytes([16 | 0x80 * (n > 1)]) + bytes(7) for n in range(extensions, 0, -1))
    body += bytes(2 * (kind == 2)) + frame
    body += b"\xee" * (-len(body) % 8)
    fields = (kind | 0x80 * bool(extensions), 4, 16 + len(body), 0, wire_bytes or len(frame))
    return struct.pack("<Q", (time_ns << 32) // 10**9) + struct.pack("!BBHHH", *fields) + body


def _piped(*command):
    return lambda data: subprocess.run(command, input=data, capture_output=True, check=True).stdout


zstd, lz4 = _piped("zstd", "-c"), _piped("lz4", "-c")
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
    files["modified"] = modified_pcap(frames, TIMES_NS)
    files["big-endian-modified"] = modified_pcap(frames, TIMES_NS, ">")

    def erf(kind, link, fcs=b"FCS!", **options):
        return b"".join(
            erf_record(kind, time, LINKS[link][1](ip) + fcs, **options)
            for ip, time in zip(PACKETS, TIMES_NS, strict=True)
        )

    files["erf"] = erf(2, "ethernet")
    files["erf-without-fcs"] = erf(2, "ethernet", b"")
    files["erf-with-extensions"] = erf(2, "ethernet", extensions=2)
    files["erf-sonet"] = erf(1, "cisco-hdlc")
    files["erf-sonet-ppp"] = erf(1, "ppp-in-hdlc", b"CS")
    files["joined"] = (
        pcap(frames[:1], TIMES_NS[:1], nano=False)
        + pcap([])
        + pcapng_section([1], [(0, TIMES_NS[1], frames[1])])
        + pcap(PACKETS[2:3], TIMES_NS[2:3], link=101, order=">")
        + modified_pcap(frames[3:], TIMES_NS[3:])
    )
    for name, compress in (COMPRESSORS | {"bzip2": bz2.compress, "lz4": lz4}).items():
        files[name] = compress(files["pcapng"])
        files[f"two-{name}"] = compress(files["raw"][:50]) + compress(files["raw"][50:])
    return files
