"""`nearslice report`: a saved result as a table on the terminal and a self-contained page."""

import base64
from html import escape
from pathlib import Path

from . import Json, files, results
from .comparison import Comparison, timed
from .errors import InputError
from .papers.catalogue import saved_in
from .tables import Table, document

FILE_NAME = "report.html"

_LOCAL = """Each round runs the loopback and every placement once, in random order and in a new
process. The generator's core writes each frame into a buffer from the chain's pool, as DMA would,
and stamps it; there is no NIC and no DDIO."""
_DEPLOYED = """Each round runs the loopback and the deployed chain once, in random order, each with
a new generator. The chain keeps its flows from one run to the next."""

_METHOD = """
<h2>Method</h2>
<p>{} Loopback is the generator returning packets to itself over a ring.</p>
<p>Headers count as placed in the slice that the layout aims at; for stock, in the nearest, where
they fall by chance. Intervals are Student's t over the rounds, for each figure on its own, so
about one verdict in twenty will show a difference that is not there.</p>
"""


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
        "Seconds of warm-up": settings.get("warm_up") or 0,
        "Fresh flows in each pass": "yes" if settings.get("fresh_flows") else "no",
        "Frames in a pass": f"{trace['frames']:,}",
        "... with checksums repaired": f"{trace['checksums_repaired']:,}",
        "... padded to their original length": f"{trace['padded']:,}",
        "... with a transport header made up": f"{trace.get('headers_made_up', 0):,}",
        "... grown to hold a stamp": f"{trace['grown']:,}",
        "... without a stamp": f"{trace['unstampable']:,}",
        "Oversized frames: segmented, cut, skipped": ", ".join(
            f"{trace.get(name, 0):,}" for name in ("segmented", "cut", "skipped_oversized")
        ),
    }
    if settings["chain"] == "forward" or "deployed" in settings:
        del rows["Routes"]
    return Table("Set-up", ["", ""], [[name, str(value)] for name, value in rows.items()])


def _figures(comparison: Comparison) -> list[str]:
    from . import plots  # matplotlib takes half a second to load: not before a run can fail

    drawn = {
        "Latency CDF and tail": plots.distribution(comparison),
        "Percentiles of each run": plots.percentiles(comparison),
    }
    if any(len(run.get("series", [])) > 2 for run in comparison.result["runs"]):
        drawn["Latency and rate in each second"] = plots.over_time(comparison)
    return [
        f'<img alt="{name}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'
        for name, png in drawn.items()
    ]


def page(comparison: Comparison) -> str:
    def shown(*tables: Table) -> list[str]:
        return [table.html() for table in tables if table.rows]

    drops = shown(comparison.drop_table()) or ["<p>No packet was dropped.</p>"]
    parts = [
        "<p>" + escape(comparison.headline()).replace("\n", ".<br>") + ".</p>",
        *(f'<p class="remark">{escape(remark)}</p>' for remark in comparison.remarks()),
        *shown(comparison.latency_table()),
        *(_figures(comparison) if timed(comparison.result["runs"]) else []),
        *shown(comparison.difference_table(), comparison.traffic_table()),
        *drops,
        *shown(comparison.latency_table("scheduled_latency_ns"), _setup_table(comparison.result)),
        _METHOD.format(_DEPLOYED if "deployed" in comparison.result["settings"] else _LOCAL),
    ]
    return document("Tail latency", parts)


def write_placeholder(folder: Path) -> None:
    """Replaces an earlier job's page, which would not be of the result that is now beside it."""
    if (folder / FILE_NAME).exists():
        text = "<p>The job has not ended. If it was killed, run <code>nearslice report</code>.</p>"
        files.write_whole(folder / FILE_NAME, document("Tail latency", [text]))


def publish(result: Json, folder: Path, *, quiet: bool = False) -> None:
    """Writes the page, and prints the table and the page's path."""
    comparison = Comparison(result)
    path = folder / FILE_NAME
    files.write_whole(path, page(comparison), files.PAGE)
    if not quiet:
        print(f"{comparison.text()}\n\nReport: {path.resolve()}")


def _redraw_npf(path: Path) -> None:
    from .papers import npf_csv

    files.protect(path)
    rows = npf_csv.read_rows(path)
    from .papers import index, testbed

    with files.claim(folder := path.with_name(f"{path.stem}-report")):
        index.check_outputs(folder, [folder])
        index.replace_result(folder, testbed.result_of(path, rows))
        index.publish(folder)
        print(f"Index: {index.write(folder, [folder]).resolve()}")


def _redraw_experiments(out: Path, folders: list[Path]) -> None:
    from .papers import index

    index.check_outputs(out, [])
    damaged = []
    for folder in folders:
        try:
            with files.claim(folder):
                index.publish(folder)
        except InputError as error:
            damaged.append(str(error))
    print(f"Index: {index.write(out).resolve()}")
    if damaged:
        raise InputError("; ".join(damaged))


def _redraw_one(path: Path) -> None:
    if path.is_file() and path.name != results.FILE_NAME:
        _redraw_npf(path)
        return
    path = path.parent if path.is_file() else path
    if not (path / results.FILE_NAME).exists() and (experiments := saved_in(path)):
        _redraw_experiments(path, experiments)
        return
    result = results.load(path)
    files.protect(path / results.FILE_NAME)
    with files.claim(path), results.trusted(path):
        if "experiment" in result:
            from .papers import index

            index.publish(path)
        else:
            publish(result, path)


def redraw(paths: list[Path]) -> None:
    for number, path in enumerate(paths):
        print("\n" if number else "", end="")
        _redraw_one(path)
