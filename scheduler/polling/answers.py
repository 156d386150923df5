"""Updates a location's hand-out when it reports. A reading ends the wait, and a null is a miss."""

import math
from collections.abc import Iterable

import numpy as np

from scheduler.columns import NEVER
from scheduler.polling import sleep
from scheduler.polling.backoff import FIRST_WAIT_SECONDS, WAIT_FACTOR
from scheduler.polling.handouts import HandOuts

OUTAGE_SHARE = 0.9
"""If this share of a gateway's locations were silent at once, its link is taken to be the cause."""
LATENCY_MEMORY = 0.9
"""A gateway's latency is a decaying maximum, which is multiplied by this at each answer."""


def begin_batch(hand_outs: HandOuts, newest: float, arrival: float) -> float:
    """Notes that readings stamped up to `newest` came in at `arrival`.

    Returns the latest time at which they can have been taken. That is `arrival` if gateways ask for
    schedules for the present, and infinity if they ask for explicit times, as in a replay.
    """
    arrival = arrival if hand_outs.live else math.inf
    hand_outs.latest = max(hand_outs.latest, min(newest, arrival))
    return arrival


def gaps_before_polls(hand_outs: HandOuts, rows: Iterable[int]) -> dict[int, float]:
    """For each of `rows` that is being polled, the seconds from its last reading to that poll."""
    cells = hand_outs.cells
    waiting = cells.waiting
    return {row: cells.asked_at[row] - cells.seen_at[row] for row in rows if waiting[row]}


def reading(hand_outs: HandOuts, row: int, time: float, arrival: float) -> None:
    """Records that the location sent a new, usable reading."""
    cells = hand_outs.cells
    cells.bad_stamp[row] = math.nan
    if cells.first_time[row] == NEVER:
        cells.first_time[row] = time
    if hand_outs.wake_ups:
        sleep.end(hand_outs, row, time)
    if cells.unanswered[row]:
        _end_wait(hand_outs, row, time, arrival)
    seen = time if time < arrival else arrival
    if seen > cells.seen_at[row]:
        cells.seen_at[row] = seen


def late_reading(hand_outs: HandOuts, row: int, time: float) -> None:
    """Records that the location sent a reading that is older than its newest.

    That is usually a resend, and answers no poll. But a stamp from before the location's first
    reading cannot be a resend. If the location is being polled, it has answered with a reset clock.
    """
    cells = hand_outs.cells
    if time < cells.first_time[row] and cells.waiting[row]:
        cells.late_time[row], cells.heard_list[row] = time, hand_outs.lists


def miss(hand_outs: HandOuts, row: int, time: float) -> None:
    """Records that the location gave no usable value, whether or not a schedule asked for it."""
    cells = hand_outs.cells
    sleep.end(hand_outs, row, time)
    if cells.unanswered[row]:
        cells.heard_list[row] = hand_outs.lists
    if cells.waiting[row]:
        cells.waiting[row] = 0.0
    else:
        cells.unanswered[row] += 1
        cells.asked_at[row] = time


def _end_wait(hand_outs: HandOuts, row: int, time: float, arrival: float) -> None:
    """Ends the location's wait and any back-off, and learns how long answers take."""
    cells, gateways = hand_outs.cells, hand_outs.gateways
    cells.late_time[row] = math.nan
    if cells.unanswered[row] > 1.0 and gateways.size:
        _end_outage(hand_outs, int(cells.asked_by[row]))
    cells.unanswered[row] = 0.0
    cells.heard_list[row] = hand_outs.lists
    if not cells.waiting[row]:
        return
    cells.waiting[row] = 0.0
    # Whatever the device's clock says, the reading is no older than the request for it.
    asked_at = cells.asked_at[row]
    if asked_at > cells.seen_at[row]:
        cells.seen_at[row] = asked_at

    gateway = int(cells.asked_by[row])
    last_request = gateways.rounds[gateway].schedule.request
    answered_at = arrival if last_request.live and hand_outs.live else time
    latency = (answered_at if answered_at > last_request.at else last_request.at) - asked_at
    latencies = gateways.cells.latency
    slowest = latencies[gateway]
    if not 0.0 <= latency <= slowest:
        slowest = 0.0 if math.isnan(slowest) else slowest
        # Cap the latency, so that one answer delayed by an outage does not set a very long wait.
        latency = min(max(latency, 0.0), max(FIRST_WAIT_SECONDS, WAIT_FACTOR * slowest))
    cells.latency[row] = latency
    slowest *= LATENCY_MEMORY
    latencies[gateway] = latency if latency > slowest else slowest


def _end_outage(hand_outs: HandOuts, gateway: int) -> None:
    """Ends back-off if nearly all the gateway's locations were silent, since its link was down."""
    gateways = hand_outs.gateways
    reach = hand_outs.locations.reach(gateways.rounds[gateway].schedule.request.gateway)
    if np.count_nonzero(hand_outs.unanswered * reach.mask) >= OUTAGE_SHARE * reach.size:
        backed_off = reach.mask & (hand_outs.unanswered > 1)
        hand_outs.unanswered[backed_off] = 1.0
        round_over = hand_outs.last_list <= gateways.ended_list[hand_outs.asked_by.astype(np.intp)]
        hand_outs.asked_at[backed_off & round_over] = NEVER
