"""Learns the kernel by gradient ascent on the likelihood of short windows of past readings."""

from dataclasses import dataclass

import numpy as np

from scheduler.field import kernel as k
from scheduler.field.arrays import Array, Index, Mask, grown, zeros
from scheduler.field.kernel import Kernel
from scheduler.field.readings import Readings
from scheduler.field.scaling import Scaling

WINDOW = 96  # readings
WINDOW_LOCATIONS = 32
NEWEST_SHARE = 0.5  # of the windows, so that the fit follows change
SCATTERED_SHARE = 0.15  # of the windows are four far-apart pieces, to show the slow process
TAILS = 8.0  # a window is Student's t, so that a stormy one does not outweigh the calm ones
FIRST_RATE, LAST_RATE, RATE_STEPS = 0.09, 0.015, 33.0
PLACE_RATE = 0.7
AVERAGING = 0.3

FIRST_SIZES = np.log([0.4, 0.3, 0.2, 0.4, 0.3, 0.2, 0.4, 0.3, 0.3, 0.1])
FIRST_SPANS = np.log([0.4, 1.5, 30.0])  # cycles
# Standard deviations of a location's parameters about the network's.
PRIOR = np.array([0.4] * 9 + [0.8, 0.5] + [0.7] * k.DIMENSIONS)
FIRST_PLACE = 0.15

# Layers of a parameter array.
AVERAGE, CURRENT, MOMENTUM, POWER = range(4)


@dataclass
class Trainer:
    """The parameters and Adam's memory. The filter uses their running average."""

    network: Array = zeros(4, 16)
    locations: Array = zeros(4, 0, len(PRIOR))
    visits: Index = zeros(0, dtype=np.int64)  # windows that each location was in
    steps: int = 0
    cycle: float = 0.0  # the pace when training began

    def kernel(self) -> Kernel:
        """The kernel as learned so far."""
        return Kernel.of(self.network[AVERAGE], self.locations[AVERAGE])

    def begin(self, cycle: float) -> None:
        """Start on the sizes and time spans afresh, keeping who is near whom."""
        self.network[:] = 0
        self.network[:MOMENTUM, : k.NOISE + 1] = FIRST_SIZES
        self.network[:MOMENTUM, k.SPANS] = FIRST_SPANS + np.log(cycle)
        self.steps, self.cycle = 0, cycle

    def admit(self, new: Mask) -> None:
        """Start these locations as ordinary ones, near all others."""
        self.locations = grown(self.locations, len(new), axes=(1,))
        self.visits = grown(self.visits, len(new))
        self.locations[:, new], self.visits[new] = 0, 0
        places = np.random.default_rng(0).normal(0, FIRST_PLACE, (len(new), k.DIMENSIONS))
        self.locations[:MOMENTUM, new, k.PLACE] = places[new]

    def rescale(self, factor: float) -> None:
        """Follow a change of unit that multiplied all scores by `factor`."""
        self.network[:MOMENTUM, : k.NOISE + 1] += np.log(factor)

    def train(self, past: Readings, members: Mask, scaling: Scaling, steps: int) -> None:
        """Take some steps, each on one window of `past`, which is in time order."""
        counts = np.bincount(past.rows, minlength=len(members))
        for _ in range(steps):
            window = past[self._window(past.rows, members)]
            if len(window) < 2:
                continue
            rows, places = np.unique(window.rows, return_inverse=True)
            scores = scaling.scores(window.rows, window.values) - window.daily
            network, locations = self.network[CURRENT], self.locations[CURRENT, rows]
            shared, own = gradient(network, locations, places, window.times, scores)
            # A window carries its share of the prior.
            shared[k.CLOSENESS] -= network[k.CLOSENESS] * len(window) / len(past)
            own -= (np.bincount(places) / counts[rows])[:, None] * locations / PRIOR**2
            self._ascend(rows, shared, own)

    def _window(self, rows: Index, members: Mask) -> Index:
        random = np.random.default_rng(self.steps)
        if members.sum() > WINDOW_LOCATIONS:
            # Half are one location's neighbours, and half are anyone.
            order = random.permutation(np.flatnonzero(members))
            anyone, others = order[: WINDOW_LOCATIONS // 2], order[WINDOW_LOCATIONS // 2 :]
            places = self.locations[CURRENT, :, k.PLACE]
            nearest = ((places[others] - places[anyone[0]]) ** 2).sum(axis=1).argsort()
            members = np.zeros_like(members)
            members[anyone] = members[others[nearest[: len(anyone)]]] = True
        usable = np.flatnonzero(members[rows])
        if len(usable) <= WINDOW:
            return usable
        draw = random.random()
        if draw < SCATTERED_SHARE:
            starts = random.integers(len(usable) - WINDOW // 4, size=(4, 1))
            return usable[np.unique(starts + np.arange(WINDOW // 4))]
        end = len(usable) if draw > 1 - NEWEST_SHARE else random.integers(WINDOW, len(usable) + 1)
        return usable[end - WINDOW : end]

    def _ascend(self, rows: Index, shared: Array, own: Array) -> None:
        self.steps += 1
        self.visits[rows] += 1
        pace = np.log(self.cycle)
        low = np.r_[np.full(10, -7.0), np.full(3, pace - 7), np.full(3, -4.0)]
        high = np.r_[np.full(10, 6.0), np.full(3, pace + 9), np.full(3, 4.0)]
        _adam(self.network, shared, np.array(self.steps), 1.0, low, high)
        locations = self.locations[:, rows]
        rates = np.where(np.arange(len(PRIOR)) < k.PLACE.start, 1.0, PLACE_RATE)
        _adam(locations, own, self.visits[rows, None], rates, -4.0, 4.0)
        self.locations[:, rows] = locations


def _adam(
    layers: Array,
    slope: Array,
    steps: Index,
    rates: Array | float,
    low: Array | float,
    high: Array | float,
) -> None:
    average, current, momentum, power = layers
    momentum += 0.3 * (slope - momentum)
    power += np.maximum(0.02, 1 / steps) * (slope**2 - power)
    rate = rates * (LAST_RATE + (FIRST_RATE - LAST_RATE) / np.sqrt(1 + steps / RATE_STEPS))
    current[:] = np.minimum(np.maximum(current + rate * momentum / (power**0.5 + 0.05), low), high)
    average += AVERAGING * (current - average)


def gradient(
    network: Array, locations: Array, rows: Index, times: Array, scores: Array
) -> tuple[Array, Array]:
    """The slope of the scores' log likelihood in the network's and the locations' parameters."""
    kernel = Kernel.of(network, locations)
    in_time, lags = k.correlations(times[:, None] - times, kernel.spans)
    terms = kernel.covariance().take(rows, axis=1).take(rows, axis=2) * in_time
    covariance = terms.sum(axis=0)
    np.einsum("ii->i", covariance)[...] += kernel.noise[rows] + 1e-10 * covariance.diagonal()
    precision = np.linalg.inv(covariance)
    pull = precision @ scores
    # Twice the slope in the readings' covariance, then in each process's.
    slope = np.outer(pull, pull * (TAILS + len(rows)) / (TAILS + pull @ scores)) - precision
    belongs = np.eye(len(locations))[rows]
    by_process = belongs.T @ (slope * in_time) @ belongs

    common, near = kernel.sizes[:, k.COMMON], by_process * kernel.near
    sizes = np.empty_like(kernel.sizes)
    sizes[:, k.COMMON] = np.einsum("pij,pj->pi", by_process, common) * common
    sizes[:, k.NEAR] = near.sum(axis=2)
    sizes[:, k.LOCAL] = np.einsum("pii->pi", by_process) * kernel.sizes[:, k.LOCAL] ** 2
    own = np.empty_like(locations)
    own[:, k.SIZES] = sizes.reshape(9, -1).T
    own[:, k.NOISE] = slope.diagonal() @ belongs * kernel.noise
    own[:, k.LIVELINESS] = own[:, : k.NOISE + 1].sum(axis=1)
    attraction = np.einsum("p,pij->ij", np.exp(network[k.CLOSENESS]), near)
    places = locations[:, k.PLACE]
    own[:, k.PLACE] = 2 * (attraction @ places - attraction.sum(axis=1)[:, None] * places)

    shared = np.empty_like(network)
    shared[: k.NOISE + 1] = own[:, : k.NOISE + 1].sum(axis=0)
    lags[k.SMOOTH] *= lags[k.SMOOTH] / (1 + lags[k.SMOOTH])
    shared[k.SPANS] = (terms * lags).reshape(3, -1) @ slope.ravel() / 2
    shared[k.CLOSENESS] = -(near * kernel.distance).sum(axis=(1, 2)) / 2
    return shared, own
