"""Intervals, verdicts and problems, on seeded synthetic rounds."""

import math
import random
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from cli import verdicts
from cli.statistics import paired_medians, robust_ratio

DECIDED = ("faster", "slower")
COUNTS = ("sent", "received", "samples", "stall_free_samples")


def noise(dice):
    """About 1%, and in one round of twenty far more."""
    return math.exp(dice.gauss(0, 0.01 if dice.random() > 0.05 else 0.3))


def job(dice, slowdown=1.0, rounds=12, others=("nearest",), **changes):
    """A result whose rounds differ up to threefold, as processes do. `changes` are to `others`."""
    core = {"watched_ns": 1000, "preempted_ns": 0}
    runs = []
    for number in range(rounds):
        level = dice.uniform(1000, 3000)
        for arm in ("stock", "stock, again", *others):
            scale = level * (slowdown if arm in others else 1)
            run = {"arm": arm, "round": number, "rate": "1x", "chain": "forward"}
            run |= dict.fromkeys(("placement", "layout"), arm.partition(",")[0])
            run |= dict.fromkeys(COUNTS, 50_000)
            run |= dict.fromkeys(("warm_up", "duplicated", "foreign"), 0)
            run |= {"requested_pps": 100, "achieved_pps": 100, "layout_reason": ""}
            run |= {"service_ns": scale * noise(dice), "stalls": {"generator": core, "chain": core}}
            run["stall_free_latency_ns"] = {one: scale * noise(dice) for one in verdicts.LATENCIES}
            runs.append(run | (changes if arm in others else {}))
    settings = {"arms": ["stock", *others], "rates": ["1x"], "precision": 0.005, "cpus": [2, 3]}
    return {"settings": settings | {"cpus_share_a_core": False}, "runs": runs, "control": []}


def of_nearest(judged):
    return {one["measure"]: one for one in judged["comparisons"] if one["arm"] == "nearest"}


def test_a_few_rounds_have_students_interval():
    ratios = [1.02, 0.97, 1.10, 1.05]
    expected = stats.ttest_1samp(np.log(ratios), 0).confidence_interval(0.99)
    assert robust_ratio(ratios, 0.01).interval == pytest.approx(np.exp(expected))


def test_many_rounds_have_the_interval_of_a_trimmed_mean():
    dice = random.Random(1)
    ratios = [noise(dice) for _ in range(20)]
    expected = stats.mstats.trimmed_mean_ci(np.log(ratios), (0.2, 0.2))
    assert robust_ratio(ratios, 0.05).interval == pytest.approx(np.exp(expected))


@pytest.mark.parametrize("others", [("nearest",), ("nearest", "farthest", "nearest-2", "auto")])
def test_identical_arms_seldom_differ_however_many_are_compared(others):
    dice = random.Random(2)
    jobs = (verdicts.judge(job(dice, others=others))["comparisons"] for _ in range(200))
    wrong = sum(
        any(one["verdict"] in DECIDED and not one["control"] for one in own) for own in jobs
    )
    assert wrong <= 10


@pytest.mark.parametrize(("slowdown", "verdict"), [(1.05, "slower"), (0.95, "faster")])
def test_a_known_difference_is_found_and_its_interval_holds_it(slowdown, verdict):
    dice = random.Random(3)
    found = [of_nearest(verdicts.judge(job(dice, slowdown, 20)))["service"] for _ in range(100)]
    assert Counter(one["verdict"] for one in found)[verdict] >= 95
    assert (
        sum(one["interval"][0] <= 100 * (slowdown - 1) <= one["interval"][1] for one in found) >= 95
    )


def test_the_same_takes_enough_rounds_to_show():
    few, many = (verdicts.judge(job(random.Random(4), rounds=rounds)) for rounds in (3, 200))
    assert [of_nearest(one)["p50"]["verdict"] for one in (few, many)] == ["inconclusive", "same"]
    assert many["problems"] == []
    assert (
        verdicts.precision_reached(many["comparisons"])
        < 0.005
        < verdicts.precision_reached(few["comparisons"])
    )


@pytest.mark.parametrize(
    ("changes", "cause", "withheld"),
    [
        ({"received": 29}, "came back", verdicts.LATENCIES),
        ({"foreign": 49_000}, "must keep the stamp", verdicts.LATENCIES),
        ({"achieved_pps": 90}, "generator fell", verdicts.MEASURES),
        ({"stall_free_samples": 20_000}, "met no stall", verdicts.LATENCIES),
        (dict.fromkeys(COUNTS, 9999), "too few samples for p99.9", ["p99.9"]),
        ({"layout": "stock"}, "same layout", verdicts.MEASURES),
    ],
)
def test_a_problem_withholds_what_it_undermines_and_no_more(changes, cause, withheld):
    judged = verdicts.judge(job(random.Random(5), 2, 30, **changes))
    (problem,) = judged["problems"]
    assert cause in problem
    assert {measure: one["verdict"] for measure, one in of_nearest(judged).items()} == {
        measure: "inconclusive" if measure in withheld else "slower"
        for measure in verdicts.MEASURES
    }


@pytest.mark.parametrize(("arm", "rounds"), [("nearest", 10), ("auto", 30)])
def test_a_round_in_which_a_named_layout_fell_back_is_left_out(arm, rounds):
    result = job(random.Random(8), 2, 30, [arm], layout="nearest")
    for run in result["runs"]:
        if run["arm"] == arm and run["round"] >= 10:
            run.update(layout="stock", service_ns=run["service_ns"] / 2)
    service = next(one for one in verdicts.judge(result)["comparisons"] if one["arm"] == arm)
    assert service["rounds"] == rounds
    assert (service["percent"] == pytest.approx(100, abs=5)) == (arm == "nearest")


def test_a_shared_core_withholds_everything():
    result = job(random.Random(6), 2)
    result["runs"][0]["stalls"]["chain"]["preempted_ns"] = 500
    judged = verdicts.judge(result)
    assert "other work had CPU 3 for 50%" in judged["problems"][1]
    assert all(one["withheld"] for one in judged["comparisons"])


def test_a_job_is_not_precise_enough_while_its_control_differs():
    result = job(random.Random(7), rounds=200)
    assert verdicts.precision_reached(verdicts.judge(result)["comparisons"]) < 0.005
    for run in result["runs"]:
        run["service_ns"] *= 1.1 if run["arm"] == "stock, again" else 1
    assert verdicts.precision_reached(verdicts.judge(result)["comparisons"]) == math.inf


def test_a_control_that_differs_withholds_its_measure():
    result = job(random.Random(7), 2, 30)
    for run in result["runs"]:
        run["service_ns"] *= 1.1 if run["arm"] == "stock, again" else 1
    judged = verdicts.judge(result)
    assert "control's service time differs" in judged["problems"][0]
    assert [of_nearest(judged)[one]["verdict"] for one in ("service", "p50")] == [
        "inconclusive",
        "slower",
    ]


def test_medians_of_turns_keep_the_ratio_within_the_passes():
    passes = [{"a": level, "b": 2 * level} for level in (1, 2, 3, 4)] + [{"a": 900, "b": 1}]
    found = paired_medians(passes)
    assert found["b"] / found["a"] == pytest.approx(2)
