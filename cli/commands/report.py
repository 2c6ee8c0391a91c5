"""Print the tables of saved results, and draw their pages and figures again."""

from argparse import Namespace
from pathlib import Path

from .. import Json, files, results
from ..catalogue import saved_in
from ..errors import InputError
from ..parser import Parser
from ..reports import index, npf_csv, run_page, search_page

_RESULT_NAMES = (results.FILE_NAME, results.SEARCH_FILE_NAME)


def define(parser: Parser) -> None:
    parser.set_defaults(main=main)
    what = (
        "the --out of a run, a search or experiments; a file of samples; or the CSV of an NPF run"
    )
    parser.option("paths", type=Path, nargs="+", metavar="PATH", help=what)
    parser.option("--style", help="a matplotlib style for the figures: its name, or its file")


def _publish_beside(path: Path, result: Json) -> None:
    with files.claim(folder := path.with_name(f"{path.stem}-report")):
        index.check_outputs(folder, [folder])
        index.replace_result(folder, result)
        index.publish(folder)
        print(f"Index: {index.write(folder, [folder]).resolve()}")


def _report_npf(path: Path) -> None:
    rows = npf_csv.read_rows(path)
    from ..reports import npf  # it loads numpy, and bad input must be refused first

    _publish_beside(path, npf.result_of(path, rows))


def _report_samples(paths: list[Path]) -> None:
    from ..reports import samples

    _publish_beside(paths[0], samples.result_of(paths))


def _report_experiments(out: Path, folders: list[Path]) -> None:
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


def _report_result(folder: Path, name: str) -> None:
    result = results.load(folder, name)
    files.protect(folder / name)
    with files.claim(folder), results.blaming(folder, name):
        if "experiment" in result:
            index.publish(folder)
        elif "searches" in result:
            search_page.publish(search_page.with_later_fields(result), folder)
        else:
            run_page.publish(run_page.with_later_fields(result), folder)


def _report_folder(folder: Path) -> None:
    names = [name for name in _RESULT_NAMES if (folder / name).exists()]
    if experiments := saved_in(folder):
        _report_experiments(folder, experiments)
    for name in names if names or experiments else [results.FILE_NAME]:
        _report_result(folder, name)


def main(options: Namespace) -> None:
    files.protect(*options.paths, options.style)
    if options.style:
        from ..reports import plots

        plots.use_style(options.style)
    samples = [
        path for path in options.paths if files.is_ours(path, files.SAMPLES) and path.stat().st_size
    ]
    for number, path in enumerate(one for one in options.paths if one not in samples[1:]):
        print("\n" if number else "", end="")
        if path in samples:
            _report_samples(samples)
        elif not path.is_file():
            _report_folder(path)
        elif path.suffix == ".json":
            _report_result(path.parent, path.name)
        else:
            _report_npf(path)
