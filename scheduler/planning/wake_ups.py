"""Chooses when a sleeping node (a *sleeper*) should report next.

The policy gives each location a frequency, and so a deadline for its next report. The k polls of
each coming step are shared out by earliest deadline first: a sleeper's *turn* is the first free
poll that no location with an earlier deadline will need. That fills every step, and leaves the
locations that never sleep their share. The sleeper may then move a step or two from its turn, to
avoid a crowded step or a neighbour's report.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from scheduler.columns import NEVER, NO_ROWS, Array
from scheduler.field import Parameters
from scheduler.planning import planner, watching
from scheduler.planning.calendar import Calendar, whole_steps
from scheduler.policies.base import Context, Policy
from scheduler.policies.guards import YIELD_EVERY
from scheduler.polling import sleep
from scheduler.polling.backoff import MOST_DOUBLINGS
from scheduler.polling.schedule import Band, Pick, Request, Schedule
from scheduler.state import State

MOST_COMPARED = 2_000
"""At most this many locations' deadlines are compared. A larger network is sampled evenly."""
LEEWAY_STEPS = 2
"""How many steps later than its turn (see the module's docstring) a sleeper may be woken."""
SOONEST = 1 / 3
"""A node that woke early sleeps for at least this share of the time to its next deadline."""
FASTER = 1.3
"""Another location counts as faster than the sleeper if it reports this many times as often."""
CROWDING_COST, OVERLAP_COST = 4.0, 5.0
"""Two penalties in the choice of a step. The first is for taking a poll that a faster location
needs. The second is for reporting in the same step as a neighbour that tells the same. For scale,
sleeping twice as long as intended has a penalty equal to the number of steps in a cycle.
"""
OVERLAP_LEFT = 0.15
"""The overlap of two neighbours' reports is multiplied by this for each step between them."""


def check(state: State, sleeper: str) -> None:
    """Raises unless this location can be given a wake-up."""
    planner.step_seconds(state)
    if not state.locations.cells.enabled[state.locations.row_of(sleeper)]:
        raise ValueError(f"location {sleeper!r} is disabled, so it gets no wake-up; enable it")


def repeat(state: State, request: Request) -> Schedule | None:
    """The node's existing wake-up, if that is in the future and the node has not reported since."""
    row, cells = _row(state, request), state.hand_outs.cells
    has_bands, watches = cells.watching_until[row] > NEVER, state.locations.cells.watches[row] > 0
    if cells.wake_at[row] <= request.at or has_bands != watches:
        return None
    return _schedule(state, request, cells.wake_at[row], watching.bands_of(state, row))


def record(state: State, schedule: Schedule, wake_at: float) -> None:
    """Records that a node was given this wake-up, and any bands."""
    hand_outs, bands = state.hand_outs, schedule.bands
    row = state.locations.row_of(schedule.locations[0])
    sleep.begin(hand_outs, row, schedule.request, wake_at)
    if bands is not None:
        watching.record(state, row, schedule.at, wake_at, bands)
    else:
        hand_outs.cells.watching_until[row] = NEVER


def propose(
    state: State,
    policy: Policy,
    request: Request,
    unrecorded: Sequence[Schedule],
    learned: Mapping[str, Parameters],
) -> Schedule:
    """Chooses a wake-up, without changing the network. See `planner.propose` for the arguments."""
    locations, hand_outs = state.locations, state.hand_outs
    row, step = _row(state, request), planner.step_seconds(state)
    if locations.cells.watches[row]:
        return _schedule(state, request, *watching.propose(state, request, row))
    promised = {_row(state, it.request): it.wake_at for it in unrecorded if it.wake_at is not None}
    calendar = Calendar(state, row, request.at, step, promised)
    k = calendar.polls
    # `rows` is the sample that stands for the network, and `own` is the sleeper's index in it.
    stride = -(-locations.size // MOST_COMPARED)
    rows, own = slice(row % stride, None, stride), row // stride

    # A node that has overslept may be dead, so no polls are kept for it.
    active = (locations.enabled[rows] > 0) & (hand_outs.wake_at[rows] == NEVER)
    active |= sleep.asleep(hand_outs, request.at, state.settings, rows)
    if k < state.settings.k:
        active &= ~hand_outs.watchers()[rows]
    active[own] = True
    cycle_steps = max(np.count_nonzero(active) * stride / k, 1.0)
    idle, free = np.full(locations.size, cycle_steps * step), np.ones(locations.size, np.bool_)
    context = Context(state, request, cycle_steps * step, idle, free, NO_ROWS, learned)
    context.informed = policy.informed(context)
    cadence = policy.cadence(context, row, rows)
    frequencies = _per_step(state, cadence.frequencies * active, rows, k / stride)
    deadline = min(1 / frequencies.item(own), 2**MOST_DOUBLINGS * cycle_steps)
    if locations.uses("max_age_seconds"):
        frequencies -= calendar.reserve(context.cycle, 2 * deadline + LEEWAY_STEPS)[rows]

    first, last = calendar.limits(row)
    if hand_outs.cells.woke_at[row] > request.at:
        first = max(first, min(math.ceil(SOONEST * deadline), last))
    # If the sleeper's max_age_seconds sets its deadline, `reserve` has kept a poll for it in step
    # `last`.
    reserved = last <= deadline + 0.5 < cycle_steps
    ahead = stride * _due_before(deadline, calendar.reports(rows), frequencies, own)
    polls = last * k if reserved else ahead + 1 + LEEWAY_STEPS * k
    steps, room = calendar.room(1, math.ceil(polls))
    turn = last if reserved else steps.item(room.cumsum().searchsorted(ahead + 1))
    allowed = slice(steps.searchsorted(first), steps.searchsorted(last, "right"))
    steps, room = steps[allowed], room[allowed]
    if not len(steps):
        steps, room = calendar.room(first, 1, keep_reserved=False)

    costs = (steps / turn - 1) ** 2 * cycle_steps
    if not reserved:
        # Faster locations will choose their wake-ups later, so leave room for them in each step.
        faster = stride * frequencies.dot(frequencies > FASTER / deadline)
        costs += CROWDING_COST * np.maximum(faster + 1 - room, 0)
        if len(cadence.neighbours):
            apart = np.abs(steps[:, None] - calendar.reports(cadence.neighbours))
            costs += OVERLAP_COST * OVERLAP_LEFT**apart @ cadence.overlaps
    return _schedule(state, request, calendar.time_of(steps.item(costs.argmin())))


def _per_step(state: State, frequencies: Array, rows: slice, polls: float) -> Array:
    """Scales relative frequencies into polls per step, which add up to about `polls`.

    Back-off lowers a silent location's frequency. `max_age_seconds` sets a location's minimum, and
    `min_interval_seconds` its maximum.
    """
    locations, step = state.locations, planner.step_seconds(state)
    if np.count_nonzero(unanswered := state.hand_outs.unanswered[rows]):
        frequencies /= 2 ** np.minimum(np.maximum(unanswered - 1, 0), MOST_DOUBLINGS)
    frequencies *= polls / frequencies.sum()
    if locations.uses("max_age_seconds"):
        least = (frequencies > 0) / whole_steps(locations.max_age_seconds[rows], step)
        bound = least > frequencies
        # Even if max_age_seconds asks for every poll, the other locations keep a small share.
        spare = max(polls - least[bound].sum(), polls / YIELD_EVERY)
        frequencies = np.fmax(frequencies * spare / (frequencies[~bound].sum() or spare), least)
    most = step / np.maximum(locations.min_interval_seconds[rows], step)
    return np.asarray(np.minimum(frequencies, most))


def _due_before(deadline: float, reports: Array, frequencies: Array, own: int) -> int:
    """How many polls the other locations will need before the sleeper's deadline.

    An overdue location needs one extra poll, however many it has missed.
    """
    periods = np.maximum(deadline - reports, 0.0) * frequencies
    np.minimum(periods, deadline * frequencies + 1, out=periods)
    periods[own] = 0.0
    return int(np.floor(np.maximum(periods - 1e-9, 0.0)).sum())


def _row(state: State, request: Request) -> int:
    return state.locations.rows[request.sleeper or ""]


def _schedule(
    state: State, request: Request, wake_at: float, bands: dict[str, Band] | None = None
) -> Schedule:
    pick = Pick(request.sleeper or "", None, None, "baseline", None)
    return Schedule(request, state.settings.policy, "sequential", [pick], wake_at, bands)
