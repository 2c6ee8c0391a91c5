"""Packets that the chain drops are never hidden behind a rate."""

import json
import sys

import pytest
from captures import ethernet, packet, pcap
from support import SOURCE, each_engine, nearslice, needs_two_cpus

sys.path.append(str(SOURCE))
from experiments import search
from experiments.papers import latency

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


@pytest.mark.parametrize(
    ("name", "load", "share"), [("knee", "100", 1), ("chain", "campus-1", 0.7)]
)
def test_experiments_offer_a_share_of_what_the_chain_handles(name, load, share, monkeypatch):
    """A model of a chain that handles 1 Mpps, and drops 60% of that as IPv6."""
    from experiments.papers import packets, rig
    from experiments.papers.definition import METRICS

    offered = {}

    class ModelRig(rig.Rig):
        def __init__(self, session, chain):
            self._session, self._engine = session, "embedded"

        def replay(self, traffic, rate, cores=1):
            return 5e6 if rate == "max" else float(rate.removesuffix("pps"))

        def loopback_ns(self):
            return 0

        def run(self, pps, arm):
            handled = min(pps, 1e6)
            dropped = {"rx_queue_full": pps - handled, "ipv6": 0.6 * handled}
            counts = {"sent": pps, "received": 0.4 * handled, "dropped": dropped, "lost": 0}
            rates = {"received_pps": 0.4 * handled, "received_bps": 400 * handled}
            placement = {
                "layout": arm,
                "placed_fraction": 1,
                "slice_held": None,
                "bottleneck": None,
            }
            return counts | rates | placement | {"latency_ns": dict.fromkeys(METRICS, 1000)}

    class Session:
        class settings:  # noqa: N801
            quick, trace = True, None

        def once(self, step, measure):
            return measure()

        def sweep(self, arms, measure):
            runs = {arm: [measure(arm, 1)] for arm in arms}
            offered.update({str(arm[0]).split()[0]: run["sent"] for arm, (run,) in runs.items()})
            return runs

    monkeypatch.setattr(packets, "Rig", ModelRig)
    getattr(packets, name)(Session())
    assert offered[load] == share * 1e6


def test_each_arm_is_plotted_at_its_own_throughput():
    def load(**gbps):
        return {arm: [{"received_gbps": rate, "p99": 5}] for arm, rate in gbps.items()}

    loads = [load(stock=9, nearest=12), load(stock=1, nearest=1)]
    (chart,) = latency.against_throughput("knee", "", loads, "").charts
    assert {arm: list(points) for arm, points in chart.samples.items()} == {
        "stock": ["1", "9"],
        "nearest": ["1", "12"],
    }
