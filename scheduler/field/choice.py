"""Picks the locations whose readings would remove the most error, each given those before."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from scheduler.columns import Array, Mask, Rows
from scheduler.evar import LARGEST
from scheduler.field.evidence import find
from scheduler.field.model import Field
from scheduler.field.prediction import chance_of
from scheduler.field.scaling import typical
from scheduler.field.window import Window
from scheduler.readings import Readings

AGE_POWER, AGE_SLOPE = 0.4, 0.75
"""A gain is multiplied by the location's age to a power, which rises as the field remembers more.
That looks beyond one step: for a random walk, a power of 1 gives Whittle's index."""
OLDEST = 16.0
"""In typical ages."""
LARGEST_COST, GARBAGE, GARBAGE_COST = 16.0, 300.0, 1.7
"""A squared error counts for so many times the upper decile at most. One far beyond it is taken
for garbage, and counts for less."""
ALARM = 100.0
"""A crossing that is wholly in doubt costs this many average squared errors."""
WIDEN = 1.5
"""Crossings count as in doubt over this many times the spread, since a poll lasts a while."""
MOST_PLANNED = 128
"""Planned readings for each patch."""
KNOWN = 1e-6
"""With this share of its variance left, a location has nothing more to teach."""
_EITHER_SIDE = np.array([[-1.0], [1.0]])


@dataclass(frozen=True, eq=False)
class Objective:
    """One quantity's stake in the choice. Arrays are by location."""

    field: Field
    weight: float
    reports: Mask
    """Where a poll would bring this quantity."""
    above: Array | None = None
    below: Array | None = None
    """Thresholds; NaN where there is none."""
    bonus: Array | None = None
    """Added to each gain."""


def squared_errors(window: Window, mean: Array, spread: Array) -> Array:
    """Of a window's predictions, in proportion to those in the readings' own unit."""
    below, above = window.parameters.warp.unwarped(mean + _EITHER_SIDE * spread)
    errors: Array = np.minimum(np.fmax(above - below, 0), LARGEST) ** 2
    return errors


def relative_errors(squares: Array) -> Array:
    """Squared errors in average ones, bounded so that no location can draw every poll."""
    decile = typical(squares, 0.9) or 1.0
    squares = np.minimum(
        squares, decile * np.where(squares > GARBAGE * decile, GARBAGE_COST, LARGEST_COST)
    )
    return squares / (squares.sum() / len(squares) or 1.0)


def costs_of(
    objective: Objective, window: Window, mean: Array, spread: Array, errors: Array
) -> Array:
    """What each member's error costs, given the squared `errors` in average ones."""
    for thresholds in objective.above, objective.below:
        if thresholds is not None:
            excess = mean - window.parameters.warp(thresholds[window.patch.members])
            chance = chance_of(excess / spread / WIDEN)
            errors = errors + ALARM * np.fmax(4 * chance * (1 - chance), 0)
    return objective.weight * errors


class _Errors:
    """The joint errors of one quantity in one patch, which shrink as its locations are picked."""

    worth: Array

    def __init__(
        self, objective: Objective, window: Window, times: Array, planned: tuple[Rows, Array] | None
    ) -> None:
        # The window is not kept: those of a large network would not fit in memory together.
        self.members, self.reports = window.patch.members, objective.reports
        self.core, size = self.members[: window.patch.core], len(self.members)
        places, times = np.arange(size), times[self.members]
        if planned:
            ours = np.isin(planned[0], self.members).nonzero()[0][:MOST_PLANNED]
            whose = (planned[0][ours, None] == self.members).argmax(axis=1)
            places, times = np.r_[places, whose], np.r_[times, planned[1][ours]]
        mean, spread, joint = window.joint(places, times)
        mean, spread, self.covariance = mean[:size], spread[:size], joint
        if len(places) > size:
            factor = np.linalg.cholesky(joint[size:, size:] + 1e-4 * np.eye(len(places) - size))
            whitened = blas.dtrsm(1.0, factor, joint[size:, :size], lower=True)
            self.covariance = joint[:size, :size] - whitened.T @ whitened
        self.squares = squared_errors(window, mean, spread)
        self.costs = costs_of(objective, window, mean, spread, np.zeros(size))
        self.gains: Array | float = 0.0

    def read(self, place: int) -> None:
        """Conditions on one member's reading."""
        column = self.covariance[place].copy()
        if (variance := column.item(place)) > KNOWN:
            blas.dger(-1 / variance, column, column, a=self.covariance.T, overwrite_a=True)

    def update(self, totals: Array) -> None:
        """Brings this patch's share of its core's total gains up to date."""
        rows = self.covariance[: len(self.core)]
        gains = (rows * rows) @ self.costs * self.worth / np.maximum(rows.diagonal(), KNOWN)
        totals[self.core] += gains - self.gains
        self.gains = gains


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

    `taken` rows are being polled already, and `planned` readings will exist, whatever their values.
    A gain is ½ ln(1 + the cost removed), plus any bonus.
    """
    bonus, totals = np.full(len(weights), -np.inf), np.zeros(len(weights))
    bonus[free] = 0
    patches: list[_Errors] = []
    for objective in objectives:
        patches += _errors_of(objective, weights, at, idle, planned)
        if objective.bonus is not None:
            bonus += objective.bonus
    touched = defaultdict(list)
    for errors in patches:
        for place in errors.reports[errors.members].nonzero()[0].tolist():
            touched[errors.members.item(place)].append((errors, place))
    for row in taken.tolist():
        for errors, place in touched[row]:
            errors.read(place)

    scores = bonus.copy()
    rows, gains = np.empty(min(k, len(free)), np.intp), np.empty(min(k, len(free)))
    for pick in range(len(rows)):
        if pick:
            patches = []
            for errors, place in touched[rows.item(pick - 1)]:
                errors.read(place)
                patches.append(errors)
        for errors in patches:
            errors.update(totals)
            core = errors.core
            scores[core] = np.log1p(np.abs(totals[core])) / 2 + bonus[core]
        rows[pick] = row = scores.argmax()
        gains[pick] = scores[row]
        scores[row] = bonus[row] = -np.inf
    return rows, gains


def _errors_of(
    objective: Objective, weights: Array, at: float, idle: Array, planned: Readings | None
) -> list[_Errors]:
    """One quantity's errors, patch by patch, with costs that are free of its unit."""
    field, last, plan = objective.field, objective.field.evidence.last_time, None
    if planned:
        rows, known = find(field.evidence.ids, planned.id)
        known[known] = objective.reports[rows[known]]
        rows, times, last = rows[known], planned.time[known], last.copy()
        np.fmax.at(last, rows[times <= at], times[times <= at])
        nearest = np.abs(times - at).argsort(kind="stable")
        plan = rows[nearest], times[nearest]
    # The present by each location's own clock, so that neither a wrong clock nor readings that
    # are never believed draw polls.
    now = np.where(last == last, last + idle, at)
    patches = [_Errors(objective, window, now, plan) for window in field.windows()]
    if not patches:
        return []

    squares = np.concatenate([errors.squares[: len(errors.core)] for errors in patches])
    relative = np.zeros(len(weights))
    relative[np.concatenate([errors.core for errors in patches])] = relative_errors(squares)
    age = typical(idle) or 1.0
    power = (
        AGE_POWER + AGE_SLOPE * field.parameters.kernel.memory(age / field.parameters.cycle) ** 3
    )
    worth = np.minimum(idle / age, OLDEST) ** power * objective.reports
    for errors in patches:
        costs = errors.costs + objective.weight * relative[errors.members]
        errors.costs, errors.worth = costs * weights[errors.members], worth[errors.core]
    return patches
