"""Estimates on a grid of points over the network."""

from scheduler.estimating.snapshot import Snapshot


class Map:
    """Estimates on a grid of points."""


def map_of(
    snapshot: Snapshot, at: float, cells: int | None = None, within: float | None = None
) -> Map:
    """The map of the snapshot's quantity at a time."""
    raise NotImplementedError
