"""The guards of evar-raptor and evar-field: queues of locations to poll whatever their score.

A location is queued if it is overdue, still warming up, due for a retry, or *doubted*, which means
that its last reading was a jump that a second reading must confirm.
"""

from collections.abc import Iterator

import numpy as np

from scheduler.columns import NEVER, Array, Rows
from scheduler.policies.base import Context, Queue
from scheduler.polling.schedule import SLACK, TICK
from scheduler.quantity.tuning import OVERDUE_CYCLES, UPHEAVAL_SHARE
from scheduler.state import State
from scheduler.status import rules

YIELD_EVERY = 8
"""If overdue locations fill list after list, every eighth list serves the others first."""


def queues(context: Context, scores: Array) -> Iterator[Queue]:
    """The queues, most urgent first. The planner serves each one before the next is made."""
    hand_outs = context.state.hand_outs
    expiring = context.state.locations.uses("max_age_seconds")
    others_first = hand_outs.overdue_streak % YIELD_EVERY == YIELD_EVERY - 1
    if expiring and others_first:
        untried = (hand_outs.last_list == 0) & (hand_outs.seen_at == NEVER)
        yield context.queue("warm-up", untried.nonzero()[0])
    elif expiring:
        yield _expired(context)
    cycles = due_cycles(context.state)
    is_due = context.idle >= cycles * (context.cycle * SLACK) if context.informed else cycles == 0
    if len(due := is_due.nonzero()[0]) and len(due := due[context.free[due]]):
        # Silent locations are left to the retry queue, which keeps to their back-off.
        due = due[hand_outs.unanswered[due] == 0]
        yield from _due(context, scores, due, due[cycles[due] == 0])
    if context.informed and len(context.retry):
        yield context.queue("retry", context.retry)
    if expiring and others_first:
        yield _expired(context)


def due_cycles(state: State) -> Array:
    """For how many cycles each location may go unread: 0 while doubted, and 1 while warming up.

    A location has finished its warm-up once any of its quantities has, so adding a quantity does
    not start a second warm-up.
    """
    quantities = state.quantities
    if len(quantities.by_name) == len(quantities.weighted) == 1:
        return quantities.first.beliefs.due_cycles
    warm = np.logical_or.reduce([each.beliefs.warm > 0 for each in quantities.by_name.values()])
    cycles = np.where(warm, OVERDUE_CYCLES, 1.0)
    for each in quantities.weighted:
        # A doubted reading earns one more poll, even if the answer then lacks this quantity.
        unpolled = state.hand_outs.handed_at <= state.hand_outs.seen_at - rules.lag(state, each)
        cycles[(each.beliefs.due_cycles == 0) & unpolled] = 0.0
    return cycles


def _expired(context: Context) -> Queue:
    """Locations past their own `max_age_seconds`."""
    hand_outs = context.state.hand_outs
    rows = (context.idle + TICK >= context.state.locations.max_age_seconds).nonzero()[0]
    answering = (hand_outs.unanswered[rows] == 0) & (hand_outs.seen_at[rows] > NEVER)
    return context.queue("overdue", rows[answering])


def _due(context: Context, scores: Array, due: Rows, doubted: Rows) -> Iterator[Queue]:
    """Queues for the locations that are doubted, overdue or still warming up."""
    hand_outs, cycle = context.state.hand_outs, context.cycle
    if len(doubted):
        # A doubted location that was just polled goes after the overdue ones. Otherwise second
        # polls would keep interrupting the sweep of the network that follows an outage.
        polled_lately = context.at - hand_outs.handed_at[doubted] < cycle
        yield context.queue("retry", doubted[~polled_lately])
        if np.count_nonzero(polled_lately) > 1:
            yield from _after_common_jump(context, doubted[polled_lately])
    if context.informed:
        read = hand_outs.seen_at[due] > NEVER
        overdue = read & (context.idle[due] >= OVERDUE_CYCLES * cycle * SLACK)
        _, rows, waited = context.queue("overdue", due[overdue])
        if len(rows):
            # Among those that have waited within a cycle of the longest, the score decides.
            longest = rows[waited > waited.max() - cycle * SLACK]
            yield "overdue", longest, scores[longest]
            yield context.queue("overdue", rows)
    if len(doubted):
        yield context.queue("retry", doubted)
    if context.informed:
        yield context.queue("warm-up", due)


def _after_common_jump(context: Context, doubted: Rows) -> Iterator[Queue]:
    """If many locations have just jumped the same way, queues every location not read since.

    Such jumps are a real change, as when a cold front passes, so the older readings are all wrong.
    """
    hand_outs = context.state.hand_outs
    agreeing = 0
    for quantity in context.state.quantities.weighted:
        jumps = quantity.beliefs.doubt[doubted] - quantity.beliefs.mean[doubted]
        agreeing = max(agreeing, int(np.count_nonzero(jumps > 0)), int(np.count_nonzero(jumps < 0)))
    read_since = hand_outs.seen_at >= hand_outs.handed_at[doubted].min()
    if agreeing >= max(UPHEAVAL_SHARE * int(np.count_nonzero(read_since)), 2):
        answering = (hand_outs.unanswered == 0) & (hand_outs.seen_at > NEVER)
        yield context.queue("overdue", (answering & ~read_since).nonzero()[0])
