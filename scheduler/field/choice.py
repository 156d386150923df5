"""Picks the locations whose readings would remove the most error, each given those before."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scheduler.columns import Array, Mask, Rows
from scheduler.field.model import Field
from scheduler.field.scaling import typical
from scheduler.readings import Readings

AGE_POWER = 0.9
OLDEST = 16.0
VOL = 1.0


@dataclass(frozen=True, eq=False)
class Objective:
    """One quantity's stake in the choice."""

    field: Field
    weight: float
    reports: Mask
    """Where a poll would bring this quantity."""
    above: Array | None = None
    below: Array | None = None
    bonus: Array | None = None


class _Errors:
    def __init__(self, members: Rows, core: int, correlation: Array, costs: Array) -> None:
        self.members, self.core, self.correlation, self.costs = members, core, correlation, costs

    def gains(self) -> Array:
        rows = self.correlation[: self.core]
        return (rows * rows) @ self.costs / np.maximum(rows.diagonal(), 1e-9)

    def read(self, place: int) -> None:
        column = self.correlation[place]
        if column[place] > 1e-9:
            self.correlation -= column[:, None] * (column / column[place])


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
    """Up to `k` of the `free` rows, best first, and their gains."""
    size = len(weights)
    bonus = np.full(size, -np.inf)
    bonus[free] = 0
    age = typical(idle) or 1.0
    worth = (np.minimum(idle, OLDEST * age) / age) ** AGE_POWER
    parts = np.zeros((len(objectives), size))
    touching = {}
    for part, objective in zip(parts, objectives, strict=True):
        field = objective.field
        if objective.bonus is not None:
            bonus += objective.bonus
        focus = field.focus(at)
        tracks = field.tracks(focus)
        mine, total = [], 0.0
        for patch, core in enumerate(field.patches.cores):
            if window := field.window(tracks, patch, focus):
                mean, covariance = window.joint(at)
                sd = np.sqrt(np.maximum(covariance.diagonal(), window.noise))
                spread = sd * window.unit * window.volatility**VOL
                below, above = (
                    field.parameters.warp.inverse(mean + np.multiply.outer([-1, 1], spread))
                    / field.parameters.warp.magnitude
                )
                costs = np.nan_to_num((above - below) ** 2) * weights[window.members]
                total += costs[: len(core)].sum()
                mine.append(
                    _Errors(window.members, len(core), covariance / sd / sd[:, None], costs)
                )
        for errors in mine:
            errors.costs *= objective.weight * size / (total or 1.0)
            part[errors.members[: errors.core]] = (
                errors.gains() * objective.reports[errors.members[: errors.core]]
            )
            for place, row in enumerate(errors.members.tolist()):
                if objective.reports[row]:
                    touching.setdefault(row, []).append((errors, place, part, objective.reports))

    def read(row: int) -> None:
        for errors, place, part, reports in touching.get(row, ()):
            errors.read(place)
            core = errors.members[: errors.core]
            part[core] = errors.gains() * reports[core]

    for row in taken.tolist():
        read(row)
    rows, gains = [], []
    for _ in range(min(k, len(free))):
        if rows:
            read(rows[-1])
        scores = np.log1p(worth * parts.sum(axis=0)) / 2 + bonus
        rows.append(int(scores.argmax()))
        gains.append(scores[rows[-1]])
        bonus[rows[-1]] = -np.inf
    return np.array(rows, np.intp), np.array(gains)
