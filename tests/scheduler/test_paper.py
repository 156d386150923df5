"""The paper's policies against its equations."""

import math
import statistics

import numpy as np
import pytest

from scheduler import Network, PaperBeliefs
from tests.scheduler.rig import START, Rig

PAPER = pytest.mark.parametrize("policy", ["paper-raptor", "paper-pig"])


def by_the_book(readings):
    """The belief and the gains, from the sample's statistics afresh at every reading."""
    belief, gains = None, []
    for n in range(2, len(readings) + 1):
        average, noise = statistics.mean(readings[:n]), statistics.variance(readings[:n])
        if belief is None:
            belief = (average, noise) if noise else None
            continue
        mean, variance = belief
        new_variance = 1 / (1 / variance + n / noise)
        new_mean = new_variance * (mean / variance + n * average / noise)
        ratio = new_variance / variance
        gains.append((ratio - math.log(ratio) - 1 + (new_mean - mean) ** 2 / variance) / 2)
        belief = new_mean, new_variance
    return *belief, gains


READINGS = [3.0, 3.0, 4.5, 1.0, 7.25, 3.5, 2.0]


@PAPER
def test_the_score_is_equation_24(policy):
    network = Network(policy=policy, risk=0.1, step_seconds=60)
    network.observe_many(["a"] * 7, READINGS, range(0, 420, 60))
    mean, variance, gains = by_the_book(READINGS)
    predicted = {
        "paper-raptor": sum(gains) / (7 * 6) * 5 + gains[-1],
        "paper-pig": sum(gains) / len(gains),
    }[policy]
    score = network.schedule(360 + 5 * 60).picks[0].score
    assert score == pytest.approx(predicted + 0.1 * mean + 0.01 * variance / 2)


def test_hindsight_gives_the_gain_that_the_reading_would_make():
    beliefs = PaperBeliefs(3)
    for time, value in enumerate(READINGS[:-1]):
        beliefs.learn(0, value, time)
        beliefs.learn(1, value, time)
    evar = beliefs.evar_if_read(np.array([READINGS[-1], np.nan, 5.0]), 0.0)
    assert evar.tolist() == pytest.approx([by_the_book(READINGS)[2][-1], 0, 0])


def warming(policy):
    """A trend keeps the gains coming, which paper-pig's bound needs."""
    rig = Rig(policy=policy)
    rig.convert = lambda value: value + (rig.at - START) / 60
    return rig


@PAPER
def test_it_is_sequential_until_the_bound_holds_everywhere(policy):
    schedules = warming(policy).run(30)
    early = [each.locations for each in schedules if each.phase == "sequential"]
    assert 12 < len(early) < len(schedules)
    assert early == [each.locations for each in Rig(policy="sequential").run(30)][: len(early)]


@PAPER
@pytest.mark.parametrize(("reading", "phase"), [(20.31, "sequential"), (None, "informed")])
def test_a_constant_sensor_holds_it_back_but_a_silent_one_does_not(policy, reading, phase):
    rig = warming(policy)
    rig.faults["s000"] = lambda _: reading
    assert rig.run(30)[-1].phase == phase
