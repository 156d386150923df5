"""Which of the coming steps still have room for a wake-up."""

import math
import sys
from collections.abc import Mapping

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.polling.budget import set_aside
from scheduler.polling.schedule import TICK
from scheduler.state import State


class Calendar:
    """The polls already booked in each coming step, for choosing the wake-up of location `row`.

    Steps last `step` seconds and are numbered from the present, `at`, which is step 0.

    `unrecorded` has the times, by row, of wake-ups that are about to be handed out.

    Watching nodes book no steps. Their share of k is set aside instead, which leaves `polls`.
    """

    def __init__(
        self, state: State, row: int, at: float, step: float, unrecorded: Mapping[int, float]
    ) -> None:
        self._state, self._at, self._step = state, at, step
        # Step 0 is the step nearest to `at`. If the node woke a little early, it is the step in
        # which the node was due to wake.
        self._now = math.floor(max(at, state.hand_outs.cells.woke_at[row]) / step + 0.5)
        self._wake_at = state.hand_outs.wake_at
        if unrecorded:
            self._wake_at = self._wake_at.copy()
            self._wake_at[[*unrecorded]] = [*unrecorded.values()]
        self._reserved = np.empty(0)
        self._for_watchers = state.hand_outs.watchers_polls(state.settings.k, besides=row)
        self.polls = state.settings.k - self._for_watchers
        self._booking = ~state.hand_outs.watchers() if self._for_watchers else slice(None)

    def time_of(self, step: int) -> float:
        """When that step begins."""
        return float((self._now + step) * self._step)

    def reports(self, rows: Rows | slice) -> Array:
        """For each of `rows`, the step of its coming wake-up, or else of its last report."""
        hand_outs = self._state.hand_outs
        last = np.maximum(hand_outs.seen_at[rows], hand_outs.woke_at[rows])
        times = np.maximum(self._wake_at[rows], last)
        return np.asarray(np.rint(times / self._step) - self._now)

    def limits(self, row: int) -> tuple[int, int]:
        """The earliest and the latest step in which the location may wake.

        They follow from its `min_interval_seconds` and its `max_age_seconds`.
        """
        cells = self._state.locations.cells
        rested = max(self._at, self._state.hand_outs.cells.handed_at[row])
        rested += cells.min_interval_seconds[row]
        first = max(math.ceil((rested - TICK) / self._step) - self._now, 1)
        if math.isnan(expires := self._at + cells.max_age_seconds[row]):
            return first, sys.maxsize
        return first, max(math.floor((expires + TICK) / self._step) - self._now, 1)

    def reserve(self, cycle: float, steps: float) -> Array:
        """Reserves polls in the next `steps` for sleepers whose `max_age_seconds` is under a cycle.

        Nodes that sleep longer book further ahead, and would otherwise take those polls. `cycle` is
        in seconds. Returns, for each location, the number of polls per step reserved for it. If k
        is too small to serve all those sleepers, nothing is reserved.
        """
        locations = self._state.locations
        max_age = locations.max_age_seconds
        tight = (locations.min_interval_seconds <= max_age) & (max_age < cycle)
        tight &= self._wake_at > self._at - self._step
        if self._for_watchers:
            tight &= ~self._state.hand_outs.watchers()
        periods = whole_steps(max_age[tight], self._step)
        covered = np.zeros(locations.size)
        if (1 / periods).sum() < self.polls:
            covered[tight] = 1 / periods
            counts = np.ceil(steps / periods).astype(np.intp)
            nth = np.arange(1, counts.sum() + 1) - (counts.cumsum() - counts).repeat(counts)
            gaps = periods.repeat(counts) * self._step
            self._reserved = self._wake_at[tight].repeat(counts) + nth * gaps
        return covered

    def room(self, first: int, polls: int, keep_reserved: bool = True) -> tuple[Rows, Rows]:
        """The steps from `first` on that have free polls, and how many each of them has.

        It returns just enough steps to hold `polls` in all. With `keep_reserved`, the polls that
        `reserve` set aside do not count as free.
        """
        hand_outs, k = self._state.hand_outs, self._state.settings.k
        start = self.time_of(first) - TICK
        # A node that woke early still counts against the step in which it was due.
        wake_at, woke_at = self._wake_at[self._booking], hand_outs.woke_at[self._booking]
        times = np.concatenate([wake_at, woke_at[woke_at >= start]])
        if hand_outs.latest >= start:  # a list may have been handed out ahead of time
            times = np.concatenate([times, hand_outs.handed_at[self._booking]])
        if keep_reserved and len(self._reserved):
            times = np.concatenate([times, self._reserved])
        times = times[times >= start]
        span = int((len(times) + polls + 1) / self.polls) + 1
        steps = np.minimum((times - start) / self._step, span).astype(np.intp)
        taken = np.bincount(steps, minlength=span)
        if self._for_watchers:
            taken += set_aside(self._now + first + np.arange(len(taken)), self._for_watchers)
        steps = (taken < k).nonzero()[0][:polls]
        room = k - taken[steps]
        enough = room.cumsum().searchsorted(polls) + 1
        return first + steps[:enough], room[:enough]


def whole_steps(seconds: Array, step: float) -> Array:
    """How many whole steps fit in each of these durations, but at least one."""
    return np.asarray(np.maximum(np.floor((seconds + TICK) / step), 1))
