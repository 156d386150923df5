"""A series on evenly spaced times, which can be worked out a piece at a time."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from scheduler.estimating.results import Series
from scheduler.estimating.snapshot import Snapshot
from scheduler.polling.schedule import TICK

MOST_TIMES = 10**9


@dataclass(frozen=True, slots=True)
class Grid:
    """`count` evenly spaced times, numbered from 0. Step n is the time `since + n * every`."""

    snapshot: Snapshot
    since: float
    every: float
    count: int

    @classmethod
    def of(cls, snapshot: Snapshot, since: float | None, until: float, every: float | None) -> Self:
        """The grid from `since` to `until`, with `every` seconds between its times.

        `since` defaults to the start of the kept history, and `every` to the snapshot's step.
        """
        if since is None:
            since = until if math.isnan(snapshot.series_since) else snapshot.series_since
        every = snapshot.step_seconds if every is None else every
        if until < since:
            raise ValueError("until must not be before since")
        if not (0 < every < math.inf and (until - since) / every < MOST_TIMES):
            raise ValueError(f"every must be above 0, and give at most {MOST_TIMES:,} times")
        steps = round((until - since) / every)
        count = steps + (since + steps * every <= until + min(TICK, every / 4))
        return cls(snapshot, since, every, count)

    def series(self, first: int, stop: int, columns: slice = slice(None)) -> Series:
        """The series for the steps `range(first, stop)`, at the locations in the slice `columns`.

        Figures for times before the kept history are NaN.
        """
        times = self.since + self.every * np.arange(first, stop, dtype=float)
        early = int(times.searchsorted(self.snapshot.history_since))  # NaN sorts last
        return self.snapshot.series(times, columns, blank=early)

    def steps_across(self, first: int, readings: int) -> int:
        """How many steps, starting at `first`, span at most `readings` kept readings.

        The result is at least 1. Callers use it to limit the work in one piece of a series.
        """
        record, start = self.snapshot.model.evidence.record, self.since + first * self.every
        position = record.position(start) + readings
        if position >= len(record):
            return self.count - first
        seconds = record[position : position + 1].time.item() - start
        return int(min(seconds // self.every + 1, self.count - first))
