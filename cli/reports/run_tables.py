"""Turns the runs of a result into the tables that the terminal and the page both show."""

from collections import Counter
from collections.abc import Iterable
from statistics import median

from .. import Json, machine, verdicts
from ..hosts.chains import ROUTER
from ..terminal import Table
from ..units import gbps, kpps, microseconds, percent

_METRICS = ("mean", "p50", "p75", "p90", "p95", "p99", "p99.9")
_LATENCIES = {
    "stall_free_latency_ns": "Latency of the packets that met no stall",
    "latency_ns": "Latency of all packets",
    "scheduled_latency_ns": "Latency of all packets from the scheduled send time",
}


def timed(runs: Iterable[Json]) -> list[Json]:
    """The runs in which a stamped packet came back."""
    return [run for run in runs if run["latency_ns"]]


def total(runs: Iterable[Json], name: str) -> int:
    return sum(run[name] for run in runs)


def _samples_of(latency: str) -> str:
    return "stall_free_samples" if latency.startswith("stall_free") else "samples"


class RunTables:
    def __init__(self, result: Json) -> None:
        self.result = result
        self.runs = {
            self.label(rate, arm): runs
            for rate in result["settings"]["rates"]
            for arm, runs in verdicts.runs_by_arm(result, rate).items()
        }
        minima = (run["latency_ns"]["min"] for run in timed(result["loopback"]))
        self._loopback_ns: float = min(minima, default=0)

    def label(self, rate: str, arm: str) -> str:
        return f"{rate}: {arm}" if len(self.result["settings"]["rates"]) > 1 else arm

    def less_loopback(self, nanoseconds: float) -> float:
        """In microseconds."""
        return max(nanoseconds - self._loopback_ns, 1) / 1000

    def headline(self) -> str:
        settings, trace = self.result["settings"], self.result["trace"]
        label = " (synthetic)" if trace["synthetic"] else ""
        host = "FastClick" if self.result["engine"] == "click" else "the embedded host"
        link = "rings"
        if deployed := settings.get("deployed"):
            host, link = f"Metron's chain {deployed['chain_id']}", deployed["device"]
        return (
            f"{trace['path']}{label} at {settings['rate']} through {settings['chain']} in {host}\n"
            f"Measured on {machine.one_line(self.result['machine'])}, over {link}"
        )

    def service(self) -> Table:
        rows = [
            [
                arm,
                *(
                    f"{median(run[name] for run in own):,.1f}"
                    for name in ("service_cycles", "service_ns")
                ),
            ]
            for arm, runs in self.runs.items()
            if (own := [run for run in runs if run["service_ns"]])
        ]
        return Table(
            "Service time of a packet, median of the runs", ["arm", "TSC cycles", "ns"], rows
        )

    def elements(self) -> Table:
        cycles: dict[str, dict[str, float]] = {}
        for one in self.result.get("elements", []):
            cycles.setdefault(self.label(one["rate"], one["arm"]), {})[one["element"]] = one[
                "cycles"
            ]
        names = dict.fromkeys(name for own in cycles.values() for name in own)
        rows = [
            [name, *(f"{own[name]:.1f}" if name in own else "" for own in cycles.values())]
            for name in names
        ]
        rows += [["sum", *(f"{sum(own.values()):.1f}" for own in cycles.values())]] * bool(rows)
        title = (
            "Each element's TSC cycles for each packet that enters the chain, in runs of their own"
        )
        return Table(title, ["element", *cycles], rows)

    @staticmethod
    def _latency_cell(runs: list[Json], kind: str, metric: str, less: float) -> str:
        """A percentile with too few samples beyond it is left out."""
        values = [
            run[kind][metric]
            for run in runs
            if metric == "mean" or verdicts.has_enough(run[_samples_of(kind)], metric)
        ]
        return microseconds(median(values) - less) if len(values) > len(runs) / 2 else "-"

    def latency(self, kind: str) -> Table:
        samples = _samples_of(kind)

        def row(name: str, runs: list[Json], less: float) -> list[str]:
            out_of = total(runs, "sent") - total(runs, "warm_up")
            if samples != "samples":
                out_of = total(runs, "samples")
            share = percent(total(runs, samples) / max(out_of, 1))
            return [
                name,
                *(self._latency_cell(runs, kind, metric, less) for metric in _METRICS),
                share,
            ]

        rows = [
            row(arm, own, self._loopback_ns)
            for arm, runs in self.runs.items()
            if (own := [run for run in runs if run[kind]])
        ]
        if kind == "latency_ns" and (loopback := timed(self.result["loopback"])):
            rows.append(row("(loopback itself)", loopback, 0))
        return Table(
            f"{_LATENCIES[kind]} in µs, median of the runs, less the minimum loopback latency of "
            f"{microseconds(self._loopback_ns)} µs",
            ["arm", *_METRICS, "of those sent" if samples == "samples" else "of those timed"],
            rows,
        )

    def directions(self) -> Table:
        def row(arm: str, direction: str, own: list[Json]) -> list[str]:
            cells = (
                self._latency_cell(own, "latency_ns", metric, self._loopback_ns)
                for metric in _METRICS
            )
            return [f"{arm}: {direction}", *cells, f"{total(own, 'samples'):,}"]

        rows = [
            row(arm, direction, own)
            for arm, runs in self.runs.items()
            for direction in ("requests", "replies")
            if (own := timed(run["directions"][direction] for run in runs if run.get("directions")))
        ]
        return Table(
            "Latency of all packets in each direction, likewise",
            ["arm", *_METRICS, "packets"],
            rows,
        )

    def stalls(self) -> Table:
        """All arms of a round share the cores, so the baseline's runs tell of all."""
        baseline = self.result["settings"]["arms"][0]
        watched = [
            run["stalls"] for run in self.result["runs"] if run["arm"] == baseline and run["stalls"]
        ]

        def row(core: str) -> list[str]:
            own = [one[core] for one in watched]
            watched_ns = max(total(own, "watched_ns"), 1)
            shares = (
                percent(total(own, name) / watched_ns, 2) for name in ("stalled_ns", "preempted_ns")
            )
            longest = microseconds(max(one["longest_ns"] for one in own))
            return [core, f"{total(own, 'stalls') / watched_ns * 1e9:,.0f}", *shares, longest]

        header = ["core", "in a second", "share of the time", "taken by other tasks", "longest, µs"]
        return Table("Stalls", header, [row(core) for core in ("generator", "chain") if watched])

    def traffic(self) -> Table:
        def row(arm: str, runs: list[Json]) -> list[str]:
            asked = [run["requested_pps"] for run in runs if run["requested_pps"]]
            return [
                arm,
                str(len(runs)),
                f"{total(runs, 'sent'):,}",
                f"{total(runs, 'received'):,}",
                f"{sum(sum(run['dropped'].values()) for run in runs):,}",
                f"{total(runs, 'lost'):,}",
                kpps(median(asked)) if asked else "max",
                kpps(median(run["achieved_pps"] for run in runs)),
                kpps(median(run["received_pps"] for run in runs)),
                gbps(median(run["received_bps"] for run in runs)),
                f"{median(run['placed_fraction'] for run in runs):.1%}",
            ]

        header = ["arm", "runs", "sent", "received", "dropped", "lost"]
        header += ["kpps asked", "kpps out", "kpps back", "Gbit/s back", "headers placed"]
        rows = [row(arm, runs) for arm, runs in self.runs.items()]
        return Table("Packets in all runs, and median throughput", header, rows)

    def drops(self) -> Table:
        totals = {
            arm: sum((Counter(run["dropped"]) for run in runs), Counter[str]())
            for arm, runs in self.runs.items()
        }
        reasons = sorted({reason for own in totals.values() for reason in own})
        rows = [
            [arm, *(f"{own[reason]:,}" for reason in reasons)]
            for arm, own in totals.items()
            if reasons
        ]
        return Table("Drops by reason", ["arm", *reasons], rows)

    def setup(self) -> Table:
        result = self.result
        settings, trace = result["settings"], result["trace"]
        maps = {
            f"{run['slice_map']['slices']} ({run['slice_map']['method']})" for run in result["runs"]
        }
        rows = {
            "Started": result["started"],
            "nearslice": result["machine"]["nearslice"],
            "Slices": ", ".join(sorted(maps)),
            "CPUs: generator, chain": "{}, {}".format(*settings["cpus"]),
            "Routes": f"{settings['route_count'] or 0:,} ({settings['routes'] or 'generated'})",
            **{f"Parameter {name}": value for name, value in settings["set"].items()},
            "Passes in a run": settings["loops"] or "no limit",
            "Seconds in a run": settings["duration"] or "no limit",
            "Seconds of warm-up": settings["warm_up"] or 0,
            "Fresh flows in each pass": "yes" if settings["fresh_flows"] else "no",
            "Frames in a pass": f"{trace['frames']:,}",
            "... with checksums repaired": f"{trace['checksums_repaired']:,}",
            "... padded to their original length": f"{trace['padded']:,}",
            "... with a transport header made up": f"{trace['headers_made_up']:,}",
            "... with a lost length restored": f"{trace['lengths_restored']:,}",
            "... grown to hold a stamp": f"{trace['grown']:,}",
            "... without a stamp": f"{trace['unstampable']:,}",
            "Oversized frames: segmented, cut, skipped": ", ".join(
                f"{trace[name]:,}" for name in ("segmented", "cut", "skipped_oversized")
            ),
        }
        if ROUTER not in settings["chain"] or "deployed" in settings:
            del rows["Routes"]
        return Table("Set-up", ["", ""], [[name, str(value)] for name, value in rows.items()])
