"""The band that a silent node has promised to be within, and the chance that it breaks promises."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.screening import Evidence, Stretch, Tracks, Verdict
from scheduler.silence.bands import BandOutcomes, SentBands, bands_after
from scheduler.silence.rules import Rules

LEAST_LOSS = 0.003
"""Even a node that has kept every promise may lose a message, or its battery may die."""
MEMORY = 12
"""A node is judged by this many of its latest promises."""
PRIOR_PROMISES = 4.0
"""The network's own rate of broken promises weighs as this many of the node's."""


class Silence(NamedTuple):
    """The band that each silent node is within; NaN where silence says nothing.

    An angle's band runs clockwise, and its `high` is unwrapped to be above its `low`. `loss` is the
    chance that the node would stay silent although it had left its band.
    """

    low: Array
    high: Array
    loss: Array


@dataclass(frozen=True, slots=True)
class Promises:
    """What one quantity's nodes have promised. Any thread may query it.

    Attributes
    ----------
    failed_at
        When each location reported that it had no value, if no reading has come since; else NaN.
    min_interval
        Each location's `min_interval_seconds`, for which it may hold a report back.
    step
        The network's `step_seconds`, or 0 if that is unset.
    alone
        Whether the network has no other quantity, whose changes could set off a report.
    now
        The present. Silence says nothing about later times.
    """

    rules: Rules | None
    sent: SentBands
    failed_at: Array
    min_interval: Array
    step: float
    alone: bool
    now: float = math.inf

    def silence(self, evidence: Evidence, stretch: Stretch, rows: Rows, times: Array) -> Silence:
        """What silence says of these locations at the ascending `times`, as (time, row)."""
        tracks = stretch.tracks
        bands = bands_after(evidence, tracks, self.rules, self.sent, self.step)
        index, read = stretch.latest(rows, times)
        at, since, until = times[:, None], tracks.time[index], bands.until[index]
        begun = (at - since >= self.min_interval[rows]) & (
            stretch.verdicts[index] != Verdict.SUSPECT.value
        )
        failed = (since < self.failed_at[rows]) & (self.failed_at[rows] <= at)
        holds = read & begun & ~failed & (at < until) & (at <= self.now)
        found = bands.low, bands.high, self._losses(tracks, bands)
        return Silence(*np.where(holds, [each[index] for each in found], np.nan))

    def _losses(self, tracks: Tracks, bands: BandOutcomes) -> Array:
        """For each reading's band, the share of the node's recent promises that were broken.

        The report that ends a silence shows whether the promise was kept. It was, if the report is
        early and outside the band. It was not, if the report is late, or is early for no reason.
        """
        failed = bands.late | (bands.early & bands.wandered & self.alone)
        left = bands.left & ~bands.late
        # A node that ignores its band is found outside it when its report is due. A node that keeps
        # its band is too, but only if it happens to leave in the last step or two.
        by_chance = np.clip(2 * self.step / (bands.until - tracks.time), 0.1, 1)
        # That chance is taken off both counts, so a node that keeps its band breaks 0 on average.
        broken = np.where(left, np.where(bands.early, 0, 1) - by_chance, failed)
        tested = np.where(left, 1 - by_chance, failed)

        usual = max(broken.sum() / (tested.sum() + PRIOR_PROMISES), 0)
        # Sum both counts over each node's latest `MEMORY` promises.
        stop = np.arange(1, len(tracks) + 1)
        start = np.maximum(stop - 1 - MEMORY, tracks.edges[tracks.row])
        sums = np.zeros((2, len(tracks) + 1))
        np.cumsum([broken, tested], axis=1, out=sums[:, 1:])
        broken, tested = sums[:, 1:] - sums[:, start]
        losses: Array = (broken + PRIOR_PROMISES * usual) / (tested + PRIOR_PROMISES)
        return losses.clip(LEAST_LOSS, 1)
