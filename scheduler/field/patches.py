"""Cuts a network into patches of neighbours, so that cost is linear in the number of locations."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from scheduler.columns import Array, Mask, Rows
from scheduler.evar import LARGEST
from scheduler.field import tuning
from scheduler.field.baseline import Baseline
from scheduler.field.geometry import is_placed
from scheduler.field.kernel import COMMON, JITTER, NEAR, SMOOTH, Floats, covariance
from scheduler.field.parameters import Parameters
from scheduler.screening import Evidence, find

CACHED_PATCHES = 512
"""Only this many patches keep their matrices between questions, which bounds the memory."""


class Patches:
    """A network's patches, each of which is a core of locations and a halo of their neighbours.

    Every location is in the core of exactly one patch, which gives its estimates. The halo's
    readings only help to estimate the core. The locations marked `virtual` are in no patch.

    Attributes
    ----------
    parameters
        The learned parameters, rearranged to have a row for each of `ids`.
    typical_kernel
        The kernel of a typical location.
    rows
        The rows of the locations that are in a patch.
    member_rows
        (patch, member): the rows of each patch's locations, those of its core first.
    number, member
        For each location, the patch in whose core it is, and its index among that patch's members.
        Both are 0 for a virtual one.
    home
        For each location, `number` and `member` combined as an index into the flat `member_rows`.
    variance, noise, common_share
        For each location: the variance of its residual, the variance of its noise, and the share
        of the residual's variance that is common to all locations.
    process_variances
        (process, location): the three parts of `variance`.
    longest_lead
        The most seconds by which the smooth process reaches one location before another.
    autocorrelation
        A residual's correlation from one of its location's readings to the next.
    new
        Marks the locations that had no reading when the parameters were learned.
    """

    def __init__(
        self, parameters: Parameters, ids: NDArray[np.uint32], positions: Array, virtual: Mask
    ) -> None:
        self.parameters = _arranged(parameters, ids, positions)
        self.baseline, kernel = Baseline(self.parameters), self.parameters.kernel
        squares = kernel.amplitudes.astype(float) ** 2
        self.variance: Array = squares.sum(axis=(1, 2))
        self.process_variances: Array = squares.sum(axis=1).T
        self.noise: Array = kernel.noise_level + JITTER * self.variance
        self.common_share: Array = (kernel.amplitudes[:, COMMON] ** 2).sum(axis=1) / self.variance
        self._rates = 1 / kernel.time_scales
        self._delays = np.outer((np.arange(3) == SMOOTH) * self._rates, kernel.delays)
        self.longest_lead = float(np.ptp(parameters.kernel.delays))

        self.typical_kernel = parameters.kernel[np.array([-1])]
        self.autocorrelation = max(
            self.typical_kernel.autocorrelation(parameters.interval), tuning.LEAST_AUTOCORRELATION
        )
        self.sd: Array = np.sqrt(self.variance)
        self.new: Mask = np.isnan(self.parameters.centre)

        self.rows: Rows = np.flatnonzero(~virtual)
        cores = member_rows = [self.rows]
        if len(self.rows) > tuning.LARGEST_SINGLE_PATCH:
            # Each process measures distance in the embedding with its own length scales. Average
            # those, giving most weight to the process that changes most between two readings.
            weights = parameters.kernel.amplitudes[-1, NEAR] ** 2
            weights = weights / (1 + kernel.time_scales / parameters.interval)
            points = kernel.embedding * np.sqrt(weights @ kernel.length_scales**-2)
            cores = _split(cores[0], points, -(-len(self.rows) // tuning.CORE_SIZE))
            size = max(map(len, cores)) + tuning.HALO_SIZE
            middles = [points[core].mean(axis=0) for core in cores]
            nearest = self.rows[KDTree(points[self.rows]).query(middles, size)[1]]
            member_rows = [
                np.concatenate([core, near[~np.isin(near, core)]])[:size]
                for core, near in zip(cores, nearest, strict=True)
            ]
        self.member_rows: Rows = np.array(member_rows)
        self.core_sizes: Rows = np.array([len(core) for core in cores])
        self.number, self.member = np.zeros((2, len(ids)), np.intp)
        for number, core in enumerate(cores):
            self.number[core], self.member[core] = number, np.arange(len(core))
        self.home: Rows = self.number * self.member_rows.shape[1] + self.member
        self._between: dict[int, Floats] = {}
        self._at_once: dict[int, Floats] = {}

    def scaled(self, rows: Rows, seconds: Array) -> Floats:
        """The times as the kernel takes them: minus each location's delay, over the time scale.

        The result has a new first axis for the three processes. Only the smooth one has delays.
        """
        scaled = np.multiply.outer(self._rates, seconds) - self._delays.take(rows, axis=1)
        return scaled.astype(np.float32)

    def at_once(self, number: int, between: Floats) -> Floats:
        """The covariance of a patch's members at one instant. Pass `self.between(number)` to it."""
        found = self._at_once.get(number)
        if found is None:
            times = self.scaled(self.member_rows[number], np.zeros(1))
            found = covariance(between, times, times)
            if number < CACHED_PATCHES:
                self._at_once[number] = found
        return found

    def between(self, number: int) -> Floats:
        """(process, member, member): the covariance of a patch's members at zero time lag."""
        between = self._between.get(number)
        if between is None:
            between = self.parameters.kernel.between(self.member_rows[number])
            if number < CACHED_PATCHES:
                self._between[number] = between
        return between


_latest: WeakKeyDictionary[Parameters, tuple[bytes, Patches]] = WeakKeyDictionary()


def patches_of(parameters: Parameters, evidence: Evidence, positions: Array) -> Patches:
    """The patches, which are worked out again only when the locations change."""
    ids, virtual = evidence.ids, evidence.virtual
    key = ids.tobytes() + positions.tobytes() + virtual.tobytes()
    latest = _latest.get(parameters)
    if not latest or latest[0] != key:
        latest = _latest[parameters] = key, Patches(parameters, ids, positions, virtual)
    return latest[1]


def _arranged(parameters: Parameters, ids: NDArray[np.uint32], positions: Array) -> Parameters:
    """The parameters with a row for each of `ids`.

    A new location borrows the parameters of the nearest known location. If it has no position, it
    gets the last row, which holds the network's defaults. Either way its `centre` is NaN.
    """
    rows, known = find(parameters.ids, ids)
    rows[~known] = -1
    placed = is_placed(positions)
    if (old := known & placed).any() and (new := placed & ~known).any():
        positions = positions.clip(-LARGEST, LARGEST)
        rows[new] = rows[old][KDTree(positions[old]).query(positions[new])[1]]
    return replace(parameters[rows], centre=np.where(known, parameters.centre[rows], np.nan))


def _split(rows: Rows, points: Array, parts: int) -> list[Rows]:
    """Splits the rows into equal parts, by halving along the widest axis as a k-d tree does."""
    if parts <= 1:
        return [rows] * parts
    rows = rows[points[rows, points[rows].var(axis=0).argmax()].argsort(kind="stable")]
    cut = len(rows) * (parts // 2) // parts
    return _split(rows[:cut], points, parts // 2) + _split(rows[cut:], points, parts - parts // 2)
