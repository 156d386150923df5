"""Recognises devices with a fixed rule: report on a change of `deadband`, or else at a heartbeat.

`signs` weighs each location's own readings. This module decides, with the other locations in view.
"""

from typing import NamedTuple

import numpy as np

from scheduler.columns import Array, Mask
from scheduler.record import Record
from scheduler.screening import Evidence, Tracks
from scheduler.screening.faults import STUCK_REPEATS, changes_of
from scheduler.silence.signs import EARLY, WEAK_EVIDENCE, Signs, signs_of

DEPTH = 192
"""A rule is recognised from this many of a location's latest readings."""
LEAST_CYCLES, MOST_CYCLES = 4, 48
"""Rules are recognised again when the record has grown by a sixteenth, within these bounds in
readings for each location."""
LEAST_EVIDENCE = 12.0
"""The log-likelihood ratio that one location needs. Chance reaches it about once in e¹² records."""
LEAST_ALIKE = 3
"""Once this many locations are recognised, another with a similar rule needs less evidence."""
VARIED_WAITS = 8.0
"""Waits are varied enough for that if the long ones are this many times the short ones."""


class Rules(NamedTuple):
    """Each location's deadband, and its heartbeat in seconds. NaN is unset, or not in use."""

    deadband: Array
    heartbeat: Array


class Recognition:
    """The rules in use. `rules` is None if no location has one.

    `deadband` and `heartbeat` are what is declared, if anything. The rest is recognised, but only
    at the locations in `unasked`, which report of their own accord. The result is taken from
    `earlier` while that is still valid.
    """

    def __init__(
        self,
        evidence: Evidence,
        deadband: Array | None,
        heartbeat: Array | None,
        unasked: Mask,
        earlier: "Recognition | None",
    ) -> None:
        self.rules: Rules | None = None
        self._key: object = None
        # A declared deadband decides whether a location may have a rule. Zero turns it off.
        wanted = (
            unasked if deadband is None else np.where(np.isnan(deadband), unasked, deadband > 0)
        )
        if not (count := int(np.count_nonzero(wanted))):
            return
        unset = np.full(len(wanted), np.nan)
        declared = Rules(*(unset if each is None else each for each in (deadband, heartbeat)))
        stop = _examined_until(evidence.record, count)
        settings = evidence.bounds, evidence.missing_values, evidence.kind
        locations = wanted.tobytes(), np.array(declared).tobytes()
        self._key = evidence.record.digest_of(0, stop), settings, locations
        if earlier and earlier._key == self._key:
            self.rules = earlier.rules
            return
        tracks = Tracks.of(evidence.last_before(stop, DEPTH * wanted), evidence.ids)
        found = _recognise(tracks, np.abs(changes_of(tracks, evidence.kind)), declared)
        in_use = wanted & (found.deadband > 0) & (found.heartbeat > 0)
        if in_use.any():
            self.rules = Rules(*np.where(in_use, found, np.nan))


def _examined_until(record: Record, locations: int) -> int:
    """The position up to which the record is examined. It moves in strides, so it seldom changes.

    A stride is a power of two, counted from the first reading ever kept.
    """
    most = min(max(len(record) // 16, LEAST_CYCLES * locations), MOST_CYCLES * locations)
    stride = 1 << (most.bit_length() - 1)
    return max(len(record) - (len(record) + record.dropped) % stride, 0)


def _recognise(tracks: Tracks, sizes: Array, declared: Rules) -> Rules:
    """Fills in what is not `declared`, where the readings and the `sizes` of their changes tell."""
    gaps = tracks.changes(tracks.time)
    signs = signs_of(tracks, gaps, sizes, *declared)
    recognised, likely = signs.evidence >= LEAST_EVIDENCE, signs.evidence >= LEAST_EVIDENCE / 2
    # A lively location may never have waited for its heartbeat, and one long gap may be an outage.
    heartbeat, deadband = np.fmin(signs.heartbeat, 2 * signs.longest), signs.deadband.copy()

    # If most locations point the same way, half the evidence makes them examples for the others.
    most = np.count_nonzero(likely) >= np.count_nonzero(signs.evidence >= 0) / 2
    if np.count_nonzero(examples := likely if most else recognised) >= LEAST_ALIKE:
        seen = signs.heartbeat <= 2 * signs.longest
        if (examples & seen).any():
            heartbeat[~seen] = np.fmax(signs.longest[~seen], np.median(heartbeat[examples & seen]))
        recognised |= _alike(signs, examples)
        width, wait = np.median([deadband[examples], signs.longest[examples]], axis=1)
        pace = _pace_if_calm(tracks, gaps, gaps > EARLY * wait, sizes < width)
        calm = (pace > 0) & ~recognised
        deadband[calm], heartbeat[calm], recognised[calm] = width, pace[calm], True
    found = np.where(recognised, deadband, np.nan), heartbeat
    return Rules(*np.where(np.isnan(declared), found, declared))


def _alike(signs: Signs, examples: Mask) -> Mask:
    """The locations that show weak signs of a rule like those of the `examples`.

    A sender on a lossy link has a smaller least change than they do, or less varied waits.
    """
    traits = np.array([signs.deadband, np.fmin(signs.heartbeat, signs.longest) / signs.shortest])
    usual = np.median(traits[:, examples], axis=1, keepdims=True)
    least = np.minimum(usual / 2, [[np.inf], [VARIED_WAITS]])
    return np.asarray((traits >= least).all(axis=0) & (signs.evidence >= WEAK_EVIDENCE))


def _pace_if_calm(tracks: Tracks, gaps: Array, long: Mask, small: Mask) -> Array:
    """The heartbeat of each location that has kept the others' rule, but hardly moved.

    Such a location's `small` changes came after `long` waits, and its others did not. The result is
    0 for any other location.
    """
    beats, against, seconds = (
        np.bincount(tracks.row, each, tracks.locations)
        for each in (long & small, long != small, np.where(long & small, gaps, 0))
    )
    calm = (beats >= STUCK_REPEATS - 1) & (against <= beats / 10)
    return np.asarray(calm * seconds / np.maximum(beats, 1))
