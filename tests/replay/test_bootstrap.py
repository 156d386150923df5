import math

import numpy as np
import pytest

from replay.bootstrap import block_steps, compare
from replay.figures import Tally

STEPS = 1600


def tally(series):
    return Tally(series, np.ones(len(series)))


def share_of_false_alarms(block):
    """Two policies that are equally good, with errors that linger for some five steps."""
    rng = np.random.default_rng(1)
    memory = 0.8 ** np.arange(40)
    alarms = 0
    for _ in range(trials := 100 if block > 1 else 20):
        one, other = (10 + np.convolve(rng.normal(size=STEPS + 39), memory, "valid") for _ in "ab")
        low, high = compare(tally(one), tally(other), block).interval
        alarms += not low <= 0 <= high
    return alarms / trials


def test_blocks_keep_false_alarms_near_the_stated_rate_where_single_steps_do_not():
    assert share_of_false_alarms(block_steps(STEPS, cycle_steps=6)) <= 0.1
    assert share_of_false_alarms(block=1) >= 0.25


def test_pairing_finds_a_small_gain_under_large_shared_swings():
    swings = np.random.default_rng(2).lognormal(0, 1, STEPS)
    found = compare(tally(0.99 * swings), tally(swings), block=40)
    assert found.interval[1] < 0
    assert found.ratio_interval == pytest.approx((0.99, 0.99))


def test_too_few_blocks_give_a_difference_but_no_interval():
    found = compare(tally(np.full(50, 3.0)), tally(np.full(50, 2.0)), block=10)
    assert (found.difference, found.ratio) == (1, 1.5)
    assert all(map(math.isnan, found.interval))
