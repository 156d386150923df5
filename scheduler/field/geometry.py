"""Lays positions out on a plane, whether they are degrees on the Earth or lengths on a floor plan.

Nothing says which they are. They are taken for degrees if, read as degrees, they would lie within
one region. A floor plan that passes this test is near latitude 0, where it is barely distorted.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from scheduler.columns import Array, Mask, Rows
from scheduler.evar import LARGEST
from scheduler.field import tuning

REGION_DEGREES = 20.0
"""A region has at most this radius, or half its latitude if that is more."""
MARGIN = 0.05
"""A map reaches beyond the outermost locations by this share of its longer side."""
LEAST_MARGIN = 0.001
"""The margin around a network that has only one position. In degrees, it is about 100 m."""
NEIGHBOURS = 24
"""In a network of several patches, a place is estimated from this many of the nearest sensors."""
SAMPLED_NEIGHBOURHOODS = 16
"""In such a network, this many neighbourhoods stand for all of them."""


def is_placed(positions: Array) -> Mask:
    """Whether each row of (lat, lon) is a whole position."""
    return np.asarray(np.isfinite(positions).all(axis=1))


def straddles_date_line(positions: Array) -> bool:
    """Whether the positions would lie much closer together with longitudes from 0 to 360."""
    if not len(positions) or (np.abs(positions) > (90, 180)).any():
        return False
    return bool((positions[:, 1] % 360).std() < positions[:, 1].std() / 2)


def turned(positions: Array) -> Array:
    """The positions with longitudes from 0 to 360."""
    return np.asarray(np.c_[positions[:, 0], positions[:, 1] % 360])


def region_centre(positions: Array) -> Array | None:
    """The unit vector to the middle of the positions, or None if they are no region's degrees."""
    if not _could_be_degrees(positions).all():
        return None
    directions = _directions(positions)
    centre = directions.sum(axis=0)
    centre /= np.linalg.norm(centre) or 1
    radius = max(np.radians(REGION_DEGREES), np.arcsin(min(abs(centre[2]), 1)) / 2)
    return centre if (directions @ centre).min() >= np.cos(radius) else None


def _could_be_degrees(positions: Array) -> Mask:
    return np.asarray((np.abs(positions) <= (90, 360)).all(axis=1))


def _directions(positions: Array) -> Array:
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


class Layout:
    """Some sensors on a plane. The unit of length is the usual distance within a neighbourhood.

    A point has three coordinates: north, east and rim. Its rim is 0 in the middle of the sensors,
    and about 4 at their edge.

    Attributes
    ----------
    points
        (sensor, coordinate).
    samples
        (neighbourhood, sensor): a few neighbourhoods from across the network.
    """

    def __init__(self, positions: Array) -> None:
        self._centre, self._turned = region_centre(positions), straddles_date_line(positions)
        flat = self._flat(positions)
        spots = np.unique(flat, axis=0)
        self._origin = spots.mean(axis=0)
        flat -= self._origin
        self._tree = KDTree(flat)
        seeds = np.linspace(0, len(flat) - 1, SAMPLED_NEIGHBOURHOODS).astype(np.intp)
        self.samples = self._neighbourhoods(flat[seeds])[0]
        self._unit = _usual_distance(spots)

        # The added variance gives a width to sensors that stand in a line.
        scatter = np.cov((spots - self._origin).T / self._unit, bias=True)
        self._inverse_scatter = np.linalg.inv(scatter + 0.01 * (scatter.trace() or 1) * np.eye(2))
        self._outermost = self._rim(flat / self._unit).max()
        self.points = self.points_at(positions)

    def points_at(self, positions: Array) -> Array:
        """The points at these rows of (lat, lon). Rim stops rising just outside the sensors."""
        flat = (self._flat(positions) - self._origin) / self._unit
        return np.asarray(np.c_[flat, np.minimum(self._rim(flat), self._outermost + 0.5)])

    def around(self, points: Array) -> tuple[Rows, Rows]:
        """The points' distinct neighbourhoods, as (neighbourhood, sensor), and each point's own."""
        return self._neighbourhoods(points[:, :2] * self._unit)

    def nearest(self, points: Array) -> Rows:
        """The sensor that is nearest to each point."""
        return np.asarray(self._tree.query(points[:, :2] * self._unit)[1])

    def _neighbourhoods(self, flat: Array) -> tuple[Rows, Rows]:
        if self._tree.n <= tuning.LARGEST_SINGLE_PATCH:
            return np.arange(self._tree.n)[None], np.zeros(len(flat), np.intp)
        nearest = np.sort(self._tree.query(flat, NEIGHBOURS)[1])
        distinct, own = np.unique(nearest, axis=0, return_inverse=True)
        return distinct, own.ravel()

    def _rim(self, flat: Array) -> Array:
        return np.asarray(np.vecdot(flat @ self._inverse_scatter, flat))

    def _flat(self, positions: Array) -> Array:
        """North and east. For a region, this is the azimuthal equidistant projection."""
        positions = positions.clip(-LARGEST, LARGEST)
        if self._centre is None:
            return turned(positions) if self._turned else positions
        lon = np.arctan2(self._centre[1], self._centre[0])
        east = np.array([-np.sin(lon), np.cos(lon), 0])
        axes = np.array([np.cross(self._centre, east), east, self._centre])
        north, east, up = np.vecdot(axes[:, None], _directions(positions))
        arc, bearing = np.arctan2(np.hypot(north, east), up), np.arctan2(east, north)
        flat = np.degrees(arc)[:, None] * np.c_[np.cos(bearing), np.sin(bearing)]
        # A far point of a small floor plan must not wrap around the globe, back to the sensors.
        return np.where(_could_be_degrees(positions)[:, None], flat, positions)


def _usual_distance(spots: Array) -> float:
    """The median distance from a spot to its middle neighbour, of the nearest `NEIGHBOURS`.

    Unlike the network's width, it is not changed by a stray sensor or a second site far away.
    """
    if len(spots) == 1:
        return 1e-9  # one spot says nothing of distance, so every other spot is far away
    middle, some = min(len(spots), NEIGHBOURS) // 2, spots[:: len(spots) // 256 + 1]
    return float(np.median(KDTree(spots).query(some, [middle + 1])[0])) or 1e-9
