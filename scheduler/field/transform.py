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
    return float(sizes.item(rank))


@dataclass(frozen=True, eq=False)
class Warp:
    """A rising, piecewise linear function. It is flattest at the levels where readings change most.

    Attributes
    ----------
    magnitude
        Readings are first divided by this, so that any size of number will do.
    knots, images
        Where the line bends, and its height there.
    slopes, intercepts
        Those of each piece: below, between and above the knots.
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

    def unwarped(self, images: Array) -> Array:
        """The inverse, in units of `magnitude`."""
        piece = self.images.searchsorted(images)
        return np.asarray((images - self.intercepts[piece]) / self.slopes[piece])

    def inverse(self, images: Array) -> Array:
        """The readings that have these images."""
        limit = sys.float_info.max * (1 - 1e-15) / self.magnitude
        return np.minimum(np.maximum(self.unwarped(images), -limit), limit) * self.magnitude


IDENTITY = Warp(1.0, np.zeros(1), np.zeros(1), np.ones(2), np.zeros(2))


def fit_warp(tracks: Tracks) -> Warp:
    """The variance-stabilising transform: its slope is one over the usual change at that level."""
    straight = replace(IDENTITY, magnitude=typical(np.abs(tracks.value)) or 1.0)
    values = straight(tracks.value)
    later, changes = _changes(tracks, values)
    usual = mean_by(tracks.row[later], changes, tracks.locations)[tracks.row[later]]
    later, changes = later[usual > 0], changes[usual > 0] / usual[usual > 0]
    if not len(later):
        return straight
    levels = (values[later] + values[later - 1]) / 2
    # The knots are closer toward both ends, where the noise changes most.
    quantiles = np.sin(np.linspace(0, np.pi / 2, tuning.WARP_KNOTS)) ** 2
    knots = np.quantile(levels, quantiles, method="lower")
    knots = knots[np.r_[True, np.diff(knots) > 1e-6 * typical(usual)]]
    # Hat functions share each change between the knots on either side.
    place = np.interp(levels, knots, np.arange(len(knots)))
    hats, prior = (
        np.maximum(1 - np.abs(place - np.arange(len(knots))[:, None]), 0),
        tuning.PRIOR_READINGS,
    )
    noise = (hats @ changes + prior) / (hats.sum(axis=1) + prior) + tuning.LEAST_NOISE_SHARE
    slopes = 2 / (np.r_[noise[0], noise] + np.r_[noise, noise[-1]])
    # Working outward from the middle keeps one far knot from swamping the others' digits.
    rises, middle = np.diff(knots) * slopes[1:-1], len(knots) // 2
    images = np.r_[-rises[:middle][::-1].cumsum()[::-1], 0, rises[middle:].cumsum()]
    inner = np.arange(len(slopes))
    inner -= inner > middle
    return Warp(straight.magnitude, knots, images, slopes, images[inner] - knots[inner] * slopes)


def fit_scale(tracks: Tracks, warped: Array) -> tuple[Array, Array]:
    """Each location's centre, NaN if it has no reading, and its scale: about its mean change."""
    size = tracks.locations + 1
    counts = np.bincount(tracks.row, minlength=size)
    centre = np.where(counts > 0, mean_by(tracks.row, warped, size), np.nan)
    offsets = centre - (np.nanmedian(centre) if len(warped) else 0.0)
    later, changes = _changes(tracks, warped)
    own = mean_by(tracks.row[later], changes, size)
    # If no location has changed yet, use the differences between locations. Failing those, use the
    # size of a reading, and shrink it as repeats show that the value is steady.
    common = typical(own) or typical(np.abs(offsets)) or 1 / (1 + len(later)) ** 2
    own = np.where(own > 0, np.maximum(own, common / 1000), common)
    error = 1 / np.sqrt(np.maximum(counts, 1))
    slack = tuning.SCALE_SLACK * np.exp(4 * error)
    own_scale = np.clip(common, own / slack, own * slack)
    # A centre from few readings is pulled toward the median one, more so if the centres are alike.
    error *= own_scale
    seen, noise = MAD_TO_SD * typical(np.abs(offsets)), typical(error[counts > 0])
    apart = np.maximum(np.sqrt(max(seen**2 - noise**2, 0)), np.abs(offsets) - 3 * error)
    return centre - offsets * (error / np.hypot(error, apart)) ** 2, own_scale


def _changes(tracks: Tracks, values: Array) -> tuple[Rows, Array]:
    """The readings that follow another of their location, and how far each is from that one."""
    sizes = np.abs(tracks.changes(values))
    later = (sizes == sizes).nonzero()[0]
    limits = tuning.LARGEST_CHANGE * usual_changes(tracks, sizes)
    return later, np.minimum(sizes[later], np.where(limits > 0, limits, np.inf)[tracks.row[later]])
