"""Use cases that ask about a quantity's values. Each gives tables: columns by name."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scheduler import Estimates, Grid, Snapshot
from service import limits, work
from service.errors import TooLarge, refusal_for
from service.store import Store
from service.store.fold import Fold

Table = dict[str, NDArray[Any]]

_PIECE_CELLS, _WIDE_PIECE_CELLS = 50_000, 250_000
_PIECE_STEPS = 16
"""Neighbouring times share most of the model's work, so a wide series gets larger pieces."""
_PIECE_READINGS = 20_000
"""The model works through the readings that a piece passes over, however few cells it has."""


class Subject(NamedTuple):
    """What is asked about. With no locations named it is all, and the first quantity by default."""

    network: str
    locations: tuple[str, ...] = ()
    quantity: str | None = None
    above: float | None = None
    below: float | None = None


class SeriesRow(NamedTuple):
    """A row of a series: the number of its time, and of its location at that time."""

    step: int
    column: int


async def snapshot(store: Store, subject: Subject, at: float | None = None) -> Snapshot:
    """The subject as of now, with statuses as of `at`. Later changes do not reach it."""

    def view(fold: Fold) -> Snapshot:
        when = fold.network.present(store.now()) if at is None else at
        return fold.network.snapshot(
            when, subject.locations or None, subject.quantity, subject.above, subject.below
        )

    return await store.look(subject.network, view)


async def estimates(store: Store, subject: Subject, at: float | None) -> Estimates:
    """What the locations would read at a time, or now."""
    taken = await snapshot(store, subject, at)
    await store.learn(subject.network, taken)
    when = store.now() if at is None else at
    return await estimates_of(store, subject.network, taken, when, live=at is None)


async def estimates_of(
    store: Store, network: str, taken: Snapshot, at: float, live: bool
) -> Estimates:
    """Of a snapshot that the store has learned."""
    # One location's estimate rests on the others, so the whole network's size counts.
    items = work.ITEMS_PER_ESTIMATE * len(taken.model.evidence.ids)
    return await store.ask(network, items, taken.estimates, at, live)


async def grid(
    store: Store, subject: Subject, since: float | None, until: float, every: float | None
) -> Grid:
    """The times of a series. What cannot be answered is refused before any of it is."""
    taken = await snapshot(store, subject)
    try:
        found = Grid.of(taken, since, until, every)
    except ValueError as error:
        raise refusal_for(error) from None
    if found.count * len(taken.locations) > limits.SERIES_CELLS:
        raise TooLarge(
            f"a series has at most {limits.SERIES_CELLS:,} rows; "
            "ask for fewer locations, a shorter span or a larger every"
        )
    await store.learn(subject.network, taken)
    return found


def rows_per_piece(width: int) -> int:
    """The most cells that a series of this many locations works out at a time."""
    return max(_PIECE_CELLS, min(_PIECE_STEPS * width, _WIDE_PIECE_CELLS))


def series_pieces(grid: Grid, start: SeriesRow, end: SeriesRow) -> Iterator[Table]:
    """The rows from `start` up to `end`, in pieces that each take little time and memory.

    The cuts depend on the record alone, so every replica makes the same ones.
    """
    width = len(grid.snapshot.locations)
    readings = max(_PIECE_READINGS, 4 * len(grid.snapshot.model.evidence.ids))
    step, column = start
    while (step, column) < end:
        if column or step == end.step:
            steps, columns = 1, slice(column, end.column if step == end.step else None)
        else:
            most = min(max(rows_per_piece(width) // width, 1), end.step - step)
            steps, columns = min(most, grid.steps_across(step, readings)), slice(None)
        yield grid.series(step, step + steps, columns).columns()
        step, column = step + steps, 0


def page_end(grid: Grid, start: SeriesRow, most: int) -> SeriesRow:
    """Where a page of at most so many rows ends. It holds whole times where it can."""
    width = len(grid.snapshot.locations)
    if start.column + most < width:
        end = SeriesRow(start.step, start.column + most)
    else:
        end = SeriesRow(start.step + (1 if start.column else most // width), 0)
    return min(end, SeriesRow(grid.count, 0))


def history_page(tables: Iterator[Table], most: int) -> tuple[Table, tuple[float, int] | None]:
    """The first `most` readings and, if there are more, the time and id of the last of them."""
    parts: list[Table] = []
    size = 0
    while size <= most and (part := next(tables, None)):
        parts.append(part)
        size += len(part["time"])
    page = {
        name: np.concatenate([part[name] for part in parts] or [np.empty(0)])[:most]
        for name in ("time", "location", "value", "id")
    }
    ids = page.pop("id")
    return page, (page["time"].item(-1), ids.item(-1)) if size > most else None
