"""What people use today. Each peer trains on the whole first quarter, and gets the same k.

A peer yields one run for each of its settings, and the benchmark keeps the best in hindsight.
"""

import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from replay.scoring import Run, fill_unknown, first_scored
from replay.transport import Estimates


def pysensors(truth: np.ndarray, k: int) -> Iterator[Run]:
    """Fixed placement by QR pivoting on an SVD basis, and reconstruction from those k."""
    from pysensors import SSPOR
    from pysensors.basis import SVD
    from pysensors.optimizers import CCQR

    start, size = first_scored(len(truth)), truth.shape[1]
    # It cannot take gaps, so it trains on rows filled with their mean.
    training = np.nan_to_num(fill_unknown(truth[:start]), nan=np.nanmean(truth[:start]))
    gaps = np.isnan(truth[:start]).mean(axis=0)
    modes = {min(each, size - 1, start - 1) for each in (1, k // 2 or 1, k, 2 * k, 4 * k, size)}
    for count, centred, avoid_gaps in product(sorted(modes), (True, False), {False, gaps.any()}):
        mean = training.mean(axis=0) * centred
        placement = CCQR(sensor_costs=gaps * avoid_gaps)
        model = SSPOR(SVD(count, random_state=0), placement, n_sensors=k)
        with warnings.catch_warnings(action="ignore"):  # it warns when modes are fewer than k
            model.fit(training - mean, seed=0)
        sensors = model.get_selected_sensors()
        polled = np.zeros(truth.shape, bool)
        polled[:, sensors] = True
        # A sensor with no answer takes the others' mean, or else its own last answer.
        seen = pd.DataFrame(fill_unknown(truth[:, sensors] - mean[sensors])).ffill().fillna(0)
        usual = model.singular_values.mean()
        ways = [{"noise": usual * share} for share in (0.01, 0.1, 0.3, 1)]
        for way in [{"method": "unregularized"}] * (count <= k) + ways:
            yield _run(truth, polled, model.predict(seen.to_numpy(), **way) + mean)


def kalman_whittle(truth: np.ndarray, k: int) -> Iterator[Run]:
    """A scalar Kalman filter a location, AR(1) or a random walk, polled by the Whittle index.

    Readings are exact, so a filter's variance v depends only on the steps h since its last
    poll, and the index has the closed form h·v(h) − Σ v(j) over j < h.
    """
    steps, size = truth.shape
    start = first_scored(steps)
    training = pd.DataFrame(truth[:start])
    mean = training.mean().fillna(training.mean().mean()).to_numpy()
    anomaly = training - mean
    pairs = anomaly.shift() * anomaly
    fitted = (pairs.mean() / (anomaly**2).mean()).clip(0, 1)
    for memory in (fitted.fillna(fitted.mean()).to_numpy(), np.ones(size)):
        noise = ((anomaly - memory * anomaly.shift()) ** 2).mean()
        noise = noise.fillna(noise.mean()).to_numpy()
        estimate = training.ffill().iloc[-1].fillna(pd.Series(mean)).to_numpy()
        age, variance, total = np.zeros((3, size))
        polled, estimates = np.zeros(truth.shape, bool), np.full(truth.shape, np.nan)
        for step in range(start, steps):
            age, total = age + 1, total + variance
            estimate, variance = mean + memory * (estimate - mean), memory**2 * variance + noise
            picks = np.argsort(total - age * variance, kind="stable")[:k]
            polled[step, picks] = True
            # An unanswered poll also restarts the index, or a dead sensor would take every poll.
            age[picks] = variance[picks] = total[picks] = 0
            answered = polled[step] & ~np.isnan(truth[step])
            estimates[step] = estimate = np.where(answered, truth[step], estimate)
        yield _run(truth, polled, estimates)


def _run(truth: np.ndarray, polled: np.ndarray, estimates: np.ndarray) -> Run:
    """Peers get the same courtesies as the field model: exact polls, and no false negatives."""
    if np.nanmin(truth) >= 0:
        estimates = estimates.clip(0)
    estimates = np.where(polled & ~np.isnan(truth), truth, estimates)
    return Run(polled, Estimates(estimates, estimates, estimates))


PEERS = {"PySensors": pysensors, "Kalman, Whittle": kalman_whittle}
