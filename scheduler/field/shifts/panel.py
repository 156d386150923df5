"""One location's readings, with its neighbours' values at the same times."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from scheduler.columns import Array, Mask, Rows
from scheduler.evar import LARGEST
from scheduler.field.ramps import Ramp, offset
from scheduler.field.transform import mean_by, typical
from scheduler.screening import Kind, Tracks
from scheduler.screening.kinds import TURN, turn_to, without_resets

LONGEST_GAP = 6.0
"""A neighbour is interpolated across gaps of up to this many times its usual one."""


class Panel(NamedTuple):
    """One location beside its neighbours. Each series is in units of its standard deviation.

    Attributes
    ----------
    times, own
        (reading): the location's readings, about their mean.
    others
        (neighbour, reading): the neighbours' values, with the shifts found so far taken out.
    as_read
        The same, with those shifts left in.
    heard
        (neighbour, reading): False where a neighbour was silent, and its value is a guess.
    unit
        How much of the readings' unit is 1 in `own`.
    """

    times: Array
    own: Array
    others: Array
    as_read: Array
    heard: Mask
    unit: float


class Signals:
    """The series in which shifts are sought, as `tracks`.

    A level is taken as it is. An angle is unwound, so that it can be interpolated. A total is
    replaced by its rate, since a faulty meter counts too fast or too slowly.
    """

    def __init__(self, readings: Tracks, kind: Kind) -> None:
        self.kind, values = kind, readings.value
        # Dividing by a typical reading keeps the squares finite, whatever the unit.
        self.magnitude = 1.0 if kind == "angle" else typical(np.abs(values)) or 1.0
        limit = LARGEST * self.magnitude
        tracks = _with_values(readings, values.clip(-limit, limit) / self.magnitude)
        if kind == "angle":
            tracks = _with_values(tracks, np.unwrap(tracks.value % TURN, period=TURN))
        elif kind == "total":
            waits = np.maximum(tracks.changes(tracks.time), 1e-6)
            rates = tracks.changes(without_resets(tracks)) / waits
            tracks = _with_values(tracks, rates)[~np.isnan(rates)]
        self.tracks = tracks
        self._centre = mean_by(tracks.row, tracks.value, tracks.locations)
        deviations = tracks.value - self._centre[tracks.row]
        sd = np.sqrt(mean_by(tracks.row, deviations**2, tracks.locations))
        self.varies: Mask = sd > 1e-12 * np.abs(self._centre)
        self._unit = np.ones(tracks.locations) if kind == "angle" else np.where(self.varies, sd, 1)
        self._spans: dict[int, Array] = {}

    def comparable(self) -> Array:
        """Values whose correlations show who moves together. An angle's is the sine of its turn."""
        rows, values = self.tracks.row, self.tracks.value
        if self.kind != "angle":
            return values
        angles = np.radians(values)
        means = np.arctan2(np.bincount(rows, np.sin(angles)), np.bincount(rows, np.cos(angles)))
        return np.asarray(np.sin(angles - means[rows]))

    def panel(self, row: int, neighbours: Rows, found: Mapping[int, Sequence[Ramp]]) -> Panel:
        """The panel of one location. `found` has the ramps of the neighbours that have shifted."""
        times, own = self._track(row)
        rows = neighbours.tolist()
        as_read = np.array([np.interp(times, *self._track(each)) for each in rows])
        heard = np.array([self._heard(each, times) for each in rows])
        others = as_read.copy()
        for index, each in enumerate(rows):
            if each in found:
                others[index] -= offset(found[each], times) / self.magnitude / self._unit[each]
        if self.kind == "angle":
            # Angles are taken from the neighbours' mean direction, which removes the wrap at north.
            mean = np.angle((heard * np.exp(1j * np.radians(others))).sum(axis=0), deg=True)
            own, others, as_read = (_unwound(each - mean) for each in (own, others, as_read))
        unit = self._unit.item(row) * self.magnitude
        return Panel(times, own, _filled(others, heard), _filled(as_read, heard), heard, unit)

    def _track(self, row: int) -> tuple[Array, Array]:
        own = slice(*self.tracks.edges[row : row + 2])
        centre = 0.0 if self.kind == "angle" else self._centre[row]
        return self.tracks.time[own], (self.tracks.value[own] - centre) / self._unit[row]

    def _heard(self, row: int, times: Array) -> Mask:
        """Whether each time is within the location's record, and not in one of its outages."""
        if row not in self._spans:
            read = self.tracks.time[slice(*self.tracks.edges[row : row + 2])]
            gaps = np.diff(read)
            usual = typical(gaps, 0.75)
            long = (gaps > LONGEST_GAP * usual).nonzero()[0]
            firsts, lasts = np.append(read[0], read[long + 1]), np.append(read[long], read[-1])
            self._spans[row] = np.column_stack([firsts - usual, lasts + usual]).ravel()
        # The spans' starts and ends alternate, so a time is in a span if an odd number precede it.
        return np.asarray(self._spans[row].searchsorted(times) % 2 == 1)


def _with_values(tracks: Tracks, values: Array) -> Tracks:
    return Tracks(tracks.row, tracks.time, values, tracks.rank, tracks.locations)


def _unwound(angles: Array) -> Array:
    """Each series of angles, cut at the direction that it takes least often."""
    series = np.atleast_2d(angles) % TURN
    sectors, width = 12, TURN / 12
    counts = [np.bincount((it // width).astype(np.intp), minlength=sectors + 1) for it in series]
    # Smoothing the counts picks the middle of an empty arc, rather than its first sector.
    apart = np.abs(turn_to(0.0, width * (np.arange(sectors + 1)[:, None] - np.arange(sectors))))
    emptiest = (counts @ np.exp(-apart / width)).argmin(axis=1)[:, None] + 0.5
    series = turn_to(emptiest * width + TURN / 2, series)
    return np.asarray(series - series.mean(axis=1, keepdims=True)).reshape(angles.shape)


def _filled(values: Array, heard: Mask) -> Array:
    """The neighbours' values, in which a silent neighbour moves with the mean of the rest."""
    if heard.all():
        return values
    mean = (values * heard).sum(axis=0) / np.maximum(heard.sum(axis=0), 1)
    above = ((values - mean) * heard).sum(axis=1) / np.maximum(heard.sum(axis=1), 1)
    return np.where(heard, values, mean + above[:, None])


def run_means(series: Array, runs: int) -> Array:
    """The means of this many equal runs along the last axis."""
    edges = np.arange(runs + 1) * series.shape[-1] // runs
    return np.asarray(np.add.reduceat(series, edges[:-1], axis=-1) / np.diff(edges))
