"""Positions, in degrees or on a floor plan, as a map with a bounded number of spots."""

import numpy as np

from scheduler.columns import Array, Rows
from service.dashboard.schemas import Plan, Spot
from service.dashboard.standing import Standing

CELLS = 32
"""Past this many squared, one location stands for each cell of a grid: the one in most trouble."""
REGION_DEGREES = 20.0


def plan(standing: Standing, estimate: Array) -> Plan | None:
    """The map, if any location has a position."""
    lat, lon = standing.table["lat"], standing.table["lon"]
    rows = np.flatnonzero(np.isfinite(lat) & np.isfinite(lon))
    if not len(rows):
        return None
    x, y = project(lat[rows], lon[rows])
    names = standing.subjects.names
    spots = [
        Spot(
            names[rows[each]],
            standing.status(rows[each]),
            estimate.item(rows[each]),
            round(x.item(each), 4),
            round(y.item(each), 4),
        )
        for each in _shown(x, y, standing.rank[rows])
    ]
    return Plan(float(x.max()), float(y.max()), len(rows), spots)


def project(lat: Array, lon: Array) -> tuple[Array, Array]:
    """x rightwards and y downwards from 0, to one scale, with the longer side 1."""
    # Nothing says whether these are degrees. A plan that passes for a region lies near y = 0,
    # where the correction is slight.
    if np.abs(lat).max() <= 90 and np.abs(lon).max() <= 360 and np.ptp(lat) <= REGION_DEGREES:
        if np.ptp(lon) > 180 and np.ptp(lon % 360) <= REGION_DEGREES:
            lon = lon % 360  # it straddles the date line
        lon = lon * np.cos(np.radians(lat.mean()))
    # Halved, so that no difference overflows.
    x, y = lon / 2 - lon.min() / 2, lat.max() / 2 - lat / 2
    side = max(x.max(), y.max()) or 1.0
    return x / side, y / side


def _shown(x: Array, y: Array, rank: Rows) -> Rows:
    """The worst come last, so that they are drawn on top."""
    order = np.argsort(rank, kind="stable")
    if len(order) > CELLS**2:
        cell = np.round(x * (CELLS - 1)) * CELLS + np.round(y * (CELLS - 1))
        order = order[np.sort(np.unique(cell[order], return_index=True)[1])]
    return order[::-1]
