"""LoadGen and LatencyMeter in FastClick, and the commands that drive them."""

import csv
import json
import math
from collections import Counter
from itertools import pairwise
from statistics import fmean

import pytest
from captures import ethernet, packet, pcap, zstd
from support import (
    click_command,
    click_environment,
    each_engine,
    execute,
    handler_values,
    nearslice,
    needs_click,
    needs_tshark,
    needs_two_cpus,
    read_frames,
    replay,
    tshark,
    write_frames,
)


def modelled_arrivals(packets, gap, delays, stall_at, stall):
    """TestLink's manual page, for DROP 7, DUPLICATE 5, REORDER 11 and HOLD 2.5ms."""

    def unstalled(time):
        return stall_at + stall if stall_at <= time < stall_at + stall else time

    arrivals = []
    for index in range(packets):
        number, sent = index + 1, unstalled(index * gap)
        due = sent + delays[index % len(delays)] + (2_500_000 if number % 11 == 0 else 0)
        copies = 0 if number % 7 == 0 else 2 if number % 5 == 0 else 1
        arrivals += [(due, index, unstalled(due), sent)] * copies
    seen, latest, rows = set(), -1, []
    for _, index, time, sent in sorted(arrivals):
        order = "duplicate" if index in seen else "reordered" if index < latest else "in_order"
        seen.add(index)
        latest = max(latest, index)
        rows.append((time, index, time - sent, time - index * gap, order))
    return rows


@needs_click
def test_known_faults_give_exactly_the_known_figures(trace, tmp_path):
    link = """DELAY 700ns, DELAY 900ns, DELAY 333ns, DROP 7, DUPLICATE 5, REORDER 11, HOLD 2.5ms,
        STALL_AT 1.2345, STALL 50ms, TICK 100us"""
    replayed = replay(tmp_path, trace, "RATE 1kpps, DURATION 3.5", link)
    rows = modelled_arrivals(3500, 10**6, [700, 900, 333], 1_234_500_000, 50 * 10**6)
    fields = ("arrived_ns", "sequence", "latency_ns", "scheduled_latency_ns", "order")
    assert [tuple(sample[name] for name in fields) for sample in replayed.samples] == [
        (row[0] - 700, *row[1:]) for row in rows
    ]

    meter, orders = replayed.meter, Counter(row[4] for row in rows)
    assert (meter["samples"], meter["lost"], meter["foreign"]) == (len(rows), 500, 0)
    assert (meter["duplicated"], meter["reordered"]) == (orders["duplicate"], orders["reordered"])
    for name, column in (("latency_ns", 2), ("scheduled_latency_ns", 3)):
        values, found = sorted(row[column] for row in rows), meter[name]
        assert (found["min"], found["max"]) == (values[0], values[-1])
        assert found["mean"] == round(fmean(values), 1)
        assert found["p50"] == values[len(values) // 2 - 1]
        assert found["p99"] == pytest.approx(values[math.ceil(0.99 * len(values)) - 1], rel=0.001)
    for second in meter["series"]:
        own = [row[2] for row in rows if (row[0] - 700) // 10**9 == second["second"]]
        expected = [len(own), min(own), round(fmean(own), 1), max(own)]
        assert [second[name] for name in ("samples", "min_ns", "mean_ns", "max_ns")] == expected
    assert len(meter["series"]) == 4


@needs_click
def test_two_threads_send_each_packet_once_and_each_flow_from_one(trace, tmp_path):
    configuration = f"""
        gen :: LoadGen({trace}, RATE 100kpps, LOOPS 3, THREADS 2, WARM_UP 5ms, STOP true)
            -> meter :: LatencyMeter(SOURCE gen) -> by :: CPUSwitch;
        by [0] -> ToDump(0.pcap); by [1] -> ToDump(1.pcap);"""
    command = click_command(configuration, "gen.summary", "meter.summary", threads=2)
    done = execute(*command, cwd=tmp_path, env=click_environment(tmp_path))
    sent, meter = handler_values(done.stdout).values()
    assert (sent["sent"], sent["requested_pps"], meter["warm_up"]) == (6500, 100_000, 500)
    assert [meter[n] for n in ("samples", "lost", "duplicated", "reordered")] == [6000, 0, 0, 0]
    flows = [{frame[26:38] for frame in read_frames(tmp_path / f"{n}.pcap")} for n in (0, 1)]
    assert sorted([*flows[0], *flows[1]]) == sorted({f[26:38] for f in read_frames(trace)})
    assert all(flows)


@needs_click
def test_a_compressed_pipe_streams_and_damage_on_the_way_is_reported(tmp_path):
    def piped(contents, options="", status=0):
        (tmp_path / "t").write_bytes(zstd(contents))
        configuration = f"gen :: LoadGen(-, RATE max, MEMORY 8M, STOP true, {options}) -> Discard;"
        command = click_command(configuration, "gen.trace", "gen.count")
        with (tmp_path / "t").open() as pipe:
            environment = click_environment(tmp_path)
            return execute(*command, stdin=pipe, cwd=tmp_path, env=environment, status=status)

    capture = pcap([ethernet(packet(b"x" * 1400))] * 8000)
    trace, count = handler_values(piped(capture).stdout).values()
    assert (count, trace["streams"], trace["frames"]) == (8000, True, 8000)
    assert "cannot be read twice" in piped(capture, "LOOPS 2", status=1).stderr
    assert "ended early: trace standard input is damaged" in piped(capture + b"\xff" * 99).stderr


@needs_click
def test_a_rate_beyond_the_core_names_the_generator(trace, tmp_path):
    configuration = f"gen :: LoadGen({trace}, RATE 50Gpps, LOOPS 100, STOP true) -> Discard;"
    command = click_command(configuration, "gen.bottleneck")
    done = execute(*command, env=click_environment(tmp_path))
    assert done.stdout.strip() == "core"
    assert "The generator was the bottleneck" in done.stderr


@needs_two_cpus
@each_engine
def test_run_takes_a_pipe_and_saves_the_samples_behind_its_figures(engine, trace, tmp_path):
    (tmp_path / "t").write_bytes(zstd(trace.read_bytes()))
    options = ["--runs=1", "--loops=2", "--placement=stock", "--rate=100 Mbit/s L1 poisson"]
    options += ["--warm-up=10ms", "--fresh-flows", "--samples", f"--engine={engine}", "--json"]
    with (tmp_path / "t").open() as pipe:
        done = nearslice("run", "--trace=-", "--out", tmp_path, *options, stdin=pipe)
    (run,) = json.loads(done.stdout)["runs"]
    with (tmp_path / run["samples_file"]).open() as table:
        latencies = [int(row["latency_ns"]) for row in csv.DictReader(table)]
    assert run["samples"] == len(latencies) == 4000 == run["sent"] - run["warm_up"]
    assert (run["latency_ns"]["min"], run["latency_ns"]["max"]) == (min(latencies), max(latencies))
    assert run["warm_up"] > 0 == run["lost"] == run["foreign"] == run["sample_log_pauses"]


@needs_click
def test_several_files_and_a_folder_are_one_capture_that_no_output_may_overwrite(tmp_path):
    (tmp_path / "hours").mkdir()
    for port, name in enumerate(["hours/z", "hours/a", "the last"], 1):
        (tmp_path / name).write_bytes(pcap([ethernet(packet(ports=(port, 9)))], [port * 1000]))
    replayed = replay(tmp_path, 'hours "the last"', "LOOPS 2")
    assert [frame[35] for frame in replayed.frames] == [1, 2, 3] * 2

    command = click_command(
        'LoadGen("the last" hours, STOP true) -> LatencyMeter(CAPTURE hours/a);'
    )
    done = execute(*command, cwd=tmp_path, env=click_environment(tmp_path), status=1)
    assert "would overwrite the input hours/a" in done.stderr


@needs_click
def test_a_pause_and_a_new_rate_leave_no_packet_overdue(trace, tmp_path):
    """The link's clock runs on during the pause, in which a second generator sends for 50 ms."""
    configuration = f"""gen :: LoadGen({trace}, RATE 1kpps, LOOPS 0, CLOCK link)
            -> link :: TestLink(TICK 100us) -> LatencyMeter(CLOCK link, SAMPLES samples);
        timer :: LoadGen({trace}, RATE 1kpps, DURATION 50ms, CLOCK link, ACTIVE false, STOP true,
            DRAIN 0) -> Discard;
        DriverManager(label first, wait 1ms, goto first $(lt $(gen.count) 5),
            write gen.active false, set before $(gen.count), write timer.active true, pause,
            print "$before $(gen.count) $(gen.active)",
            write gen.rate 5kpps, write gen.active true,
            label second, wait 1ms, goto second $(lt $(gen.count) $(add $before 9)),
            print "$(gen.rate) $(gen.achieved_pps)", stop);"""
    done = execute(*click_command(configuration), cwd=tmp_path, env=click_environment(tmp_path))
    before, *printed = done.stdout.split()
    assert printed[:3] == [before, "false", "5kpps"]
    assert int(printed[3]) == pytest.approx(5000, rel=0.1)
    with (tmp_path / "samples").open() as table:
        times = [int(row["arrived_ns"]) for row in csv.DictReader(table)]
    gaps, last = [later - earlier for earlier, later in pairwise(times)], int(before) - 1
    assert (set(gaps[:last]), set(gaps[last + 1 :])) == ({1_000_000}, {200_000})
    assert gaps[last] >= 49_000_000


@needs_click
@needs_tshark
@pytest.mark.parametrize(
    ("way", "resident"),
    [
        ("gen -> ToDPDKDevice(0)", {"resident_frames": 3}),
        ("gen -> EtherMirror -> EtherMirror -> ToDPDKDevice(0)", None),
        ("gen -> ToDPDKDevice(1); FromDPDKDevice(1) -> ToDPDKDevice(0)", None),
    ],
)
def test_payloads_are_spared_only_where_nothing_can_change_them(way, resident, tmp_path):
    payloads = [b"\xa5" * 1000, bytes(700), b"\x5a" * 300, b"\x11" * 40]
    write_frames(tmp_path / "in", [ethernet(packet(payload)) for payload in payloads])
    graph = f"gen :: LoadGen(in, RATE 10kpps, LOOPS 50, STOP true); {way};"
    graph += "DriverManager(pause, wait 0.1);"
    devices = [
        "--no-huge",
        "-m512",
        "--no-shconf",
        "--vdev=net_pcap0,tx_pcap=out",
        "--vdev=net_ring1",
    ]
    command = click_command(graph, "gen.zero_copy", "gen.count", eal=devices)
    done = execute(*command, cwd=tmp_path, env=click_environment(tmp_path))
    assert handler_values(done.stdout) == {"gen.zero_copy": resident, "gen.count": 200}
    unstamped = [frame[42:-18] for frame in read_frames(tmp_path / "out")]
    assert unstamped == 50 * [payload[:-18] for payload in payloads]
    assert len(tshark(tmp_path / "out", "-Y", "udp.checksum.status==1")) == 200
