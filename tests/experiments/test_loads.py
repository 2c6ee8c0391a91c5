"""The loads that the packet experiments offer, on a model of a chain."""

import pytest

from cli.findings import METRICS
from cli.reports import latency
from experiments.papers import packets, testbed


@pytest.mark.parametrize(
    ("name", "load", "share"), [("knee", "100", 1), ("chain", "campus-1", 0.7)]
)
def test_experiments_offer_a_share_of_what_the_chain_handles(name, load, share, monkeypatch):
    """A model of a chain that handles 1 Mpps, and drops 60% of that as IPv6."""
    offered = {}

    class ModelTestbed(testbed.Testbed):
        def __init__(self, runner, chain):
            self._runner, self._engine = runner, "embedded"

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

    class Runner:
        class options:  # noqa: N801
            quick, trace = True, None

        def once(self, step, measure):
            return measure()

        def sweep(self, arms, measure):
            runs = {arm: [measure(arm, 1)] for arm in arms}
            offered.update({str(arm[0]).split()[0]: run["sent"] for arm, (run,) in runs.items()})
            return runs

    monkeypatch.setattr(packets, "Testbed", ModelTestbed)
    getattr(packets, name)(Runner())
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
