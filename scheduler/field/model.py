"""Estimates of every location at any time, from the parameters and the readings near that time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import Array, Rows
from scheduler.field.evidence import Evidence, Tracks, find
from scheduler.field.parameters import Parameters
from scheduler.field.patches import KEPT, patches_of
from scheduler.field.prediction import Prediction
from scheduler.field.window import Window
from scheduler.readings import Readings, Verdict, is_usable

FEWEST, EACH, MOST = 72, 3, 144
"""A window holds so many readings for each location, within these bounds."""
SEGMENT = 96
"""Past times share a window while they fall within this many readings, or two a location."""


Group = tuple[int, Rows | slice]


class Field:
    """One quantity, as far as `evidence` shows it."""

    def __init__(self, parameters: Parameters, evidence: Evidence) -> None:
        self.parameters, self.evidence = parameters, evidence
        self._patches = patches_of(parameters, evidence.ids, evidence.positions)
        self._end = len(evidence.record)
        self._segment = max(SEGMENT, 2 * len(evidence.ids))
        self._tracks: dict[int, Tracks] = {}
        self._newest: dict[int, Window | None] = {}

    def estimate(self, rows: Rows, at: float) -> Prediction:
        """The locations at one time: past, present or future."""
        return self._prediction(rows, at, self._moments(rows, np.array([at], float))[:, 0])

    def series(self, rows: Rows, times: Array) -> Prediction:
        """Arrays of `times`, which ascend, by locations."""
        return self._prediction(rows, times[:, None], self._moments(rows, times))

    def windows(self) -> Iterator[Window]:
        """The newest window of each patch that has readings."""
        numbers = range(len(self._patches.cores))
        return filter(None, (self._window(number, self._end) for number in numbers))

    def window_of(self, row: int) -> Window | None:
        """The newest window of this location's patch, if that has readings."""
        return self._window(self._patches.number.item(row), self._end)

    def _prediction(self, rows: Rows, times: Array | float, moments: Array) -> Prediction:
        parameters, evidence = self._patches.parameters, self.evidence
        return Prediction.of(parameters, evidence, rows, times, self._still, *moments)

    def _moments(self, rows: Rows, times: Array) -> Array:
        """The mean and spread of the warped reading, its floor, and any believed or suspect one."""
        evidence, record = self.evidence, self.evidence.record
        moments = np.full((5, len(times), len(rows)), np.nan)
        if not moments.size:
            return moments
        last_time, reading = evidence.last_time[rows], moments[3]
        np.copyto(reading, evidence.last_value[rows], where=times[:, None] == last_time)
        segments: list[Group] = [(self._end, slice(None))]
        if record.position(times.item(0), "right") < self._end:
            start = record.position(times[0])
            readings = record[start : record.position(times[-1], "right")]
            usable = evidence.usable(readings)
            _enter(usable.believed(), evidence.ids[rows], times, reading)
            if len(suspect := usable[usable.verdict == Verdict.SUSPECT]):
                _enter(suspect, evidence.ids[rows], times, moments[4])
            positions = start + readings.time.searchsorted(times, "right")
            middles = positions - (positions + record.dropped) % self._segment + self._segment // 2
            focuses = np.where(positions < self._end, np.minimum(middles, self._end - 1), self._end)
            segments = [(each, slice(at[0], at[-1] + 1)) for each, at in _groups(focuses)]
        patches: list[Group] = [(0, slice(None))]
        if len(self._patches.cores) > 1:
            patches = [*_groups(self._patches.number[rows])]
        for number, columns in patches:
            places = self._patches.place[rows[columns]]
            for focus, steps in segments:
                wanted = np.isnan(reading[steps, columns]).any()
                if wanted and (window := self._window(number, focus)):
                    mean, spread = window.predict(places, times[steps])
                    moments[0][steps, columns], moments[1][steps, columns] = mean, spread
                    moments[2][steps, columns] = window.floor
        np.copyto(moments[0], np.nan, where=np.isnan(last_time))
        return moments

    @cached_property
    def _still(self) -> bool:
        """Whether every location's last two readings were the same, as when all flows stop."""
        tracks = self._tracks_for(self._end)
        stops = tracks.edges[1:]
        last = stops[stops - tracks.edges[:-1] > 1] - 1
        return bool(len(last) > 1 and (tracks.value[last] == tracks.value[last - 1]).all())

    def _tracks_for(self, focus: int) -> Tracks:
        """The readings since well before a position in the record, and every location's last."""
        evidence = self.evidence
        length = 4 * FEWEST + 8 * len(evidence.ids)
        while length < min(4 * (self._end - focus), self._end):
            length *= 4
        if length not in self._tracks:
            start = max(self._end - length, 0)
            readings = evidence.record[start:]
            since = readings.time[0] if len(readings) else np.inf
            if len(older := (evidence.last_time < since).nonzero()[0]):
                older = older[evidence.last_time[older].argsort(kind="stable")]
                last = evidence.ids[older], evidence.last_time[older], evidence.last_value[older]
                readings = Readings.join([Readings.of(*last), readings])
            usable = is_usable(readings.value, evidence.bounds, evidence.missing_values)
            readings = replace(
                readings, verdict=np.where(usable, readings.verdict, Verdict.SUSPECT)
            )
            self._tracks[length] = Tracks(readings, evidence.ids, start - len(older))
        return self._tracks[length]

    def _window(self, number: int, focus: int) -> Window | None:
        """A patch's readings nearest a position in the record, with some of each location."""
        newest = focus == self._end
        if newest and number in self._newest:
            return self._newest[number]
        tracks, patch = self._tracks_for(focus), self._patches[number]
        members, segment = patch.members[:, None], 0 if newest else self._segment
        size = min(max(FEWEST, EACH * len(members)), MOST)
        size += segment * len(members) // len(self.evidence.ids)
        depth = max(FEWEST // EACH, size // len(members))
        offsets = np.arange(-depth, 0 if newest else depth)
        first, stop = tracks.edges[members], tracks.edges[1:][members]
        index = (stop if newest else tracks.search(members, focus)) + offsets
        places, slots = ((first <= index) & (index < stop)).nonzero()
        window = None
        if len(places):
            index = index[places, slots]
            position = tracks.position[index]
            distance = np.abs(position - (focus - 0.5))
            # A reading counts for less, the more of its location's own are nearer.
            nearer = np.maximum(offsets, -1 - offsets)[slots]
            kept = (np.maximum(distance - segment / 2, 0) * nearer).argsort(kind="stable")[:size]
            kept = kept[position[kept].argsort()]
            index = index[kept]
            times, values = tracks.time[index], tracks.value[index]
            window = Window(patch, places[kept], times, values, distance[kept], newest)
        if newest and number < KEPT:
            self._newest[number] = window
        return window


def _enter(readings: Readings, ids: NDArray[np.uint32], times: Array, table: Array) -> None:
    """Writes the readings that were taken at these times into a table of times by `ids`."""
    steps = times.searchsorted(readings.time)
    distinct, column = np.unique(ids, return_inverse=True)
    places, asked = find(distinct, readings.id)
    asked &= times[steps] == readings.time
    taken = np.full((len(times), len(distinct)), np.nan)
    taken[steps[asked], places[asked]] = readings.value[asked]
    np.fmax(table, taken[:, column], out=table)


def _groups(keys: Rows) -> list[tuple[int, Rows]]:
    """Each distinct key, with the places where it stands."""
    order = keys.argsort(kind="stable")
    parts = np.split(order, np.diff(keys[order]).nonzero()[0] + 1)
    return [(keys.item(part[0]), part) for part in parts]
