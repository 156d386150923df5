"""Readings at any times to a table of steps. No value is invented, and none moves earlier."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from replay.tables.dates import DAY, SECOND, Micros
from replay.tables.errors import DataError, listing
from replay.tables.limits import check_table_shape
from replay.tables.missing import blank_codes
from replay.tables.options import ReadOptions
from replay.tables.table import Array, Table, spell_duration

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
    unit: str | None = None
    notes: list[str] = field(default_factory=list)
    positions: dict[str, tuple[float, float]] | None = None


def to_table(name: str, readings: Readings, options: ReadOptions) -> Table:
    notes = list(readings.notes)
    step = _parse_step(options.resample) if options.resample else None
    blank_codes(readings.values, options, notes)
    known = ~np.isnan(readings.values)
    if not known.any():
        raise DataError("every reading is missing.")

    times = readings.times
    in_order = readings.places is None and (np.diff(times) > 0).all()
    if in_order and not step and known.mean() * _RAGGED > 1:
        values = readings.values
    else:
        times, values, step = _pivot(readings, known, step, notes)

    known = ~np.isnan(values)
    live, heard = known.any(axis=0), known.any(axis=1)
    if np.count_nonzero(heard) < 2:
        cure = "Pass a shorter --resample." if options.resample else "Check --time-column."
        raise DataError(f"all readings fall on one step, and a replay needs more. {cure}")
    step = step or _median(np.diff(times[heard]))
    # A row with no readings is a step if it keeps the beat; otherwise it logs some event.
    steps = heard | ((times - times[heard][0]) % step == 0)
    if not steps.all():
        notes.append(f"Skipped rows between steps with no reading: {np.count_nonzero(~steps):,}.")
    names = np.array(readings.locations, dtype=object)
    if not live.all():
        notes.append(f"Ignored (no readings): {listing(names[~live], 6)}.")
    times, locations = times[steps], names[live].tolist()
    check_table_shape(len(times), len(locations), _SMALLER)
    _note_spacing(np.diff(times), step, notes)
    values = np.ascontiguousarray(values if steps.all() and live.all() else values[steps][:, live])
    if readings.positions is None and not readings.unit:
        _note_scales(locations, values, notes)
    where = readings.positions
    return Table(
        name=name,
        locations=locations,
        times=times / SECOND,
        values=values,
        step_seconds=step / SECOND,
        unit=readings.unit,
        notes=notes,
        positions={location: where[location] for location in locations} if where else None,
    )


def _pivot(
    readings: Readings, known: NDArray[np.bool_], step: int | None, notes: list[str]
) -> tuple[Micros, Array, int | None]:
    """Steps by locations, with each location's last reading in each step."""
    if readings.places is None:
        rows, places = np.nonzero(known)
    else:
        rows, places = np.flatnonzero(known), readings.places[known]
    order = np.lexsort((readings.times[rows], places))
    times, places, values = (
        readings.times[rows][order],
        places[order],
        readings.values[known][order],
    )

    same_place = np.diff(places) == 0
    gaps = np.diff(times)
    if clashes := np.count_nonzero(same_place & (gaps == 0) & (np.diff(values) != 0)):
        notes.append(
            f"{clashes:,} readings share their location and time with a different value; "
            "the last in the file is kept."
        )
    phase = 0
    if not step and (ragged := _ragged_step(times, gaps[same_place & (gaps > 0)])):
        step, phase = ragged
        notes.append("The locations report at different moments, so the times are put on steps.")
    all_times = readings.times
    if step:
        times, all_times = (_step_ends(t, step, phase) for t in (times, all_times))
        notes.append(
            f"Each step of {spell_duration(step / SECOND)} takes a location's last reading "
            "since the step before (--resample)."
        )
    steps = np.sort(pd.unique(all_times))
    check_table_shape(len(steps), len(readings.locations), _SMALLER)
    last = np.append(~same_place | (np.diff(times) != 0), True)
    table = np.full((len(steps), len(readings.locations)), np.nan)
    table[np.searchsorted(steps, times[last]), places[last]] = values[last]
    return steps, table, step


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
        notes.append(f"Gaps with no rows: {long:,}, the longest {longest}. They are not filled.")
    if short := np.count_nonzero(gaps < step / 2):
        notes.append(f"Steps under half the usual length: {short:,}. --resample evens them out.")


def _note_scales(locations: list[str], values: Array, notes: list[str]) -> None:
    """With no units to go by, sizes far apart are the only sign of different quantities."""
    sizes = np.abs(values)
    least, most = np.nanmin(sizes, axis=0), np.nanmax(sizes, axis=0)
    small, large = int(np.argmin(np.where(most > 0, most, np.inf))), int(np.argmax(least))
    if least[large] / 10 > most[small] > 0:
        notes.append(
            f"{locations[large]!r} always reads over ten times {locations[small]!r}. "
            "If they are different quantities, pick one with --columns."
        )


def _parse_step(text: str) -> int:
    for unit, seconds in _LENGTHS.items():
        found = re.fullmatch(rf"(\d+(?:\.\d+)?) ?(?:{unit})", str(text).strip())
        if found and 1000 <= (step := round(float(found[1]) * seconds * SECOND)) <= 366 * DAY:
            return step
    raise DataError(
        f"--resample {text!r} is not a step from 1ms to 366d, such as 30s, 10min or 1h."
    )
