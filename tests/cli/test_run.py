"""The main job, end to end, in each host."""

import json
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support import (
    CPUS,
    DATA,
    bad_checksums,
    each_engine,
    nearslice,
    needs_click,
    needs_data,
    needs_tshark,
    needs_two_cpus,
    read_frames,
    run_job,
    tshark_fields,
    write_frames,
)

pytestmark = needs_two_cpus

TLS = DATA / "captures/pcpp-tls2.pcap"
STAMP_BYTES = 18


def accounted(run):
    return run["lost"] == 0 and run["sent"] == run["received"] + sum(run["dropped"].values())


def without_stamps(capture):
    """A stamp ends at the last even offset of an IPv4 frame."""
    return [frame[: (len(frame) - STAMP_BYTES) & ~1] for frame in read_frames(capture)]


@needs_data
@needs_tshark
@each_engine
def test_a_real_capture_comes_back_valid_and_placed(engine, tmp_path):
    back = tmp_path / "back.pcap"
    result = run_job(TLS, tmp_path, f"--engine={engine}", "--capture", back)
    (run,) = result["runs"]
    assert result["engine"] == engine
    assert result["trace"]["checksums_repaired"] == bad_checksums(TLS) == 3133
    assert accounted(run)
    assert (run["sent"], run["samples"], run["dropped"]) == (7451, 7451, {})
    # After a move, a pool under a per-line map cannot put every mbuf in the new band.
    approximate = run["slice_map"]["method"] == "timing-per-line" and run["moves"] > 0
    assert run["placed_fraction"] >= 0.99 or run["slice_map"]["slices"] == 0 or approximate

    assert bad_checksums(back) == 0
    fields = [row for row in tshark_fields(back, "ip.src", "ip.dst", "ip.ttl", "ip.id") if row[0]]
    assert {row[:2] for row in fields} == {("203.0.113.1", f"198.51.100.{n}") for n in (1, 2)}
    before = [row for row in tshark_fields(TLS, "ip.ttl", "ip.id") if row[0]]
    assert [row[2:] for row in fields] == [(str(int(ttl) - 1), id_) for ttl, id_ in before]


def awkward_frames(trace, public_port):
    """Good frames, and then one for each way in which the chain drops or reverses."""

    def changed(frame, at, data):
        return frame[:at] + data + frame[at + len(data) :]

    good = read_frames(trace)[:300]
    first = good[0]
    backend, public = bytes([198, 51, 100, 1]), bytes([203, 0, 113, 1])
    reply = changed(first, 26, backend + public + first[36:38] + public_port)
    return [
        *good,
        changed(first, 12, b"\x08\x06"),
        changed(first, 14, b"\x42"),
        changed(first, 22, b"\x01"),
        changed(first, 23, b"\x2f"),
        changed(first, 20, b"\x00\x09"),
        changed(first, 30, bytes([240, 0, 0, 1])),
        changed(reply, 36, b"\x00\x07"),
        changed(reply, 22, b"\x01"),
        reply,
    ]


@each_engine
def test_every_drop_has_its_reason_and_replies_return(engine, trace, tmp_path):
    folder = tmp_path / 'odd, "$name" (1)'
    folder.mkdir()
    write_frames(folder / "in.pcap", read_frames(trace)[:1])
    run_job(folder / "in.pcap", folder, "--placement=stock", "--capture", folder / "back")
    frames = awkward_frames(trace, public_port=read_frames(folder / "back")[0][34:36])
    write_frames(folder / "in.pcap", frames)
    (folder / "routes").write_text("0.0.0.0/1\n128.0.0.0/2\n192.0.0.0/3\n")
    options = [f"--engine={engine}", "--routes", folder / "routes", "--capture", folder / "back"]
    (run,) = run_job(folder / "in.pcap", folder, *options)["runs"]
    assert run["dropped"] == {
        "not_ip": 1,
        "bad_ip_header": 1,
        "ttl_expired": 2,
        "unsupported_protocol": 1,
        "orphan_fragment": 1,
        "no_route": 1,
        "no_flow": 1,
    }
    assert accounted(run)
    first = frames[0]
    restored = first[30:34] + first[26:30] + first[36:38] + first[34:36]
    assert [frame[26:38] for frame in read_frames(folder / "back")].count(restored) == 1


@needs_click
@pytest.mark.parametrize("source", ["synthetic", pytest.param("real", marks=needs_data)])
def test_both_hosts_return_the_same_packets(source, trace, tmp_path):
    captures = []
    for engine in ("click", "embedded"):
        path = tmp_path / engine
        run_job(
            TLS if source == "real" else trace, tmp_path, f"--engine={engine}", "--capture", path
        )
        captures.append(without_stamps(path))
    assert len(captures[0]) >= 2000
    assert captures[0] == captures[1]


@each_engine
def test_forwarding_swaps_the_addresses_and_nothing_else(engine, tmp_path):
    nearslice("trace", "synth", tmp_path / "in", "--packets=500", "--size=200")
    options = [f"--engine={engine}", "--chain=forward", "--capture", tmp_path / "back"]
    run_job(tmp_path / "in", tmp_path, *options)
    swapped = [f[6:12] + f[:6] + f[12:] for f in without_stamps(tmp_path / "in")]
    assert without_stamps(tmp_path / "back") == swapped


@each_engine
def test_flat_out_loses_nothing_in_silence(engine, trace, tmp_path):
    (run,) = run_job(
        trace, tmp_path, f"--engine={engine}", "--chain=forward", "--rate=max", "--loops=100"
    )["runs"]
    assert run["sent"] == 200_000
    assert accounted(run)


def test_rounds_are_interleaved_and_reported(trace, tmp_path):
    placements = ["stock", "auto", "nearest-half", "farthest"]
    options = ["--placement", ",".join(placements), "--runs=2", "--duration=0.05", "--json"]
    done = nearslice("run", "--trace", trace, "--out", tmp_path, *options)
    result = json.loads(done.stdout)
    assert result == json.loads((tmp_path / "result.json").read_text())
    assert result["complete"]
    assert [run["round"] for run in result["runs"]] == [1] * 4 + [2] * 4
    assert sorted(run["placement"] for run in result["runs"]) == sorted(placements * 2)
    assert all(run["layout_reason"] for run in result["runs"] if run["placement"] == "auto")
    assert all(run["placed_fraction"] < 0.6 for run in result["runs"] if run["layout"] == "stock")
    assert [(run["round"], run["placement"]) for run in result["control"]] == [
        (1, "stock"),
        (2, "stock"),
    ]
    assert "[2/2]" in done.stderr
    assert {one["arm"] for one in result["comparisons"]} == {"stock, again", *placements[1:]}
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "figures",
        "report.html",
        "result.json",
    ]
    page = (tmp_path / "report.html").read_text()
    assert all(
        words in page
        for words in ("(synthetic)", "went one way", result["sizing"], "nearslice run")
    )


@each_engine
def test_arms_get_the_same_packets_in_turns_and_each_has_its_own_flows(engine, trace, tmp_path):
    """With room for 50 of the 200 flows, every arm must let in the same 50."""
    options = [f"--engine={engine}", "--placement=stock,nearest", "--set", "FLOWS=50", "--samples"]
    result = run_job(trace, tmp_path, *options)
    runs = result["runs"] + result["control"]
    assert [run["sent"] for run in runs] == [2000] * 3
    assert runs[0]["dropped"]["table_full"] > 0
    assert all(run["dropped"] == runs[0]["dropped"] and accounted(run) for run in runs)
    packets = [
        [line.split(",")[2:4] for line in (tmp_path / run["samples_file"]).read_text().splitlines()]
        for run in runs
    ]
    assert packets[0] == packets[1] == packets[2]


def test_a_busy_loop_on_a_core_is_a_problem_that_withholds_every_verdict(trace, tmp_path):
    with subprocess.Popen(
        ["taskset", "-c", str(CPUS[1]), "sh", "-c", "while :; do :; done"]
    ) as loop:
        try:
            result = run_job(trace, tmp_path, f"--cpus={CPUS[0]},{CPUS[1]}", "--loops=2")
        finally:
            loop.kill()
    assert any(f"other work had CPU {CPUS[1]}" in one for one in result["problems"])
    assert {(one["verdict"], one["withheld"]) for one in result["comparisons"]} == {
        ("inconclusive", True)
    }


def test_several_rates_give_curves_and_a_job_ends_at_its_time_limit(trace, tmp_path):
    options = ["--rate=100kpps,200kpps", "--duration=10ms", "--time-limit=1ms", "--engine=embedded"]
    nearslice("run", "--trace", trace, "--out", tmp_path, "--placement=stock", *options)
    result = json.loads((tmp_path / "result.json").read_text())
    assert Counter((run["rate"], run["sent"]) for run in result["runs"]) == {
        ("100kpps", 1000): 2,
        ("200kpps", 2000): 2,
    }
    for name in ("loss", "service"):
        assert (tmp_path / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
    assert len((tmp_path / "figures/loss.csv").read_text().splitlines()) == 1 + 2 * 2 * 2


def test_auto_has_chosen_before_a_default_run_is_measured(trace, tmp_path):
    options = ["--chain=forward", "--placement=auto", "--rate=500kpps", "--ring=64", "--runs=1"]
    nearslice("run", "--trace", trace, "--out", tmp_path, *options)
    result = json.loads((tmp_path / "result.json").read_text())
    (run,) = result["runs"]
    assert result["settings"]["warm_up"] > 0.1
    assert run["lost"] == 0
    if run["slice_map"]["slices"]:
        assert run["layout"] in ("stock", *run["trials"]["gains"])
        assert run["trials"]["ended"] or run["dropped"]


def test_a_run_says_if_auto_was_measured_while_it_chose(trace, tmp_path):
    done = nearslice(
        "run", "--trace", trace, "--out", tmp_path, "--placement=auto", "--runs=1", "--loops=1"
    )
    (run,) = json.loads((tmp_path / "result.json").read_text())["runs"]
    assert ("auto was still trying layouts" in done.stdout) == bool(run["slice_map"]["slices"])


@pytest.mark.parametrize(
    ("option", "remedy"), [("--ring=1000", "a power of two"), ("--burst=33", "1 to 32")]
)
def test_an_impossible_ring_or_burst_is_refused(option, remedy, trace, tmp_path):
    assert remedy in nearslice("run", "--trace", trace, "--out", tmp_path, option, status=2).stderr


def test_cldemote_runs_only_where_the_processor_has_it(trace, tmp_path):
    has_it = " cldemote" in Path("/proc/cpuinfo").read_text()
    options = ["--trace", trace, "--out", tmp_path, "--runs=1", "--loops=1", "--cldemote"]
    said = nearslice("run", *options, status=0 if has_it else 2).stderr
    assert ("has no CLDEMOTE" in said) != has_it


@needs_data
@needs_tshark
@pytest.mark.parametrize(
    "name",
    ["pcpp-example-rawip-snap48-ns.pcap.gz", "tcpdump-vxlan.pcap", "pcpp-ip4_fragments.pcap"],
)
def test_stamps_keep_truncated_tunnelled_and_fragmented_packets_valid(name, tmp_path):
    back = tmp_path / "back"
    result = run_job(DATA / "captures" / name, tmp_path, "--chain=forward", "--capture", back)
    (run,) = result["runs"]
    assert run["received"] == run["sent"] == result["trace"]["frames"]
    assert run["unstamped"] == result["trace"]["unstampable"] < run["sent"]
    assert bad_checksums(back) == 0
