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
    """Redistributes the wake-up `frequencies` among the locations in the patch of `sleeper`.

    `sleeper` is the row of the node that is asking when to wake. `weights` says how much each
    location's errors count, and `answering` marks the locations that can be expected to report.
    `cycle` is in seconds. A location's share grows with its gain, which is the cost of the errors
    that its reading removes.

    Returns the new frequencies, the rows of the sleeper's neighbours, and each neighbour's overlap.
    The overlap is the share of a reading's gain that is wasted if that neighbour and the sleeper
    wake in the same step.
    """
    gains, total_weight, bonus = np.zeros((3, len(weights)))
    neighbours, overlaps = [NO_ROWS], [np.empty(0)]
    for objective in objectives:
        for window in objective.field.present(objective.field.patches.number[sleeper, None]):
            member_rows, core = (
                window.member_rows[0],
                slice(window.patches.core_sizes[window.numbers[0]]),
            )
            # Take the time of the sleeper's last believed reading as the present. Its clock may be
            # wrong, so `at` may be far from the times of the readings.
            tracks = objective.field.evidence.newest().believed
            own = tracks.time[tracks.edges[sleeper] : tracks.edges[sleeper + 1]]
            now = own[-1] if len(own) else at
            correlation, costs = _errors_if_all_read(objective, window, now, now + cycle / 2)
            costs *= weights[member_rows]
            reports = objective.reports[member_rows]
            own = _gains(correlation, costs, reports & answering[member_rows]) * reports
            gains[member_rows[core]] += own[core]
            total_weight[member_rows[core]] += objective.weight
            neighbours.append(member_rows)
            member = int((member_rows == sleeper).argmax())
            overlaps.append(objective.weight * _overlaps(correlation, costs, own, member))
        if objective.bonus is not None:
            bonus += objective.bonus
    rows = total_weight.nonzero()[0]
    if not gains.any():
        return frequencies, NO_ROWS, np.empty(0)
    # A bonus is added to half the logarithm of a gain (see `choose`), so here it is a factor.
    favour = np.exp(2 * (bonus[rows] - bonus[rows].max()))
    shares = (gains[rows] / total_weight[rows] * favour) ** tuning.GAIN_POWER
    frequencies = frequencies.copy()
    frequencies[rows] = shares / (shares.sum() or 1.0) * (frequencies[rows].sum() or 1.0)
    return frequencies, np.concatenate(neighbours), np.concatenate(overlaps) / total_weight[sleeper]


def _errors_if_all_read(
    objective: Objective, window: Conditioned, now: float, then: float
) -> tuple[Array, Array]:
    """The correlations and costs of the members' errors at time `then`, if all were read at `now`.

    Supposing that all were read keeps the result from depending on which were in fact read lately.
    """
    size = window.member_rows.shape[1]
    members, times = np.tile(np.arange(size), (1, 2)), np.repeat([[then, now]], size, axis=1)
    mean, spread, joint = window.predict_jointly(times, members)
    mean, spread, covariance = mean[0, :size], spread[0, :size], given(joint[0], size, KNOWN)
    variance = np.maximum(covariance.diagonal(), KNOWN * joint[0].diagonal()[:size])
    correlation = np.clip(covariance / np.sqrt(variance * variance[:, None]), -1, 1)
    np.fill_diagonal(correlation, 1)

    # Scale each squared error by the share of its variance that those readings leave unexplained.
    costs = relative_errors(
        objective.squared_errors(mean, spread) * variance / joint[0].diagonal()[:size]
    )
    costs += objective.alarm_costs(window, times[:, :size], mean[None], spread[None])[0]
    return correlation, objective.weight * costs


def _gains(correlation: Array, costs: Array, read: Mask) -> Array:
    """The cost that each location's reading removes, given the other locations that are `read`.

    The other locations' readings will not be fresh, so each is given as much noise as signal. A
    location that is not `read` is given so much noise that it has no effect.
    """
    precision = np.linalg.inv(correlation + np.diag(np.where(read, 1.0, 1 / KNOWN)))
    gain = correlation @ precision
    given_all = correlation - gain @ correlation
    # Row i is the posterior covariance of location i with every location, given all readings but
    # its own. One rank-one correction leaves that reading out.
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
    # `alone[j]` is the cost that reading j removes by itself. `second[i, j] / (1 - squares[i, j])`
    # is the cost that it removes after reading i, and `lost[i, j]` is the difference.
    alone, squares = products.diagonal(), correlation**2
    second = alone - 2 * correlation * products + squares * alone[:, None]
    lost = (alone - second / np.maximum(1 - squares, KNOWN)) / alone.mean()
    np.fill_diagonal(lost, 0)
    np.fill_diagonal(lost, lost.sum(axis=1) / (len(costs) - 1))
    # A random partner is drawn in proportion to how often each location wakes.
    partner_chance = gains**tuning.GAIN_POWER / (gains**tuning.GAIN_POWER).sum()
    usual = lost @ partner_chance
    overlaps: Array = lost[member] - usual - usual[member] + usual @ partner_chance
    overlaps[member] = 0
    return overlaps
