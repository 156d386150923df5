"""Pools the locations' beliefs into network-wide figures: spread, prior rate and usual swing.

Every figure is based on a median, so that no single sensor can set it.
"""

import math

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.evar import LARGEST
from scheduler.field.transform import MAD_TO_SD
from scheduler.quantity.beliefs import Beliefs
from scheduler.quantity.tuning import (
    DRIFT_WEIGHT,
    LEVEL_MEMORY,
    LIVELY,
    LIVELY_RATE_CAP,
    PRIOR_CYCLES,
    RATE_CAP,
    SHIFT_CYCLES,
    UNMOVED_RATE,
    WILD,
    YOUNG_SWING_CEILING,
)

LONGEST_RUN, MOST_CYCLES = 1000, 24
"""To save time, a small network goes up to 1,000 readings, or 24 cycles, between poolings."""
SPREAD_MEMORY_CYCLES = 10.0
DISTINCT_PACE, SMALLEST_GROUP = 4.0, 3
"""Three or more locations get their own prior rate if their cycle differs fourfold from others'."""


def pool(beliefs: Beliefs, paces: Array | None) -> None:
    """Recomputes the network's figures, and sets when that is next due.

    `paces` has the cycle of each location's gateway, or is None if there is only one gateway.
    """
    cycles = beliefs.unpooled / max(beliefs.read_count, 1)
    pooled = beliefs.pooled = beliefs.pooled + beliefs.unpooled
    beliefs.unpooled = 0
    longest = min(LONGEST_RUN, MOST_CYCLES * beliefs.read_count)
    beliefs.pool_after = max(min(pooled, beliefs.read_count), min(pooled // 3, longest), 1)

    beliefs.usual_gap = _median(beliefs.gap)
    usual_swing = beliefs.usual_swing = _median(beliefs.swing)
    # As with Student's t, the limit for an outlier is wider while there are few readings.
    beliefs.leeway = WILD * (1 + 12 / pooled)
    if usual_swing:
        np.minimum(beliefs.swing, YOUNG_SWING_CEILING * usual_swing, out=beliefs.swing)
        beliefs.unsettled[beliefs.swing > LIVELY * usual_swing] = 1.0
        furthest = usual_swing / (1 - LEVEL_MEMORY)
        beliefs.shift = min(max(beliefs.shift, -furthest), furthest)
        beliefs.usual_rate = _pool_rates(beliefs, slice(None))
        for rows in _pace_groups(paces):
            _pool_rates(beliefs, rows)
    _pool_spread(beliefs, cycles)


def learning_limits(beliefs: Beliefs) -> tuple[float, float, float]:
    """Three limits on what one reading can teach.

    They are the reading's weight in the network's `shift`, the largest distance from `shift` that
    counts in that update, and the gain below which the reading's gain is never clipped.
    """
    swing = beliefs.usual_swing
    weight = 1 / (1 + SHIFT_CYCLES * beliefs.read_count)
    return weight, WILD * swing, swing * swing / 400 if swing else math.inf


def _pool_rates(beliefs: Beliefs, rows: Rows | slice) -> float:
    """Sets the prior rate and the cap on the rate for `rows`. Returns the prior."""
    alpha, beta, gaps = beliefs.alpha[rows], beliefs.beta[rows], beliefs.gap[rows]
    measured = beta > 0
    own = np.divide(alpha, beta, out=np.zeros(len(beta)), where=measured)
    if not (typical := _median(own)):
        return 0.0
    usual = float(np.minimum(own, RATE_CAP * typical).sum() / np.count_nonzero(measured))
    usual, gap = max(usual, UNMOVED_RATE), _median(gaps)
    # Huge past gains are cut down at once, so that a repaired sensor soon stops drawing polls.
    beliefs.alpha[rows] = alpha = np.minimum(own, RATE_CAP * RATE_CAP * typical) * beta
    prior = PRIOR_CYCLES * np.where(measured, gaps, gap)
    beliefs.prior_rate[rows] = usual
    beliefs.rate[rows] = (alpha + prior * usual) / (beta + prior)
    beliefs.drift_weight[rows] = DRIFT_WEIGHT / 2 / gap
    caps = np.where(beliefs.swing[rows] > LIVELY * beliefs.usual_swing, LIVELY_RATE_CAP, RATE_CAP)
    beliefs.rate_cap[rows] = caps * _median(beliefs.uncapped_rates()[rows])
    return usual


def _pace_groups(paces: Array | None) -> list[Rows]:
    """Groups the rows by their gateway's cycle. Rates are only comparable at similar cycles."""
    if paces is None:
        return []
    order = paces.argsort(kind="stable")
    breaks = (paces[order[1:]] > DISTINCT_PACE * paces[order[:-1]]).nonzero()[0] + 1
    groups = np.split(order, breaks) if len(breaks) else []
    return [rows for rows in groups if len(rows) >= SMALLEST_GROUP]


def _pool_spread(beliefs: Beliefs, cycles: float) -> None:
    """Updates the spread s, which combines the scatter across locations and the change per poll."""
    means = beliefs.mean[beliefs.young_readings > 0]
    if not len(means):
        return
    middle = (len(means) - 1) // 2
    means.partition(middle)
    beliefs.centre = float(means[middle])
    distances = np.abs(means - beliefs.centre)
    distances.partition(middle)
    spread = math.hypot(
        MAD_TO_SD * distances[middle], math.sqrt(beliefs.usual_rate * beliefs.usual_gap)
    )
    if beliefs.spread < 100 * spread and spread < 100 * beliefs.spread:
        memory = min(SPREAD_MEMORY_CYCLES, beliefs.pooled / len(means) / 4)
        beliefs.spread += (spread - beliefs.spread) * cycles / (cycles + memory)
    elif spread:
        beliefs.spread = max(spread, 1 / LARGEST)


def _median(values: Array) -> float:
    """The lower median of the positive values, or 0 if there are none.

    With two sensors this is the smaller value, so one faulty sensor cannot raise it.
    """
    positive = values[values > 0]
    if not len(positive):
        return 0.0
    middle = (len(positive) - 1) // 2
    positive.partition(middle)
    return float(positive[middle])
