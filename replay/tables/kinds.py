"""Decide whether each quantity is a level, an angle or a total, unless the user has said."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import zip_longest
from typing import Any, get_args

import numpy as np

from replay.errors import DataError
from replay.tables.dates import SECOND
from replay.tables.long_table import LongTable
from replay.tables.options import ReadOptions
from replay.tables.table import Table
from replay.wording import option
from scheduler import Engine, Kind, Readings, Record

RECOGNISED_FROM = 500_000
"""A quantity's kind is recognised from this many of its newest readings."""
_MEANINGS = {"angle": "an angle, where 360 is 0", "total": "a meter's total, which only rises"}


def network_of(table: Table, **settings: Any) -> Engine:
    """Build a network that holds all of the table's readings.

    A location that has none is disabled. If it has a position, that makes it a virtual sensor.
    """
    steps, places = np.nonzero(~np.isnan(table.values))
    history = Readings.of(places, table.times[steps], table.values[steps, places])
    locations = table.located()
    for place in np.flatnonzero(np.isnan(table.values).all(axis=0)):
        locations[place]["enabled"] = False
    return _network_with(
        history, locations, step_seconds=table.step_seconds, kind=table.kind, **settings
    )


def _network_with(history: Readings, locations: Iterable[Any], **settings: Any) -> Engine:
    """Build a network that holds `history`. Each reading's id is an index into `locations`."""
    # `observe_many` would also update the polling policy, which takes far longer.
    empty = Engine(locations, **settings)
    return Engine.from_state(empty.state(history=False), records=[Record().merged(history)])


def with_kinds(readings: LongTable, options: ReadOptions) -> LongTable:
    """Set each quantity's kind, and add a note for each angle or total that was recognised."""
    if not set(options.kind) <= set(get_args(Kind)) or len(options.kind) > len(readings.units):
        raise DataError(f"{option('kind')} takes level, angle or total, once for each quantity.")
    kinds, notes = {}, list(readings.notes)
    for quantity, given in zip_longest(readings.units, options.kind):
        kinds[quantity] = given or _recognised(readings, quantity)
        if not given and kinds[quantity] != "level":
            of = f" {quantity!r}" if len(readings.units) > 1 else ""
            meaning = _MEANINGS[kinds[quantity]]
            notes.append(f"Recognised{of} as {meaning} ({option('kind', 'level')} if not).")
    return replace(readings, kinds=kinds, notes=notes)


def _recognised(readings: LongTable, quantity: str) -> Kind:
    frame = readings.frame.tail(RECOGNISED_FROM * len(readings.units))
    known = frame[(frame["quantity"] == quantity) & frame["value"].notna()]
    history = Readings.of(known["location"].cat.codes, known["time"] / SECOND, known["value"])
    # Numbers stand in for the locations' names, since a network refuses very long names.
    return _network_with(history, map(str, range(len(readings.locations)))).kind()
