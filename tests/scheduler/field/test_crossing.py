"""The chance of a crossing at any step agrees with simulated paths."""

import numpy as np
import pytest
from scipy.special import ndtr

from scheduler.field.crossing import Runs

COVARIANCES = {
    "noise": lambda s, t: 1.0 * (s == t),
    "reverting": lambda s, t: 0.9 ** abs(s - t),
    "walk": np.minimum,
    "noisy walk": lambda s, t: np.minimum(s, t) / s.max() + 0.2 * (s == t),
    "smooth": lambda s, t: (1 + abs(s - t) / 20) * np.exp(-abs(s - t) / 20) + 1e-6 * (s == t),
}


def chance_by_run(chances, correlation):
    runs = Runs(len(chances))
    each = correlation[runs.pairs][:, None].repeat(chances.shape[1], axis=1)
    return runs.chance_by_run(chances, each)


@pytest.mark.parametrize("swing", [0, 1], ids=["flat", "daily"])
@pytest.mark.parametrize(("steps", "error"), [(7, 0.025), (25, 0.04), (145, 0.09)])
@pytest.mark.parametrize("process", COVARIANCES)
def test_the_chance_is_the_share_of_paths_that_cross(process, steps, error, swing):
    times = np.arange(1.0, steps + 1)[:, None]
    covariance = COVARIANCES[process](times, times.T)
    sd = np.sqrt(covariance.diagonal())[:, None]
    mean = swing * sd.max() * np.sin(times * 2 * np.pi / 24)
    draws = np.random.default_rng(0).normal(size=(steps, 10_000))
    highest = (mean + np.linalg.cholesky(covariance) @ draws).max(axis=0)
    shares = np.array([0.05, 0.3, 0.6, 0.9])
    chances = ndtr((mean - np.quantile(highest, 1 - shares)) / sd)
    found = chance_by_run(chances, covariance / sd / sd.T)[-1]
    assert found == pytest.approx(shares, abs=error)


def test_errors_that_never_change_give_the_likeliest_steps_chance():
    chances = np.array([[0.2, 0.6 - 0.05 * abs(step - 5)] for step in range(8)])
    assert chance_by_run(chances, np.ones((8, 8)))[-1] == pytest.approx([0.2, 0.6], abs=1e-3)


def test_certain_steps_stay_certain_and_unknown_ones_unknown():
    chances = np.tile([0.0, 0.0, np.nan], (30, 1))
    chances[20, 1] = 1
    found = chance_by_run(chances, 0.5 + 0.5 * np.eye(30))[-1]
    assert found == pytest.approx([0, 1, np.nan], abs=1e-9, nan_ok=True)
