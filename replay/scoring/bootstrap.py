"""Confidence intervals for the difference between two policies' figures.

Neighbouring steps are alike, so the bootstrap resamples blocks of steps, not single ones.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtr, stdtrit

from replay.scoring.tally import Tally
from replay.tables.table import Array

CONFIDENCE = 0.95
RESAMPLES = 2_000
FEWEST_BLOCKS = 8
CYCLES_PER_BLOCK = 2
# A relative difference below this counts as no difference, even if it is statistically significant.
NEGLIGIBLE = 0.02

Interval = tuple[float, float]
NO_INTERVAL = (math.nan, math.nan)


@dataclass(frozen=True)
class Difference:
    """One figure compared with another. The intervals are NaN if there are too few steps."""

    difference: float
    interval: Interval
    ratio: float
    ratio_interval: Interval

    @property
    def outcome(self) -> Literal["better", "same", "worse", "unknown"]:
        """Whether the first error is better or worse than the second.

        It is "same" unless the interval excludes zero and the difference is not negligible.
        """
        low, high = self.interval
        if math.isnan(low):
            return "unknown"
        if low <= 0 <= high or abs(self.ratio - 1) < NEGLIGIBLE:
            return "same"
        return "better" if high < 0 else "worse"


def fewest_steps(cycle_steps: float) -> int:
    """The fewest scored steps that give a confidence interval, given round robin's cycle."""
    return FEWEST_BLOCKS * max(FEWEST_BLOCKS, math.ceil(cycle_steps))


def block_steps(scored_steps: int, cycle_steps: float) -> int:
    """The length of a bootstrap block, in steps.

    This is the square root of the number of scored steps, or two round-robin cycles if that is
    longer. In a short record it is reduced so that there are enough blocks, but never to less than
    one cycle.

    >>> block_steps(4900, cycle_steps=6), block_steps(200, 9), block_steps(90, 9)
    (70, 18, 11)
    """
    wanted = math.ceil(max(math.sqrt(scored_steps), CYCLES_PER_BLOCK * cycle_steps))
    return min(wanted, max(scored_steps, fewest_steps(cycle_steps)) // FEWEST_BLOCKS)


def difference(ours: Tally, theirs: Tally, block: int) -> Difference:
    """Compare two figures with a paired, circular block bootstrap of `block` steps a block.

    Both figures are recomputed on the same resampled blocks.
    """
    steps = len(ours.sums)
    blocks = steps // block
    with np.errstate(invalid="ignore", divide="ignore"):
        gap, ratio = ours.value - theirs.value, float(np.divide(ours.value, theirs.value))
        if blocks < FEWEST_BLOCKS:
            return Difference(gap, NO_INTERVAL, ratio, NO_INTERVAL)
        starts = np.random.default_rng(0).integers(steps, size=(RESAMPLES, blocks))
        mine, base = (
            tally.of(
                _block_totals(tally.sums, block)[starts].sum(axis=1),
                _block_totals(tally.counts, block)[starts].sum(axis=1),
            )
            for tally in (ours, theirs)
        )
        return Difference(
            gap, _interval(mine - base, blocks), ratio, _interval(mine / base, blocks)
        )


def _block_totals(series: Array, block: int) -> Array:
    """The total of the block that starts at each step, wrapping round at the end."""
    wrapped = np.concatenate([series, series[: block - 1]])
    # Differences of a cumulative sum would round away the small errors that follow a huge one.
    return np.convolve(wrapped, np.ones(block), mode="valid")


def _interval(draws: Array, blocks: int) -> Interval:
    draws = draws[np.isfinite(draws)]
    if len(draws) < RESAMPLES * CONFIDENCE:
        return NO_INTERVAL
    # Plain percentile intervals are too narrow when there are few blocks, so they are widened to
    # match Student's t distribution.
    tail = ndtr(math.sqrt(blocks / (blocks - 1)) * stdtrit(blocks - 1, (1 - CONFIDENCE) / 2))
    low, high = np.quantile(draws, [tail, 1 - tail])
    return float(low), float(high)
