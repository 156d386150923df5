"""Results on standard output; everything else on standard error."""

import itertools
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from rich import box, progress
from rich.console import Console
from rich.table import Table

from replay.progress import Advance
from replay.summary import Grid
from replay.wording import printable

SECONDS_BETWEEN_LINES = 15

# Users' text is never markup.
stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


def tell(text: str, style: str | None = None) -> None:
    stderr.print(printable(text), style=style, soft_wrap=True)


def show(text: str = "", style: str | None = None) -> None:
    stdout.print(printable(text), style=style, soft_wrap=not stdout.is_terminal)


def show_grid(grid: Grid) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(grid.header):
        table.add_column(printable(name), justify="right" if place else "left", overflow="fold")
    for row in grid.rows:
        table.add_row(*map(printable, row))
    show(grid.title, style="bold")
    # A file or a pipe has no edge to wrap at.
    wide = stdout if stdout.is_terminal else Console(markup=False, emoji=False, width=10_000)
    wide.print(table)
    show()


def show_json(document: object) -> None:
    """Strict JSON: msgspec writes NaN and infinity as null."""
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
    sys.stdout.buffer.flush()


@contextmanager
def progress_bar(name: str, steps: int) -> Iterator[Advance]:
    """A bar that vanishes when done, or plain lines where nobody is watching."""
    if not stderr.is_terminal:
        yield _in_lines(name, steps)
        return
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=stderr, transient=True) as bar:
        task = bar.add_task(printable(name), total=steps)
        yield lambda *_: bar.advance(task)


def _in_lines(name: str, steps: int) -> Advance:
    tell(f"Running {name}")
    done, told = itertools.count(1), time.monotonic()

    def advance(*_: object) -> None:
        nonlocal told
        share, now = next(done) / steps, time.monotonic()
        if now - told > SECONDS_BETWEEN_LINES:
            told = now
            tell(f"  {share:.0%}")

    return advance
