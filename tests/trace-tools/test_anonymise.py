"""`trace convert --anonymise` leaves no address and no payload, wherever they were."""

import random
import struct

import pytest
from captures import ENCAPSULATIONS, MACS, TCP, UDP, ethernet, packet, pcap
from support import bad_checksums, nearslice, needs_tshark, read_frames, tshark_fields

ICMP, ICMPV6 = 1, 58
HARMLESS_OPTIONS = {2: 4, 3: 3, 4: 2, 5: 10, 8: 10}


class Planter:
    """Builds packets with a secret in every place but the fields that the manual says stay."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        # No byte of theirs is a kind of option that is kept, or is used for a field below.
        self.secrets = [bytes(self.dice.choices(range(128, 255), k=4)) for _ in range(8)]

    def secret(self, size=None):
        size = self.dice.randrange(4, 60) if size is None else size
        return b"".join(self.dice.choices(self.secrets, k=size // 4 + 1))[:size]

    def field(self, size):
        return bytes(self.dice.choices(range(10, 100), k=size))

    def options(self):
        dice, options = self.dice, b""
        while len(options) < 30 and dice.random() < 0.8:
            kind, size = dice.randrange(2, 256), dice.randrange(6, 19)
            harmless, its_size = dice.choice(list(HARMLESS_OPTIONS.items()))
            options += dice.choice(
                [
                    b"\1",
                    b"\0" + self.secret(8),
                    bytes([harmless, its_size]) + self.field(its_size - 2),
                    bytes([harmless, 7]) + self.secret(5),
                    bytes([max(kind, 9), size]) + self.secret(size - 2),
                    bytes([max(kind, 9), dice.choice([0, 1, 99])]) + self.secret(8),
                ]
            )
        return (options + b"\0" * (-len(options) % 4))[:40]

    def transport(self, protocol):
        dice = self.dice
        if protocol == TCP:
            options, has_ack = self.options(), dice.random() < 0.5
            words = dice.choice([5 + len(options) // 4, dice.randrange(16)])
            acknowledgement = self.field(4) if has_ack else self.secret(4)
            flags = bytes([words << 4, 0x10 if has_ack else 0x02])
            header = self.field(8) + acknowledgement + flags + self.field(2) + self.secret(4)
            return header + options + self.secret()
        if protocol == UDP:
            return self.field(6) + self.secret()
        if protocol in (ICMP, ICMPV6):
            kind = dice.choice([*range(1, 8), *range(9, 45), *range(130, 160)])
            return bytes([kind, 0]) + self.field(2) + self.secret()
        return self.secret()

    def ipv4(self):
        dice = self.dice
        protocol = dice.choice([TCP, TCP, TCP, UDP, ICMP, dice.randrange(18, 256)])
        fragment = dice.choice([0, 0, 0, 0x2000, 185])
        options = dice.choice([b"", b"", b"\7\13\4" + self.secret(8) + b"\0", self.secret(12)])
        body = self.secret() if fragment == 185 else self.transport(protocol)
        size = dice.choice([20 + len(options) + len(body)] * 5 + [20 + len(options), 9999])
        start = struct.pack(
            "!BBHHHBBH", 0x45 + len(options) // 4, 0, size, 1, fragment, 9, protocol, 0
        )
        return b"\x08\x00" + start + self.secret(8) + options + body

    def ipv6(self):
        dice = self.dice
        protocol = dice.choice([TCP, TCP, UDP, ICMPV6, 0, 43, 44, 60, 41, 47])
        body = self.transport(protocol)
        if protocol in (0, 43, 60):
            options = dice.choice([self.secret(22), b"\1\2\0\0\xc9\x10" + self.secret(16)])
            body = bytes([TCP, dice.choice([2, 2, 0, 1])]) + options + self.transport(TCP)
        if protocol == 44:
            later = dice.random() < 0.5
            body = bytes([TCP, 0, 5 * later, 1]) + self.field(4)
            body += self.secret() if later else self.transport(TCP)
        start = struct.pack("!IHBB", 6 << 28, len(body), protocol, 9)
        return b"\x86\xdd" + start + self.secret(32) + body

    def encapsulated(self, ethertype, ip):
        """Labels and PPPoE's fields are secrets too. So are a pseudowire's MAC addresses."""
        upper = [secret for secret in self.secrets if not secret[2] & 1][:2]
        bottom = [secret for secret in self.secrets if secret[2] & 1][:1] or [b"\0\1\1\1"]
        labels = b"\x88\x47" + b"".join(upper + bottom)
        ppp = (b"\0\x57" if ip[0] >> 4 == 6 else b"\0\x21") + ip
        return self.dice.choice(
            [
                labels + ip,
                labels + self.dice.choice([b"\x45", b"\x60"]) + self.field(3) + self.secret(60),
                b"\x88\x64" + self.secret(4) + struct.pack("!H", len(ppp)) + ppp,
                struct.pack("!H", 8 + len(ip)) + b"\xaa\xaa\3\0\0\0" + ethertype + ip,
            ]
        )

    def frame(self):
        dice = self.dice
        other = dice.choice([b"\x08\x06", b"\x88\x47", b"\x88\x64", b"\x00\x30"]) + self.secret()
        tags = b"\x81\x00\x00\x05" * dice.choice([0, 0, 1, 2])
        inner = dice.choice([self.ipv4(), self.ipv4(), self.ipv6(), other])
        if inner is not other and dice.random() < 0.4:
            inner = self.encapsulated(inner[:2], inner[2:])
        return self.secret(12) + tags + inner + self.secret(dice.choice([0, 8]))


@pytest.mark.parametrize("seed", range(4))
def test_no_planted_address_is_left_in_the_bytes(seed, tmp_path):
    planter = Planter(seed)
    frames = [planter.frame() for _ in range(3000)]
    (tmp_path / "in").write_bytes(pcap(frames))
    (tmp_path / "key").write_text(f"{seed:064x}")
    options = ["--anonymise", "--key=key", *["--pad"] * (seed % 2)]
    nearslice("trace", "convert", "in", "out", *options, cwd=tmp_path)
    written = read_frames(tmp_path / "out")
    assert len(written) == len(frames)
    for before, after in zip(frames, written, strict=True):
        assert not any(secret in after for secret in planter.secrets), before.hex()


def with_tcp_options(options):
    plain = packet(options + b"payload", TCP)
    return ethernet(plain[:32] + bytes([5 + len(options) // 4 << 4]) + plain[33:])


@needs_tshark
def test_harmless_options_stay_and_the_others_become_no_operations(tmp_path):
    size, scale, times = b"\2\4\5\xb4", b"\3\3\7", b"\x08\x0a" + struct.pack("!II", 11, 22)
    address = b"\x1c\6\xc0\0\2\x4d"
    (tmp_path / "in").write_bytes(pcap([with_tcp_options(size + address + scale + times + b"\1")]))
    nearslice("trace", "convert", "in", "out", "--anonymise", "--pad", cwd=tmp_path)
    (frame,) = read_frames(tmp_path / "out")
    assert frame[54:] == size + b"\1" * 6 + scale + times + b"\1" + bytes(7)
    fields = ("tcp.srcport", "tcp.seq_raw", "tcp.options.mss_val", "tcp.checksum.status")
    assert tshark_fields(tmp_path / "out", *fields) == [("40000", "1", "1460", "1")]


@needs_tshark
def test_an_encapsulated_packet_is_anonymised_as_a_plain_one_is(tmp_path):
    packets = [packet(), packet(b"secret", TCP, ("2001:db8::1", "2001:db8::2"))]
    frames = [wrap(ip) for wrap in (ethernet, *ENCAPSULATIONS.values()) for ip in packets]
    (tmp_path / "in").write_bytes(pcap(frames))
    nearslice("trace", "convert", "in", "out", "--anonymise", "--pad", cwd=tmp_path)
    rows = tshark_fields(tmp_path / "out", "ip.src", "ipv6.src", "udp.srcport", "tcp.srcport")
    assert rows == rows[:2] * (1 + len(ENCAPSULATIONS))
    assert [row[2:] for row in rows[:2]] == [("40000", ""), ("", "40000")]
    assert bad_checksums(tmp_path / "out") == 0


@needs_tshark
def test_ipv6_keeps_its_ports_behind_options_and_in_a_first_fragment(tmp_path):
    plain = packet(bytes(32), ends=("2001:db8::1", "2001:db8::2"))

    def behind(kind, header):
        start = plain[:4] + struct.pack("!HB", len(plain) - 32, kind) + plain[7:40]
        return ethernet(start + bytes([UDP, 0]) + header + plain[40:])

    frames = [behind(0, b"\x1e\4mine"), behind(60, b"\1\4mine"), behind(44, b"\0\1\0\0\0\7")]
    (tmp_path / "in").write_bytes(pcap(frames))
    nearslice("trace", "convert", "in", "out", "--anonymise", "--pad", cwd=tmp_path)
    written = read_frames(tmp_path / "out")
    assert [frame[54:66] for frame in written] == [
        bytes([UDP, 0]) + header + plain[40:44] for header in (bytes(6), bytes(6), frames[2][56:62])
    ]
    assert tshark_fields(tmp_path / "out", "udp.checksum.status")[:2] == [("1",)] * 2


def test_the_ipv6_flow_label_is_removed(tmp_path):
    labelled = b"\x6a\xbc\xde\xf0" + packet(ends=("2001:db8::1", "2001:db8::2"))[4:]
    (tmp_path / "in").write_bytes(pcap([MACS + b"\x86\xdd" + labelled]))
    nearslice("trace", "convert", "in", "out", "--anonymise", cwd=tmp_path)
    assert read_frames(tmp_path / "out")[0][14:18] == b"\x6a\xb0\0\0"


@needs_tshark
def test_times_stay_unless_a_longest_gap_is_given(tmp_path):
    def seconds(*options):
        nearslice("trace", "convert", "in", "out", "--anonymise", *options, cwd=tmp_path)
        return [float(time) for (time,) in tshark_fields(tmp_path / "out", "frame.time_epoch")]

    recorded = [100, 160, 150, 500_000]
    (tmp_path / "in").write_bytes(pcap([ethernet(packet())] * 4, [s * 10**9 for s in recorded]))
    assert seconds() == recorded
    assert seconds("--max-gap=2") == [100, 102, 102, 104]
