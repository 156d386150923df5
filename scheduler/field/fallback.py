"""How far to lean on the last value where it has lately beaten the filter."""

from dataclasses import dataclass

import numpy as np

from scheduler.field.arrays import Array, Mask, grown, zeros
from scheduler.field.readings import Readings

OWN_MEMORY, POOLED_MEMORY = 15.0, 40.0  # readings of a location; cycles
POOLED_PRIOR = 8.0  # a location starts with this many readings' worth of the network's share
# Shares are stretched away from the middle, so that noise alone leaves them at 0 or 1.
STRETCH, DEAD_BAND = 1.25, 0.2
STILL_PRIOR = 0.5  # squared units
LARGEST_MISS = 8.0  # units


@dataclass
class Fallback:
    """Regresses the filter's misses on the last value's distance from the filter."""

    last: Array = zeros(0)  # each location's last settled reading
    own: Array = zeros(2, 0)  # running means of miss × distance, and of distance²
    pooled: Array = zeros(2)
    shares: Array = zeros(0)  # of the last value in each estimate
    ahead: Array = zeros(2)  # the same two sums, for forecasts against standing still

    def stillness(self) -> float:
        """The share of a forecast move to leave out. It starts at 1, so moves must be earned."""
        gain, spread = self.ahead.tolist()
        return min(max((gain + STILL_PRIOR) / (spread + STILL_PRIOR) * STRETCH - DEAD_BAND, 0), 1)

    def judge_forecasts(self, misses: Array, moves: Array) -> None:
        """Score forecast moves, made before any of a frame's readings, by their misses."""
        both = np.minimum(np.maximum([misses, -moves], -LARGEST_MISS), LARGEST_MISS)
        self.ahead = (
            self.ahead * np.exp(-len(moves) / (OWN_MEMORY * len(self.last))) + both @ both[1]
        )

    def admit(self, new: Mask, values: Array) -> None:
        """Start these locations with no record."""
        self.last = np.where(new, values, grown(self.last, len(new)))
        self.own = grown(self.own, len(new), axes=(1,)) * ~new
        self.shares = grown(self.shares, len(new)) * ~new

    def update(self, frame: Readings, predicted: Array, units: Array) -> None:
        """Score predictions of a frame's readings, each made without that reading."""
        first = frame[::-1].is_last()[::-1]
        rows = frame.rows[first]
        both = np.array([frame.values[first], self.last[rows]]) - predicted[first]
        limit = LARGEST_MISS * units[rows]
        both = np.minimum(np.maximum(both, -limit), limit) / units[rows]
        products = both * both[1]
        last = frame.is_last()
        self.last[frame.rows[last]] = frame.values[last]
        self.own[:, rows] += (products - self.own[:, rows]) / OWN_MEMORY
        rate = 1 / (POOLED_MEMORY * len(self.last))
        self.pooled += rate * (products.sum(axis=1) - len(rows) * self.pooled)
        gain, spread = self.own * OWN_MEMORY + POOLED_PRIOR * self.pooled[:, None]
        self.shares = np.minimum(np.maximum(gain / (spread + 1e-12) * STRETCH - DEAD_BAND, 0), 1)
