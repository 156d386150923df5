"""A batch of items on its way in. An item is a location, a time, and one value or several."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from scheduler.quantity import quantity as kind
from scheduler.quantity.quantity import Quantity, Report
from scheduler.quantity.update import Update
from scheduler.readings import Readings
from scheduler.state import State
from scheduler.status import clocks
from scheduler.times import FURTHEST_TIME, Time, each_to_seconds

Value = float | Mapping[str, float | None] | None
"""Of the first quantity, or several by name. None or NaN means no answer."""


class Outcome(StrEnum):
    """What became of an item."""

    ACCEPTED = "accepted"
    DUPLICATE = "duplicate"
    LATE = "late"
    CONFLICT = "conflict"
    """Not kept: the location has another value for that time."""
    TOO_OLD = "too-old"
    """Not kept: the history is full, and starts after it."""


class Batch(NamedTuple):
    """Items whose locations and quantities exist, in time order."""

    order: Sequence[int]
    """Where each stood as it was given."""
    rows: list[int]
    times: Sequence[float]
    values: Sequence[Value]
    reports: dict[Quantity, list[Report]]


def prepare(
    state: State, locations: Iterable[str], values: Iterable[Value], times: Iterable[Time]
) -> Batch:
    """Checks the items and creates what they name, or raises and changes nothing."""
    locations, values, seconds = _listed(locations), _listed(values, True), each_to_seconds(times)
    if not len(locations) == len(values) == len(seconds):
        raise ValueError("locations, values and times must be equally long")
    if not seconds:
        return Batch([], [], [], [], {})
    # Ties go by name, so that the order in which a batch was written never matters.
    ordered = sorted(zip(seconds, locations, range(len(seconds)), strict=True))
    stamps, names, order = zip(*ordered, strict=True)
    if not (
        -FURTHEST_TIME < stamps[0] <= stamps[-1] < FURTHEST_TIME and math.isfinite(sum(stamps))
    ):
        raise ValueError(f"times: each must be a time within ±{FURTHEST_TIME:g} seconds of 1970")
    given = [values[index] for index in order]
    row_of = state.locations.rows
    if state.quantities.named and set(map(type, given)) == {float} and row_of.keys() >= set(names):
        # Plain numbers from known locations, the usual case, create nothing.
        rows = [row_of[name] for name in names]
        plain: list[Any] = list(zip(range(len(rows)), rows, stamps, given, strict=True))
        return Batch(order, rows, stamps, given, {state.quantities.first: plain})

    numbers = _by_quantity(given)
    if None in numbers and all(map(math.isnan, numbers[None][1])):
        # A plain null must not name the first quantity, which named values may yet do.
        mentioned: list[str | None] = [name for name in numbers if name is not None]
    else:
        mentioned = list(numbers)
    state.register(names, state.quantities.new_names(mentioned))
    rows = [row_of[name] for name in names]
    reports: dict[Quantity, list[Report]] = {}
    for name, (places, column) in numbers.items():
        pairs = zip(places, column, strict=True)
        found = [(place, rows[place], stamps[place], number) for place, number in pairs]
        # The first quantity may come both by its name and as plain values.
        quantity = state.quantities[name]
        reports[quantity] = sorted(reports[quantity] + found) if quantity in reports else found
    return Batch(order, rows, stamps, given, reports)


def observe(state: State, batch: Batch, arrival: float) -> tuple[list[Outcome], list[Update]]:
    """Applies a batch. Returns each item's outcome, and the first quantity's new readings."""
    if not batch.rows:
        return [], []
    hand_outs, ids, accuracy = state.hand_outs, state.locations.id, state.settings.accuracy
    came = arrival if arrival < math.inf else math.nan
    kinds = [0] * len(batch.rows)
    waits = hand_outs.waits(batch.rows)
    of_first: list[Update] = []
    added = 0
    for quantity, reports in batch.reports.items():
        updates = quantity.observe(
            reports, kinds, ids, waits.copy(), came, accuracy, hand_outs.paces
        )
        of_first = updates if quantity is state.quantities.first else of_first
        added += len(reports)

    arrival = hand_outs.arriving(batch.times[-1], arrival)
    outcomes = [Outcome.ACCEPTED] * len(kinds)
    for place, (found, row, time) in enumerate(zip(kinds, batch.rows, batch.times, strict=True)):
        if found == kind.NEW:
            hand_outs.answer(row, time, arrival)
        else:
            outcome = _settle(state, found, row, time, arrival, batch.values[place])
            outcomes[batch.order[place]] = outcome
    state.bound_history(added, batch.times[0])
    for place, time in enumerate(batch.times):
        if time > state.dropped_until:
            break
        if kinds[place] & (kind.NEW | kind.LATE | kind.CONFLICT):
            outcomes[batch.order[place]] = Outcome.TOO_OLD
    return outcomes, of_first


def correct(state: State, batch: Batch) -> list[bool]:
    """Makes the usable values their locations' readings. Returns which items are now kept."""
    applied = [False] * len(batch.rows)
    ids = state.locations.id
    for quantity, reports in batch.reports.items():
        if usable := [report for report in reports if quantity.is_usable(report[-1])]:
            places, rows, times, values = zip(*usable, strict=True)
            quantity.correct(
                Readings.of(ids[list(rows)], times, values), ids, state.settings.accuracy
            )
            state.bound_history(len(usable), times[0])
            for place, row in zip(places, rows, strict=True):
                applied[batch.order[place]] = True
                if state.hand_outs.cells.doubted_stamp[row] == batch.times[place]:
                    state.hand_outs.cells.doubted_stamp[row] = math.nan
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


def newer_part(batch: Batch) -> Batch:
    """The usable values that are newer than their location's newest, as a batch of their own."""
    newer = {
        quantity: [
            (place, row, time, value)
            for place, row, time, value in reports
            if time > quantity.latest.cells.time[row] and quantity.is_usable(value)
        ]
        for quantity, reports in batch.reports.items()
    }
    return batch._replace(reports=newer)


def _listed(column: Any, as_floats: bool = False) -> list[Any]:
    """A list, an array or a pandas Series as a list of plain Python values."""
    if type(column) is list:
        return column
    if not hasattr(column, "dtype"):
        return list(column)
    if as_floats and column.dtype.kind in "fiu":
        column = column.astype(float)  # pandas' NA becomes NaN
    return list(column.tolist() if hasattr(column, "tolist") else column)


def _by_quantity(values: list[Any]) -> dict[str | None, tuple[list[int], list[float]]]:
    """In order of first mention, each quantity's places and numbers. None stands for the first."""
    found: dict[str | None, Any] = defaultdict(lambda: ([], []))
    for place, value in enumerate(values):
        named = value if type(value) is dict or isinstance(value, Mapping) else {None: value}
        if not named:
            raise ValueError("a mapping of values must name a quantity; None means no answer")
        for name, number in named.items():
            places, numbers = found[name]
            places.append(place)
            numbers.append(math.nan if number is None else float(number))
    return found


def _settle(
    state: State, found: int, row: int, time: float, arrival: float, value: Value
) -> Outcome:
    """Tells the hand-outs of an item that is more than a new reading, or less."""
    hand_outs, outcome = state.hand_outs, Outcome.ACCEPTED
    if found & kind.OVERTAKES:
        hand_outs.cells.seen_at[row] = min(hand_outs.cells.seen_at[row], time)
    if found & kind.NEW:
        hand_outs.answer(row, time, arrival)
    elif found & ~kind.OVERTAKES == kind.NO_ANSWER:
        if _is_miss(state, row, value):
            hand_outs.miss(row, min(time, arrival))
    elif found & (kind.LATE | kind.OLD_NO_ANSWER):
        outcome = Outcome.LATE
        hand_outs.answer_late(row, time)
    else:
        outcome = Outcome.DUPLICATE
    older = found & (kind.LATE | kind.CONFLICT)
    if found & kind.SAME_STAMP or (older and clocks.may_be_unset(time)):
        hand_outs.cells.doubted_stamp[row] = time
    return Outcome.CONFLICT if found & kind.CONFLICT else outcome


def _is_miss(state: State, row: int, value: Value) -> bool:
    """An unasked null for some quantities tells of a dead probe, and not of a dead node."""
    if not isinstance(value, Mapping) or state.hand_outs.cells.waiting[row]:
        return True
    return not any(
        each.latest.cells.readings[row] and not each.latest.cells.missed[row]
        for each in state.quantities.by_name.values()
    )
