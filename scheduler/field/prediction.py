"""Turns means and spreads into estimates, intervals and chances, in the readings' own unit.

A warped reading is taken to have a logistic distribution, whose tails are heavier than a normal's.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from scheduler.columns import Array, Mask, Rows
from scheduler.field import tuning
from scheduler.field.parameters import Parameters
from scheduler.field.transform import Warp
from scheduler.field.truncation import Truncated
from scheduler.screening import Kind, Stretch, Tracks
from scheduler.screening.kinds import TURN, turn_to, without_resets
from scheduler.silence import Silence

NORMAL_WIDTH = 3.29
"""The width of a normal 90% interval, in standard deviations."""

Chance = Callable[[Array, int], Array]
"""Gives the chances of passing thresholds. Its second argument is 1 for above, -1 for below."""


def chance_of(excess: Array) -> Array:
    """The chance of passing a threshold that the mean exceeds by this many spreads."""
    chance: Array = (
        1 + np.tanh(excess * (math.log(0.95 / 0.05) / tuning.INTERVAL_HALF_WIDTH / 2))
    ) / 2
    return chance


class Prediction(NamedTuple):
    """Estimates with their uncertainty. Each array is by location, or is (time, location).

    `low` to `high` is a 90% interval. `measured` marks the estimates that are believed readings.
    """

    estimate: Array
    sd: Array
    low: Array
    high: Array
    measured: Mask
    chance: Chance

    @classmethod
    def join(cls, parts: list["Prediction"]) -> "Prediction":
        """Joins predictions for successive times."""
        if len(parts) == 1:
            return parts[0]
        *tables, chances = zip(*parts, strict=True)
        estimate, sd, low, high, measured = map(np.concatenate, tables)

        def chance(threshold: Array, side: int) -> Array:
            return np.concatenate([each(threshold, side) for each in chances])

        return cls(estimate, sd, low, high, measured, chance)

    def first(self) -> "Prediction":
        """The prediction for the first time, as arrays by location."""
        estimate, sd, low, high, measured, chance = self
        return Prediction(
            estimate[0], sd[0], low[0], high[0], measured[0], lambda *it: chance(*it)[0]
        )

    def chance_above(self, threshold: Array | float) -> Array:
        """The chance that a reading would be above a threshold, or above one for each location."""
        return self.chance(np.asarray(threshold, float), 1)

    def chance_below(self, threshold: Array | float) -> Array:
        """The chance that a reading would be below a threshold, or below one for each location."""
        return self.chance(np.asarray(threshold, float), -1)


def prediction_of(
    parameters: Parameters,
    bounds: tuple[float, float],
    stretch: Stretch,
    rows: Rows,
    times: Array,
    mean: Array,
    spread: Array,
    silence: Silence | None = None,
) -> Prediction:
    """Builds the prediction from the warped readings' means and spreads, which are (time, row)."""
    tracks = stretch.tracks
    if not len(tracks):
        return Prediction(mean, mean, mean, mean, mean == mean, lambda *_: mean)
    # A location that has never been read gets no estimate.
    np.copyto(mean, np.nan, where=tracks.edges[rows] == tracks.edges[1:][rows])
    if parameters.kind == "angle":
        figures, modelled = _angles(mean % TURN, spread, silence)
    else:
        of_kind = _totals if parameters.kind == "total" else _levels
        figures, modelled = of_kind(parameters, bounds, stretch, rows, times, mean, spread, silence)
    estimate, low, high = figures

    index, read = stretch.latest(rows, times)
    latest, measured = tracks.value[index], read & (tracks.time[index] == times[:, None])
    if parameters.kind == "angle":
        latest = latest % TURN
    alternative: Array | float = np.nan
    if stretch.believed is not tracks:
        # A reading that is not believed may still be right. Until the next one comes, the interval
        # includes it, and if it is beyond a threshold then the chance is at least a half.
        disbelieved = read & (stretch.verdicts[index] > 0)
        measured &= ~disbelieved
        alternative = np.where(disbelieved, latest, np.nan)
        _allow_for(alternative, figures, parameters.kind, tracks)
    np.copyto(figures, latest, where=measured)
    sd = _sd_and_wrap(figures, parameters.kind)

    def chance(threshold: Array, side: int) -> Array:
        found, bar = modelled(threshold, side), side * threshold
        found = np.where(side * alternative > bar, (1 + np.nan_to_num(found)) / 2, found)
        found = np.where(measured, side * latest > bar, found)
        return np.where(np.isnan(threshold) | np.isnan(estimate), np.nan, found)

    return Prediction(estimate, sd, low, high, measured, chance)


def unread_prediction(
    kind: Kind, warp: Warp, bounds: tuple[float, float], mean: Array, warped_sd: Array
) -> Prediction:
    """The prediction for places that have no readings, from their warped means and errors."""
    spread = warped_sd * (NORMAL_WIDTH / 2 / tuning.INTERVAL_HALF_WIDTH)
    if kind == "angle":
        figures, modelled = _angles(mean % TURN, spread)
    else:
        figures, modelled = _bounded(warp, mean, spread, np.zeros(1), *bounds)
    estimate, low, high = figures
    sd = _sd_and_wrap(figures, kind)

    def chance(threshold: Array, side: int) -> Array:
        return np.where(np.isnan(threshold) | np.isnan(mean), np.nan, modelled(threshold, side))

    return Prediction(estimate, sd, low, high, np.zeros(mean.shape, np.bool_), chance)


def _allow_for(alternative: Array, figures: Array, kind: Kind, tracks: Tracks) -> None:
    """Widens the `figures` to include each disbelieved reading. `alternative` is NaN elsewhere."""
    estimate, low, high = figures
    if kind == "level":
        # Keep such a location's estimate within the range of the stretch's readings.
        seen = estimate.clip(tracks.value.min(), tracks.value.max())
        np.copyto(estimate, seen, where=~np.isnan(alternative))
    np.copyto(estimate, alternative, where=np.isnan(estimate))
    allowed = turn_to(estimate, alternative) if kind == "angle" else alternative
    np.fmin(low, np.minimum(allowed, estimate), out=low)
    np.fmax(high, np.maximum(allowed, estimate), out=high)


def _sd_and_wrap(figures: Array, kind: Kind) -> Array:
    """The standard deviation that the interval implies. It then wraps angles into [0, 360)."""
    sd: Array = figures[2] / NORMAL_WIDTH - figures[1] / NORMAL_WIDTH
    if kind == "angle":
        figures %= TURN
        figures[figures == TURN] = 0  # the remainder of a tiny negative number rounds up
    return sd


def _bounded(
    warp: Warp,
    mean: Array,
    spread: Array,
    own_scale: Array,
    lowest: Array | float,
    highest: Array | float,
    silence: Silence | None = None,
) -> tuple[Array, Chance]:
    """Unwarps the distribution, and clips it to the range from `lowest` to `highest`.

    Returns the estimate, low and high stacked in one array, and the function that gives chances.
    """
    # The estimate is the mean of the unwarped distribution, by two-point quadrature. The two points
    # stay close, or a very wide spread would drag the estimate up the steep end of the warp.
    far, near = tuning.INTERVAL_HALF_WIDTH * spread, np.minimum(spread, 3 * own_scale)
    values = warp.inverse(mean + np.array([near, -far, far, -near]))
    np.minimum(np.maximum(values, lowest, out=values), highest, out=values)
    values[0] = values[0] / 2 + values[3] / 2
    if silence:
        given = Truncated(
            mean, spread, Silence(warp(silence.low), warp(silence.high), silence.loss)
        )
        narrowed = given.figures(lambda it: warp.inverse(it).clip(lowest, highest))
        np.copyto(values[:3], narrowed, where=given.silent)

    def chance(threshold: Array, side: int) -> Array:
        least, most = (lowest, highest) if side > 0 else (-highest, -lowest)
        found, bar = chance_of(side * (mean - warp(threshold)) / spread), side * threshold
        if silence:
            below = given.chance_below(warp(threshold))
            found = np.where(given.silent, 1 - below if side > 0 else below, found)
        return np.where(bar < least, 1, np.where(bar >= most, 0, found))

    return values[:3], chance


def _levels(
    parameters: Parameters,
    bounds: tuple[float, float],
    stretch: Stretch,
    rows: Rows,
    times: Array,
    mean: Array,
    spread: Array,
    silence: Silence | None,
) -> tuple[Array, Chance]:
    """`_bounded` for a level, which stays between its floor and its ceiling.

    At night the estimate is the floor. While every location is repeating its reading, the estimate
    is the location's last value.
    """
    believed, own_scale = stretch.believed, parameters.own_scale[rows]
    warp, limits = parameters.warp, parameters.limits.unbroken_by(believed)
    if len(limits.night):
        dark = limits.is_night(times)
        # With the mean a whole spread below the floor, the estimate is clipped to exactly the
        # floor.
        mean[dark] = np.minimum(mean, warp(np.array(limits.floor)) - spread * (1 + 1e-9))[dark]
    at_rest = limits.all_at_rest(believed)
    if at_rest:
        last = believed.value[believed.edges[1:][rows] - 1]
        resting = times[:, None] >= believed.last_times()[rows]
        mean = np.where(resting, warp(last), mean)
    lowest, highest = max(bounds[0], limits.floor), min(bounds[1], limits.ceiling)
    figures, chance = _bounded(warp, mean, spread, own_scale, lowest, highest, silence)
    if at_rest:
        np.copyto(figures[0], last.clip(figures[1], figures[2]), where=resting)
    return figures, chance


def _totals(
    parameters: Parameters,
    bounds: tuple[float, float],
    stretch: Stretch,
    rows: Rows,
    times: Array,
    mean: Array,
    spread: Array,
    silence: Silence | None,
) -> tuple[Array, Chance]:
    """`_bounded` for a total, which lies between the location's previous and next readings.

    If the meter was reset between two readings, the reset is taken to happen at the later one.
    """
    totals, own_scale = stretch.believed, parameters.own_scale[rows]
    if not len(totals):
        return _bounded(parameters.warp, mean, spread, own_scale, *bounds)
    counted = without_resets(totals)
    after = totals.search(rows[:, None], stretch.times.searchsorted(times, "right")).T
    has_before, has_after = after > totals.edges[rows], after < totals.edges[1:][rows]
    # The model predicts the total without resets. Subtract what resets had taken off by each time.
    lost = (counted - totals.value).take(after - has_before, mode="clip")
    lowest = np.where(has_before, totals.value[after - 1], bounds[0])
    highest = np.where(has_after, counted.take(after, mode="clip") - lost, bounds[1])
    return _bounded(
        parameters.warp,
        mean - lost,
        spread,
        own_scale,
        lowest,
        np.maximum(highest, lowest),
        silence,
    )


def _angles(mean: Array, spread: Array, silence: Silence | None = None) -> tuple[Array, Chance]:
    """The estimate, low and high of an angle in one array, and the function that gives chances.

    The interval may cross north. "Above 270" means on the arc from 270 to 360.
    """
    far = np.minimum(tuning.INTERVAL_HALF_WIDTH * spread, 0.9 * TURN / 2)
    figures = np.array([mean, mean - far, mean + far])
    if silence:
        given = Truncated(turn_to(silence.low / 2 + silence.high / 2, mean), spread, silence)
        narrowed = given.figures(lambda it: it)
        narrowed = narrowed.clip(narrowed[0] - 0.9 * TURN / 2, narrowed[0] + 0.9 * TURN / 2)
        np.copyto(figures, narrowed, where=given.silent)

    def chance(threshold: Array, side: int) -> Array:
        threshold = threshold.clip(0, TURN)
        # Wrap the distribution around the circle, by adding its copies one turn to either side.
        turns = mean + TURN * np.arange(-1, 2)[:, None, None]
        arcs = chance_of((turns - threshold) / spread) - chance_of((turns - TURN) / spread)
        whole = chance_of(turns / spread) - chance_of((turns - TURN) / spread)
        above = arcs.sum(axis=0) / whole.sum(axis=0).clip(1e-300)
        if silence:
            below, starts = given.chance_below, TURN * np.arange(-1, 3)
            within = sum(below(start + TURN) - below(start + threshold) for start in starts)
            above = np.where(given.silent, within, above)
        return np.asarray(above if side > 0 else 1 - above)

    return figures, chance
