"""Picks polls greedily: each is the one that removes the most error, given the earlier picks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from scheduler.columns import Array, Mask, Rows
from scheduler.evar import LARGEST
from scheduler.field import tuning
from scheduler.field.conditioned import Conditioned
from scheduler.field.distributions import chance_of
from scheduler.field.field import Field
from scheduler.field.patches import Patches
from scheduler.field.posterior import given
from scheduler.field.transform import typical
from scheduler.readings import Readings
from scheduler.screening import find

MOST_PLANNED = 128
"""A patch takes account of at most this many planned readings."""
LEAST_COST = 1e-100
"""Added to each cost, to avoid division by zero."""
KNOWN = 1e-4
"""A location counts as known once only this share of its variance is left. A supposed future
reading is given this share of the variance as its noise."""


@dataclass(frozen=True, eq=False)
class Objective:
    """One quantity's part in the cost that polls should reduce. Arrays are by location."""

    field: Field
    weight: float
    reports: Mask
    """Marks the locations whose answer to a poll would include this quantity."""
    above: Array | None = None
    below: Array | None = None
    """Each location's upper and lower thresholds; NaN where it has none."""
    warn_within: float | None = None
    """The seconds ahead within which a crossing should be seen coming."""
    bonus: Array | None = None
    """Added to each location's gain in `choose`. It comes from the `risk` setting."""

    def squared_errors(self, mean: Array, spread: Array) -> Array:
        """The expected squared errors in the readings' own unit, up to a constant factor."""
        below, above = self.field.parameters.warp.scaled_inverse(
            np.array([mean - spread, mean + spread])
        )
        return np.asarray(np.minimum(np.fmax(above - below, 0), LARGEST) ** 2)

    def alarm_costs(self, stack: Conditioned, times: Array, mean: Array, spread: Array) -> Array:
        """The cost of not knowing which side of its thresholds each member is on, or soon will be.

        `mean` and `spread` are the predictions for `times`, as (window, member). The cost is
        largest at an even chance. Its unit is the mean of the locations' squared errors.
        """
        costs = np.zeros(mean.shape)
        sides = [(side, it) for side, it in ((1, self.above), (-1, self.below)) if it is not None]
        forecasts = []
        if self.warn_within and sides:
            # The median ignores a member whose clock is wrong.
            now = np.median(times, axis=1, keepdims=True)
            later = (now + share * self.warn_within for share in tuning.LOOKS_AHEAD)
            forecasts = [stack.predict_jointly(each)[:2] for each in later]
        for side, thresholds in sides:
            bar = self.field.parameters.warp(thresholds[stack.member_rows])
            chance = chance_of(side * (mean - bar) / spread / tuning.CROSSING_WIDTH)
            for later_mean, later_spread in forecasts:
                # A crossing that is likely to come counts as one that is in doubt now.
                coming = np.minimum(chance_of(side * (later_mean - bar) / later_spread), 0.5)
                chance = np.maximum(chance, coming)
            costs += tuning.CROSSING_COST * np.fmax(4 * chance * (1 - chance), 0)
        return costs


def relative_errors(squares: Array) -> Array:
    """The squared errors, capped so that no location can draw every poll, over their mean."""
    decile = typical(squares, 0.9) or 1.0
    limits = np.where(
        squares > tuning.GARBAGE_ERROR * decile, tuning.GARBAGE_COST, tuning.LARGEST_COST
    )
    squares = np.minimum(squares, decile * limits)
    return squares / (squares.sum() / len(squares) or 1.0)


class _JointErrors:
    """The joint errors of one quantity in each patch, which shrink as locations are picked."""

    def __init__(
        self, objective: Objective, weights: Array, at: float, idle: Array, planned: Readings | None
    ) -> None:
        field, patches = objective.field, objective.field.patches
        now, plan = _times_and_plan(objective, at, idle, planned)
        count, width = patches.member_rows.shape
        self._member_rows, self._reports, self._home = (
            patches.member_rows,
            objective.reports,
            patches.home,
        )
        covariance = np.zeros((count, width, width))
        # `unplanned` is each member's variance before any planned readings. It stays infinite in a
        # patch that has no reading, which makes that patch's costs zero.
        squares, costs, unplanned = np.zeros((3, count, width))
        unplanned += np.inf
        for stack in field.present():
            mean, spread, unplanned[stack.numbers], covariance[stack.numbers] = _predict(
                stack, now[stack.member_rows], plan
            )
            squares[stack.numbers] = objective.squared_errors(mean, spread)
            costs[stack.numbers] = objective.alarm_costs(
                stack, now[stack.member_rows], mean, spread
            )
        relative = np.zeros(len(weights))
        relative[patches.rows] = relative_errors(squares.take(self._home[patches.rows]))
        costs += relative[self._member_rows]
        # Removing a share of a location's variance removes the same share of its cost.
        costs = costs * (objective.weight * weights)[self._member_rows] / unplanned
        # Scale each column of the covariance by the root of that member's cost per unit of
        # variance. Reading a member then removes the cost: its row's sum of squares / its variance.
        self._roots = np.sqrt(costs + LEAST_COST)
        self._scaled = np.multiply(covariance, self._roots[:, None], out=covariance)
        self._known = KNOWN * unplanned

        # Favour locations that have long been unread, as `tuning.AGE_POWER` explains.
        age = typical(idle[patches.rows]) or 1.0
        power = (
            tuning.AGE_POWER + tuning.AGE_SLOPE * patches.typical_kernel.autocorrelation(age) ** 3
        )
        self._age_factor = np.minimum(idle / age, tuning.LARGEST_COST) ** power * objective.reports
        self._removed: Array | None = None

    def gains(self, picked: Mask) -> Array:
        """The cost that each location's reading would remove, weighted by its time unread.

        `picked` marks the locations picked since the last call. The covariance is first conditioned
        on their readings, in place, by one rank-one update for each.
        """
        numbers, members = (picked & self._reports)[self._member_rows].nonzero()
        for number, member in zip(numbers.tolist(), members.tolist(), strict=True):
            scaled = self._scaled[number]
            row = scaled[member].copy()
            column = row / self._roots[number]
            if (variance := column.item(member)) > self._known.item(number, member):
                blas.dger(-1 / variance, row, column, a=scaled.T, overwrite_a=True)
        # Recompute only the patches that changed, unless they may be half of all or more.
        if self._removed is None or 2 * len(numbers) >= len(self._member_rows):
            self._removed = self._removed_in(slice(None))
        else:
            self._removed[numbers] = self._removed_in(numbers)
        return np.asarray(self._removed.take(self._home) * self._age_factor)

    def _removed_in(self, patches: Rows | slice) -> Array:
        scaled = self._scaled[patches]
        variance = scaled.diagonal(0, 1, 2) / self._roots[patches]
        return np.asarray(np.vecdot(scaled, scaled) / np.maximum(variance, self._known[patches]))


def choose(
    objectives: Sequence[Objective],
    free: Rows,
    taken: Rows,
    weights: Array,
    k: int,
    at: float,
    idle: Array,
    planned: Readings | None = None,
) -> tuple[Rows, Array]:
    """Up to `k` of the `free` rows, best first, and their gains.

    `taken` rows are being polled already. `planned` readings are those that earlier steps of a plan
    will bring; only their locations and times are used. `weights` says how much each location's
    errors count, and `idle` is the seconds since its last reading. A gain is ½ ln(1 + the cost
    removed), plus any bonus.
    """
    bonus, picked = np.full(len(weights), -np.inf), np.zeros(len(weights), np.bool_)
    bonus[free], picked[taken] = 0, True
    for objective in objectives:
        if objective.bonus is not None:
            bonus += objective.bonus
    first, *others = (
        _JointErrors(objective, weights, at, idle, planned) for objective in objectives
    )
    patches = objectives[0].field.patches
    rows, gains = np.empty(min(k, len(free)), np.intp), np.empty(min(k, len(free)))
    done = 0
    while done < len(rows):
        removed = sum((each.gains(picked) for each in others), first.gains(picked))
        scores = np.log1p(np.abs(removed)) / 2 + bonus
        best = _next_picks(patches, scores, len(rows) - done)
        rows[done : done + len(best)], gains[done : done + len(best)] = best, scores[best]
        picked = np.zeros(len(weights), np.bool_)
        picked[best], bonus[best] = True, -np.inf
        done += len(best)
    order = (-gains).argsort(kind="stable") if len(patches.member_rows) > 1 else slice(None)
    return rows[order], gains[order]


def _next_picks(patches: Patches, scores: Array, wanted: int) -> Rows:
    """The best location of each patch, where that is among the `wanted` best of all.

    Patches hardly affect each other, so picking one location at a time would pick these too.
    """
    if len(patches.member_rows) == 1:
        return np.array([scores.argmax()])
    in_core = np.arange(patches.member_rows.shape[1]) < patches.core_sizes[:, None]
    members = np.where(in_core, scores[patches.member_rows], -np.inf).argmax(axis=1)
    best: Rows = patches.member_rows[np.arange(len(members)), members]
    among_best = scores[best] >= np.partition(scores, -wanted)[-wanted]
    return np.asarray(best[among_best][:wanted])


def _times_and_plan(
    objective: Objective, at: float, idle: Array, planned: Readings | None
) -> tuple[Array, tuple[Rows, Array] | None]:
    """The time to predict each location for, and the planned readings' rows and times.

    A location's time is that of its last believed or planned reading up to `at`, plus how long it
    has been `idle`. Using `at` itself would draw polls to a sensor whose clock is slow, or whose
    readings are never believed. The planned readings are sorted with the nearest to `at` first.
    """
    evidence, plan = objective.field.evidence, None
    last = evidence.newest().believed.last_times()
    if planned:
        rows, known = find(evidence.ids, planned.id)
        known[known] = objective.reports[rows[known]]
        rows, times = rows[known], planned.time[known]
        np.fmax.at(last, rows[times <= at], times[times <= at])
        nearest = np.abs(times - at).argsort(kind="stable")
        plan = rows[nearest], times[nearest]
    return np.where(last == last, last + idle, at), plan


def _predict(
    stack: Conditioned, now: Array, plan: tuple[Rows, Array] | None
) -> tuple[Array, Array, Array, Array]:
    """The members' means, spreads and variances, and their covariance given planned readings."""
    count, width = stack.member_rows.shape
    if not plan:
        apart = np.maximum.reduce(np.abs(now - now[:, :1]), axis=None)
        if apart < tuning.SAME_TIME * stack.patches.parameters.interval:
            mean, spread, joint = stack.predict_jointly(now[:, :1])
        else:
            mean, spread, joint = stack.predict_jointly(now, np.tile(np.arange(width), (count, 1)))
        return mean, spread, joint.diagonal(0, 1, 2), joint

    # Append each window's planned readings to its members as further points, padded to equal
    # length. Predict all the points jointly, and then condition the members on the planned ones.
    rows, times = plan
    ours = [
        np.isin(rows, member_rows).nonzero()[0][:MOST_PLANNED] for member_rows in stack.member_rows
    ]
    padding = [(0, 0), (0, max(map(len, ours)))]
    members, now = (
        np.pad(np.tile(np.arange(width), (count, 1)), padding),
        np.pad(now, padding, "edge"),
    )
    for window, each in enumerate(ours):
        points = slice(width, width + len(each))
        members[window, points] = (rows[each, None] == stack.member_rows[window]).argmax(axis=1)
        now[window, points] = times[each]
    mean, spread, joint = stack.predict_jointly(now, members)
    left = joint[:, :width, :width].copy()
    for window, each in enumerate(ours):
        if len(each):
            size = width + len(each)
            left[window] = given(joint[window, :size, :size], width, KNOWN)
    return mean[:, :width], spread[:, :width], joint.diagonal(0, 1, 2)[:, :width], left
