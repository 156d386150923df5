"""Bursts: readings of one location that were taken apart, but are stamped almost at once.

That is the fate of readings with no time, if several come in one request or from a backlog. Only
the last of them tells the value at its stamp. A model that took them all would put their
differences down to noise, and might learn that readings come every microsecond.
"""

import numpy as np

from scheduler.screening.tracks import Tracks

BURST_GAP = 0.01
"""Readings that are more than this many seconds apart are not of one burst."""
BURST_SHARE = 0.01
"""Nor are those whose gap is over this share of the usual one, so a fast sensor keeps them all."""
STAMP_SPACING = 2e-6
"""The untimed readings of one request are stamped a microsecond apart. This allows for rounding."""


def without_bursts(tracks: Tracks) -> Tracks:
    """The tracks with only the last reading of each burst."""
    gaps = tracks.changes(tracks.time)
    if not np.count_nonzero(gaps < BURST_GAP):
        return tracks
    # A request may hold a reading of every other location between two of one location.
    in_burst = gaps < min(STAMP_SPACING * tracks.locations, BURST_GAP)
    if len(others := gaps[~in_burst & (gaps > 0)]):
        in_burst |= gaps < min(BURST_SHARE * np.median(others), BURST_GAP)
    # A gap belongs to the reading after it, and the one to leave out is the reading before.
    return tracks[~np.roll(in_burst, -1)]
