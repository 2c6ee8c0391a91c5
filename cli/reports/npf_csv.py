"""Reads the CSV that NPF saves for the files in conf/npf."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from ..errors import InputError
from ..findings import METRICS

MEASURED = (*METRICS, "received_gbps")
_NEEDED = ("ARM", *(f"Y_{metric.upper()}" for metric in MEASURED), "Y_DUT_PLACED")
_MAX_BYTES = 64 << 20
_MAX_LINE_BYTES = 64 << 10
_MAX_LINES = 200_000
_REMEDY = "give the --csv of a file in conf/npf, or the --out of a run or experiment"

Row = dict[str, str]


def _lines(path: Path, file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE_BYTES), ""), 1):
        if len(line) == _MAX_LINE_BYTES or number > _MAX_LINES:
            raise InputError(
                f"{path} is past the limits of {_MAX_LINES:,} lines and {_MAX_LINE_BYTES >> 10} "
                f"KiB in a line: {_REMEDY}"
            )
        yield line


def _rows(path: Path, file: TextIO) -> Iterator[Row]:
    reader = csv.reader(_lines(path, file), skipinitialspace=True)
    filled = filter(any, ([cell.strip() for cell in row] for row in reader))
    header = [name.upper() for name in next(filled, [])]
    if missing := [name for name in _NEEDED if name not in header]:
        raise InputError(
            f"{path} has no column {missing[0]} in its first line, between commas: {_REMEDY}"
        )
    for cells in filled:
        if len(cells) != len(header):
            raise InputError(
                f"{path}:{reader.line_num} has {len(cells)} of {len(header)} cells: mend it"
            )
        yield dict(zip(header, cells, strict=True))


def read_rows(path: Path) -> list[Row]:
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is over {_MAX_BYTES >> 20} MiB: {_REMEDY}")
    try:
        with path.open(encoding="utf-8-sig") as file:
            for _ in _lines(path, file):  # so that a file past the limits takes no memory
                pass
            file.seek(0)
            return list(_rows(path, file))
    except (UnicodeError, csv.Error):
        raise InputError(f"{path} is not CSV in UTF-8: {_REMEDY}") from None
