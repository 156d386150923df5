"""Keeps track of sleeping nodes. `planning.wake_ups` chooses when each of them is to wake."""

from scheduler.columns import NEVER, Mask
from scheduler.polling.gateways import DEFAULT_STEP_SECONDS
from scheduler.polling.handouts import HandOuts
from scheduler.polling.schedule import TICK, Request
from scheduler.settings import Settings

OVERTAKEN_SECONDS = 60.0
"""A node sends its report and then asks when to wake, but the request may overtake the report by up
to this many seconds.
"""
TIMER_ERROR = 0.25
"""A node that wakes early by less than this share of its sleep counts as having woken on time."""


def begin(hand_outs: HandOuts, row: int, request: Request, wake_at: float) -> None:
    """Records a wake-up. It cancels any poll of the node that is still awaited."""
    cells = hand_outs.cells
    if cells.waiting[row]:
        cells.waiting[row], cells.heard_list[row] = 0.0, hand_outs.lists
        cells.unanswered[row] -= 1.0
    unheard = request.at - max(cells.seen_at[row], cells.woke_at[row]) > OVERTAKEN_SECONDS
    end(hand_outs, row, request.at)
    cells.slept_unheard[row] = request.at if unheard else NEVER
    hand_outs.count_list(request, [row])
    hand_outs.wake_ups += 1
    cells.wake_at[row], cells.slept_at[row] = wake_at, request.at


def end(hand_outs: HandOuts, row: int, time: float) -> None:
    """Ends the node's sleep on a report made at `time`, unless that was before the sleep."""
    cells = hand_outs.cells
    sent_before = 0 <= cells.slept_unheard[row] - time < OVERTAKEN_SECONDS
    if (promised := cells.wake_at[row]) > NEVER and not sent_before:
        on_time = promised - time < TIMER_ERROR * (promised - cells.slept_at[row])
        cells.handed_at[row] = min(promised, time)
        cells.woke_at[row] = promised if on_time else min(promised, time)
        cells.wake_at[row] = NEVER


def grace_seconds(settings: Settings) -> float:
    """How long after its wake-up a node's report is still expected: one step at least."""
    return max(settings.step_seconds or DEFAULT_STEP_SECONDS, settings.answer_within_seconds or 0.0)


def asleep(hand_outs: HandOuts, at: float, settings: Settings, rows: slice = slice(None)) -> Mask:
    """The nodes whose wake-up is still to come, or whose report for it is still expected."""
    return hand_outs.wake_at[rows] > at + TICK - grace_seconds(settings)


def waking(hand_outs: HandOuts, at: float, step: float) -> Mask:
    """The nodes that have woken, or are to wake, in the step that contains `at`."""
    start = (at + TICK) // step * step - TICK
    promised = (start <= hand_outs.wake_at) & (hand_outs.wake_at < start + step)
    return promised | ((start <= hand_outs.woke_at) & (hand_outs.woke_at < start + step))
