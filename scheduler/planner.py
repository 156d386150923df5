"""Turns a policy's scores into a list, under the hand-out rules that bind every policy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from scheduler.columns import NO_ROWS, Array, Mask, Rows
from scheduler.evar import LARGEST, entropic_value_at_risk, top_k
from scheduler.policy import Turn
from scheduler.schedule import TICK, Ask, Phase, Pick, Reason, Schedule

if TYPE_CHECKING:
    from scheduler.network import Network


def plan(network: Network, ask: Ask, promised: Sequence[int] = ()) -> Schedule:
    """The list for `ask`. Changes nothing. `promised` rows are in lists not yet recorded."""
    hand_outs, policy = network.hand_outs, network.policy
    cycle = hand_outs.cycle(ask, network.settings, network.beliefs.usual_gap)
    awaited, resting, retry = hand_outs.holds(ask, cycle, network.settings)
    if promised:
        awaited = np.union1d(awaited, promised)
    allowed = eligible(network, ask)
    free = allowed.copy()
    if len(awaited) or len(resting):
        free[awaited] = free[resting] = False

    idle = ask.at - hand_outs.seen_at
    if ask.at < hand_outs.latest:
        np.maximum(idle, 0.0, out=idle)
    turn = Turn(network, ask, cycle, idle, network.beliefs.rates(), free, retry)
    informed = turn.informed = policy.informed(turn)
    scores = policy.scores(turn)
    chosen: dict[int, Reason] = {}

    def serve(reason: Reason, rows: Rows, priority: Array) -> None:
        rows = rows[top_k(priority, ask.k - len(chosen))]
        chosen.update(dict.fromkeys(rows.tolist(), reason))
        free[rows] = False

    for reason, rows, priority in policy.queues(turn, scores):
        if len(rows):
            serve(reason, rows, priority)
            if len(chosen) == ask.k:
                break
    else:
        taken = np.concatenate([awaited, [*chosen]]) if chosen else awaited
        unanswered = hand_outs.cells.unanswered
        for row in policy.choose(turn, scores, taken, ask.k - len(chosen)).tolist():
            chosen[row] = "retry" if unanswered[row] else policy.reason(turn, row)

    # When the free ones run out, the silent fill the list, and then those still awaited.
    if len(chosen) < ask.k:
        for held in np.setdiff1d(resting, awaited) if len(resting) else NO_ROWS, awaited:
            rows = held[allowed[held]]
            if len(rows) and len(chosen) < ask.k:
                serve("retry", rows, turn.waited(rows))

    phase: Phase = "informed" if informed else "sequential"
    return Schedule(ask, policy.name, phase, _picks(turn, scores, chosen))


def eligible(network: Network, ask: Ask) -> Mask:
    """The locations that are enabled, reachable and rested. May be shared: do not change it."""
    roster, hand_outs = network.roster, network.hand_outs
    allowed = roster.reach(ask.gateway).mask
    if ask.among is not None:
        named = np.zeros(roster.size, np.bool_)
        named[[roster.rows[name] for name in ask.among if name in roster.rows]] = True
        allowed = allowed & named
    if roster.uses("min_interval_seconds"):
        interval = roster.min_interval_seconds
        rested = ask.at + TICK - np.maximum(hand_outs.handed_at, hand_outs.seen_at) >= interval
        allowed = allowed & (rested | (interval == 0))
    return allowed


def _picks(turn: Turn, scores: Array, chosen: dict[int, Reason]) -> list[Pick]:
    network, at = turn.network, turn.ask.at
    names, means, times = (
        network.roster.names,
        network.beliefs.cells.mean,
        network.ledger.cells.time,
    )
    score_of, rates, idle = scores.item, turn.rates.data, turn.idle.data
    unit = network.beliefs.unit
    sd = -network.beliefs.spread if network.settings.risk < 0 else network.beliefs.spread
    picks = []
    for row, reason in chosen.items():
        mean = means[row]
        if mean != mean:
            picks.append(Pick(names[row], None, None, reason, None))
            continue
        score, age = score_of(row), at - times[row]
        if not -LARGEST < score < LARGEST:
            score = LARGEST if score > 0 else -LARGEST
        elif abs(score) < 1 / LARGEST:
            score = 0.0  # it only ranks by staleness, since nothing has changed yet
        evar = entropic_value_at_risk(mean, sd, rates[row] / unit / unit * idle[row])
        picks.append(Pick(names[row], score, evar, reason, age if age > 0 else 0.0))
    return picks
