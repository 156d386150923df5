"""The distribution of a reading, given its mean and spread when warped.

A warped reading is taken to have a logistic distribution, whose tails are heavier than a normal's.
"""

import math
from dataclasses import dataclass

import numpy as np

from scheduler.columns import Array
from scheduler.field import tuning
from scheduler.field.prediction import Prediction
from scheduler.field.transform import Warp
from scheduler.field.truncation import Truncated
from scheduler.screening import Kind
from scheduler.screening.kinds import TURN, turn_to
from scheduler.silence import Silence

NORMAL_WIDTH = 3.29
"""The width of a normal 90% interval, in standard deviations."""


def chance_of(excess: Array) -> Array:
    """The chance of passing a threshold that the mean exceeds by this many spreads."""
    chance: Array = (
        1 + np.tanh(excess * (math.log(0.95 / 0.05) / tuning.INTERVAL_HALF_WIDTH / 2))
    ) / 2
    return chance


@dataclass(frozen=True, slots=True)
class Bounded:
    """A reading that is unwarped, and then clipped to the range from `lowest` to `highest`."""

    warp: Warp
    mean: Array
    spread: Array
    own_scale: Array
    lowest: Array | float
    highest: Array | float
    silence: Silence | None = None

    def figures(self) -> Array:
        """The estimate, low and high, stacked in one array."""
        warp, lowest, highest = self.warp, self.lowest, self.highest
        # The estimate is the mean of the unwarped distribution, by two-point quadrature. The points
        # stay close, or a very wide spread would drag the estimate up the steep end of the warp.
        far = tuning.INTERVAL_HALF_WIDTH * self.spread
        near = np.minimum(self.spread, 3 * self.own_scale)
        values = warp.inverse(self.mean + np.array([near, -far, far, -near]))
        np.minimum(np.maximum(values, lowest, out=values), highest, out=values)
        values[0] = values[0] / 2 + values[3] / 2
        if given := self._given_silence():
            narrowed = given.figures(lambda it: warp.inverse(it).clip(lowest, highest))
            np.copyto(values[:3], narrowed, where=given.silent)
        return values[:3]

    def chance(self, threshold: Array, side: int) -> Array:
        """The chance of being above the threshold if `side` is 1, and below it if that is -1."""
        warped, bar = self.warp(threshold), side * threshold
        found = chance_of(side * (self.mean - warped) / self.spread)
        if given := self._given_silence():
            below = given.chance_below(warped)
            found = np.where(given.silent, 1 - below if side > 0 else below, found)
        least, most = (self.lowest, self.highest) if side > 0 else (-self.highest, -self.lowest)
        np.copyto(found, bar < least, where=(bar < least) | (bar >= most))
        return found

    def _given_silence(self) -> Truncated | None:
        if not self.silence:
            return None
        low, high, loss = self.silence
        return Truncated(self.mean, self.spread, Silence(self.warp(low), self.warp(high), loss))


@dataclass(frozen=True, slots=True)
class Circular:
    """An angle. Its interval may cross north, and "above 270" means on the arc from 270 to 360."""

    mean: Array
    spread: Array
    silence: Silence | None = None

    def figures(self) -> Array:
        """The estimate, low and high, stacked in one array. They are not yet wrapped."""
        far = np.minimum(tuning.INTERVAL_HALF_WIDTH * self.spread, 0.9 * TURN / 2)
        figures = np.array([self.mean, self.mean - far, self.mean + far])
        if given := self._given_silence():
            narrowed = given.figures(lambda it: it)
            narrowed = narrowed.clip(narrowed[0] - 0.9 * TURN / 2, narrowed[0] + 0.9 * TURN / 2)
            np.copyto(figures, narrowed, where=given.silent)
        return figures

    def chance(self, threshold: Array, side: int) -> Array:
        """See `Bounded.chance`."""
        threshold, spread = threshold.clip(0, TURN), self.spread
        # Wrap the distribution around the circle, by adding its copies one turn to either side.
        turns = self.mean + TURN * np.arange(-1, 2)[:, None, None]
        arcs = chance_of((turns - threshold) / spread) - chance_of((turns - TURN) / spread)
        whole = chance_of(turns / spread) - chance_of((turns - TURN) / spread)
        above = arcs.sum(axis=0) / whole.sum(axis=0).clip(1e-300)
        if given := self._given_silence():
            below, starts = given.chance_below, TURN * np.arange(-1, 3)
            within = sum(below(start + TURN) - below(start + threshold) for start in starts)
            above = np.where(given.silent, within, above)
        return np.asarray(above if side > 0 else 1 - above)

    def _given_silence(self) -> Truncated | None:
        if not (silence := self.silence):
            return None
        mean = turn_to(silence.low / 2 + silence.high / 2, self.mean)
        return Truncated(mean, self.spread, silence)


def unread_prediction(
    kind: Kind, warp: Warp, bounds: tuple[float, float], mean: Array, warped_sd: Array
) -> Prediction:
    """The prediction for places that have no readings, from their warped means and errors."""
    spread = warped_sd * (NORMAL_WIDTH / 2 / tuning.INTERVAL_HALF_WIDTH)
    modelled = (
        Circular(mean % TURN, spread)
        if kind == "angle"
        else Bounded(warp, mean, spread, np.zeros(1), *bounds)
    )
    estimate, low, high = figures = modelled.figures()
    sd = sd_and_wrap(figures, kind)

    def chance(threshold: Array, side: int) -> Array:
        unknown = np.isnan(threshold) | np.isnan(mean)
        return np.where(unknown, np.nan, modelled.chance(threshold, side))

    return Prediction(estimate, sd, low, high, np.zeros(mean.shape, np.bool_), chance)


def sd_and_wrap(figures: Array, kind: Kind) -> Array:
    """The standard deviation that the interval implies. It then wraps angles into [0, 360)."""
    sd: Array = figures[2] / NORMAL_WIDTH - figures[1] / NORMAL_WIDTH
    if kind == "angle":
        figures %= TURN
        figures[figures == TURN] = 0  # the remainder of a tiny negative number rounds up
    return sd
