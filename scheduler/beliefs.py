"""evar-raptor's beliefs: each location's last trusted reading, and how fast it goes stale.

Location i is N(mᵢ, s²), so a reading y gains (y − mᵢ)² / 2s² nats (equation 23). Part of that
change can be foreseen: the location's *drift*. The rest feeds a gamma model of its rate
(equation 14). Gains are kept in the reading's squared units, so that a new s never mixes scales.
"""

import math
from collections.abc import Callable

import numpy as np

from scheduler import pooling, screening
from scheduler.columns import Array, Columns, column
from scheduler.evar import LARGEST
from scheduler.tuning import (
    DRIFT_STEP,
    GAIN_CLIP,
    GAP_STEP,
    LEVEL_MEMORY,
    MEMORY,
    ODD_PACE,
    OVERDUE_CYCLES,
    PRIOR_CYCLES,
    SWING_CEILING,
    SWING_MEMORY,
    UNMOVED_RATE,
)

Reading = tuple[int, float, float, int]
"""A row, its value, the seconds since its reading before, and a mark to know the reading by."""


class Beliefs(Columns):
    """Learns from one reading at a time. Network-wide figures are pooled every few cycles."""

    mean: Array = column(math.nan)
    alpha: Array = column()
    beta: Array = column()
    rate: Array = column(UNMOVED_RATE)
    """The gamma model's mean, times s²: half the unforeseen squared change a second."""
    gap: Array = column()
    """The usual time between readings."""

    anomaly: Array = column()
    """How far `mean` lies from the location's own slow average."""
    follow: Array = column()
    """How much of the network's `shift` shows in the location's next change."""
    revert: Array = column()
    """How much of its `anomaly` is undone by its next change."""

    # Set by `pooling`.
    prior_rate: Array = column(UNMOVED_RATE)
    drift_weight: Array = column()
    rate_cap: Array = column(UNMOVED_RATE)

    # Kept by `screening`.
    unsettled: Array = column(1.0)
    """Whether the next reading needs screening, however ordinary it looks."""
    young_readings: Array = column()
    """Readings so far. The count stops once warm-up must be over."""
    warm: Array = column()
    patience: Array = column(1.0)
    """How many cycles the location may go unread before it jumps the queue."""
    swing: Array = column()
    """The largest change of late."""
    swing_ceiling: Array = column(SWING_CEILING)
    doubt: Array = column(math.nan)
    """A wild reading that awaits confirmation."""
    odd_gap: Array = column()
    """The last gap, if it was far from the usual."""
    repeats: Array = column()
    stillness: Array = column()

    without_cells = ("drift_weight",)
    shared = (
        "shift",
        "centre",
        "spread",
        "usual_rate",
        "usual_gap",
        "usual_swing",
        "leeway",
        "outage_jump",
        "read_count",
        "warm_count",
        "repeating_count",
        "informed",
        "evidence",
        "unpooled",
        "pool_after",
    )

    def __init__(self, paces: Callable[[], Array | None]) -> None:
        super().__init__()
        self.paces = paces
        """Each location's cycle, where gateways poll at very different paces."""
        self.shift = 0.0
        """The average anomaly of the latest readings: how far the network as a whole has moved."""
        self.centre = 0.0
        self.spread = 0.0
        self.usual_rate = 0.0
        self.usual_gap = 0.0
        self.usual_swing = 0.0
        self.leeway = 0.0
        """How many swings a change may be before it is doubted."""
        self.outage_jump = 0.0
        """The latest change across an outage, at any location."""
        self.read_count = self.warm_count = self.repeating_count = 0
        self.informed = False
        self.evidence = 0
        """Readings that the pooled figures rest on."""
        self.unpooled = 0
        self.pool_after = 1

    @property
    def unit(self) -> float:
        """s, or 1 while every reading has been the same."""
        return self.spread or 1.0

    def rates(self) -> Array:
        """λᵢ·s² for every location: the gamma model's rate, plus the drift's gain over a cycle."""
        rates = self.uncapped_rates()
        return np.minimum(rates, self.rate_cap, out=rates)

    def uncapped_rates(self) -> Array:
        """`rates`, before the cap that bounds a location's share of the polls."""
        drift = self.follow * self.shift
        drift -= self.revert * self.anomaly
        drift *= drift
        drift *= self.drift_weight
        drift += self.rate
        return drift

    def learn(self, readings: list[Reading], accuracy: float) -> list[int]:
        """Takes in readings in time order. Returns the marks of those that are doubted."""
        doubted: list[int] = []
        done = 0
        while done < len(readings):
            run = readings[done : done + self.pool_after - self.unpooled]
            if len(run) > 3 * self.size + 48:
                with self.cells_as_lists():
                    done += self._learn_run(run, accuracy, doubted)
            else:
                done += self._learn_run(run, accuracy, doubted)
            if self.unpooled >= self.pool_after:
                pooling.pool(self)
        return doubted

    def pool_if_stale(self) -> None:
        """While gateways are asking, the network's figures lag by a few cycles at most."""
        if self.unpooled > OVERDUE_CYCLES * self.size + 16:
            pooling.pool(self)

    def remove(self, row: int) -> None:
        self.read_count -= self.cells.young_readings[row] > 0
        self.warm_count -= self.cells.warm[row] > 0
        self.repeating_count -= self.cells.repeats[row] > 0
        super().remove(row)

    def _learn_run(self, run: list[Reading], accuracy: float, doubted: list[int]) -> int:
        """The hot loop. Returns how many of the readings it took in."""
        cells = self.cells
        means, gaps, swings, unsettled = cells.mean, cells.gap, cells.swing, cells.unsettled
        alphas, betas, rates, prior_rates = cells.alpha, cells.beta, cells.rate, cells.prior_rate
        anomalies, follows, reverts = cells.anomaly, cells.follow, cells.revert
        shift, shift_step, shift_reach, least_clip = self.shift, *pooling.learning_limits(self)
        calm = min(self.leeway * self.usual_swing, LARGEST)
        unmoved = not calm

        for row, value, elapsed, mark in run:
            change = value - means[row]
            size = abs(change)
            gap = gaps[row]
            if (
                not unsettled[row]
                and 0.0 < size < calm
                and gap / ODD_PACE < elapsed < gap * ODD_PACE
            ):
                means[row] = value
                gaps[row] = gap = gap + GAP_STEP * (elapsed - gap)
            else:
                lesson = screening.screen(self, row, value, elapsed, accuracy)
                if cells.doubt[row] == cells.doubt[row]:
                    doubted.append(mark)
                if lesson is None:
                    continue
                change, elapsed = lesson
                size, gap = abs(change), gaps[row]

            swing = swings[row] * SWING_MEMORY
            swings[row] = size if size > swing else swing

            # What the drift did not foresee corrects it, by normalised least mean squares.
            anomaly, follow, revert = anomalies[row], follows[row], reverts[row]
            surprise = change - follow * shift + revert * anomaly
            gain = 0.5 * surprise * surprise
            predicted = rates[row] * elapsed
            step = DRIFT_STEP * surprise / (shift * shift + anomaly * anomaly + predicted + gain)
            follows[row] = follow + step * shift
            reverts[row] = revert - step * anomaly
            anomalies[row] = anomaly = LEVEL_MEMORY * (anomaly + change)
            pull = anomaly - shift
            if not -shift_reach < pull < shift_reach:
                pull = math.copysign(shift_reach, pull)
            shift += shift_step * pull

            # Equation 14, forgetting a tenth, with the network's rate as the prior.
            most = GAIN_CLIP * predicted + least_clip
            alphas[row] = alpha = MEMORY * alphas[row] + (gain if gain < most else most)
            betas[row] = beta = MEMORY * betas[row] + elapsed
            prior = PRIOR_CYCLES * gap
            rates[row] = (alpha + prior * prior_rates[row]) / (beta + prior)

            if unmoved and size:
                # The first change of all gives the network its scale, so pool at once.
                self.evidence, self.unpooled, self.pool_after = 0, 1, 1
                return [reading[3] for reading in run].index(mark) + 1
        self.shift = shift
        self.unpooled += len(run)
        return len(run)
