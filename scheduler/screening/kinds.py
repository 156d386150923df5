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
"""To pass for an angle, the readings must cross north this many times more often than they jump by
about half a turn."""
LEAST_RISES = 24
"""To pass for a total, the readings must rise this many times per location on average, and at least
twice this many times over all locations."""
SMOOTH_RISES = 150
"""If the rises are of even size, a total needs this many in all, since a river's level may also
rise steadily for weeks."""
UNEVEN = 0.77
"""Rises are uneven if successive ones differ, on average, by at least this share of their mean."""


def turn_to(reference: Array | float, angles: Array) -> Array:
    """The same angles, each within half a turn of the reference.

    >>> turn_to(350.0, np.array([10.0, 300.0])).tolist()
    [370.0, 300.0]
    """
    return np.asarray(angles - TURN * np.rint((angles - reference) / TURN))


def without_resets(totals: Tracks) -> Array:
    """The totals as they would be if each meter had gone on from where it was reset."""
    changes = totals.changes()
    # If a meter fell by more than half, it is taken to have restarted from zero and counted up to
    # what it shows. After a smaller fall it is taken to have been swapped, with nothing counted.
    restarted = np.where(totals.value < -changes, totals.value, 0.0)
    lost = np.where(changes < 0, np.minimum(restarted, np.nanmax(changes, initial=0)) - changes, 0)
    values = totals.value.copy()
    for row in np.unique(totals.row[lost > 0]).tolist():
        track = slice(totals.edges[row], totals.edges[row + 1])
        values[track] += lost[track].cumsum()
    return values


def looks_like(tracks: Tracks) -> Kind:
    """A total if the readings only rise, an angle if they cross north, and otherwise a level."""
    changes = tracks.changes()
    if _only_rises(tracks, changes):
        return "total"
    return "angle" if _crosses_north(tracks, changes) else "level"


def _only_rises(tracks: Tracks, changes: Array) -> bool:
    """Whether the readings rise for longer than a level would. A few falls may be resets."""
    rises = changes[changes > 0]
    if len(rises) <= 10 * np.count_nonzero(changes < 0):
        return False
    gains = np.where(changes < 0, np.nan, changes).clip(max=np.quantile(rises, 0.95))
    # A rounded level rises unevenly too, but only by one unit of its last digit. So the smallest
    # rise is subtracted from each difference between successive rises.
    uneven = np.nansum((np.abs(np.diff(gains)) - rises.min()).clip(0)) >= UNEVEN * np.nansum(gains)
    each = len(rises) / np.count_nonzero(np.diff(tracks.edges))
    return bool(each >= LEAST_RISES and len(rises) >= (2 * LEAST_RISES if uneven else SMOOTH_RISES))


def _crosses_north(tracks: Tracks, changes: Array) -> bool:
    """Whether jumps such as 355 to 5 are clearly more common than jumps of half a turn."""
    later = (np.abs(changes) > TURN - 2 * NEAR_NORTH).nonzero()[0]
    ends = np.sort([tracks.value[later - 1], tracks.value[later]], axis=0)
    ends = ends[:, (np.abs(turn_to(0.0, ends)) < NEAR_NORTH).all(axis=0)]
    reversals = np.count_nonzero(np.abs(np.abs(changes) - TURN / 2) < NEAR_NORTH)
    # A heater that switches between 0 and 350 W seems to cross north too, but always with the same
    # value on one side. A real angle's values vary on both sides.
    varied = min(len(np.unique(side)) for side in ends) > 1
    return bool(varied and ends.shape[1] >= LEAST_CROSSINGS + reversals)


def contradicts(kind: Kind, tracks: Tracks, believed: Tracks) -> bool:
    """Whether the readings rule out this kind, "angle" or "total", by more than one wild value."""
    if kind == "angle":
        # Two successive readings of one location that are outside 0 to 360 rule out an angle.
        outside = (tracks.value < 0) | (tracks.value > TURN)
        return bool((outside[1:] & outside[:-1] & (tracks.row[1:] == tracks.row[:-1])).any())
    # A reset falls at least half way to zero, so a smaller fall shows a level. The newest reading
    # counts even if it is not believed, so that a river's fall is followed at once.
    newest = tracks.edges[1:][np.diff(tracks.edges) > 0] - 1
    return any(
        ((changes < 0) & (values > -changes)).any() or (values < 0).sum() > 1
        for changes, values in [
            (believed.changes(), believed.value),
            (tracks.changes()[newest], tracks.value[newest]),
        ]
    )
