"""Tables of text for a terminal or a page, and the page around them."""

from dataclasses import dataclass
from html import escape

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 62em; margin: 2em auto;
       padding: 0 1em; }
h2 { font-size: 1.05em; margin: 1.8em 0 .4em; }
section > h2 { font-size: 1.3em; border-top: 1px solid #ddd; padding-top: 1em; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .2em .7em; border-bottom: 1px solid #ddd; text-align: right; }
th:first-child, td:first-child { text-align: left; padding-left: 0; }
dl { display: grid; grid-template-columns: 8em 1fr; gap: .2em; }
dt { font-weight: 600; }
dd { margin: 0; }
img { max-width: 100%; margin-top: 1.5em; }
figure { display: inline-block; width: 30em; max-width: 100%; margin: 0 0 .5em; }
.remark { border-left: 4px solid #e69f00; padding-left: .8em; }
"""


def document(title: str, parts: list[str]) -> str:
    head = f'<meta charset="utf-8">\n<title>nearslice: {title}</title>\n<style>{_STYLE}</style>'
    start = f'<!doctype html>\n<html lang="en">\n{head}\n<h1>{title}</h1>'
    return "\n".join([start, *parts, "</html>\n"])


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
