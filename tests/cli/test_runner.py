"""The runner that every job shares, on arms that measure nothing."""

from argparse import Namespace
from collections import Counter

import pytest
from scipy import stats

from cli.errors import InputError
from cli.runner import open_runner


def job(out=None, keep=False, **changes):
    options = {"out": out, "runs": 4, "seed": 1, "fresh": False, "rate": "1x"} | changes
    return open_runner(Namespace(**options), "steps.jsonl", keep=keep)


def calls(stop_after=None, **settings):
    """The arms that a job measures, and the values that it ends with."""
    measured = []

    def measure(arm, dice):
        if len(measured) == stop_after:
            raise KeyboardInterrupt
        measured.append(arm)
        return {"seed": dice.seed}

    try:
        with job(**settings) as runner:
            return measured, runner.sweep("abcde", measure)
    except KeyboardInterrupt:
        return measured, None


def test_each_round_takes_every_arm_once_in_an_order_that_the_seed_decides():
    order, _ = calls()
    assert all(sorted(order[at : at + 5]) == list("abcde") for at in range(0, 20, 5))
    assert calls()[0] == order != calls(seed=2)[0]


def test_no_arm_is_favoured_with_a_position():
    order, _ = calls(runs=1000)
    counts = Counter((arm, at % 5) for at, arm in enumerate(order))
    assert stats.chisquare(list(counts.values()), ddof=8).pvalue > 0.001
    assert len(counts) == 25


def test_in_each_cycle_of_rounds_an_arm_has_each_position_in_memory_once():
    with job(runs=60) as runner:
        orders = [step.dice.order("abc") for step in runner.schedule(["200kpps"])]
    for at in range(0, 60, 3):
        assert [sorted(held) for held in zip(*orders[at : at + 3], strict=True)] == [[*"abc"]] * 3
    assert len(set(map(tuple, orders))) == 6


def test_a_job_ends_after_the_first_whole_round_that_is_enough():
    with job(runs=100) as runner:
        found = runner.execute(runner.schedule("abc"), lambda _: {}, is_enough=lambda n: n >= 3)
    assert [len(values) for values in found.values()] == [3, 3, 3]


@pytest.mark.parametrize("seed", [1, None])
def test_an_interrupted_job_measures_only_what_is_left(seed, tmp_path):
    before, _ = calls(7, out=tmp_path, seed=seed)
    after, values = calls(out=tmp_path, seed=seed)
    assert Counter(before + after) == dict.fromkeys("abcde", 4)
    assert seed is None or values == calls()[1]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("change", [{"rate": "2x"}, {"fresh": True}])
def test_another_job_takes_none_of_the_saved_steps(change, tmp_path):
    calls(7, out=tmp_path)
    assert len(calls(out=tmp_path, **change)[0]) == 20


def test_a_changed_input_file_is_another_job(tmp_path):
    (trace := tmp_path / "trace").write_text("one")
    calls(7, out=tmp_path, trace=[trace])
    trace.write_text("another")
    assert len(calls(out=tmp_path, trace=[trace])[0]) == 20


def test_steps_that_are_kept_take_more_rounds_and_are_not_replaced_unasked(tmp_path):
    calls(out=tmp_path, keep=True)
    assert len(calls(out=tmp_path, keep=True, runs=5)[0]) == 5
    with pytest.raises(InputError, match="another rate"):
        calls(out=tmp_path, keep=True, rate="2x")
