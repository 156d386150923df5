"""Choose and rank the stations to keep, from their covariance over the training steps."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
from scipy.linalg.blas import dger

from replay.tables.table import Array

RANKED_IN_TURN = 200
"""In each tier, this many stations are ranked one by one. The rest are sorted, to save time."""


class StationCovariance:
    """The stations' covariance, given the readings of those kept. Each is scaled to variance 1."""

    def __init__(self, covariance: Array, noise: Array, sd: Array) -> None:
        self.covariance, self.noise, self.weights = covariance, noise, (sd / sd.max()) ** 2
        self.kept: list[int] = []

    def given(self, stations: Sequence[int]) -> "StationCovariance":
        """A copy that also keeps these stations."""
        posterior = deepcopy(self)
        for station in stations:
            posterior.add(station)
        return posterior

    def gains(self) -> Array:
        """The squared error, in the data's unit, that each station's readings would remove."""
        removed = np.einsum("ij,ij,j->i", self.covariance, self.covariance, self.weights)
        return np.asarray(removed / (self.covariance.diagonal() + self.noise))

    def best(self, among: Sequence[int]) -> int:
        free = np.setdiff1d(among, self.kept)
        return int(free[np.argmax(self.gains()[free])])

    def add(self, station: int) -> None:
        self._condition(station, self.noise[station])
        self.kept.append(station)

    def remove(self, station: int) -> None:
        # Conditioning on the negated noise undoes a reading.
        self._condition(station, -self.noise[station])
        self.kept.remove(station)

    def _condition(self, station: int, noise: float) -> None:
        column = self.covariance[station].copy()
        factor = -1 / (column[station] + noise)
        # An update in place; numpy's outer product takes four times as long.
        self.covariance = dger(factor, column, column, a=self.covariance.T, overwrite_a=True).T


def choose(
    prior: StationCovariance, keep: int, fixed: Sequence[int], among: Sequence[int]
) -> list[int]:
    """Choose `keep` stations: the `fixed` ones, and those of `among` that leave the least error."""
    start = prior.given(fixed)
    posterior = start.given([])
    while len(posterior.kept) < keep:
        posterior.add(posterior.best(among))
    # Early picks did not know of the later ones, so each is removed and picked again, twice.
    for _ in range(2 * (keep - len(fixed))):
        posterior.remove(posterior.kept[len(fixed)])
        posterior.add(posterior.best(among))
    return posterior.kept


def rank(prior: StationCovariance, tiers: Sequence[Sequence[int]]) -> list[int]:
    """The stations tier by tier, and within each tier the most needed first."""
    posterior, ranking = prior.given([]), list[int]()
    for tier in tiers:
        left = np.setdiff1d(tier, ranking).astype(int)
        for _ in left[:RANKED_IN_TURN]:
            posterior.add(posterior.best(left.tolist()))
        by_gain = left[np.argsort(-posterior.gains()[left])].tolist()
        ranking = list(dict.fromkeys([*ranking, *posterior.kept, *by_gain]))
    return ranking
