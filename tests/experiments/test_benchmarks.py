"""`nearslice bench`: its arithmetic on known rates, and that each benchmark runs for real."""

import json
from argparse import Namespace

import pytest
from support import CPUS, nearslice, needs_click, needs_two_cpus

from cli.hosts.fastclick import Router, library
from cli.outcome import Outcome
from cli.runner import open_runner
from cli.statistics import Estimate
from experiments.benchmarks import allocator, chain, kvs, loadgen, partition, placement, turns


def modelled(benchmark):
    options = Namespace(out=None, runs=3, seed=1, fresh=False, quick=True, peer=None, case=None)
    with open_runner(options, "steps") as runner:
        return benchmark.measure(runner).fields()


@pytest.fixture
def _any_click(monkeypatch):
    for module in (chain, kvs, loadgen):
        monkeypatch.setattr(module, "require_click", str)
    monkeypatch.setattr(chain, "missing_flow_elements", lambda _: [])


def ratios(found):
    return pytest.approx((found["ratio"], found["control"]["ratio"]))


@pytest.mark.usefixtures("_any_click")
def test_the_chains_ratio_is_its_rate_over_that_of_stock(monkeypatch):
    mpps = {"nearslice": 6, "stock": 1.5, "stock, again": 1.5, "MAC swap alone": 9}
    monkeypatch.setattr(chain.Case, "round", lambda *_: {"mpps": mpps})
    assert ratios(modelled(chain)) == (4, 1)


@needs_click
def test_a_case_is_measured_alone_and_an_unknown_one_is_refused():
    assert list(measured("chain", "--case=new-flows")["cases"]) == ["LoadGen, 60,000 new flows"]
    assert "give one of small," in nearslice("bench", "loadgen", "--case=tiny", status=2).stderr
    assert "has no cases" in nearslice("bench", "kvs", "--case=small", status=2).stderr


@pytest.mark.usefixtures("_any_click")
def test_loadgen_is_compared_with_the_fastest_stock_arm(monkeypatch):
    mpps = {
        "nearslice": 12,
        "nearslice, copying": 5,
        "safe clones": 2,
        "quick clones": 8,
        "zero copy": 16,
    }
    monkeypatch.setattr(loadgen, "_flat_out", lambda *_: mpps | {"quick clones, again": 8})
    found = modelled(loadgen)
    assert ratios(found) == (0.75, 1)
    assert "zero copy" in found["baseline"]


@pytest.mark.usefixtures("_any_click")
def test_a_store_that_takes_fewer_cycles_has_a_ratio_above_one(monkeypatch):
    cycles = dict.fromkeys(kvs.ARMS, 250) | {"auto": 200, "stock, again": 500}
    found = {
        arm: {"cycles": one, "tps": 1, "hot_share": 0, "layout": arm, "answers": {}}
        for arm, one in cycles.items()
    }
    monkeypatch.setattr(kvs, "run_stores", lambda *_: found)
    assert ratios(modelled(kvs)) == (1.25, 0.5)


@pytest.mark.parametrize(
    ("control", "same_layout", "verdict"),
    [
        ((0.9, 1.1), False, "faster"),
        ((1.1, 1.2), False, "inconclusive"),
        ((0.9, 1.1), True, "inconclusive"),
    ],
)
def test_a_verdict_needs_a_sound_control_and_two_layouts(control, same_layout, verdict):
    outcome = Outcome("", Estimate(2, (1.9, 2.1)), Estimate(1, control), {}, [], same_layout)
    assert outcome.fields()["verdict"] == verdict


def test_the_heap_is_compared_with_the_best_peer_of_each_case(monkeypatch):
    def loop(name, _=None, container="", arms=(), **__):
        if name == "hot-objects":
            return {"tree": dict.fromkeys(allocator.HOT_LAYOUTS, 50) | {"packed": 40}}
        each = dict.fromkeys((*allocator.PEERS, *allocator.OURS, *arms), 900)
        each |= {"auto": 100} | ({"jemalloc": 200} if container == "map" else {"mimalloc": 800})
        heap = {"placement": "stock", "reason": "", "threshold_bytes": 0}
        costs = {"l2_bytes": 1, "llc_bytes": 64, "pairs": {"1": each}, "layouts": {}}
        return costs | {"cycles_by_thread": [each], "heaps": {"auto": heap, "dynamic": heap}}

    monkeypatch.setattr(allocator, "timing_loop", loop)
    outcome = modelled(allocator)
    assert ratios(outcome) == (4, 1)  # the geometric mean of 2 and 8
    assert outcome["hot_objects"]["tree"]["nearest"]["ratio"] == pytest.approx(0.8)


def test_partitions_are_compared_with_the_shared_arm(monkeypatch):
    def arm(rate):
        return {"per_second": rate, "p99_ns": 1, "pcie_hits": None, "llc_misses": None}

    workloads = {"relay": {"shared": arm(100), "partitioned": arm(110)}}
    found = {"no_cat": None, "switch_ns": 1, "repeat_ns": 1, "workloads": workloads}
    monkeypatch.setattr(partition, "timing_loop", lambda *_, **__: found)
    assert ratios(modelled(partition)) == (1.1, 1)


@needs_two_cpus
def test_headers_that_are_read_sooner_have_a_ratio_above_one(monkeypatch):
    cycles = {"stock": 60, "stock, again": 75, "nearest": 50, "nearest-half": 40, "farthest": 80}
    size = dict.fromkeys((*placement.CASES, "bytes"), cycles) | {"attempts": 1}
    found = {"map": {"slices": 8, "method": "timing"}, "sizes": [size], "seconds": 1}
    monkeypatch.setattr(placement, "timing_loop", lambda *_, **__: found)
    monkeypatch.setattr(placement.drift, "measure", lambda *_: ({}, []))
    monkeypatch.setattr(placement.machine, "l2_bytes", lambda: 1 << 20)
    outcome = modelled(placement)
    assert (ratios(outcome), outcome["headline_mbufs"]) == ((1.2, 0.8), 16384)


@needs_click
def test_each_turn_is_read_under_the_name_of_its_arm():
    """One counter stands still, and the other grows by the arm's number at each reading."""
    graph = """choose :: Script(TYPE PASSIVE);
        reading :: Script(TYPE PASSIVE, init sum 0, set sum $(add $sum $1), return 7 $sum);"""
    router = Router([graph, library("bench/turns.click")], {}, CPUS[:1])
    found = turns.take_turns(router, "abc", 1, 0)
    assert {(arm, *turn[1:]) for one in found.passes for arm, turn in one.items()} == {
        ("a", 0, 0),
        ("b", 0, 1),
        ("c", 0, 2),
    }
    assert len({tuple(one) for one in found.passes}) > 1


def measured(name, *options):
    """One round, unless this machine or this FastClick lacks what the benchmark needs."""
    try:
        done = nearslice("bench", name, "--quick", "--runs=1", "--json", *options)
    except AssertionError as failure:
        if "the stock chain needs" in str(failure) or "no slices" in str(failure):
            pytest.skip(str(failure).splitlines()[0])
        raise
    return json.loads(done.stdout)


@needs_click
def test_each_chain_forwards_all_its_packets_and_the_result_is_saved(tmp_path):
    found = measured("chain", "--out", tmp_path)
    assert {arm for arm, (mpps,) in found["mpps"].items() if mpps} == {
        "nearslice",
        "stock",
        "MAC swap alone",
    }
    assert {path.name: json.loads(path.read_text()) for path in tmp_path.iterdir()} == {
        "chain.json": found
    }


@needs_click
def test_each_replayer_sends():
    (arms,) = measured("loadgen")["cases"].values()
    assert [bool(mpps) for (mpps,) in arms.values()] == [True] * 5


@needs_click
@needs_two_cpus
def test_loadgen_and_tcpreplay_each_deliver_all_their_packets_over_a_veth_pair():
    (flat_out,) = measured("loadgen", "--case=tcpreplay")["veth"]
    (arms,) = flat_out["rounds"]
    assert {arm for arm, one in arms.items() if one["pps"] > 0} >= {"nearslice", "tcpreplay"}


@needs_click
def test_the_store_takes_each_placement_in_turn():
    (case,) = measured("kvs")["cases"]
    arms = {arm: one for arm, (one,) in case["arms"].items()}
    assert arms["stock"]["hot_share"] == arms["stock, again"]["hot_share"] == 0
    assert arms["farthest"]["layout"] in ("farthest", "stock")
    assert (arms["farthest"]["hot_share"] > 0) == (arms["farthest"]["layout"] == "farthest")
    assert case["answers"]["right"] > 0


def test_each_allocator_holds_a_map_and_a_list():
    cases = measured("allocator")["cases"]
    assert [case["container"] for case in cases] == ["map", "list"]
    assert all(cycles for case in cases for (cycles,) in case["cycles"].values())


@needs_two_cpus
def test_a_placed_pool_takes_more_memory_than_a_stock_one():
    assert measured("placement", "--drift-seconds=1")["memory_ratio"] > 1
