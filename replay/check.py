"""Find the faults in a record: shifted locations, stuck sensors and suspect readings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from replay import datasets
from replay.tables import ReadOptions, Table
from replay.tables.kinds import network_of
from replay.tables.table import Array, Mask, latest
from replay.tables.writing import as_frame, rounded
from scheduler import Shift, Snapshot, shifts_of


class Stuck(NamedTuple):
    """A run of one value while other locations moved. `readings` counts its repeats."""

    location: str
    quantity: str
    since: float
    until: float
    value: float
    readings: int


class Suspect(NamedTuple):
    """A wild reading that no other reading supports."""

    location: str
    quantity: str
    time: float
    value: float


@dataclass(frozen=True, eq=False)
class Faults:
    """What is wrong with a record. Times are Unix seconds."""

    tables: list[Table]
    shifts: list[Shift]
    stuck: list[Stuck]
    suspect: list[Suspect]

    def table(self, quantity: str) -> Table:
        return next(table for table in self.tables if table.quantity == quantity)

    def corrected(self) -> pd.DataFrame:
        """The record with the shifts taken out. `NAME corrected` marks each changed cell.

        Stuck and suspect readings stay in it.
        """
        parts = []
        for table in self.tables:
            values = table.values.copy()
            for shift in [each for each in self.shifts if each.quantity == table.quantity]:
                own = values[:, table.locations.index(shift.location)]
                shifted = shift.size_at(table.times) != 0
                without = shift.without(table.times[shifted], own[shifted])
                own[shifted] = rounded(without, np.abs([shift.size / 10]), table.kind)
            parts.append({"": values, " corrected": np.abs(values - table.values) > 0})
        return as_frame(self.tables, parts)


def check(data: datasets.Data, options: ReadOptions | None = None, **keywords: Any) -> Faults:
    """Find a record's faults, as the service would. `options` and `keywords` are as for `load`."""
    tables = datasets.load_quantities(data, options, lossless=True, **keywords)
    faults = Faults(list(tables.values()), [], [], [])
    for table in faults.tables:
        # This network was given only a history, so it must be told when each location last read.
        newest = table.times[latest(~np.isnan(table.values))[-1]]
        snapshot = replace(network_of(table).snapshot(), newest=newest)
        shifts = shifts_of(snapshot, whole=True)
        faults.shifts.extend(replace(each, quantity=table.quantity) for each in shifts)
        for fault in _unbelieved(table, _doubted(table, snapshot)):
            if isinstance(fault, Stuck):
                faults.stuck.append(fault)
            else:
                faults.suspect.append(fault)
    return faults


def _doubted(table: Table, snapshot: Snapshot) -> Mask:
    """For each step and location, whether it holds a reading that the network does not believe."""
    doubted, columns = np.zeros(table.values.shape, bool), pd.Index(table.locations)
    for part in snapshot.readings():
        times, names = (part[name][~part["believed"]] for name in ("time", "location"))
        doubted[table.times.searchsorted(times), columns.get_indexer(names)] = True
    return doubted


def _unbelieved(table: Table, doubted: Mask) -> Iterator[Stuck | Suspect]:
    """Sort the doubted readings into stuck runs, which repeat a value, and suspect readings."""
    for column in np.flatnonzero(doubted.any(axis=0)):
        read = ~np.isnan(table.values[:, column])
        times, values, doubts = table.times[read], table.values[read, column], doubted[read, column]
        # A meter may rest for as long as it likes, so its doubted repeats belong to a dip.
        repeats = doubts & (np.diff(values, prepend=np.nan) == 0) & (table.kind != "total")
        who = table.locations[column], table.quantity
        for index in np.flatnonzero(doubts & ~repeats):
            yield Suspect(*who, times.item(index), values.item(index))
        for first, last in _stuck_runs(values, repeats):
            yield Stuck(*who, times.item(first), times.item(last), values.item(last), last - first)


def _stuck_runs(values: Array, repeats: Mask) -> Iterator[tuple[int, int]]:
    """The first and last index of each run of one value, unless the sensor seems to have worked.

    A well that is read to the centimetre may hold one value for weeks. It then enters and leaves
    the run by a centimetre, while a stuck sensor jumps when it catches up.
    """
    # `moves[index]` leads up to a reading, and `moves[index + 1]` away from it.
    moves = np.abs(np.diff(values, prepend=np.inf, append=np.inf))
    resolution = moves[moves > 0].min()
    edges = np.flatnonzero(np.diff(repeats, append=False))
    for first, last in edges.reshape(-1, 2).tolist():
        if max(moves[first], moves[last + 1]) >= 1.5 * resolution:
            yield first, last
