"""Answers questions about one quantity: estimates, series, maps, shifts and pages of history."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scheduler import Estimates, Grid, Map, Shift, Snapshot, map_of
from service import limits, work
from service.errors import TooLarge, refusal_for
from service.store import Store
from service.store.fold import Fold

Table = dict[str, NDArray[Any]]
"""Columns of equal length, by name."""

_PIECE_ROWS, _WIDE_PIECE_ROWS = 50_000, 250_000
"""A series is computed in pieces of this many rows. The larger size is for many locations."""
_PIECE_STEPS = 16
"""A piece should cover this many time steps, as nearby times share most of the model's work."""
_PIECE_READINGS = 20_000
"""A piece's time span holds about this many stored readings at most, since each costs CPU time."""


class Subject(NamedTuple):
    """What a query selects. The defaults are every location and the first quantity."""

    network: str
    locations: tuple[str, ...] = ()
    quantity: str | None = None
    above: float | None = None
    below: float | None = None


class SeriesRow(NamedTuple):
    """Identifies a row of a series by the index of its time and the index of its location."""

    step: int
    column: int


async def snapshot(store: Store, subject: Subject) -> Snapshot:
    """Take a snapshot of the selected data, without statuses. Later writes do not change it."""
    return await store.look(subject.network, lambda fold: _snapshot_of(fold, subject, store.now()))


async def estimates(
    store: Store, subject: Subject, at: float | None, within: float | None = None
) -> Estimates:
    """Estimate what the locations would read at a time. None means now.

    `within` is how far ahead to look for a crossing. It defaults to `warn_within_seconds`.
    """
    taken = await learned_snapshot(store, subject, at)
    when = store.now() if at is None else at
    return await estimates_of(store, subject.network, taken, when, at is None, within)


async def learned_snapshot(store: Store, subject: Subject, at: float | None) -> Snapshot:
    """Take a snapshot with the statuses at a time, or now, and train its field model."""

    def view(fold: Fold) -> Snapshot:
        now = store.now()
        return _snapshot_of(fold, subject, now, fold.network.present(now) if at is None else at)

    taken = await store.look(subject.network, view)
    await store.learn(subject.network, taken)
    return taken


async def estimates_of(
    store: Store, network: str, taken: Snapshot, at: float, live: bool, within: float | None = None
) -> Estimates:
    """Compute estimates from a snapshot. Call `Store.learn` on the snapshot first."""
    # A location's estimate uses the other locations too, so the cost depends on their number.
    items: float = work.ITEMS_PER_ESTIMATE * len(taken.model.evidence.ids)
    if _looks_ahead(taken, within):
        items = math.inf  # looking ahead may need an earlier model, so it never runs on the loop
        if not live:
            await _learn_as_of(store, network, taken, at)
    with _as_refusals():
        return await store.ask(network, items, taken.estimates, at, live, within)


async def estimates_on_map(
    store: Store, subject: Subject, at: float | None, cells: int, within: float | None
) -> Map:
    """Like `estimates`, for a grid of at most `cells` points over the network."""
    network, taken = subject.network, await snapshot(store, subject)
    await store.learn(network, taken)
    if at is not None and _looks_ahead(taken, within):
        await _learn_as_of(store, network, taken, at)
    with _as_refusals():
        when = store.now() if at is None else at
        return await store.ask(network, math.inf, map_of, taken, when, cells, within)


async def shifts(store: Store, subject: Subject) -> list[Shift]:
    """The shifts in the subject's quantity or, if it names none, in every quantity."""

    def view(fold: Fold) -> list[Snapshot]:
        names = [subject.quantity] if subject.quantity else list(fold.network.settings.quantities)
        return [_snapshot_of(fold, subject._replace(quantity=it), store.now()) for it in names]

    snapshots = await store.look(subject.network, view)
    return [it for each in snapshots for it in await store.shifts.search(subject.network, each)]


async def grid(
    store: Store, subject: Subject, since: float | None, until: float, every: float | None
) -> Grid:
    """Choose the times of a series. Invalid requests are refused here, before streaming starts."""
    taken = await snapshot(store, subject)
    with _as_refusals():
        found = Grid.of(taken, since, until, every)
    if found.count * len(taken.locations) > limits.SERIES_CELLS:
        raise TooLarge(
            f"a series has at most {limits.SERIES_CELLS:,} rows; "
            "ask for fewer locations, a shorter span or a larger 'every'"
        )
    await store.learn(subject.network, taken)
    return found


def rows_per_piece(width: int) -> int:
    """The most rows to compute at once, for a series of `width` locations."""
    return max(_PIECE_ROWS, min(_PIECE_STEPS * width, _WIDE_PIECE_ROWS))


def series_pieces(grid: Grid, start: SeriesRow, end: SeriesRow) -> Iterator[Table]:
    """The rows from `start` up to `end`, in pieces that each take little time and memory.

    The boundaries between pieces depend only on the readings, so all replicas give equal figures.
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
    """Where a page of at most `most` rows ends. If possible, one time's rows stay together."""
    width = len(grid.snapshot.locations)
    if start.column + most < width:
        end = SeriesRow(start.step, start.column + most)
    else:
        end = SeriesRow(start.step + (1 if start.column else most // width), 0)
    return min(end, SeriesRow(grid.count, 0))


def history_page(tables: Iterator[Table], most: int) -> tuple[Table, tuple[float, int] | None]:
    """Take the first `most` readings. If more follow, also return the cursor for the next page.

    The cursor is the time and the location id of the page's last reading.
    """
    parts: list[Table] = []
    size = 0
    while size <= most and (part := next(tables, None)):
        parts.append(part)
        size += len(part["time"])
    page = {
        name: np.concatenate([part[name] for part in parts] or [np.empty(0)])[:most]
        for name in ("time", "location", "value", "id")
    }
    return page, (page["time"].item(-1), page["id"].item(-1)) if size > most else None


def _looks_ahead(taken: Snapshot, within: float | None) -> bool:
    return within is not None or taken.warn is not None


async def _learn_as_of(store: Store, network: str, taken: Snapshot, at: float) -> None:
    """Train the model of the readings up to `at`, from which a chance of a crossing is judged."""
    training = await store.ask(network, math.inf, taken.training_at, at)
    await store.models.learn_unshared(network, training)


@contextmanager
def _as_refusals() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise refusal_for(error) from None


def _snapshot_of(
    fold: Fold, subject: Subject, now: float, status_at: float | None = None
) -> Snapshot:
    return fold.network.snapshot(
        status_at, subject.locations or None, subject.quantity, subject.above, subject.below, now
    )
