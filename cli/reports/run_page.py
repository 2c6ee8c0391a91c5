"""The result of `nearslice run`, as tables on the terminal and as a self-contained page."""

from pathlib import Path

from .. import Json
from ..terminal import Table, show
from . import pages
from .comparison import Comparison, timed

FILE_NAME = "report.html"


def with_later_fields(result: Json) -> Json:
    """Adds the fields that a result of version 0.1.0 lacks, as nothing that they count happened."""
    return (
        {"control": []}
        | result
        | {
            "settings": {"routes_warning": ""} | result["settings"],
            "trace": {"headers_made_up": 0} | result["trace"],
        }
    )


def _setup_table(result: Json) -> Table:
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
        "Passes in a run": settings["loops"] or "no limit",
        "Seconds in a run": settings["duration"] or "no limit",
        "Seconds of warm-up": settings["warm_up"] or 0,
        "Fresh flows in each pass": "yes" if settings["fresh_flows"] else "no",
        "Frames in a pass": f"{trace['frames']:,}",
        "... with checksums repaired": f"{trace['checksums_repaired']:,}",
        "... padded to their original length": f"{trace['padded']:,}",
        "... with a transport header made up": f"{trace['headers_made_up']:,}",
        "... grown to hold a stamp": f"{trace['grown']:,}",
        "... without a stamp": f"{trace['unstampable']:,}",
        "Oversized frames: segmented, cut, skipped": ", ".join(
            f"{trace[name]:,}" for name in ("segmented", "cut", "skipped_oversized")
        ),
    }
    if settings["chain"] == "forward" or "deployed" in settings:
        del rows["Routes"]
    return Table("Set-up", ["", ""], [[name, str(value)] for name, value in rows.items()])


def _figures(comparison: Comparison) -> dict[str, str]:
    from . import run_plots  # matplotlib is slow to load, and bad input must be refused first

    drawn = {
        "Latency CDF and tail": run_plots.distribution(comparison),
        "Percentiles of each run": run_plots.percentiles(comparison),
    }
    if any(len(run["series"]) > 2 for run in comparison.result["runs"]):
        drawn["Latency and rate in each second"] = run_plots.over_time(comparison)
    return drawn


def write_placeholder(folder: Path) -> None:
    """Replaces an earlier job's page, which would not be of the result that is now beside it."""
    if (folder / FILE_NAME).exists():
        pages.write(folder / FILE_NAME, "page.html")


def publish(result: Json, folder: Path, *, quiet: bool = False) -> None:
    """Writes the page, and prints the tables and the page's path."""
    comparison, path = Comparison(result), folder / FILE_NAME
    figures = _figures(comparison) if timed(result["runs"]) else {}
    pages.write(
        path, "run.html", comparison=comparison, figures=figures, setup=_setup_table(result)
    )
    if not quiet:
        show(
            comparison.headline(),
            comparison.latency_table(),
            comparison.difference_table(("mean", "p50", "p99", "p99.9")),
            comparison.traffic_table(),
            comparison.drop_table(),
            "\n".join(comparison.remarks()),
            f"Report: {path.resolve()}",
        )
