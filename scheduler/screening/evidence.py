"""One quantity's record at one moment, screened a stretch at a time.

A stretch is a run of consecutive readings, plus a few of each location's readings from beyond its
ends. A question about any time needs only the stretch around that time, however long the record is.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import Array, Mask, Rows
from scheduler.readings import NO_READINGS, VOUCHED, Readings
from scheduler.record import Block, Record
from scheduler.screening import faults, kinds
from scheduler.screening.bursts import without_bursts
from scheduler.screening.excuses import Excuses
from scheduler.screening.faults import Verdict
from scheduler.screening.kinds import Kind
from scheduler.screening.tracks import Tracks, find

PAST_STRETCH = 8192
"""A stretch of the past has this many readings, or `faults.SAMPLE` per location if that is more."""
NEWEST_STRIDE = 64
"""The start of the newest stretch advances in strides of this many readings, or of two per location
if that is more. The readings before it can thus be cached between strides."""
LARGE_NETWORK = 64
"""With more locations than this, a stretch takes half as many readings from beyond its ends."""
LONGEST_RUN = 128
"""How far back a run of one value is followed, to see whether its sensor is stuck."""


class Stretch:
    """Some readings in time order, and the verdict on each.

    Attributes
    ----------
    times, values
        The readings' times and values, in time order.
    tracks, verdicts
        The same readings grouped by location, and the verdict on each in that order.
    believed
        What the field model goes by: the tracks without the suspect and the stuck readings, and
        with only the last reading of a burst.
    """

    def __init__(
        self,
        readings: Readings,
        ids: NDArray[np.uint32],
        kind: Kind,
        usual: Array | None = None,
        excuses: Excuses | None = None,
    ) -> None:
        self.times, self.values = readings.time, readings.value
        self.tracks = tracks = Tracks.of(readings, ids)
        self.verdicts = faults.judge(tracks, kind, usual)
        if np.count_nonzero(self.verdicts):
            self.verdicts[readings.standing[tracks.rank] == VOUCHED] = Verdict.BELIEVED
            if excuses is not None:
                self.verdicts[excuses.excused(tracks, self.verdicts, kind)] = Verdict.BELIEVED
            tracks = tracks[self.verdicts == Verdict.BELIEVED.value]
        self.believed = without_bursts(tracks)

    def latest(self, rows: Rows, times: Array) -> tuple[Rows, Mask]:
        """The index in `tracks` of each row's last reading up to each time, and whether it has one.

        Both results broadcast to (time, row). `times` must be ascending.
        """
        edges = self.tracks.edges
        if len(times) and len(self.times) and times[0] >= self.times[-1]:
            index = edges[1:][rows][None] - 1
        else:
            index = self.tracks.search(rows[:, None], self.times.searchsorted(times, "right")).T - 1
        return index, index >= edges[rows]


@dataclass(frozen=True, slots=True)
class _LeadIn:
    """A cache of each location's last readings before the newest stretch, and its usual change.

    It is valid while `key` is unchanged, which is usually for many steps.
    """

    key: object
    readings: Readings
    usual_changes: Array | None


class Evidence:
    """A snapshot of one quantity's readings. Any thread may query it while the network changes.

    Parameters
    ----------
    ids
        The locations' ids, ascending. A location's row is its index in this array.
    bounds, missing_values
        A kept reading outside the bounds, or equal to one of these values, does not count.
    last_dropped
        The last reading of each location whose readings have all been dropped from a full history.
    virtual
        Marks the locations that are never polled and have no reading. They do not count toward the
        network's size, so adding them changes nothing for the others.
    """

    def __init__(
        self,
        ids: NDArray[np.uint32],
        record: Record,
        bounds: tuple[float, float] = (-math.inf, math.inf),
        missing_values: tuple[float, ...] = (),
        last_dropped: Readings = NO_READINGS,
        virtual: Mask | None = None,
    ) -> None:
        self.virtual = np.zeros(len(ids), np.bool_) if virtual is None else virtual
        self.size = len(ids) - int(np.count_nonzero(self.virtual))
        self.ids, self.record, self.last_dropped = ids, record, last_dropped
        self.bounds, self.missing_values = bounds, missing_values
        self.kind: Kind = "level"
        stride = max(NEWEST_STRIDE, 2 * self.size)
        self._newest_start = max(len(record) // stride - 1, 0) * stride
        self._newest: Stretch | None = None
        self._last_past: tuple[int, Stretch] | None = None
        self._lead_in: _LeadIn | None = None
        self._excuses: Excuses | None = None

    def screen_as(self, kind: Kind, earlier: "Evidence | None" = None) -> None:
        """Sets the kind of quantity. Call it before other threads can see this evidence.

        It takes over the cached readings of `earlier`, and uses them if they are still valid.
        """
        self.kind, self._newest, self._last_past = kind, None, None
        self._lead_in = earlier._lead_in if earlier else None

    def excuse(self, excuses: Excuses) -> None:
        """Sets what is known of the locations. Call it before other threads use this evidence."""
        self._excuses, self._newest, self._last_past = excuses, None, None

    def usable(self, readings: Readings) -> Readings:
        """The readings that are within the bounds and are not codes for a missing value."""
        return readings.usable(self.bounds, self.missing_values)

    def newest(self) -> Stretch:
        """The end of the record, with some readings of every location that has any."""
        if self._newest is None:
            start, lead_in = self._newest_start, self._lead_in
            rules = self.bounds, self.missing_values, self.kind
            key = self.record.lineage, start, len(self.ids), rules
            if lead_in is None or lead_in.key != key:
                lead_in = self._lead_in = self._lead_in_to(start, key)
            parts = [self.last_dropped, lead_in.readings, self.usable(self.record[start:])]
            self._newest = self._screened(parts, lead_in.usual_changes)
        return self._newest

    def is_newest(self, stretch: Stretch) -> bool:
        """Whether no reading comes after this stretch."""
        return stretch is self._newest

    def stretches(self, times: Array) -> Iterator[tuple[Stretch, slice]]:
        """Yields each stretch in which some of the ascending `times` fall, with their slice."""
        record, done = self.record, 0
        length = max(PAST_STRETCH, faults.SAMPLE * self.size)
        while done < len(times):
            position = record.position(times.item(done), "right")
            if position >= self._newest_start:
                yield self.newest(), slice(done, None)
                return
            start = position - position % length
            stop = min(start + length, self._newest_start)
            until = int(times.searchsorted(record[stop - 1 : stop].time[0]))
            yield self._past(start, stop), slice(done, until)
            done = until

    def newest_verdicts(self) -> NDArray[np.uint8]:
        """The verdict on each location's newest reading."""
        stretch = self.newest()
        if stretch.believed is stretch.tracks:
            return np.zeros(len(self.ids), np.uint8)
        edges = stretch.tracks.edges
        return np.asarray(stretch.verdicts[edges[1:] - 1] * (edges[1:] > edges[:-1]))

    def believes(self, readings: Readings) -> Mask:
        """Whether each of these kept readings, which are in time order, is believed."""
        believed, rows = np.zeros(len(readings), np.bool_), find(self.ids, readings.id)[0]
        for stretch, share in self.stretches(readings.time):
            if len(tracks := stretch.tracks):
                times = readings.time[share]
                index = tracks.search(rows[share], stretch.times.searchsorted(times, "right")) - 1
                found = (tracks.row[index] == rows[share]) & (tracks.time[index] == times)
                believed[share] = found & (stretch.verdicts[index] == Verdict.BELIEVED.value)
        return believed

    def contradicts_kind(self) -> bool:
        """Whether the newest readings cannot be of the kind that they are screened as."""
        if self.kind == "level":
            return False
        return kinds.contradicts(self.kind, self.newest().tracks, self.newest().believed)

    def sample(self, most: int) -> Readings:
        """About `most` readings, in runs from across the record, including its two ends."""
        record, length = self.record, max(1024, 8 * self.size)
        runs = max(most // length, 4)
        if (spare := len(record) - runs * length) <= 0:
            return self.usable(record[:])
        # `skipped` is how many readings are left out before each run, in all.
        skipped = [0, *np.sort(np.random.default_rng(0).integers(spare, size=runs - 2)), spare]
        starts = (np.arange(runs) * length + skipped).tolist()
        return self.usable(Readings.join([record[start : start + length] for start in starts]))

    def last_before(self, position: int, depths: Rows) -> Readings:
        """Each location's last `depths` readings before a position in the record."""
        return self._nearest([*self.record.spanning(0, position)][::-1], depths, -1)

    def _screened(self, parts: list[Readings], usual: Array | None = None) -> Stretch:
        return Stretch(Readings.join(parts), self.ids, self.kind, usual, self._excuses)

    def _past(self, start: int, stop: int) -> Stretch:
        """A stretch of the past. The last one is cached, since a long series is asked in pieces."""
        kept = self._last_past
        if kept is None or kept[0] != start:
            record = self.record
            after = self._nearest(record.spanning(stop, len(record)), self._depths(), 1)
            parts = [self.last_dropped, self._before(start), self.usable(record[start:stop]), after]
            kept = self._last_past = start, self._screened(parts)
        return kept[1]

    def _lead_in_to(self, start: int, key: object) -> _LeadIn:
        readings = self._before(start)
        tracks = Tracks.of(readings, self.ids)
        sizes = np.abs(faults.changes_of(tracks, self.kind))
        # With every location's usual change known in advance, `judge` can skip most of its work.
        known = np.bincount(tracks.row, sizes > 0, len(self.ids)) >= faults.SAMPLE // 3
        usual = faults.usual_changes(tracks, sizes) if (known | self.virtual).all() else None
        return _LeadIn(key, readings, usual)

    def _depths(self) -> Rows:
        """How many of each location's readings a stretch takes from beyond either end."""
        depth = faults.SAMPLE // (1 if self.size <= LARGE_NETWORK else 2)
        return np.where(self.virtual, 0, depth)

    def _before(self, position: int) -> Readings:
        """Each location's last few readings before a position in the record.

        If they all have the same non-zero value, the sensor may be stuck, so up to `LONGEST_RUN` of
        its readings are taken.
        """
        depths = self._depths()
        found = self.last_before(position, depths)
        tracks = Tracks.of(found, self.ids)
        repeats = (tracks.changes() == 0) & (tracks.value != 0)
        if (steady := np.bincount(tracks.row, repeats, len(depths)) == depths - 1).any():
            found = self.last_before(position, np.where(steady, LONGEST_RUN, depths))
        return found

    def _nearest(self, blocks: Iterable[Block], depths: Rows, direction: int) -> Readings:
        """Each location's first `depths` readings, going forward (1) or back (-1) in `blocks`."""
        lacking, parts = depths.copy(), []
        for block in blocks:
            rows = find(self.ids, block.readings.id)[0]
            if len(wanted := (lacking[rows] > 0).nonzero()[0]):
                parts.append(self.usable(block.readings[wanted[::direction]]))
                np.subtract.at(lacking, find(self.ids, parts[-1].id)[0], 1)
                if lacking.max() <= 0:
                    break
        found = Readings.join(parts)
        tracks = Tracks.of(found, self.ids)
        kept = tracks.rank[np.arange(len(tracks)) - tracks.edges[tracks.row] < depths[tracks.row]]
        return found[np.sort(kept)[::direction]]


def recognise(evidence: Evidence) -> Kind:
    """Infers the kind of quantity from its readings. If that is unclear, the answer is a level."""
    tracks = Tracks.of(evidence.sample(2 * PAST_STRETCH), evidence.ids)
    kind = kinds.looks_like(tracks)
    if kind == "level":
        return kind
    # In the sample's gaps a meter may have been reset and risen again, which looks like a fall. So
    # contradictions are looked for in the unbroken end of the record.
    end = evidence.usable(evidence.record[-max(2 * PAST_STRETCH, 32 * evidence.size) :])
    stretch = Stretch(end, evidence.ids, kind)
    return "level" if kinds.contradicts(kind, stretch.tracks, stretch.believed) else kind
