"""Positions and their extent, whether they are degrees on the Earth or lengths on a floor plan.

Nothing says which they are. They are taken for degrees if, read as degrees, they would lie within
one region. A floor plan that passes this test is near latitude 0, where it is barely distorted.
"""

from typing import NamedTuple

import numpy as np

from scheduler.columns import Array, Mask
from scheduler.evar import LARGEST

REGION_DEGREES = 20.0
"""A region has at most this radius, or half its latitude if that is more."""
MARGIN = 0.05
"""A map reaches beyond the outermost locations by this share of its longer side."""
LEAST_MARGIN = 0.001
"""The margin around a network that has only one position. In degrees, it is about 100 m."""


def is_placed(positions: Array) -> Mask:
    """Whether each row of (lat, lon) is a whole position."""
    return np.asarray(np.isfinite(positions).all(axis=1))


def straddles_date_line(positions: Array) -> bool:
    """Whether the positions would lie much closer together with longitudes from 0 to 360."""
    if not len(positions) or (np.abs(positions) > (90, 180)).any():
        return False
    return bool((positions[:, 1] % 360).std() < positions[:, 1].std() / 2)


def with_longitudes_to_360(positions: Array) -> Array:
    """The positions with longitudes from 0 to 360."""
    return np.asarray(np.c_[positions[:, 0], positions[:, 1] % 360])


def region_centre(positions: Array) -> Array | None:
    """The unit vector to the middle of the positions, or None unless they are in one region."""
    if not could_be_degrees(positions).all():
        return None
    directions = unit_vectors(positions)
    centre = directions.sum(axis=0)
    centre /= np.linalg.norm(centre) or 1
    radius = max(np.radians(REGION_DEGREES), np.arcsin(min(abs(centre[2]), 1)) / 2)
    return centre if (directions @ centre).min() >= np.cos(radius) else None


def could_be_degrees(positions: Array) -> Mask:
    """Whether each row is within the range of a latitude and a longitude."""
    return np.asarray((np.abs(positions) <= (90, 360)).all(axis=1))


def unit_vectors(positions: Array) -> Array:
    """Each row of (lat, lon) as a point on the unit sphere."""
    lat, lon = np.radians(positions.T)
    return np.asarray(np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


class Extent(NamedTuple):
    """A rectangle in `lat` and `lon`. `east` is above `west`, so across 180° it is above 180.

    Attributes
    ----------
    squeeze
        The length of a unit of `lon` over that of a unit of `lat`.
    seam
        Where the positions' longitudes start again: 180 or 360, or infinite on a floor plan.
    """

    west: float
    south: float
    east: float
    north: float
    squeeze: float
    seam: float

    @property
    def aspect(self) -> float:
        """The width over the height, on the ground."""
        return (self.east - self.west) * self.squeeze / (self.north - self.south)

    def unwrapped(self, lon: Array) -> Array:
        """Positions' longitudes, turned so that they run from `west` to `east` with no seam."""
        return lon if self.seam == np.inf else self.west + (lon - self.west) % 360

    def wrapped(self, lon: Array) -> Array:
        """The inverse of `unwrapped`."""
        if self.seam == np.inf:
            return lon
        return np.asarray(lon - 360 * (lon > self.seam) + 360 * (lon < self.seam - 360))


def extent_of(positions: Array) -> Extent:
    """The rectangle that holds these rows of (lat, lon), with a margin."""
    lat, lon = positions.clip(-LARGEST, LARGEST).T
    seam, squeeze, pole = np.inf, 1.0, np.inf
    if region_centre(positions) is not None or straddles_date_line(positions):
        seam, pole = 360.0 if lon.max() > 180 else 180.0, 90.0
        squeeze = max(np.cos(np.radians((lat.min() + lat.max()) / 2)), 0.01)
        # The rectangle starts after the widest gap between longitudes.
        ring = np.sort(lon)
        west = ring[np.diff(ring, prepend=ring[-1] - 360).argmax()]
        lon = lon + 360 * (lon < west)
    margin = MARGIN * max(np.ptp(lat), np.ptp(lon) * squeeze) or LEAST_MARGIN
    # A margin must outlast rounding, or a map of one far position would have no size.
    margin = max(margin, 1e-12 * np.abs([lat, lon]).max())
    south, north = max(lat.min() - margin, -pole), min(lat.max() + margin, pole)
    west = lon.min() - margin / squeeze
    east = min(lon.max() + margin / squeeze, west + 4 * pole)
    return Extent(*map(float, (west, south, east, north, squeeze, seam)))
