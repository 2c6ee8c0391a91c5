"""The loads that the packet experiments offer, on a model of a chain."""

import pytest

from cli.reports import latency
from experiments.papers import packets, testbed


@pytest.mark.parametrize(
    ("name", "load", "share"), [("knee", "100% load", 1), ("chain", "Campus mix", 0.7)]
)
def test_experiments_offer_a_share_of_what_the_chain_handles(name, load, share, monkeypatch):
    """A model of a chain that handles 1 Mpps, and drops 60% of that for want of a route."""

    class ModelTestbed(testbed.Testbed):
        def __init__(self, runner, chain):
            self._runner, self._engine = runner, "embedded"

        def replay(self, traffic, rate, cores=1):
            return 5e6 if rate == "max" else float(rate.removesuffix("pps"))

        def round(self, pps, seed, names=()):
            handled = min(pps, 1e6)
            dropped = {"rx_queue_full": pps - handled, "no_route": 0.6 * handled}
            counts = {"sent": pps, "received": 0.4 * handled, "dropped": dropped}
            return {"stock": counts | {"received_pps": 0.4 * handled}}

    class Runner:
        class options:  # noqa: N801
            quick = True

        def once(self, step, measure):
            return measure()

        def sweep(self, cases, measure):
            assert load in cases
            raise StopIteration(measure(load, 1)["stock"]["sent"])

    monkeypatch.setattr(packets, "Testbed", ModelTestbed)
    with pytest.raises(StopIteration) as offered:
        getattr(packets, name)(Runner())
    assert offered.value.value == share * 1e6


def test_each_arm_is_plotted_at_its_own_throughput():
    def load(**gbps):
        return {arm: [{"received_gbps": rate, "p99": 5}] for arm, rate in gbps.items()}

    loads = [load(stock=9, nearest=12), load(stock=1, nearest=1)]
    (chart,) = latency.against_throughput("knee", "", loads, "").charts
    assert {arm: list(points) for arm, points in chart.samples.items()} == {
        "stock": ["1", "9"],
        "nearest": ["1", "12"],
    }


def test_the_conclusion_says_where_the_tail_has_risen_tenfold():
    """One tail doubles with each Gbit/s from 1, so it is tenfold at 1 + log2(10) = 4.32."""
    curves = {"stock": lambda gbps: 2**gbps, "nearest": lambda gbps: 5 + gbps}
    loads = [
        {arm: [{"received_gbps": gbps, "p99": curve(gbps)}] for arm, curve in curves.items()}
        for gbps in (1, 3, 6, 8)
    ]
    conclusion = latency.against_throughput("knee", "", loads, "").conclusion
    assert "at 4.32 Gbit/s for stock and never for nearest" in conclusion


def test_an_experiment_names_its_problems_without_the_options_of_run(monkeypatch):
    problems = ["At 64 B: Only 5.1% met no stall. Lower --rate.", "Too few samples for p99.9."]
    monkeypatch.setattr(testbed.verdicts, "judge", lambda _: {"problems": problems})
    judged = testbed.Testbed.judge(None, {})
    assert judged["problems"] == ["At 64 B: Only 5.1% met no stall.", "Too few samples for p99.9."]
