"""`nearslice run` on traces as users have them: many flows, both directions, and several files."""

from dataclasses import replace

import pytest
from support import (
    CPUS,
    SOURCE,
    each_engine,
    nearslice,
    needs_click,
    needs_tshark,
    needs_two_cpus,
    read_frames,
    run_job,
    tshark_fields,
    write_frames,
)

from cli.hosts import engines, replay

pytestmark = needs_two_cpus


def chains_drops(run):
    """A busy machine may overflow the rings."""
    return {reason for reason in run["dropped"] if not reason.endswith("queue_full")}


@each_engine
def test_the_chain_is_sized_for_more_flows_than_its_defaults_hold(engine, tmp_path):
    sizes = ["--packets=300000", "--flows=300000", "--size=100", "--ipv6=45%"]
    nearslice("trace", "synth", tmp_path / "trace", *sizes)
    result = run_job(
        tmp_path / "trace", tmp_path, f"--engine={engine}", "--placement=stock", "--rate=500kpps"
    )
    assert not chains_drops(result["runs"][0])
    assert result["settings"]["set"]["PUBLIC"] == "203.0.113.1-203.0.113.3"
    assert "PUBLIC=203.0.113.1-203.0.113.3, FLOWS=16" in result["sizing"]


def test_fresh_flows_count_and_a_users_own_size_stands(tmp_path):
    nearslice("trace", "synth", tmp_path / "trace", "--packets=5000", "--flows=5000", "--size=60")
    options = [
        "--engine=embedded",
        "--placement=stock",
        "--fresh-flows",
        "--loops=30",
        "--rate=500kpps",
    ]
    sized, own = (
        run_job(tmp_path / "trace", tmp_path, *options, *more)
        for more in ([], ["--set=FLOWS=1000"])
    )
    assert (sized["settings"]["set"]["FLOWS"], chains_drops(sized["runs"][0])) == ("150000", set())
    assert chains_drops(own["runs"][0]) == {"table_full"}


@needs_tshark
@pytest.mark.parametrize(
    "choice",
    [
        "--engine=embedded",
        pytest.param("--engine=click", marks=needs_click),
        pytest.param(f"--chain={SOURCE}/conf/examples/iprewriter.click", marks=needs_click),
    ],
    ids=["embedded", "click", "iprewriter"],
)
def test_replies_reach_their_clients_and_each_direction_is_timed(choice, tmp_path):
    trace, back = tmp_path / "trace", tmp_path / "back"
    nearslice("trace", "synth", trace, "--packets=2000", "--flows=100", "--two-way")

    def to_clients(capture):
        rows = tshark_fields(capture, "ip.src", "ip.dst", "tcp.dstport", "udp.dstport")
        return sorted(row for row in rows if row[1].startswith("10."))

    options = [choice, "--placement=stock", "--two-way", "--inside=10.0.0.0/8", "--capture", back]
    (run,) = run_job(trace, tmp_path, *options)["runs"]
    assert to_clients(back) == to_clients(trace)
    assert run["directions"]["replies"]["samples"] == len(to_clients(trace)) > 0
    if "embedded" in choice:
        shown = nearslice("report", tmp_path).stdout
        assert "stock: replies" in shown
        assert "one way" not in shown


@each_engine
def test_several_files_or_their_folder_are_one_trace(engine, trace, tmp_path):
    (folder := tmp_path / "rotated files").mkdir()
    frames = read_frames(trace)
    write_frames(folder / "a", frames[:300])
    write_frames(folder / "b", frames[300:500])
    options = [f"--engine={engine}", "--placement=stock"]
    for given in ([folder], [folder / "a", folder / "b"]):
        assert run_job(trace, tmp_path, *options, "--trace", *given)["runs"][0]["sent"] == 500
    words = ["--trace", folder, "--out", tmp_path, "--capture", folder / "b"]
    assert "overwrite an input" in nearslice("run", *words, status=2).stderr


@needs_click
@pytest.mark.usefixtures("_four_cpus")
def test_whole_runs_serve_where_arms_cannot_take_turns(trace):
    """The chain has two threads in the first, and the second has a device that loops back."""
    one = replay.prepare(
        "click", ["router-napt-lb"], ["stock"], trace=[trace], rate="20kpps", loops=1
    )
    on_cores = replace(one, cpus=(CPUS[0], CPUS[0], CPUS[1], CPUS[1]))
    run = engines.run_on_cores(on_cores, one.arms["stock"])
    assert (run["samples"], run["lost"], run["stalls"]) == (2000, 0, None)
    assert engines.record_on_device(one, "net_ring0", 1)["meter"]["samples"] == 2000
