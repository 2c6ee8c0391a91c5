"""Four workloads that handle the network in one partition, and compute in another."""

from .. import Json, machine
from ..process import native
from .definition import Chart, Findings, UnavailableError, again, speedups
from .session import Session


def run(session: Session) -> Findings:
    requests = 200 if session.settings.quick else 5000

    def measure(*_: object) -> Json:
        found = native(
            "workloads", f"--cpus={machine.allowed_cpus()[-1]}", f"--requests={requests}"
        )
        if found["no_cat"]:
            raise UnavailableError(found["no_cat"])
        return dict(found["workloads"])

    first, second = session.sweep(("workloads", again("workloads")), measure).values()
    arms = {again("shared"): (second, "shared"), "partitioned": (first, "partitioned")}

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

    return Findings(
        [
            chart("throughput", "per_second", "Speed-up over shared (%)", -1),
            chart("tail", "p99_ns", "Speed-up of the 99th percentile (%)", 1),
        ],
        ["Requests go over loopback UDP. `nearslice bench partition --peer` uses a NIC."],
    )
