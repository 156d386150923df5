"""Each location's status: the one that the API, the metrics and the dashboard all show."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import NEVER, Array, Mask
from scheduler.polling.gateways import DEFAULT_STEP_SECONDS
from scheduler.quantity.quantity import Quantity
from scheduler.screening import Verdict
from scheduler.state import State
from scheduler.status import clocks

Status = Literal["disabled", "silent", "new", "suspect", "stuck", "stale", "ok"]
STATUSES: tuple[Status, ...] = "silent", "stuck", "suspect", "stale", "new", "ok", "disabled"
"""Worst first. A status's index here is its rank."""
UNWELL = STATUSES[:4]
"""The statuses that need attention."""
RANK = {status: rank for rank, status in enumerate(STATUSES)}
NAMES = np.array(STATUSES, object)

STALE_GAPS = 12.0
"""Well past the point at which a polled location would have been overdue."""
PUNCTUAL_GAPS, PUNCTUAL_AFTER = 3.5, 12
"""A sender that is never polled is stale after so many of its longest gaps, once it has sent so
many readings. For a punctual one that is three missed reports."""
LEAST_STALE_SECONDS = 30.0


class NewestReading(NamedTuple):
    """A location's newest reading of a quantity, and when the next is expected. All in seconds."""

    value: float
    time: float
    usual_gap: float
    stale_after: float
    awaited_until: float
    """Until then a poll or a wake-up may still be answered."""


def ranks(state: State, quantity: Quantity, at: float) -> NDArray[np.uint8]:
    """The quantity's status at each location, as an index into `STATUSES`."""
    hand_outs = state.hand_outs
    # A sleeper's reading does not age, though a quantity that it leaves out still does.
    asleep = hand_outs.asleep(at, state.settings)
    verdicts = quantity.verdicts(state.model(quantity).evidence)
    overdue = stale(state, quantity, np.where(asleep, hand_outs.seen_at, at))
    if np.count_nonzero(verdicts):
        # A faulty sensor that has died is stale. One that sends old stamps has not died.
        sending = at - quantity.latest.arrived_at <= _stale_after(state, quantity)
        verdicts[overdue & ~sending] = Verdict.BELIEVED
    silent = hand_outs.silent(at, state.settings) | (quantity.latest.missed > 0)
    # Where several statuses apply, the one that is set last here wins.
    found = np.full(state.locations.size, RANK["ok"], np.uint8)
    found[overdue] = RANK["stale"]
    found[verdicts == Verdict.STUCK.value] = RANK["stuck"]
    found[verdicts == Verdict.SUSPECT.value] = RANK["suspect"]
    found[~quantity.reported()] = RANK["new"]
    found[silent | clocks.stopped(state)] = RANK["silent"]
    found[state.locations.enabled == 0] = RANK["disabled"]
    return found


def lag(state: State, quantity: Quantity) -> Array:
    """How much older each location's reading of this quantity is than its newest of any."""
    taken = [each.latest.taken_at() for each in state.quantities.by_name.values()]
    return np.asarray(np.maximum.reduce(taken) - quantity.latest.taken_at())


def stale(state: State, quantity: Quantity, at: float | Array) -> Mask:
    """Long past its usual gap. A sensor that only pushes is never polled, so never `silent`."""
    latest, hand_outs, limit = quantity.latest, state.hand_outs, _stale_after(state, quantity)
    if not quantity.beliefs.usual_gap:
        return np.asarray(at - latest.arrived_at > limit)
    # An answer is no older than its poll, and no newer than its arrival.
    age = np.fmax(at - hand_outs.seen_at + lag(state, quantity), at - latest.arrived_at)
    # An answer with a stamp from years ago says nothing of the present to the estimates.
    unplaced = hand_outs.seen_at - latest.time > clocks.ISOLATED_SECONDS
    return np.asarray((age > limit) | unplaced)


def _stale_after(state: State, quantity: Quantity, rows: slice | list[int] = slice(None)) -> Array:
    """The age in seconds at which each location becomes stale."""
    beliefs, latest = quantity.beliefs, quantity.latest
    own = np.maximum(beliefs.gap[rows], state.locations.min_interval_seconds[rows])
    if not beliefs.usual_gap:
        # No location has reported twice, so only the settings can say what is a long time.
        cycle = (state.settings.step_seconds or 0.0) * max(beliefs.size / state.settings.k, 1)
        return np.full(len(own), max(STALE_GAPS * cycle, clocks.DAY))
    limit = STALE_GAPS * np.maximum(own, beliefs.usual_gap)
    pushes = (state.hand_outs.count[rows] == 0) & (latest.readings[rows] >= PUNCTUAL_AFTER)
    punctual = PUNCTUAL_GAPS * np.maximum(own, latest.longest_gap[rows])
    np.minimum(limit, punctual, out=limit, where=pushes)
    return np.asarray(np.maximum(limit, LEAST_STALE_SECONDS))


def newest_readings(
    state: State, quantity: Quantity, locations: Iterable[str]
) -> dict[str, NewestReading]:
    """For those of the locations that have one. It costs nothing for the others of the network."""
    row_of, latest, hand_outs = state.locations.rows, quantity.latest, state.hand_outs
    names = [it for it in locations if it in row_of and latest.cells.readings[row_of[it]]]
    rows = [row_of[name] for name in names]
    polled_at = np.where(hand_outs.waiting[rows], hand_outs.asked_at[rows], NEVER)
    step = state.settings.step_seconds or DEFAULT_STEP_SECONDS
    patience = max(step, state.settings.answer_within_seconds or 0.0)
    gap, stale_after = quantity.beliefs.gap[rows], _stale_after(state, quantity, rows)
    columns = (
        latest.value[rows],
        latest.time[rows],
        np.where(gap > 0, gap, stale_after / STALE_GAPS),
        stale_after,
        np.maximum(polled_at, hand_outs.wake_at[rows]) + patience,
    )
    return dict(zip(names, map(NewestReading._make, np.transpose(columns).tolist()), strict=True))
