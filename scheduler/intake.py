"""Checks, sorts and applies a batch of items. An item is a location, a time, and its values."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from scheduler.polling import answers
from scheduler.quantity.quantity import (
    CONFLICT,
    LATE,
    NEW,
    NO_ANSWER,
    OLD_NO_ANSWER,
    OVERTAKES,
    SAME_STAMP,
    Quantity,
    Report,
)
from scheduler.quantity.update import Update
from scheduler.readings import Readings
from scheduler.state import State
from scheduler.status import clocks

Value = float | Mapping[str, float | None] | None
"""A number for the first quantity, or numbers by quantity. None or NaN means no answer."""


class Outcome(StrEnum):
    """What became of an item."""

    ACCEPTED = "accepted"
    DUPLICATE = "duplicate"
    LATE = "late"
    CONFLICT = "conflict"
    """Not kept: the location has another value for that time."""
    TOO_OLD = "too-old"
    """Not kept: the history is full, and this reading is older than all that it holds."""


class SortedItems(NamedTuple):
    """A batch in time order. All the locations and quantities that it names exist."""

    order: Sequence[int]
    """Each item's index in the batch as it was given."""
    rows: list[int]
    times: Sequence[float]
    values: Sequence[Value]
    reports: dict[Quantity, list[Report]]
    """The same values, split by quantity."""


def prepare(
    state: State, locations: list[str], values: Sequence[Value], seconds: list[float]
) -> SortedItems:
    """Sorts the items, and creates any new locations and quantities (none if it raises)."""
    if not len(locations) == len(values) == len(seconds):
        raise ValueError("locations, values and times must be equally long")
    if not seconds:
        return SortedItems([], [], [], [], {})
    # Items with equal times are sorted by location, so the order within a batch never matters.
    ordered = sorted(zip(seconds, locations, range(len(seconds)), strict=True))
    stamps, names, order = zip(*ordered, strict=True)
    given = [values[index] for index in order]
    row_of = state.locations.rows
    if state.quantities.named and set(map(type, given)) == {float} and row_of.keys() >= set(names):
        # A short cut for the usual case: plain numbers from known locations.
        rows = [row_of[name] for name in names]
        plain: list[Any] = list(zip(range(len(rows)), rows, stamps, given, strict=True))
        return SortedItems(order, rows, stamps, given, {state.quantities.first: plain})

    numbers = _by_quantity(given)
    if None in numbers and all(map(math.isnan, numbers[None][1])):
        # An unnamed value of None must not cause the first quantity to be named "value", because a
        # later reading may bring its real name.
        mentioned: list[str | None] = [name for name in numbers if name is not None]
    else:
        mentioned = list(numbers)
    state.register(names, state.quantities.new_names(mentioned))
    rows = [row_of[name] for name in names]
    reports: dict[Quantity, list[Report]] = {}
    for name, (indexes, column) in numbers.items():
        pairs = zip(indexes, column, strict=True)
        found = [(index, rows[index], stamps[index], number) for index, number in pairs]
        # The first quantity may come both by its name and as plain values.
        quantity = state.quantities[name]
        reports[quantity] = sorted(reports[quantity] + found) if quantity in reports else found
    return SortedItems(order, rows, stamps, given, reports)


def observe(state: State, batch: SortedItems, arrival: float) -> tuple[list[Outcome], list[Update]]:
    """Applies a batch. Returns each item's outcome, and the first quantity's new readings."""
    if not batch.rows:
        return [], []
    hand_outs, ids, accuracy = state.hand_outs, state.locations.id, state.settings.accuracy
    came = arrival if arrival < math.inf else math.nan
    # Each quantity sets bit flags here, such as NEW or LATE, for what it found each item to be.
    flags = [0] * len(batch.rows)
    waits = answers.gaps_before_polls(hand_outs, batch.rows)
    of_first: list[Update] = []
    added = 0
    for quantity, reports in batch.reports.items():
        updates = quantity.observe(
            reports, flags, ids, waits.copy(), came, accuracy, hand_outs.paces
        )
        of_first = updates if quantity is state.quantities.first else of_first
        added += len(reports)

    arrival = answers.begin_batch(hand_outs, batch.times[-1], arrival)
    outcomes = [Outcome.ACCEPTED] * len(flags)
    for index, (found, row, time) in enumerate(zip(flags, batch.rows, batch.times, strict=True)):
        if found == NEW:
            answers.reading(hand_outs, row, time, arrival)
        else:
            outcome = _apply_unusual(state, found, row, time, arrival, batch.values[index])
            outcomes[batch.order[index]] = outcome
    state.bound_history(added, batch.times[0])
    for index, time in enumerate(batch.times):
        if time > state.dropped_until:
            break
        if flags[index] & (NEW | LATE | CONFLICT):
            outcomes[batch.order[index]] = Outcome.TOO_OLD
    return outcomes, of_first


def correct(state: State, batch: SortedItems) -> list[bool]:
    """Stores usable values, replacing any of the same time. Returns whether each item was kept."""
    applied = [False] * len(batch.rows)
    ids = state.locations.id
    for quantity, reports in batch.reports.items():
        if usable := [report for report in reports if quantity.is_usable(report[-1])]:
            indexes, rows, times, values = zip(*usable, strict=True)
            quantity.correct(
                Readings.of(ids[list(rows)], times, values), ids, state.settings.accuracy
            )
            state.bound_history(len(usable), times[0])
            for index, row in zip(indexes, rows, strict=True):
                applied[batch.order[index]] = True
                if state.hand_outs.cells.bad_stamp[row] == batch.times[index]:
                    state.hand_outs.cells.bad_stamp[row] = math.nan
    for index, time in zip(batch.order, batch.times, strict=True):
        applied[index] &= time > state.dropped_until
    return applied


def remove(state: State, quantity: Quantity, row: int, since: float, until: float) -> int:
    """Removes a location's readings. Returns how many."""
    tables = [each.latest.cells for each in state.quantities.by_name.values()]
    newest = max(cells.time[row] for cells in tables)
    removed = quantity.remove_readings(
        row, since, until, state.locations.id, state.settings.accuracy
    )
    if (left := max(cells.time[row] for cells in tables)) < newest:
        state.hand_outs.cells.seen_at[row] = min(state.hand_outs.cells.seen_at[row], left)
    return removed


def newer_part(batch: SortedItems) -> SortedItems:
    """The batch with only its usable values that are newer than their location's newest reading."""
    newer = {
        quantity: [
            (index, row, time, value)
            for index, row, time, value in reports
            if time > quantity.latest.cells.time[row] and quantity.is_usable(value)
        ]
        for quantity, reports in batch.reports.items()
    }
    return batch._replace(reports=newer)


def _by_quantity(values: list[Any]) -> dict[str | None, tuple[list[int], list[float]]]:
    """For each quantity, the indexes of the items that have it, and their numbers.

    Values given without a quantity's name are under the key None. The quantities are in order of
    first mention.
    """
    found: dict[str | None, Any] = defaultdict(lambda: ([], []))
    for index, value in enumerate(values):
        named = value if hasattr(value, "items") else {None: value}
        if not len(named):
            raise ValueError("a mapping of values must name a quantity; None means no answer")
        for name, number in named.items():
            indexes, numbers = found[name]
            indexes.append(index)
            try:
                numbers.append(math.nan if number is None else float(number))
            except (TypeError, ValueError):
                if type(number).__name__ != "NAType":  # pandas' NA is a gap, like NaN
                    raise ValueError(
                        f"the value {number!r} is not a number; None or NaN means no answer"
                    ) from None
                numbers.append(math.nan)
    return found


def _apply_unusual(
    state: State, found: int, row: int, time: float, arrival: float, value: Value
) -> Outcome:
    """Updates the hand-outs for an item that is not simply a new reading. Returns its outcome."""
    hand_outs, outcome = state.hand_outs, Outcome.ACCEPTED
    if found & OVERTAKES:
        hand_outs.cells.seen_at[row] = min(hand_outs.cells.seen_at[row], time)
    if found & NEW:
        answers.reading(hand_outs, row, time, arrival)
    elif found & ~OVERTAKES == NO_ANSWER:
        if _is_miss(state, row, value):
            answers.miss(hand_outs, row, min(time, arrival))
    elif found & (LATE | OLD_NO_ANSWER):
        outcome = Outcome.LATE
        answers.late_reading(hand_outs, row, time)
    else:
        outcome = Outcome.DUPLICATE
    older = found & (LATE | CONFLICT)
    if found & SAME_STAMP or (older and clocks.may_be_unset(time)):
        hand_outs.cells.bad_stamp[row] = time
    return Outcome.CONFLICT if found & CONFLICT else outcome


def _is_miss(state: State, row: int, value: Value) -> bool:
    """Whether a report with no usable value means that the whole node has failed to answer.

    For example, a node that was not polled sends `{"temp": None}`, while its last humidity report
    was fine. That is no miss: only one probe is dead, so the node must not be backed off.
    """
    if not hasattr(value, "items") or state.hand_outs.cells.waiting[row]:
        return True
    return not any(
        each.latest.cells.readings[row] and not each.latest.cells.missed[row]
        for each in state.quantities.by_name.values()
    )
