"""Convert angles and meter totals into values that suit a linear regression, and back again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from replay.retire.ranking import StationCovariance
from replay.retire.reconstruction import Reconstruction
from replay.tables.table import Array, Table, difference, mean_direction


class AngleReconstruction(Reconstruction):
    """Treats each station as two series: the cosine and the sine of its angle."""

    def __init__(self, times: Array, values: Array, training: slice | np.ndarray) -> None:
        radians, self._size = np.radians(values), values.shape[1]
        super().__init__(times, np.hstack([np.cos(radians), np.sin(radians)]), training)

    def estimate(self, kept: Sequence[int]) -> Array:
        cos, sin = np.hsplit(super().estimate([*kept, *(each + self._size for each in kept)]), 2)
        return np.asarray(np.degrees(np.arctan2(sin, cos)) % 360)

    def prior(self) -> StationCovariance:
        both, size = super().prior(), self._size
        covariance = (both.covariance[:size, :size] + both.covariance[size:, size:]) / 2
        return StationCovariance(covariance, both.noise[:size], np.ones(size))


def spread(values: Array, kind: str) -> Array:
    """Each column's standard deviation. For angles, it is measured about their mean direction."""
    if kind == "angle":
        mean = mean_direction(values, axis=0)
        return np.sqrt(pd.DataFrame(difference(values, mean, kind) ** 2).mean().to_numpy())
    return pd.DataFrame(values).std(ddof=0).to_numpy()


def as_rises(table: Table) -> Table:
    """Convert meter totals to their rise in each step, and leave other kinds unchanged.

    Totals all go up, so any two would seem to be correlated.
    """
    if table.kind != "total":
        return table
    totals = pd.DataFrame(table.values)
    rises, highest = totals.diff(), totals.cummax().ffill().shift()
    # A fall is a reset or a glitch, and so is the jump back up after one. Both are left out.
    returns = (totals.shift() < highest) & (totals >= highest)
    values = rises.mask((rises < 0) | returns).to_numpy()
    return replace(table, values=values, unit=f"{table.unit or 'units'} a step", kind="level")


def add_up(rises: Array, totals: Array) -> Array:
    """Estimate meter totals by adding the estimated `rises` to the last reading in `totals`.

    An estimate is capped at the next reading, unless the meter was reset in between.
    """
    readings, sums = pd.DataFrame(totals), pd.DataFrame(rises.cumsum(axis=0))
    estimates = sums + (readings - sums).ffill().bfill()
    following = readings.bfill()
    return estimates.clip(upper=following.where(following >= readings.ffill())).to_numpy()
