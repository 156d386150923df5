"""The warp, which makes noise independent of level, and each location's centre and scale."""

import sys
from dataclasses import dataclass, replace

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.evar import LARGEST
from scheduler.field import tuning
from scheduler.screening import Tracks
from scheduler.screening.faults import usual_changes

MAD_TO_SD = 1.4826
"""A normal distribution's standard deviation is this many times its median absolute deviation."""


def mean_by(rows: Rows, values: Array, size: int) -> Array:
    """The mean of each row's values; 0 where it has none."""
    return np.bincount(rows, values, size) / np.maximum(np.bincount(rows, minlength=size), 1)


def typical(sizes: Array, quantile: float = 0.5) -> float:
    """The median, or another quantile, of the positive `sizes`; 0 if there are none."""
    sizes = sizes[sizes > 0]
    if not len(sizes):
        return 0.0
    rank = int((len(sizes) - 1) * quantile)
    sizes.partition(rank)
    return float(sizes.item(rank))


@dataclass(frozen=True, eq=False)
class Warp:
    """A rising, piecewise linear function. It is flattest at the levels where readings change most.

    Attributes
    ----------
    magnitude
        A typical reading's size. Readings are first divided by it, to remove their unit.
    knots, images
        The inputs at which the function bends, and its outputs there.
    slopes, intercepts
        The line of each piece: below the first knot, between each two, and above the last.
    """

    magnitude: float
    knots: Array
    images: Array
    slopes: Array
    intercepts: Array

    def __call__(self, values: Array) -> Array:
        limit = LARGEST * self.magnitude
        values = np.minimum(np.maximum(values, -limit), limit) / self.magnitude
        piece = self.knots.searchsorted(values)
        return np.asarray(self.intercepts[piece] + values * self.slopes[piece])

    def scaled_inverse(self, images: Array) -> Array:
        """The readings that have these warped values, divided by `magnitude` to avoid overflow."""
        piece = self.images.searchsorted(images)
        return np.asarray((images - self.intercepts[piece]) / self.slopes[piece])

    def inverse(self, images: Array) -> Array:
        """The readings that have these warped values."""
        limit = sys.float_info.max * (1 - 1e-15) / self.magnitude
        return np.minimum(np.maximum(self.scaled_inverse(images), -limit), limit) * self.magnitude


IDENTITY = Warp(1.0, np.zeros(1), np.zeros(1), np.ones(2), np.zeros(2))


def fit_warp(tracks: Tracks) -> Warp:
    """The variance-stabilising transform: its slope is one over the usual change at that level."""
    straight = replace(IDENTITY, magnitude=typical(np.abs(tracks.value)) or 1.0)
    values = straight(tracks.value)
    later, changes = _changes(tracks, values)
    # Divide each change by its location's mean change, so that all locations can be pooled.
    usual = mean_by(tracks.row[later], changes, tracks.locations)[tracks.row[later]]
    later, changes = later[usual > 0], changes[usual > 0] / usual[usual > 0]
    if not len(later):
        return straight
    levels = (values[later] + values[later - 1]) / 2
    # The knots are densest at the lowest and highest readings, where variability changes fastest.
    quantiles = np.sin(np.linspace(0, np.pi / 2, tuning.WARP_KNOTS)) ** 2
    knots = np.quantile(levels, quantiles, method="lower")
    knots = knots[np.r_[True, np.diff(knots) > 1e-6 * typical(usual)]]
    # The noise at a knot is a weighted mean of the changes at nearby levels, pulled toward 1.
    # Triangular weights share each change between the knots on either side of its level.
    place = np.interp(levels, knots, np.arange(len(knots)))
    hats, prior = (
        np.maximum(1 - np.abs(place - np.arange(len(knots))[:, None]), 0),
        tuning.PRIOR_READINGS,
    )
    noise = (hats @ changes + prior) / (hats.sum(axis=1) + prior) + tuning.LEAST_NOISE_SHARE
    slopes = 2 / (np.r_[noise[0], noise] + np.r_[noise, noise[-1]])
    # Sum the pieces outward from the middle knot, so that an extreme knot at one end does not cost
    # the others their precision.
    rises, middle = np.diff(knots) * slopes[1:-1], len(knots) // 2
    images = np.r_[-rises[:middle][::-1].cumsum()[::-1], 0, rises[middle:].cumsum()]
    # Each piece's intercept is found from whichever of its knots is nearer the middle.
    inner = np.arange(len(slopes))
    inner -= inner > middle
    return Warp(straight.magnitude, knots, images, slopes, images[inner] - knots[inner] * slopes)


def fit_scale(tracks: Tracks, warped: Array) -> tuple[Array, Array]:
    """Each location's centre and scale: roughly its mean warped reading and mean absolute change.

    A location with no reading has the centre NaN.
    """
    size = tracks.locations + 1
    counts = np.bincount(tracks.row, minlength=size)
    centre = np.where(counts > 0, mean_by(tracks.row, warped, size), np.nan)
    offsets = centre - (np.nanmedian(centre) if len(warped) else 0.0)
    later, changes = _changes(tracks, warped)
    own = mean_by(tracks.row[later], changes, size)
    # `common` is the network's scale: the median location's mean change. If no location has changed
    # yet, use the differences between locations. If there are none, start from 1, which is the size
    # of a reading, and shrink that as repeats show the value to be steady.
    common = typical(own) or typical(np.abs(offsets)) or 1 / (1 + len(later)) ** 2
    own = np.where(own > 0, np.maximum(own, common / 1000), common)
    # A location gets the scale nearest to the network's that is within a factor `slack` of its own
    # mean change. The fewer readings it has, the larger that factor.
    error = 1 / np.sqrt(np.maximum(counts, 1))
    slack = tuning.SCALE_SLACK * np.exp(4 * error)
    own_scale = np.clip(common, own / slack, own * slack)
    # A centre from few readings is pulled toward the median one, more so if the centres are alike.
    error *= own_scale
    seen, noise = MAD_TO_SD * typical(np.abs(offsets)), typical(error[counts > 0])
    apart = np.maximum(np.sqrt(max(seen**2 - noise**2, 0)), np.abs(offsets) - 3 * error)
    return centre - offsets * (error / np.hypot(error, apart)) ** 2, own_scale


def _changes(tracks: Tracks, values: Array) -> tuple[Rows, Array]:
    """The indices of all readings but each location's first, and the absolute change to each.

    A change is capped at `tuning.LARGEST_CHANGE` times the location's usual change.
    """
    sizes = np.abs(tracks.changes(values))
    later = (sizes == sizes).nonzero()[0]
    limits = tuning.LARGEST_CHANGE * usual_changes(tracks, sizes)
    return later, np.minimum(sizes[later], np.where(limits > 0, limits, np.inf)[tracks.row[later]])
