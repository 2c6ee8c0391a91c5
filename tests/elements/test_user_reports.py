"""Faults that users have reported in other replayers, each shown absent from LoadGen."""

import json
import math
import subprocess
import time
from statistics import fmean

import pytest
from captures import LINKS, TCP, UDP, checksum, ethernet, packet, pcap
from support import (
    SANITIZED,
    bad_checksums,
    click_command,
    click_environment,
    execute,
    handler_values,
    nearslice,
    needs_click,
    needs_tshark,
    replay,
    tshark_fields,
)

pytestmark = needs_click

FRAME = ethernet(packet())
ONE = pcap([FRAME])
HEADERS = 42


def valid(frame):
    """Of IPv4 without options."""
    ip = frame[14 : 14 + int.from_bytes(frame[16:18])]
    pseudo = ip[12:20] + bytes([0, ip[9]]) + (len(ip) - 20).to_bytes(2)
    return checksum(ip[:20]) == checksum(pseudo + ip[20:]) == b"\0\0"


def arrivals(replayed):
    return [sample["arrived_ns"] for sample in replayed.samples]


def test_01_raw_ip_gets_an_ethernet_header(tmp_path):
    (frame,) = replay(tmp_path, pcap([packet()], link=101)).frames
    assert frame[12:HEADERS] == FRAME[12:HEADERS]
    assert valid(frame)


def test_02_header_only_packets_are_padded_and_paced_by_their_full_length(tmp_path):
    header = ethernet(packet(b"x" * 958))[:HEADERS]
    replayed = replay(tmp_path, pcap([header] * 3, lengths=[1000] * 3), "RATE 8Mbps")
    assert [len(frame) for frame in replayed.frames if valid(frame)] == [1000] * 3
    assert arrivals(replayed) == [0, 1_000_000, 2_000_000]
    assert replayed.trace["padded"] == 3


@pytest.mark.parametrize("name", ["sll", "sll2", "loopback"])
def test_03_cooked_captures_are_converted_and_what_is_skipped_is_counted(name, tmp_path):
    link, wrap = LINKS[name]
    replayed = replay(tmp_path, pcap([wrap(packet()), b"\0\0"], link=link))
    assert [frame[12:HEADERS] for frame in replayed.frames] == [FRAME[12:HEADERS]]
    assert replayed.trace["skipped_link_type"] == 1
    assert "1 records that end inside their link header" in replayed.said


def test_04_a_record_longer_than_its_packet_is_counted_and_replayed(tmp_path):
    frame = ethernet(packet(b"x" * 743)) + bytes(16)
    replayed = replay(tmp_path, pcap([frame, FRAME], lengths=[785, len(FRAME)]))
    assert (replayed.trace["lengths_clamped"], replayed.meter["samples"]) == (1, 2)
    assert all(map(valid, replayed.frames))


def test_05_ethernet_padding_is_never_payload(tmp_path):
    padded = ethernet(packet(b"", TCP)) + b"\xaa" * 6
    replayed = replay(tmp_path, pcap([padded, FRAME + b"\xaa" * 9]))
    ack, other = replayed.frames
    assert int.from_bytes(ack[16:18]) == 40 + 18
    assert other[16:18] + other[-9:] == FRAME[16:18] + b"\xaa" * 9
    assert (valid(ack), valid(other)) == (True, True)
    assert (replayed.trace["grown"], replayed.meter["samples"]) == (1, 2)


def test_06_a_large_trace_is_compact_or_streams(tmp_path):
    def load(packets, options=""):
        nearslice("trace", "synth", tmp_path / "t", f"--packets={packets}", "--snaplen=54")
        configuration = f"""gen :: LoadGen(t, RATE max, STOP true, {options}) -> Discard;
            DriverManager(pause, print $(cat /proc/self/status));"""
        command = click_command(configuration, "gen.trace", "gen.count")
        output = execute(*command, cwd=tmp_path, env=click_environment(tmp_path)).stdout
        values = handler_values(output[output.index("gen.trace") :])
        assert values["gen.count"] == packets
        return values["gen.trace"], 1024 * int(output.partition("VmHWM:")[2].split()[0])

    _, empty = load(1)
    trace, peak = load(600_000)
    assert not trace["streams"]
    assert max(trace["memory_bytes"], peak - empty) <= 600_000 * (54 + 32)
    trace, peak = load(600_000, "MEMORY 12M")
    assert trace["streams"]
    assert trace["memory_bytes"] <= 12 << 20
    assert SANITIZED or peak - empty <= 12 << 20


@needs_tshark
@pytest.mark.parametrize(
    ("policy", "count", "lengths"),
    [
        ("segment", "segmented", [1514] * 6 + [294] + [1514] * 6 + [162]),
        ("cut", "cut", [1514, 1514]),
        ("skip", "skipped_oversized", []),
    ],
)
def test_07_oversized_frames_follow_the_policy(policy, count, lengths, tmp_path):
    jumbo = [ethernet(packet(b"x" * 9000, protocol)) for protocol in (TCP, UDP)]
    replayed = replay(tmp_path, pcap([*jumbo, FRAME]), f"OVERSIZED {policy}")
    assert [len(frame) for frame in replayed.frames] == [*lengths, len(FRAME)]
    assert replayed.trace[count] == 2
    assert bad_checksums(tmp_path / "back") == 0


def test_08_one_setting_gives_the_rate_and_both_rates_are_reported(tmp_path):
    replayed = replay(tmp_path, ONE, "RATE 25kpps, DURATION 0.1")
    assert arrivals(replayed) == list(range(0, 100_000_000, 40_000))
    assert replayed.sent["requested_pps"] == replayed.sent["achieved_pps"] == 25_000
    assert "requested 25 kpps, achieved 25 kpps" in replayed.said


def test_09_the_captures_own_timing_takes_a_speed_factor(tmp_path):
    capture = pcap([FRAME] * 4, [5_000_000, 5_100_000, 8_000_000, 8_004_000])
    assert arrivals(replay(tmp_path, capture, "RATE 4x")) == [0, 25_000, 750_000, 751_000]


def test_10_lateness_does_not_add_up(tmp_path):
    times = arrivals(replay(tmp_path, ONE, "RATE 30kpps, LOOPS 20000", "TICK 10us"))
    assert all(-1 < time - number * 1e9 / 30_000 < 10_000 for number, time in enumerate(times))
    assert len(times) == 20_000


def test_11_the_rate_holds_past_four_gigabytes(tmp_path):
    capture = pcap([ethernet(packet(bytes(1958)))[:HEADERS]] * 100, lengths=[2000] * 100)
    sent = replay(tmp_path, capture, "RATE 32Mbps, LOOPS 25000", "DROP 1, TICK 10ms").sent
    assert sent["bytes"] == 5 * 10**9
    assert sent["achieved_bps"] == pytest.approx(32e6, rel=1e-5)
    assert sent["longest_lag_ns"] < 10**7


def test_12_every_pass_is_paced_alike_though_time_steps_back(tmp_path):
    capture = pcap([FRAME] * 4, [9_000_000, 9_300_000, 1_000_000, 1_600_000])
    one_pass = [0, 300_000, 300_000, 900_000]
    expected = [1_200_000 * loop + time for loop in range(3) for time in one_pass]
    assert arrivals(replay(tmp_path, capture, "LOOPS 3")) == expected


def test_13_every_loop_is_sent_and_drained_before_the_router_stops(tmp_path):
    replayed = replay(tmp_path, pcap([FRAME] * 5), "RATE 1Mpps, LOOPS 7", "DELAY 60ms")
    assert (replayed.sent["sent"], replayed.meter["received"]) == (35, 35)
    link = "DUPLICATE 1, " + ", ".join(f"DELAY {50 * step}ms" for step in range(1, 11))
    assert replay(tmp_path, ONE, "RATE 1Mpps, LOOPS 10", link).meter["received"] == 20


@needs_tshark
def test_14_fresh_flows_are_new_paired_and_valid(tmp_path):
    def flows(options):
        replay(tmp_path, pcap(frames), f"RATE 1Mpps, LOOPS 20, {options}")
        fields = ("tcp.stream", "udp.stream", "ip.src", "ipv6.src")
        return len({row[:2] for row in tshark_fields(tmp_path / "back", *fields)})

    frames = [
        ethernet(packet(b"x" * 30, protocol, ends[::way], (port, 80)[::way]))
        for protocol in (TCP, UDP)
        for ends in (("10.0.0.1", "192.0.2.1"), ("2001:db8::1", "2001:db8::2"))
        for port in range(40000, 40010)
        for way in (1, -1)
    ]
    assert flows("FRESH_FLOWS false") == 40
    assert flows("FRESH_FLOWS true") == 20 * 40
    assert bad_checksums(tmp_path / "back") == 0


def test_15_all_statistics_come_from_the_same_samples(tmp_path):
    delays = "DELAY 20us, " * 99 + "DELAY 2ms"
    found = replay(tmp_path, ONE, "RATE 100kpps, LOOPS 1000", delays).meter["latency_ns"]
    assert (found["min"], found["max"]) == (20_000, 2_000_000)
    assert found["mean"] == fmean([20_000] * 99 + [2_000_000])


def test_16_percentiles_are_within_a_thousandth_from_nanoseconds_to_a_minute(tmp_path):
    delays = [round(7 * (60e9 / 7) ** (step / 99)) for step in range(100)]
    link = "TICK 1ms, " + ", ".join(f"DELAY {delay / 1e9:.9f}" for delay in delays)
    replayed = replay(tmp_path, ONE, "RATE 1kpps, LOOPS 100, DRAIN 30", link)
    assert sorted(sample["latency_ns"] for sample in replayed.samples) == delays
    for fraction, latency in replayed.meter["latency_cdf"]:
        exact = delays[max(math.ceil(round(100 * fraction, 6)), 1) - 1]
        assert latency == pytest.approx(exact, rel=0.001)


def test_17_duplicates_do_not_cancel_losses(tmp_path):
    meter = replay(tmp_path, ONE, "RATE 1Mpps, LOOPS 1000", "DROP 10, DUPLICATE 9").meter
    assert [meter[name] for name in ("received", "lost", "duplicated")] == [1000, 100, 100]


def test_18_unstamped_packets_give_no_sample(trace, tmp_path):
    configuration = f"""FromDump({trace}, STOP true) -> meter :: LatencyMeter(SAMPLES s.csv);"""
    command = click_command(configuration, "meter.summary", "meter.count")
    output = execute(*command, cwd=tmp_path, env=click_environment(tmp_path)).stdout
    meter = handler_values(output)["meter.summary"]
    assert (meter["foreign"], meter["samples"], meter["latency_ns"]) == (2000, 0, None)
    assert (tmp_path / "s.csv").read_text().splitlines() == [
        "arrived_ns,stream,sequence,bytes,latency_ns,scheduled_latency_ns,order"
    ]


def test_19_the_traffic_itself_is_timed_at_any_load(trace, tmp_path):
    meter = replay(tmp_path, trace, "RATE max, LOOPS 5", "DROP 4").meter
    assert (meter["samples"], meter["lost"], meter["unstamped"]) == (7500, 2500, 0)


def test_20_another_process_reads_the_stamps(trace, tmp_path):
    """The sender's frames go through a pipe. A stamp from a different clock would be refused as
    foreign, or show a latency longer than both processes lived."""
    receiver = "FromDump(-, STOP true) -> meter :: LatencyMeter;"
    sender = f"LoadGen({trace}, RATE 100kpps, STOP true) -> ToDump(-, SNAPLEN 0);"
    options = {"cwd": tmp_path, "env": click_environment(tmp_path)}
    start_ns = time.monotonic_ns()
    with subprocess.Popen(click_command(sender), stdout=subprocess.PIPE, **options) as source:
        done = execute(*click_command(receiver, "meter.summary"), stdin=source.stdout, **options)
    meter = json.loads(done.stdout)
    assert [meter[name] for name in ("samples", "foreign", "lost")] == [2000, 0, 0]
    assert meter["latency_ns"]["max"] < time.monotonic_ns() - start_ns
