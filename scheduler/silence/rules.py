"""Recognises devices with a fixed rule: report on a change of `deadband`, or else at a heartbeat.

Such a device leaves a gap in the sizes of its changes. Before the heartbeat, none is smaller than
the deadband, and many are only just larger. Whoever reads a sensor without looking at its value,
whether by a clock or a schedule or over a lossy link, sees small changes most often.
"""

import math
from typing import NamedTuple

import numpy as np

from scheduler.columns import Array, Mask, Rows
from scheduler.screening import Evidence, Tracks
from scheduler.screening.faults import STUCK_REPEATS, changes_of

DEPTH = 192
"""A rule is recognised from this many of a location's latest readings."""
LEAST_CYCLES, MOST_CYCLES = 4, 48
"""Rules are recognised again when the record has grown by a sixteenth, within these bounds in
readings for each location."""
EARLY = 0.9
"""A report is early, and so was set off by a change, if it comes in this share of the heartbeat."""
REACHES = 1.2, 1.5, 2.0
"""A change is just over the deadband if it is less than this many times as large. Each is tried,
since a smooth quantity overshoots the deadband by little, and rain by much."""
MOST_TIES = 3
"""Changes of one size count as varied only up to this many, or a coarse sensor would pass."""
LEAST_EVIDENCE = 12.0
"""The log-likelihood ratio that recognition needs. Chance reaches it once in e¹² records."""
LEAST_ALIKE, EVIDENCE_IF_ALIKE = 3, 3.0
"""Once three locations are recognised, another whose rule is like theirs needs less evidence."""
WELL_INSIDE = 0.8
"""A report is well inside its band if it is within this share of it. That allows for rounding."""
UNEVEN = 1.2
"""Two waits differ if one is this many times the other."""
CHUNK = 256
"""This many locations are examined at a time, to bound the memory."""
ROUNDING = 1e-6
"""Changes that differ by this share count as equal, since they are differences of decimals."""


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
        self._basis: object = None
        wanted = (
            unasked if deadband is None else np.where(np.isnan(deadband), unasked, deadband > 0)
        )
        if not (count := int(np.count_nonzero(wanted))):
            return
        record, unset = evidence.record, np.full(len(wanted), np.nan)
        declared = Rules(*(unset if each is None else each for each in (deadband, heartbeat)))
        stride = min(max(len(record) // 16, LEAST_CYCLES * count), MOST_CYCLES * count)
        stride = 2 ** (stride.bit_length() - 1)
        stop = max(len(record) - (len(record) + record.dropped) % stride, 0)
        settings = evidence.bounds, evidence.missing_values, evidence.kind
        self._basis = stop, settings, wanted.tobytes(), np.array(declared).tobytes()
        self._lineage: object = record.lineage
        # A late reading gives the record a new lineage, but seldom changes the part before `stop`.
        same = earlier if earlier and earlier._basis == self._basis else None
        if same and same._lineage is self._lineage:
            self._digests: list[str] = same._digests
        else:
            self._digests = [block.digest for block in record.spanning(0, stop)]
        if same and same._digests == self._digests:
            self.rules = same.rules
            return
        tracks = Tracks.of(evidence.last_before(stop, DEPTH * wanted), evidence.ids)
        found = _recognise(tracks, np.abs(changes_of(tracks, evidence.kind)), declared)
        in_use = wanted & (found.deadband > 0) & (found.heartbeat > 0)
        if in_use.any():
            self.rules = Rules(*np.where(in_use, found, np.nan))


def _recognise(tracks: Tracks, sizes: Array, declared: Rules) -> Rules:
    """Fills in what is not `declared`, where the readings and the `sizes` of their changes tell."""
    gaps, unset = tracks.changes(tracks.time), np.isnan(declared.deadband)
    irregular = np.bincount(tracks.row, gaps > UNEVEN * np.roll(gaps, 1), tracks.locations) > 2
    wanted = np.where(unset, irregular, np.isnan(declared.heartbeat)) & (np.diff(tracks.edges) > 2)
    deadband, heartbeat, shortest, longest, evidence = np.full((5, tracks.locations), np.nan)
    for first in range(0, len(rows := wanted.nonzero()[0]), CHUNK):
        some = rows[first : first + CHUNK]
        own_gaps, own_sizes = _table(tracks, some, gaps), _table(tracks, some, sizes)
        # Heartbeats are the longest gaps, apart from outages.
        due = EARLY * np.fmin(declared.heartbeat[some], _quantile(own_gaps, 0.8))[:, None]
        early = np.where(own_gaps < due, own_sizes, np.nan)
        deadband[some], evidence[some] = _deadbands(early, own_gaps)
        width = np.where(unset[some], deadband[some], declared.deadband[some])[:, None]
        beats = np.where((own_gaps >= due) & (own_sizes < WELL_INSIDE * width), own_gaps, np.nan)
        heartbeat[some], longest[some] = _quantile(beats, 0.5), _quantile(own_gaps, 0.999)
        shortest[some] = _quantile(own_gaps, 0.1)

    # A lively location may never have waited for its heartbeat, and one long gap may be an outage.
    # The others' usual heartbeat then stands in, or else twice the location's second longest gap.
    recognised, seen = evidence >= LEAST_EVIDENCE, heartbeat <= 2 * longest
    traits = np.array([deadband, np.fmin(heartbeat, longest) / shortest])
    heartbeat = np.fmin(heartbeat, 2 * longest)
    if np.count_nonzero(recognised) >= LEAST_ALIKE:
        usual = np.median(traits[:, recognised], axis=1, keepdims=True)
        if (recognised & seen).any():
            beat = np.median(heartbeat[recognised & seen])
            heartbeat[~seen] = np.fmax(longest[~seen], beat)
            calm = ~recognised & _only_heartbeats(tracks, gaps / beat, sizes / usual[0])
            deadband[calm], heartbeat[calm], recognised[calm] = usual[0], beat, True
        # A sender on a lossy link has a smaller gap in its changes, and less varied waits.
        recognised |= (traits >= usual / 2).all(axis=0) & (evidence >= EVIDENCE_IF_ALIKE)
    found = np.where(recognised, deadband, np.nan), heartbeat
    return Rules(*np.where(np.isnan(declared), found, declared))


def _only_heartbeats(tracks: Tracks, gaps: Array, sizes: Array) -> Mask:
    """The locations that have kept a rule without ever moving enough to show it.

    `gaps` are in units of the rule's heartbeat, and `sizes` in units of its deadband.
    """
    beats, against = (gaps > EARLY) & (gaps < 1 / EARLY), (gaps > EARLY) != (sizes < 1)
    beats, against = (np.bincount(tracks.row, it, tracks.locations) for it in (beats, against))
    return np.asarray((beats >= STUCK_REPEATS - 1) & (against <= beats / 10))


def _deadbands(sizes: Array, gaps: Array) -> tuple[Array, Array]:
    """For each row of early changes, the most likely deadband and the evidence for it.

    Each change is tried as the deadband. If small changes were the most common, then of the changes
    under twice that size, at most a half would be over it. For a coarse sensor it is two thirds,
    since its smallest change can be up or down.
    """
    order = sizes.argsort(axis=1)
    sizes, gaps = np.take_along_axis(sizes, order, 1), np.take_along_axis(gaps, order, 1)
    earlier = np.pad(sizes, [(0, 0), (MOST_TIES, 0)])
    distinct = sizes * (1 - ROUNDING) > earlier[:, MOST_TIES - 1 : -1]
    counted = sizes * (1 - ROUNDING) > earlier[:, :-MOST_TIES]
    # `ends[reach]` is, for each size tried, the index of the first change beyond that reach.
    index, rows = np.arange(sizes.shape[1]), np.arange(len(sizes))[:, None]
    ends = {reach: _count_under(sizes, (reach - ROUNDING) * sizes) for reach in REACHES}
    counts = np.pad(counted, [(0, 0), (1, 0)]).cumsum(axis=1)

    # A device may repeat a value when it sends something else, so repeats do not count against a
    # rule that varied changes show. A few smaller changes are allowed, which lost reports cause.
    smaller = index - np.count_nonzero(sizes == 0, axis=1, keepdims=True)
    evidence = (ends[2.0] - index) * math.log(0.99 * 3 / 2) + index * math.log(0.01 * 3)
    for reach in REACHES:
        varied = (counts[rows, ends[reach]] - counts[:, :-1]) * math.log(0.95 * reach / (reach - 1))
        np.maximum(evidence, varied + smaller * math.log(0.05 * reach), out=evidence)
    evidence[~distinct] = 0
    best, most = sizes[rows, evidence.argmax(axis=1)[:, None]], evidence.max(axis=1)

    # A steady rise or a daily swing that is read on a timetable also has changes of one size. But
    # those follow waits of one or two lengths, while a device with a rule waits for any time.
    waits = np.where((best <= sizes) & (sizes < 1.5 * best), gaps, np.nan)
    shortest, longest = _quantile(waits, 0)[:, None], _quantile(waits, 1)[:, None]
    between = np.count_nonzero((UNEVEN * shortest < waits) & (UNEVEN * waits < longest), axis=1)
    return best[:, 0], np.where(between > 1, most, np.minimum(most, EVIDENCE_IF_ALIKE))


def _count_under(table: Array, limits: Array) -> Rows:
    """For each limit, how many entries of its row of the sorted `table` are under it."""
    return np.array([row.searchsorted(each) for row, each in zip(table, limits, strict=True)])


def _table(tracks: Tracks, rows: Rows, values: Array) -> Array:
    """These locations' `values`, with a row for each location. Short rows are padded with NaN."""
    first, stop = tracks.edges[rows, None], tracks.edges[rows + 1, None]
    index = first + np.arange((stop - first).max())
    return np.where(index < stop, values.take(index, mode="clip"), np.nan)


def _quantile(table: Array, share: float) -> Array:
    """A quantile of each row, rounded down to one of its entries. NaN entries are ignored."""
    ranks = (share * (np.count_nonzero(table == table, axis=1) - 1)).astype(np.intp)
    return np.asarray(np.sort(table, axis=1)[range(len(table)), ranks])
