"""`nearslice search`, on models of a chain and on the real one."""

import json

import pytest
from captures import ethernet, packet, pcap
from support import each_engine, nearslice, needs_two_cpus

from cli.commands import search
from cli.main import make_parser
from cli.rate_search import Goal, as_trial

pytestmark = needs_two_cpus


def a_run(stall_ns=0, **changes):
    zero = ("requested_pps", "achieved_pps", "received_bps", "lost", "bottleneck")
    run = dict.fromkeys((*zero, "duplicated", "foreign", "samples", "warm_up"), 0) | {
        "sent": 1000,
        "received": 500,
    }
    run |= {"dropped": {"ipv6": 500}, "scheduled_latency_ns": {"p99": 50_000}}
    calm = {"longest_ns": 0, "stalled_ns": 0, "preempted_ns": 0, "watched_ns": 1e9}
    stalled = calm | {"longest_ns": stall_ns, "stalled_ns": stall_ns, "preempted_ns": 2 * stall_ns}
    return run | {"stalls": {"generator": calm, "chain": stalled}} | changes


def failure(**changes):
    return Goal(0.001, 50e-6, 0.01, 1, 512).broken_by(as_trial(a_run(**changes)))


def test_a_trial_fails_on_the_limit_that_it_broke():
    assert failure() is failure(lost=1) is None
    assert failure(lost=1, dropped={"rx_queue_full": 1}) == "loss"
    assert failure(scheduled_latency_ns={"p99": 50_001}) == "p99"
    assert failure(bottleneck="core") == "generator"
    assert failure(received=0, dropped={"no_route": 1000}) == "nothing_back"


@pytest.mark.parametrize(
    "reason", ["no_free_port", "table_full", "no_mapping", "orphan_fragment", "a_users_own"]
)
def test_a_drop_that_depends_on_state_is_loss(reason):
    assert failure(dropped={reason: 2}) == "loss"


@pytest.mark.parametrize(
    ("dropped", "loss"),
    [({"table_full": 10}, 0.5), ({"no_route": 10}, 0), ({"table_full": 5, "no_route": 5}, 0.25)],
)
def test_a_skipped_reply_is_loss_if_its_request_was(dropped, loss):
    """Half of 20 connections are refused, and each has a request and 49 replies."""
    run = a_run(sent=510, dropped=dropped, two_way={"replies_skipped": 490})
    trial = as_trial(run)
    assert (trial["loss"], trial["received_fraction"]) == (loss, 0.5)


def searched(folder, *options):
    quick = ["--placement=stock", "--resolution=99%", "--runs=1", "--out", folder]
    done = nearslice("search", "--trace", folder / "trace", *quick, *options)
    (found,) = json.loads((folder / "search.json").read_text())["searches"]
    return found, done.stdout


def test_search_counts_exhausted_ports_as_loss(tmp_path):
    """Flat out, each trial opens far more flows than the 64,512 ports of one address."""
    nearslice("trace", "synth", tmp_path / "trace", "--packets=5000", "--flows=5000", "--size=60")
    options = ["--engine=embedded", "--fresh-flows", "--duration=0.3", "--loss=1%"]
    options += ["--set=PUBLIC=203.0.113.1"]
    found, _ = searched(tmp_path, *options)
    assert found["trials"][0]["dropped"]["no_free_port"] > 0
    for trial in found["trials"]:
        assert trial["loss"] >= trial["dropped"].get("no_free_port", 0) / trial["sent"]
        assert trial["received_fraction"] == pytest.approx(1 - trial["loss"])


@each_engine
def test_search_finds_no_rate_where_nothing_comes_back(engine, tmp_path):
    (tmp_path / "trace").write_bytes(pcap([ethernet(packet())] * 100))
    (tmp_path / "routes").write_text("203.0.113.0/24\n")
    options = [f"--engine={engine}", "--routes", tmp_path / "routes", "--duration=5ms"]
    found, shown = searched(tmp_path, *options, "--loss=99.9%")
    assert (found["pps"], found["limited_by"]) == (None, "nothing_back")
    assert (found["received_fraction"], found["dropped"]) == (0, {"no_route": found["sent"]})
    assert f"no_route  {found['sent']} (100.0%)" in shown


def modelled(capacities, trace, monkeypatch, capsys, *options, stalled=()):
    """Searches chains that lose all above their capacity, fed by a generator of 5 Mpps.

    The trials whose numbers are in `stalled` lose a twentieth of their second.
    """
    order = []

    def run_alone(replay, arm):
        rate, is_stalled = replay.settings["rate"], len(order) in stalled
        sent = 5e6 if rate == "max" else int(rate.removesuffix("pps"))
        back = min(sent * (1 - 0.049 * is_stalled), capacities[arm.placement])
        order.append(arm.placement)
        rates = {"requested_pps": sent, "achieved_pps": sent, "received_bps": 512 * back}
        counts = {"sent": sent, "received": back, "dropped": {"rx_queue_full": sent - back}}
        return a_run(5e7 * is_stalled, **rates, **counts)

    monkeypatch.setattr(search.engines, "run_alone", run_alone)
    words = [
        "search",
        f"--trace={trace}",
        "--json",
        "--engine=embedded",
        f"--placement={','.join(capacities)}",
    ]
    given = make_parser("search").parse_args([*words, *options])
    vars(given).pop("main")(given)
    return json.loads(capsys.readouterr().out), order


@pytest.mark.parametrize("runs", [1, 3])
@pytest.mark.parametrize("capacity", [999, 1000, 123_456, 4_999_999, 5e6, 9e9])
def test_a_search_ends_just_under_a_known_capacity(capacity, runs, trace, monkeypatch, capsys):
    result, _ = modelled({"stock": capacity}, trace, monkeypatch, capsys, f"--runs={runs}")
    (found,) = result["searches"]
    assert found["limited_by"] == ("loss" if capacity < 5e6 else "generator")
    if capacity < 1000:
        assert found["pps"] is None
    else:
        assert found["pps"] <= min(capacity, 5e6) <= 1.01 * found["pps"]


def test_placements_take_turns_beside_a_control(trace, monkeypatch, capsys):
    capacities = {"nearest": 2e6, "stock": 1.5e6}
    result, order = modelled(capacities, trace, monkeypatch, capsys, "--loss=50%")
    found = {one["placement"]: one["pps"] for one in [*result["searches"], result["control"]]}
    assert found == pytest.approx({"nearest": 4e6, "stock": 3e6, "stock, again": 3e6}, rel=0.01)
    assert all(order[at : at + 3].count("nearest") == 1 for at in range(0, 15, 3))


def test_one_pass_finds_the_rate_for_each_loss_with_its_interval(trace, monkeypatch, capsys):
    result, _ = modelled({"stock": 1e6}, trace, monkeypatch, capsys, "--resolution=0.1%")
    none, some = result["searches"][0]["goals"]
    assert (none["allowed_loss"], some["allowed_loss"]) == (0, 0.005)
    for goal, exact in ((none, 1e6), (some, 1e6 / 0.995)):
        low, high = goal["interval"]
        assert low <= exact < high <= 1.001 * low


@pytest.mark.parametrize("stalled", [{4}, {4, 5, 6}, {5, 8, 10}])
def test_stalled_trials_do_not_lower_the_rate(stalled, trace, monkeypatch, capsys):
    result, _ = modelled({"stock": 1e6}, trace, monkeypatch, capsys, "--runs=1", stalled=stalled)
    (found,) = result["searches"]
    assert found["pps"] == pytest.approx(1e6, rel=0.01)
    assert found["stalled_trials"] > 0


@pytest.mark.parametrize(("ring", "excused"), [(512, True), (16384, False)])
def test_a_stall_that_the_ring_could_absorb_excuses_no_loss(ring, excused):
    """At 1 Mpps, 3,000 packets arrive in the stall."""
    trial = as_trial(a_run(3e6, dropped={"rx_queue_full": 10})) | {"pps": 1e6}
    assert Goal(0, None, 0.01, 1, ring).is_stalled(trial) == excused


def test_report_shows_a_saved_search_again(tmp_path):
    nearslice("trace", "synth", tmp_path / "trace", "--packets=500")
    _, shown = searched(tmp_path, "--engine=embedded", "--duration=20ms", "--loss=99%")
    (tmp_path / "search.html").unlink()
    assert nearslice("report", tmp_path).stdout == shown
    assert "nearslice search --trace" in (tmp_path / "search.html").read_text()


def test_a_search_names_a_shared_core_and_a_control_that_differs(trace, monkeypatch, capsys):
    capacities = {"stock": 1e6, "nearest": 1e6}
    assert modelled(capacities, trace, monkeypatch, capsys)[0]["problems"] == []
    monkeypatch.setattr(search, "repeated_by", lambda arm: arm.replace("stock, again", "nearest"))
    result, _ = modelled(capacities | {"nearest": 2e6}, trace, monkeypatch, capsys)
    assert ["control's rate differs" in one for one in result["problems"]] == [True]
    result, _ = modelled({"stock": 1e6}, trace, monkeypatch, capsys, stalled=range(1000))
    assert any("chain's core was shared" in one for one in result["problems"])
