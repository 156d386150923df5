"""From readings to scores of about unit size, whose noise does not depend on their level."""

from dataclasses import dataclass

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.field.evidence import Tracks

QUANTILES = np.array([0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 1])
STRENGTH = 0.8
FLOOR = 0.3
PRIOR_CHANGES = 20.0
UNIT_SLACK = 2.0
LARGEST = 1e100


def mean_by(rows: Rows, values: Array, size: int) -> Array:
    """The mean of each row's values; 0 where it has none."""
    return np.bincount(rows, values, size) / np.maximum(np.bincount(rows, minlength=size), 1)


def typical(sizes: Array) -> float:
    """The median of those above zero; 0 if none is."""
    sizes = sizes[sizes > 0]
    return (
        float(np.partition(sizes, (len(sizes) - 1) // 2)[(len(sizes) - 1) // 2])
        if len(sizes)
        else 0.0
    )


@dataclass(frozen=True, eq=False)
class Warp:
    """A rising broken line, which is flat at the levels where readings change most."""

    magnitude: float
    knots: Array
    images: Array
    slopes: Array

    def __call__(self, values: Array) -> Array:
        limit = LARGEST * float(self.magnitude)
        values = np.minimum(np.maximum(values, -limit), limit) / self.magnitude
        return _broken_line(values, self.knots, self.images, self.slopes)

    def inverse(self, images: Array) -> Array:
        limit = float(np.finfo(float).max) / 2 / float(self.magnitude) * 1.999999
        values = _broken_line(images, self.images, self.knots, 1 / self.slopes)
        return np.minimum(np.maximum(values, -limit), limit) * self.magnitude


def _broken_line(x: Array, knots: Array, images: Array, slopes: Array) -> Array:
    piece = knots.searchsorted(x)
    inner = piece - (piece > len(knots) // 2)  # the outer knot may be wild
    return images[inner] + (x - knots[inner]) * slopes[piece]


def fit_warp(tracks: Tracks) -> Warp:
    magnitude = typical(np.abs(tracks.value)) or 1.0
    straight = Warp(magnitude, np.zeros(1), np.zeros(1), np.ones(2))
    values = straight(tracks.value)
    pairs = tracks.row[1:] == tracks.row[:-1]
    rows, changes = tracks.row[1:][pairs], np.abs(np.diff(values))[pairs]
    levels = ((values[1:] + values[:-1]) / 2)[pairs]
    usual = mean_by(rows, changes, len(tracks.edges))[rows]
    moving = usual > 0
    levels, changes = levels[moving], changes[moving] / usual[moving]
    if not len(levels):
        return straight
    knots = np.quantile(levels, QUANTILES, method="lower")
    knots = knots[np.r_[True, np.diff(knots) > 1e-6 * typical(usual)]]
    place = np.interp(levels, knots, np.arange(len(knots)))
    hats = np.maximum(1 - np.abs(place - np.arange(len(knots))[:, None]), 0)
    noise = (hats @ changes + PRIOR_CHANGES) / (hats.sum(axis=1) + PRIOR_CHANGES)
    noise = (np.r_[noise[0], noise, noise[-1]] + FLOOR) / (1 + FLOOR)
    slopes = ((noise[1:] + noise[:-1]) / 2) ** -STRENGTH
    # Summing outward from the middle keeps one far knot from swamping the others' digits.
    rises, middle = np.diff(knots) * slopes[1:-1], len(knots) // 2
    images = np.r_[-rises[:middle][::-1].cumsum()[::-1], 0, rises[middle:].cumsum()]
    return Warp(magnitude, knots, images, slopes)


def fit_scale(tracks: Tracks, warped: Array) -> tuple[Array, Array]:
    """Each location's centre and unit, with a last row for locations yet to come."""
    size = len(tracks.edges)
    pairs = tracks.row[1:] == tracks.row[:-1]
    centre = mean_by(tracks.row, warped, size)
    own = mean_by(tracks.row[1:][pairs], np.abs(np.diff(warped))[pairs], size)
    counts = np.bincount(tracks.row, minlength=size)
    middle = np.median(centre[counts > 0]) if len(warped) else 0.0
    offsets = (centre - middle) * (counts > 0)
    common = typical(own) or typical(np.abs(offsets)) or 0.01
    own = np.where(own > 0, np.maximum(own, common / 1000), common)
    counts = np.maximum(counts, 1)
    slack = UNIT_SLACK * np.exp(4 / counts**0.5)
    unit = np.clip(common, own / slack, own * slack)
    # A mean of few readings is pulled toward the others', as far as those are alike.
    apart = np.hypot(typical(np.abs(offsets)) * 1.5, offsets / 2)
    doubt = unit / counts**0.5
    return middle + offsets * (apart / np.hypot(doubt, apart)) ** 2, unit
