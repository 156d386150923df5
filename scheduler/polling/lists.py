"""Records each list that a gateway is given, and gives the same list again when it retries."""

from dataclasses import replace

import numpy as np

from scheduler.columns import NEVER
from scheduler.polling import answers, backoff
from scheduler.polling.handouts import HandOuts
from scheduler.polling.schedule import TICK, Request, Schedule
from scheduler.settings import Settings


def repeat(hand_outs: HandOuts, request: Request, settings: Settings) -> Schedule | None:
    """The gateway's last list if this request is a retry, and otherwise None.

    A retry is the same request again within one step, before any location on the list has answered.
    """
    current = hand_outs.gateways.round_of(request.gateway)
    if current is None or current.number <= hand_outs.voided_list:
        return None
    given = current.schedule
    if not _within_step(hand_outs, request, given.at, settings) or hand_outs.any_answered(current):
        return None
    if (given.request.k, given.request.among) != (request.k, request.among):
        return None
    reach, rows = hand_outs.locations.reach(request.gateway), hand_outs.locations.rows
    if len(given.picks) < request.k and reach.size > current.reach:
        return None  # the list was short, and new locations can fill it
    still_reached = all(name in rows and reach.mask[rows[name]] for name in given.locations)
    return given if still_reached else None


def record(hand_outs: HandOuts, schedule: Schedule, settings: Settings) -> None:
    """Records a list as handed out, so that an answer is now awaited from each of its locations."""
    request, cells = schedule.request, hand_outs.cells
    at, row_of, waiting = request.at, hand_outs.locations.rows, cells.waiting
    rows = [row_of[pick.location] for pick in schedule.picks]
    still_awaited: set[int] = set()
    if asked_before := [row for row in rows if waiting[row]]:
        again = np.array(asked_before)
        may_answer = backoff.awaited(hand_outs, again, at, settings, request.gateway)
        still_awaited.update(again[may_answer].tolist())

    gateway = _give_to_gateway(hand_outs, schedule, settings)
    hand_outs.count_list(request, rows)
    ends_overdue = schedule.picks[-1].reason == "overdue"
    hand_outs.overdue_streak = hand_outs.overdue_streak + 1 if ends_overdue else 0
    for row in rows:
        if hand_outs.wake_ups and cells.wake_at[row] > NEVER:
            answers.miss(hand_outs, row, at)  # it slept through its wake-up
            cells.watching_until[row] = NEVER
        cells.handed_at[row] = at
        cells.asked_by[row] = gateway
        if row not in still_awaited:
            cells.asked_at[row] = at
            waiting[row] = 1.0
            cells.unanswered[row] += 1.0


def forget(hand_outs: HandOuts, location: str) -> None:
    """Takes a removed location off each gateway's last list.

    If it was on any of them, no list handed out so far will be repeated for a retry.
    """
    for current in hand_outs.gateways.rounds:
        if location in (given := current.schedule).locations:
            hand_outs.voided_list = hand_outs.lists
        picks = [pick for pick in given.picks if pick.location != location]
        among = given.request.among
        request = replace(given.request, among=among and tuple(filter(location.__ne__, among)))
        current.schedule = Schedule(request, given.policy, given.phase, picks)


def _give_to_gateway(hand_outs: HandOuts, schedule: Schedule, settings: Settings) -> int:
    """Makes this the gateway's latest list, and returns the gateway's row."""
    request, gateways, locations = schedule.request, hand_outs.gateways, hand_outs.locations
    last = gateways.round_of(request.gateway)
    ended = last is not None and (
        hand_outs.any_answered(last) or not _within_step(hand_outs, request, last.started, settings)
    )
    reach = locations.reach(request.gateway)
    polls = float(hand_outs.count @ reach.mask) if locations.gateways else hand_outs.total
    last_polled = last.schedule.locations if last and request.at < hand_outs.latest else []
    row = gateways.begin(schedule, hand_outs.lists + 1, polls, ended)
    gateways.rounds[row].reach = reach.size
    # An answer to the last list that is stamped after this request came from a fast clock.
    seen_at = hand_outs.cells.seen_at
    for name in locations.rows.keys() & last_polled:
        seen_at[locations.rows[name]] = min(seen_at[locations.rows[name]], request.at)
    return row


def _within_step(hand_outs: HandOuts, request: Request, since: float, settings: Settings) -> bool:
    step = hand_outs.gateways.step_of(request.gateway, settings.step_seconds)
    return abs(request.at - since) + TICK < step or request.at == since
