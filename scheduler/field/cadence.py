"""What a sleeping node's neighbourhood gains from each location's readings, in the long run."""

from collections.abc import Sequence

import numpy as np

from scheduler.columns import NO_ROWS, Array, Mask, Rows
from scheduler.field import tuning
from scheduler.field.conditioned import Conditioned
from scheduler.field.posterior import given
from scheduler.field.selection import KNOWN, Objective, relative_errors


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
        for window in objective.field.present(objective.field.patches.number[sleeper, None]):
            members, core = window.members[0], slice(window.patches.core_sizes[window.numbers[0]])
            # The present by the sleeper's own clock, which may be wrong.
            tracks = objective.field.evidence.newest().believed
            own = tracks.time[tracks.edges[sleeper] : tracks.edges[sleeper + 1]]
            now = own[-1] if len(own) else at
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
    shares = (gains[rows] / stakes[rows] * favour) ** tuning.GAIN_POWER
    frequencies = frequencies.copy()
    frequencies[rows] = shares / (shares.sum() or 1.0) * (frequencies[rows].sum() or 1.0)
    return frequencies, np.concatenate(neighbours), np.concatenate(overlaps) / stakes[sleeper]


def _changes(
    objective: Objective, window: Conditioned, now: float, then: float
) -> tuple[Array, Array]:
    """The correlations and costs of the errors `then`, if every member were read `now`.

    That leaves out who happens to have been read lately.
    """
    size = window.members.shape[1]
    places, times = np.tile(np.arange(size), (1, 2)), np.repeat([[then, now]], size, axis=1)
    mean, spread, joint = window.predict_jointly(times, places)
    mean, spread, covariance = mean[0, :size], spread[0, :size], given(joint[0], size, KNOWN)
    variance = np.maximum(covariance.diagonal(), KNOWN * joint[0].diagonal()[:size])
    correlation = np.clip(covariance / np.sqrt(variance * variance[:, None]), -1, 1)
    np.fill_diagonal(correlation, 1)

    costs = relative_errors(
        objective.squared_errors(mean, spread) * variance / joint[0].diagonal()[:size]
    )
    costs += objective.alarm_costs(window.members[0], mean, spread)
    return correlation, objective.weight * costs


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
    company = gains**tuning.GAIN_POWER / (gains**tuning.GAIN_POWER).sum()
    usual = lost @ company
    overlaps: Array = lost[place] - usual - usual[place] + usual @ company
    overlaps[place] = 0
    return overlaps
