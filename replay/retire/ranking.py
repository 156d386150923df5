"""Choose and rank the stations to keep, from their covariance over the training steps."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
from scipy.linalg.blas import dger

from replay.tables.table import Array

RANKED_IN_TURN = 200
"""In each tier, `rank` picks this many stations greedily. It sorts the rest by gain, for speed."""


class StationCovariance:
    """The stations' covariance, conditioned on the readings of the stations in `kept`.

    Each station is scaled to a variance of 1, and `sd` has the original standard deviations.
    `noise` is the variance of each station's measurement noise.
    """

    def __init__(self, covariance: Array, noise: Array, sd: Array) -> None:
        self.covariance, self.noise, self.weights = covariance, noise, (sd / sd.max()) ** 2
        self.kept: list[int] = []

    def given(self, stations: Sequence[int]) -> "StationCovariance":
        """A copy in which these stations are also kept."""
        posterior = deepcopy(self)
        for station in stations:
            posterior.add(station)
        return posterior

    def gains(self) -> Array:
        """For each station, how much keeping it would cut the total squared error.

        Errors are weighted by each station's original variance, so they compare as in the data.
        """
        removed = np.einsum("ij,ij,j->i", self.covariance, self.covariance, self.weights)
        return np.asarray(removed / (self.covariance.diagonal() + self.noise))

    def best(self, among: Sequence[int]) -> int:
        free = np.setdiff1d(among, self.kept)
        return int(free[np.argmax(self.gains()[free])])

    def add(self, station: int) -> None:
        self._condition(station, self.noise[station])
        self.kept.append(station)

    def remove(self, station: int) -> None:
        # Conditioning again with the noise variance negated undoes the earlier conditioning.
        self._condition(station, -self.noise[station])
        self.kept.remove(station)

    def _condition(self, station: int, noise: float) -> None:
        column = self.covariance[station].copy()
        factor = -1 / (column[station] + noise)
        # BLAS updates the matrix in place. numpy's outer product takes four times as long.
        self.covariance = dger(factor, column, column, a=self.covariance.T, overwrite_a=True).T


def choose(
    prior: StationCovariance, keep: int, fixed: Sequence[int], among: Sequence[int]
) -> list[int]:
    """Choose `keep` stations: all of `fixed`, and then those of `among` that cut the error most."""
    start = prior.given(fixed)
    posterior = start.given([])
    while len(posterior.kept) < keep:
        posterior.add(posterior.best(among))
    # Early picks were made without knowing the later ones. So, in two passes, each pick is removed
    # and replaced by the best station given all the others.
    for _ in range(2 * (keep - len(fixed))):
        posterior.remove(posterior.kept[len(fixed)])
        posterior.add(posterior.best(among))
    return posterior.kept


def rank(prior: StationCovariance, tiers: Sequence[Sequence[int]]) -> list[int]:
    """Rank the stations in `tiers`, which are groups in order of priority.

    Within a tier, the station that cuts the error most comes first. A station that is in several
    tiers is ranked in the first of them.
    """
    posterior, ranking = prior.given([]), list[int]()
    for tier in tiers:
        left = np.setdiff1d(tier, ranking).astype(int)
        for _ in left[:RANKED_IN_TURN]:
            posterior.add(posterior.best(left.tolist()))
        by_gain = left[np.argsort(-posterior.gains()[left])].tolist()
        ranking = list(dict.fromkeys([*ranking, *posterior.kept, *by_gain]))
    return ranking
