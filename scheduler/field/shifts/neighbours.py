"""Who each location is compared with, and which locations are most worth examining."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from scheduler.columns import Array, Rows
from scheduler.evar import LARGEST
from scheduler.field.shifts.panel import run_means
from scheduler.screening import Tracks

NEIGHBOURS = 10
"""A location is compared with at most this many others."""
LARGEST_GROUP = 2048
"""Neighbours are sought within groups of at most this many locations, to keep the cost linear."""
MOST_PERIODS = 256
"""Correlations are measured on the locations' means in at most this many periods."""


class Neighbours(NamedTuple):
    """The result of `find_neighbours`. The arrays have an entry for each of its `rows`.

    Attributes
    ----------
    rows
        (location, neighbour): the neighbours' rows, closest first.
    correlations
        (location, neighbour): the correlation of their changes with the location's.
    by_chance
        A correlation that unrelated locations seldom reach.
    suspicion
        A crude measure of how much the location has moved against its neighbours.
    """

    rows: Rows
    correlations: Array
    by_chance: float
    suspicion: Array


def find_neighbours(tracks: Tracks, values: Array, rows: Rows, positions: Array) -> Neighbours:
    """For each of `rows`, the others whose changes are most like its own.

    Changes are compared, rather than levels, because a shift hardly alters them.
    """
    table = _period_means(tracks, values, rows)
    changes = np.diff(table)
    changes -= changes.mean(axis=1, keepdims=True)
    # Damp the largest changes, so that one storm or step does not decide who is a neighbour.
    changes = np.tanh(changes / (2 * np.abs(changes).mean(axis=1, keepdims=True) + 1e-12))
    changes /= np.linalg.norm(changes, axis=1, keepdims=True) + 1e-12

    count = min(NEIGHBOURS, len(rows) - 1)
    closest, correlations = np.empty((len(rows), count), np.intp), np.empty((len(rows), count))
    suspicion = np.empty(len(rows))
    for group in _groups(positions[rows]):
        unlike = -changes[group] @ changes[group].T
        np.fill_diagonal(unlike, np.inf)
        best = unlike.argpartition(count - 1)[:, :count]
        best = np.take_along_axis(best, np.take_along_axis(unlike, best, 1).argsort(), 1)
        closest[group], correlations[group] = group[best], -np.take_along_axis(unlike, best, 1)
        suspicion[group] = _suspicion(table[group], best)
    # The more locations there are to choose from, the higher the best chance correlation.
    standard_errors = max(3.5, 0.8 + np.sqrt(2 * np.log(min(len(rows), LARGEST_GROUP))))
    by_chance = standard_errors / table.shape[1] ** 0.5
    return Neighbours(rows[closest], correlations, by_chance, suspicion)


def _period_means(tracks: Tracks, values: Array, rows: Rows) -> Array:
    """(location, period): standardised means. An empty period repeats the one before it."""
    periods = int(min(np.median(np.diff(tracks.edges)[rows]) // 1.5, MOST_PERIODS))
    edges = np.sort(tracks.time)[np.arange(1, periods) * len(tracks) // periods]
    # The readings of the locations that are not in `rows` go to a last row, which is dropped.
    place = np.full(tracks.locations, len(rows))
    place[rows] = np.arange(len(rows))
    cells, size = place[tracks.row] * periods + edges.searchsorted(tracks.time), len(rows) * periods
    sums, counts = (
        np.bincount(cells, it, size)[:size].reshape(-1, periods) for it in (values, None)
    )
    filled = np.where(counts > 0, np.arange(periods), (counts > 0).argmax(axis=1)[:, None])
    table = np.take_along_axis(sums / np.maximum(counts, 1), np.maximum.accumulate(filled, 1), 1)
    table -= table.mean(axis=1, keepdims=True)
    return np.asarray(table / (table.std(axis=1, keepdims=True) + 1e-300))


def _groups(positions: Array) -> list[Rows]:
    """Equal groups of locations: near each other if all have positions, or else in their order."""
    order = np.arange(len(positions))
    if len(order) > LARGEST_GROUP and np.isfinite(positions).all():
        order = KDTree(positions.clip(-LARGEST, LARGEST)).indices
    return np.array_split(order, -(-len(order) // LARGEST_GROUP))


def _suspicion(table: Array, closest: Rows) -> Array:
    """For each row, the larger of the rough t statistics of its best ramp and its largest jump."""
    return np.maximum(_rough_ramp_t(table, closest), _rough_jump_t(table, closest))


def _rough_ramp_t(table: Array, closest: Rows) -> Array:
    """The test of `regression.py`, cut down so that it runs for all locations at once."""
    blocks = min(table.shape[1], 32)
    means, steps = run_means(table, blocks), np.triu(np.ones((blocks, blocks)))[2:]
    shapes = np.concatenate([steps, steps.cumsum(axis=1)])
    # Whiten the series, as if every location's errors had an autocorrelation of 0.6.
    own, shapes = (it[:, 1:] - 0.6 * it[:, :-1] for it in (means, shapes))
    own, shapes = (it - it.mean(axis=1, keepdims=True) for it in (own, shapes))
    others = own[closest]
    gram = others @ others.swapaxes(1, 2) + 0.02 * np.eye(closest.shape[1])
    # With the neighbours made orthonormal, what they explain of a series is its projection.
    others = np.linalg.inv(np.linalg.cholesky(gram)) @ others
    rest = own - (np.vecdot(others, own[:, None])[:, None] @ others)[:, 0]
    left = (shapes**2).sum(axis=1) - ((others @ shapes.T) ** 2).sum(axis=1)
    gain = ((rest @ shapes.T) ** 2 / (left + 1e-9)).max(axis=1)
    noise = np.maximum(np.vecdot(rest, own) - gain, 1e-9) / (blocks - closest.shape[1])
    return np.asarray(np.sqrt(gain / noise))


def _rough_jump_t(table: Array, closest: Rows) -> Array:
    """Each row's largest change against its neighbours' mean, over twice its mean change."""
    changes = np.abs(np.diff(table - sum(table[each] for each in closest.T) / closest.shape[1]))
    return np.asarray(changes.max(axis=1) / (2 * changes.mean(axis=1) + 1e-9))
