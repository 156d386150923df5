"""Score sets of kept stations on the steps after training, and search for a set that is enough."""

import math
from collections.abc import Sequence

import numpy as np

from replay.retire import ranking
from replay.retire.angles_and_totals import spread
from replay.retire.reconstruction import Reconstruction
from replay.tables.table import Array, Table

SPARE_BELOW = math.sqrt(0.5)
"""A station can be spared if its error is under this share of its standard deviation.

The other stations then recover half of its variance. A station that cannot be spared is "lost".
"""
MOST_PRUNED = 100
"""The search tries dropping each kept station again, unless it has kept more than this many."""
REPAIRS = 3
"""How often `Trial.choose` may retry, each time also keeping the stations it estimated badly."""


class Trial:
    """Scores `model` on the table's steps from `start` on. Stations are column numbers."""

    def __init__(self, model: Reconstruction, table: Table, start: int) -> None:
        self._model, self._table, self._start = model, table, start
        self._everyone = range(len(table.locations))
        self._squares: dict[frozenset[int], Array] = {}
        self.prior = model.prior()
        self.readings = np.count_nonzero(~np.isnan(table.values[start:]), axis=0)
        self.sd = spread(table.values[start:], table.kind)

    def rmse(self, kept: Sequence[int], stations: Sequence[int]) -> float:
        """The error at `stations` when only `kept` are read, or NaN if they have no readings."""
        scored = self.readings[stations].sum()
        return math.sqrt(self._sums(kept)[stations].sum() / scored) if scored else math.nan

    def shares(self, kept: Sequence[int]) -> Array:
        """Each station's error as a share of the largest error at which it can be spared."""
        # A constant station has an sd of 0, so the limit has a floor that allows for rounding.
        limits = SPARE_BELOW * np.maximum(self.sd, 1e-6 * (np.nanmax(self.sd) or 1))
        return np.asarray(np.sqrt(self._sums(kept) / np.maximum(self.readings, 1)) / limits)

    def lost(self, kept: Sequence[int]) -> list[int]:
        """The stations that `kept` estimates too poorly for them to be spared, the worst first."""
        shares = self.shares(kept)
        return [station for station in np.argsort(-shares).tolist() if shares[station] > 1]

    def needed(self, always: list[int]) -> list[int]:
        """Find a small set of stations, including `always`, that lets all others be spared."""
        kept = list(always) or [self.prior.best(self._everyone)]
        while lost := self.lost(kept):
            kept += lost[: max(1, len(kept) // 4)]
        # Later picks may have made an earlier one unnecessary.
        for station in kept[len(always) :][::-1] if len(kept) <= MOST_PRUNED else ():
            fewer = [each for each in kept if each != station]
            if fewer and not self.lost(fewer):
                kept = fewer
        return kept

    def choose(self, keep: int, always: list[int], needed: list[int]) -> list[int]:
        """Choose `keep` stations, including `always`.

        The first choice is the set with the least error in training. Another set, based on `needed`
        (the result of `Trial.needed`), replaces it if that leaves fewer stations poorly estimated.
        """
        best = ranking.choose(self.prior, keep, always, self._everyone)
        if keep < len(needed):
            # With so few kept, some stations will be poorly estimated in any case. So the other set
            # is taken only if its total error is also no larger.
            other = ranking.choose(self.prior, keep, always, needed)
            closer = self._sums(other).sum() <= self._sums(best).sum()
            return other if closer and len(self.lost(other)) < len(self.lost(best)) else best
        for _ in range(REPAIRS):
            if not self.lost(best) or len(needed) > keep:
                break
            other = ranking.choose(self.prior, keep, needed, self._everyone)
            best = min(best, other, key=lambda kept: len(self.lost(kept)))
            # Keeping more stations can make the regression worse at one that was safe before.
            needed = [*needed, *self.lost(other)]
        return best

    def _sums(self, kept: Sequence[int]) -> Array:
        """Each station's sum of squared errors."""
        if (key := frozenset(kept)) not in self._squares:
            errors = self._table.errors(self._model.estimate(sorted(key)))[self._start :]
            self._squares[key] = np.nansum(np.square(errors, out=errors), axis=0)
        return self._squares[key]
