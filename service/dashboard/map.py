"""The map panel: a limited number of markers ("spots"), over the surface that `GET /map` gives."""

from typing import Any

import numpy as np

from scheduler import Array, Map, extent_of
from service.dashboard.table import SIDES, likely
from service.queries import Table

MOST_SPOTS = 1_000
CELLS = 36
"""With over `MOST_SPOTS` locations, the map is a grid this many cells wide.

Each cell then shows only the location with the worst status.
"""


def spots_of(table: Table, kept: list[int]) -> dict[str, Any] | None:
    """The map's size and markers, or None if no location has a position.

    The table rows in `kept` always get a marker, however crowded the map is.
    """
    placed = np.flatnonzero(np.isfinite(table["lat"]) & np.isfinite(table["lon"]))
    if not len(placed):
        return None
    rows = placed[np.argsort(table["trouble"][placed], kind="stable")]
    x, y, width, height = project(table["lat"][rows], table["lon"][rows])
    shown = np.isin(rows, kept) | (len(rows) <= MOST_SPOTS)
    if len(rows) > MOST_SPOTS:
        x, y = np.round(x * CELLS) / CELLS, np.round(y * CELLS) / CELLS
        shown[np.unique(x + 1j * y, return_index=True)[1]] = True
    spots = {name: table[name][rows] for name in ("location", "status", "estimate")}
    spots |= {"x": x.round(4), "y": y.round(4)}
    signs = {f"likely {side}": likely(table, side) for side in SIDES}
    signs |= {f"warned {side}": table[f"warned_{side}"] for side in SIDES}
    spots["sign"] = np.select([each[rows] for each in signs.values()], list(signs), "")
    # Reversed, so that the worst are drawn last and lie on top.
    columns = (column[shown][::-1].tolist() for column in spots.values())
    return {
        "width": width,
        "height": height,
        "placed": len(rows),
        "spots": [dict(zip(spots, spot, strict=True)) for spot in zip(*columns, strict=True)],
    }


def project(lat: Array, lon: Array) -> tuple[Array, Array, float, float]:
    """Positions as x (rightwards) and y (downwards), and then the map's width and height.

    The map is the rectangle that `GET /map` covers, scaled so that its longer side is 1.
    """
    extent = extent_of(np.c_[lat, lon])
    width, height = min(extent.aspect, 1.0), min(1 / extent.aspect, 1.0)
    x = np.interp(extent.unwrapped(lon), [extent.west, extent.east], [0, width])
    y = np.interp(lat, [extent.south, extent.north], [height, 0])
    return x, y, width, height


def surface_of(found: Map) -> dict[str, Any]:
    """The map's columns, without meaningless digits. `doubt` is `sd` over its usual size."""
    columns, width = found.columns(), found.shape[1]
    with np.errstate(all="ignore"):
        least_sd = np.fmin.reduce(found.sd, initial=1)
        decimals = int(np.nan_to_num(3 - np.log10(least_sd)).clip(0, 300))
        figures = {name: columns[name].round(decimals) for name in ("estimate", "low", "high")}
        figures["doubt"] = (found.sd / found.usual_sd).round(2)
    figures |= {name: it.round(3) for name, it in columns.items() if name.startswith("chance")}
    figures |= {"lats": found.lat[:: width or 1], "lons": found.lon[:width]}
    return {"at": found.at} | {name: column.tolist() for name, column in figures.items()}
