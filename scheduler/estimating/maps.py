"""Estimates on a grid of points over the network."""

import math
from dataclasses import dataclass, fields
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import Array
from scheduler.errors import LimitError
from scheduler.estimating.lookout import MOST_STEPS, Lookout, Span
from scheduler.estimating.results import Figures, figures_of
from scheduler.estimating.snapshot import Snapshot
from scheduler.field.geometry import Extent, extent_of, is_placed
from scheduler.frames import frame_of

if TYPE_CHECKING:
    from scheduler.frames import DataFrame

MAP_CELLS, MAX_MAP_CELLS = 1_024, 40_000
"""The most cells that a map has by default, and the most that may be asked for."""
MAX_CELL_STEPS = 1_500_000
"""With `within`, a map's cells times its steps ahead may be at most this."""


@dataclass(frozen=True, slots=True)
class Map:
    """What a sensor would read at `at`, in the middle of each cell of a grid.

    The arrays are flat. They go row by row from the south-west corner, so that
    `estimate.reshape(shape)` is an image. The figures are those of `Estimates`.

    Attributes
    ----------
    shape
        The numbers of rows and of columns; (0, 0) if no location has a position.
    bounds
        The grid's west, south, east and north edges. Across 180°, west is greater than east.
    aspect
        A cell's width over its height, on the ground.
    usual_sd
        The usual `sd` of a place that is inside the network but near no sensor. Where `sd` is this
        large, the map says little of the spot itself.
    """

    at: float
    shape: tuple[int, int]
    bounds: tuple[float, float, float, float] | None
    aspect: float
    usual_sd: float
    lat: Array
    lon: Array
    estimate: Array
    sd: Array
    low: Array
    high: Array
    chance_above: Array | None = None
    chance_below: Array | None = None
    chance_above_within: Array | None = None
    chance_below_within: Array | None = None

    def columns(self) -> dict[str, NDArray[Any]]:
        """Arrays by name, with a row for each cell."""
        found = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: each for name, each in found.items() if isinstance(each, np.ndarray)}

    def to_frame(self) -> "DataFrame":
        """A DataFrame, indexed by `lat` and `lon`."""
        return frame_of(self.columns(), ["lat", "lon"])


def map_of(
    snapshot: Snapshot, at: float, cells: int | None = None, within: float | None = None
) -> Map:
    """The map of the snapshot's quantity at a time, with at most `cells` cells in all."""
    cells = MAP_CELLS if cells is None else cells
    if not (isinstance(cells, Integral) and 1 <= cells <= MAX_MAP_CELLS):
        raise ValueError(f"cells must be a whole number from 1 to {MAX_MAP_CELLS:,}")
    model = snapshot.model
    positions = model.positions[is_placed(model.positions)]
    if not len(positions):
        return Map(at, (0, 0), None, 1.0, math.nan, *np.empty((6, 0)))
    extent = extent_of(positions)
    rows, columns = _shape(extent, cells)
    lat = np.repeat(_middles(extent.south, extent.north, rows), columns)
    lon = np.tile(extent.wrapped(_middles(extent.west, extent.east, columns)), rows)

    points = np.c_[lat, lon]
    above, below = (
        None if it is None else np.full(len(lat), it, float) for it in snapshot.common_thresholds
    )
    places, cell_rows = model.places(points), np.arange(len(points))
    span = _span(snapshot, within, len(points))
    figures: Figures = {}
    known = model
    if span is not None and not (above is None and below is None):
        known = model.as_of(at)
        lookout = Lookout(model, cell_rows, above, below, snapshot.promises, span, points=points)
        figures = lookout.knowing(known).figures(at)
        del figures["crossing_in"]
    # Looking ahead gives the figures for `at` too, but without any later readings.
    if not figures or known is not model:
        found = places.series(cell_rows, np.array([at], float), snapshot.promises)
        figures |= figures_of(found.first(), above, below)
    west, east = extent.wrapped(np.array([extent.west, extent.east])).tolist()
    return Map(
        at=at,
        shape=(rows, columns),
        bounds=(west, extent.south, east, extent.north),
        aspect=extent.aspect * rows / columns,
        usual_sd=places.usual_sd,
        lat=lat,
        lon=lon,
        **figures,
    )


def _span(snapshot: Snapshot, within: float | None, cells: int) -> Span | None:
    """The span to look ahead, if any, for a map of this many cells."""
    most_steps = min(MAX_CELL_STEPS // cells, MOST_STEPS)
    # The setting's span is fitted to the limit. One that was asked for is refused if it is over it.
    span = snapshot.span(within, most_steps if within is None else MOST_STEPS)
    if span is not None and (steps := span.count - 1) > most_steps:
        raise LimitError(
            f"a map's cells times the steps in within may be at most {MAX_CELL_STEPS:,}; "
            f"for {steps:,} steps, ask for {MAX_CELL_STEPS // steps:,} cells"
        )
    return span


def _shape(extent: Extent, cells: int) -> tuple[int, int]:
    """The rows and columns of a grid that has at most `cells` cells, each nearly square."""
    fewer = max(round(math.sqrt(cells * min(extent.aspect, 1 / extent.aspect))), 1)
    return (fewer, cells // fewer) if extent.aspect > 1 else (cells // fewer, fewer)


def _middles(start: float, stop: float, count: int) -> Array:
    return start + (stop - start) * (np.arange(count) + 0.5) / count
