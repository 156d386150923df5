"""Neighbourhoods of bounded size, which keep the cost linear in the number of locations."""

import numpy as np
from scipy.spatial import KDTree

from scheduler.columns import Array, Rows
from scheduler.field.kernel import NEAR, Kernel

CORE = 64
HALO = 32


class Patches:
    """Every location is in the core of one patch, and may be in the halo of others."""

    def __init__(self, kernel: Kernel) -> None:
        weights = (
            np.median(kernel.sizes[:, NEAR] ** 2, axis=0) / (1 + kernel.spans)
            if len(kernel.sizes)
            else np.ones(3)
        )
        places = kernel.places * (weights @ kernel.closeness**2 / weights.sum()) ** 0.5
        self.cores = _split(np.arange(len(places)), places, -(-len(places) // CORE))
        self.members = self.cores
        if len(self.cores) > 1:
            middles = [places[core].mean(axis=0) for core in self.cores]
            nearest = KDTree(places).query(middles, min(CORE + HALO, len(places)))[1]
            self.members = [
                np.r_[core, near[~np.isin(near, core)][:HALO]]
                for core, near in zip(self.cores, nearest, strict=True)
            ]
        self.patch, self.place = np.zeros((2, len(places)), np.intp)
        for patch, core in enumerate(self.cores):
            self.patch[core], self.place[core] = patch, np.arange(len(core))
        self.kernel = kernel
        self._between: dict[int, Array] = {}

    def between(self, patch: int) -> Array:
        if (found := self._between.get(patch)) is None:
            found = self.kernel.between(self.members[patch])
            if patch < 200:
                self._between[patch] = found
        return found


def _split(rows: Rows, places: Array, parts: int) -> list[Rows]:
    """The leaves of a k-d tree."""
    if parts <= 1:
        return [rows]
    rows = rows[places[rows, places[rows].var(axis=0).argmax()].argsort(kind="stable")]
    cut = len(rows) * (parts // 2) // parts
    return _split(rows[:cut], places, parts // 2) + _split(rows[cut:], places, parts - parts // 2)
