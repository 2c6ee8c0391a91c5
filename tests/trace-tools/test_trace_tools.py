import csv
import json
import random
import signal
import subprocess
import time
from collections import Counter
from ipaddress import ip_address

import pytest
from captures import TCP, ethernet, packet, pcap
from support import (
    COMMAND,
    DATA,
    bad_checksums,
    execute,
    nearslice,
    needs_data,
    needs_tshark,
    read_frames,
    tshark_fields,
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


@needs_data
@needs_tshark
def test_info_counts_flows_and_rates_as_tshark_does_and_plots_them(tmp_path):
    path = DATA / "captures/pcpp-tls2.pcap"
    ends = ("ip.src", "ip.dst", "ipv6.src", "ipv6.dst", "tcp.srcport", "tcp.dstport")
    rows = tshark_fields(path, "frame.time_relative", *ends)
    flows, seconds = Counter(row[1:] for row in rows), max(float(row[0]) for row in rows)
    done = nearslice("trace", "info", path, "--json", "--plot", tmp_path / "p.png")
    found = json.loads(done.stdout)
    assert (found["flows"], found["largest_flow_packets"]) == (len(flows), max(flows.values()))
    assert found["mean_pps"] == round(len(rows) / seconds, 1)
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def flow_sizes(frames):
    return sorted(Counter(frame[26:38] for frame in frames).values(), reverse=True)


def test_synth_makes_imix_with_zipf_flows(tmp_path):
    options = ["--packets=60000", "--flows=100", "--imix", "--skew=1"]
    nearslice("trace", "synth", tmp_path / "t", *options)
    frames = read_frames(tmp_path / "t")
    assert Counter(map(len, frames)) == pytest.approx({60: 35000, 590: 20000, 1514: 5000}, rel=0.04)
    harmonic = sum(1 / rank for rank in range(1, 101))
    expected = [60000 / harmonic / rank for rank in range(1, 6)]
    assert flow_sizes(frames)[:5] == pytest.approx(expected, rel=0.06)


@needs_data
def test_synth_fits_a_real_capture(tmp_path):
    model = DATA / "captures/pcpp-example-rawip-snap48-ns.pcap.gz"
    nearslice("trace", "synth", tmp_path / "t", "--fit", model)
    nearslice("trace", "convert", model, tmp_path / "even")  # with its long gaps shortened
    real, made = info(tmp_path / "even"), info(tmp_path / "t")
    assert (made["packets"], made["flows"], made["synthetic"]) == (4631, real["flows"], True)
    for name in (
        "original_bytes",
        "over_500_bytes",
        "ipv4_udp",
        "largest_flow_packets",
        "mean_pps",
    ):
        assert made[name] == pytest.approx(real[name], rel=0.08), name


def test_convert_truncates_pads_and_evens_out_time(tmp_path):
    frame = ethernet(packet(bytes(200)))
    times = [5 * 10**9, 4 * 10**9, 4 * 10**9 + 70, 10**18]
    (tmp_path / "in").write_bytes(pcap([frame] * 4, times))
    nearslice("trace", "convert", "in", "short", "--snaplen=50", "--max-gap=2ms", cwd=tmp_path)
    even = [5 * 10**9 + time for time in (0, 0, 70, 2_000_070)]
    assert (tmp_path / "short").read_bytes() == pcap([frame[:50]] * 4, even, [len(frame)] * 4)
    nearslice("trace", "convert", "short", "padded", "--pad", "--packets=3", cwd=tmp_path)
    assert read_frames(tmp_path / "padded") == [frame] * 3


def test_anonymised_addresses_are_those_of_crypto_pan(tmp_path):
    """The sample key and addresses that its authors published."""
    key = [21, 34, 23, 141, 51, 164, 207, 128, 19, 10, 91, 22, 73, 144, 125, 16]
    key += [216, 152, 143, 131, 121, 121, 101, 39, 98, 87, 76, 45, 42, 132, 34, 2]
    (tmp_path / "key").write_text("\ufeff" + bytes(key).hex().upper() + "\r\n")
    (tmp_path / "in").write_bytes(pcap([ethernet(packet(ends=("128.11.68.132", "129.118.74.4")))]))
    nearslice("trace", "convert", "in", "out", "--anonymise", "--key=key", cwd=tmp_path)
    expected = ethernet(packet(bytes(30), ends=("135.242.180.132", "134.136.186.123")))
    assert read_frames(tmp_path / "out") == [expected[:42]]


def test_anonymising_keeps_ipv6_prefixes(tmp_path):
    base, chance = int(ip_address("2001:db8::")), random.Random(2)
    pairs = [(base, base ^ chance.getrandbits(bits) | 1 << bits) for bits in range(0, 124, 3)]
    frames = [ethernet(packet(b"secret", TCP, pair)) for pair in pairs]
    (tmp_path / "in").write_bytes(pcap(frames))
    nearslice("trace", "convert", "in", "out", "--anonymise", cwd=tmp_path)
    mapped = [
        (int.from_bytes(frame[22:38]), int.from_bytes(frame[38:54]))
        for frame in read_frames(tmp_path / "out")
    ]
    assert [(a ^ b).bit_length() for a, b in mapped] == [(a ^ b).bit_length() for a, b in pairs]
    assert mapped[0][0] != base


@needs_data
@needs_tshark
@pytest.mark.parametrize("name", ["tcpdump-vxlan.pcap", "pcpp-IcmpPackets.pcap"])
def test_no_address_survives_anonymising_even_inside_a_packet(name, tmp_path):
    path, out = DATA / "captures" / name, tmp_path / "out"
    nearslice("trace", "convert", path, out, "--anonymise", "--pad")
    listed = execute("tshark", "-nr", path, "-Tfields", "-eip.addr", "-eeth.src").stdout
    for text in set(listed.replace(",", " ").split()):
        packed = bytes.fromhex(text.replace(":", "")) if ":" in text else ip_address(text).packed
        assert packed not in out.read_bytes() or not any(packed), text
    assert bad_checksums(out) == 0


@needs_data
@needs_tshark
def test_split_keeps_connections_and_fragments_together(tmp_path):
    def parts(name, *fields):
        nearslice("trace", "split", DATA / "captures" / name, tmp_path, "--parts=2")
        found = [tshark_fields(tmp_path / f"part-{n}.pcap", *fields) for n in range(2)]
        assert sum(map(len, found)) == info(DATA / "captures" / name)["packets"]
        return [set(map(frozenset, rows)) for rows in found]

    first, second = parts("pcpp-tls2.pcap", "ip.src", "ip.dst", "tcp.srcport", "tcp.dstport")
    assert min(len(first), len(second)) > 0 == len(first & second)
    first, second = parts("pcpp-ip4_fragments.pcap", "ip.id")
    assert not first & second


@pytest.mark.parametrize("tool", ["convert", "split"])
def test_damage_a_full_disk_or_an_interruption_leaves_no_output(tool, trace, tmp_path):
    (tmp_path / "bad").write_bytes(trace.read_bytes() + b"\xff" * 99)
    assert "damaged" in nearslice("trace", tool, "bad", "out", cwd=tmp_path, status=2).stderr
    command = [COMMAND, "trace", tool]
    done = execute("prlimit", "--fsize=9999", *command, trace, "out", cwd=tmp_path, status=1)
    assert "make room" in done.stderr

    with subprocess.Popen([*command, "-", "out"], stdin=subprocess.PIPE, cwd=tmp_path) as job:
        job.stdin.write(trace.read_bytes())
        while not list(tmp_path.rglob("*.part")):
            assert job.poll() is None
            time.sleep(0.01)
        job.send_signal(signal.SIGINT)
        assert job.wait(30) == 130
    assert [path.name for path in tmp_path.iterdir()] == ["bad"]
