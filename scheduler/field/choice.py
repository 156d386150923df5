"""Picks the locations whose readings would remove the most error, each given those before."""

import heapq
from collections.abc import Iterator
from itertools import islice

import numpy as np

from scheduler.field.answers import Outlook
from scheduler.field.arrays import Array, Index, Mask, typical

# Favouring the long unread looks further ahead than one step, and shows the model every pair.
AGE_POWER = 0.9
# No error counts for more than this many typical ones. An erratic location's counts for one until
# it has waited a typical time, so garbage gets about twice its share of the polls at most.
LARGEST_ERROR = 8.0
OLDEST = 16.0  # typical ages

Pick = tuple[float, int]


def choose(
    groups: list[tuple[Outlook, Index]], taken: Mask, weights: Array, bonus: Array, count: int
) -> list[Pick]:
    """(gain, position) of each pick, from outlooks and the positions of their rows.

    A gain is ½ ln(1 + the squared error removed, in typical squared errors), plus `bonus`,
    which is −inf at the positions that may not be picked.
    """
    error = typical(np.concatenate([outlook.sd for outlook, _ in groups])) or 1.0
    age = typical(np.concatenate([outlook.ages for outlook, _ in groups])) or 1.0
    runs = []
    for outlook, positions in groups:
        largest = np.where(outlook.erratic & (outlook.ages < age), error, LARGEST_ERROR * error)
        costs = (np.minimum(outlook.sd, largest) / error) ** 2 * weights[positions]
        # A reading that is held back teaches nothing, so each one in a row lowers the hope.
        worth = (np.minimum(outlook.ages, OLDEST * age) / age) ** AGE_POWER
        worth /= np.maximum(outlook.doubts, 1) ** 3
        if outlook.correlation is None:
            runs.append(_ranked(np.log1p(worth * costs) / 2 + bonus[positions], positions))
        else:
            given = taken[positions].nonzero()[0]
            runs.append(
                _greedy(outlook.correlation, costs, worth, bonus[positions], given, positions)
            )
    return list(islice(heapq.merge(*runs, key=lambda pick: -pick[0]), count))


def _ranked(gains: Array, positions: Index) -> Iterator[Pick]:
    order = np.argsort(-gains, kind="stable")[: np.isfinite(gains).sum()]
    return zip(gains[order].tolist(), positions[order].tolist(), strict=True)


def _greedy(
    errors: Array, costs: Array, worth: Array, bonus: Array, given: Index, positions: Index
) -> Iterator[Pick]:
    """Reading a row takes a rank-one term off the correlation `errors`.

    The terms are kept apart and never subtracted, so a pick costs one product with a vector.
    """
    picks = int(np.isfinite(bonus).sum())
    terms = np.zeros((len(given) + picks, len(errors)))
    # A row's reading would remove `shared / left` of the cost.
    shared, left = (errors * errors) @ costs, np.ones(len(errors))
    for done in range(len(terms)):
        if done < len(given):
            row = given.item(done)
        else:
            gains = np.log1p(worth * np.maximum(shared, 0) / np.maximum(left, 1e-7)) / 2 + bonus
            row = int(gains.argmax())
            yield gains.item(row), positions.item(row)
            bonus[row] = -np.inf
        if left[row] > 1e-7:
            earlier = terms[:done]
            term = terms[done] = (errors[row] - earlier[:, row] @ earlier) / left[row] ** 0.5
            weighted = costs * term
            overlap = errors @ weighted - (earlier @ weighted) @ earlier
            shared += term * (term * (weighted @ term) - 2 * overlap)
            left -= term * term
