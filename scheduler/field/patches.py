"""Neighbourhoods of bounded size, which keep the cost linear in the number of locations."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from scheduler.columns import Array, Mask, Rows
from scheduler.evar import LARGEST
from scheduler.field import tuning
from scheduler.field.baseline import Baseline
from scheduler.field.kernel import COMMON, JITTER, NEAR, SMOOTH, Floats, covariance
from scheduler.field.parameters import Parameters
from scheduler.screening import find

KEPT = 512
"""Only this many patches keep their matrices between questions, which bounds the memory."""


class Patches:
    """Puts each location in the core of one patch, which a halo of neighbours surrounds.

    Attributes
    ----------
    parameters
        With a row for each location.
    members
        (patch, place): the rows of each patch's locations, those of its core first.
    number, place
        For each location, the patch in whose core it is, and its place among the members.
    home
        The same as one index into the flattened `members`.
    variance, noise, common_share
        For each location: of its score, of its noise, and how much of the first all share.
    memory
        How much of a score lasts from one of its location's readings to the next.
    new
        The locations whose level has not been learned.
    """

    def __init__(self, parameters: Parameters, ids: NDArray[np.uint32], positions: Array) -> None:
        self.parameters = _arranged(parameters, ids, positions)
        self.baseline, kernel = Baseline(self.parameters), self.parameters.kernel
        self.variance: Array = (kernel.amplitudes.astype(float) ** 2).sum(axis=(1, 2))
        self.noise: Array = kernel.noise_level + JITTER * self.variance
        self.common_share: Array = (kernel.amplitudes[:, COMMON] ** 2).sum(axis=1) / self.variance
        self._rates = 1 / kernel.time_scales
        self._delays = np.outer((np.arange(3) == SMOOTH) * self._rates, kernel.delays)

        self.memory = max(parameters.kernel.memory(parameters.interval), tuning.LEAST_MEMORY)
        self.sd: Array = np.sqrt(self.variance)
        self.new: Mask = np.isnan(self.parameters.centre)

        cores = members = [np.arange(len(ids))]
        if len(ids) > tuning.ONE_PATCH:
            # Distances are those of the processes that change most between two readings.
            weights = parameters.kernel.amplitudes[-1, NEAR] ** 2
            weights = weights / (1 + kernel.time_scales / parameters.interval)
            points = kernel.embedding * np.sqrt(weights @ kernel.length_scales**-2)
            cores = _split(cores[0], points, -(-len(ids) // tuning.CORE))
            size = max(map(len, cores)) + tuning.HALO
            nearest = KDTree(points).query([points[core].mean(axis=0) for core in cores], size)[1]
            members = [
                np.concatenate([core, near[~np.isin(near, core)]])[:size]
                for core, near in zip(cores, nearest, strict=True)
            ]
        self.members: Rows = np.array(members)
        self.core_sizes: Rows = np.array([len(core) for core in cores])
        self.number, self.place = np.zeros((2, len(ids)), np.intp)
        for number, core in enumerate(cores):
            self.number[core], self.place[core] = number, np.arange(len(core))
        self.home: Rows = self.number * self.members.shape[1] + self.place
        self._between: dict[int, Floats] = {}
        self._at_once: dict[int, Array] = {}

    def scaled(self, rows: Rows, seconds: Array) -> Floats:
        """Times at these locations as each process counts them, on a new first axis."""
        scaled = np.multiply.outer(self._rates, seconds) - self._delays.take(rows, axis=1)
        return scaled.astype(np.float32)

    def at_once(self, number: int) -> Array:
        """The covariance of a patch's members at one time."""
        found = self._at_once.get(number)
        if found is None:
            times = self.scaled(self.members[number], np.zeros(1))
            found = covariance(self.between(number), times, times)
            if number < KEPT:
                self._at_once[number] = found
        return found

    def between(self, number: int) -> Floats:
        """(process, place, place): the covariance of a patch's members at no lag."""
        between = self._between.get(number)
        if between is None:
            between = self.parameters.kernel.between(self.members[number])
            if number < KEPT:
                self._between[number] = between
        return between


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


def _split(rows: Rows, points: Array, parts: int) -> list[Rows]:
    """The leaves of a k-d tree, equal in size."""
    if parts <= 1:
        return [rows] * parts
    rows = rows[points[rows, points[rows].var(axis=0).argmax()].argsort(kind="stable")]
    cut = len(rows) * (parts // 2) // parts
    return _split(rows[:cut], points, parts // 2) + _split(rows[cut:], points, parts - parts // 2)
