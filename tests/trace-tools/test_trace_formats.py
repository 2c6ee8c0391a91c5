"""What the reader takes, and what it refuses."""

import json
import subprocess

import pytest
from captures import (
    COMPRESSORS,
    ENCAPSULATIONS,
    PACKETS,
    TIMES_NS,
    ethernet,
    of_every_kind,
    packet,
    pcap,
)
from support import COMMAND, nearslice, needs_tshark, read_frames, tshark_fields

FILES = of_every_kind()


@pytest.mark.parametrize("kind", FILES)
def test_every_kind_of_file_gives_the_same_packets_from_a_pipe(kind):
    command = [COMMAND, "trace", "convert", "-", "-"]
    output = subprocess.run(command, input=FILES[kind], capture_output=True, check=True).stdout
    expected = pcap([ethernet(ip) for ip in PACKETS], TIMES_NS)
    assert output == (FILES[kind] if kind in ENCAPSULATIONS else expected)


@needs_tshark
@pytest.mark.parametrize(
    "kind",
    ["erf-with-extensions", "erf-sonet", "modified", "nflog", "snap", "vlan-pppoe-mpls"],
)
def test_info_counts_as_tshark_does(kind, tmp_path):
    (tmp_path / "t").write_bytes(FILES[kind])
    found = json.loads(nearslice("trace", "info", tmp_path / "t", "--json").stdout)
    rows = tshark_fields(tmp_path / "t", "frame.len", "frame.cap_len", "ip.proto", "ipv6.nxt")
    lengths, captured, ipv4, ipv6 = zip(*rows, strict=True)
    expected = {
        "original_bytes": sum(map(int, lengths)),
        "captured_bytes": sum(map(int, captured)),
        "ipv4_tcp": ipv4.count("6"),
        "ipv4_udp": ipv4.count("17"),
        "ipv6": ipv6.count("6"),
        "flows": len(PACKETS),
    }
    assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize("name", COMPRESSORS)
def test_compressed_files_cut_short_damaged_or_too_large(name, trace, tmp_path):
    def info(contents, *options, status=0):
        (tmp_path / "t.pcap").write_bytes(contents)
        return nearslice("trace", "info", tmp_path / "t.pcap", "--json", *options, status=status)

    whole = COMPRESSORS[name](trace.read_bytes())
    assert not info(whole).stderr
    done = info(whole[: len(whole) // 2])
    assert 0 < json.loads(done.stdout)["packets"] < 2000
    assert "cut short" in done.stderr
    assert "cut short" in info(whole[:-1]).stderr
    assert "is damaged" in info(whole[:4000] + b"\xff" * 50 + whole[4050:], status=2).stderr
    assert "limit of 1048576 bytes" in info(whole, "--max-decompressed=1 MiB", status=2).stderr


def test_a_bomb_ends_at_512_mebibytes(tmp_path):
    records = COMPRESSORS["zstd"](pcap([bytes(262144)] * 64)[24:])
    (tmp_path / "t").write_bytes(COMPRESSORS["zstd"](pcap([])) + records * 1000)
    assert f"limit of {2**29} bytes" in nearslice("trace", "info", tmp_path / "t", status=2).stderr


def test_a_record_may_have_262144_bytes_and_no_more(tmp_path):
    frame = ethernet(packet()).ljust(262144, b"\0")
    (tmp_path / "t").write_bytes(pcap([frame]))
    nearslice("trace", "split", tmp_path / "t", tmp_path, "--parts=1")
    assert read_frames(tmp_path / "part-0.pcap") == [frame]
    (tmp_path / "t").write_bytes(pcap([frame + b"\0"]))
    assert "the most is 262144" in nearslice("trace", "info", tmp_path / "t", status=2).stderr
