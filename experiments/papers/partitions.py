"""Four workloads that handle the network in one partition, and compute in another."""

from cli import Json
from cli.findings import Chart, Findings, UnavailableError, compared_in_each, tally
from cli.runner import Runner, control_of
from cli.statistics import speedups

from ..benchmarks.partition import run_workloads


def run(runner: Runner) -> Findings:
    def measure(*_: object) -> Json:
        found = run_workloads(runner)
        if found["no_cat"]:
            raise UnavailableError(found["no_cat"])
        return dict(found["workloads"])

    first, second = runner.sweep(("workloads", control_of("workloads")), measure).values()
    arms = {control_of("shared"): (second, "shared"), "partitioned": (first, "partitioned")}

    def chart(name: str, field: str, y_label: str, power: int) -> Chart:
        def times(runs: list[Json], workload: str, arm: str) -> list[float]:
            return [run[workload][arm][field] ** power for run in runs]

        samples = {
            series: {
                one: speedups(times(first, one, "shared"), times(runs, one, arm))
                for one in first[0]
            }
            for series, (runs, arm) in arms.items()
        }
        return Chart(name, "set_partition() in each request", "Workload", y_label, samples)

    def seconds(workload: str, arm: str) -> list[float]:
        return [1 / run[workload][arm]["per_second"] for run in first]

    judged = compared_in_each(
        [(seconds(one, "partitioned"), seconds(one, "shared")) for one in first[0]]
    )
    return Findings(
        f"With partitions, a workload is {tally(judged)}.",
        [
            chart("throughput", "per_second", "Speed-up over shared (%)", -1),
            chart("tail", "p99_ns", "Speed-up of the 99th percentile (%)", 1),
        ],
        ["Requests go over loopback UDP. `nearslice bench partition --peer` uses a NIC."],
    )
