"""Turns a policy's scores into a list, under the hand-out rules that bind every policy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from scheduler.columns import Array, Mask, Rows
from scheduler.evar import LARGEST, entropic_value_at_risk, top_k
from scheduler.handouts import SLACK
from scheduler.policies import Sequential, Turn
from scheduler.schedule import Ask, Phase, Pick, Reason, Schedule

if TYPE_CHECKING:
    from scheduler.network import Network


def plan(network: Network, ask: Ask, promised: Sequence[int] = ()) -> Schedule:
    """The list for `ask`. Changes nothing. `promised` rows are in lists not yet recorded."""
    hand_outs, policy = network.hand_outs, network.policy
    reach = network.roster.reach(ask.gateway)
    cycle = hand_outs.cycle(
        ask, int(np.count_nonzero(reach)), network.settings, network.beliefs.usual_gap
    )
    holds = hand_outs.holds(ask, cycle, network.settings)
    if promised:
        holds = holds._replace(awaited=np.concatenate([holds.awaited, promised]))
    idle = ask.at - hand_outs.seen_at
    turn = Turn(network, ask, cycle, np.maximum(idle, 0.0, out=idle), holds)

    eligible = _eligible(network, ask, reach)
    free = eligible.copy()
    free[holds.awaited] = free[holds.resting] = False
    informed = policy.informed(turn)
    # A wild reading times a never-read location's Δt may overflow; picks are clamped below.
    with np.errstate(over="ignore"):
        scores = policy.scores(turn)
    chosen: dict[int, Reason] = {}

    def serve(reason: Reason, rows: Rows, allowed: Mask) -> None:
        if len(rows) and len(chosen) < ask.k:
            rows = rows[allowed[rows]]
            waited = -np.maximum(hand_outs.handed_at[rows], hand_outs.seen_at[rows])
            rows = rows[top_k(waited, np.arange(len(rows)), ask.k - len(chosen))]
            chosen.update(dict.fromkeys(rows.tolist(), reason))
            free[rows] = eligible[rows] = False

    for reason, rows in policy.queues(turn, free, informed):
        serve(reason, rows, free)

    if (wanted := ask.k - len(chosen)) and len(candidates := free.nonzero()[0]):
        if policy.reason == "evar" and not informed:
            reason, rows = "warm-up", top_k(Sequential().scores(turn), candidates, wanted)
        else:
            taken = np.concatenate([holds.awaited, [*chosen]]) if chosen else holds.awaited
            reason, rows = policy.reason, policy.choose(turn, scores, candidates, taken, wanted)
        unanswered = hand_outs.cells.unanswered
        chosen.update((row, "retry" if unanswered[row] else reason) for row in rows.tolist())

    # When the free ones run out, the silent fill the list, and then those still awaited.
    if len(chosen) < ask.k:
        serve("retry", np.setdiff1d(holds.resting, holds.awaited), eligible)
        serve("retry", np.unique(holds.awaited), eligible)

    phase: Phase = "informed" if informed else "sequential"
    return Schedule(ask, policy.name, phase, _picks(turn, scores, chosen))


def _eligible(network: Network, ask: Ask, reach: Mask) -> Mask:
    roster = network.roster
    if ask.among is None:
        eligible = reach.copy()
    else:
        eligible = np.zeros(roster.size, np.bool_)
        eligible[[roster.rows[name] for name in ask.among if name in roster.rows]] = True
        eligible &= reach
    if roster.uses("min_interval_seconds"):
        last = np.maximum(network.hand_outs.handed_at, network.hand_outs.seen_at)
        interval = roster.min_interval_seconds
        eligible &= (interval == 0) | (ask.at - last >= interval * SLACK)
    return eligible


def _picks(turn: Turn, scores: Array, chosen: dict[int, Reason]) -> list[Pick]:
    network = turn.network
    names, beliefs, times = network.roster.names, network.beliefs.cells, network.ledger.cells.time
    unit = network.beliefs.unit
    sd = -network.beliefs.spread if network.settings.risk < 0 else network.beliefs.spread
    picks = []
    for row, reason in chosen.items():
        if not beliefs.readings[row]:
            picks.append(Pick(names[row], None, None, reason, None))
            continue
        gain = min(beliefs.rate[row] * turn.idle.item(row) / unit / unit, LARGEST)
        picks.append(
            Pick(
                names[row],
                min(scores.item(row), LARGEST),
                entropic_value_at_risk(beliefs.mean[row], sd, gain),
                reason,
                max(turn.ask.at - times[row], 0.0),
            )
        )
    return picks
