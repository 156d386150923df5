import math

import numpy as np
import pytest

from replay.scoring import Tally
from replay.scoring.bootstrap import Difference, block_steps, difference, fewest_steps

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
        low, high = difference(tally(one), tally(other), block).interval
        alarms += not low <= 0 <= high
    return alarms / trials


def test_blocks_keep_false_alarms_near_the_stated_rate_where_single_steps_do_not():
    assert share_of_false_alarms(block_steps(STEPS, cycle_steps=6)) <= 0.1
    assert share_of_false_alarms(block=1) >= 0.25


def test_pairing_finds_a_small_gain_under_large_shared_swings():
    swings = np.random.default_rng(2).lognormal(0, 1, STEPS)
    found = difference(tally(0.99 * swings), tally(swings), block=40)
    assert found.interval[1] < 0
    assert found.ratio_interval == pytest.approx((0.99, 0.99))


def test_too_few_blocks_give_a_difference_but_no_interval():
    found = difference(tally(np.full(50, 3.0)), tally(np.full(50, 2.0)), block=10)
    assert (found.difference, found.ratio) == (1, 1.5)
    assert all(map(math.isnan, found.interval))


@pytest.mark.parametrize(
    ("ratio", "interval", "expected"),
    [
        (0.9, (-0.15, -0.05), "better"),
        (1.1, (0.05, 0.15), "worse"),
        (0.9, (-0.25, 0.05), "same"),
        (0.995, (-0.006, -0.004), "same"),
        (0.5, (math.nan, math.nan), "unknown"),
    ],
)
def test_a_difference_must_be_both_clear_and_worth_having(ratio, interval, expected):
    assert Difference(ratio - 1, interval, ratio, interval).outcome == expected


def test_the_shortest_record_that_gets_an_interval_keeps_near_the_stated_rate():
    rng = np.random.default_rng(3)
    steps = fewest_steps(cycle_steps=9)
    pairs = 10 + rng.normal(size=(400, 2, steps))
    found = [difference(*map(tally, pair), block_steps(steps, 9)).interval for pair in pairs]
    assert 0.02 < np.mean([not low <= 0 <= high for low, high in found]) < 0.07
    shorter = map(tally, pairs[0, :, 1:])
    assert difference(*shorter, block_steps(steps - 1, 9)).outcome == "unknown"
