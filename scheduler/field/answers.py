"""What a block says about a given time, in the readings' own units."""

from dataclasses import dataclass

import numpy as np

from scheduler.field.arrays import Array, Index, Mask
from scheduler.field.block import Block
from scheduler.field.volatility import NORMAL_REACH

_EITHER_SIDE = np.array([[-1.0], [1.0]])


def estimates(block: Block, at: float) -> Array:
    """(estimate, sd, low, high) by row."""
    roster, tracker = block.roster, block.tracker
    size = len(tracker.members)
    answer = np.zeros((4, len(roster.ids)))
    answer[0] = answer[2:] = roster.value
    if size < len(roster.ids) or not tracker.members.all() or roster.time.max() > at:
        answer[1] = roster.drift(at)
        answer[2:] += NORMAL_REACH * _EITHER_SIDE * answer[1]
    # At and before its newest reading, that reading is the best word on a location.
    modelled = tracker.members & (roster.time[:size] < at)
    if modelled.any():
        scores, variance = block.forecast(at)
        reach = tracker.reach(at)
        offsets = np.array([[-reach], [reach], [-1.0], [1.0]]) * np.sqrt(variance)
        low, high, below, above = tracker.scaling.values(slice(None), scores + offsets)
        mean = (below + above) / 2  # two-point quadrature through the warp
        lean = tracker.fallback.shares * (roster.value[:size] - mean)
        if (unchecked := block.long_unread()).any():
            # No reading has checked these forecasts lately, so they may not run past what is seen.
            seen, last = roster.value[~unchecked & (roster.count > 0)], roster.value[:size]
            least, most = np.minimum(last, seen.min()), np.maximum(last, seen.max())
            lean = np.where(unchecked[:size], np.clip(mean + lean, least, most) - mean, lean)
        # The interval moves with the estimate, and still reaches the filter's own mean.
        under, over = np.hypot(np.maximum([mean - low, high - mean], 0), lean)
        mean, sd = mean + lean, (under + over) / (2 * NORMAL_REACH)
        np.copyto(answer[:, :size], [mean, sd, mean - under, mean + over], where=modelled)
    if roster.low.min() >= 0:
        np.maximum(answer, 0, out=answer)
    return answer


@dataclass
class Outlook:
    """The errors that polls could remove, at some rows of a block."""

    sd: Array
    correlation: Array | None  # None where the block models nothing
    ages: Array  # seconds
    doubts: Index  # readings held back in a row
    erratic: Mask


def outlook(block: Block, rows: Index, at: float, idle: Array | None) -> Outlook:
    """The joint errors of these rows at a time, when each has gone unread for at least `idle`."""
    roster, tracker = block.roster, block.tracker
    own = np.maximum(roster.heard, at)  # the present, by each location's clock
    if idle is not None:
        own[rows] = np.maximum(own[rows], roster.heard[rows] + idle)
    if (own[rows] == roster.heard[rows]).all():
        own[:] = roster.heard.max() + roster.cycle() / len(own)
    at = float(np.partition(own[rows], len(rows) // 2)[len(rows) // 2])
    ages, doubts, erratic = (own - roster.heard)[rows], roster.doubts[rows], roster.erratic()[rows]
    if not tracker.members.any():
        return Outlook(roster.drift(own)[rows], None, ages, doubts, erratic)

    scores, joint = block.forecast(at, joint=True)
    spread, size = np.sqrt(joint.diagonal()), len(scores)
    below, above = tracker.scaling.values(slice(None), scores + _EITHER_SIDE * spread)
    sd, modelled = (above - below) / 2, tracker.members & (roster.time[:size] <= at)
    # A reading stamped far from the others' time tells nothing of them.
    scale = (modelled & (roster.heard <= roster.time)[:size]) / spread
    correlation = joint * scale[:, None] * scale
    if size < len(own) or not modelled.all():
        filtered, sd = sd, roster.drift(own)
        np.copyto(sd[:size], filtered, where=modelled)
        correlation = np.pad(correlation, (0, len(own) - size))
    np.fill_diagonal(correlation, 1)
    return Outlook(sd[rows], correlation.take(rows, 0).take(rows, 1), ages, doubts, erratic)
