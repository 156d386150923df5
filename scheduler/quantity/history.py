"""A quantity's growing record. New readings are buffered, and merged into it in batches."""

import math
from array import array
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scheduler.readings import Readings
from scheduler.record import Record

LEAST_MERGED = 20_000
"""A merge may copy the whole record. So new readings wait in the buffer until there are more than
this many and more than an eighth of the record, unless a query needs them sooner."""
MOST_SUPERSEDED = 10_000
"""`History.superseded` keeps at most this many readings, the newest."""


class History:
    """Collects readings into a `Record`, which is the same however the merges were timed."""

    def __init__(self, record: Record | None = None, superseded: Record | None = None) -> None:
        self._record = Record() if record is None else record
        self.superseded = Record() if superseded is None else superseded
        """The originals of readings that were since corrected or moved to another time. They are
        kept so that a device that sends one again is seen to be sending a duplicate."""
        self._waiting = array("d")
        """The readings that wait to be merged, flattened: id, time, value, id, time, value and so
        on."""
        self._waiting_since = math.inf
        """The time of the oldest reading that waits, apart from the late ones."""
        self._waiting_late: dict[tuple[int, float], float] = {}
        """The value of each late reading that waits, by its id and time."""

    @property
    def unmerged(self) -> int:
        """How many readings the next call of `record` has to merge."""
        return len(self._waiting) // 3

    def __len__(self) -> int:
        """An upper bound on the number of kept readings, since those that wait may be resends."""
        return len(self._record) + self.unmerged

    def add(self, new: list[float]) -> None:
        """Adds readings, oldest first, from a flat list: id, time, value, id, time and so on."""
        if new and new[1] < self._waiting_since:
            self._waiting_since = new[1]
        self._waiting.fromlist(new)
        if len(self._waiting) > 3 * LEAST_MERGED and 8 * self.unmerged > len(self._record):
            self.record()

    def add_late(self, late: Readings) -> NDArray[np.bool_]:
        """Adds readings that are older than their location's newest, without replacing any.

        Returns a mask that is False where a different value is already kept for that location and
        time.
        """
        if late.time.max() >= self._waiting_since:  # a reading that waits may have the same time
            self.record()
        kept = self._record.values_at(late)
        free = np.isnan(kept)
        new = late[free]
        keys = zip(new.id.tolist(), new.time.tolist(), strict=True)
        kept[free] = list(map(self._waiting_late.setdefault, keys, new.value.tolist()))
        self._waiting.fromlist(np.column_stack([new.id, new.time, new.value]).ravel().tolist())
        if self.unmerged > LEAST_MERGED:
            self.record()
        return np.asarray(kept == late.value)

    def record(self) -> Record:
        """Merges any readings that wait, and returns the whole record."""
        if self._waiting:
            waiting = Readings.of(*np.frombuffer(self._waiting).reshape(-1, 3).T.copy())
            self._record, self._waiting = self._record.merged(waiting), array("d")
            self._waiting_since, self._waiting_late = math.inf, {}
        return self._record

    def replace(self, readings: Readings) -> None:
        """Adds readings, in place of any of the same location and time."""
        old = Readings.of(readings.id, readings.time, self.record().values_at(readings))
        self._supersede(old[~np.isnan(old.value) & (old.value != readings.value)])
        self._record = self._record.merged(readings, replace=True)

    def move(self, readings: Readings, times: NDArray[np.float64]) -> None:
        """Moves `readings`, which must be the last ones of a single location, to new `times`."""
        self.remove(readings.id.item(0), since=readings.time.item(0))
        self._record = self._record.merged(replace(readings, time=times))
        self._supersede(readings)

    def remove(self, location_id: int, since: float = -math.inf, until: float = math.inf) -> int:
        """Removes a location's readings. Returns how many there were."""
        before = self.record()
        self._record, self.superseded = (
            each.without(lambda kept: kept.id == location_id, since, until)
            for each in (before, self.superseded)
        )
        return len(before) - len(self._record)

    def drop_until(self, time: float, counted: bool) -> None:
        """Drops the readings up to `time`. If `counted`, they are added to `Record.dropped`."""
        before = self.record()
        after = before.without(lambda kept: kept.time <= time, until=time)
        dropped = len(before) - len(after) if counted else 0
        self._record = Record(after.blocks, before.dropped + dropped)
        self.superseded = self.superseded.without(lambda kept: kept.time <= time, until=time)

    def _supersede(self, readings: Readings) -> None:
        if len(readings):
            self.superseded = Record().merged(self.superseded.merged(readings)[-MOST_SUPERSEDED:])
