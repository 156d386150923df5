"""Print to the terminal. Results go to standard output, and messages to standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Table

from replay.progress import Bar
from replay.wording import TextTable, printable

SECONDS_BETWEEN_LINES = 15

# Markup is off, so that a location named [red] is printed as it is.
stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


def tell(text: str, style: str | None = None) -> None:
    """Print a message to standard error."""
    stderr.print(printable(text), style=style, soft_wrap=True)


def show(text: str = "", style: str | None = None, wrap: bool = True) -> None:
    """Print a result to standard output."""
    stdout.print(printable(text), style=style, soft_wrap=not (wrap and stdout.is_terminal))


def show_table(shown: TextTable) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(shown.header):
        table.add_column(printable(name), justify="right" if place else "left", overflow="fold")
    for row in shown.rows:
        table.add_row(*map(printable, row))
    show(shown.title, style="bold")
    # A table is wrapped only in a terminal, never in a file or a pipe.
    wide = stdout if stdout.is_terminal else Console(markup=False, emoji=False, width=10_000)
    wide.print(table)
    show()


def show_json(document: object) -> None:
    """Print valid JSON, in which NaN and infinity become null."""
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
    sys.stdout.buffer.flush()


@contextmanager
def bar(name: str) -> Iterator[Bar]:
    """Show progress: as a bar in a terminal, and otherwise as a line now and then."""
    if stderr.is_terminal:
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        with Progress(*columns, console=stderr, transient=True) as display:
            task = display.add_task(printable(name), total=None)
            yield lambda done, total: display.update(task, completed=done, total=total)
        return
    told_at = None

    def write_line(done: int, total: int) -> None:
        nonlocal told_at
        if told_at is None or time.monotonic() - told_at > SECONDS_BETWEEN_LINES:
            tell(f"Running {name}" if told_at is None else f"  {done / total:.0%}")
            told_at = time.monotonic()

    yield write_line
