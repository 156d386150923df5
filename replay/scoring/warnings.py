"""Score warnings by spell: how many spells were warned of, how early, and how many were false."""

import numpy as np

from replay.scoring.alarms import AlarmThresholds
from replay.scoring.tally import Tally
from replay.tables.table import Array, Mask, latest


class WarningScorer:
    """Scores any warnings against these readings. All arrays are steps by locations.

    A spell is warned of if a warning stood in the `within` steps before it, and after the previous
    spell ended. A spell that is under way at its location's first reading is left out.

    A warning stands in vain at a step if no spell follows within `within` steps. One that only ever
    stands in vain is false. So that a warning that is always on cannot win, any warning counts as
    false once for each `within` steps in a row that it stands in vain.

    >>> readings = np.array([0, 0, 0, 9, 0, 0, 0, 0, 0, 9])[:, None]
    >>> warning = np.array([0, 1, 1, 1, 0, 1, 0, 0, 0, 0], bool)[:, None]
    >>> scorer = WarningScorer(readings, AlarmThresholds(below=np.nan, above=5), within=2)
    >>> {name: tally.value for name, tally in scorer.tallies(warning).items()}  # doctest: +ELLIPSIS
    {'spells_warned': 1.0, 'spells_unwarned': 1.0, 'false_warnings': 1.0, 'late_steps': 2.0, ...}
    """

    def __init__(self, readings: Array, thresholds: AlarmThresholds, within: int) -> None:
        self._within, steps = within, np.arange(len(readings))[:, None]
        present = ~np.isnan(readings)
        read = latest(present)
        # A missing reading does not end a spell.
        beyond = (read >= 0) & np.take_along_axis(thresholds.sides(readings) != 0, read, axis=0)
        before, self._columns = np.nonzero(beyond[1:] & ~beyond[:-1] & (read[:-1] >= 0))
        self._onsets = before + 1
        self._earliest = np.maximum(
            self._onsets - within, latest(beyond)[before, self._columns] + 1
        )

        ends = np.minimum(steps[:, 0] + within, len(readings) - 1)
        self._coming = latest(beyond)[ends] >= steps
        # A warning is not judged if its span has no reading, or runs past the record's end.
        self._calm = ~self._coming & (read[ends] >= steps) & (steps + within < len(readings))

    def tallies(self, warning: Mask) -> dict[str, Tally]:
        """The figures of these warnings.

        `lead_steps` is a mean over the spells warned of, so missing the hard spells can raise it.
        `late_steps` has no such flaw: it adds up what every spell's lead lacks of `within`.
        """
        leads = np.zeros_like(self._onsets)
        for ahead in range(1, self._within + 1):
            step = np.maximum(self._onsets - ahead, self._earliest)
            leads = np.where(warning[step, self._columns], self._onsets - step, leads)
        warned, unwarned, lead = (
            np.bincount(self._onsets, each, len(warning)).astype(float)
            for each in (leads > 0, leads == 0, leads)
        )
        false = self.false_warnings(warning)
        totals = {
            "spells_warned": warned,
            "spells_unwarned": unwarned,
            "false_warnings": false,
            "late_steps": self._within * (warned + unwarned) - lead,
        }
        return {name: Tally(it, np.ones(len(it)), "total") for name, it in totals.items()} | {
            "lead_steps": Tally(lead, warned),
            # This is 1 − F1.
            "warning_error": Tally(unwarned + false, unwarned + false + 2 * warned),
        }

    def false_warnings(self, warning: Mask) -> Array:
        """How many false warnings began at each step."""
        in_vain, true = (
            np.pad((warning & it).T, [(0, 0), (1, 1)]) for it in (self._calm, self._coming)
        )
        columns, edges = np.nonzero(in_vain[:, 1:] != in_vain[:, :-1])
        columns, starts, stops = columns[::2], edges[::2], edges[1::2]
        only_in_vain = ~(true[columns, starts] | true[columns, stops + 1])
        counts = np.maximum((stops - starts) // self._within, only_in_vain)
        return np.bincount(starts, counts, len(warning)).astype(float)
