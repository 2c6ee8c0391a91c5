import csv
import json
import random
import subprocess
from collections import Counter

import pytest
from support import (
    COMMAND,
    DATA,
    bad_checksums,
    nearslice,
    needs_data,
    needs_tshark,
    read_frames,
)


def info(path):
    return json.loads(nearslice("trace", "info", path, "--json").stdout)


@needs_data
def test_info_matches_tshark_on_every_public_capture():
    fields = ("packets", "original_bytes", "captured_bytes", "ipv4_tcp", "ipv4_udp")
    with (DATA / "captures/expected.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert rows
    for row in rows:
        found = info(DATA / "captures" / row["file"])
        assert [found[name] for name in fields] == [int(row[name]) for name in fields], row["file"]
        assert not found["synthetic"]


def test_synth_has_the_campus_mix_and_a_heavy_tail(tmp_path):
    nearslice("trace", "synth", "--out", tmp_path / "t", "--packets=50000", "--flows=2000")
    frames = read_frames(tmp_path / "t")
    assert len(frames) == 50000
    assert sum(len(f) < 100 for f in frames) / 50000 == pytest.approx(0.269, abs=0.006)
    assert sum(100 <= len(f) <= 500 for f in frames) / 50000 == pytest.approx(0.118, abs=0.006)

    sizes = sorted(Counter(frame[26:38] for frame in frames).values(), reverse=True)
    assert len(sizes) == 2000
    assert sum(sizes[:20]) > 0.25 * 50000  # the largest 1% of flows
    assert info(tmp_path / "t")["synthetic"]


def test_synth_depends_on_the_seed_alone(tmp_path):
    def made(seed):
        nearslice("trace", "synth", tmp_path / "t", "--packets=200", f"--seed={seed}")
        return (tmp_path / "t").read_bytes()

    assert made(1) == made(1) != made(2)


@needs_tshark
def test_synthetic_checksums_are_valid(trace):
    assert bad_checksums(trace) == 0


def test_a_failed_synth_leaves_no_file(tmp_path):
    assert "60 to 1514" in nearslice("trace", "synth", tmp_path / "t", "--size=9", status=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_capture_cut_short_warns_and_counts_what_is_whole(trace, tmp_path):
    (tmp_path / "t").write_bytes(trace.read_bytes()[:-5])
    done = nearslice("trace", "info", tmp_path / "t", "--json")
    assert json.loads(done.stdout)["packets"] == 1999
    assert "cut short" in done.stderr


@needs_data
@pytest.mark.parametrize("name", ["ngtest-test202.pcapng", "pcpp-nanosecs_big_endian.pcap"])
def test_mangled_captures_are_read_or_refused(name, tmp_path):
    original, chance = (DATA / "captures" / name).read_bytes(), random.Random(1)
    statuses = set()
    for _ in range(100):
        data = bytearray(original)
        for _ in range(8):
            data[chance.randrange(len(data))] = chance.choice([0, 1, 255, chance.randrange(256)])
        (tmp_path / "t").write_bytes(data)
        command = [COMMAND, "trace", "info", tmp_path / "t"]
        statuses.add(
            subprocess.run(command, capture_output=True, timeout=60, check=False).returncode
        )
    assert statuses == {0, 2}
