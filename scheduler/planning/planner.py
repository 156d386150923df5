"""Turns a policy's scores into a list, under the hand-out rules that bind every policy."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from scheduler.columns import NO_ROWS, Array, Mask, Rows
from scheduler.errors import NoStepError, PolicyError
from scheduler.evar import LARGEST, entropic_value_at_risk, top_k
from scheduler.field import Parameters
from scheduler.policies.base import Context, Policy
from scheduler.polling import backoff, sleep
from scheduler.polling.budget import set_aside
from scheduler.polling.schedule import TICK, Phase, Pick, Reason, Request, Schedule
from scheduler.readings import Readings
from scheduler.state import State

SHORTEST_STEP = 0.001


def propose(
    state: State,
    policy: Policy,
    request: Request,
    unrecorded: Sequence[Schedule],
    learned: Mapping[str, Parameters],
    planned: Readings | None = None,
) -> Schedule:
    """Makes the list for `request`, without changing the network.

    The policy's priority queues are served first, and its scores fill the rest of the list.
    `Dispatcher.propose` explains `unrecorded` and `learned`, and `Context` explains `planned`.
    """
    hand_outs = state.hand_outs
    cycle = hand_outs.cycle(request, state.settings, state.quantities.leading.beliefs.usual_gap)
    awaited, resting, retry = backoff.unanswered(hand_outs, request, cycle, state.settings)
    allowed = eligible(state, request)
    if unrecorded:
        promised = [state.locations.rows[name] for each in unrecorded for name in each.locations]
        awaited, allowed = np.union1d(awaited, promised), allowed.copy()
        allowed[promised] &= state.locations.min_interval_seconds[promised] == 0
    waking = _waking(state, request)
    # If the nodes that report by themselves use up all k, `allowed` is empty.
    k = max(_polls_left(state, request, waking), 1)
    free = allowed.copy()
    if len(awaited) or len(resting):
        free[awaited] = free[resting] = False

    idle = request.at - hand_outs.seen_at
    if request.at < hand_outs.latest:
        np.maximum(idle, 0.0, out=idle)
    context = Context(state, request, cycle, idle, free, retry, learned, planned)
    informed = context.informed = policy.informed(context)
    scores = _checked(policy, policy.scores(context), len(idle))
    chosen: dict[int, Reason] = {}

    def serve(reason: Reason, rows: Rows, priority: Array) -> None:
        rows = rows[top_k(priority, k - len(chosen))]
        chosen.update(dict.fromkeys(rows.tolist(), reason))
        free[rows] = False

    for reason, rows, priority in policy.queues(context, scores):
        if len(rows):
            serve(reason, rows, priority)
            if len(chosen) == k:
                break
    else:
        taken = np.concatenate([awaited, [*chosen]]) if chosen else awaited
        taken = np.concatenate([taken, waking]) if len(waking) else taken
        unanswered = hand_outs.cells.unanswered
        for row in policy.choose(context, scores, taken, k - len(chosen)).tolist():
            chosen[row] = "retry" if unanswered[row] else policy.reason(context, row)

    # If too few locations are free, fill the list with those in back-off (`resting`), and then with
    # those whose answer is still awaited.
    if len(chosen) < k:
        for held in np.setdiff1d(resting, awaited) if len(resting) else NO_ROWS, awaited:
            rows = held[allowed[held]]
            if len(rows) and len(chosen) < k:
                serve("retry", rows, context.waited(rows))

    phase: Phase = "informed" if informed else "sequential"
    return Schedule(request, policy.name, phase, _picks(context, scores, chosen))


def step_seconds(state: State) -> float:
    """The step for plans and wake-ups. It is never guessed: a wrong one would drain batteries."""
    step = state.settings.step_seconds
    if step is None or step < SHORTEST_STEP:
        raise NoStepError(
            f"planning ahead needs the network's step_seconds, of {SHORTEST_STEP} or more"
        )
    return step


def eligible(state: State, request: Request) -> Mask:
    """The locations that are enabled, in reach, awake, and past their `min_interval_seconds`.

    The array may be shared, so do not change it.
    """
    locations, hand_outs = state.locations, state.hand_outs
    allowed = locations.reach(request.gateway).mask
    if request.among is not None:
        named = np.zeros(locations.size, np.bool_)
        named[[locations.rows[name] for name in request.among if name in locations.rows]] = True
        allowed = allowed & named
    if locations.uses("min_interval_seconds"):
        interval = locations.min_interval_seconds
        rested = request.at + TICK - np.maximum(hand_outs.handed_at, hand_outs.seen_at) >= interval
        allowed = allowed & (rested | (interval == 0))
    if hand_outs.wake_ups:
        has_room = _polls_left(state, request, _waking(state, request)) > 0
        allowed = allowed & ~sleep.asleep(hand_outs, request.at, state.settings) & has_room
    return allowed


def _waking(state: State, request: Request) -> Rows:
    """The nodes in the gateway's reach that wake in this step, apart from the watching ones."""
    hand_outs, step = state.hand_outs, state.settings.step_seconds
    if not (hand_outs.wake_ups and step):
        return NO_ROWS
    reach = state.locations.reach(request.gateway).mask
    if state.locations.uses("watches"):
        reach = reach & ~hand_outs.watchers()
    return (sleep.waking(hand_outs, request.at, step) & reach).nonzero()[0]


def _polls_left(state: State, request: Request, waking: Rows) -> int:
    """The gateway's k, less the nodes that are `waking` and the watching nodes' share."""
    left, step = request.k - len(waking), state.settings.step_seconds
    if step and step >= SHORTEST_STEP and state.locations.uses("watches"):
        reach = state.locations.reach(request.gateway)
        share = np.count_nonzero(state.hand_outs.watchers() & reach.mask) / max(reach.size, 1)
        left -= int(set_aside(int((request.at + TICK) // step), float(request.k * share)))
    return left


def _checked(policy: Policy, given: Array, size: int) -> Array:
    scores = np.asarray(given, np.float64)
    if scores.shape != (size,):
        raise PolicyError(
            f"{type(policy).__name__}.scores gave shape {scores.shape}, "
            f"and not one score for each of the {size} locations"
        )
    if size and math.isnan(scores[0]) and np.isnan(scores).all():
        raise PolicyError(
            f"every score of {type(policy).__name__} is NaN, so nothing can be ranked"
        )
    return scores


def _picks(context: Context, scores: Array, chosen: dict[int, Reason]) -> list[Pick]:
    """Makes a `Pick` of each chosen row. Its EVAR and age come from the first weighted quantity."""
    quantity = context.state.quantities.leading
    beliefs, names, times = quantity.beliefs, context.locations, quantity.latest.cells.time
    score_of, rates, idle = scores.item, context.rates(quantity).data, context.idle.data
    unit = beliefs.unit
    sd = -beliefs.spread if quantity.settings.risk < 0 else beliefs.spread
    picks = []
    for row, reason in chosen.items():
        mean = beliefs.cells.mean[row]
        if math.isnan(mean):
            picks.append(Pick(names[row], None, None, reason, None))
            continue
        score, age = score_of(row), context.at - times[row]
        if not -LARGEST < score < LARGEST:
            score = LARGEST if score > 0 else -LARGEST
        elif abs(score) < 1 / LARGEST:
            score = 0.0  # no reading has changed yet, so the score is only a tiny tie-breaker
        evar = entropic_value_at_risk(mean, sd, rates[row] / unit / unit * idle[row])
        picks.append(Pick(names[row], score, evar, reason, age if age > 0 else 0.0))
    return picks
