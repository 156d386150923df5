"""Polls that have no answer yet: how long one is awaited, and when the location is tried again."""

import numpy as np

from scheduler.columns import NEVER, NO_ROWS, Array, Mask, Rows
from scheduler.polling import sleep
from scheduler.polling.handouts import HandOuts
from scheduler.polling.schedule import SLACK, TICK, Request
from scheduler.settings import Settings

FIRST_WAIT_SECONDS = 3600.0
"""How long answers are awaited from a gateway that has never delivered one."""
WAIT_FACTOR = 2.0
"""Once a gateway has delivered answers, the wait is this many times its recent latency."""
MOST_DOUBLINGS = 3
"""Back-off doubles up to 8 cycles. If half the nodes die, they get under a tenth of the polls."""


def unanswered(
    hand_outs: HandOuts, request: Request, cycle: float, settings: Settings
) -> tuple[Rows, Rows, Rows]:
    """Sorts the locations with an unanswered poll into three groups, as of this request.

    The *awaited* locations may still answer. The *resting* ones missed their poll, and are not
    polled during their back-off. The last group is due for a *retry*, since its back-off has ended.
    """
    rows = (hand_outs.unanswered > 0).nonzero()[0]
    if not len(rows):
        return NO_ROWS, NO_ROWS, NO_ROWS
    may_answer = awaited(hand_outs, rows, request.at, settings, request.gateway)
    if np.count_nonzero(may_answer) == len(rows):
        return rows, NO_ROWS, NO_ROWS
    missed = rows[~may_answer]
    rest = cycle * 2 ** np.minimum(hand_outs.unanswered[missed] - 1, MOST_DOUBLINGS)
    resting = np.abs(request.at - hand_outs.asked_at[missed]) < rest * SLACK
    return rows[may_answer], missed[resting], missed[~resting]


def silent(hand_outs: HandOuts, at: float, settings: Settings) -> Mask:
    """The locations that have missed a poll or a wake-up since their last usable reading."""
    missed = hand_outs.unanswered > 0
    if np.count_nonzero(missed):
        first_try = (hand_outs.unanswered == 1).nonzero()[0]
        missed[first_try] = ~awaited(hand_outs, first_try, at, settings)
    if hand_outs.wake_ups:
        missed = (missed | (hand_outs.wake_at > NEVER)) & ~sleep.asleep(hand_outs, at, settings)
    return missed


def awaited(
    hand_outs: HandOuts, rows: Rows, at: float, settings: Settings, asker: str | None = None
) -> Mask:
    """Which of `rows` may still answer, because their round or the wait for answers is not over.

    `asker` names a gateway that is asking for a new list now. Asking ends that gateway's current
    round, provided that it has delivered an answer from the round.
    """
    gateways, waiting = hand_outs.gateways, hand_outs.waiting[rows] > 0
    if not np.count_nonzero(waiting):
        return waiting
    by = hand_outs.asked_by[rows].astype(np.intp)
    age = np.abs(at - hand_outs.asked_at[rows]) + TICK

    wait: Array | float | None = settings.answer_within_seconds
    if wait is None:
        wait = WAIT_FACTOR * np.maximum(gateways.latency[by], hand_outs.latency[rows])
        wait[np.isnan(wait)] = FIRST_WAIT_SECONDS

    ended_list = gateways.ended_list
    if asker is not None and (own := gateways.round_of(asker)) and hand_outs.any_answered(own):
        ended_list = ended_list.copy()
        ended_list[gateways.rows[asker]] = own.number
    step = settings.step_seconds or gateways.step[by]
    in_round = (age < step) & (hand_outs.last_list[rows] > ended_list[by])
    return waiting & (in_round | (age < wait))
