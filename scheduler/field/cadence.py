"""What a sleeping node's neighbourhood gains from each location's readings, in the long run."""

from collections.abc import Sequence

import numpy as np

from scheduler.columns import NO_ROWS, Array, Mask, Rows
from scheduler.field.choice import KNOWN, Objective, costs_of, relative_errors, squared_errors
from scheduler.field.window import Window

GAIN_POWER = 0.7
"""Polls go as the root of a gain where errors build up, and more steeply where they do not."""


def cadence(
    objectives: Sequence[Objective],
    sleeper: int,
    frequencies: Array,
    weights: Array,
    answering: Mask,
    at: float,
    cycle: float,
) -> tuple[Array, Rows, Array]:
    """Shares out the `frequencies` anew within the sleeper's patch.

    Returns them, and the sleeper's neighbours with their overlaps.
    """
    gains, stakes, bonus = np.zeros((3, len(weights)))
    neighbours, overlaps = [NO_ROWS], [np.empty(0)]
    for objective in objectives:
        if window := objective.field.window_of(sleeper):
            members, core = window.patch.members, slice(window.patch.core)
            # The present by the sleeper's own clock, which may be wrong.
            now = np.nan_to_num(objective.field.evidence.last_time[sleeper], nan=at)
            correlation, costs = _changes(objective, window, now, now + cycle / 2)
            costs *= weights[members]
            reports = objective.reports[members]
            own = _gains(correlation, costs, reports & answering[members]) * reports
            gains[members[core]] += own[core]
            stakes[members[core]] += objective.weight
            neighbours.append(members)
            place = int((members == sleeper).argmax())
            overlaps.append(objective.weight * _overlaps(correlation, costs, own, place))
        if objective.bonus is not None:
            bonus += objective.bonus
    rows = stakes.nonzero()[0]
    if not gains.any():
        return frequencies, NO_ROWS, np.empty(0)
    favour = np.exp(2 * (bonus[rows] - bonus[rows].max()))
    shares = (gains[rows] / stakes[rows] * favour) ** GAIN_POWER
    frequencies = frequencies.copy()
    frequencies[rows] = shares / (shares.sum() or 1.0) * (frequencies[rows].sum() or 1.0)
    return frequencies, np.concatenate(neighbours), np.concatenate(overlaps) / stakes[sleeper]


def _changes(objective: Objective, window: Window, now: float, then: float) -> tuple[Array, Array]:
    """The correlations and costs of the errors `then`, if every member were read `now`.

    That leaves out who happens to have been read lately.
    """
    size = len(window.patch.members)
    mean, spread, joint = window.joint(np.tile(np.arange(size), 2), np.repeat([then, now], size))
    later, present = slice(size), slice(size, None)
    explained = np.linalg.solve(
        joint[present, present] + 1e-4 * np.eye(size), joint[present, later]
    )
    covariance = joint[later, later] - joint[later, present] @ explained
    variance = np.maximum(covariance.diagonal(), KNOWN)
    correlation = np.clip(covariance / np.sqrt(variance * variance[:, None]), -1, 1)
    np.fill_diagonal(correlation, 1)

    squares = squared_errors(window, mean[later], spread[later]) * variance
    relative = relative_errors(squares)
    return correlation, costs_of(objective, window, mean[later], spread[later], relative)


def _gains(correlation: Array, costs: Array, read: Mask) -> Array:
    """The cost that each reading removes, when those of the others that are `read` are half known.

    Half known is a reading with as much noise as signal: on average it is not fresh.
    """
    precision = np.linalg.inv(correlation + np.diag(np.where(read, 1.0, 1 / KNOWN)))
    gain = correlation @ precision
    given_all = correlation - gain @ correlation
    # Row i is location i's covariance with everything, its own reading left out.
    given_others = given_all + (gain.diagonal() / precision.diagonal())[:, None] * gain.T
    return np.asarray(given_others**2 @ costs / np.maximum(given_others.diagonal(), KNOWN))


def _overlaps(correlation: Array, costs: Array, gains: Array, place: int) -> Array:
    """How much less two readings remove together than apart, in average readings.

    Somebody must share each step, so only what is more than usual for the two of them counts.
    """
    if len(costs) < 2 or not gains.any():
        return np.zeros(len(costs))
    products = (correlation * costs) @ correlation
    alone, squares = products.diagonal(), correlation**2
    second = alone - 2 * correlation * products + squares * alone[:, None]
    lost = (alone - second / np.maximum(1 - squares, KNOWN)) / alone.mean()
    np.fill_diagonal(lost, 0)
    np.fill_diagonal(lost, lost.sum(axis=1) / (len(costs) - 1))
    company = gains**GAIN_POWER / (gains**GAIN_POWER).sum()
    usual = lost @ company
    overlaps: Array = lost[place] - usual - usual[place] + usual @ company
    overlaps[place] = 0
    return overlaps
