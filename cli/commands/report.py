"""Print the tables of saved results, and draw their pages again."""

from argparse import Namespace
from pathlib import Path

from .. import files, results
from ..catalogue import saved_in
from ..errors import InputError
from ..parser import Parser
from ..reports import index, npf_csv, run_page


def define(parser: Parser) -> None:
    parser.set_defaults(main=main)
    what = "the --out of a run or of experiments, or the CSV of an NPF run"
    parser.option("paths", type=Path, nargs="+", metavar="PATH", help=what)


def _report_npf(path: Path) -> None:
    files.protect(path)
    rows = npf_csv.read_rows(path)
    from ..reports import npf  # it loads numpy, and bad input must be refused first

    with files.claim(folder := path.with_name(f"{path.stem}-report")):
        index.check_outputs(folder, [folder])
        index.replace_result(folder, npf.result_of(path, rows))
        index.publish(folder)
        print(f"Index: {index.write(folder, [folder]).resolve()}")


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


def _report_folder(folder: Path) -> None:
    if not (folder / results.FILE_NAME).exists() and (experiments := saved_in(folder)):
        _report_experiments(folder, experiments)
        return
    result = results.load(folder)
    files.protect(folder / results.FILE_NAME)
    with files.claim(folder), results.blaming(folder):
        if "experiment" in result:
            index.publish(folder)
        else:
            run_page.publish(run_page.with_later_fields(result), folder)


def main(options: Namespace) -> None:
    for number, path in enumerate(options.paths):
        print("\n" if number else "", end="")
        if path.is_file() and path.name != results.FILE_NAME:
            _report_npf(path)
        else:
            _report_folder(path.parent if path.is_file() else path)
