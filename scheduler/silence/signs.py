"""What a location's readings show of a fixed rule.

A device with a rule leaves a hole in the sizes of its changes. Before the heartbeat, none is
smaller than the deadband, and many are only just larger. Whoever reads a sensor without looking at
its value, whether by a clock or a schedule or over a lossy link, sees small changes most often.

A table here has a row for each location and a column for each change, and is padded with NaN.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from scheduler.columns import Array, Rows
from scheduler.screening import Tracks

EARLY = 0.9
"""A report that comes before this share of the heartbeat has passed was set off by a change."""
WELL_INSIDE = 0.8
"""A report is well inside its band if it is within this share of it. That allows for rounding."""
ROUNDING = 1e-6
"""Changes that differ by this share count as equal, since they are differences of decimals."""
REACHES = 1.2, 1.5, 2.0
"""A change is just over the deadband if it is less than this many times as large. Each is tried,
since a smooth quantity overshoots the deadband by little, and rain by much."""
MOST_TIES = 3
"""At most this many changes of one size count as evidence. Otherwise a coarse sensor's resolution
would pass for a deadband."""
UNEVEN = 1.2
"""Two waits differ if one is this many times the other."""
WEAK_EVIDENCE = 3.0
"""Readings that may follow a timetable give at most this much evidence."""
CHUNK = 256
"""This many locations are examined at a time, to bound the memory."""


class Signs(NamedTuple):
    """Arrays by location, with NaN where the readings are too few or too regular to examine.

    Attributes
    ----------
    deadband, evidence
        The most likely deadband, and its log-likelihood ratio against there being none.
    heartbeat
        The usual wait before a report from inside the band; NaN if there has been none.
    shortest, longest
        The location's short and long waits: the lowest tenth, and the second longest.
    """

    deadband: Array
    evidence: Array
    heartbeat: Array
    shortest: Array
    longest: Array


def signs_of(tracks: Tracks, gaps: Array, sizes: Array, deadband: Array, heartbeat: Array) -> Signs:
    """Examines the `gaps` and the `sizes` of change before each reading, given what is declared."""
    irregular = np.bincount(tracks.row, gaps > UNEVEN * np.roll(gaps, 1), tracks.locations) > 1
    wanted = np.where(np.isnan(deadband), irregular, np.isnan(heartbeat))
    rows = (wanted & (np.diff(tracks.edges) > 2)).nonzero()[0]
    found = np.full((len(Signs._fields), tracks.locations), np.nan)
    for first in range(0, len(rows), CHUNK):
        some = rows[first : first + CHUNK]
        tables = _table(tracks, some, gaps), _table(tracks, some, sizes)
        found[:, some] = _examine(*tables, deadband[some, None], heartbeat[some, None])
    return Signs(*found)


def _examine(gaps: Array, sizes: Array, deadband: Array, heartbeat: Array) -> Signs:
    """`signs_of` for two tables. What is declared comes as columns."""
    # Heartbeats are the longest waits, apart from outages.
    long = np.fmin(heartbeat, _quantile(gaps, 0.8))
    early = gaps < EARLY * long
    least, evidence = _hole(np.where(early, sizes, np.nan))
    beats = ~early & (sizes < WELL_INSIDE * np.where(np.isnan(deadband), least, deadband))

    # Longer waits should bring larger changes. So if every early change is larger than the
    # heartbeats' changes, the chance of drawing just those at random is further evidence.
    total, drawn, small = (np.sum(it, axis=1, keepdims=True) for it in (gaps > 0, early, beats))
    chance = _log_ways(total - small, drawn) - _log_ways(total, drawn)
    evidence -= chance * ~(early & (sizes < least)).any(axis=1, keepdims=True)

    # A steady rise or a daily swing that is read on a timetable also has changes of one size. But
    # those follow waits of one or two lengths, weekends aside, while a rule waits for any time.
    waits = np.where((least <= sizes) & (sizes < 1.5 * least) & (gaps < 3 * long), gaps, np.nan)
    between = (UNEVEN * _quantile(waits, 0) < waits) & (UNEVEN * waits < _quantile(waits, 1))
    on_timetable = np.sum(between, axis=1, keepdims=True) < 2
    np.minimum(evidence, WEAK_EVIDENCE, out=evidence, where=on_timetable)

    usual_beat = _quantile(np.where(beats, gaps, np.nan), 0.5)
    columns = least, evidence, usual_beat, _quantile(gaps, 0.1), _quantile(gaps, 0.999)
    return Signs(*np.hstack(columns).T)


def _hole(sizes: Array) -> tuple[Array, Array]:
    """For a table of early changes, the most likely deadband and the evidence for it, as columns.

    Each change is tried as the deadband. If small changes were the most common, then of the changes
    under twice that size, at most a half would be over it. For a coarse sensor it is two thirds,
    since its smallest change can be up or down.
    """
    sizes = np.sort(sizes, axis=1)
    earlier = np.pad(sizes, [(0, 0), (MOST_TIES, 0)])
    distinct = sizes * (1 - ROUNDING) > earlier[:, MOST_TIES - 1 : -1]
    varied = np.pad(sizes * (1 - ROUNDING) > earlier[:, :-MOST_TIES], [(0, 0), (1, 0)]).cumsum(1)
    # `ends[reach]` is, for each size tried, the index of the first change beyond that reach.
    index, rows = np.arange(sizes.shape[1]), np.arange(len(sizes))[:, None]
    ends = {reach: _count_under(sizes, (reach - ROUNDING) * sizes) for reach in REACHES}

    # Changes of any size count if hardly any is smaller: the rule is taken to allow one in 100.
    evidence = (ends[2.0] - index) * math.log(0.99 / (2 / 3)) + index * math.log(0.01 / (1 / 3))
    # Varied changes rule out a coarse sensor. Then one in 20 may be smaller, as lost reports cause,
    # and repeats are ignored, since a hub repeats a value whenever it sends something else.
    smaller = index - np.count_nonzero(sizes == 0, axis=1, keepdims=True)
    for reach in REACHES:
        just_over = varied[rows, ends[reach]] - varied[:, :-1]
        found = just_over * math.log(0.95 / (1 - 1 / reach)) + smaller * math.log(0.05 * reach)
        np.maximum(evidence, found, out=evidence)
    evidence[~distinct] = 0
    best = evidence.argmax(axis=1)[:, None]
    return sizes[rows, best], evidence[rows, best]


def _log_ways(total: Rows, drawn: Rows) -> Array:
    """The logarithm of the number of ways to draw so many, in order, from a total."""
    return np.asarray(gammaln(total + 1) - gammaln(total - drawn + 1))


def _count_under(table: Array, limits: Array) -> Rows:
    """For each limit, how many entries of its row of the sorted `table` are under it."""
    return np.array([row.searchsorted(each) for row, each in zip(table, limits, strict=True)])


def _table(tracks: Tracks, rows: Rows, values: Array) -> Array:
    first, stop = tracks.edges[rows, None], tracks.edges[rows + 1, None]
    index = first + np.arange((stop - first).max())
    return np.where(index < stop, values.take(index, mode="clip"), np.nan)


def _quantile(table: Array, share: float) -> Array:
    """A quantile of each row, rounded down to one of its entries, as a column."""
    ranks = share * (np.count_nonzero(~np.isnan(table), axis=1, keepdims=True) - 1)
    return np.take_along_axis(np.sort(table, axis=1), ranks.astype(np.intp), axis=1)
