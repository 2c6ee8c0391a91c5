"""The files of the report of a run or a search: a page, and each figure as PDF and CSV."""

import base64
import io
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from .. import Json, files
from ..findings import Chart
from . import pages

_FIGURES_FOLDER = "figures"


@dataclass(frozen=True)
class JobPage:
    file_name: str
    template: str
    chart_names: Sequence[str]  # all that a job of this kind may draw

    def _figure_files(self, folder: Path) -> list[Path]:
        names = (f"{name}.{kind}" for name in self.chart_names for kind in ("pdf", "csv"))
        return [folder / _FIGURES_FOLDER / name for name in names]

    def outputs(self, folder: Path) -> dict[Path, re.Pattern[bytes]]:
        """Every file that it may write, with the mark by which we know our own."""
        figures = dict.fromkeys(self._figure_files(folder), files.FIGURE)
        return {folder / self.file_name: files.PAGE} | figures

    def withdraw(self, folder: Path) -> None:
        """Takes away an earlier job's report, which is not of the result that is now beside it."""
        if (folder / self.file_name).exists():
            pages.write(folder / self.file_name, "page.html")
        for path in self._figure_files(folder):
            if files.is_ours(path, files.FIGURE) and path.stat().st_size:
                files.write_whole(path, "")  # which keeps its permissions for the new figure

    def write(self, folder: Path, drawn: Sequence[Chart], **values: object) -> Path:
        """The page holds its figures, so that it can be sent alone."""
        for path, mark in self.outputs(folder).items():
            files.check_output(path, mark)
        figures = [_save(asdict(chart), folder) for chart in drawn]
        for path in self._figure_files(folder):
            if path.exists() and path.stem not in {chart.name for chart in drawn}:
                files.remove(path)
        pages.write(folder / self.file_name, self.template, figures=figures, **values)
        return (folder / self.file_name).resolve()


def _save(chart: Json, folder: Path) -> Json:
    from . import charts, plots  # matplotlib is slow to load, and bad input must be refused first

    link = f"{_FIGURES_FOLDER}/{chart['name']}"
    files.make_folder(folder / _FIGURES_FOLDER)
    files.write_whole(folder / f"{link}.csv", charts.as_csv(chart))
    drawing, image = charts.figure(chart, "measured"), io.BytesIO()
    drawing.savefig(image, format="png", dpi=150)
    drawing.set_layout_engine("none")  # laying it out takes longer than drawing it
    plots.save(drawing, folder / f"{link}.pdf")
    return chart | {"link": link, "png": base64.b64encode(image.getvalue()).decode()}
