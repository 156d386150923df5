"""Looks ahead: the chance of a crossing within a span, and the warning that follows from it."""

import math
from typing import NamedTuple

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.errors import LimitError
from scheduler.field.crossing import chance_by_step
from scheduler.field.places import Predictor
from scheduler.silence import Promises

MOST_STEPS = 1440
"""`within` may span this many steps: a day of minutes."""
JOINED_STEPS = 12
SLACK = 0.05
"""A span that overruns a whole number of steps by less than this share of one gets no more."""


class WarningRule(NamedTuple):
    """A quantity's `warn_within_seconds` and `warn_chance`."""

    within: float
    chance: float


def steps_ahead(within: float, step: float) -> Array:
    """The seconds from now to each step of the span. The first is 0, and none is past `within`.

    >>> steps_ahead(150, step=60).tolist()
    [0.0, 60.0, 120.0, 150.0]
    """
    if not within >= 0:
        raise ValueError("within must be 0 seconds or more")
    if within / step > MOST_STEPS + SLACK:
        raise LimitError(
            f"within may span at most {MOST_STEPS:,} steps, "
            f"which is {MOST_STEPS * step:,.10g} seconds at this network's step of {step:,.10g}"
        )
    return np.minimum(step * np.arange(math.ceil(within / step - SLACK) + 1.0), within)


def look_ahead(
    field: Predictor,
    rows: Rows,
    times: Array,
    thresholds: dict[str, Array],
    promises: Promises | None,
) -> dict[str, Array]:
    """The chance of being beyond each threshold at any of `times`, and about when."""
    if not len(rows):
        names = *(f"chance_{side}_within" for side in thresholds), "crossing_at"
        return {name: np.empty(0) for name in names}
    found = field.series(rows, times, promises)
    joined = np.unique(np.linspace(0, len(times) - 1, JOINED_STEPS + 1).round().astype(np.intp))
    when = times[joined]
    correlation = field.correlation(rows, when, when).transpose(1, 2, 0)
    figures, by_step = {}, []
    for side, threshold in thresholds.items():
        chances = found.chance(threshold, 1 if side == "above" else -1)
        chances = np.maximum.reduceat(chances, np.append(0, joined[:-1] + 1))
        by_step.append(chance_by_step(chances, correlation))
        figures[f"chance_{side}_within"] = by_step[-1][-1]
    either = np.fmax.reduce(by_step)
    middle = (either >= either[-1] / 2).argmax(axis=0)
    return figures | {"crossing_at": np.where(either[-1] > 0, when[middle], np.nan)}
