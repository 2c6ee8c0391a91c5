"""`nearslice search`, on models of a chain and on the real one."""

import json

import pytest
from captures import ethernet, packet, pcap
from support import each_engine, nearslice, needs_two_cpus

from cli.commands import search
from cli.main import make_parser

pytestmark = needs_two_cpus


def failure(**changes):
    zero = ("requested_pps", "achieved_pps", "received_bps", "lost", "bottleneck")
    run = dict.fromkeys((*zero, "duplicated", "foreign"), 0) | {"sent": 1000, "received": 500}
    run |= {"dropped": {"ipv6": 500}, "scheduled_latency_ns": {"p99": 50_000}}
    return search.judge(run | changes, search.Goal(0.001, 50e-6, 0.01, 1))["failed"]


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


def searched(folder, *options):
    quick = ["--placement=stock", "--resolution=99%", "--out", folder]
    done = nearslice("search", "--trace", folder / "trace", *quick, *options)
    (found,) = json.loads((folder / "search.json").read_text())["searches"]
    return found, done.stdout


def test_search_counts_exhausted_ports_as_loss(tmp_path):
    """Flat out, each trial opens far more flows than the 64,512 ports of one address."""
    nearslice("trace", "synth", tmp_path / "trace", "--packets=5000", "--flows=5000", "--size=60")
    options = ["--engine=embedded", "--fresh-flows", "--duration=0.3", "--loss=1%"]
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


def modelled(capacities, trace, monkeypatch, capsys, *options):
    """Searches chains that lose all above their capacity, fed by a generator of 5 Mpps."""
    order = []

    def run(replay):
        placement, rate = replay.settings["placement"], replay.settings["rate"]
        sent = 5e6 if rate == "max" else int(rate.removesuffix("pps"))
        back = min(sent, capacities[placement])
        order.append(placement)
        zero = ("lost", "duplicated", "foreign", "bottleneck", "scheduled_latency_ns")
        rates = {"requested_pps": sent, "achieved_pps": sent, "received_bps": 512 * back}
        counts = {"sent": sent, "received": back, "dropped": {"rx_queue_full": sent - back}}
        return dict.fromkeys(zero, 0) | rates | counts

    monkeypatch.setattr(search.engines, "run", run)
    words = ["search", f"--trace={trace}", "--json", f"--placement={','.join(capacities)}"]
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
