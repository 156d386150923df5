"""The faults that a record can show: a lone wild reading, a stuck sensor, and a meter's dip."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import NO_ROWS, Array, Mask, Rows
from scheduler.evar import LARGEST
from scheduler.screening.kinds import TURN, Kind, turn_to
from scheduler.screening.tracks import Tracks

WILD = 12.0
"""A reading is wild if it jumps by over this many times the usual change. For normally distributed
changes, that is 14 standard deviations."""
SAMPLE = 24
"""The size of the sample from which a location's usual change is estimated. It is also how many
readings `_dips` looks ahead."""
RECENT = 11
"""A reading near the median of this many before it is not wild, even just after a short dropout."""
DRY_SPELL_LEEWAY = 100.0
"""Rain, flows and counts rest at zero, so the limit on a jump up from zero is this many times the
ordinary limit."""
WITNESSES, LOCATIONS_PER_WITNESS = 2, 64
"""A jump is believed if `WITNESSES` other locations jump too. Glitches coincide more often in a
large network, so it needs one more witness for each `LOCATIONS_PER_WITNESS`."""
STUCK_REPEATS = 8
"""A sensor is stuck after this many repeats of one value, if most other readings moved since."""
LONG_REPEATS, MISSED_MOVES = 48, 16
"""Where sensors have a coarse resolution, most readings are repeats. A sensor is then stuck after
`LONG_REPEATS` repeats, if an average sensor changed `MISSED_MOVES` times meanwhile."""


class Verdict(IntEnum):
    """What screening makes of a reading. Only a believed one teaches the field model."""

    BELIEVED = 0
    SUSPECT = 1
    STUCK = 2


def judge(tracks: Tracks, kind: Kind, earlier: Array | None = None) -> NDArray[np.uint8]:
    """The verdict on each reading.

    `earlier`, if given, is each location's usual change in the earlier part of the tracks. It is a
    lower bound on the usual change, so if no change is large beside it, the search for wild
    readings is skipped.
    """
    verdicts, changes = np.zeros(len(tracks), np.uint8), changes_of(tracks, kind)
    sizes = np.abs(changes)
    wild = NO_ROWS
    if earlier is None or np.count_nonzero(sizes > (WILD / 2 * earlier)[tracks.row]):
        limits = WILD * np.maximum(usual_changes(tracks, sizes), 0 if earlier is None else earlier)
        # Collect all jumps of over half the limit. One that is below the limit is no fault itself,
        # but it can be a witness for a wild jump at another location.
        wild = (sizes > (limits / 2)[tracks.row]).nonzero()[0]
    if len(wild):
        values = tracks.value.clip(-LARGEST, LARGEST)
        # Unwrap angles, so that 350 followed by 10 becomes a rise of 20.
        unwound = np.nan_to_num(changes).cumsum() if kind == "angle" else values
        wild = _lone_jumps(tracks, unwound, changes, wild, limits)
    if kind == "angle":
        verdicts[np.abs(tracks.value) > 2 * TURN] = Verdict.SUSPECT
    if kind == "total":
        # A burst pipe makes a meter jump, so a jump is a fault only if the next reading is lower.
        verdicts[wild[changes.take(wild + 1, mode="wrap") < 0]] = Verdict.SUSPECT
        sound = (verdicts == Verdict.BELIEVED.value).nonzero()[0]
        verdicts[sound[_dips(tracks[verdicts == Verdict.BELIEVED.value])]] = Verdict.SUSPECT
        return verdicts
    if len(wild):
        verdicts[wild] = Verdict.SUSPECT
    if len(stuck := _stuck_repeats(tracks, changes == 0, verdicts)):
        verdicts[stuck] = Verdict.STUCK
    return verdicts


def changes_of(tracks: Tracks, kind: Kind) -> Array:
    """How far each reading is above the one before it. An angle goes the shorter way."""
    return turn_to(0.0, tracks.changes()) if kind == "angle" else tracks.changes()


def usual_changes(tracks: Tracks, sizes: Array) -> Array:
    """Each location's usual change: the upper quartile of its absolute changes, `sizes`.

    Changes of zero are ignored. The result is at least the median location's, which also serves for
    a location with fewer than three changes. It is raised further if changes have heavy tails.
    """
    moves = (sizes > 0).nonzero()[0]
    if not len(moves):
        return np.zeros(tracks.locations)
    edges = moves.searchsorted(tracks.edges)
    counts = edges[1:] - edges[:-1]
    # Take `SAMPLE` evenly spaced changes of each location, repeating some if it has fewer.
    evenly = edges[:-1, None] + (counts[:, None] * (np.arange(SAMPLE) / SAMPLE)).astype(np.intp)
    sample = sizes[moves].take(evenly, mode="clip")
    sample.sort(axis=1)
    # Of three or four moves the largest is left out, since it may be the jump in question.
    quartile = np.where(counts > 4, sample[:, SAMPLE * 3 // 4 - 1], sample[:, SAMPLE // 2])
    own: Array = quartile * (counts > 2)
    if not (known := own > 0).any():
        return own
    # If many locations have had a very large change, the tails are heavy. So the result is also at
    # least half the upper quartile of the locations' largest changes. This is skipped if only one
    # location has changes, since its largest may be the very spike that is being judged.
    largest = sample[known, -1] / 2 if np.count_nonzero(known) > 1 else own[known]
    return np.maximum(own, max(_quantile(own[known], 0.5), _quantile(largest, 0.75)))


def _quantile(values: Array, share: float) -> float:
    values.sort()
    return values.item(int((len(values) - 1) * share))


def _lone_jumps(tracks: Tracks, values: Array, changes: Array, jumps: Rows, limits: Array) -> Rows:
    """The indices among `jumps` of the readings that are wild, and that no other reading supports.

    A reading is wild if it is further than its location's entry in `limits` from the level before
    it. It is supported if the location's previous or next reading is over half that limit from the
    level on the same side, or if enough other locations jumped the same way at about that time.
    It is also supported if it goes most of the way back to the location's recent median.
    """
    # A jump to a location's second reading may mean that its first was wild.
    jumps = np.union1d(jumps, jumps[np.isnan(changes[jumps - 1])] - 1)
    rows = tracks.row[jumps]
    first, last, limit = tracks.edges[rows], tracks.edges[rows + 1] - 1, limits[rows]
    before, after = values[np.maximum(jumps - 1, first)], values[np.minimum(jumps + 1, last)]
    level = _level_before(values, jumps, first, last)
    way, height = np.sign(values[jumps] - level), np.abs(values[jumps] - level)

    # A location is `dry` if it has ever repeated a zero, as a rain gauge does. A rise from about
    # zero at such a location ends a dry spell, and is allowed to be much larger.
    rested = changes[jumps - 1] == 0
    dry = np.bincount(tracks.row, (changes == 0) & (tracks.value == 0), tracks.locations)[rows] > 0
    ends_dry_spell = dry & (way > 0) & (level >= 0) & (level <= limit / WILD)
    # With no usual change to go by, only a move away from a steady reading is surprising.
    wild = np.where(limit > 0, height > limit, rested & ~ends_dry_spell & (height > 0))
    wild &= ~ends_dry_spell | (height > DRY_SPELL_LEEWAY * limit)
    wild &= (jumps == first) | (way * (before - level) <= limit / 2)
    wild &= (jumps == last) | (way * (after - level) <= limit / 2)
    recent = np.sort(values.take(jumps[:, None] + np.arange(-RECENT, 0), mode="clip"), axis=1)
    returns = np.abs(values[jumps] - recent[:, RECENT // 2]) < height / 4
    wild &= ~returns | (jumps - first < RECENT)
    read = int(np.count_nonzero(np.diff(tracks.edges)))
    witnesses = max(min(WITNESSES + read // LOCATIONS_PER_WITNESS, read - 1), 1)
    for alike in (way > 0) & (height > limit / 2), (way < 0) & (height > limit / 2):
        wild[alike] &= _others_nearby(tracks, jumps[alike], read) < witnesses
    return jumps[wild]


def _level_before(values: Array, readings: Rows, first: Rows, last: Rows) -> Array:
    """The level that each of `readings` jumped from: the median of the three readings before it.

    Near the start of a track, the track's first three other readings are used. If the track has too
    few, the median of all locations' readings stands in for the missing ones.
    """
    others = np.maximum(readings - 3, first)[:, None] + np.arange(3)
    others += others >= readings[:, None]
    found = values.take(others, mode="clip")
    if (lacking := others > last[:, None]).any():
        found[lacking] = np.median(values)
    found.sort(axis=1)
    return found[:, 1]


def _others_nearby(tracks: Tracks, readings: Rows, reach: int) -> Rows:
    """For each of the ascending `readings`, how many of the others are nearby at other locations.

    Nearby means within about one cycle: `reach` readings earlier or later.
    """
    rows, ranks = tracks.row[readings], tracks.rank[readings]
    in_time = np.sort(ranks)
    everyone = in_time.searchsorted(ranks + reach, "right") - in_time.searchsorted(ranks - reach)
    start = readings.searchsorted(tracks.search(rows, np.maximum(ranks - reach, 0)))
    stop = readings.searchsorted(tracks.search(rows, ranks + reach + 1))
    return np.asarray(everyone - (stop - start))


def _stuck_repeats(tracks: Tracks, repeated: Mask, verdicts: NDArray[np.uint8]) -> Rows:
    """The indices of stuck readings: repeats of one value while other locations moved."""
    if np.count_nonzero(repeated) < STUCK_REPEATS:
        return NO_ROWS
    starts = (~repeated).nonzero()[0]
    repeats = np.concatenate([starts[1:], [len(tracks)]]) - starts - 1
    long = (repeats >= STUCK_REPEATS).nonzero()[0]
    if not len(long):
        return NO_ROWS
    # Count, in time order, the readings that differ from their location's previous one. That gives
    # `share_moving`: the share of other locations' readings that changed during each run.
    moved = np.zeros(len(tracks), np.intp)
    moved[tracks.rank[starts]] = 1
    moved[tracks.rank[tracks.edges[:-1][tracks.edges[:-1] < len(tracks)]]] = 0
    moved = moved.cumsum()
    starts, repeats = starts[long], repeats[long]
    began, ended = tracks.rank[starts], tracks.rank[starts + repeats]
    share_moving = (moved[ended] - moved[began]) / np.maximum(ended - began - repeats, 1)

    # Working sensors rest at zero and at the ends of the range: rain at 0, humidity at 100. A run
    # is `resting` if it has such a value, and so do at least two readings outside the run.
    value, sound = tracks.value[starts], tracks.value[verdicts == Verdict.BELIEVED.value]
    resting = np.zeros(len(starts), np.bool_)
    for bound in {0.0, sound.min(initial=np.inf), sound.max(initial=-np.inf)}:
        resting |= (value == bound) & (np.count_nonzero(sound == bound) > repeats + 2)
    soon = (share_moving > 0.5) & ~resting
    at_last = (repeats >= LONG_REPEATS) & (repeats * share_moving >= MISSED_MOVES) & (value != 0)
    return _spans(starts[soon | at_last] + 1, repeats[soon | at_last])


def _dips(tracks: Tracks) -> Rows:
    """The indices of a total's faulty readings: those after a fall that was not a reset.

    In 100, 0, 0, 101 the zeros are a dip. In 100, 0, 1 the meter was reset. In 100, 0, 0 it is too
    soon to tell, and the zeros are not believed yet.
    """
    falls = (tracks.changes() < 0).nonzero()[0]
    ahead, stop = falls[:, None] + np.arange(SAMPLE), tracks.edges[tracks.row[falls] + 1]
    later = tracks.value[np.minimum(ahead, stop[:, None] - 1)]
    before, fallen = tracks.value[falls - 1], tracks.value[falls]
    # A dip lasts until the total is back at its value before the fall. The rise that ends it must
    # be at least half the fall, or else the meter was reset and has counted up again.
    length = (later >= before[:, None]).argmax(axis=1)
    rise = tracks.value[falls + length] / 2 - tracks.value[falls + length - 1] / 2
    length *= rise >= before / 4 - fallen / 4
    undecided = (later == fallen[:, None]).all(axis=1) & (stop - falls < SAMPLE)
    return _spans(falls, np.where(undecided, stop - falls, length))


def _spans(starts: Rows, lengths: Rows) -> Rows:
    """The indices in all the spans. Starts [2, 7] and lengths [3, 1] give [2, 3, 4, 7]."""
    return np.asarray(
        np.arange(lengths.sum()) + (starts - lengths.cumsum() + lengths).repeat(lengths)
    )
