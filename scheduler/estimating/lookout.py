"""Looks ahead: the chance of being beyond a threshold at any step of a span."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import Array, Mask, Rows
from scheduler.errors import LimitError
from scheduler.estimating.results import Figures, figures_of, joined
from scheduler.field.crossing import runs_of, strengthened
from scheduler.field.places import Predictor
from scheduler.quantity.model import Model
from scheduler.silence import Promises

MOST_STEPS, MOST_LOCATION_STEPS, ALWAYS_STEPS = 1440, 2_000_000, 24
"""A span has at most 1,440 steps, a day of minutes. In a large network the limit is two million
over the number of locations, but at least 24."""
CELLS_AT_ONCE = 2**18
"""About this many (step, location) pairs are predicted together, which bounds the memory."""
SLACK = 0.05
"""A time that is within this share of a step from a whole number of steps counts as on it."""


@dataclass(frozen=True, slots=True)
class Span:
    """The `seconds` to look ahead, a `step` at a time. The last step may be a short one.

    >>> span = Span(seconds=150, step=60)
    >>> span.count, span.offsets(np.arange(span.count)).tolist()
    (4, [0, 60, 120, 150])
    """

    seconds: float
    step: float

    @classmethod
    def asked(cls, within: float, step: float, most: int) -> Self:
        """The span of a request's `within`. It raises if that has over `most` steps."""
        if not within >= 0:
            raise ValueError("within must be 0 seconds or more")
        if within / step > most + SLACK:
            raise LimitError(
                f"within may span at most {most:,} steps, "
                f"which at a step of {step:,.10g} s is {most * step:,.10g} s"
            )
        return cls(within, step)

    @classmethod
    def fitted(cls, within: float, step: float, most: int) -> Self:
        """The span of a setting, which must not fail. If need be, its steps are made longer."""
        return cls(within, max(step, within / most))

    @property
    def count(self) -> int:
        """How many steps it has, counting the present."""
        return math.ceil(self.seconds / self.step - SLACK) + 1

    def offsets(self, steps: Rows) -> Array:
        """The seconds from the present to each of these steps."""
        return np.asarray(np.minimum(self.step * steps, self.seconds))


def most_steps(locations: int) -> int:
    """How many steps a span may have, in a network of this size."""
    return min(max(MOST_LOCATION_STEPS // max(locations, 1), ALWAYS_STEPS), MOST_STEPS)


@dataclass(frozen=True, slots=True)
class Lookout:
    """Looks over one `span` at the locations in `rows`. `Snapshot` describes the attributes."""

    model: Model
    rows: Rows
    above: Array | None
    below: Array | None
    promises: Promises | None
    span: Span
    unread: Mask | None = None
    points: Array | None = None
    """Rows of (lat, lon). If given, `rows` indexes these places, and not the locations."""

    def only(self, columns: Rows | Mask | slice) -> Self:
        """The same lookout for some of `rows`."""
        above, below = (None if it is None else it[columns] for it in (self.above, self.below))
        return replace(self, rows=self.rows[columns], above=above, below=below)

    def as_of(self, time: float) -> Self:
        """The same lookout, knowing no reading after `time`."""
        return self.knowing(self.model.as_of(time))

    def knowing(self, model: Model) -> Self:
        """The same lookout, with an earlier model."""
        if model is self.model:
            return self
        promises = self.promises and replace(self.promises, rules=model.rules)
        return replace(self, model=model, promises=promises)

    def figures(self, at: float) -> Figures:
        """The figures of an estimate for `at`, and the chances within the span from then.

        `crossing_in` is the seconds from `at` by which half of the likelier chance has built up.
        """
        if self.promises:
            return self._in_blocks(at)  # silence may change although the model does not
        # The last answer is kept, since several clients often ask the same of one model.
        key = at, self.span, _bytes(self.rows, self.above, self.below, self.unread, self.points)
        if (found := self.model.outlooks.get(key)) is None:
            self.model.outlooks.put(key, found := self._in_blocks(at))
        return {name: each.copy() for name, each in found.items()}

    def _in_blocks(self, at: float) -> Figures:
        size = CELLS_AT_ONCE // self.span.count
        if len(self.rows) <= size:
            return self._figures(at)
        order = np.arange(len(self.rows))
        if self.points is None:
            # Take the locations patch by patch, so that few windows are solved twice.
            order = self.model.field.patches.number[self.rows].argsort(kind="stable")
        parts = np.split(order, range(size, len(order), size))
        return joined(parts, [self.only(columns)._figures(at) for columns in parts])

    def _predictor(self) -> Predictor:
        model = self.model
        return model.predictor(self.unread) if self.points is None else model.places(self.points)

    def _figures(self, at: float) -> Figures:
        span, runs = self.span, runs_of(self.span.count)
        promises = self.promises and replace(self.promises, now=min(at, self.promises.now))
        times = at + span.offsets(np.arange(span.count))
        found = self._predictor().outlook(self.rows, times, promises)
        figures = figures_of(found.first, self.above, self.below)

        correlation, by_run = strengthened(found.correlation(*runs.pairs)), []
        for name, side, threshold in ("above", 1, self.above), ("below", -1, self.below):
            if threshold is not None:
                by_run.append(runs.chance_by_run(found.chance(threshold, side), correlation))
                figures[f"chance_{name}_within"] = by_run[-1][-1]
        likelier = by_run[0]
        if len(by_run) > 1:
            likelier = np.where(by_run[0][-1] > np.nan_to_num(by_run[1][-1], nan=-1), *by_run)
        figures["crossing_in"] = _half_way(likelier, span.offsets(runs.lasts))
        return figures


def _half_way(chances: Array, seconds: Array) -> Array:
    """When each column of the rising `chances` reaches half its final value; NaN if that is 0.

    `seconds` has the time of each row. Between two rows, a chance is taken to rise evenly.
    """
    half, rises = chances[-1] / 2, np.diff(chances, axis=0)
    shares = np.clip(half - chances[:-1], 0, rises) / np.maximum(rises, 1e-300)
    shares[chances[1:] < half] = 1
    return np.where(half > 0, np.diff(seconds) @ shares, np.nan)


def _bytes(*arrays: NDArray[Any] | None) -> tuple[bytes | None, ...]:
    """A cache key for these arrays."""
    return tuple(None if it is None else it.tobytes() for it in arrays)
