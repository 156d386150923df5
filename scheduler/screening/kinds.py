"""Kinds of quantity, and how an angle or a meter's total is recognised from its readings."""

from typing import Literal

import numpy as np

from scheduler.columns import Array
from scheduler.screening.tracks import Tracks

Kind = Literal["level", "angle", "total"]

TURN = 360.0
NEAR_NORTH = 30.0
"""A change crosses north when both of its readings are within this many degrees of it."""
LEAST_CROSSINGS = 6
LEAST_RISES = 40
"""Rises with no fall between them that make a total. A rising river falls again sooner."""


def turn_to(reference: Array | float, angles: Array) -> Array:
    """The same angles, each within half a turn of the reference.

    >>> turn_to(350.0, np.array([10.0, 300.0])).tolist()
    [370.0, 300.0]
    """
    return np.asarray(angles - TURN * np.rint((angles - reference) / TURN))


def without_resets(totals: Tracks) -> Array:
    """The totals as they would be if each meter had gone on from where it was reset."""
    changes = totals.changes()
    # A meter restarts from zero, unless it has been swapped for one that shows little less.
    restarted = np.where(totals.value < -changes, totals.value, 0.0)
    lost = np.where(changes < 0, np.minimum(restarted, np.nanmax(changes, initial=0)) - changes, 0)
    values = totals.value.copy()
    for row in np.unique(totals.row[lost > 0]).tolist():
        track = slice(totals.edges[row], totals.edges[row + 1])
        values[track] += lost[track].cumsum()
    return values


def looks_like(tracks: Tracks) -> Kind:
    """The kind whose marks the readings show. A level has none."""
    changes = tracks.changes()
    rises, falls = int(np.count_nonzero(changes > 0)), int(np.count_nonzero(changes < 0))
    if rises >= max(LEAST_RISES, 10 * falls):
        return "total"
    # An angle passes from one end of its range to the other more often than it goes half way.
    later = (np.abs(changes) > TURN - 2 * NEAR_NORTH).nonzero()[0]
    ends = np.sort([tracks.value[later - 1], tracks.value[later]], axis=0)
    ends = ends[:, (np.abs(turn_to(0.0, ends)) < NEAR_NORTH).all(axis=0)]
    reversals = np.count_nonzero(np.abs(np.abs(changes) - TURN / 2) < NEAR_NORTH)
    # A heater that switches between 0 and 350 W does that too, but always from the same value.
    varied = min(len(np.unique(side)) for side in ends) > 1
    return "angle" if varied and ends.shape[1] >= LEAST_CROSSINGS + reversals else "level"


def contradicts(kind: Kind, tracks: Tracks, believed: Tracks) -> bool:
    """Whether some readings cannot be of this kind. One wild reading does not count."""
    if kind == "angle":
        outside = (tracks.value < 0) | (tracks.value > TURN)
        return bool((outside[1:] & outside[:-1] & (tracks.row[1:] == tracks.row[:-1])).any())
    # A reset goes most of the way to zero. The newest reading of a level that has peaked does not.
    newest = tracks.edges[1:][np.diff(tracks.edges) > 0] - 1
    return any(
        ((changes < 0) & (values > -changes)).any() or (values < 0).sum() > 1
        for changes, values in [
            (believed.changes(), believed.value),
            (tracks.changes()[newest], tracks.value[newest]),
        ]
    )
