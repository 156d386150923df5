"""Arrange readings by step, as a `Table`, and add notes on any that are moved or left out."""

from dataclasses import replace

import numpy as np
import pandas as pd

from replay.errors import DataError
from replay.tables.dates import DAY, SECOND
from replay.tables.limits import check_table_shape
from replay.tables.long_table import LongTable, distinct_times, last_of_each
from replay.tables.options import ReadOptions
from replay.tables.steps import (
    RAGGED,
    Steps,
    common_steps,
    median,
    own_gaps,
    parse_steps,
    usual_length,
)
from replay.tables.table import Array, Table
from replay.tables.zones import Micros
from replay.wording import listing, option, spell_duration


def pivot(readings: LongTable, options: ReadOptions, lossless: bool = False) -> list[Table]:
    """A table for each quantity, all on the same steps and locations.

    With `lossless`, which `fill` uses, locations that have no reading are kept, and no reading is
    left out unless the option `resample` is given.
    """
    frame, notes = readings.frame, list(readings.notes)
    if not lossless:
        frame = _without_unread(frame, notes)
    if options.hold:
        # A row with a location but no value, such as 'unavailable', stops the previous value from
        # being held any longer. Such rows are marked with infinity while values are carried
        # forward, and then turned back into NaN.
        ends = frame["value"].isna() & frame["location"].notna()
        frame = frame.assign(value=frame["value"].mask(ends, np.inf))
    known = frame.dropna(subset="value")
    if steps := _choose_steps(known, readings.zone, options, lossless, notes):
        frame = _resample(frame, steps, notes, keep_all=lossless and not options.resample)
        known = frame.dropna(subset="value")

    heard = distinct_times(known)
    if len(heard) < 2:
        check = option("resample" if options.resample else "time_column")
        raise DataError(f"all readings fall on one step, and a replay needs more. Check {check}.")
    length = steps.length if steps else usual_length(heard)
    # For `fill`, a row that names a location but has no value is a gap to be filled, so its time
    # becomes a step even if it is off the regular spacing.
    visits = distinct_times(frame.dropna(subset="location")) if lossless else heard
    times = _step_times(distinct_times(frame), visits, length, notes)
    if options.hold and steps:
        _check_size((times[-1] - times[0]) // length + 1, frame)
        times = np.union1d(times, steps.of(np.arange(times[0] + length // 2, times[-1], length)))
    _note_spacing(np.diff(times), length, notes)

    grids = _grids(known, times)
    if options.hold:
        notes.append(f"Each value is held until its location's next row ({option('hold')}).")
        grids = [pd.DataFrame(grid).ffill().replace(np.inf, np.nan).to_numpy() for grid in grids]
    locations = list(frame["location"].cat.categories)
    placed = {name: readings.positions[name] for name in locations if name in readings.positions}
    return [
        Table(
            name=readings.name,
            locations=locations,
            times=times / SECOND,
            values=np.ascontiguousarray(grid),
            step_seconds=length / SECOND,
            unit=unit,
            notes=notes,
            positions=placed or None,
            quantity=quantity,
            kind=readings.kinds[quantity],
        )
        for (quantity, unit), grid in zip(readings.units.items(), grids, strict=True)
    ]


def unpivoted(readings: LongTable, options: ReadOptions, first: int | None = None) -> LongTable:
    """The readings in long form, without blank rows.

    Each reading keeps its own time, unless the option `resample` is given. If `first` is given,
    only the readings at the earliest `first` distinct times are kept.
    """
    options.refuse("readings that keep their own times", "hold")
    notes = list(readings.notes)
    frame = _without_unread(readings.frame, notes).dropna()
    if options.resample:
        frame = _resample(frame, parse_steps(options.resample, readings.zone), notes)
    frame = frame[frame["time"] <= distinct_times(frame)[:first][-1]]
    return replace(readings, frame=frame.reset_index(drop=True), notes=notes)


def _without_unread(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Drop the locations that have no reading."""
    counts = frame["location"][frame["value"].notna()].value_counts(sort=False)
    if (unread := counts.index[counts == 0]).empty:
        return frame
    notes.append(f"Ignored (empty): {listing(unread, 6)}.")
    return frame.assign(location=frame["location"].cat.remove_categories(list(unread)))


def _resample(
    frame: pd.DataFrame, steps: Steps, notes: list[str], keep_all: bool = False
) -> pd.DataFrame:
    """Move each location's last reading in a step to that step's time.

    The location's earlier readings in the step are dropped. With `keep_all`, they are kept at their
    own times instead.
    """
    stepped = last_of_each(frame.assign(time=steps.of(frame["time"].to_numpy())))
    others = frame.drop(stepped.index).dropna()
    which = "in it, dated its first day" if steps.monthly else "since the step before"
    notes.append(
        f"Each step of {spell_duration(steps.length / SECOND)} takes a location's last reading "
        f"{which} ({option('resample')})."
    )
    moves = (stepped["time"] - frame["time"].loc[stepped.index])[stepped["value"].notna()].abs()
    if moves.any():
        notes.append(
            f"Moved: {np.count_nonzero(moves):,} readings to the times of their steps, "
            f"by up to {_roughly(moves.max())}."
        )
    if len(others) and keep_all:
        notes.append(f"Earlier readings in the same step keep their own times: {len(others):,}.")
        return last_of_each(pd.concat([stepped, others]))
    if len(others):
        notes.append(f"Left out: {len(others):,} readings that a later one replaces in their step.")
    return stepped


def _choose_steps(
    known: pd.DataFrame, zone: str | None, options: ReadOptions, lossless: bool, notes: list[str]
) -> Steps | None:
    """The steps to move the readings to, or None if every time in the file can be a step.

    `known` holds the rows that have a value.
    """
    # If most locations have a reading at most times, their clocks already agree.
    series = known["location"].nunique() * known["quantity"].nunique()
    gappy = RAGGED * len(known) <= len(distinct_times(known)) * series
    gaps = own_gaps(known) if gappy else np.empty(0, np.int64)
    if gaps.size and not options.hold and median(gaps) < DAY and (gaps % median(gaps)).any():
        notes.append(f"If values were logged only when they changed, pass {option('hold', True)}.")
    if options.resample:
        return parse_steps(options.resample, zone)
    if not gaps.size or not (steps := common_steps(known, gaps, zone)):
        return None
    if lossless and steps.length > DAY:
        notes.append(
            "Each sample keeps its own date. For regular steps, pass "
            f"{option('resample', spell_duration(steps.length / SECOND))}."
        )
        return None
    notes.append("The locations report at different moments, so the times are put on steps.")
    return steps


def _step_times(times: Micros, heard: Micros, length: int, notes: list[str]) -> Micros:
    """Choose which of the file's `times` become steps.

    The times in `heard` always do. Any other time has no reading, and is kept only if it lies a
    whole number of steps from the first in `heard`. Otherwise its row is taken to log an event,
    such as a download.
    """
    tolerance = 4 * DAY if Steps(length).monthly else 0
    steps = (times - heard[0] + tolerance) % length <= 2 * tolerance
    steps[times.searchsorted(heard)] = True
    if not steps.all():
        notes.append(f"Skipped rows between steps with no reading: {np.count_nonzero(~steps):,}.")
    return np.extract(steps, times)


def _grids(known: pd.DataFrame, times: Micros) -> list[Array]:
    """For each quantity, an array of steps by locations."""
    _check_size(len(times), known)
    quantity, location = known["quantity"].cat, known["location"].cat
    grids = np.full((len(quantity.categories), len(times), len(location.categories)), np.nan)
    # The rows are sorted by time, so one search per step gives the number of rows in that step.
    rows = np.diff(known["time"].searchsorted(times), append=len(known))
    grids[quantity.codes, np.arange(len(times)).repeat(rows), location.codes] = known["value"]
    return list(grids)


def _check_size(steps: int, frame: pd.DataFrame) -> None:
    quantities, locations = (len(frame[name].cat.categories) for name in ("quantity", "location"))
    check_table_shape(steps * quantities, locations)


def _note_spacing(gaps: Micros, length: int, notes: list[str]) -> None:
    if long := np.count_nonzero(gaps > 1.5 * length):
        notes.append(f"Gaps with no rows: {long:,}, the longest {_roughly(gaps.max())}.")
    if short := np.count_nonzero(gaps < length / 2):
        notes.append(
            f"Steps under half the usual length: {short:,}. {option('resample')} evens them out."
        )


def _roughly(micros: int) -> str:
    """Format a duration, rounded up to whole days, hours or minutes if it spans over three."""
    seconds = micros / SECOND
    unit = next((unit for unit in (86_400, 3600, 60) if seconds > 3 * unit), None)
    return spell_duration(-(-seconds // unit) * unit if unit else seconds)
