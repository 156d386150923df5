"""A quantity's record as it grows. New readings wait, and are merged many at a time."""

import math
from array import array
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scheduler.quantity.screening import Finding
from scheduler.readings import Readings
from scheduler.record import Record

LEAST_MERGED = 20_000
"""Readings wait until they are this many, and an eighth of the record: a merge may copy it all."""
MOST_SUPERSEDED = 10_000


class History:
    """What `record` gives does not depend on when it was last called.

    A finding's `row` holds the location's id here.
    """

    def __init__(self, record: Record | None = None, superseded: Record | None = None) -> None:
        self._record = Record() if record is None else record
        self.superseded = Record() if superseded is None else superseded
        """The latest readings that were replaced or moved, as sent. They identify a resend."""
        self._waiting = array("d")
        self._waiting_since = math.inf
        """The time of the oldest reading that waits, apart from the late ones."""
        self._waiting_late: dict[tuple[int, float], float] = {}
        self._findings: list[Finding] = []

    @property
    def unmerged(self) -> int:
        """How many readings the next call of `record` has to merge."""
        return len(self._waiting) // 4

    def __len__(self) -> int:
        """At most this many readings are kept: those still waiting may be resends."""
        return len(self._record) + self.unmerged

    def add(self, new: list[float], findings: list[Finding]) -> None:
        """Adds readings, oldest first, each as id, time, value and verdict.

        Findings may name older ones.
        """
        if new and new[1] < self._waiting_since:
            self._waiting_since = new[1]
        self._waiting.fromlist(new)
        self._findings += findings
        if len(self._waiting) > 4 * LEAST_MERGED and 8 * self.unmerged > len(self._record):
            self.record()

    def add_late(self, late: Readings, findings: list[Finding]) -> NDArray[np.bool_]:
        """Adds those for whose time nothing is kept. Returns which are now kept, with their value.

        The findings are about these readings alone.
        """
        # Earlier findings must not reach these, and a reading that waits may have the same time.
        if self._findings or late.time.max() >= self._waiting_since:
            self.record()
        late, kept = _judged(late, findings), self._record.values_at(late)
        free = np.isnan(kept)
        new = late[free]
        keys = zip(new.id.tolist(), new.time.tolist(), strict=True)
        kept[free] = list(map(self._waiting_late.setdefault, keys, new.value.tolist()))
        self._waiting.fromlist(
            np.column_stack([new.id, new.time, new.value, new.verdict]).ravel().tolist()
        )
        if self.unmerged > LEAST_MERGED:
            self.record()
        return np.asarray(kept == late.value)

    def record(self) -> Record:
        """All that is kept."""
        if self._waiting:
            waiting = Readings.of(*np.frombuffer(self._waiting).reshape(-1, 4).T.copy())
            self._record, self._waiting = self._record.merged(waiting), array("d")
            self._waiting_since, self._waiting_late = math.inf, {}
        if findings := self._findings:
            ids, since, until, _ = zip(*findings, strict=True)
            before = self._record.between(min(since), max(until))
            before = before[np.isin(before.id, ids)]
            after = _judged(before, findings)
            self._record = self._record.merged(after[after.verdict != before.verdict], replace=True)
            self._findings = []
        return self._record

    def replace(self, readings: Readings) -> None:
        """Adds readings, in place of any of the same location and time."""
        old = Readings.of(readings.id, readings.time, self.record().values_at(readings))
        self._supersede(old[~np.isnan(old.value) & (old.value != readings.value)])
        self._record = self._record.merged(readings, replace=True)

    def move(self, readings: Readings, times: NDArray[np.float64]) -> None:
        """Gives new times to a location's last readings."""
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
        """Drops the oldest readings. Those that are `counted` move the field model's span on."""
        before = self.record()
        after = before.without(lambda kept: kept.time <= time, until=time)
        dropped = len(before) - len(after) if counted else 0
        self._record = Record(after.blocks, before.dropped + dropped)
        self.superseded = self.superseded.without(lambda kept: kept.time <= time, until=time)

    def _supersede(self, readings: Readings) -> None:
        if len(readings):
            self.superseded = Record().merged(self.superseded.merged(readings)[-MOST_SUPERSEDED:])


def _judged(readings: Readings, findings: list[Finding]) -> Readings:
    if not findings:
        return readings
    keys = _sort_keys(readings.id, readings.time)
    order = keys.argsort()
    ids, since, until, verdicts = zip(*findings, strict=True)
    starts = keys[order].searchsorted(_sort_keys(ids, since), "left")
    stops = keys[order].searchsorted(_sort_keys(ids, until), "right")
    judged = readings.verdict.copy()
    for start, stop, verdict in zip(starts.tolist(), stops.tolist(), verdicts, strict=True):
        judged[order[start:stop]] = verdict
    return Readings(readings.id, readings.time, readings.value, judged)


def _sort_keys(ids: ArrayLike, times: ArrayLike) -> NDArray[np.complex128]:
    """They sort by location, and then by time."""
    keys = np.array(ids, np.complex128)
    keys.imag = times
    return keys
