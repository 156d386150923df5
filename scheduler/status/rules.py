"""The rules that give each location its status, such as `silent` or `stale`."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import NEVER, Array, Mask
from scheduler.polling import backoff, sleep
from scheduler.quantity.quantity import Quantity
from scheduler.screening import Verdict
from scheduler.silence import Rules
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
"""A location is stale after this many of its usual gaps. A policy polls it well before that."""
PUNCTUAL_GAPS, PUNCTUAL_AFTER = 3.5, 12
"""A location that is never polled, and has sent 12 readings, is stale sooner: after 3.5 of its
longest recent gaps. For a regular sender, that is three missed reports."""
LEAST_STALE_SECONDS = 30.0


class NewestReading(NamedTuple):
    """A location's newest reading of a quantity, and when the next is expected. All in seconds."""

    value: float
    time: float
    usual_gap: float
    stale_after: float
    awaited_until: float
    """The time until which its current poll or wake-up may still be answered."""


def ranks(state: State, quantity: Quantity, at: float) -> NDArray[np.uint8]:
    """The quantity's status at each location, as an index into `STATUSES`."""
    hand_outs, latest, model = state.hand_outs, quantity.latest, state.model(quantity)
    limit = _by_heartbeat(stale_after(state, quantity), model.rules)
    judged_at: float | Array = at
    if hand_outs.wake_ups:
        # A node is judged as of its last report while it sleeps, so sleep never makes it stale.
        judged_at = np.where(sleep.asleep(hand_outs, at, state.settings), hand_outs.seen_at, at)
    is_stale = stale(state, quantity, judged_at, limit)
    verdicts = quantity.verdicts(model.evidence)

    # Where several statuses apply, the one that is set last here wins.
    found = np.full(state.locations.size, RANK["ok"], np.uint8)
    found[is_stale] = RANK["stale"]
    if np.count_nonzero(verdicts):
        # A faulty sensor that has stopped sending is shown as stale. If its readings still arrive,
        # and are stale only because of their stamps, its fault is shown instead.
        verdicts[is_stale & ~(at - latest.arrived_at <= limit)] = Verdict.BELIEVED
        found[verdicts == Verdict.STUCK.value] = RANK["stuck"]
        found[verdicts == Verdict.SUSPECT.value] = RANK["suspect"]
    found[latest.time <= NEVER] = RANK["new"]
    silent = backoff.silent(hand_outs, at, state.settings) | (latest.missed > 0)
    found[silent | clocks.stopped(state)] = RANK["silent"]
    if state.locations.uses("enabled"):
        found[state.locations.enabled == 0] = RANK["disabled"]
    return found


def lag(state: State, quantity: Quantity) -> Array:
    """Seconds by which each location's reading of `quantity` trails its newest of any quantity."""
    if len(state.quantities.by_name) == 1:
        return np.zeros(state.locations.size)
    taken = [each.latest.taken_at() for each in state.quantities.by_name.values()]
    return np.asarray(np.maximum.reduce(taken) - quantity.latest.taken_at())


def stale(state: State, quantity: Quantity, at: float | Array, limit: Array) -> Mask:
    """The locations whose newest reading of the quantity is more than `limit` seconds old.

    This rule catches a dead sensor that pushes its readings. Such a sensor is never polled, so it
    can never miss a poll and become `silent`.
    """
    latest, seen_at = quantity.latest, state.hand_outs.seen_at
    if not quantity.beliefs.usual_gap:
        return at - latest.arrived_at > limit
    # Stamps may be wrong, but a reading is no older than its poll and no newer than its arrival.
    age = np.fmax(at - seen_at + lag(state, quantity), at - latest.arrived_at)
    # A fresh answer that is stamped years ago is of no use to the estimates of the present.
    misdated = seen_at - latest.time > clocks.ISOLATED_SECONDS
    return (age > limit) | misdated


def stale_after(state: State, quantity: Quantity, rows: slice | list[int] = slice(None)) -> Array:
    """The age in seconds at which each location becomes stale."""
    beliefs, latest = quantity.beliefs, quantity.latest
    own = np.maximum(beliefs.gap[rows], state.locations.min_interval_seconds[rows])
    if not beliefs.usual_gap:
        # No location has reported twice, so only the settings can say what is a long time.
        enabled = int(np.count_nonzero(state.locations.enabled))
        cycle = (state.settings.step_seconds or 0.0) * max(enabled / state.settings.k, 1)
        return np.full(len(own), max(STALE_GAPS * cycle, clocks.DAY))
    limit = STALE_GAPS * np.maximum(own, beliefs.usual_gap)
    if np.count_nonzero(polls := state.hand_outs.count[rows]) < len(polls):
        pushes = (polls == 0) & (latest.readings[rows] >= PUNCTUAL_AFTER)
        punctual = PUNCTUAL_GAPS * np.maximum(own, latest.longest_gap[rows])
        np.minimum(limit, punctual, out=limit, where=pushes)
    return np.asarray(np.maximum(limit, LEAST_STALE_SECONDS))


def _by_heartbeat(
    limit: Array, rules: Rules | None, rows: slice | list[int] = slice(None)
) -> Array:
    """`limit`, but a device with a fixed rule is stale only once it has missed its heartbeats."""
    if rules is None:
        return limit
    own = np.maximum(PUNCTUAL_GAPS * rules.heartbeat[rows], LEAST_STALE_SECONDS)
    return np.where(own == own, own, limit)


def newest_readings(
    state: State, quantity: Quantity, locations: Iterable[str], by_heartbeat: bool = False
) -> dict[str, NewestReading]:
    """The newest reading of each of `locations` that has one, without scanning the others.

    With `by_heartbeat`, `stale_after` allows for fixed rules. Finding those reads the history.
    """
    row_of, latest, hand_outs = state.locations.rows, quantity.latest, state.hand_outs
    names = [it for it in locations if it in row_of and latest.cells.readings[row_of[it]]]
    rows = [row_of[name] for name in names]
    polled_at = np.where(hand_outs.waiting[rows], hand_outs.asked_at[rows], NEVER)
    gap, limit = quantity.beliefs.gap[rows], stale_after(state, quantity, rows)
    if by_heartbeat:
        limit = _by_heartbeat(limit, state.model(quantity).rules, rows)
    columns = (
        latest.value[rows],
        latest.time[rows],
        np.where(gap > 0, gap, limit / STALE_GAPS),
        limit,
        np.maximum(polled_at, hand_outs.wake_at[rows]) + sleep.grace_seconds(state.settings),
    )
    return dict(zip(names, map(NewestReading._make, np.transpose(columns).tolist()), strict=True))
