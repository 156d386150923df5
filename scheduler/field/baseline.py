"""The prior mean: a location's mean level, its seasonal pattern and a total's steady rise.

It describes sound sensors. A location's shift is taken out of its readings before they are compared
with it, and put back into that location's own predictions.
"""

from dataclasses import replace

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.field import tuning
from scheduler.field.parameters import Parameters
from scheduler.field.seasonality import DAY, WEEK
from scheduler.readings import Readings
from scheduler.recent import Recent
from scheduler.screening import Evidence, Stretch

RECENT_PERIODS = 8
"""The recent pattern is fitted to this many days, or weeks if there is a weekly pattern."""
REFRESH_SECONDS = DAY / 4
"""The recent pattern is fitted again this often."""
MOST_RECENT = 2**16
"""The recent pattern is fitted to about this many readings at most, sampled at random."""


class Baseline:
    """The expected warped reading of any location at any time, before nearby readings are used.

    `parameters` has a row for each location. A new location gets the median of the others' levels.
    """

    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters
        known = parameters.centre == parameters.centre
        usual = np.median(parameters.centre[known]) if known.any() else 0.0
        self._centre = np.where(known, parameters.centre, usual)
        # A new location borrows a neighbour's parameters, but its sensor has not shifted.
        self.shifts = replace(parameters.shifts, size=parameters.shifts.size * known[:, None])
        periods = {DAY, WEEK}.intersection(parameters.seasonality.periods.tolist())
        self._recent_seconds = RECENT_PERIODS * max(periods, default=0.0)
        self._followed: Recent[Baseline] = Recent(1)

    def at(self, rows: Rows, times: Array) -> tuple[Array, Array | float]:
        """The expected warped readings, and the seasonal scale, which multiplies their errors."""
        parameters, level = self._parameters, self._centre[rows]
        scale: Array | float = 1.0
        if len(parameters.seasonality.periods):
            season, scale = parameters.seasonality.at(rows, times)
            level = level + parameters.own_scale[rows] * season
        if parameters.kind == "total":
            level = level + parameters.rise[rows] * (times - parameters.epoch)
        return level, scale

    def warped(self, rows: Rows, times: Array, values: Array) -> Array:
        """The readings as the model takes them: without their locations' shifts, and warped."""
        if self.shifts:
            values = values - self.shifts.at(rows, times)
        return self._parameters.warp(values)

    def with_shifts(
        self, rows: Rows, times: Array, mean: Array, spread: Array
    ) -> tuple[Array, Array]:
        """Turns a prediction for sound sensors into one of what they will really read, in place."""
        if not self.shifts:
            return mean, spread
        warp, sizes = self._parameters.warp, self.shifts.at(rows, times)
        shifted = sizes != 0
        # A shift is added in the readings' unit, where the warp has another slope.
        ends = mean[shifted] + np.outer((-1, 0, 1), spread[shifted])
        low, middle, high = warp(warp.inverse(ends) + sizes[shifted])
        mean[shifted] = np.where(high > low, middle, mean[shifted])
        spread[shifted] = np.where(high > low, (high - low) / 2, spread[shifted])
        return mean, spread

    def following_recent_days(self, evidence: Evidence) -> "Baseline":
        """This baseline, with its daily and weekly patterns moved toward those of recent days.

        The result changes only four times a day, so it is nearly always found in the cache.
        """
        record = evidence.record
        recent = self._recent_seconds and tuning.RECENT_MEMORY
        if not (recent and len(record) and self._parameters.kind == "level"):
            return self
        until = record.until // REFRESH_SECONDS * REFRESH_SECONDS
        start, stop = record.position(until - self._recent_seconds), record.position(until)
        key = record.digest_of(start, stop), until, evidence.bounds, evidence.missing_values
        if (baseline := self._followed.get(key)) is None:
            baseline = self._following(evidence.usable(record[start:stop]), evidence, until)
            self._followed.put(key, baseline)
        return baseline

    def _following(self, readings: Readings, evidence: Evidence, until: float) -> "Baseline":
        """A baseline whose seasonal patterns are adjusted to the believed ones among `readings`."""
        parameters = self._parameters
        if len(readings) > MOST_RECENT:
            draws = np.random.default_rng(0).random(len(readings))
            readings = readings[draws < MOST_RECENT / len(readings)]
        tracks = Stretch(readings, evidence.ids, "level").believed
        if len(tracks):
            level = self.at(tracks.row, tracks.time)[0]
            warped = self.warped(tracks.row, tracks.time, tracks.value)
            deviations = (warped - level) / parameters.own_scale[tracks.row]
            seasonality = parameters.seasonality.following(tracks, deviations, until)
            parameters = replace(parameters, seasonality=seasonality)
        return Baseline(parameters)
