"""Draws saved experiments, and the page that puts each beside its paper."""

import re
from contextlib import suppress
from pathlib import Path

from .. import Json, files, machine, results
from ..catalogue import EXPERIMENTS, PAPERS, saved_in
from ..errors import InputError
from ..terminal import Table, show
from . import pages

FILE_NAME = "index.html"


def _placement_table(result: Json) -> Table:
    def percent(fraction: float | None) -> str:
        return "-" if fraction is None else f"{fraction:.1%}"

    rows = [
        [
            arm,
            ", ".join(f"{layout} {runs}" for layout, runs in one["layouts"].items()),
            percent(one["placed_fraction"]),
            percent(one["held_fraction"]),
        ]
        for arm, one in result["placement"].items()
    ]
    header = ["arm", "runs by layout", "placed, median", "runs that kept their slice order"]
    return Table("Achieved placement", header, rows)


def _file_stem(chart: Json) -> str:
    return re.sub(r"[^\w-]", "_", chart["name"], flags=re.ASCII)


def _plot_files(folder: Path, result: Json) -> set[Path]:
    stems = map(_file_stem, result["charts"])
    return {folder / f"{stem}.{suffix}" for stem in stems for suffix in ("png", "pdf", "csv")}


def check_outputs(out: Path, folders: list[Path]) -> None:
    files.check_output(out / FILE_NAME, files.PAGE)
    for folder in folders:
        files.check_output(folder / results.FILE_NAME, files.RESULT)


def replace_result(folder: Path, result: Json) -> None:
    """The plots of the result that was there go with it."""
    earlier: set[Path] | None = None
    with suppress(InputError), results.blaming(folder):
        earlier = _plot_files(folder, results.load(folder))
    new = _plot_files(folder, result)
    if earlier is None:  # a damaged result no longer says which plots are its own
        earlier = new if (folder / results.FILE_NAME).exists() else set()
    for path in new:
        files.check_output(path)
        if path.exists() and path not in earlier:
            raise InputError(f"{path} is not of the result there: move it, and run this again")
    results.save(result, folder / results.FILE_NAME)
    for path in earlier - new:
        files.remove(path)


def publish(folder: Path) -> None:
    """Prints the tables of the result in `folder`, and writes its plots there."""
    result = results.load(folder)
    from . import charts, plots  # matplotlib is slow to load, and bad input must be refused first

    with results.blaming(folder):
        tables = []
        for chart in result["charts"]:
            stem = _file_stem(chart)
            drawing = charts.figure(chart, result["kind"])
            for suffix in ("png", "pdf"):
                plots.save(drawing, folder / f"{stem}.{suffix}")
            files.write_whole(folder / f"{stem}.csv", charts.as_csv(chart))
            if chart["style"] not in ("cdf", "tail"):
                tables.append(charts.table(chart, result["kind"]))
        notes = "\n".join([*result["notes"], f"Saved in {folder.resolve()}\n"])
        show(result.get("conclusion", ""), *tables, _placement_table(result), notes)


def _facts(result: Json) -> dict[str, str]:
    facts = {}
    if entry := EXPERIMENTS.get(result["experiment"]):
        paper = PAPERS[entry["paper"]]
        facts["The paper"] = f"{entry['figure']} of {paper['citation']}. {entry['published']}"
        facts["Its hardware"] = paper["hardware"]
    facts["Here"] = " ".join(
        [f"{result['kind'].capitalize()}.", result.get("conclusion", ""), *result["notes"]]
    )
    if described := result["machine"]:
        facts["This hardware"] = (
            f"{machine.one_line(described)}, Linux {described['kernel']}, "
            f"FastClick {described['fastclick'] or 'absent'}, nearslice {described['nearslice']}; "
            f"{result['started']}"
        )
    given = {name: value for name, value in result["settings"].items() if value}
    facts["Settings"] = ", ".join(f"{name} {value}" for name, value in given.items())
    return facts


def _section(link: str, result: Json) -> Json:
    from . import charts

    name = result["experiment"]
    tables = [charts.table(chart, result["kind"]) for chart in result["charts"]]
    return {
        "link": link,
        "name": name,
        "kind": result["kind"],
        "title": EXPERIMENTS[name]["title"] if name in EXPERIMENTS else name,
        "conclusion": result.get("conclusion") or " ".join(result["notes"][:1]),
        "published": EXPERIMENTS[name]["published"] if name in EXPERIMENTS else "",
        "facts": _facts(result),
        "figures": {f"{link}/{_file_stem(chart)}": chart for chart in result["charts"]},
        "tables": list(filter(None, [_placement_table(result), *tables])),
    }


def write(out: Path, folders: list[Path] | None = None) -> Path:
    """Writes the page of some `folders` in `out`, or of all its experiments."""
    sections, problems = [], []
    for folder in folders or saved_in(out):
        try:
            with results.blaming(folder):
                sections.append(_section(str(folder.relative_to(out)), results.load(folder)))
        except InputError as error:
            problems.append(str(error))
    pages.write(out / FILE_NAME, "experiments.html", sections=sections, problems=problems)
    return out / FILE_NAME
