"""What people use today. Each peer trains on the whole first quarter, and gets the same k.

A peer with settings yields one run for each, and the benchmark keeps the best in hindsight.
"""

import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from replay.networks.transport import Estimates
from replay.scoring import Run, fill_unknown, first_scored
from replay.tables import Table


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


def trained_filter(table: Table, k: int) -> Iterator[Run]:
    """BBQ (Deshpande et al., VLDB 2004): a daily mean, a ridge VAR(1), a level and greedy polls."""
    truth, (steps, size) = table.values, table.values.shape
    start = first_scored(steps)
    training = pd.DataFrame(truth[:start])
    hours = table.times // 3600 % 24 * (table.step_seconds * start >= 2 * 86400)
    mean = training.groupby(hours[:start]).mean().reindex(hours).fillna(training.mean())
    mean = mean.fillna(np.nanmean(training)).to_numpy()
    sd = np.nan_to_num((training - mean[:start]).std().to_numpy(), nan=np.nanstd(training)) + 1e-9
    anomaly = (truth - mean) / sd
    past = np.nan_to_num(fill_unknown(anomaly[:start]))
    eye, zero = np.eye(size), np.zeros((size, size))
    for ridge, drift in product((0.001, 0.03), (0, 0.001)):
        gram = past[:-1].T @ past[:-1] + ridge * start * eye
        lagged = np.linalg.solve(gram, past[:-1].T @ past[1:]).T
        noise = np.cov((past[1:] - past[:-1] @ lagged.T).T)
        noise += np.diag(1e-6 + training.isna().mean() * noise.diagonal())  # gaps were filled in
        # The state is each location's anomaly, then the level that it returns to.
        step = np.block([[lagged, eye - lagged], [zero, eye]])
        noise = np.block([[noise, zero], [zero, drift * eye]])
        state, doubt = np.r_[past[-1], np.zeros(size)], np.zeros_like(noise)
        polled, estimates = np.zeros(truth.shape, bool), np.full(truth.shape, np.nan)
        resting = np.zeros(size)
        for now in range(start, steps):
            state, doubt = step @ state, step @ doubt @ step.T + noise
            for _ in range(k):
                gains = doubt[:size, :size] ** 2 @ sd**2 / (doubt.diagonal()[:size] + 1e-9)
                pick = np.where(polled[now] | (resting > now), -1, gains).argmax()
                polled[now, pick] = True
                if np.isnan(anomaly[now, pick]):
                    resting[pick] = now + size / k  # or a dead sensor would take every poll
                    continue
                gain = doubt[pick] / (doubt[pick, pick] + 1e-9)
                state = state + gain * (anomaly[now, pick] - state[pick])
                doubt = doubt - np.outer(gain, doubt[pick])
            estimates[now] = mean[now] + sd * state[:size]
        yield _run(truth, polled, estimates)


def straight_lines(truth: np.ndarray, polled: np.ndarray) -> Run:
    """Between each location's polls, in hindsight."""
    seen = pd.DataFrame(np.where(polled, truth, np.nan))
    return _run(truth, polled, seen.interpolate(limit_direction="both").to_numpy())


def dynamic_factors(truth: np.ndarray, polled: np.ndarray) -> Run:
    """statsmodels' DynamicFactorMQ, trained on the end of the first quarter, in hindsight."""
    from statsmodels.tsa.statespace.dynamic_factor_mq import DynamicFactorMQ

    start = first_scored(len(truth))
    since = max(start - 300, 0)
    seen = pd.DataFrame(np.where(polled, truth, np.nan))[since:].reset_index(drop=True)
    seen = seen.loc[:, seen[: start - since].std() > 0]
    with warnings.catch_warnings(action="ignore"):  # it warns when EM is stopped
        model = DynamicFactorMQ(seen[: start - since], factors=1, factor_multiplicities=3)
        fitted = model.fit(maxiter=20).apply(seen, retain_standardization=True)
        smoothed = fitted.predict(information_set="smoothed").to_numpy()
    estimates = straight_lines(truth, polled).estimates.estimate.copy()
    # On drifting records it diverges, so it is held to the range that was seen.
    estimates[since:, seen.columns] = smoothed.clip(seen.min().to_numpy(), seen.max().to_numpy())
    return _run(truth, polled, estimates)


def _run(truth: np.ndarray, polled: np.ndarray, estimates: np.ndarray) -> Run:
    """Peers get the same courtesies as the field model: exact polls, and no false negatives."""
    if np.nanmin(truth) >= 0:
        estimates = estimates.clip(0)
    estimates = np.where(polled & ~np.isnan(truth), truth, estimates)
    return Run(polled, Estimates(estimates, estimates, estimates))
