"""What the reader takes, and what it refuses."""

import json
import subprocess

import pytest
from captures import COMPRESSORS, PACKETS, TIMES_NS, ethernet, of_every_kind, packet, pcap
from support import COMMAND, nearslice, read_frames

FILES = of_every_kind()


@pytest.mark.parametrize("kind", FILES)
def test_every_kind_of_file_gives_the_same_packets_from_a_pipe(kind):
    command = [COMMAND, "trace", "convert", "-", "-"]
    output = subprocess.run(command, input=FILES[kind], capture_output=True, check=True).stdout
    expected = pcap([ethernet(ip) for ip in PACKETS], TIMES_NS)
    assert output == (FILES[kind] if kind in ("vlan", "qinq") else expected)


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
