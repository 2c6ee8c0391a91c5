"""Users' own chains, as they write and save them."""

import json
import os
from pathlib import Path

import pytest
from support import (
    CLICK_PREFIX,
    SOURCE,
    click_command,
    click_environment,
    execute,
    nearslice,
    needs_click,
    needs_tshark,
    needs_two_cpus,
    run_job,
    tshark,
)

from cli.hosts.fastclick import missing_flow_elements

pytestmark = [needs_two_cpus, needs_click]

EXAMPLES = SOURCE / "conf/examples"
FIREWALL = (EXAMPLES / "firewall.click").read_text()


def run_of(text, trace, folder, *options):
    (folder / "mine.click").write_bytes(text if isinstance(text, bytes) else text.encode())
    (run,) = run_job(
        trace, folder, "--placement=stock", "--chain", folder / "mine.click", *options
    )["runs"]
    assert run["lost"] == 0
    return run


def refusal(text, trace, folder, *options):
    (folder / "mine.click").write_text(text)
    words = ["run", "--trace", trace, "--out=out", "--chain=mine.click", *options]
    said = nearslice(*words, cwd=folder, status=2).stderr
    assert not (folder / "out").exists()
    return said


@needs_tshark
@pytest.mark.parametrize(
    "saved",
    [FIREWALL, FIREWALL.replace("\n", "\r\n").encode("utf-8-sig"), FIREWALL.encode("utf-16")],
    ids=["plain", "windows", "utf-16"],
)
def test_a_parameter_is_set_and_drops_have_their_elements_name(saved, trace, tmp_path):
    blocked = len(tshark(trace, "-Y", "tcp.dstport == 443 || udp.dstport == 443"))
    run = run_of(saved, trace, tmp_path, "--set", "blocked=443")
    assert run["dropped"] == {"discarded by denied": blocked}
    assert 0 < blocked < run["sent"]


def test_what_no_handler_counts_is_counted_as_vanished(trace, tmp_path):
    text = "input -> half :: RoundRobinSwitch(SPLITBATCH true) -> output; half [1] -> Idle;"
    assert run_of(text, trace, tmp_path)["dropped"] == {"vanished_in_chain": 1000}


@pytest.mark.parametrize("sender", ["Unqueue", "TimedUnqueue(1ms, 100)"])
def test_a_chain_with_a_queue_has_latency_but_no_service_time(sender, trace, tmp_path):
    run = run_of(f"input -> Queue(4000) -> {sender} -> output;", trace, tmp_path)
    assert (run["samples"], run["service_ns"]) == (2000, None)
    assert any(
        "no service time" in one
        for one in json.loads((tmp_path / "result.json").read_text())["problems"]
    )


def test_a_pause_of_the_chains_own_is_no_stall(trace, tmp_path):
    """Every packet meets the pause, so none would be left if it counted as one."""
    run = run_of("input -> BusyWork(100us) -> output;", trace, tmp_path, "--rate=2kpps")
    assert run["stall_free_samples"] > 0


def test_fastclicks_flow_elements_run_in_several_arms(trace, tmp_path):
    if missing_flow_elements(Path(CLICK_PREFIX, "bin/click")):
        pytest.skip("this FastClick has no flow elements")
    text = """input -> CheckIPHeader(OFFSET 14) -> FlowIPManager_CuckooPP
        -> FlowIPNAT(SIP 203.0.113.1) -> output;"""
    assert run_of(text, trace, tmp_path)["samples"] == 2000


def test_metrons_body_of_a_chain_file_forwards_alone(trace, tmp_path):
    options = ["--chain", EXAMPLES / "firewall.click", "--set", "BLOCKED=443"]
    (chain,) = json.loads(nearslice("metron", "request", *options).stdout)["serviceChains"]
    graph = f"""elementclass Body {{\n{chain['config']}\n}}
        FromDump({trace}, STOP true) -> Body -> out :: Counter -> Discard;"""
    done = execute(*click_command(graph, "out.count"), env=click_environment(tmp_path))
    assert int(done.stdout) == run_of(FIREWALL, trace, tmp_path, *options[2:])["received"] < 2000


def test_a_chain_may_load_a_library_beside_it(trace, tmp_path):
    (tmp_path / "parts.click").write_text(
        FIREWALL.replace("input ->", "elementclass Chain { input ->") + "}"
    )
    text = "elementclass Unused { input -> output } require(library parts.click);"
    assert run_of(text, trace, tmp_path, "--set", "BLOCKED=443")["dropped"]["discarded by denied"]


def test_a_chain_on_another_thread_is_refused(trace, tmp_path):
    (tmp_path / "mine.click").write_text(
        "input -> ThreadSafeQueue -> u :: Unqueue -> output; StaticThreadSched(u 1);"
    )
    words = ["run", "--trace", trace, "--out=out", "--chain=mine.click"]
    assert "another thread" in nearslice(*words, cwd=tmp_path, status=2).stderr


def test_chains_are_crossed_with_placements_and_the_first_is_the_baseline(trace, tmp_path):
    stock = EXAMPLES / "iprewriter.click"
    result = run_job(trace, tmp_path, f"--chain={stock},forward", "--placement=nearest,stock")
    arms = [
        f"{chain} + {placement}"
        for chain in (stock, "forward")
        for placement in ("stock", "nearest")
    ]
    assert [run["arm"] for run in result["runs"]] == arms
    assert {run["received"] for run in result["runs"]} == {2000}
    assert {one["baseline"] for one in result["comparisons"]} == {arms[0]}


def test_each_element_that_packets_reach_is_timed(trace, tmp_path):
    text = "input -> a :: EtherMirror -> way :: Switch(0) -> output; way [1] -> unused :: Discard;"
    run_of(text, trace, tmp_path, "--per-element")
    cycles = {
        one["element"]: one["cycles"]
        for one in json.loads((tmp_path / "result.json").read_text())["elements"]
    }
    assert list(cycles) == ["a", "way", "unused"]
    assert cycles["unused"] == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("// one\n\ninput -> NoSuchThing -> output;", "mine.click:3: "),
        ("elementclass Chain {\n input\n -> Strip(many) -> output }", "mine.click:3: "),
        ("Idle -> Discard;", "has no chain"),
    ],
)
def test_an_error_points_to_the_files_own_line(text, cause, trace, tmp_path):
    assert cause in refusal(text, trace, tmp_path)


def test_an_unknown_parameter_is_refused_with_those_that_exist(trace, tmp_path):
    assert "are BLOCKED" in refusal(FIREWALL, trace, tmp_path, "--set", "BLOKED=1")


def test_a_value_stays_one_argument(trace, tmp_path):
    value = "1) -> Script(print >made x) -> Strip(1"
    assert "does not load" in refusal(
        "input -> Strip($N) -> output;", trace, tmp_path, "--set", f"N={value}"
    )
    assert not (tmp_path / "made").exists()


def test_the_embedded_host_says_that_a_file_needs_fastclick(trace, tmp_path):
    assert "needs FastClick" in refusal(FIREWALL, trace, tmp_path, "--engine=embedded")


def test_search_takes_a_chain_file(trace, tmp_path):
    options = ["--chain", EXAMPLES / "firewall.click", "--set", "BLOCKED=443", "--placement=stock"]
    options += ["--duration=20ms", "--runs=1", "--loss=99%", "--resolution=99%", "--json"]
    (found,) = json.loads(nearslice("search", "--trace", trace, *options).stdout)["searches"]
    assert found["dropped"]["discarded by denied"] > 0


def test_the_copies_for_a_tap_explain_no_drop(trace, tmp_path):
    text = """input -> tee :: Tee -> half :: RoundRobinSwitch(SPLITBATCH true) -> output;
              tee [1] -> Counter -> tap :: Discard; half [1] -> Idle;"""
    assert run_of(text, trace, tmp_path)["dropped"] == {"vanished_in_chain": 1000}


def test_a_chain_that_crashes_is_named(trace, tmp_path, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", os.getenv("ASAN_OPTIONS", "") + ":handle_segv=0")
    (tmp_path / "good.click").write_text("input -> output;")
    (tmp_path / "bad.click").write_text("input -> IPFilter(allow tcp) -> output;")
    words = ["run", "--trace", trace, "--out=out", "--chain=good.click,bad.click", "--loops=1"]
    said = nearslice(*words, cwd=tmp_path, status=1).stderr
    assert "crashed in the chain bad.click. Check that CheckIPHeader" in said


def test_slashes_in_a_string_start_no_comment(trace, tmp_path):
    text = 'input -> Print("http://x", ACTIVE false) -> BusyWork($T) -> output;'
    assert run_of(text, trace, tmp_path, "--set=T=20ns")["received"] == 2000
    assert "--set T=VALUE" in refusal(text, trace, tmp_path)


def test_an_unused_output_is_an_error_in_the_users_file(trace, tmp_path):
    said = refusal("input -> Discard;", trace, tmp_path)
    assert "mine.click: 'output' input 0 unused" in said
