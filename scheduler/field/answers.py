"""What a block says about a given time, in the readings' own units."""

from dataclasses import dataclass

import numpy as np

from scheduler.field.arrays import Array, typical
from scheduler.field.block import Block
from scheduler.field.roster import SETTLED
from scheduler.field.volatility import NORMAL_REACH

# No location's error counts for more than this many typical ones when choosing.
LARGEST_STAKE = 5.0
_POINTS = np.array([[-1.0], [1.0]])


def estimates(block: Block, at: float) -> Array:
    """(estimate, sd, low, high) by row."""
    roster, size = block.roster, len(block.members)
    modelled = block.members & (roster.time[:size] < at)
    answer = np.empty((4, len(roster.ids)))
    answer[0], answer[1] = roster.value, _unmodelled_sd(block, at)
    answer[2:] = answer[0] + NORMAL_REACH * _POINTS * answer[1]
    if modelled.any():
        scores, variance = block.forecast(at)
        reach = block.volatility.reach()
        offsets = np.array([[-reach], [reach], [-1.0], [1.0]]) * np.sqrt(variance)
        low, high, below, above = block.scaling.values(slice(None), scores + offsets)
        estimate = np.minimum(np.maximum((below + above) / 2, low), high)
        sd = (high - low) / (2 * NORMAL_REACH)
        np.copyto(answer[:, :size], [estimate, sd, low, high], where=modelled)
    if roster.low.min() >= 0:
        np.maximum(answer, 0, out=answer)
    return answer


def _unmodelled_sd(block: Block, at: float) -> Array:
    """The error of the last value, taken for a random walk of the usual range a cycle."""
    roster = block.roster
    ages = np.abs(at - roster.time)
    if len(block.members) == len(ages) and not (ages * (~block.members | (roster.time > at))).any():
        return np.zeros(len(ages))
    widths, cycle = roster.high - roster.low, roster.cycle()
    read = roster.count > 0
    usual = typical(widths / np.sqrt(np.maximum(roster.count, 1)))
    if not usual and roster.count.max() < SETTLED and read.any():
        usual = typical(np.abs(roster.value[read] - np.median(roster.value[read])))
    # A location that never varies is ever less likely to start.
    steps = (
        np.where(widths > 0, np.maximum(widths, usual), usual)
        / np.maximum(roster.count - 1, 1) ** 0.5
    )
    return np.asarray(steps * np.sqrt(ages / np.maximum(cycle, ages / 100 + 1e-300)))


@dataclass
class Outlook:
    """The errors that a poll could remove: `stakes` times errors of this `covariance`."""

    covariance: Array
    stakes: Array
    ages: Array  # seconds
    doubts: Array


def outlook(block: Block, at: float) -> Outlook:
    """The block's joint errors at a time."""
    roster, size = block.roster, len(block.members)
    covariance, stakes = np.eye(len(roster.ids)), _unmodelled_sd(block, at)
    if block.members.any():
        scores, joint = block.forecast(at, joint=True)
        sd = np.sqrt(joint.diagonal())
        below, above = block.scaling.values(slice(None), scores + _POINTS * sd)
        np.copyto(stakes[:size], (above - below) / 2, where=block.members)
        scale = block.members / sd
        covariance[:size, :size] = joint * scale[:, None] * scale
        np.fill_diagonal(covariance, 1)
    ages = np.maximum(at - roster.time, 0)
    return Outlook(covariance, stakes, ages, roster.doubts.astype(float))
