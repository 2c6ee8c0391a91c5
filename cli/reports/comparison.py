"""Turns the runs of a result into the tables and remarks that both kinds of report show."""

from collections import Counter
from collections.abc import Iterable
from statistics import median

from .. import Json, machine
from ..runner import control_of, repeated_by
from ..statistics import Estimate, paired_difference, verdict
from ..terminal import Table
from ..units import gbps, kpps, microseconds, percent

METRICS = ("mean", "p50", "p75", "p90", "p95", "p99", "p99.9")

_CAUSES = {
    "core": "its core was too slow or was interrupted, so it fell over 0.1% short of the rate",
    "buffers": "it waited for free mbufs",
    "trace": "it waited for the trace to be read, so raise --memory",
}


def baseline_of(placements: list[str]) -> str:
    return "stock" if "stock" in placements else placements[0]


def timed(runs: Iterable[Json]) -> list[Json]:
    """The runs in which a stamped packet came back."""
    return [run for run in runs if run["latency_ns"]]


class Comparison:
    def __init__(self, result: Json) -> None:
        self.result = result
        self.baseline = baseline_of(result["settings"]["placements"])
        by_arm: dict[str, list[Json]] = {}
        for name in result["settings"]["placements"]:
            by_arm[name] = [run for run in result["runs"] if run["placement"] == name]
            if name == self.baseline:
                by_arm[control_of(name)] = result["control"]
        self.runs = {arm: runs for arm, runs in by_arm.items() if runs}
        minima = (run["latency_ns"]["min"] for run in timed(result["loopback"]))
        self.loopback_ns: float = min(minima, default=0)

    def headline(self) -> str:
        settings, trace = self.result["settings"], self.result["trace"]
        label = " (synthetic)" if trace["synthetic"] else ""
        host = "FastClick" if self.result["engine"] == "click" else "the embedded host"
        link = "ring devices"
        if deployed := settings.get("deployed"):
            host, link = f"Metron's chain {deployed['chain_id']}", deployed["device"]
        return (
            f"{trace['path']}{label} at {settings['rate']} through {settings['chain']} in {host}\n"
            f"Measured on {machine.one_line(self.result['machine'])}, over {link}"
        )

    def latency_ns(self, placement: str, metric: str, kind: str = "latency_ns") -> list[float]:
        """One value for each run, less the loopback latency."""
        return [run[kind][metric] - self.loopback_ns for run in timed(self.runs[placement])]

    def differences(self) -> dict[str, dict[str, Estimate]]:
        """For each other arm and metric, its latency minus the baseline's in the same round."""
        base = {run["round"]: run["latency_ns"] for run in timed(self.runs.get(self.baseline, []))}
        differences = {}
        for arm, runs in self.runs.items():
            paired = [run for run in timed(runs) if run["round"] in base]
            if arm != self.baseline and paired:
                differences[arm] = {
                    metric: paired_difference(
                        (run["latency_ns"][metric] for run in paired),
                        (base[run["round"]][metric] for run in paired),
                    )
                    for metric in METRICS
                }
        return differences

    def latency_table(self, kind: str = "latency_ns") -> Table:
        rows = [
            [
                placement,
                *(microseconds(median(self.latency_ns(placement, m, kind))) for m in METRICS),
            ]
            for placement, runs in self.runs.items()
            if timed(runs)
        ]
        if loopback := timed(self.result["loopback"]):
            own = (
                microseconds(median(run[kind][metric] for run in loopback)) for metric in METRICS
            )
            rows.append(["(loopback itself)", *own])
        since = "" if kind == "latency_ns" else " from the scheduled send time"
        return Table(
            f"Latency{since} in µs, median of the runs, less the minimum loopback latency of "
            f"{microseconds(self.loopback_ns)} µs",
            ["placement", *METRICS],
            rows,
        )

    def difference_table(self, metrics: Iterable[str] = METRICS) -> Table:
        def interval(estimate: Estimate) -> str:
            return " to ".join(microseconds(end, "+") for end in estimate.interval or ()) or "-"

        rows = [
            [f"{placement} {metric}", microseconds(one.value, "+"), interval(one), verdict(one)]
            for placement, by_metric in self.differences().items()
            for metric, one in by_metric.items()
            if metric in metrics
        ]
        title = f"Difference from {self.baseline} in µs, mean of the paired rounds"
        return Table(title, ["", "difference", "95% confidence interval", "verdict"], rows)

    def traffic_table(self) -> Table:
        def row(placement: str, runs: list[Json]) -> list[str]:
            asked = [run["requested_pps"] for run in runs if run["requested_pps"]]
            return [
                placement,
                str(len(runs)),
                f"{sum(run['sent'] for run in runs):,}",
                f"{sum(run['received'] for run in runs):,}",
                f"{sum(sum(run['dropped'].values()) for run in runs):,}",
                f"{sum(run['lost'] for run in runs):,}",
                kpps(median(asked)) if asked else "max",
                kpps(median(run["achieved_pps"] for run in runs)),
                kpps(median(run["received_pps"] for run in runs)),
                gbps(median(run["received_bps"] for run in runs)),
                f"{median(run['placed_fraction'] for run in runs):.1%}",
            ]

        header = ["placement", "runs", "sent", "received", "dropped", "lost"]
        header += ["kpps asked", "kpps out", "kpps back", "Gbit/s back", "headers placed"]
        rows = [row(placement, runs) for placement, runs in self.runs.items()]
        return Table("Packets in all runs, and median throughput", header, rows)

    def drop_table(self) -> Table:
        totals = [
            sum((Counter(run["dropped"]) for run in runs), Counter[str]())
            for runs in self.runs.values()
        ]
        reasons = sorted({reason for total in totals for reason in total})
        rows = [[reason, *(f"{total[reason]:,}" for total in totals)] for reason in reasons]
        return Table("Drops by reason", ["reason", *self.runs], rows)

    def _generator_remarks(self) -> list[str]:
        runs = self.result["runs"] + self.result["control"]
        causes = Counter(run["bottleneck"] for run in runs if run["bottleneck"])
        remarks = [
            f"The generator was the bottleneck in {times} of {len(runs)} runs: {_CAUSES[cause]}."
            for cause, times in causes.items()
        ]
        flat_out = [run for run in runs if run["requested_pps"] is None and run["sent"] > 1]
        if flat_out and not any("rx_queue_full" in run["dropped"] for run in flat_out):
            remarks.append("The chain took all that was sent: the generator was the bottleneck.")
        for name in ("duplicated", "reordered", "foreign"):
            if packets := sum(run[name] for run in runs):
                remarks.append(f"{packets:,} of the packets received were {name}.")
        if pauses := sum(run["sample_log_pauses"] for run in runs):
            remarks.append(f"Writing samples paused the meter {pauses} times: use shorter runs.")
        return remarks

    def remarks(self) -> list[str]:
        """What a reader must know before trusting the figures."""
        runs = self.result["runs"]
        remarks = [f"The {warning}." for warning in self.result["trace"]["warnings"]]
        if warning := self.result["settings"]["routes_warning"]:
            remarks.append(f"The {warning}.")
        sent, received = (sum(run[name] for run in runs) for name in ("sent", "received"))
        if received < sent:
            remarks.append(
                f"Only {percent(received / sent)} of the packets came back, and the latencies are "
                "of those."
            )
        if not self.result["complete"]:
            remarks.append(f"The job ended early; these are its {len(runs)} finished runs.")
        if not timed(runs):
            remarks.append("No stamped packet came back: only IPv4 TCP and UDP are timed.")
        remarks += self._generator_remarks()
        if offload := runs[-1]["offload"]:
            remarks.append(f"Routing, since the chain was deployed: {offload}.")
        if "memif" in self.result["settings"].get("deployed", {}).get("device", ""):
            remarks.append("memif copies each packet on the chain's core, which hides placement.")
        for placement, own in self.runs.items():
            for layout in sorted({run["layout"] for run in own} - {repeated_by(placement)}):
                using = [run for run in own if run["layout"] == layout]
                remarks.append(
                    f"{placement} used the {layout} layout in {len(using)} of {len(own)} runs: "
                    f"{using[-1]['layout_reason']}."
                )
            if moves := sum(run["moves"] for run in own):
                stale = sum(run["stale_headers"] for run in own)
                remarks.append(
                    f"The {placement} pool followed its core {moves} times; {stale:,} headers that "
                    "count as placed were in buffers posted before a move."
                )
            fixed = [run for run in own if not run["follows_drift"]]
            if moved := sum(run["slice_held"] is False for run in fixed):
                remarks.append(
                    f"After {moved} of {len(own)} {placement} runs the slice order had changed, as "
                    "when a virtual CPU moves; headers count as placed by the order at the start."
                )
        fallbacks = {run["slice_map"]["fallback"] for run in runs} - {""}
        remarks += [f"The slice map fell back: {fallback}." for fallback in sorted(fallbacks)]
        return remarks
