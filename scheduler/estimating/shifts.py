"""Lists the locations whose readings have shifted against the others'.

The parameters are learned from a span that may end well before the record does. So the search that
learning runs is run again here on nearly the whole record, and its result is cached.
"""

from dataclasses import dataclass, field
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np

from scheduler.columns import Array
from scheduler.estimating.snapshot import Snapshot
from scheduler.field import training_span
from scheduler.field.ramps import Ramp, offset
from scheduler.field.shifts import Comparison, Finding, find_shifts
from scheduler.quantity.model import Model, Training
from scheduler.record import Record
from scheduler.screening import Evidence, Stretch
from scheduler.screening.kinds import TURN

FINER = 8
"""The search is repeated this many times as often as learning."""
MOST_READINGS = 2**21
"""A longer record is sampled in runs across its span."""


@dataclass(frozen=True, slots=True)
class Shift:
    """A lasting change of one location against the others.

    Attributes
    ----------
    kind
        "step" if it came at once, and "drift" if it grew.
    since
        When it began, in Unix seconds.
    size
        How much too high the location's newest reading is, in the readings' unit.
    neighbours
        The locations with which it was compared, closest first.
    comparison
        What it read and what they say that it should have read, over the whole record.
    """

    location: str
    quantity: str
    kind: Literal["step", "drift"]
    since: float
    size: float
    neighbours: list[str] = field(repr=False)
    comparison: Comparison = field(repr=False, compare=False)
    _ramps: list[Ramp] = field(repr=False)
    _floor: float = field(repr=False)
    _is_angle: bool = field(repr=False)

    def size_at(self, times: Array) -> Array:
        """The size at each of these times, in Unix seconds. It is 0 before `since`."""
        return offset(self._ramps, np.asarray(times, float))

    def without(self, times: Array, values: Array) -> Array:
        """The location's readings at these times, with the shift taken out.

        Readings that rested on 0 before the shift, as rain does, are not taken below it.
        """
        sizes = self.size_at(times)
        corrected = values - sizes
        corrected = corrected % TURN if self._is_angle else np.maximum(corrected, self._floor)
        return np.where(sizes != 0, corrected, values)


_searched: WeakKeyDictionary[Training, tuple[object, dict[int, Finding]]] = WeakKeyDictionary()
"""The last search under each training: its cache key, and what it found."""


def shifts_of(snapshot: Snapshot, whole: bool = False) -> list[Shift]:
    """The shifts of the snapshot's locations, at most one for each. This may take seconds.

    The search is repeated when the record has grown by about 3%. With `whole`, it is always taken
    up to the very last reading.
    """
    findings, shifts = _findings(snapshot.model, whole), []
    names = dict(zip(snapshot.rows.tolist(), snapshot.locations, strict=True))
    for row, finding in findings.items():
        if row in names and (ramps := finding.listed):
            newest = snapshot.newest[snapshot.rows.searchsorted(row), None]
            largest = max(ramps, key=lambda ramp: abs(ramp.at(newest).item()))
            shift = Shift(
                location=names[row],
                quantity=snapshot.quantity,
                kind="drift" if largest.since < largest.until else "step",
                since=ramps[0].since,
                size=offset(ramps, newest).item(),
                neighbours=[names[each] for each in finding.neighbours.tolist() if each in names],
                comparison=finding.comparison,
                _ramps=ramps,
                _floor=finding.floor,
                _is_angle=snapshot.model.evidence.kind == "angle",
            )
            shifts.append(shift)
    return shifts


def _findings(model: Model, whole: bool) -> dict[int, Finding]:
    evidence, setup, kept = model.evidence, model.setup, _searched.get(model.training)
    record = evidence.record
    span = (0, len(record)) if whole else training_span(record, FINER)
    # The key leaves out the kind and the valid range, since a change to those gives a new training.
    locations = [each.tobytes() for each in (evidence.ids, setup.positions, setup.serviced_at)]
    key = record.digest_of(*span), locations
    if kept is None or kept[0] != key:
        part, rules = Record(record.spanning(*span)), (evidence.bounds, evidence.missing_values)
        searched = Evidence(evidence.ids, part, *rules, virtual=evidence.virtual)
        tracks = Stretch(searched.sample(MOST_READINGS), evidence.ids, evidence.kind).believed
        findings = find_shifts(tracks, setup.positions, evidence.kind, setup.serviced_at)
        kept = _searched[model.training] = key, findings
    return kept[1]
