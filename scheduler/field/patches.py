"""Neighbourhoods of bounded size, which keep the cost linear in the number of locations."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from scheduler.columns import Array, Rows
from scheduler.evar import LARGEST
from scheduler.field.evidence import find
from scheduler.field.kernel import NEAR, SMOOTH, Floats, diagonal
from scheduler.field.parameters import Parameters

CORE = 64
"""The most locations that one patch answers for."""
HALO = 24
"""Further ones, around those, whose readings it uses too."""
KEPT = 200
"""Only this many patches keep their matrices between questions, which bounds the memory."""


class Patch:
    """Some locations, those of its core first, and their parameters."""

    def __init__(self, parameters: Parameters, members: Rows, core: int) -> None:
        self.members, self.core = members, core
        self.parameters = parameters[members]
        self.between = self.parameters.kernel.between_locations()
        self.variance = diagonal(self.between).sum(axis=0, dtype=float)
        kernel = self.parameters.kernel
        self._rates = 1 / (kernel.spans * parameters.cycle)
        self._delays = np.outer((np.arange(3) == SMOOTH) / kernel.spans, kernel.delays)

    def in_spans(self, places: Rows, seconds: Array) -> Floats:
        """Times as each process counts them at these members, on a new first axis."""
        scaled = np.multiply.outer(self._rates, seconds) - self._delays.take(places, axis=1)
        return scaled.astype(np.float32)


class Patches:
    """Puts each of a network's locations in the core of one patch."""

    def __init__(self, parameters: Parameters, ids: NDArray[np.uint32], positions: Array) -> None:
        self.parameters = _arranged(parameters, ids, positions)
        kernel = self.parameters.kernel
        weights = parameters.kernel.sizes[-1, NEAR] ** 2 / (1 + kernel.spans)
        places = kernel.places * np.sqrt(weights @ kernel.closeness**2)
        self.cores = self.members = _split(np.arange(len(ids)), places, -(-len(ids) // CORE))
        if len(self.cores) > 1:
            middles = [places[core].mean(axis=0) for core in self.cores]
            nearest = KDTree(places).query(middles, min(CORE + HALO, len(ids)))[1]
            self.members = [
                np.r_[core, near[~np.isin(near, core)][:HALO]]
                for core, near in zip(self.cores, nearest, strict=True)
            ]
        self.number, self.place = np.zeros((2, len(ids)), np.intp)
        """Of each location's patch, and its place among the members."""
        for number, core in enumerate(self.cores):
            self.number[core], self.place[core] = number, np.arange(len(core))
        self._kept: dict[int, Patch] = {}

    def __getitem__(self, number: int) -> Patch:
        patch = self._kept.get(number)
        patch = patch or Patch(self.parameters, self.members[number], len(self.cores[number]))
        if number < KEPT:
            self._kept[number] = patch
        return patch


_latest: WeakKeyDictionary[Parameters, tuple[bytes, Patches]] = WeakKeyDictionary()


def patches_of(parameters: Parameters, ids: NDArray[np.uint32], positions: Array) -> Patches:
    """The patches, which are worked out again only when the locations change."""
    key = ids.tobytes() + positions.tobytes()
    latest = _latest.get(parameters)
    if not latest or latest[0] != key:
        latest = _latest[parameters] = key, Patches(parameters, ids, positions)
    return latest[1]


def _arranged(parameters: Parameters, ids: NDArray[np.uint32], positions: Array) -> Parameters:
    """With a row for each of `ids`. A new location is like the nearest, or else an ordinary one."""
    rows, known = find(parameters.ids, ids)
    rows[~known] = -1
    placed = np.isfinite(positions).all(axis=1)
    if (old := known & placed).any() and (new := placed & ~known).any():
        positions = positions.clip(-LARGEST, LARGEST)
        rows[new] = rows[old][KDTree(positions[old]).query(positions[new])[1]]
    return replace(parameters[rows], centre=np.where(known, parameters.centre[rows], np.nan))


def _split(rows: Rows, places: Array, parts: int) -> list[Rows]:
    """The leaves of a k-d tree, equal in size."""
    if parts <= 1:
        return [rows] * parts
    rows = rows[places[rows, places[rows].var(axis=0).argmax()].argsort(kind="stable")]
    cut = len(rows) * (parts // 2) // parts
    return _split(rows[:cut], places, parts // 2) + _split(rows[cut:], places, parts - parts // 2)
