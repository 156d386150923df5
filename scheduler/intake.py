"""A batch of readings on its way in: what is new, what is late, and what is no answer."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from scheduler.beliefs import Reading
from scheduler.evar import clamp
from scheduler.ledger import Kind, Outcome, ReadingLog
from scheduler.policy import Policy
from scheduler.settings import FURTHEST_TIME

if TYPE_CHECKING:
    from scheduler.network import Network

Item = tuple[float, str, int]
"""A reading's time, its location, and its index in the batch as it was given."""


def in_time_order(locations: Sequence[str], times: Sequence[float]) -> list[Item]:
    """Ties go by name, so that the order in which a batch was written never matters."""
    ordered = sorted(zip(map(float, times), locations, range(len(times)), strict=True))
    if ordered and not (
        -FURTHEST_TIME < ordered[0][0] <= ordered[-1][0] < FURTHEST_TIME
        and math.isfinite(sum(times))
    ):
        raise ValueError(f"every time must be a number of seconds within ±{FURTHEST_TIME:g}")
    return ordered


def take_in(
    network: Network, ordered: list[Item], values: list[float], arrival: float
) -> list[Outcome]:
    """Applies readings whose locations all exist. NaN is no answer."""
    hand_outs, ledger = network.hand_outs, network.ledger.cells
    rows, ids = network.roster.rows, network.roster.cells.id
    newest_times, newest_values, counts = ledger.time, ledger.value, ledger.readings
    unanswered, seen_at = hand_outs.cells.unanswered, hand_outs.cells.seen_at
    low, high, missing = network.usable
    arrival = hand_outs.arriving(ordered[-1][0], arrival)

    outcomes = [Outcome.ACCEPTED] * len(ordered)
    accepted: list[Reading] = []
    logged: list[float] = []
    trusted = float(Kind.TRUSTED)
    for time, location, index in ordered:
        row, value = rows[location], values[index]
        elapsed = time - newest_times[row]
        if not low <= value <= high or value in missing:
            outcomes[index] = _no_answer(network, row, time, arrival)
        elif elapsed > 0.0:
            newest_times[row], newest_values[row] = time, value
            counts[row] = count = counts[row] + 1.0
            if count == 1.0:
                ledger.first_time[row] = time
            if unanswered[row]:
                seen_before = seen_at[row]
                hand_outs.answer(row, time, arrival)
                # A device's clock may crawl, but the time between its polls has still passed.
                elapsed = max(elapsed, seen_at[row] - seen_before)
                ledger.late_time[row] = math.nan
            seen = time if time < arrival else arrival
            if seen > seen_at[row]:
                seen_at[row] = seen
            accepted.append((row, value, elapsed, len(logged)))
            logged += (ids[row], time, value, trusted)
        else:
            outcomes[index] = Outcome.LATE if elapsed else Outcome.DUPLICATE
            if elapsed:
                _late(network, row, time)
                logged += (ids[row], time, value, Kind.LATE)

    for place in network.beliefs.learn(accepted, network.settings.accuracy):
        logged[place + ReadingLog.KIND] = Kind.SUSPECT
    policy = network.policy
    if type(policy).learn is not Policy.learn:
        for row, value, _, place in accepted:
            policy.learn(row, clamp(value), logged[place + ReadingLog.TIME])
    network.log.append(logged)
    return outcomes


def _late(network: Network, row: int, time: float) -> None:
    """A resend changes nothing. A stamp before the location's first is no resend, but an answer."""
    ledger = network.ledger.cells
    if time < ledger.first_time[row] and network.hand_outs.cells.waiting[row]:
        ledger.late_time[row] = time
        network.hand_outs.hear(row)


def _no_answer(network: Network, row: int, time: float, arrival: float) -> Outcome:
    ledger = network.ledger.cells
    newest = max(ledger.time[row], ledger.no_answer_time[row])
    if time == newest:
        return Outcome.DUPLICATE
    if time < newest:
        _late(network, row, time)
        return Outcome.LATE
    ledger.no_answer_time[row] = time
    network.hand_outs.hear(row)
    network.hand_outs.miss(row, min(time, arrival))
    return Outcome.ACCEPTED
