"""Finds the shifts of a whole network.

One faulty location makes its neighbours look shifted too, though less so. The most evident shift is
therefore accepted first, and taken out of the readings before those neighbours are judged.
"""

import heapq
from typing import NamedTuple

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.field.ramps import Ramp, offset
from scheduler.field.shifts.diagnosis import LASTING_SHARE, Diagnosis, diagnose
from scheduler.field.shifts.neighbours import find_neighbours
from scheduler.field.shifts.panel import Comparison, Panel, Signals, run_means
from scheduler.screening import Kind, Tracks
from scheduler.screening.kinds import TURN, turn_to

LEAST_READINGS = 40
"""A location with fewer readings is neither examined nor used as a neighbour."""
PATIENCE, MOST_SUSPECTS = 64, 2000
"""Locations are examined in order of suspicion, until `PATIENCE` in a row show nothing."""
MOST_EXAMINATIONS = 4
"""A location is examined again when a neighbour's shift is taken out, up to this many times."""
CLOSE_PAIR = 0.6
"""Two locations this correlated, and related to no third, can only be compared with each other."""
FURTHEST_DRIFT = 0.5
"""A drift is taken to go on after the last reading, for this share of the record's span."""
COMPARISON_POINTS = 240


class Finding(NamedTuple):
    """One location's shift, in the readings' unit.

    Attributes
    ----------
    ramps
        They sum to the shift, and include any step at the time of servicing.
    unserviced
        Those that began after the last servicing, earliest first. It is empty if they cancel out.
    neighbours
        The rows of the locations with which it was compared, closest first.
    """

    ramps: list[Ramp]
    unserviced: list[Ramp]
    neighbours: Rows
    comparison: Comparison


def find_shifts(
    tracks: Tracks, positions: Array, kind: Kind, serviced_at: Array
) -> dict[int, Finding]:
    """The findings by row. `tracks` holds believed readings, and `serviced_at` is NaN if unset."""
    if np.count_nonzero(enough := np.diff(tracks.edges) >= LEAST_READINGS) < 3:
        return {}
    signals = Signals(tracks, kind)
    if len(rows := (enough & signals.varies).nonzero()[0]) < 3:
        return {}
    search = _Search(signals, rows, positions, serviced_at)
    search.run()
    findings = {row: search.finding(row, tracks) for row in sorted(search.found)}
    return {row: finding for row, finding in findings.items() if finding}


class _Search:
    """The state of one search. `found` has the accepted ramps by row, in the signals' unit."""

    def __init__(self, signals: Signals, rows: Rows, positions: Array, serviced_at: Array) -> None:
        self._signals, self._serviced_at = signals, serviced_at
        near = find_neighbours(signals.tracks, signals.comparable(), rows, positions)
        self._neighbours = dict(zip(rows.tolist(), near.rows, strict=True))
        # Two related neighbours can outvote a location. With none it is judged by its own record,
        # which takes twice the evidence. With just one, either of the pair may be at fault.
        second = near.correlations[:, 1] / near.by_chance
        credits = np.interp(second, [0.7, 1.7], [0.5, 1])
        self._credits = dict(zip(rows.tolist(), credits.tolist(), strict=True))
        lone = (near.correlations[:, 0] > max(CLOSE_PAIR, near.by_chance)) & (second < 1)
        order = (-near.suspicion).argsort(kind="stable")
        self._suspects: list[int] = rows[order[~lone[order]][:MOST_SUSPECTS]].tolist()
        self.found: dict[int, list[Ramp]] = {}
        self._diagnoses: dict[int, Diagnosis] = {}
        self._examinations = dict.fromkeys(self._suspects, 0)

    def run(self) -> None:
        """Examines the suspects, and accepts their ramps in order of evidence."""
        queue, blanks = [], 0
        dependants: dict[int, list[int]] = {}
        for row in self._suspects:
            diagnosis = self._examine(row)
            blanks = 0 if diagnosis.ramps or diagnosis.serviced else blanks + 1
            if blanks == PATIENCE:
                break
            # A neighbour's shift may be hiding one here, so near misses are kept in mind too.
            if diagnosis.evidence > 0.7 or diagnosis.serviced:
                heapq.heappush(queue, (-diagnosis.evidence, row))
                for neighbour in self._neighbours[row].tolist():
                    dependants.setdefault(neighbour, []).append(row)

        waiting, outdated = {row for _, row in queue}, set[int]()
        while queue:
            row = heapq.heappop(queue)[1]
            if row in outdated:
                outdated.remove(row)
                heapq.heappush(queue, (-self._examine(row).evidence, row))
                continue
            waiting.remove(row)
            if self._accept(row):
                for other in dependants.get(row, ()):
                    if other not in waiting and self._examinations[other] < MOST_EXAMINATIONS:
                        waiting.add(other)
                        heapq.heappush(queue, (0.0, other))
                    if other in waiting:
                        outdated.add(other)

    def _panel(self, row: int) -> Panel:
        return self._signals.panel(row, self._neighbours[row], self.found)

    def _examine(self, row: int) -> Diagnosis:
        """Diagnoses a location afresh, and converts the result to the signals' unit."""
        panel = self._panel(row)
        is_rate = self._signals.kind == "total"
        found = diagnose(panel, self._serviced_at.item(row), is_rate, self._credits[row])
        ramps, serviced = (
            [ramp._replace(size=ramp.size * panel.unit) for ramp in each]
            for each in (found.ramps, found.serviced)
        )
        self._examinations[row] += 1
        self._diagnoses[row] = Diagnosis(found.evidence, ramps, serviced, found.apart * panel.unit)
        return self._diagnoses[row]

    def _accept(self, row: int) -> bool:
        """Takes the location's latest diagnosis as true. Returns whether that changed much."""
        diagnosis, tracks = self._diagnoses[row], self._signals.tracks
        times = tracks.time[slice(*tracks.edges[row : row + 2])]
        before = offset(self.found.pop(row, []), times)
        if ramps := diagnosis.serviced + diagnosis.ramps:
            self.found[row] = ramps
        return bool(np.abs(offset(ramps, times) - before).max() > 0.1 * np.abs(before).max())

    def finding(self, row: int, readings: Tracks) -> Finding | None:
        """The location's shift in the readings' unit. It is None if the shift is over."""
        diagnosis, kind, serviced_at = (
            self._diagnoses[row],
            self._signals.kind,
            self._serviced_at[row],
        )
        track = slice(*readings.edges[row : row + 2])
        times, values, apart = readings.time[track], readings.value[track], diagnosis.apart
        recent = [ramp for ramp in diagnosis.ramps if not ramp.since <= serviced_at]
        recent = _lasting(recent, times)
        if not (recent or serviced_at > times[0]):
            return None

        last = times.item(-1)
        end = last + FURTHEST_DRIFT * (last - times.item(0))
        end = min(end, serviced_at) if serviced_at > last else end
        ramps, recent = (
            [_continued(ramp, kind, last, end) for ramp in each]
            for each in (self.found[row], recent)
        )
        if kind == "total":
            apart = np.append(0, (apart * np.diff(times)).cumsum())
        if kind == "angle":
            values = np.unwrap(values, period=TURN)
            recent = [
                ramp._replace(size=float(turn_to(0.0, np.array(ramp.size)))) for ramp in recent
            ]
        series = run_means(
            np.array([times, values, values - apart]), min(len(times), COMPARISON_POINTS)
        )
        if kind == "angle":
            series[1:] %= TURN
        return Finding(ramps, recent, self._neighbours[row], Comparison(*series))


def _lasting(ramps: list[Ramp], times: Array) -> list[Ramp]:
    """The ramps that began after the last time at which the earlier ones had cancelled out."""
    for count in range(len(ramps), 1, -1):
        sizes = np.abs(offset(ramps[:count], times))
        if sizes[-1] < LASTING_SHARE * sizes.max():
            return ramps[count:]
    return ramps


def _continued(ramp: Ramp, kind: Kind, last: float, end: float) -> Ramp:
    """The ramp, extended to `end` if it is still growing at `last`.

    A step in a total's rate is a drift of the total.
    """
    if kind == "total":
        return Ramp(ramp.since, end, ramp.size * (end - ramp.since))
    if ramp.since < ramp.until == last:
        return Ramp(ramp.since, end, ramp.size * (end - ramp.since) / (last - ramp.since))
    return ramp
