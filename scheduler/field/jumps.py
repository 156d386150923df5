"""Sudden moves that the kernel did not expect, each an extra Gaussian term from its time on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scheduler.field import kernel as k
from scheduler.field.arrays import Array, Index


@dataclass
class Jumps:
    """Each jump enters one state, rough or slow, and fades as that state does."""

    lags: Array  # seconds into the frame
    states: Index
    sizes: Array  # (jump, location) standard deviations

    @classmethod
    def local(cls, lags: Array, states: Index, variances: Array, rows: Index, size: int) -> Self:
        """One jump for each reading that has a positive variance, at its location alone."""
        some = variances > 0
        sizes = (rows[some, None] == np.arange(size)) * np.sqrt(variances[some, None])
        return cls(lags[some], states[some], sizes)

    def __add__(self, other: Self | None) -> Self:
        if other is None:
            return self
        return type(self)(
            np.concatenate([self.lags, other.lags]),
            np.concatenate([self.states, other.states]),
            np.concatenate([self.sizes, other.sizes]),
        )

    def left(self, lags: Array, spans: Array) -> Array:
        """(lag, jump): the share of each jump that is felt at each lag."""
        return fading(lags[:, None] - self.lags, spans[k.PROCESS[self.states]])


def fading(since: Array, spans: Array | float) -> Array:
    """What is left of a unit jump so many seconds after it; nothing before it."""
    return np.asarray(np.exp(-np.minimum(np.abs(since) / spans, k.FORGOTTEN)) * (since >= 0))
