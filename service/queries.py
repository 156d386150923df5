"""Use cases that ask about a quantity's values. Each gives tables: columns by name."""

import math
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scheduler import Estimates, Series, Snapshot
from service import limits
from service.errors import TooLarge, refusal_for
from service.store import Store
from service.store.fold import Fold

Table = dict[str, NDArray[Any]]

SERIES_CELLS_AT_A_TIME = 50_000


class Subject(NamedTuple):
    """What is asked about. With no locations named it is all, and the first quantity by default."""

    network: str
    locations: tuple[str, ...] = ()
    quantity: str | None = None
    above: float | None = None
    below: float | None = None


class Grid(NamedTuple):
    """The times of a series. Without `since`, they start where the history does."""

    since: float | None
    until: float
    every: float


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
    question = partial(taken.estimates, store.now() if at is None else at, live=at is None)
    return await store.models.predict(len(taken.locations), question)


def estimates_table(found: Estimates) -> Table:
    """A row for each location."""
    names = "estimate", "sd", "low", "high", "age_seconds", "status"
    return {"location": np.array(found.locations, object)} | _columns(found, names)


class SeriesReader:
    """Works out a series a part at a time, so that its size does not matter to memory.

    A place in it is the number of a time, and of a location at that time.
    """

    def __init__(self, store: Store, taken: Snapshot, grid: Grid, step: int) -> None:
        self._store, self._snapshot, self._every = store, taken, grid.every
        oldest = grid.until if math.isnan(taken.history_since) else taken.history_since
        self.since = oldest if grid.since is None else grid.since
        try:
            self._times = taken.count_times(self.since, grid.until, grid.every, step)
        except ValueError as error:
            raise refusal_for(error) from None
        if self._times * len(taken.locations) > limits.SERIES_CELLS:
            raise TooLarge(
                f"a series has at most {limits.SERIES_CELLS:,} rows; "
                "ask for fewer locations, a shorter span or a larger every"
            )

    @classmethod
    async def open(cls, store: Store, subject: Subject, grid: Grid, step: int) -> "SeriesReader":
        """Refuses what cannot be answered from that step on, before any of it is."""
        taken = await snapshot(store, subject)
        reader = cls(store, taken, grid, step)
        await store.learn(subject.network, taken)
        return reader

    async def page(self, place: tuple[int, int], most: int) -> tuple[Table, tuple[int, int] | None]:
        """Up to `most` rows from `place` on, and where the rest begins if there is any."""
        (step, column), width = place, len(self._snapshot.locations)
        steps = 1 if column else max(most // width, 1)
        times = self.since + self._every * np.arange(step, min(step + steps, self._times))
        question = partial(self._snapshot.series, times, slice(column, column + most))
        found = await self._store.models.predict(len(times) * width, question)
        rest = (step, column + most) if column + most < width else (step + steps, 0)
        return _series_table(found), rest if rest[0] < self._times else None

    async def tables(self, place: tuple[int, int] | None) -> AsyncIterator[Table]:
        """All of it from `place` on."""
        while place is not None:
            table, place = await self.page(place, SERIES_CELLS_AT_A_TIME)
            yield table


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


def _series_table(found: Series) -> Table:
    names = np.array(found.locations, object)
    return {
        "time": found.times.repeat(len(names)),
        "location": np.tile(names, len(found.times)),
    } | _columns(found, ("estimate", "sd", "low", "high", "measured"))


def _columns(found: Estimates | Series, names: tuple[str, ...]) -> Table:
    columns = {name: getattr(found, name) for name in (*names, "chance_above", "chance_below")}
    return {name: column.ravel() for name, column in columns.items() if column is not None}
