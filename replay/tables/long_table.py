"""`LongTable`, which every source is read into: a DataFrame with a row for each reading."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
from pandas.api.types import union_categoricals

from replay.errors import DataError
from replay.tables.dates import DAY, SECOND
from replay.tables.missing import without_codes
from replay.tables.options import ReadOptions
from replay.tables.table import Array, spell_range, summary_head
from replay.tables.zones import Micros
from replay.wording import listing, spell_time


@dataclass(frozen=True)
class LongTable:
    """A source's readings, with their units, positions and kinds."""

    frame: pd.DataFrame
    """The columns are `time` (microseconds since 1970), `location`, `quantity` and `value`.

    `location` and `quantity` are categorical. A row with no value records that the file had a row
    at this time. If that row also names a location, the option `hold` stops carrying the location's
    last value forward there.
    """
    units: dict[str, str | None]
    """Each quantity's name, and its unit if that is known."""
    notes: list[str] = field(default_factory=list)
    """Notes for the user on what was ignored or assumed while reading."""
    positions: dict[str, tuple[float, float]] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)
    """Each quantity's kind: `level`, `angle` or `total`."""
    name: str = ""
    zone: str | None = None
    """The time zone whose calendar is used when steps are months."""

    @property
    def locations(self) -> list[str]:
        """The locations in the source's order, including those that have no reading."""
        return list(self.frame["location"].cat.categories)

    def describe(self) -> list[str]:
        """A summary of what was read, as lines of text."""
        known = self.frame.dropna()
        locations = list(known["location"].cat.remove_unused_categories().cat.categories)
        times = distinct_times(known) / SECOND
        lines = summary_head(locations, f"Readings: {len(known):,}", times)
        for name, values in known.groupby("quantity", observed=True)["value"]:
            spelled = spell_range(values.to_numpy(), self.units[str(name)])
            lines.append(f"Values of {name!r}: {spelled}")
        return lines + self.notes


def long_frame(
    times: Micros, locations: ExtensionArray, values: Array, quantity: str = "value"
) -> pd.DataFrame:
    """Build a `LongTable.frame` from one quantity's readings."""
    quantities = pd.Categorical.from_codes(np.zeros(len(times), np.int8), pd.Index([quantity]))
    columns = {"time": times, "location": locations, "quantity": quantities, "value": values}
    return pd.DataFrame(columns, copy=False)


def melt(times: Micros, names: Sequence[str], grid: Array, quantity: str = "value") -> pd.DataFrame:
    """Build a `LongTable.frame` from an array of times by locations, skipping blank cells."""
    kept = ~np.isnan(grid)
    kept[:, 0] |= ~kept.any(axis=1)  # a time with no reading keeps one row, with no location
    values = grid[kept]
    codes = np.broadcast_to(np.arange(len(names), dtype=np.int16), grid.shape)[kept]
    codes[np.isnan(values)] = -1
    locations = pd.Categorical.from_codes(codes, pd.Index(names))
    return long_frame(times.repeat(kept.sum(axis=1)), locations, values, quantity)


def distinct_times(frame: pd.DataFrame) -> Micros:
    """The times of these rows, each once, in rising order."""
    # Neighbouring rows mostly share a time, and dropping those repeats first is much faster.
    times = frame["time"].to_numpy()
    return np.sort(pd.unique(np.append(times[:1], times[1:][times[1:] != times[:-1]])))


def combine(name: str, quantities: list[LongTable], options: ReadOptions) -> LongTable:
    """Join a source's quantities into one table, oldest reading first.

    Codes such as -999 become NaN. Rows dated years from the rest, and repeated rows, are dropped.
    """
    notes = list(dict.fromkeys(note for each in quantities for note in each.notes))
    frames = []
    for each in quantities:
        frame = _without_stray_times(each.frame, notes)
        frame = frame.assign(value=without_codes(frame["value"].to_numpy(), options, notes))
        if frame["value"].isna().all():
            of = f" of {listing(each.units)}" if len(quantities) > 1 else ""
            raise DataError(f"every reading{of} is missing.")
        frames.append(frame)
    labels = {
        label: union_categoricals([frame.pop(label) for frame in frames])
        for label in ("location", "quantity")
    }
    readings = replace(
        quantities[0],
        frame=_without_repeats(pd.concat(frames, ignore_index=True).assign(**labels), notes),
        units={quantity: unit for each in quantities for quantity, unit in each.units.items()},
        notes=notes,
        positions={place: at for each in quantities for place, at in each.positions.items()},
        name=name,
    )
    _note_similar_names(readings.locations, notes)
    return readings


def last_of_each(frame: pd.DataFrame) -> pd.DataFrame:
    """Sort by time, location and quantity, and keep the last of any rows that share all three.

    A row with a value is kept in preference to a later blank one.
    """
    locations, quantities = frame["location"].cat, frame["quantity"].cat
    series = (locations.codes.to_numpy(np.int32) + 1) * len(quantities.categories)
    series += quantities.codes.to_numpy()
    moves = np.diff(frame["time"])
    if ((moves > 0) | ((moves == 0) & (np.diff(series) > 0))).all():
        return frame
    # Sorting by one integer is many times faster than sorting by three columns.
    key = pd.factorize(frame["time"], sort=True)[0] * (int(series.max()) + 1) + series
    order = np.argsort(2 * key + frame["value"].notna().to_numpy(), kind="stable")
    return frame.take(order[np.append(np.diff(key[order]) != 0, True)])


def _without_repeats(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    kept = last_of_each(frame)
    if len(kept) < len(frame) and (
        clashes := len(frame.dropna().drop_duplicates()) - kept["value"].count()
    ):
        notes.append(
            f"Left out: {clashes:,} readings that share their location and time with a "
            "different value; the last in the file is kept."
        )
    return kept.reset_index(drop=True)


def _without_stray_times(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Drop a few rows that are dated years from the rest, as happens before a clock is set."""
    times = distinct_times(frame)
    if not (tenth := len(times) // 10):
        return frame
    breaks = np.diff(times) > max(5 * 365 * DAY, times[-1 - tenth] - times[tenth])
    runs = np.split(times, np.flatnonzero(breaks) + 1)
    strays = [run for run in runs if len(run) <= tenth and run[-1] - run[0] < 31 * DAY]
    if not strays:
        return frame
    stray = frame["time"].isin(np.concatenate(strays))
    notes.append(
        f"Left out: {frame['value'][stray].count():,} readings stamped years from all others, "
        f"at {listing(spell_time(run[0] / SECOND) for run in strays)}."
    )
    return frame[~stray]


def _note_similar_names(locations: list[str], notes: list[str]) -> None:
    """Point out names such as 'Roof' and 'roof.', which may be one location typed two ways."""
    names = pd.Series(locations, dtype=object)
    plain = names.str.normalize("NFKC").str.casefold()
    # Punctuation between digits is kept, since 1.1 is not 11.
    plain = plain.str.replace(r"(?<!\d)[\W_]+|[\W_]+(?!\d)", "", regex=True)
    if len(alike := names[plain.duplicated(keep=False)]):
        notes.append(
            f"Kept apart as locations, though the names differ only in case or "
            f"punctuation: {listing(alike)}."
        )
