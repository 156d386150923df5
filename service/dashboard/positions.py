"""Positions, in degrees or on a floor plan, as a map with a bounded number of spots."""

import numpy as np

from scheduler import Array
from service.dashboard.estimates import Figures
from service.dashboard.schemas import Map, Spot
from service.dashboard.view import NetworkView

MOST_SPOTS = 1_000
CELLS = 36
"""With more spots, each point of a grid this fine shows one location: that in most trouble."""
REGION_DEGREES = 20.0


def map_of(view: NetworkView, figures: Figures, kept: list[int]) -> Map | None:
    """The map, if any location has a position. The `kept` rows are on it however crowded it is."""
    lat, lon = view.table["lat"], view.table["lon"]
    rows = np.flatnonzero(np.isfinite(lat) & np.isfinite(lon))
    if not len(rows):
        return None
    x, y = project(lat[rows], lon[rows])
    likely = np.full(len(lat), None)
    for side in figures.chances:
        likely[figures.likely(side)] = side
    order = np.argsort(view.trouble(figures)[rows], kind="stable")
    if len(rows) > MOST_SPOTS:
        x, y = np.round(x * CELLS), np.round(y * CELLS)
        shown = np.isin(rows[order], kept)
        shown[np.unique((x * (CELLS + 1) + y)[order], return_index=True)[1]] = True
        order = order[shown]
        x, y = x / CELLS, y / CELLS
    spots = [
        Spot(
            view.locations[rows[each]],
            view.status[rows[each]],
            figures.estimate.item(rows[each]),
            likely[rows[each]],
            round(x.item(each), 4),
            round(y.item(each), 4),
        )
        for each in order[::-1]  # the worst are drawn last, on top
    ]
    return Map(float(x.max()), float(y.max()), len(rows), spots)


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
