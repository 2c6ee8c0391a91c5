"""Packets that are too long for a wire, and records whose lengths were lost."""

import json
import random
import struct

import pytest
from captures import ENCAPSULATIONS, TCP, UDP, big_tcp, erf_record, ethernet, packet, pcap
from support import bad_checksums, nearslice, needs_tshark, read_frames, tshark, tshark_fields

IPV4, IPV6 = ("10.0.0.1", "192.0.2.1"), ("2001:db8::1", "2001:db8::2")
PAYLOAD = random.Random(1).randbytes(80_000)


def convert(folder, contents, *options):
    """Returns the frames, and what the command said."""
    (folder / "in").write_bytes(contents)
    said = nearslice("trace", "convert", "in", "out", *options, cwd=folder).stderr
    return read_frames(folder / "out"), said


def lone_segment(ends):
    return ethernet(packet(b"", TCP, ends))


@needs_tshark
@pytest.mark.parametrize(("ends", "jumbo_header"), [(IPV4, False), (IPV6, False), (IPV6, True)])
def test_a_segment_over_64_kibibytes_is_divided_or_cut(ends, jumbo_header, tmp_path):
    whole = ethernet(big_tcp(PAYLOAD, ends, jumbo_header))
    step = 1514 - len(lone_segment(ends))
    frames, said = convert(tmp_path, pcap([whole]))
    assert said.endswith("; segmented 1\n")
    fields = ("tcp.seq_raw", "tcp.payload", "tcp.checksum.status")
    assert tshark_fields(tmp_path / "out", *fields) == [
        (str(1 + at), PAYLOAD[at : at + step].hex(), "1") for at in range(0, len(PAYLOAD), step)
    ]
    assert max(map(len, frames)) == 1514

    frames, _ = convert(tmp_path, pcap([whole]), "--oversized=cut")
    assert frames == [ethernet(packet(PAYLOAD[:step], TCP, ends))]


@pytest.mark.parametrize("ends", [IPV4, IPV6])
def test_the_ip_header_of_the_largest_offloaded_segment_is_enough(ends, tmp_path):
    headers = len(lone_segment(ends))
    record = ethernet(big_tcp(b"", ends))[:-16]
    frames, _ = convert(tmp_path, pcap([record], lengths=[524_280]), "--pad")
    assert sum(len(frame) - headers for frame in frames) == 524_280 - headers
    assert {frame[headers - 8] for frame in frames} == {0x50}


def behind(extension_type, extension, ip):
    start = ip[:4] + struct.pack("!HB", len(ip) - 40 + 1 + len(extension), extension_type)
    return start + ip[7:40] + ip[6:7] + extension + ip[40:]


@needs_tshark
def test_pieces_join_up_behind_any_encapsulation_or_extension_header(tmp_path):
    payload, padding = PAYLOAD[:4000], b"\0\1\4\0\0\0\0"
    datagram = packet(payload, UDP, IPV6)
    packets = [
        packet(payload, UDP),
        datagram,
        behind(0, padding, behind(60, padding, datagram)),
        behind(44, b"\0\0\0\xff\xff\xff\xff", datagram),
    ]
    frames = [wrap(ip) for wrap in (ethernet, *ENCAPSULATIONS.values()) for ip in packets]
    convert(tmp_path, pcap(frames))
    joined = tshark(tmp_path / "out", "-Yudp", "-Tfields", "-eudp.payload", "-eudp.checksum.status")
    assert joined == [payload.hex() + "\t1"] * len(frames)
    wrong = "frame.len > 1534 || pppoe.payload_length.bad || eth.len.past_end || eth.trailer"
    assert tshark(tmp_path / "out", "-Y", wrong) == []

    convert(tmp_path, pcap([ethernet(behind(60, padding, packet(payload, TCP, IPV6)))]))
    pieces = tshark_fields(tmp_path / "out", "tcp.payload", "tcp.checksum.status")
    assert pieces == [(payload[at : at + 1432].hex(), "1") for at in range(0, 4000, 1432)]


@pytest.mark.parametrize("name", ["pppoe", "snap"])
def test_a_piece_has_its_own_length_in_its_link_header(name, tmp_path):
    wrap = ENCAPSULATIONS[name]
    frames, _ = convert(tmp_path, pcap([wrap(packet(PAYLOAD[:3000], TCP))]))
    assert [frame[:22] for frame in frames] == [
        wrap(packet(bytes(size), TCP))[:22] for size in (1460, 1460, 80)
    ]


def test_a_lost_original_length_is_taken_from_the_ip_header(tmp_path):
    whole = [
        wrap(packet(bytes(500), protocol, ends))
        for wrap in (ethernet, ENCAPSULATIONS["pppoe"])
        for protocol in (TCP, UDP)
        for ends in (IPV4, IPV6)
    ]
    headers = [frame[:-500] for frame in whole]
    for contents in (
        pcap(headers),
        pcap(headers, lengths=[0] * len(headers)),
        b"".join(erf_record(2, 10**18, frame) for frame in headers),
    ):
        frames, said = convert(tmp_path, contents, "--pad")
        assert frames == whole
        assert "lengths_restored 8" in said

    done = nearslice("trace", "info", tmp_path / "in", "--json")
    assert json.loads(done.stdout)["original_bytes"] == sum(map(len, headers))
    assert "8 records that are shorter than their IP packets" in done.stderr


def test_a_packet_that_was_short_on_the_wire_stays_so(tmp_path):
    frame = ethernet(packet(bytes(500)))
    damaged = frame[:16] + b"\x7f" + frame[17:60]
    pseudowire = ENCAPSULATIONS["mpls"](b"\x60\1\2\3\4\5\6" + frame[7:60])
    records = [frame[:400], damaged, pseudowire]
    assert convert(tmp_path, pcap(records), "--pad", "--keep-checksums")[0] == records
    assert len(convert(tmp_path, pcap([frame[:54]], lengths=[99]), "--pad")[0][0]) == 99


@needs_tshark
def test_a_snapped_erf_record_has_its_wire_length_less_the_fcs(tmp_path):
    whole = [ethernet(packet(bytes(size), TCP)) for size in (1460, 10)]
    records = [erf_record(2, 10**18, frame[:54], len(frame) + 4) for frame in whole]
    padding = erf_record(48, 0, bytes(8))
    assert convert(tmp_path, padding.join(records), "--pad")[0] == whole
    assert bad_checksums(tmp_path / "out") == 0
