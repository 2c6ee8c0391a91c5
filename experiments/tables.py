"""Tables of text, for a terminal or a page."""

from dataclasses import dataclass
from html import escape


@dataclass(frozen=True)
class Table:
    """The first column names the rows; the others are aligned as numbers."""

    title: str
    header: list[str]
    rows: list[list[str]]

    def text(self) -> str:
        rows = [self.header, *self.rows] if any(self.header) else self.rows
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(
                cell.rjust(width) if column else cell.ljust(width)
                for column, (cell, width) in enumerate(zip(row, widths, strict=True))
            ).rstrip()
            for row in rows
        ]
        return "\n".join([self.title, *(f"  {line}" for line in lines)])

    def html(self) -> str:
        def row(cells: list[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        body = "\n".join(row(cells, "td") for cells in self.rows)
        return f"<h2>{escape(self.title)}</h2>\n<table>\n{row(self.header, 'th')}\n{body}\n</table>"
