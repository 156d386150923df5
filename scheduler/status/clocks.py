"""Devices whose clocks are wrong: stuck on one stamp, reset to an epoch, or running ahead."""

import math
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np

from scheduler.columns import Array, Mask
from scheduler.record import Record
from scheduler.state import State, oldest_time

DAY = 86_400.0
EPOCHS = (0.0, 315_532_800.0, 946_684_800.0)
"""The starts of 1970, 1980 and 2000, from which a clock counts until it is set."""
UNSET_SPANS = [(epoch - DAY, epoch + 180 * DAY) for epoch in EPOCHS]
"""The stamps that an unset clock gives in its first half year, in any time zone."""
ISOLATED_SECONDS = 5 * 365 * DAY
"""A stamp in `UNSET_SPANS` counts as real if the history has other readings within five years."""
AHEAD_SECONDS = 30.0
"""A clock that is ahead by less than this is not reported."""
MOST_FAULTS = 100

Fault = Literal["stuck", "reset", "ahead"]
_REASONS: dict[Fault, str] = {
    "stuck": "its clock seems stuck: it sent a new value under the stamp of its last one",
    "reset": "its clock seems to have been reset: its stamps are far in the past",
    "ahead": f"its clock is more than {AHEAD_SECONDS:.0f} seconds ahead of the server's",
}


@dataclass(frozen=True, slots=True)
class ClockFault:
    """A location whose last report had a wrong `stamp`."""

    location: str
    fault: Fault
    stamp: float

    @property
    def reason(self) -> str:
        """The fault and how to fix it, as a sentence."""
        return f"{_REASONS[self.fault]}; set the device's clock, or leave the time out"


def faults(state: State) -> list[ClockFault]:
    """The enabled locations with a wrong clock. Those that are losing readings come first."""
    tables = [each.latest for each in state.quantities.by_name.values()]
    newest = np.maximum.reduce([each.time for each in tables])
    lead = np.fmax.reduce(
        [np.where(it.time == newest, it.time - it.arrived_at, 0) for it in tables]
    )
    stamps = state.hand_outs.bad_stamp
    stuck, reset = _stuck(state), _from_unset_clock(state, stamps)
    cases: list[tuple[Fault, Mask, Array]] = [
        ("stuck", stuck, stamps),
        ("reset", reset & ~stuck, stamps),
        ("reset", _from_unset_clock(state, newest) & ~(stuck | reset), newest),
        ("ahead", (lead > AHEAD_SECONDS) & ~(stuck | reset), newest),
    ]
    found = (
        ClockFault(state.locations.names[row], fault, stamp.item(row))
        for fault, holds, stamp in cases
        for row in (holds & (state.locations.enabled > 0)).nonzero()[0]
    )
    return list(islice(found, MOST_FAULTS))


def stopped(state: State) -> Mask:
    """The locations whose newest reading no longer advances, because of a stuck or reset clock."""
    stamps = state.hand_outs.bad_stamp
    bad = ~np.isnan(stamps)
    return _stuck(state) | _from_unset_clock(state, stamps) if np.count_nonzero(bad) else bad


def may_be_unset(stamp: float) -> bool:
    """Whether a clock that was never set could have given this stamp."""
    return stamp < UNSET_SPANS[-1][1] and any(start <= stamp < end for start, end in UNSET_SPANS)


def series_since(records: list[Record]) -> float:
    """The time of the oldest kept reading that no unset clock stamped; NaN if there is none."""
    since = oldest_time(records)
    for start, end in UNSET_SPANS:
        if start <= since < end and _is_isolated(records, start, end):
            since = _first_from(records, end)
    return since


def _stuck(state: State) -> Mask:
    stamps, quantities = state.hand_outs.bad_stamp, state.quantities.by_name.values()
    return np.asarray(np.logical_or.reduce([each.latest.time == stamps for each in quantities]))


def _from_unset_clock(state: State, stamps: Array) -> Mask:
    unset = np.zeros(len(stamps), np.bool_)
    for start, end in UNSET_SPANS:
        within = (start <= stamps) & (stamps < end)
        if within.any() and _is_isolated(state.records(), start, end):
            unset |= within
    return unset


def _is_isolated(records: list[Record], start: float, end: float) -> bool:
    """Whether the history goes on after this span, but has nothing in the years around it."""
    if not any(record.until > end + ISOLATED_SECONDS for record in records):
        return False
    before, after = _first_from(records, start - ISOLATED_SECONDS), _first_from(records, end)
    return before >= start and end + ISOLATED_SECONDS < after < math.inf


def _first_from(records: list[Record], time: float) -> float:
    """The time of the first kept reading that is not before `time`; infinite if there is none."""
    first = math.inf
    for record in records:
        position = record.position(time)
        first = record[position : position + 1].time.min(initial=first)
    return float(first)
