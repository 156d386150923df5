"""Narrows a predicted distribution to the band that a silent node is within.

The band cuts the distribution into three parts: below it, inside it and above it. Silence moves
nearly all the probability inside. The other two parts keep a little, in case a message was lost.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit

from scheduler.columns import Array
from scheduler.field import tuning
from scheduler.silence import Silence

WIDER, BAND_SHARE = 1.2, 0.08
"""The prediction is first widened by this factor, and by this share of the band's width. A node
that has stayed inside its band all along has not been moving as the model expected."""
LEAST_INSIDE = 0.1
"""However unlikely the model finds the band, it is given this chance, as the model may be wrong."""
TAIL = 0.095
"""The interval leaves out this share on either side, which after that widening covers 90%.
Lost messages take some of that share, down to the usual 5%."""
NODES = 0.5 - 12**-0.5, 0.5 + 12**-0.5
"""The quantiles at which two-point Gauss-Legendre quadrature samples each part."""
TINY = 1e-12


class Truncated:
    """The distribution of warped readings, given a `silence` whose band is warped too.

    Attributes
    ----------
    silent
        Marks the entries that have a band. The results for the others are NaN.
    """

    def __init__(self, mean: Array, spread: Array, silence: Silence) -> None:
        low, high, loss = silence
        self.silent, self._tail = ~np.isnan(low), np.maximum(TAIL - loss / 2, 0.05)
        scale = spread * (WIDER * tuning.INTERVAL_HALF_WIDTH / math.log(0.95 / 0.05))
        # A mean far outside the band shows that the model is less sure than it claims.
        doubt = np.hypot(BAND_SHARE * (high - low), (mean - mean.clip(low, high)) / 2)
        self._mean, self._scale = mean, np.hypot(scale, doubt)
        # For the parts below, inside and above the band: the predicted chance at which each starts,
        # the predicted chance of each, and then the chance of each given the silence.
        self._starts = np.array([0 * low, self._below(low), self._below(high)])
        self._sizes = np.maximum(np.diff(self._starts, axis=0, append=1), TINY)
        weights = self._sizes * loss
        weights[1] = np.maximum(self._sizes[1], LEAST_INSIDE * (1 - loss))
        self._weights = weights / weights.sum(axis=0)

    def figures(self, unwarp: Callable[[Array], Array]) -> Array:
        """The estimate, and the low and high ends of its interval, stacked in one array."""
        before = self._weights.cumsum(axis=0) - self._weights
        shares = [
            ((end - before) / self._weights).clip(0, 1) for end in (self._tail, 1 - self._tail)
        ]
        nodes = [self._starts + node * self._sizes for node in NODES]
        chances = np.concatenate([(self._sizes * shares).sum(axis=1), *nodes])
        # The rows are the interval's two ends, then each part's first node, then each one's second.
        values = unwarp(self._mean + self._scale * logit(chances.clip(TINY, 1 - TINY)))
        estimate = (self._weights * (values[2:5] / 2 + values[5:] / 2)).sum(axis=0)
        return np.array([estimate.clip(values[0], values[1]), values[0], values[1]])

    def chance_below(self, threshold: Array | float) -> Array:
        """The chance of being below a warped threshold."""
        shares = ((self._below(threshold) - self._starts) / self._sizes).clip(0, 1)
        return np.asarray((self._weights * shares).sum(axis=0).clip(TINY, 1 - TINY))

    def _below(self, value: Array | float) -> Array:
        return np.asarray(expit((value - self._mean) / self._scale))
