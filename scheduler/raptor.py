"""evar-raptor, the default policy, and evar-field, which shares its guards."""

from collections.abc import Iterator

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.evar import risk_term, top_k
from scheduler.policy import Policy, Queue, Turn
from scheduler.schedule import SLACK, TICK, Reason
from scheduler.tuning import FURTHEST_STANDING, OVERDUE_CYCLES, UPHEAVAL_SHARE

YIELD_EVERY = 8
"""Where `max_age_seconds` asks for more polls than exist, one list in this many serves the rest."""


class EvarRaptor(Policy):
    """The paper's loop on beliefs that track, with guards for a real network."""

    name = "evar-raptor"

    def informed(self, turn: Turn) -> bool:
        return turn.network.beliefs.informed

    def scores(self, turn: Turn) -> Array:
        """λ·Δt·Δn + d·(m − m̄)/s + d²/2: equation 24, with Δn = Δt / cycle."""
        network = turn.network
        scores = turn.rates * (1 / network.beliefs.unit**2 / turn.cycle)
        scores *= turn.idle
        scores *= turn.idle
        if network.roster.uses("weight"):
            scores *= network.roster.weight
        if network.settings.risk:
            scores += _risk_term(turn)
        return scores

    def reason(self, turn: Turn, row: int) -> Reason:
        return "evar" if turn.informed and turn.network.beliefs.cells.warm[row] else "warm-up"

    def choose(self, turn: Turn, scores: Array, taken: Rows, k: int) -> Rows:
        return top_k(scores if turn.informed else turn.waited(), k, turn.free)

    def queues(self, turn: Turn, scores: Array) -> Iterator[Queue]:
        network = turn.network
        expiring = network.roster.uses("max_age_seconds")
        yields = network.hand_outs.overdue_streak % YIELD_EVERY == YIELD_EVERY - 1
        if expiring and yields:
            yield turn.queue(
                "warm-up", (network.hand_outs.turn + network.ledger.readings == 0).nonzero()[0]
            )
        elif expiring:
            yield _expired(turn)
        patience = network.beliefs.patience
        due = (
            turn.idle >= patience * (turn.cycle * SLACK) if turn.informed else patience == 0
        ).nonzero()[0]
        if len(due) and len(due := due[turn.free[due]]):
            # The silent have a queue of their own, paced by their back-off.
            yield from _impatient(turn, scores, due[network.hand_outs.unanswered[due] == 0])
        if turn.informed:
            yield from super().queues(turn, scores)
        if expiring and yields:
            yield _expired(turn)


class EvarField(EvarRaptor):
    """evar-raptor's guards, with a poll worth what it teaches about every location."""

    name = "evar-field"

    def choose(self, turn: Turn, scores: Array, taken: Rows, k: int) -> Rows:
        network, free = turn.network, turn.free.nonzero()[0]
        if not (turn.informed and len(free)):
            return super().choose(turn, scores, taken, k)
        rows, gains = network.current_field().choose(
            network.roster.id.astype(np.int64),
            free,
            taken,
            network.roster.weight,
            k,
            turn.ask.at,
            bonus=_risk_term(turn) if network.settings.risk else None,
            idle=turn.idle,
        )
        scores[rows] = gains
        return rows


def _risk_term(turn: Turn) -> Array:
    beliefs = turn.network.beliefs
    standing = (beliefs.mean - beliefs.centre) / beliefs.unit
    standing[standing != standing] = 0.0
    standing = np.minimum(np.maximum(standing, -FURTHEST_STANDING), FURTHEST_STANDING)
    return risk_term(standing, 1.0, turn.network.settings.risk)


def _expired(turn: Turn) -> Queue:
    """Locations past their own `max_age_seconds`."""
    network = turn.network
    rows = (turn.idle + TICK >= network.roster.max_age_seconds).nonzero()[0]
    answering = network.hand_outs.unanswered[rows] == 0
    return turn.queue("overdue", rows[answering & (network.ledger.readings[rows] > 0)])


def _impatient(turn: Turn, scores: Array, due: Rows) -> Iterator[Queue]:
    """Those out of patience: the doubted, the overdue and the ones still warming up."""
    network = turn.network
    doubted = due[network.beliefs.patience[due] == 0]
    if len(doubted):
        # One that was only just polled waits for the overdue, so that a sweep stays a sweep.
        polled_lately = turn.ask.at - network.hand_outs.handed_at[doubted] < turn.cycle
        yield turn.queue("retry", doubted[~polled_lately])
        if np.count_nonzero(polled_lately) > 1:
            yield from _upheaval(turn, doubted[polled_lately])
    if turn.informed:
        read = network.ledger.readings[due] > 0
        overdue = read & (turn.idle[due] >= OVERDUE_CYCLES * turn.cycle * SLACK)
        _, rows, waited = turn.queue("overdue", due[overdue])
        if len(rows):
            # Among those that have waited about as long as any, the score decides.
            longest = rows[waited > waited.max() - turn.cycle * SLACK]
            yield "overdue", longest, scores[longest]
            yield turn.queue("overdue", rows)
    if len(doubted):
        yield turn.queue("retry", doubted)
    if turn.informed:
        yield turn.queue("warm-up", due)


def _upheaval(turn: Turn, doubted: Rows) -> Iterator[Queue]:
    """If a front is crossing the network, what was read before it is the most wrong of all."""
    beliefs, hand_outs = turn.network.beliefs, turn.network.hand_outs
    rises = int(np.count_nonzero(beliefs.doubt[doubted] > beliefs.mean[doubted]))
    agreeing = max(rises, len(doubted) - rises)
    read_since = hand_outs.seen_at >= hand_outs.handed_at[doubted].min()
    if agreeing >= max(UPHEAVAL_SHARE * int(np.count_nonzero(read_since)), 2):
        answering = (hand_outs.unanswered == 0) & (beliefs.young_readings > 0)
        yield turn.queue("overdue", (answering & ~read_since).nonzero()[0])
