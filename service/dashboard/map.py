"""The map panel: a limited number of markers ("spots"), placed in degrees or on a floor plan."""

from typing import Any

import numpy as np

from scheduler import Array
from service.dashboard.table import likely, record
from service.queries import Table

MOST_SPOTS = 1_000
CELLS = 36
"""With over `MOST_SPOTS` locations, the map is a grid this many cells wide.

Each cell then shows only the location with the worst status.
"""
REGION_DEGREES = 20.0
"""Positions whose `lat` spans more than this are taken for a floor plan, not for degrees."""


def map_of(table: Table, kept: list[int]) -> dict[str, Any] | None:
    """The map's size and markers, or None if no location has a position.

    The table rows in `kept` always get a marker, however crowded the map is.
    """
    placed = np.flatnonzero(np.isfinite(table["lat"]) & np.isfinite(table["lon"]))
    if not len(placed):
        return None
    rows = placed[np.argsort(table["trouble"][placed], kind="stable")]
    x, y = project(table["lat"][rows], table["lon"][rows])
    shown = np.isin(rows, kept) | (len(rows) <= MOST_SPOTS)
    if len(rows) > MOST_SPOTS:
        x, y = np.round(x * CELLS) / CELLS, np.round(y * CELLS) / CELLS
        shown[np.unique(x + 1j * y, return_index=True)[1]] = True
    spots = {name: table[name][rows] for name in ("location", "status", "estimate")}
    side = np.select([likely(table, "below"), likely(table, "above")], ["below", "above"], "")
    spots |= {"likely": side[rows], "x": x.round(4), "y": y.round(4)}
    return {
        "width": float(x.max()),
        "height": float(y.max()),
        "placed": len(rows),
        # Reversed, so that the worst are drawn last and lie on top.
        "spots": [record(spots, each) for each in np.flatnonzero(shown)[::-1]],
    }


def project(lat: Array, lon: Array) -> tuple[Array, Array]:
    """Positions as x (rightwards) and y (downwards) from 0, scaled so that the longer side is 1."""
    # If the positions could be degrees, shrink longitude by the cosine of latitude. A small floor
    # plan may pass this test too, but its y values are usually near 0, so it is barely distorted.
    if np.abs(lat).max() <= 90 and np.abs(lon).max() <= 360 and np.ptp(lat) <= REGION_DEGREES:
        if np.ptp(lon) > 180 and np.ptp(lon % 360) <= REGION_DEGREES:
            lon = lon % 360  # the region straddles the date line
        lon = lon * np.cos(np.radians(lat.mean()))
    x, y = lon / 2 - lon.min() / 2, lat.max() / 2 - lat / 2  # halved, so that they cannot overflow
    side = max(x.max(), y.max()) or 1.0
    return x / side, y / side
