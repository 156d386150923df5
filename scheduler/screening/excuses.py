"""What is known of a location that makes a repeat or a jump no sign of a fault."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import Array, Mask
from scheduler.screening.faults import Verdict
from scheduler.screening.kinds import TURN, Kind
from scheduler.screening.tracks import Tracks


class Excuses(NamedTuple):
    """Arrays by location.

    Attributes
    ----------
    repeats_by_rule
        Marks the devices whose heartbeats repeat a steady value, and which are never stuck.
    corrects_within
        The seconds in which a node that reports on change would take a glitch back; NaN for other
        locations. Such a node's jump is believed unless it does so.
    serviced_at
        The location's first reading from this time on may jump.
    """

    repeats_by_rule: Mask
    corrects_within: Array
    serviced_at: Array

    def excused(self, tracks: Tracks, verdicts: NDArray[np.uint8], kind: Kind) -> Mask:
        """Marks the readings to believe in spite of their `verdicts`."""
        since_last = tracks.changes(tracks.time)
        until_next = np.nan_to_num(np.roll(since_last, -1), nan=np.inf)
        since_serviced = tracks.time - self.serviced_at[tracks.row]
        may_jump = (since_serviced >= 0) & (since_serviced < since_last)
        # No jump excuses a meter that falls for a while, or an angle that is out of range.
        if kind != "total":
            may_jump |= until_next > self.corrects_within[tracks.row]
        if kind == "angle":
            may_jump &= np.abs(tracks.value) <= 2 * TURN
        return np.where(verdicts == Verdict.STUCK.value, self.repeats_by_rule[tracks.row], may_jump)
