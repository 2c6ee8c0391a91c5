"""The result of `nearslice run`, on the terminal and as a page."""

from dataclasses import asdict
from pathlib import Path

from .. import Json, verdicts
from ..terminal import show
from . import run_charts
from .answer import answer
from .job_page import JobPage
from .remarks import remarks
from .run_tables import RunTables

PAGE = JobPage("report.html", "run.html", run_charts.NAMES)


def with_later_fields(result: Json) -> Json:
    """Gives a result of version 0.1.0 the fields that it lacks. Its arms were its placements."""
    if "comparisons" in result:
        return result
    settings = result["settings"]
    arms = sorted(settings["placements"], key=lambda name: name != "stock")
    later = {"arms": arms, "rates": [settings["rate"]], "precision": verdicts.DEFAULT_PRECISION}
    later |= {"routes_warning": "", "set": {}, "cpus_share_a_core": False}
    unmeasured = dict.fromkeys(("stalls", "stall_free_latency_ns", "service_ns", "service_cycles"))
    shared = unmeasured | {"chain": settings["chain"], "rate": settings["rate"]}
    result = result | {
        "command": "",
        "settings": later | settings,
        "trace": {"headers_made_up": 0, "lengths_restored": 0} | result["trace"],
        "runs": [shared | {"arm": run["placement"]} | run for run in result["runs"]],
        "control": [],
    }
    return result | verdicts.judge(result)


def publish(result: Json, folder: Path, *, quiet: bool = False) -> None:
    """Writes the page and the figures, and prints the tables and the page's path."""
    from . import differences  # matplotlib is slow to load, and bad input must be refused first

    tables = RunTables(result)
    compared = run_charts.of_result(tables)
    shown = [
        differences.table(asdict(compared), compared.title),
        tables.service(),
        tables.elements(),
        tables.latency("stall_free_latency_ns"),
        tables.latency("latency_ns"),
        tables.directions(),
        tables.traffic(),
        tables.drops(),
    ]
    texts = {"answer": answer(result), "headline": tables.headline(), "remarks": remarks(tables)}
    rest = [tables.stalls(), tables.latency("scheduled_latency_ns"), tables.setup()]
    path = PAGE.write(
        folder, run_charts.charts(tables), result=result, tables=shown + rest, **texts
    )
    if not quiet:
        problems = "\n".join(f"Problem: {one}" for one in result["problems"])
        show(
            problems,
            answer(result),
            tables.headline(),
            *shown,
            "\n".join(texts["remarks"]),
            f"Report: {path}",
        )
