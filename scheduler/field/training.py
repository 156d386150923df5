"""Learns the kernel by gradient ascent on the likelihood of short windows of past readings."""

from dataclasses import dataclass

import numpy as np

from scheduler.field import kernel as k
from scheduler.field.arrays import Array, Index, Mask, grown, zeros
from scheduler.field.kernel import Kernel
from scheduler.field.readings import Readings
from scheduler.field.scaling import Scaling

WINDOW = 96  # readings
# Wide windows show who moves with whom; narrow ones reach further back, and show how.
WINDOW_LOCATIONS = (32, 6, 32, 14)
NEWEST_SHARE = 0.35  # of the windows, so that the fit follows change
SCATTERED_SHARE = 0.2  # of the windows are four far-apart pieces, to show the slow process
TAILS = 30.0  # a window is Student's t, so that a stormy one does not outweigh the calm ones
# A location's first reading in a window mostly repeats what other windows showed of its level,
# so this share of the first readings' likelihood is left out.
GIVEN = 0.5

# Readings for each step: few at first, more as there is less left to learn.
FIRST_INTERVAL, LAST_INTERVAL, INTERVAL_STEPS = 8.0, 64.0, 30.0
FIRST_CREDIT, MOST_STEPS = 12.0, 8
FIRST_RATE, LAST_RATE, RATE_STEPS = 0.06, 0.015, 33.0
PLACE_RATE = 0.9
AVERAGING = 0.12

# The network's parameters: where they start, and their bounds. Spans are in cycles.
FIRST_SIZES = np.log([0.4, 0.3, 0.2, 0.3, 0.2, 0.15, 0.1, 0.1, 0.15, 0.1])
FIRST_SPANS = np.log([0.5, 1.0, 15.0])
LOWEST = np.log([0.03] * 9 + [0.01] + [0.001, 0.05, 4] + [0.05] * 3)
HIGHEST = np.log([20] * 10 + [1000, 30, 3000] + [50] * 3)
# Standard deviations of a location's parameters about the network's.
PRIOR = np.array([0.25] * 9 + [0.5, 0.35] + [0.8] * k.DIMENSIONS)
FIRST_PLACE = 0.07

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
    since: float = 0.0  # older readings came at another pace
    credit: float = 0.0  # steps earned, at full effort

    def kernel(self) -> Kernel:
        """The kernel as learned so far."""
        return Kernel.of(self.network[AVERAGE], self.locations[AVERAGE], self.cycle)

    def begin(self, cycle: float, since: float) -> None:
        """Start on the sizes and time spans afresh, keeping who is near whom."""
        self.network[:] = 0
        self.network[:MOMENTUM, : k.NOISE + 1] = FIRST_SIZES
        self.network[:MOMENTUM, k.SPANS] = FIRST_SPANS
        self.steps, self.cycle, self.since, self.credit = 0, cycle, since, FIRST_CREDIT

    def admit(self, new: Mask) -> None:
        """Start these locations as ordinary ones, near all others."""
        self.locations = grown(self.locations, len(new), axes=(1,))
        self.visits = grown(self.visits, len(new))
        self.locations[:, new], self.visits[new] = 0, 0
        places = np.random.default_rng(0).normal(0, FIRST_PLACE, (len(new), k.DIMENSIONS))
        self.locations[:MOMENTUM, new, k.PLACE] = places[new]

    def rescale(self, log_factor: float) -> None:
        """Follow a change of unit that multiplied all scores by a factor."""
        self.network[:MOMENTUM, : k.NOISE + 1] += log_factor

    def train(
        self, past: Readings, members: Mask, scaling: Scaling, readings: int, effort: float
    ) -> None:
        """Take the steps that new `readings` have earned, each on one window of `past`."""
        self.credit += readings / min(FIRST_INTERVAL + self.steps / INTERVAL_STEPS, LAST_INTERVAL)
        steps = min(int(self.credit * effort), MOST_STEPS)
        if not steps:
            return
        self.credit -= steps / effort
        past = past[past.times.searchsorted(self.since) :]
        counts = np.bincount(past.rows, minlength=len(members))
        for _ in range(steps):
            window = past[self._window(past.rows, members)]
            if len(window) < 2:
                continue
            rows, places = np.unique(window.rows, return_inverse=True)
            scores = scaling.scores(window.rows, window.values) - window.daily
            network, locations = self.network[CURRENT], self.locations[CURRENT, rows]
            shared, own = gradient(network, locations, places, window.times / self.cycle, scores)
            # A window carries its share of the prior.
            shared[k.CLOSENESS] -= network[k.CLOSENESS] * len(window) / len(past)
            own -= (np.bincount(places) / counts[rows])[:, None] * locations / PRIOR**2
            self._ascend(rows, shared, own)

    def _window(self, rows: Index, members: Mask) -> Index:
        random = np.random.default_rng(self.steps)
        width = WINDOW_LOCATIONS[self.steps % len(WINDOW_LOCATIONS)]
        if members.sum() > width:
            # Half are one location's neighbours, and half are anyone.
            order = random.permutation(np.flatnonzero(members))
            anyone, others = order[: width // 2], order[width // 2 :]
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
            return usable.take(np.unique(starts + np.arange(WINDOW // 4)))
        end = len(usable) if draw > 1 - NEWEST_SHARE else random.integers(WINDOW, len(usable) + 1)
        return usable[end - WINDOW : end]

    def _ascend(self, rows: Index, shared: Array, own: Array) -> None:
        self.steps += 1
        self.visits[rows] += 1
        _adam(self.network, shared, np.array(self.steps), 1.0, LOWEST, HIGHEST)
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
    current[:] = np.minimum(np.maximum(current + rate * momentum / (power**0.5 + 0.01), low), high)
    average += np.maximum(AVERAGING, 2 / (1 + steps)) * (current - average)


def gradient(
    network: Array, locations: Array, rows: Index, times: Array, scores: Array
) -> tuple[Array, Array]:
    """The slope of the scores' log likelihood in the network's and the locations' parameters."""
    kernel = Kernel.of(network, locations, 1.0)
    in_time, lags = k.correlations(times[:, None] - times, kernel.spans)
    terms = kernel.covariance().take(rows, axis=1).take(rows, axis=2) * in_time
    covariance = terms.sum(axis=0)
    np.einsum("ii->i", covariance)[...] += kernel.noise[rows] + 1e-10 * covariance.diagonal()
    first = np.unique(rows, return_index=True)[1]
    given = np.ix_(first, first)
    precision, given_precision = np.linalg.inv(covariance), np.linalg.inv(covariance[given])
    pull, given_pull = precision @ scores, given_precision @ scores[first]
    misfit = max(float(pull @ scores - GIVEN * given_pull @ scores[first]), 0)
    weight = (TAILS + len(rows) - GIVEN * len(first)) / (TAILS + misfit)
    # Twice the slope in the readings' covariance, then in each process's.
    slope = np.outer(pull, pull * weight) - precision
    slope[given] -= GIVEN * (np.outer(given_pull, given_pull * weight) - given_precision)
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
    share, change = k.turnover(kernel.spans)
    shared[k.SPANS] -= sizes.sum(axis=(1, 2)) * change / share / 2
    shared[k.CLOSENESS] = -(near * kernel.distance).sum(axis=(1, 2)) / 2
    return shared, own
