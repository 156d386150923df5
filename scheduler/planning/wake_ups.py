"""When a sleeping node should report next.

Each location has an interval, from the policy, and so a deadline. Polls are dealt out by earliest
deadline first: the node takes the first free one that no earlier deadline is going to need. That
fills every step, and leaves locations that are always awake their share.

Times here are counted in steps from the present one.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from scheduler.columns import NEVER, NO_ROWS, Array, Rows
from scheduler.field import Parameters
from scheduler.planning import planner
from scheduler.policies.base import Context, Policy
from scheduler.polling.handouts import MOST_DOUBLINGS
from scheduler.polling.schedule import TICK, Pick, Request, Schedule
from scheduler.state import State


def check(state: State, sleeper: str) -> None:
    """Raises unless this location can be given a wake-up."""
    planner.step_seconds(state)
    if not state.locations.cells.enabled[state.locations.row_of(sleeper)]:
        raise ValueError(f"location {sleeper!r} is disabled, so it gets no wake-up; enable it")


def repeat(state: State, request: Request) -> Schedule | None:
    """The wake-up already given, if the node has not reported since and it is still to come."""
    wake_at = state.hand_outs.cells.wake_at[_row(state, request)]
    return _schedule(state, request, wake_at) if wake_at > request.at else None


def propose(
    state: State,
    policy: Policy,
    request: Request,
    unrecorded: Sequence[Schedule],
    learned: Mapping[str, Parameters],
) -> Schedule:
    """A new wake-up. Changes nothing. `unrecorded` wake-ups are about to be handed out."""
    locations, hand_outs = state.locations, state.hand_outs
    row, step, k = _row(state, request), planner.step_seconds(state), state.settings.k
    # The nearest step, so that a node that woke a little early is not woken again at once.
    now = math.floor(request.at / step + 0.5)

    wake_at = hand_outs.wake_at.copy()
    for each in unrecorded:
        wake_at[_row(state, each.request)] = each.wake_at
    promised = np.concatenate([wake_at, hand_outs.handed_at])
    promised = np.floor((promised[promised > now * step] + TICK) / step) - now

    active = (locations.enabled > 0) & ((wake_at == NEVER) | (wake_at > request.at - step))
    active[row] = True
    cycle = max(np.count_nonzero(active) / k, 1.0)
    idle = np.maximum(request.at - hand_outs.seen_at, 0.0)
    context = Context(state, request, cycle * step, idle, active, NO_ROWS, learned)
    context.informed = policy.informed(context)
    frequencies = policy.frequencies(context) * active
    frequencies /= 2 ** np.clip(hand_outs.unanswered - 1, 0, MOST_DOUBLINGS)
    frequencies *= k / frequencies.sum()
    frequencies = np.fmax(frequencies, step * active / np.maximum(locations.max_age_seconds, step))
    frequencies = np.minimum(frequencies, step / np.maximum(locations.min_interval_seconds, step))

    deadline = min(1 / frequencies[row], 2**MOST_DOUBLINGS * cycle)
    last = np.floor(np.maximum(wake_at, hand_outs.seen_at) / step + 0.5) - now
    last[row] = deadline
    overdue = np.minimum(np.maximum(-last, 0) * frequencies, 1.0)
    needed = np.ceil((deadline - np.maximum(last, 0)) * frequencies + overdue - 1e-9) - 1
    ahead = int(needed[needed > 0].sum())

    since = max(request.at, hand_outs.cells.handed_at[row])
    earliest = math.ceil((since + locations.cells.min_interval_seconds[row] - TICK) / step) - now
    chosen = int(_free(promised, k, 1, ahead + 1)[-1])
    first = max(earliest, 1)
    candidates = _free(promised, k, first, ahead + 1)
    limit = (request.at + locations.cells.max_age_seconds[row] + TICK) / step - now
    candidates = candidates[: max(candidates.searchsorted(np.fmin(chosen, limit), "right"), 1)]
    return _schedule(state, request, (now + int(candidates[-1])) * step)


def _free(promised: Array, k: int, first: int, polls: int) -> Rows:
    """The steps from `first` on that have room, until they have room for so many `polls`."""
    span = (len(promised) + polls) // k + 1
    within = promised[(first <= promised) & (promised < first + span)] - first
    room = np.maximum(k - np.bincount(within.astype(np.intp), minlength=span), 0)
    return first + np.flatnonzero(room[: room.cumsum().searchsorted(polls) + 1])


def _row(state: State, request: Request) -> int:
    return state.locations.rows[request.sleeper or ""]


def _schedule(state: State, request: Request, wake_at: float) -> Schedule:
    pick = Pick(request.sleeper or "", None, None, "baseline", None)
    return Schedule(request, state.settings.policy, "sequential", [pick], float(wake_at))
