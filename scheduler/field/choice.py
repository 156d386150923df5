"""Picks the locations whose readings would remove the most error, each given those before."""

import heapq
from collections.abc import Iterator
from itertools import islice

import numpy as np

from scheduler.field.answers import Outlook
from scheduler.field.arrays import Array, Index, typical

# Favouring the long unread looks further ahead than one step, and shows the model every pair.
AGE_POWER = 0.5
LARGEST_STAKE = 8.0


def choose(
    groups: list[tuple[Outlook, Index, Index]],
    wanted: Array,
    taken: Array,
    weights: Array,
    bonus: Array,
    count: int,
) -> list[tuple[float, int]]:
    """(gain, position) of each pick. A group is an outlook, its rows and their positions."""
    stake = typical(np.concatenate([outlook.stakes[rows] for outlook, rows, _ in groups])) or 1.0
    age = typical(np.concatenate([outlook.ages[rows] for outlook, rows, _ in groups])) or 1.0
    runs = []
    for outlook, rows, positions in groups:
        stakes = np.minimum(outlook.stakes[rows], LARGEST_STAKE * stake) / stake
        ages = np.minimum(outlook.ages[rows], 100 * age) / age
        worth = ages**AGE_POWER / np.maximum(outlook.doubts[rows], 1) ** 2
        runs.append(
            _greedy(
                outlook.covariance[rows][:, rows],
                stakes**2 * weights[positions],
                worth,
                np.where(wanted[positions], bonus[positions], -np.inf),
                taken[positions].nonzero()[0],
                positions,
            )
        )
    return list(islice(heapq.merge(*runs, key=lambda pick: -pick[0]), count))


def _greedy(
    covariance: Array, costs: Array, worth: Array, bonus: Array, taken: Index, positions: Index
) -> Iterator[tuple[float, int]]:
    def read(row: int) -> None:
        column = covariance[row] / (abs(covariance[row, row]) + 1e-9) ** 0.5
        covariance[...] -= column[:, None] * column

    for row in taken:
        read(row)
    for _ in range(np.isfinite(bonus).sum()):
        removed = (covariance * covariance) @ costs / (np.abs(covariance.diagonal()) + 1e-9)
        gains = np.log1p(worth * removed) / 2 + bonus
        row = gains.argmax()
        yield float(gains[row]), int(positions[row])
        bonus[row] = -np.inf
        read(row)
