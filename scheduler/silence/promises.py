"""The band that a silent node has promised to be within, and the chance that it breaks promises."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.readings import Readings
from scheduler.record import Record
from scheduler.screening import Evidence, Stretch, Tracks
from scheduler.screening.kinds import TURN, turn_to
from scheduler.silence.rules import EARLY, Rules

LEAST_LOSS = 0.003
"""Even a node that has kept every promise may lose a message, or its battery may die."""
MEMORY = 12
"""A node is judged by this many of its latest promises."""
PRIOR_PROMISES = 4.0
"""The network's own rate of broken promises weighs as this many of the node's."""
WELL_INSIDE = 0.8
"""An early report is unexplained if it is within this share of its band, which allows for rounding.
"""


class SentBands(NamedTuple):
    """The bands that watching nodes were sent. Each is filed under the reading that it followed."""

    low: Record
    high: Record
    until: Record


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
    step: float
    alone: bool
    now: float = math.inf

    def silence(self, evidence: Evidence, stretch: Stretch, rows: Rows, times: Array) -> Silence:
        """What silence says of these locations at the ascending `times`, as (time, row)."""
        tracks = stretch.tracks
        low, high, until = self._bands(evidence, tracks)
        loss = self._losses(evidence, tracks, low, high, until)
        index, read = stretch.latest(rows, times)
        at, since, failed_at = times[:, None], tracks.time[index], self.failed_at[rows]
        holds = read & (since < at) & (at < until[index]) & (at <= self.now)
        holds &= ~((since < failed_at) & (failed_at <= at))
        return Silence(*np.where(holds, [low[index], high[index], loss[index]], np.nan))

    def _bands(self, evidence: Evidence, tracks: Tracks) -> Array:
        """The low end, high end and due time of the band after each reading; NaN if it has none."""
        bands = np.full((3, len(tracks)), np.nan)
        if self.rules is not None:
            deadband, heartbeat = (each[tracks.row] for each in self.rules)
            bands[:] = tracks.value - deadband, tracks.value + deadband, tracks.time + heartbeat
        if len(self.sent.until):
            readings = Readings.of(evidence.ids[tracks.row], tracks.time, tracks.value)
            sent = np.array([each.values_at(readings) for each in self.sent])
            if evidence.kind == "angle":
                sent[1] = sent[0] + (sent[1] - sent[0]) % TURN
            np.copyto(bands, sent, where=sent == sent)
        return bands

    def _losses(
        self, evidence: Evidence, tracks: Tracks, low: Array, high: Array, until: Array
    ) -> Array:
        """For each reading's band, the share of the node's recent promises that were broken.

        The report that ends a silence shows whether the promise was kept. It was, if the report is
        early and outside the band. It was not, if the report is late, or is early for no reason.
        """
        span, middle = until - tracks.time, low / 2 + high / 2
        waited = np.roll(tracks.changes(tracks.time), -1)
        value = np.roll(tracks.value, -1)
        if evidence.kind == "angle":
            value = turn_to(middle, value)
        distance, half = np.abs(value / 2 - middle / 2), high / 4 - low / 4
        slack = np.minimum((1 - EARLY) * span, self.step / 2 or np.inf)
        early, late = waited < span - slack, waited > span / EARLY + slack
        left = (distance >= half * 0.999) & (waited <= span / EARLY + slack)
        unexplained = early & (distance < WELL_INSIDE * half) & (value != tracks.value) & self.alone
        # A node that ignores its band is found outside it when its report is due. A node that keeps
        # its band is too, but only if it happens to leave in the last step or two.
        happens = np.clip(2 * self.step / span, 0.1, 1)
        broken = np.where(left, ~early - happens, late | unexplained)
        tested = np.where(left, 1 - happens, late | unexplained)

        usual = max(broken.sum() / (tested.sum() + PRIOR_PROMISES), 0)
        stop = np.arange(1, len(tracks) + 1)
        start = np.maximum(stop - 1 - MEMORY, tracks.edges[tracks.row])
        sums = np.pad([broken, tested], [(0, 0), (1, 0)]).cumsum(axis=1)
        broken, tested = sums[:, stop] - sums[:, start]
        return np.clip((broken + PRIOR_PROMISES * usual) / (tested + PRIOR_PROMISES), LEAST_LOSS, 1)
