"""Readings at any times to a table of steps. No value is invented, and none moves earlier."""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from replay.tables.dates import DAY, SECOND
from replay.tables.errors import DataError, listing
from replay.tables.limits import check_table_shape
from replay.tables.missing import blank_codes
from replay.tables.options import ReadOptions
from replay.tables.table import Array, Record, Table, spell_duration, spell_time
from replay.tables.zones import Micros

_SMALLER = "Take a longer step with --resample, or fewer locations with --columns."
_LENGTHS = {
    "ms": 0.001,
    "s|secs?|seconds?|": 1,
    "m|mins?|minutes?": 60,
    "[hH]|hrs?|hours?": 3600,
    "[dD]|days?": 86_400,
    "[wW]|weeks?": 604_800,
}
_ROUND_SECONDS = np.outer([1, 60], [1, 2, 5, 10, 15, 20, 30, 60]).ravel()
# Times are ragged when putting them on steps would leave this many times fewer.
_RAGGED = 1.4


@dataclass(frozen=True)
class Readings:
    """A source's rows, in its own order. NaN is no reading."""

    locations: list[str]
    times: Micros
    values: Array
    """Rows by locations or, with `places`, one value a row."""
    places: NDArray[np.intp] | None = None
    """Each row's index into `locations`."""
    quantity: str = "value"
    unit: str | None = None
    notes: list[str] = field(default_factory=list)
    positions: dict[str, tuple[float, float]] | None = None


@dataclass(frozen=True)
class _Series:
    """One quantity's readings, by location and then by time."""

    times: Micros
    places: NDArray[np.intp]
    values: Array

    def last_at(self, times: Micros) -> "_Series":
        """The readings moved to these times, keeping the last of those that then coincide."""
        last = np.append((np.diff(self.places) != 0) | (np.diff(times) != 0), True)
        return _Series(times[last], self.places[last], self.values[last])


def to_tables(name: str, quantities: list[Readings], options: ReadOptions) -> dict[str, Table]:
    """A table for each quantity, all on the same steps and locations."""
    quantities, locations, notes, positions = _prepare(quantities, options)
    step = _parse_step(options.resample) if options.resample else None
    first = quantities[0]
    times, grids = first.times, [first.values]
    in_order = len(quantities) == 1 and first.places is None and (np.diff(times) > 0).all()
    if step or options.hold or not in_order or (~np.isnan(first.values)).mean() * _RAGGED <= 1:
        times, grids, step = _pivot(quantities, locations, step, options.hold, notes)

    known = np.any([~np.isnan(grid) for grid in grids], axis=0)
    live, heard = known.any(axis=0), known.any(axis=1)
    if np.count_nonzero(heard) < 2:
        cure = "Pass a shorter --resample." if options.resample else "Check --time-column."
        raise DataError(f"all readings fall on one step, and a replay needs more. {cure}")
    step = step or _median(np.diff(times[heard]))
    # A row with no readings is a step if it keeps the beat; otherwise it logs some event.
    steps = heard | ((times - times[heard][0]) % step == 0)
    if not steps.all():
        notes.append(f"Skipped rows between steps with no reading: {np.count_nonzero(~steps):,}.")
    times, locations = times[steps], _keep(locations, live, notes)
    check_table_shape(len(times), len(locations), _SMALLER)
    _note_spacing(np.diff(times), step, notes)
    if not (steps.all() and live.all()):
        grids = [grid[steps][:, live] for grid in grids]
    shared = Table(name, locations, times / SECOND, grids[0], step / SECOND, notes=notes)
    placed = {each: positions[each] for each in locations if each in positions} or None
    return {
        each.quantity: replace(
            shared,
            values=np.ascontiguousarray(grid),
            quantity=each.quantity,
            unit=each.unit,
            positions=placed,
        )
        for each, grid in zip(quantities, grids, strict=True)
    }


def to_record(name: str, quantities: list[Readings], options: ReadOptions) -> Record:
    """Every reading at its own time, unless `--resample` asks for steps."""
    options.refuse("readings that keep their own times", "hold")
    quantities, locations, notes, positions = _prepare(quantities, options)
    series = [_series(each, locations, notes) for each in quantities]
    if options.resample:
        series = _resampled(series, _parse_step(options.resample), 0, notes)
    moments, when = np.unique(np.concatenate([s.times for s in series]), return_inverse=True)
    live, where = np.unique(np.concatenate([s.places for s in series]), return_inverse=True)
    keys, rows = np.unique(when * len(live) + where, return_inverse=True)
    values = np.full((len(keys), len(series)), np.nan)
    columns = np.repeat(np.arange(len(series)), [len(s.times) for s in series])
    values[rows, columns] = np.concatenate([s.values for s in series])
    locations = _keep(locations, np.isin(np.arange(len(locations)), live), notes)
    units = {each.quantity: each.unit for each in quantities}
    placed = {each: positions[each] for each in locations if each in positions} or None
    times = moments[keys // len(live)] / SECOND
    return Record(name, locations, units, times, keys % len(live), values, notes, placed)


def _prepare(
    quantities: list[Readings], options: ReadOptions
) -> tuple[list[Readings], list[str], list[str], dict[str, tuple[float, float]]]:
    """The readings less codes and stray times, and their locations, notes and positions."""
    notes = list(dict.fromkeys(note for each in quantities for note in each.notes))
    quantities = [_without_stray_times(each, notes) for each in quantities]
    for each in quantities:
        blank_codes(each.values, options, notes)
        if np.isnan(each.values).all():
            of = f" of {each.quantity!r}" if len(quantities) > 1 else ""
            raise DataError(f"every reading{of} is missing.")
    locations = list(dict.fromkeys(name for each in quantities for name in each.locations))
    positions = {name: at for each in quantities for name, at in (each.positions or {}).items()}
    return quantities, locations, notes, positions


def _without_stray_times(readings: Readings, notes: list[str]) -> Readings:
    """Leave out the few rows that a clock stamped before it was set, or after it wrapped."""
    times = np.sort(pd.unique(readings.times))  # several times as fast as np.unique
    if not (tenth := len(times) // 10):
        return readings
    breaks = np.diff(times) > max(5 * 365 * DAY, times[-1 - tenth] - times[tenth])
    runs = np.split(times, np.flatnonzero(breaks) + 1)
    stray = [run for run in runs if len(run) <= tenth and run[-1] - run[0] < 31 * DAY]
    if not stray:
        return readings
    kept = ~np.isin(readings.times, np.concatenate(stray))
    notes.append(
        f"Skipped rows stamped years from all others: {np.count_nonzero(~kept):,}, "
        f"at {listing(spell_time(run[0] / SECOND) for run in stray)}."
    )
    places = None if readings.places is None else readings.places[kept]
    return replace(
        readings, times=readings.times[kept], values=readings.values[kept], places=places
    )


def _keep(locations: list[str], live: NDArray[np.bool_], notes: list[str]) -> list[str]:
    names = np.array(locations, dtype=object)
    if not live.all():
        notes.append(f"Ignored (no readings): {listing(names[~live], 6)}.")
    return list(names[live])


def _series(readings: Readings, locations: list[str], notes: list[str]) -> _Series:
    known = ~np.isnan(readings.values)
    if readings.places is None:
        rows, places = np.nonzero(known)
    else:
        rows, places = np.flatnonzero(known), readings.places[known]
    places = pd.Index(locations).get_indexer(pd.Index(readings.locations))[places]
    order = np.lexsort((readings.times[rows], places))
    series = _Series(readings.times[rows][order], places[order], readings.values[known][order])
    together = (np.diff(series.places) == 0) & (np.diff(series.times) == 0)
    if clashes := np.count_nonzero(together & (series.values[1:] != series.values[:-1])):
        notes.append(
            f"{clashes:,} readings share their location and time with a different value; "
            "the last in the file is kept."
        )
    return series.last_at(series.times)


def _resampled(series: list[_Series], step: int, phase: int, notes: list[str]) -> list[_Series]:
    notes.append(
        f"Each step of {spell_duration(step / SECOND)} takes a location's last reading "
        "since the step before (--resample)."
    )
    return [each.last_at(_step_ends(each.times, step, phase)) for each in series]


def _pivot(
    quantities: list[Readings], locations: list[str], step: int | None, hold: bool, notes: list[str]
) -> tuple[Micros, list[Array], int | None]:
    """Steps by locations for each quantity, with each location's last reading in each step."""
    for readings in quantities:
        if hold and readings.places is not None:
            # A row that says 'unavailable' ends the value before it, so it must keep its step.
            readings.values[np.isnan(readings.values)] = np.inf
    series = [_series(each, locations, notes) for each in quantities]
    times = pd.unique(np.concatenate([each.times for each in quantities]))
    gaps = np.concatenate([np.diff(each.times)[np.diff(each.places) == 0] for each in series])
    phase = 0
    if not step and (ragged := _ragged_step(np.concatenate([s.times for s in series]), gaps)):
        step, phase = ragged
        notes.append("The locations report at different moments, so the times are put on steps.")
    if step:
        series, times = _resampled(series, step, phase, notes), _step_ends(times, step, phase)
    times = np.unique(times)
    count = (times[-1] - times[0]) // step + 1 if hold and step else len(times)
    check_table_shape(count * len(series), len(locations), _SMALLER)
    if hold and step:
        times = times[0] + step * np.arange(count)
    grids = [np.full((len(times), len(locations)), np.nan) for _ in series]
    for grid, each in zip(grids, series, strict=True):
        grid[np.searchsorted(times, each.times), each.places] = each.values
    if hold:
        notes.append("Each value is held until its location's next row (--hold).")
        grids = [pd.DataFrame(grid).ffill().replace(np.inf, np.nan).to_numpy() for grid in grids]
    elif gaps.size and np.isnan(grids[0]).mean() > 0.1 and (gaps % _median(gaps)).any():
        notes.append("If values were logged only when they changed, pass --hold.")
    return times, grids, step


def _step_ends(times: Micros, step: int, phase: int) -> Micros:
    return times + (phase - times) % step


def _ragged_step(times: Micros, own_gaps: Micros) -> tuple[int, int] | None:
    """The step and its phase, if the locations' clocks do not tick together."""
    if not own_gaps.size:
        return None
    step = _median(own_gaps)
    rounder = np.append(_ROUND_SECONDS * SECOND, max(1, round(step / 3.6e9)) * 3600 * SECOND)
    nearest = int(rounder[np.argmin(np.abs(rounder - step))])
    step = nearest if abs(nearest - step) < 0.1 * step else step
    moments = pd.unique(times)
    # End each step where the quietest stretch begins, so that no round is cut in two.
    phases = np.unique(moments % step)
    phase = int(phases[np.argmax(np.diff(phases, append=phases[0] + step))])
    if len(moments) < _RAGGED * len(pd.unique(_step_ends(moments, step, phase))):
        return None
    # Locations that share a calendar and merely skip many of its days are left as they are.
    periodic = np.mean(np.abs(own_gaps - step) <= step / 5) >= 0.6
    unshared = len(times) < 1.5 * len(moments) and np.diff(np.sort(moments)).min() < DAY / 2
    return (step, phase) if periodic or unshared else None


def _median(gaps: Micros) -> int:
    """The lower median, which is a gap that really occurs."""
    return int(np.quantile(gaps, 0.5, method="lower"))


def _note_spacing(gaps: Micros, step: int, notes: list[str]) -> None:
    if long := np.count_nonzero(gaps > 1.5 * step):
        longest = spell_duration(gaps.max() / SECOND)
        notes.append(f"Gaps with no rows: {long:,}, the longest {longest}.")
    if short := np.count_nonzero(gaps < step / 2):
        notes.append(f"Steps under half the usual length: {short:,}. --resample evens them out.")


def _parse_step(text: str) -> int:
    for unit, seconds in _LENGTHS.items():
        found = re.fullmatch(rf"(\d+(?:\.\d+)?) ?(?:{unit})", str(text).strip())
        if found and 1000 <= (step := round(float(found[1]) * seconds * SECOND)) <= 366 * DAY:
            return step
    raise DataError(
        f"--resample {text!r} is not a step from 1ms to 366d, such as 30s, 10min or 1h."
    )
