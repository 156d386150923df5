"""From readings to scores of about unit size, whose noise does not depend on their level."""

import sys
from dataclasses import dataclass

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.evar import LARGEST
from scheduler.field.evidence import Tracks

KNOTS = np.array([0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 1])
"""The warp bends at these quantiles of the levels seen."""
CALMEST = 0.2
"""No level counts as calmer than about this share of the usual, or dry days would rule the fit."""
PRIOR_CHANGES = 20.0
"""Each stretch of the warp is pulled toward a straight line by this many changes."""
LARGEST_CHANGE = 60.0
"""In geometric means of a location's changes. More is a jump, as when a sensor is moved."""
UNIT_SLACK = 2.0
"""A location shares the network's unit unless it is this many times livelier or calmer."""


def mean_by(rows: Rows, values: Array, size: int) -> Array:
    """The mean of each row's values; 0 where it has none."""
    return np.bincount(rows, values, size) / np.maximum(np.bincount(rows, minlength=size), 1)


def typical(sizes: Array, quantile: float = 0.5) -> float:
    """The median, or another quantile, of those above zero; 0 if none is."""
    sizes = sizes[sizes > 0]
    if not len(sizes):
        return 0.0
    rank = int((len(sizes) - 1) * quantile)
    sizes.partition(rank)
    return float(sizes[rank])


@dataclass(frozen=True, eq=False)
class Warp:
    """A rising broken line, which is flat at the levels where readings change most."""

    magnitude: float
    """Readings are first divided by this, so that any size of number will do."""
    knots: Array
    images: Array
    slopes: Array
    """Below, between and above the knots."""

    def __call__(self, values: Array) -> Array:
        limit = LARGEST * self.magnitude
        values = np.minimum(np.maximum(values, -limit), limit) / self.magnitude
        return _broken_line(values, self.knots, self.images, self.slopes)

    def unwarped(self, images: Array) -> Array:
        """The inverse, in units of `magnitude`."""
        return _broken_line(images, self.images, self.knots, 1 / self.slopes)

    def inverse(self, images: Array) -> Array:
        """The readings that have these images."""
        limit = sys.float_info.max * (1 - 1e-15) / self.magnitude
        return np.minimum(np.maximum(self.unwarped(images), -limit), limit) * self.magnitude


def _broken_line(x: Array, knots: Array, images: Array, slopes: Array) -> Array:
    piece = knots.searchsorted(x)
    inner = piece - (piece > len(knots) // 2)  # the outer knot may be wild
    return images[inner] + (x - knots[inner]) * slopes[piece]


def fit_warp(tracks: Tracks) -> Warp:
    """The variance-stabilising transform: its slope is one over the usual change at that level."""
    straight = Warp(typical(np.abs(tracks.value)) or 1.0, np.zeros(1), np.zeros(1), np.ones(2))
    values = straight(tracks.value)
    later, changes = _changes(tracks, values)
    usual = mean_by(tracks.row[later], changes, len(tracks.edges))[tracks.row[later]]
    later, changes = later[usual > 0], changes[usual > 0] / usual[usual > 0]
    if not len(later):
        return straight
    levels = (values[later] + values[later - 1]) / 2
    knots = np.quantile(levels, KNOTS, method="lower")
    knots = knots[np.r_[True, np.diff(knots) > 1e-6 * typical(usual)]]
    # Hat functions share each change between the knots on either side.
    place = np.interp(levels, knots, np.arange(len(knots)))
    hats = np.maximum(1 - np.abs(place - np.arange(len(knots))[:, None]), 0)
    noise = (hats @ changes + PRIOR_CHANGES) / (hats.sum(axis=1) + PRIOR_CHANGES) + CALMEST
    slopes = 2 / (np.r_[noise[0], noise] + np.r_[noise, noise[-1]])
    # Summing outward from the middle keeps one far knot from swamping the others' digits.
    rises, middle = np.diff(knots) * slopes[1:-1], len(knots) // 2
    images = np.r_[-rises[:middle][::-1].cumsum()[::-1], 0, rises[middle:].cumsum()]
    return Warp(straight.magnitude, knots, images, slopes)


def fit_scale(tracks: Tracks, warped: Array) -> tuple[Array, Array]:
    """Each location's centre, NaN if it has no reading, and its unit."""
    size = len(tracks.edges)
    counts = np.bincount(tracks.row, minlength=size)
    centre = np.where(counts > 0, mean_by(tracks.row, warped, size), np.nan)
    middle = np.nanmedian(centre) if len(warped) else 0.0
    offsets = centre - middle
    later, changes = _changes(tracks, warped)
    own = mean_by(tracks.row[later], changes, size)
    common = typical(own) or typical(np.abs(offsets)) or 0.01
    own = np.where(own > 0, np.maximum(own, common / 1000), common)
    error = 1 / np.sqrt(np.maximum(counts, 1))
    slack = UNIT_SLACK * np.exp(4 * error)
    unit = np.clip(common, own / slack, own * slack)
    # A mean of few readings is pulled toward the others', as far as those are alike.
    error *= unit
    seen, noise = 1.48 * typical(np.abs(offsets)), typical(error[counts > 0])
    apart = np.maximum(np.sqrt(max(seen**2 - noise**2, 0)), np.abs(offsets) - 3 * error)
    return centre - offsets * (error / np.hypot(error, apart)) ** 2, unit


def without_jumps(tracks: Tracks) -> Rows:
    """The positions of the readings that are not at either end of a jump, in time order."""
    values = tracks.value.clip(-LARGEST, LARGEST)
    later, changes = _changes(tracks, values)
    jumps = later[changes < np.abs(values[later] - values[later - 1])]
    return np.sort(np.delete(tracks.position, np.r_[jumps, jumps - 1]))


def _changes(tracks: Tracks, values: Array) -> tuple[Rows, Array]:
    """The readings that follow another of their location, and how far each is from that one."""
    later = (np.diff(tracks.row) == 0).nonzero()[0] + 1
    rows, changes = tracks.row[later], np.abs(values[later] - values[later - 1])
    logs = mean_by(rows[changes > 0], np.log(changes[changes > 0]), len(tracks.edges))
    return later, np.minimum(changes, LARGEST_CHANGE * np.exp(logs)[rows])
