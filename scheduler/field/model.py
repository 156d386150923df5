"""Estimates of every location at any time, from the parameters and the readings near that time."""

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.field.evidence import Evidence, Tracks
from scheduler.field.parameters import Parameters
from scheduler.field.prediction import Prediction, predicted
from scheduler.field.window import Window
from scheduler.readings import Readings

LEAST, EACH, MOST = 72, 3.0, 192
DEPTH = 24
RANK_POWER = 1.0


class Field:
    """One quantity, as far as `evidence` shows it."""

    def __init__(self, parameters: Parameters, evidence: Evidence) -> None:
        self.parameters, self.patches = parameters.arranged(evidence.ids)
        self.evidence = evidence
        self.size = size = len(evidence.ids)
        self.reach = 256 + 16 * size
        self.segment = max(24, size)
        self._newest: Tracks | None = None
        self._windows: dict[int, Window | None] = {}

    def estimate(self, rows: Rows, at: float) -> Prediction:
        """The locations at one time."""
        return self._predicted(*(each[0] for each in self._moments(rows, np.array([at], float))))

    def series(self, rows: Rows, times: Array) -> Prediction:
        """Arrays of times by locations."""
        return self._predicted(*self._moments(rows, times))

    def _predicted(self, mean: Array, spread: Array, reading: Array) -> Prediction:
        low, high = self.evidence.bounds
        return predicted(
            self.parameters.warp, mean, spread, reading, (max(low, self.parameters.floor), high)
        )

    def focus(self, at: float) -> int:
        """The position in the record around which the windows for a time are taken."""
        record = self.evidence.record
        position = record.position(at, "right")
        middle = position - (position + record.dropped) % self.segment + self.segment // 2
        return len(record) if middle + self.segment // 2 >= len(record) else max(middle, 0)

    def _moments(self, rows: Rows, times: Array) -> tuple[Array, Array, Array]:
        mean, spread, reading = np.full((3, len(times), len(rows)), np.nan)
        focuses = np.array([self.focus(at) for at in times.tolist()])
        for focus, steps in _groups(focuses):
            tracks = self.tracks(focus)
            for patch, columns in _groups(self.patches.patch[rows]):
                if window := self.window(tracks, patch, focus):
                    cells = steps[:, None], columns
                    mean[cells], spread[cells] = window.predict(
                        self.patches.place[rows[columns]], times[steps]
                    )
        for step, at in enumerate(times.tolist()):
            taken = self.evidence.record.between(at, at).believed()
            values = np.where(self.evidence.last_time == at, self.evidence.last_value, np.nan)
            values[self.evidence.ids.searchsorted(taken.id)] = taken.value
            reading[step] = values[rows]
        mean[:, np.isnan(self.evidence.last_time[rows])] = np.nan
        return mean, spread, reading

    def tracks(self, focus: int) -> Tracks:
        evidence, record = self.evidence, self.evidence.record
        if focus == len(record) and self._newest:
            return self._newest
        start = max(focus - self.reach, 0)
        readings = record[start : focus + self.reach]
        older = (evidence.last_time < (readings.time[0] if len(readings) else np.inf)).nonzero()[0]
        if len(older):
            older = older[evidence.last_time[older].argsort()]
            readings = Readings.join(
                [
                    Readings.of(
                        evidence.ids[older], evidence.last_time[older], evidence.last_value[older]
                    ),
                    readings,
                ]
            )
        tracks = Tracks.of(readings, evidence.ids, start - len(older))
        if focus == len(record):
            self._newest = tracks
        return tracks

    def window(self, tracks: Tracks, patch: int, focus: int) -> Window | None:
        newest = focus == len(self.evidence.record)
        if newest and patch in self._windows:
            return self._windows[patch]
        members = self.patches.members[patch]
        size = int(min(max(LEAST, EACH * len(members)), MOST) * (1 if newest else 1.33))
        depth = max(DEPTH, size // max(len(members), 1))
        offsets = np.arange(-depth, 0 if newest else depth)
        index = tracks.search(members, focus)[:, None] + offsets
        places, slots = (
            (tracks.edges[members, None] <= index) & (index < tracks.edges[members + 1, None])
        ).nonzero()
        index = index[places, slots]
        window = None
        if len(index):
            distance = np.abs(tracks.order[index] - (focus - 0.25))
            kept = (distance * (np.abs(offsets + 0.5) - 0.49)[slots] ** RANK_POWER).argsort()[:size]
            kept = kept[tracks.order[index[kept]].argsort()]
            index = index[kept]
            window = Window(
                self.parameters,
                members,
                self.patches.between(patch),
                places[kept],
                tracks.time[index],
                tracks.value[index],
                distance[kept],
            )
        if newest and patch < 200:
            self._windows[patch] = window
        return window


def _groups(keys: Rows) -> list[tuple[int, Rows]]:
    """Each distinct key, with the places where it stands."""
    if not len(keys):
        return []
    order = keys.argsort(kind="stable")
    if keys[order[0]] == keys[order[-1]]:
        return [(keys.item(0), order)]
    return [
        (keys.item(part[0]), part)
        for part in np.split(order, np.diff(keys[order]).nonzero()[0] + 1)
    ]
