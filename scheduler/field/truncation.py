"""Narrows a predicted distribution to the band that a silent node is within.

The band cuts the distribution into three parts: below it, inside it and above it. Silence moves
nearly all the probability inside. The other two parts keep a little, in case a message was lost.
"""

import numpy as np
from scipy.special import expit, logit

from scheduler.columns import Array

LEAST_INSIDE = 0.1
"""However unlikely the model finds the band, it is given this chance, as the model may be wrong."""
NODES = np.array([0.5 - 12**-0.5, 0.5 + 12**-0.5])
"""The quantiles at which two-point Gauss-Legendre quadrature samples a part."""
TINY = 1e-12
WIDER = 1.4


class Truncated:
    """A logistic distribution, given silence about a band from `low` to `high`.

    `loss` is the chance that the node would be silent although outside its band. All arguments have
    the same shape, and all but `loss` are in warped units.
    """

    def __init__(self, mean: Array, scale: Array, low: Array, high: Array, loss: Array) -> None:
        # A mean far outside the band shows that the model is less sure than it claims.
        self._mean, self._scale = mean, np.hypot(WIDER * scale, (mean - np.clip(mean, low, high)) / 2)
        below, not_above = self._below(low), self._below(high)
        self._starts = np.array([np.zeros_like(mean), below, not_above])
        self._sizes = np.maximum([below, not_above - below, 1 - not_above], TINY)
        weights = self._sizes * loss
        weights[1] = np.maximum(self._sizes[1], LEAST_INSIDE * (1 - loss))
        self._weights = weights / weights.sum(axis=0)

    def chance_below(self, threshold: Array) -> Array:
        """The chance of being below a threshold."""
        shares = np.clip((self._below(threshold) - self._starts) / self._sizes, 0, 1)
        return np.asarray((self._weights * shares).sum(axis=0))

    def quantile(self, chance: float) -> Array:
        """The value that has this chance of not being exceeded."""
        before = self._weights.cumsum(axis=0) - self._weights
        shares = np.clip((chance - before) / self._weights, 0, 1)
        return self._value((self._sizes * shares).sum(axis=0))

    def nodes(self) -> tuple[Array, Array]:
        """Six values and their weights, along a new first axis, for working out expectations."""
        chances = np.concatenate([self._starts + node * self._sizes for node in NODES])
        return self._value(chances), np.concatenate([self._weights / 2] * 2)

    def _below(self, value: Array) -> Array:
        return np.asarray(expit((value - self._mean) / self._scale))

    def _value(self, chance: Array) -> Array:
        return np.asarray(self._mean + self._scale * logit(np.clip(chance, TINY, 1 - TINY)))
