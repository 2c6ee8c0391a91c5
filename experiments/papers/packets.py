"""Headers in the nearest slice (Farshin et al., EuroSys 2019, sections 4.2 and 5)."""

from statistics import median

from cli import Json, verdicts
from cli.findings import Chart, Findings, tally
from cli.hosts.chains import ROUTER
from cli.reports import latency, run_charts
from cli.runner import Dice, Runner

from .testbed import ARMS, CAMPUS, Cases, Testbed, placement

_TRAFFIC = {CAMPUS: "Campus mix"} | {str(size): f"{size:,} B" for size in (64, 512, 1024, 1500)}
_LOAD = 0.7
_LATENCY = "Latency of all packets, less loopback (µs)"
_P99 = "99th percentile less loopback (µs)"


def _on_cores(count: int) -> str:
    return f"on {count} core{'s' * (count > 1)}"


def _against_stock(testbed: Testbed, cases: Cases) -> Findings:
    """The verdicts, with the problems as notes."""
    judged = testbed.judge(cases)

    def verdicts(measure: str) -> str:
        own = [one for one in judged["comparisons"] if not one["control"]]
        return tally(one for one in own if one["measure"] == measure)

    rows = (
        (f"{one['rate']}: {one['arm']}" if len(cases) > 1 else one["arm"], one)
        for one in judged["comparisons"]
    )
    title = f"Against stock, with {100 * judged['confidence']:.4g}% intervals"
    conclusion = (
        f"With headers in the nearest slice, the 99th percentile is {verdicts('p99')}; "
        f"the service time is {verdicts('service')}."
    )
    return Findings(conclusion, [run_charts.of_comparisons(title, rows)], judged["problems"])


def memory(runner: Runner) -> Findings:
    testbed = Testbed(runner, "forward")
    testbed.seconds = 0.02
    arms = ARMS if runner.options.quick else (*ARMS, "nearest-2", "nearest-half")
    drifts = {"fixed": "off", "following drift": "on"}
    cases = runner.sweep(
        drifts,
        lambda pool, dice: testbed.round(
            testbed.replay("64", "100kpps").changed(drift=drifts[pool]), dice, arms
        ),
    )
    samples = {
        arm: {
            pool: [
                run["pool_bytes"] / run["mbufs"]
                for run in verdicts.as_named([one[arm] for one in rounds])
            ]
            for pool, rounds in cases.items()
        }
        for arm in arms
    }
    title = f"A pool of {cases['fixed'][0]['stock']['mbufs']:,} mbufs"
    chart = Chart("memory", title, "Pool", "Memory for an mbuf (bytes)", samples)
    placed, stock = (median(samples[arm]["fixed"]) for arm in ("nearest", "stock"))
    conclusion = f"A placed mbuf takes {placed:,.0f} bytes, and a stock one {stock:,.0f}."
    if all(one["nearest"]["layout"] == "stock" for one in cases["fixed"]):
        conclusion = f"Nothing could be placed. A stock mbuf takes {stock:,.0f} bytes."
    notes = ["Here placement costs gaps between buffers, and no headroom."]
    return Findings(conclusion, [chart], notes, placement(cases))


def low_rate(runner: Runner) -> Findings:
    testbed = Testbed(runner, "forward")
    testbed.seconds = 1.5 if runner.options.quick else 5
    title = "64 B at 1,000 pps"
    cases = runner.sweep(
        [title], lambda _, dice: testbed.round(testbed.replay("64", "1000pps"), dice)
    )
    found = _against_stock(testbed, cases)
    cdf = latency.cdf("64", title, testbed.latencies(cases[title]), _LATENCY)
    notes = found.notes + testbed.notes(cases, campus=False)
    return Findings(found.conclusion, [*found.charts, cdf], notes, placement(cases))


def _under_load(runner: Runner, chain: str) -> Findings:
    testbed = Testbed(runner, chain)
    counts = testbed.core_counts()
    loads = {
        f"{name} {_on_cores(cores)}" if len(counts) > 1 else name: (
            traffic,
            round(_LOAD * testbed.capacity(traffic, cores)),
            cores,
        )
        for cores in counts
        for traffic, name in _TRAFFIC.items()
    }

    def measure(case: str, dice: Dice) -> Json:
        traffic, pps, cores = loads[case]
        return testbed.round(testbed.replay(traffic, f"{pps}pps", cores), dice)

    cases = runner.sweep(loads, measure)
    found = _against_stock(testbed, cases)
    cdfs = [
        latency.cdf(
            f"{traffic}-{cores}",
            f"{case} at {pps / 1e6:.2f} Mpps",
            testbed.latencies(cases[case]),
            _LATENCY,
        )
        for case, (traffic, pps, cores) in loads.items()
    ]
    scale = f"Each rate is {_LOAD:.0%} of the chain's most under stock. Sizes count the FCS."
    notes = [*found.notes, scale, *testbed.notes(cases, campus=True)]
    return Findings(found.conclusion, found.charts + cdfs, notes, placement(cases))


def forwarding(runner: Runner) -> Findings:
    return _under_load(runner, "forward")


def chain(runner: Runner) -> Findings:
    return _under_load(runner, ROUTER)


def _tail_ns(run: Json) -> float:
    """Near its capacity a chain never clears a stall's backlog, so few packets are free of one."""
    is_mostly_clean = run["stalls"] and run["stall_free_samples"] >= run["samples"] / 2
    return float(run["stall_free_latency_ns" if is_mostly_clean else "latency_ns"]["p99"])


def _was_offered(rounds: list[Json]) -> bool:
    runs = (run for one in rounds for run in one.values())
    return bool(median(run["achieved_pps"] / run["requested_pps"] for run in runs) >= 0.95)


def knee(runner: Runner) -> Findings:
    testbed = Testbed(runner, ROUTER)
    cores = testbed.core_counts()[-1]
    capacity = testbed.capacity(CAMPUS, cores)
    loads = (10, 25, 40, 55, 70, 85, 100) if runner.options.quick else range(10, 111, 10)
    rates = {f"{load}% load": round(capacity * load / 100) for load in loads}
    cases = runner.sweep(
        rates,
        lambda case, dice: testbed.round(testbed.replay(CAMPUS, f"{rates[case]}pps", cores), dice),
    )

    def point(run: Json) -> dict[str, float]:
        return {
            "p99": testbed.less_loopback(_tail_ns(run)),
            "received_gbps": run["received_bps"] / 1e9,
        }

    offered = [rounds for rounds in cases.values() if _was_offered(rounds)]
    points = [{arm: [point(one[arm]) for one in rounds] for arm in ARMS} for rounds in offered]
    found = latency.against_throughput("knee", f"The campus mix {_on_cores(cores)}", points, _P99)
    conclusion = found.conclusion
    if short := len(cases) - len(offered):
        conclusion += f" The generator could not offer {short} of the {len(cases)} loads."
    notes = [
        *found.notes,
        f"A load of 100% is the {capacity / 1e6:.3g} Mpps that passed the chain flat out.",
        "The percentile is of the packets that met no stall, or of all where those are under half.",
        *testbed.notes(cases, campus=True),
    ]
    return Findings(conclusion, found.charts * bool(offered), notes, placement(cases))
