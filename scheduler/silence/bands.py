"""The band that followed each reading, and how the node's next report ended it."""

from typing import NamedTuple

import numpy as np

from scheduler.columns import NO_ROWS, Array, Mask, Rows
from scheduler.readings import Readings
from scheduler.record import Record
from scheduler.screening import Evidence, Tracks
from scheduler.screening.kinds import TURN, turn_to
from scheduler.silence.rules import Rules
from scheduler.silence.signs import EARLY, ROUNDING, WELL_INSIDE

REPEATS = 1.5
"""Learning is given this many repeats of a silent node's last value, for each real reading."""


class SentBands(NamedTuple):
    """The bands that watching nodes were sent. Each is filed under the reading that it followed."""

    low: Record
    high: Record
    until: Record


class BandOutcomes(NamedTuple):
    """A band for each reading of some tracks; NaN if it has none. The masks describe the next one.

    Attributes
    ----------
    until
        When the next report was due.
    early, late
        The next report came well before that time, or well after it.
    left, wandered
        Its value was outside the band (`left`), or had changed but was well inside (`wandered`).
        A report in the very next step has not wandered, since it repeats one whose reply was lost.
    """

    low: Array
    high: Array
    until: Array
    early: Mask
    late: Mask
    left: Mask
    wandered: Mask


def bands_after(
    evidence: Evidence, tracks: Tracks, rules: Rules | None, sent: SentBands, step: float = 0.0
) -> BandOutcomes:
    """Each reading's band: the one that was sent, or else that of the location's fixed rule."""
    found = np.full((3, len(tracks)), np.nan)
    if rules is not None:
        deadband, heartbeat = (each[tracks.row] for each in rules)
        found[:] = tracks.value - deadband, tracks.value + deadband, tracks.time + heartbeat
    if len(sent.until):
        readings = Readings.of(evidence.ids[tracks.row], tracks.time, tracks.value)
        given = np.array([each.values_at(readings) for each in sent])
        if evidence.kind == "angle":
            given[1] += TURN * (given[1] < given[0])
        np.copyto(found, given, where=~np.isnan(given))
    low, high, until = found

    # The wait for each reading's next report, and that report's value. With none, the wait is NaN.
    waited, value = np.roll([tracks.changes(tracks.time), tracks.value], -1, axis=1)
    middle, half, span = low / 2 + high / 2, high / 2 - low / 2, until - tracks.time
    changed = value != tracks.value
    distance = np.abs((turn_to(middle, value) if evidence.kind == "angle" else value) - middle)
    # A report is on time within a tenth of its span, or within half a step if that is less.
    slack = np.minimum((1 - EARLY) * span, step / 2 or np.inf)
    left = (distance >= half * (1 - ROUNDING)) & changed & (waited > 0)
    wandered = (distance < WELL_INSIDE * half) & changed & (waited > 1.5 * step)
    early, late = waited < span - slack, waited > span / EARLY + slack
    return BandOutcomes(low, high, until, early, late, left, wandered)


def silent_times(
    evidence: Evidence, tracks: Tracks, rules: Rules | None, sent: SentBands
) -> tuple[Rows, Array]:
    """Random times at which nodes were silent within a band, and the index of the reading before.

    A node that reports on change sends the unusual values: a rain gauge sends its wet days. A model
    that learns from those alone expects far too much change, so it is also shown these times.
    """
    if rules is None and not len(sent.until):
        return NO_ROWS, np.empty(0)
    bands = bands_after(evidence, tracks, rules, sent)
    waited = np.roll(tracks.changes(tracks.time), -1)
    # Use only the silences in which the node kept its promise: its next report was not late, and
    # came early if the value had left the band.
    kept = ((waited > 0) & (bands.until > tracks.time) & ~bands.late).nonzero()[0]
    kept = kept[bands.early[kept] | ~bands.left[kept]]
    if not len(kept):
        return kept, waited[kept]
    waited, random = waited[kept], np.random.default_rng(0)
    chosen = np.repeat(np.arange(len(kept)), random.poisson(REPEATS * waited / waited.mean()))
    # Nodes measure at a steady pace, which the shortest waits show. The times keep to that pace.
    pace = np.quantile(waited, 0.02, method="lower")
    delays = pace * np.ceil(random.random(len(chosen)) * waited[chosen] / pace)
    inside = delays < waited[chosen] - pace / 2
    index, delays = np.unique([kept[chosen[inside]], delays[inside]], axis=1)
    index = index.astype(np.intp)
    return index, tracks.time[index] + delays
