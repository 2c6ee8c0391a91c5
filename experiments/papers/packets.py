"""Headers in the nearest slice (Farshin et al., EuroSys 2019, sections 4.2 and 5)."""

import itertools
from collections.abc import Mapping
from typing import TypeVar

from cli import Json
from cli.findings import Chart, Findings
from cli.reports import latency
from cli.runner import Runner, with_control

from .testbed import CAMPUS, Testbed, placement

_ARMS = with_control("stock", "nearest")
_TRAFFIC = {CAMPUS: "Campus mix"} | {str(size): f"{size:,} B" for size in (64, 512, 1024, 1500)}
_LOAD = 0.7
_LATENCY = "Latency less loopback (µs)"
_P99 = "99th percentile less loopback (µs)"

Case = TypeVar("Case")


def _by_arm(runs: Mapping[tuple[Case, str], list[Json]]) -> dict[str, list[Json]]:
    pooled: dict[str, list[Json]] = {}
    for (_, arm), own in runs.items():
        pooled.setdefault(arm, []).extend(own)
    return pooled


def _on_cores(count: int) -> str:
    return f"on {count} core{'s' * (count > 1)}"


def memory(runner: Runner) -> Findings:
    testbed = Testbed(runner, "forward")
    testbed.seconds = 0.02
    arms = _ARMS if runner.options.quick else (*_ARMS, "nearest-2", "nearest-half")
    drifts = {"off": "fixed", "on": "following drift"}
    runs = runner.sweep(
        itertools.product(drifts, arms),
        lambda one, _: testbed.run(testbed.replay("64", "100kpps").changed(drift=one[0]), one[1]),
    )
    samples = {
        arm: {
            name: [run["pool_bytes"] / run["mbufs"] for run in runs[drift, arm]]
            for drift, name in drifts.items()
        }
        for arm in arms
    }
    title = f"A pool of {runs['off', 'stock'][0]['mbufs']:,} mbufs"
    chart = Chart("memory", title, "Pool", "Memory for an mbuf (bytes)", samples)
    notes = ["Here placement costs gaps between buffers, and no headroom."]
    return Findings([chart], notes, placement(_by_arm(runs)))


def low_rate(runner: Runner) -> Findings:
    testbed = Testbed(runner, "forward")
    testbed.seconds = 1 if runner.options.quick else 5
    runs = runner.sweep(_ARMS, lambda arm, _: testbed.run(testbed.replay("64", "1000pps"), arm))
    rounds = {arm: list(map(testbed.less_loopback, own)) for arm, own in runs.items()}
    charts = latency.charts("64", "64 B at 1,000 pps", rounds, _LATENCY)
    return Findings(charts, testbed.notes(runs, campus=False), placement(runs))


def _under_load(runner: Runner, chain: str) -> Findings:
    testbed = Testbed(runner, chain)
    counts = testbed.core_counts()
    cases = {f"{one}-{cores}": (one, cores) for cores in counts for one in _TRAFFIC}
    capacities = {name: testbed.capacity(*one) for name, one in cases.items()}
    rates = {name: round(_LOAD * capacity.pps) for name, capacity in capacities.items()}
    steps = {capacity.step(name): name for name, capacity in capacities.items()}

    def measure(step: tuple[str, str], _: int) -> Json:
        (traffic, cores), pps = cases[steps[step[0]]], rates[steps[step[0]]]
        return testbed.run(testbed.replay(traffic, f"{pps}pps", cores), step[1])

    swept = runner.sweep(itertools.product(steps, _ARMS), measure)
    runs = {(steps[step], arm): own for (step, arm), own in swept.items()}
    charts = []
    tails: dict[int, Json] = {cores: {arm: {} for arm in _ARMS} for cores in counts}
    for name, (traffic, cores) in cases.items():
        rounds = {arm: list(map(testbed.less_loopback, runs[name, arm])) for arm in _ARMS}
        title = f"{_TRAFFIC[traffic]} at {rates[name] / 1e6:.2f} Mpps {_on_cores(cores)}"
        charts += latency.charts(name, title, rounds, _LATENCY)
        for arm, own in rounds.items():
            tails[cores][arm][_TRAFFIC[traffic]] = [run["p99"] for run in own]
    summaries = [
        Chart(f"p99-{cores}", f"The tail {_on_cores(cores)}", "Traffic", _P99, tails[cores])
        for cores in counts
    ]
    notes = [
        f"Each rate is {_LOAD:.0%} of what the chain handled flat out under stock. "
        "Sizes count the FCS.",
        *testbed.notes(_by_arm(runs), campus=True),
    ]
    return Findings(summaries + charts, notes, placement(_by_arm(runs)))


def forwarding(runner: Runner) -> Findings:
    return _under_load(runner, "forward")


def chain(runner: Runner) -> Findings:
    return _under_load(runner, "router-napt-lb")


def knee(runner: Runner) -> Findings:
    testbed = Testbed(runner, "router-napt-lb")
    cores = testbed.core_counts()[-1]
    capacity = testbed.capacity(CAMPUS, cores)
    loads = (10, 25, 40, 55, 70, 85, 100) if runner.options.quick else range(10, 111, 10)
    rates = {capacity.step(load): round(capacity.pps * load / 100) for load in loads}

    def measure(step: tuple[str, str], _: int) -> Json:
        return testbed.run(testbed.replay(CAMPUS, f"{rates[step[0]]}pps", cores), step[1])

    runs = runner.sweep(itertools.product(rates, _ARMS), measure)
    rounds = [
        {
            arm: [
                testbed.less_loopback(run) | {"received_gbps": run["received_bps"] / 1e9}
                for run in runs[load, arm]
            ]
            for arm in _ARMS
        }
        for load in rates
    ]
    title = f"Router-NAPT-LB {_on_cores(cores)}, campus mix"
    found = latency.against_throughput("knee", title, rounds, _P99)
    scale = f"A load of 100% is the {capacity.pps / 1e6:.3g} Mpps that the chain handled flat out."
    notes = [*found.notes, scale, *testbed.notes(_by_arm(runs), campus=True)]
    return Findings(found.charts, notes, placement(_by_arm(runs)))
