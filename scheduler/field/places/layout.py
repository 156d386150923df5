"""Lays sensors out on a plane, and finds the neighbourhood from which a place is estimated."""

import numpy as np
from scipy.spatial import KDTree

from scheduler.columns import Array, Rows
from scheduler.evar import LARGEST
from scheduler.field import tuning
from scheduler.field.geometry import (
    could_be_degrees,
    region_centre,
    straddles_date_line,
    unit_vectors,
    with_longitudes_to_360,
)

NEIGHBOURS = 24
"""In a network of several patches, a place is estimated from this many of the nearest sensors."""
SAMPLED_NEIGHBOURHOODS = 16
"""In such a network, this many neighbourhoods stand for all of them."""


class Layout:
    """Some sensors on a plane. The unit of length is the usual distance within a neighbourhood.

    A point has three coordinates: north, east and rim. Rim is the squared Mahalanobis distance from
    the middle of the sensors, so it is 0 there and about 4 at their edge.

    Attributes
    ----------
    points
        (sensor, coordinate).
    samples
        (neighbourhood, sensor): a few neighbourhoods from across the network.
    """

    def __init__(self, positions: Array) -> None:
        self._centre, self._straddles = region_centre(positions), straddles_date_line(positions)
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
        """Distinct neighbourhoods, as (neighbourhood, sensor), and the index of each point's."""
        return self._neighbourhoods(points[:, :2] * self._unit)

    def nearest(self, points: Array) -> Rows:
        """The sensor that is nearest to each point."""
        return np.asarray(self._tree.query(points[:, :2] * self._unit)[1])

    def _neighbourhoods(self, flat: Array) -> tuple[Rows, Rows]:
        if self._tree.n <= tuning.LARGEST_SINGLE_PATCH:
            return np.arange(self._tree.n)[None], np.zeros(len(flat), np.intp)
        nearest = np.sort(self._tree.query(flat, NEIGHBOURS)[1])
        distinct, index = np.unique(nearest, axis=0, return_inverse=True)
        return distinct, index.ravel()

    def _rim(self, flat: Array) -> Array:
        return np.asarray(np.vecdot(flat @ self._inverse_scatter, flat))

    def _flat(self, positions: Array) -> Array:
        """North and east. For a region, this is the azimuthal equidistant projection."""
        positions = positions.clip(-LARGEST, LARGEST)
        if self._centre is None:
            return with_longitudes_to_360(positions) if self._straddles else positions
        lon = np.arctan2(self._centre[1], self._centre[0])
        east = np.array([-np.sin(lon), np.cos(lon), 0])
        axes = np.array([np.cross(self._centre, east), east, self._centre])
        north, east, up = np.vecdot(axes[:, None], unit_vectors(positions))
        arc, bearing = np.arctan2(np.hypot(north, east), up), np.arctan2(east, north)
        flat = np.degrees(arc)[:, None] * np.c_[np.cos(bearing), np.sin(bearing)]
        # A far point of a small floor plan must not wrap around the globe, back to the sensors.
        return np.where(could_be_degrees(positions)[:, None], flat, positions)


def _usual_distance(spots: Array) -> float:
    """The median distance from a spot to its middle neighbour, of the nearest `NEIGHBOURS`.

    Unlike the network's width, it is not changed by a stray sensor or a second site far away.
    """
    if len(spots) == 1:
        return 1e-9  # one spot says nothing of distance, so every other spot is far away
    middle = min(len(spots), NEIGHBOURS) // 2
    sample = spots[:: len(spots) // 256 + 1]
    return float(np.median(KDTree(spots).query(sample, [middle + 1])[0])) or 1e-9
