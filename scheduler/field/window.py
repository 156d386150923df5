"""One patch's Gaussian process, conditioned on a window of its readings."""

import math
from functools import cache

import numpy as np
from scipy.linalg import blas, lapack

from scheduler.columns import Array, Rows
from scheduler.field.kernel import COMMON, JITTER, LOCAL, Floats, diagonal, in_time
from scheduler.field.patches import Patch
from scheduler.field.scaling import typical

FURTHEST = 5.0
"""A location's centre follows it once it is this many standard deviations away."""
SHIFT = 12.0
"""A change of one location's level counts as a shift from this many standard errors."""
JUMP = 30.0
"""A location that moves this many times further than the others has jumped alone."""
COMMON_MEMORY, OWN_MEMORY = 0.6, 2.0
"""How soon an error stops counting as volatility, in mean distances of the window's readings."""
OWN_PRIOR = 1.0
"""A location's own volatility starts from this many ordinary errors."""
ERRATIC, DECOUPLING = 2.0, 4.0
"""Beyond this volatility of its own, a location's local variance grows, this steeply."""
TRUST = 6.0
"""Forecasts lean on the last value when that does better. They start with this much credit."""
_AROUND = np.array([1.0, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1])


class Window:
    """The posterior. `places` says whose each reading is, among the patch's members.

    The readings are in time order, and `distance` is each one's from the time of interest.
    """

    def __init__(
        self, patch: Patch, places: Rows, times: Array, values: Array, distance: Array, newest: bool
    ) -> None:
        self.patch, self.parameters, self._places = patch, patch.parameters, places
        self.floor = self.parameters.floor
        if self.floor > -np.inf and values.min() < self.floor:
            self.floor = -np.inf
        self._seconds, self._distance = times, distance
        self._origin = times.item(distance.argmin())
        self._times = patch.in_spans(places, times - self._origin)
        self._between, self._variance = patch.between, patch.variance

        cycles, scale = self.parameters.cycles.at(places, times)
        unit = self.parameters.unit[places]
        levels, unit = self.parameters.warp(values) - unit * cycles, unit * scale
        self._centre = self.parameters.centre
        scores = (levels - self._centre[places]) / unit
        if not (scores * scores < FURTHEST**2 * patch.variance[places]).all():
            self._follow(levels)
            scores = (levels - self._centre[places]) / unit
        correlation = in_time(self._times[:, :, None] - self._times[:, None, :])
        misses = self._solve(correlation, scores)
        jumps: Array | float = 1.0
        if misses.max() > JUMP:
            scores, jumps = self._set_jumps_apart(levels, unit)
            misses = self._solve(correlation, scores)

        if misses.max() > SHIFT:
            scores = self._remove_shift(scores)
            misses = np.abs(self._innovations)

        age = distance * (len(distance) / distance.sum())
        weights = np.exp(age / -OWN_MEMORY)
        own = self._own_volatility(misses, weights)
        if own.max() > ERRATIC:
            local = self.parameters.kernel.sizes[:, LOCAL].T ** 2
            self._add_local(DECOUPLING * np.maximum((own / ERRATIC) ** 2 - 1, 0) * local)
            misses = self._solve(correlation, scores)
            own = self._own_volatility(misses, weights)
        weights = np.exp(age / -COMMON_MEMORY)
        common = (math.sqrt(math.pi / 2) * (weights @ misses) + 1) / (weights.sum() + 1)
        self._volatility = own * (common * jumps)
        self._lean = self._share_astray(scores, weights, common) if newest else 0.0
        self._last = np.zeros(len(own))
        self._last[places] = scores

    def predict(self, places: Rows, times: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of the warped readings, as times by places."""
        times = times[:, None]
        scaled = self.patch.in_spans(places[None], times - self._origin)
        whitened = self._whitened(places, scaled).reshape(len(times), len(places), -1)
        variance = self._unexplained(places, np.vecdot(whitened, whitened))
        variance += self._drift(places, times) + self.parameters.cycles.doubt[places]
        mean = whitened @ self._innovations
        if self._lean:
            mean += self._lean * (self._last[places] - mean)
        return self._warped(places, times, mean, variance)

    def joint(self, places: Rows, times: Array) -> tuple[Array, Array, Array]:
        """The means, standard deviations and correlations of warped readings, one a place."""
        scaled = self.patch.in_spans(places, times - self._origin)
        whitened = self._whitened(places, scaled[:, None])
        terms = in_time(scaled[:, :, None] - scaled[:, None, :])
        terms *= self._between.take(places, axis=1).take(places, axis=2)
        explained = whitened @ whitened.T
        variance = self._unexplained(places, explained.diagonal())
        correlation = (terms[0] + terms[1] + terms[2] - explained) / np.sqrt(
            variance * variance[:, None]
        )
        correlation.flat[:: len(places) + 1] = 1
        return *self._warped(places, times, whitened @ self._innovations, variance), correlation

    def _solve(self, correlation: Floats, scores: Array) -> Array:
        """Conditions on the scores. Returns the size of each one's error, given those before it."""
        self._noise = self.parameters.kernel.noise + JITTER * self._variance
        self._columns = self._between.take(self._places, axis=2)
        terms = self._columns.take(self._places, axis=1)
        terms *= correlation
        covariance = (terms[0] + terms[1] + terms[2]).astype(float)
        covariance.flat[:: len(scores) + 1] += self._noise[self._places]
        self._factor = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True, clean=False)[0]
        self._innovations: Array = blas.dtrsv(self._factor, scores, lower=True)
        misses: Array = np.abs(self._innovations)
        return misses

    def _follow(self, levels: Array) -> None:
        """Moves the centres of locations that are new, or have left their usual range."""
        counts = np.bincount(self._places, minlength=len(self._centre))
        mean = np.bincount(self._places, levels, len(counts)) / np.where(counts, counts, np.nan)
        unit, sd = self.parameters.unit, np.sqrt(self._variance)
        offset = (self._centre - mean) / unit
        known = offset[offset == offset]
        # What all have moved is taken off all, so that the read still speak for the unread.
        shared = np.sort(known)[len(known) // 2] if len(known) else 0.0
        shared *= 1 - _kept(abs(shared) / typical(sd))
        kept = _kept(np.fmin(np.abs(offset), np.abs(offset - shared)) / sd)
        followed = mean + unit * np.nan_to_num(kept * (offset - shared))
        self._centre = np.where(counts, followed, self._centre - unit * shared)

    def _set_jumps_apart(self, levels: Array, unit: Array) -> tuple[Array, Array]:
        """Starts each location that jumped from its nearest reading. Gives scores and jumps."""
        level, moved = levels[self._nearest()], np.zeros(len(self._centre))
        apart = (
            np.abs(levels - level[self._places]),
            np.abs(levels - self._centre[self._places]) / JUMP,
        )
        np.maximum.at(moved, self._places, np.maximum(*apart) / unit)
        limit = JUMP * max(typical(moved), 1)
        jumped = moved > limit
        self._centre = np.where(jumped, level, self._centre)
        self._add_local(jumped * min(limit, JUMP**2) ** 2 * diagonal(self._between))
        scores = (levels - self._centre[self._places]) / unit
        scores = np.where(jumped[self._places], scores.clip(-limit, limit), scores)
        return scores, np.maximum(moved / limit, 1)

    def _remove_shift(self, scores: Array) -> Array:
        """Takes out the likeliest lasting shift of one location, as after a recalibration."""
        places, order = self._places, np.arange(len(scores))
        shifts = (places == places[:, None]) & (order >= order[:, None])
        whitened = blas.dtrsm(1.0, self._factor, shifts.T.astype(float), lower=True).T
        precision, evidence = np.vecdot(whitened, whitened), whitened @ self._innovations
        clearness = np.abs(evidence) / np.sqrt(precision) * (shifts.sum(axis=1) > 1)
        first = clearness.argmax()
        if clearness[first] < SHIFT * max(1.5 * typical(np.abs(self._innovations)), 1):
            return scores
        size, place = evidence[first] / precision[first], places[first]
        self._innovations = self._innovations - size * whitened[first]
        kept = shifts[first, self._nearest()[place]]
        self._centre = self._centre.copy()
        self._centre[place] += size * kept * self.parameters.unit[place]
        shifted: Array = scores - size * shifts[first]
        return shifted

    def _add_local(self, variances: Floats) -> None:
        self._between = self._between.copy()
        diagonal(self._between)[:] += variances
        self._variance = diagonal(self._between).sum(axis=0, dtype=float)

    def _own_volatility(self, misses: Array, weights: Array) -> Array:
        """The size of each location's errors, over that of the errors just before and after."""
        misses = misses + 0.1
        around = np.convolve(np.log(misses), _AROUND)[5:-5] / _count_around(len(misses))
        relative = np.minimum(misses / np.exp(around), JUMP)
        size = len(self._centre)
        total = np.bincount(self._places, weights * relative, size) / 1.25  # about 1, if normal
        return (total + OWN_PRIOR) / (np.bincount(self._places, weights, size) + OWN_PRIOR)

    def _share_astray(self, scores: Array, weights: Array, volatility: float) -> float:
        """How much of the changes that the model foresaw lately did not come, by regression."""
        order = self._places.argsort(kind="stable")
        pairs = self._places[order[1:]] == self._places[order[:-1]]
        later, earlier = order[1:][pairs], order[:-1][pairs]
        missed = self._innovations[later]
        foreseen = (scores[later] - scores[earlier]) / self._factor.diagonal()[later] - missed
        weighted = foreseen * weights[later] / (1 + (missed / (2 * volatility)) ** 2)
        share = -(weighted @ missed) / (weighted @ foreseen + TRUST * volatility**2)
        return min(max(float(share), 0), 1)

    def _nearest(self) -> Rows:
        """The index of each member's nearest reading."""
        nearest, order = np.zeros(len(self._centre), np.intp), (-self._distance).argsort()
        nearest[self._places[order]] = order
        return nearest

    def _whitened(self, places: Rows, scaled: Floats) -> Array:
        """The covariance of the scores at these times by places with the innovations."""
        terms = in_time(scaled[..., None] - self._times[:, None, None])
        terms *= self._columns.take(places, axis=1)[:, None]
        cross = (terms[0] + terms[1] + terms[2]).reshape(-1, len(self._places)).astype(float)
        whitened: Array = blas.dtrsm(1.0, self._factor, cross.T, lower=True, overwrite_b=True).T
        return whitened

    def _unexplained(self, places: Rows, explained: Array) -> Array:
        variance: Array = np.maximum(self._variance[places] - explained, 0) + self._noise[places]
        return variance

    def _drift(self, places: Rows, times: Array) -> Array | float:
        """The variance to add far from any reading. The record may have been a random walk's."""
        read, horizon = self._seconds, self.parameters.horizon
        if max(times.item(-1), read.item(-1)) - min(times.item(0), read.item(0)) <= horizon:
            return 0.0
        own = np.abs(times - read[self._nearest()[places]]) / horizon
        anyone = np.maximum(times - read[-1], read[0] - times) / horizon
        common = (self.parameters.kernel.sizes[places, COMMON] ** 2).sum(axis=1)
        share = common / self._variance[places]
        unread = share * np.maximum(anyone, 1) + (1 - share) * np.maximum(own, 1) - 1
        drift: Array = self.parameters.drift * unread.clip(0)
        return drift

    def _warped(
        self, places: Rows, times: Array, mean: Array, variance: Array
    ) -> tuple[Array, Array]:
        cycles, scale = self.parameters.cycles.at(places, times)
        unit = self.parameters.unit[places]
        spread = np.sqrt(variance) * (unit * scale * self._volatility[places])
        return self._centre[places] + unit * (cycles + scale * mean), spread


@cache
def _count_around(size: int) -> Array:
    return np.convolve(np.ones(size), _AROUND)[5:-5].clip(1)


def _kept(deviations: Array | float) -> Array:
    """The share of a centre's offset that stays: all of it, up to `FURTHEST`."""
    return (FURTHEST / np.maximum(deviations, FURTHEST)) ** 2
