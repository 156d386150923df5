"""Which readings a patch is conditioned on: a window of those nearest the time asked about.

A reading costs its distance, times the number of its location's readings that are nearer, and a
window holds the cheapest. Each location's nearest is therefore kept, however old it is.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from scheduler.columns import Array, Mask, Rows
from scheduler.field import tuning
from scheduler.field.patches import Patches
from scheduler.screening import Stretch

_ABSENT = np.iinfo(np.intp).max


class Windows(NamedTuple):
    """Windows of equal length. The arrays are (window, reading), oldest first.

    Attributes
    ----------
    patch
        (window): the number of each window's patch.
    place
        Whose each reading is, among the members of the patch.
    distance
        How many of the network's readings lie between it and the time that the window answers for.
    newest
        Whether that time is after all readings.
    """

    patch: Rows
    place: Rows
    time: Array
    value: Array
    distance: Array
    newest: bool


def segment_length(locations: int) -> int:
    """Past times share a window while they fall among this many of the network's readings."""
    return max(tuning.SEGMENT, locations)


def newest_windows(
    stretch: Stretch, values: Array, patches: Patches, numbers: Rows
) -> Iterator[Windows]:
    """The latest readings of these patches. `values` stand in for those of the stretch."""
    tracks, members, end = stretch.believed, patches.members[numbers], len(stretch.times)
    size = _length(patches)
    back, nearer = _thinned(2 * size // members.shape[1] + 1, tuning.THINNING)
    index = tracks.edges[1:][members][..., None] - back
    rank = tracks.rank.take(index, mode="clip")
    absent = index < tracks.edges[members][..., None]
    for which, place, kept in _cheapest((end - rank) * nearer, rank, absent, size, end):
        yield Windows(
            numbers[which],
            place,
            stretch.times[kept],
            values[kept],
            np.asarray(end - 0.5 - kept),
            True,
        )


def past_windows(
    stretch: Stretch, values: Array, patches: Patches, numbers: Rows, segments: Rows
) -> Iterator[tuple[Rows, Windows]]:
    """For each of these patches, its readings in one segment of the stretch and on either side.

    Each group of windows comes with the indices of its patches in `numbers`.
    """
    tracks, members = stretch.believed, patches.members[numbers]
    length, width = segment_length(tracks.locations), members.shape[1]
    size = int(_length(patches) * tuning.PAST) + length * width // tracks.locations
    # A location that reports far more often than the others fills much of a segment alone.
    busiest = int(np.diff(tracks.edges).max()) * length // len(tracks)
    depth = min(size // width + 1 + busiest // 2, size // 2)
    offsets, middle = np.arange(-depth, depth), segments[:, None] * length + length // 2
    index = tracks.search(members, middle)[..., None] + offsets
    rank = tracks.rank.take(index, mode="clip")
    first, stop = tracks.edges[members][..., None], tracks.edges[1:][members][..., None]
    outside = np.maximum(np.abs(2 * (rank - middle[..., None]) + 1) - length, 0)
    cost, absent = outside * np.maximum(offsets, -1 - offsets), (index < first) | (index >= stop)
    for which, place, kept in _cheapest(cost, rank, absent, size, len(stretch.times)):
        distance = np.abs(kept - middle[which] + 0.5)
        yield (
            which,
            Windows(numbers[which], place, stretch.times[kept], values[kept], distance, False),
        )


def _length(patches: Patches) -> int:
    count, width = patches.members.shape
    return (
        min(max(tuning.FEWEST, 3 * width), tuning.MOST)
        if count == 1
        else int(tuning.IN_PATCHES * width)
    )


@lru_cache
def _thinned(depth: int, thinning: float) -> tuple[Rows, Rows]:
    """How far back in a track each reading on offer is, and how many on offer are nearer."""
    nearer = np.arange(depth)
    return 1 + nearer + (thinning * nearer * (nearer - 1) / 2).astype(np.intp), nearer


def _cheapest(
    cost: Rows, rank: Rows, absent: Mask, size: int, ranks: int
) -> Iterator[tuple[Rows, Rows, Rows]]:
    """Keeps up to `size` readings of each window, from arrays of (window, place, reading).

    Yields the windows that came out equally long, with the places and ranks of their readings.
    """
    count, width, _ = cost.shape
    # One sort does it all, on numbers whose digits are the cost, the rank and the place.
    keys = (cost * ranks + rank) * width + np.arange(width)[:, None]
    keys[absent] = _ABSENT
    keys = keys.reshape(count, -1)
    keys.sort()
    keys = keys[:, :size]
    groups: list[tuple[Rows, Rows]] = [(np.arange(count), keys)]
    if _ABSENT in keys[:, -1].tolist():
        lengths = (keys != _ABSENT).sum(axis=1)
        alike = [(lengths == length).nonzero()[0] for length in set(lengths.tolist()) - {0}]
        groups = [(which, keys[which, : lengths[which[0]]]) for which in alike]
    for which, kept in groups:
        in_time = kept % (ranks * width)
        in_time.sort()
        rank, place = np.divmod(in_time, width)
        yield which, place, rank
