"""Draws saved experiments, and the page that puts each beside its paper."""

import re
from contextlib import suppress
from html import escape
from pathlib import Path

from .. import Json, files, machine, plots, results
from ..errors import InputError
from ..tables import Table, document
from . import figures
from .catalogue import CATALOGUE, saved_in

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
    with suppress(InputError), results.trusted(folder):
        earlier = _plot_files(folder, results.load(folder))
    new = _plot_files(folder, result)
    if earlier is None:  # a damaged result no longer says which plots are its own
        earlier = new if (folder / results.FILE_NAME).exists() else set()
    for path in new:
        files.check_output(path)
        if path.exists() and path not in earlier:
            raise InputError(f"{path} is not of the result there: move it, and run this again")
    results.save(result, folder)
    for path in earlier - new:
        files.remove(path)


def publish(folder: Path) -> None:
    """Prints the tables of the result in `folder`, and writes its plots there."""
    result = results.load(folder)
    with results.trusted(folder):
        tables = []
        for chart in result["charts"]:
            stem = _file_stem(chart)
            drawing = figures.figure(chart, result["kind"])
            for suffix in ("png", "pdf"):
                plots.save(drawing, folder / f"{stem}.{suffix}")
            files.write_whole(folder / f"{stem}.csv", figures.as_csv(chart))
            if chart["style"] != "cdf":
                tables.append(figures.table(chart, result["kind"]))
        for table in (*tables, _placement_table(result)):
            if table.rows:
                print(table.text(), end="\n\n")
        print(*result["notes"], f"Saved in {folder.resolve()}\n", sep="\n", flush=True)


def _facts(result: Json) -> dict[str, str]:
    facts = {}
    if entry := CATALOGUE.get(result["experiment"]):
        facts["The paper"] = f"{entry.figure} of {entry.paper.citation}. {entry.published}"
        facts["Its hardware"] = entry.paper.hardware
    facts["Here"] = f"{result['kind'].capitalize()}. {' '.join(result['notes'])}"
    if described := result["machine"]:
        facts["This hardware"] = (
            f"{machine.one_line(described)}, Linux {described['kernel']}, "
            f"FastClick {described['fastclick'] or 'absent'}, nearslice {described['nearslice']}; "
            f"{result['started']}"
        )
    given = {name: value for name, value in result["settings"].items() if value}
    facts["Settings"] = ", ".join(f"{name} {value}" for name, value in given.items())
    return facts


def _section(link: str, result: Json) -> str:
    entry = CATALOGUE.get(result["experiment"])
    parts = [
        f'<section id="{escape(link)}">',
        f"<h2>{escape(entry.title if entry else result['experiment'])}</h2>\n<dl>",
        *(f"<dt>{name}<dd>{escape(text)}" for name, text in _facts(result).items()),
        "</dl>",
    ]
    for chart in result["charts"]:
        path = escape(f"{link}/{_file_stem(chart)}")
        parts.append(
            f'<figure><img src="{path}.png" alt="{escape(chart["title"])}">'
            f'<figcaption><a href="{path}.pdf">PDF</a> <a href="{path}.csv">CSV</a></figure>'
        )
    tables = [figures.table(chart, result["kind"]) for chart in result["charts"]]
    if shown := [table.html() for table in (_placement_table(result), *tables) if table.rows]:
        parts += ["<details><summary>Achieved placement and tables</summary>", *shown, "</details>"]
    return "\n".join([*parts, "</section>"])


def write(out: Path, folders: list[Path] | None = None) -> Path:
    """The page of some `folders` in `out`, or of all its experiments."""
    contents, sections = [], []
    for folder in folders or saved_in(out):
        link = str(folder.relative_to(out))
        try:
            result = results.load(folder)
            with results.trusted(folder):
                sections.append(_section(link, result))
                name, kind = escape(result["experiment"]), escape(result["kind"])
            contents.append(f'<a href="#{escape(link)}">{name}</a> ({kind})')
        except InputError as error:
            sections.append(f'<p class="remark">{escape(str(error))}</p>')
    parts = [
        "<p>Plots show medians over the rounds, with quartiles. An arm named <i>again</i> or A/A "
        "repeats the baseline: a difference no larger than its own is noise.</p>",
        f"<p>{', '.join(contents)}</p>",
    ]
    files.write_whole(out / FILE_NAME, document("Experiments", [*parts, *sections]), files.PAGE)
    return out / FILE_NAME
