"""Which readings a patch is conditioned on: a window of those nearest the time asked about.

Each reading has a cost: its distance from that time, multiplied by the number of its location's
readings that are nearer. A window holds the cheapest readings. A location's nearest reading costs
nothing, so it is always kept, however old it is.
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
    member
        The member of the patch that gave each reading.
    distance
        How many of the network's readings lie between it and the time that the window answers for.
    present
        The time of the network's newest reading, if the windows answer for that time or later.
    """

    patch: Rows
    member: Rows
    time: Array
    value: Array
    distance: Array
    present: float | None


def segment_length(locations: int) -> int:
    """How many of the network's readings make one segment of the past."""
    return max(tuning.SEGMENT_LENGTH, locations)


def newest_windows(
    stretch: Stretch, values: Array, patches: Patches, numbers: Rows
) -> Iterator[Windows]:
    """The windows of the latest readings in the patches with these `numbers`.

    Values are taken from `values`, which is parallel to `stretch.values`. Windows of equal length
    are yielded together.
    """
    tracks, member_rows, end = stretch.believed, patches.member_rows[numbers], len(stretch.times)
    size = _length(patches)
    back, nearer = _thinned(2 * size // member_rows.shape[1] + 1, tuning.THINNING)
    index = tracks.edges[1:][member_rows][..., None] - back
    rank = tracks.rank.take(index, mode="clip")
    absent = index < tracks.edges[member_rows][..., None]
    # A backlog of readings sent without timestamps is stored as if all were read at once. Take only
    # its last reading, or the model would treat their differences as noise and average them.
    times, instant = stretch.times[rank], tuning.SAME_TIME * patches.parameters.interval
    absent[..., 1:] |= times[..., 1:] > times[..., :1] - instant
    for which, member, kept in _cheapest((end - rank) * nearer, rank, absent, size, end):
        yield Windows(
            numbers[which],
            member,
            stretch.times[kept],
            values[kept],
            np.asarray(end - 0.5 - kept),
            stretch.times.item(-1),
        )


def past_windows(
    stretch: Stretch, values: Array, patches: Patches, numbers: Rows, segments: Rows
) -> Iterator[tuple[Rows, Windows]]:
    """For each patch in `numbers`, a window of the readings in and around its entry in `segments`.

    Windows of equal length are yielded together, with the indices of their patches in `numbers`.
    """
    tracks, member_rows = stretch.believed, patches.member_rows[numbers]
    length, width = segment_length(len(patches.rows)), member_rows.shape[1]
    size = int(_length(patches) * tuning.PAST_MARGIN) + length * width // len(patches.rows)
    # `depth` readings of each member are considered on either side of the segment's middle. It
    # allows for a location that reports far more often than the others and fills much of a segment.
    busiest = int(np.diff(tracks.edges).max()) * length // len(tracks)
    depth = min(size // width + 1 + busiest // 2, size // 2)
    offsets, middle = np.arange(-depth, depth), segments[:, None] * length + length // 2
    index = tracks.search(member_rows, middle)[..., None] + offsets
    rank = tracks.rank.take(index, mode="clip")
    first, stop = tracks.edges[member_rows][..., None], tracks.edges[1:][member_rows][..., None]
    # Distance counts from the segment's nearer end, so readings inside the segment cost nothing.
    outside = np.maximum(np.abs(2 * (rank - middle[..., None]) + 1) - length, 0)
    cost, absent = outside * np.maximum(offsets, -1 - offsets), (index < first) | (index >= stop)
    for which, member, kept in _cheapest(cost, rank, absent, size, len(stretch.times)):
        distance = np.abs(kept - middle[which] + 0.5)
        yield (
            which,
            Windows(numbers[which], member, stretch.times[kept], values[kept], distance, None),
        )


def _length(patches: Patches) -> int:
    """How many readings a window of the present holds."""
    count, width = patches.member_rows.shape
    return (
        min(max(tuning.SHORTEST_WINDOW, 3 * width), tuning.LONGEST_WINDOW)
        if count == 1
        else int(tuning.READINGS_PER_MEMBER * width)
    )


@lru_cache
def _thinned(depth: int, thinning: float) -> tuple[Rows, Rows]:
    """The readings of a location that a window may take, such as its last, 2nd, 3rd and 6th last.

    Returns how far back each one is (1, 2, 3, 6), and how many of them are nearer (0, 1, 2, 3).
    """
    nearer = np.arange(depth)
    return 1 + nearer + (thinning * nearer * (nearer - 1) / 2).astype(np.intp), nearer


def _cheapest(
    cost: Rows, rank: Rows, absent: Mask, size: int, ranks: int
) -> Iterator[tuple[Rows, Rows, Rows]]:
    """Keeps the `size` cheapest readings of each window, apart from those marked `absent`.

    The arrays are (window, member, reading). `rank` is a reading's index in time order, and is less
    than `ranks`. Windows of equal length are yielded together: their indices, and their readings'
    members and ranks.
    """
    count, width, _ = cost.shape
    # The cost, rank and member are packed into one integer, so that one sort orders all three.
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
        rank, member = np.divmod(in_time, width)
        yield which, member, rank
