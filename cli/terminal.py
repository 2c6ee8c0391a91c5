"""Messages, tables and progress. On a terminal rich draws them, and in a pipe they are plain."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    note(f"nearslice: warning: {message}")


@dataclass(frozen=True)
class Table:
    """The first column names the rows, and the others are aligned as numbers."""

    title: str
    header: list[str]
    rows: list[list[str]]

    def __bool__(self) -> bool:
        return bool(self.rows)

    def __str__(self) -> str:
        rows = [self.header, *self.rows] if any(self.header) else self.rows
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
            for row in rows
        ]
        return "\n".join([self.title, *(f"  {line}" for line in lines)])


def _draw(table: Table) -> None:
    import rich.box
    import rich.console
    import rich.table

    drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_header=any(table.header))
    drawn.show_edge, drawn.collapse_padding = False, True
    for number, column in enumerate(zip(table.header, *table.rows, strict=True)):
        longest_word = max(map(len, " ".join(column).split()), default=0)  # no figure is ever cut
        drawn.add_column(column[0], justify="right" if number else "left", min_width=longest_word)
    for row in table.rows:
        drawn.add_row(*row)
    console = rich.console.Console(markup=False, emoji=False, highlight=False)
    console.print(table.title, style="bold")
    console.print(drawn, crop=False)


def show(*blocks: str | Table) -> None:
    """Prints paragraphs and tables with a blank line between them, leaving out the empty ones."""
    for number, block in enumerate(filter(None, blocks)):
        print("\n" if number else "", end="", flush=True)
        if isinstance(block, Table) and sys.stdout.isatty():
            _draw(block)
        else:
            print(block, flush=True)


@contextmanager
def progress(steps: int | None) -> Iterator[Callable[[str], None]]:
    """Yields a function to call with the outcome of each step, whose number may be unknown."""
    done, start, bar = 0, time.monotonic(), None
    if steps != 0 and sys.stderr.isatty():
        import rich.console
        import rich.progress

        # It redraws only between steps, as a thread that did so would disturb the measurements.
        bar = rich.progress.Progress(
            rich.progress.BarColumn(20),
            rich.progress.TextColumn("{task.description}", markup=False),
            console=rich.console.Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        task = bar.add_task("", total=steps)
        bar.start()

    def advance(outcome: str) -> None:
        nonlocal done
        done += 1
        left = (time.monotonic() - start) / done * ((steps or done) - done)
        line = f"[{done:{len(str(steps))}}/{steps}] {outcome}" if steps else f"[{done}] {outcome}"
        if left >= 1:
            line += f"; {left:.0f} s left" if left < 120 else f"; {left / 60:.0f} min left"
        if bar:
            bar.update(task, completed=done, description=line, refresh=True)
        else:
            note(line)

    try:
        yield advance
    finally:
        if bar:
            bar.stop()
