"""From readings to scores of about unit size, whose noise does not depend on their level."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scheduler.field.arrays import Array, Index, Mask, mean_by, typical, zeros
from scheduler.field.readings import Readings

# The warp bends at these quantiles of the levels seen.
QUANTILES = np.array([0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 1])
# 1 would even the noise out fully, and 0 not at all.
STRENGTH = 0.8
# No level counts as calmer than about this share of the usual, or dry days would rule the fit.
FLOOR = 0.3
# Each stretch of the warp is pulled toward a straight line by this many changes.
PRIOR_CHANGES = 20.0
# A location shares the network's unit unless it is this many times livelier or calmer.
UNIT_SLACK = 2.0
LARGEST_SCORE = 1e4


@dataclass
class Scaling:
    """score = (warp(reading) − centre) / unit, where the warp is a rising broken line."""

    knots: Array = zeros(1)
    warped: Array = zeros(1)  # the knots' images
    slopes: Array = zeros(2)  # below, between and above the knots
    centre: Array = zeros(0)
    unit: Array = zeros(0)
    common_unit: float = 0.0

    @classmethod
    def fit(cls, past: Readings, size: int) -> Self:
        """Learn from readings grouped by location, of which at least one has varied."""
        pairs = past.rows[1:] == past.rows[:-1]
        rows = past.rows[1:][pairs]
        levels = ((past.values[1:] + past.values[:-1]) / 2)[pairs]
        scaling = cls(*_even_warp(rows, levels, np.abs(np.diff(past.values))[pairs], size))
        warped = scaling._warp(past.values)
        scaling.centre = mean_by(past.rows, warped, size)
        own = mean_by(rows, np.abs(np.diff(warped))[pairs], size)
        common = scaling.common_unit = typical(own) or 1.0
        own = np.where(own > 0, np.maximum(own, common / 1000), common)
        counts = np.maximum(np.bincount(past.rows, minlength=size), 1)
        slack = UNIT_SLACK * np.exp(4 / counts**0.5)
        scaling.unit = np.clip(common, own / slack, own * slack)
        # A mean of few readings is pulled toward the others', as far as those are alike.
        centres = scaling.centre[np.unique(past.rows)]
        middle = np.median(centres)
        offsets = scaling.centre - middle
        apart = np.hypot(typical(np.abs(centres - middle)) * 1.5, offsets / 2)
        doubt = scaling.unit / counts**0.5
        scaling.centre -= offsets * (doubt / np.hypot(doubt, apart)) ** 2
        return scaling

    def _warp(self, values: Array) -> Array:
        piece, knot = _pieces(self.knots, values)
        return self.warped[knot] + (values - self.knots[knot]) * self.slopes[piece]

    def scores(self, rows: Index | Mask | slice, values: Array) -> Array:
        """The readings as the filter sees them."""
        unit = self.unit[rows]
        limit = LARGEST_SCORE * unit
        return np.minimum(np.maximum(self._warp(values) - self.centre[rows], -limit), limit) / unit

    def values(self, rows: Index | Mask | slice, scores: Array) -> Array:
        """The readings that have these scores."""
        warped = self.centre[rows] + self.unit[rows] * scores
        piece, knot = _pieces(self.warped, warped)
        return self.knots[knot] + (warped - self.warped[knot]) / self.slopes[piece]


def _pieces(knots: Array, values: Array) -> tuple[Index, Index]:
    """Each value's stretch of the warp, and that stretch's inner knot: the outer may be wild."""
    piece = knots.searchsorted(values)
    return piece, piece - (piece > len(knots) // 2)


def _even_warp(rows: Index, levels: Array, changes: Array, size: int) -> tuple[Array, Array, Array]:
    """Knots, images and slopes of a warp that is flat where readings change most."""
    usual = mean_by(rows, changes, size)[rows]
    moving = usual > 0
    levels, changes = levels[moving], changes[moving] / usual[moving]
    if not len(levels):
        return np.zeros(1), np.zeros(1), np.ones(2)
    # Ranks, not values, place the changes, so that rounding cannot move one across a knot.
    order = levels.argsort()
    ranks = (QUANTILES * (len(order) - 1)).astype(int)
    knots = levels[order[ranks]]
    # Hat functions over the knots spread each change between its two neighbours.
    distinct = np.r_[True, np.diff(knots) > 1e-9 * typical(usual)]
    knots = knots[distinct]
    place = np.interp(levels, knots, np.arange(len(knots)))
    left = place.astype(int)
    share = place - left

    def at_knots(weights: Array) -> Array:
        low = np.bincount(left, weights * (1 - share), len(knots) + 1)
        return np.asarray(low + np.bincount(left + 1, weights * share, len(knots) + 1))[:-1]

    noise = (at_knots(changes) + PRIOR_CHANGES) / (at_knots(np.ones(len(left))) + PRIOR_CHANGES)
    noise = (np.r_[noise[0], noise, noise[-1]] + FLOOR) / (1 + FLOOR)
    slopes = ((noise[1:] + noise[:-1]) / 2) ** -STRENGTH
    # Summing outward from the middle keeps one far knot from swamping the others' digits.
    rises, middle = np.diff(knots) * slopes[1:-1], len(knots) // 2
    warped = np.r_[-rises[:middle][::-1].cumsum()[::-1], 0, rises[middle:].cumsum()]
    return knots, warped, slopes
