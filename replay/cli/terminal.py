"""Results on standard output; everything else on standard error."""

import sys
import time
from collections.abc import Iterator, Sequence

import msgspec
from rich import box
from rich.console import Console
from rich.markup import escape
from rich.progress import track
from rich.table import Table

from replay.wording import Grid, printable

SECONDS_BETWEEN_LINES = 15

# Users' text is never markup.
stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


def tell(text: str, style: str | None = None) -> None:
    stderr.print(printable(text), style=style, soft_wrap=True)


def show(text: str = "", style: str | None = None, wrap: bool = True) -> None:
    stdout.print(printable(text), style=style, soft_wrap=not (wrap and stdout.is_terminal))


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


def progress(steps: Sequence[int], name: str) -> Iterator[int]:
    """A bar that vanishes when done, or plain lines where nobody is watching."""
    if stderr.is_terminal:
        yield from track(steps, escape(printable(name)), console=stderr, transient=True)
        return
    tell(f"Running {name}")
    told = time.monotonic()
    for done, step in enumerate(steps):
        if time.monotonic() - told > SECONDS_BETWEEN_LINES:
            told = time.monotonic()
            tell(f"  {done / len(steps):.0%}")
        yield step
