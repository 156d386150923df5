"""How often each sleeping node should wake, by what its readings teach about its neighbours."""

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
    """Shares out the wake-up `frequencies` anew among the locations of the sleeper's patch.

    Returns the new frequencies, the sleeper's neighbours, and for each neighbour the overlap: what
    is lost if it wakes in the same step as the sleeper.
    """
    gains, stakes, bonus = np.zeros((3, len(weights)))
    neighbours, overlaps = [NO_ROWS], [np.empty(0)]
    for objective in objectives:
        for window in objective.field.present(objective.field.patches.number[sleeper, None]):
            member_rows, core = (
                window.member_rows[0],
                slice(window.patches.core_sizes[window.numbers[0]]),
            )
            # The present by the sleeper's own clock, which may be wrong.
            tracks = objective.field.evidence.newest().believed
            own = tracks.time[tracks.edges[sleeper] : tracks.edges[sleeper + 1]]
            now = own[-1] if len(own) else at
            correlation, costs = _changes(objective, window, now, now + cycle / 2)
            costs *= weights[member_rows]
            reports = objective.reports[member_rows]
            own = _gains(correlation, costs, reports & answering[member_rows]) * reports
            gains[member_rows[core]] += own[core]
            stakes[member_rows[core]] += objective.weight
            neighbours.append(member_rows)
            member = int((member_rows == sleeper).argmax())
            overlaps.append(objective.weight * _overlaps(correlation, costs, own, member))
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

    Supposing that keeps the result from depending on which members happen to have been read lately.
    """
    size = window.member_rows.shape[1]
    members, times = np.tile(np.arange(size), (1, 2)), np.repeat([[then, now]], size, axis=1)
    mean, spread, joint = window.predict_jointly(times, members)
    mean, spread, covariance = mean[0, :size], spread[0, :size], given(joint[0], size, KNOWN)
    variance = np.maximum(covariance.diagonal(), KNOWN * joint[0].diagonal()[:size])
    correlation = np.clip(covariance / np.sqrt(variance * variance[:, None]), -1, 1)
    np.fill_diagonal(correlation, 1)

    costs = relative_errors(
        objective.squared_errors(mean, spread) * variance / joint[0].diagonal()[:size]
    )
    costs += objective.alarm_costs(window.member_rows[0], mean, spread)
    return correlation, objective.weight * costs


def _gains(correlation: Array, costs: Array, read: Mask) -> Array:
    """The cost that each location's reading removes, given the other locations that are `read`.

    Their readings will not be fresh, so each is taken to have as much noise as signal.
    """
    precision = np.linalg.inv(correlation + np.diag(np.where(read, 1.0, 1 / KNOWN)))
    gain = correlation @ precision
    given_all = correlation - gain @ correlation
    # Row i is location i's covariance with everything, its own reading left out.
    given_others = given_all + (gain.diagonal() / precision.diagonal())[:, None] * gain.T
    return np.asarray(given_others**2 @ costs / np.maximum(given_others.diagonal(), KNOWN))


def _overlaps(correlation: Array, costs: Array, gains: Array, member: int) -> Array:
    """How much less cost `member` and each other location remove together than apart.

    The unit is the gain of an average reading. Every location must share its step with some other,
    so the overlap that either of the two has with a random partner is subtracted.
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
    overlaps: Array = lost[member] - usual - usual[member] + usual @ company
    overlaps[member] = 0
    return overlaps
