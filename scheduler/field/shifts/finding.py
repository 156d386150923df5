"""Turns a location's diagnosis into what is reported and corrected, in the readings' own terms."""

from typing import NamedTuple

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.field.ramps import Ramp, offset
from scheduler.field.shifts.diagnosis import LASTING_SHARE, Diagnosis
from scheduler.field.shifts.panel import run_means
from scheduler.screening import Kind
from scheduler.screening.kinds import TURN

SERVICING_READINGS = 3
"""A change within this many readings after a servicing is put down to it."""
FURTHEST_DRIFT = 0.5
"""A drift is taken to go on after the last reading, for this share of the record's span."""
CLEAR_EVIDENCE = 1.5
"""The field model corrects a shift that has this many times the evidence needed to list it."""
COMPARISON_POINTS = 240


class Comparison(NamedTuple):
    """What a location read, and what the others say that it should have read.

    Each point is the mean of a run of readings. The two series differ by the shift, and by noise.
    """

    times: Array
    readings: Array
    others: Array


class Finding(NamedTuple):
    """One location's shift, in the readings' unit.

    Attributes
    ----------
    ramps
        All of its ramps, with any step at a servicing.
    listed
        Those that began after the last servicing and still last, earliest first.
    floor
        0 if the readings rested on it before the shift, as rain does; otherwise -inf.
    is_clear_offset
        Whether the field model may take the ramps out. A wrong correction makes estimates worse, so
        that takes more than listing does.
    neighbours
        The rows of the locations with which it was compared, closest first.
    """

    ramps: list[Ramp]
    listed: list[Ramp]
    floor: float
    is_clear_offset: bool
    neighbours: Rows
    comparison: Comparison


def finding_of(
    diagnosis: Diagnosis,
    times: Array,
    values: Array,
    kind: Kind,
    serviced_at: float,
    neighbours: Rows,
) -> Finding | None:
    """The finding for a location with these readings. It is None if the shift is over."""
    ramps, listed = diagnosis.serviced + diagnosis.ramps, diagnosis.ramps
    if was_serviced := serviced_at > times[0]:
        settled = times.take(times.searchsorted(serviced_at) + SERVICING_READINGS - 1, mode="clip")
        listed = [ramp for ramp in listed if ramp.since > settled]
    listed = _lasting(listed, times)
    if not (listed or was_serviced):
        return None

    last = times.item(-1)
    end = last + FURTHEST_DRIFT * (last - times.item(0))
    end = min(end, serviced_at) if serviced_at > last else end
    ramps, listed = ([_continued(it, kind, last, end) for it in each] for each in (ramps, listed))
    before = values[times < min(ramp.since for ramp in ramps)]
    floor = 0.0 if before.min(initial=np.inf) == 0 else -np.inf
    comparison = _comparison(times, values, diagnosis.apart, kind)
    is_clear = bool(diagnosis.serviced) or diagnosis.evidence >= CLEAR_EVIDENCE
    is_clear_offset = is_clear and not _still_rests_on(floor, ramps, times, values)
    return Finding(ramps, listed, floor, is_clear_offset, neighbours, comparison)


def _still_rests_on(floor: float, ramps: list[Ramp], times: Array, values: Array) -> bool:
    """Whether the shifted readings have the same floor as before, which an offset would have moved.

    If a street's counts halve, they are still 0 at night. That is a change of gain.
    """
    sizes = np.abs(offset(ramps, times))
    return bool(values[sizes >= sizes.max() / 2].min() == floor)


def _lasting(ramps: list[Ramp], times: Array) -> list[Ramp]:
    """The ramps that began after the last time at which the earlier ones had cancelled out."""
    for count in range(len(ramps), 1, -1):
        sizes = np.abs(offset(ramps[:count], times))
        if sizes[-1] < LASTING_SHARE * sizes.max():
            return ramps[count:]
    return ramps


def _continued(ramp: Ramp, kind: Kind, last: float, end: float) -> Ramp:
    """The ramp, extended to `end` if it is still growing at `last`.

    A step in a total's rate is a drift of the total. An angle's step goes the shorter way round.
    """
    since, until, size = ramp
    if kind == "total":
        return Ramp(since, end, size * (end - since))
    if since < until == last:
        return Ramp(since, end, size * (end - since) / (last - since))
    if kind == "angle" and since == until:
        return Ramp(since, until, size - TURN * round(size / TURN))
    return ramp


def _comparison(times: Array, values: Array, apart: Array, kind: Kind) -> Comparison:
    if kind == "total":
        apart = np.append(0, (apart * np.diff(times)).cumsum())
    if kind == "angle":
        values = np.unwrap(values, period=TURN)
    series = run_means(
        np.array([times, values, values - apart]), min(len(times), COMPARISON_POINTS)
    )
    if kind == "angle":
        series[1:] %= TURN
    return Comparison(*series)
