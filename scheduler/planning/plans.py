"""A plan: the lists that a copy of the network hands out, if every one of them is read."""

import copy
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from scheduler.columns import NEVER, Array, Rows
from scheduler.errors import LimitError, PolicyError
from scheduler.planning import planner
from scheduler.policies.base import Policy
from scheduler.polling.schedule import Request, Schedule
from scheduler.quantity.model import Training
from scheduler.quantity.tuning import OVERDUE_CYCLES
from scheduler.readings import Readings
from scheduler.saving import stored
from scheduler.state import State

MAX_PLAN_STEPS = 10_000
MAX_PLAN_CELLS = 2_500_000
"""Steps times locations, which is what the work grows with."""
MAX_FIELD_PLAN_CELLS = 500_000
"""Steps times locations times quantities, where every step solves the field model for each."""
FEWEST_FIELD_LOCATIONS = 50
"""A smaller network counts as this many, since a solve has a fixed cost too."""


class Plan:
    """Iterate over it once for the lists, from any thread. Its network may move on meanwhile."""

    def __init__(
        self,
        state: State,
        policy: Policy,
        request: Request,
        steps: int,
        trainings: Mapping[str, Training],
    ) -> None:
        self._step = planner.step_seconds(state)
        if steps not in range(1, MAX_PLAN_STEPS + 1):
            raise ValueError(f"steps must be from 1 to {MAX_PLAN_STEPS:,}")
        if steps > (most := _most_steps(state.locations.size, len(trainings))):
            raise LimitError(
                f"a plan for a network of this size has at most {most:,} steps under "
                f"{policy.name}; ask for fewer, and plan again when their readings are in"
            )
        try:
            self._policy = copy.deepcopy(policy)
        except TypeError as error:
            raise PolicyError(
                f"a plan works on a copy of the policy, but {error}; define __deepcopy__"
            ) from error
        state.hand_outs.gateways.row_for(request)  # refuses one gateway too many
        self._saved = stored.save(state, None)
        self._records = state.records()
        self._request, self._steps = request, steps
        self._planned = Readings.of()
        self.until = request.at + (steps - 1) * self._step
        self.trainings = trainings
        """By quantity, what the first step will have to run, unless it has been run."""

    def __iter__(self) -> Iterator[Schedule]:
        # The copy is built here, so that the network does not wait for it.
        state = self._state = stored.load(self._saved, self._records)
        hand_outs = state.hand_outs
        for name, training in self.trainings.items():
            training.parameters = training.parameters or training.learn()
            state.model(state.quantities[name]).training.parameters = training.parameters
        for number in range(self._steps):
            request = replace(self._request, at=self._request.at + number * self._step)
            schedule = hand_outs.repeat(request, state.settings)
            if schedule is None:
                planned = self._planned if number else None
                schedule = planner.propose(state, self._policy, request, (), {}, planned)
                if schedule.picks:
                    hand_outs.record(schedule, state.settings)
            yield schedule
            self._assume_answers(request.at)

    def positions(self, locations: list[str]) -> tuple[Array, Array]:
        """The latitudes and longitudes of a list that it has given; NaN where unset."""
        known = self._state.locations
        rows = [known.rows[name] for name in locations]
        return known.lat[rows], known.lon[rows]

    def _assume_answers(self, at: float) -> None:
        """Every poll that is awaited in the step from `at` is read, be it a list's or a wake-up."""
        state, hand_outs = self._state, self._state.hand_outs
        awaited = (hand_outs.waiting > 0) & ~hand_outs.silent(at, state.settings)
        just_asked = hand_outs.handed_at == at
        waking = hand_outs.asleep(at, state.settings) & (hand_outs.wake_at < at + self._step)
        rows = (awaited | just_asked | waking).nonzero()[0]
        times = np.where(waking[rows], hand_outs.wake_at[rows], hand_outs.handed_at[rows])
        order = times.argsort(kind="stable")
        self._read(rows[order], times[order])

    def _read(self, rows: Rows, times: Array) -> None:
        """Nothing is learned of the values: each is taken to be as it was last believed."""
        state, hand_outs = self._state, self._state.hand_outs
        hand_outs.latest = max(hand_outs.latest, times.max(initial=NEVER))
        values = state.quantities.first.beliefs.mean[rows]
        for row, time, value in zip(rows.tolist(), times.tolist(), values.tolist(), strict=True):
            hand_outs.answer(row, time, time)
            if not math.isnan(value):
                self._policy.learn(row, value, time)
        for quantity in state.quantities.by_name.values():
            due_cycles = quantity.beliefs.due_cycles
            due_cycles[rows[due_cycles[rows] == 0]] = OVERDUE_CYCLES  # the doubt is settled
        new = Readings.of(state.locations.id[rows], times, np.full(len(rows), np.nan))
        # Older ones teach no more, and keeping them would make each step dearer than the last.
        kept = int(2 * OVERDUE_CYCLES * state.locations.size)
        self._planned = Readings.join([self._planned, new])[-kept:]


def _most_steps(locations: int, modelled_quantities: int) -> int:
    """The longest plan, which takes some tens of seconds at most to work out."""
    if not modelled_quantities:
        return MAX_PLAN_CELLS // max(locations, 1)
    cells = max(locations, FEWEST_FIELD_LOCATIONS) * modelled_quantities
    return max(MAX_FIELD_PLAN_CELLS // cells, 1)
