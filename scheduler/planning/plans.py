"""Plans several lists ahead, on a copy of the network in which every poll is answered."""

import copy
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from scheduler.columns import NEVER, Array, Rows
from scheduler.errors import LimitError, PolicyError
from scheduler.planning import planner
from scheduler.policies.base import Policy
from scheduler.polling import answers, backoff, lists, sleep
from scheduler.polling.schedule import Request, Schedule
from scheduler.quantity.model import Training
from scheduler.quantity.tuning import OVERDUE_CYCLES
from scheduler.readings import Readings
from scheduler.saving import stored
from scheduler.state import State

MAX_PLAN_STEPS = 10_000
MAX_PLAN_CELLS = 2_500_000
"""The limit on steps × locations in one plan, since the work grows with that product."""
MAX_FIELD_PLAN_CELLS = 500_000
"""The limit on steps × locations × quantities, if the policy uses the field model."""
FEWEST_FIELD_LOCATIONS = 50
"""For that limit, a smaller network counts as this many locations: each solve has a fixed cost."""


class Plan:
    """Yields the planned lists, and can be iterated over once.

    It works on a copy, so any thread may iterate while the network changes.
    """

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
        state.hand_outs.gateways.row_for(request)  # raises if the network has too many gateways
        self._saved = stored.save(state, None)
        self._records = state.records()
        self._request, self._steps = request, steps
        self._planned = Readings.of()
        self.until = request.at + (steps - 1) * self._step
        self.trainings = trainings
        """By quantity, the training of the field model that the first step needs."""

    def __iter__(self) -> Iterator[Schedule]:
        # The copy is loaded here, and not in __init__, where it would hold up the network's writes.
        state = self._state = stored.load(self._saved, self._records)
        hand_outs = state.hand_outs
        for name, training in self.trainings.items():
            training.parameters = training.parameters or training.learn()
            state.model(state.quantities[name]).training.parameters = training.parameters
        for number in range(self._steps):
            request = replace(self._request, at=self._request.at + number * self._step)
            schedule = lists.repeat(hand_outs, request, state.settings)
            if schedule is None:
                planned = self._planned if number else None
                schedule = planner.propose(state, self._policy, request, (), {}, planned)
                if schedule.picks:
                    lists.record(hand_outs, schedule, state.settings)
            yield schedule
            self._assume_answers(request.at)

    def positions(self, locations: list[str]) -> tuple[Array, Array]:
        """The latitudes and longitudes of locations on a list of this plan; NaN where unset."""
        known = self._state.locations
        rows = [known.rows[name] for name in locations]
        return known.lat[rows], known.lon[rows]

    def _assume_answers(self, at: float) -> None:
        """Pretends that every poll and wake-up that is due in the step from `at` is answered."""
        state, hand_outs = self._state, self._state.hand_outs
        awaited = (hand_outs.waiting > 0) & ~backoff.silent(hand_outs, at, state.settings)
        just_asked = hand_outs.handed_at == at
        waking = sleep.asleep(hand_outs, at, state.settings) & (hand_outs.wake_at < at + self._step)
        rows = (awaited | just_asked | waking).nonzero()[0]
        times = np.where(waking[rows], hand_outs.wake_at[rows], hand_outs.handed_at[rows])
        order = times.argsort(kind="stable")
        self._read(rows[order], times[order])

    def _read(self, rows: Rows, times: Array) -> None:
        """Pretends that these locations were read at these times, with unchanged values."""
        state, hand_outs = self._state, self._state.hand_outs
        hand_outs.latest = max(hand_outs.latest, times.max(initial=NEVER))
        values = state.quantities.first.beliefs.mean[rows]
        for row, time, value in zip(rows.tolist(), times.tolist(), values.tolist(), strict=True):
            answers.reading(hand_outs, row, time, time)
            if not math.isnan(value):
                self._policy.learn(row, value, time)
        for quantity in state.quantities.by_name.values():
            due_cycles = quantity.beliefs.due_cycles
            # Assume that this reading settles any doubted jump, so no second poll is needed.
            due_cycles[rows[due_cycles[rows] == 0]] = OVERDUE_CYCLES
        new = Readings.of(state.locations.id[rows], times, np.full(len(rows), np.nan))
        # Older planned readings add little, and keeping them would slow each step further.
        kept = int(2 * OVERDUE_CYCLES * state.locations.size)
        self._planned = Readings.join([self._planned, new])[-kept:]


def _most_steps(locations: int, modelled_quantities: int) -> int:
    """The most steps that a plan may have. The limits keep a plan within tens of seconds."""
    if not modelled_quantities:
        return MAX_PLAN_CELLS // max(locations, 1)
    cells = max(locations, FEWEST_FIELD_LOCATIONS) * modelled_quantities
    return max(MAX_FIELD_PLAN_CELLS // cells, 1)
