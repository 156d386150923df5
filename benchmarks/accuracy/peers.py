"""Other tools that estimate a field from a few readings.

Each trains on every reading of the first quarter, and then gets the same k as the field model.
A peer that has settings yields one run for each choice of them, so that the best can be reported.
"""

import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from replay.networks.transport import Intervals
from replay.scoring import Run, fill_unknown, first_scored
from replay.tables import Table


def pysensors(truth: np.ndarray, k: int) -> Iterator[Run]:
    """Places k sensors once, by QR pivoting on an SVD basis, and reconstructs the rest."""
    from pysensors import SSPOR
    from pysensors.basis import SVD
    from pysensors.optimizers import CCQR

    start, size = first_scored(len(truth)), truth.shape[1]
    training = _without_gaps(truth[:start])
    gaps = np.isnan(truth[:start]).mean(axis=0)
    modes = {min(each, size - 1, start - 1) for each in (1, k // 2 or 1, k, 2 * k, 4 * k, size)}
    for count, centred, avoid_gaps in product(sorted(modes), (True, False), {False, gaps.any()}):
        mean = training.mean(axis=0) * centred
        placement = CCQR(sensor_costs=gaps * avoid_gaps)
        model = SSPOR(SVD(count, random_state=0), placement, n_sensors=k)
        with warnings.catch_warnings(action="ignore"):  # It warns when modes are fewer than k.
            model.fit(training - mean, seed=0)
        usual = model.singular_values.mean()
        ways = [{"noise": usual * share} for share in (0.01, 0.1, 0.3, 1)]
        for way in [{"method": "unregularized"}] * (count <= k) + ways:
            yield _reconstruct(model, truth, mean, **way)


def default_pysensors(truth: np.ndarray, k: int) -> Run:
    from pysensors import SSPOR

    with warnings.catch_warnings(action="ignore"):  # It warns about its own defaults.
        model = SSPOR(n_sensors=k).fit(_without_gaps(truth[: first_scored(len(truth))]), seed=0)
        return _reconstruct(model, truth, np.zeros(truth.shape[1]))


def _without_gaps(training: np.ndarray) -> np.ndarray:
    """PySensors cannot train on gaps, so each is filled with the mean of its row."""
    return np.nan_to_num(fill_unknown(training), nan=np.nanmean(training))


def _reconstruct(model: Any, truth: np.ndarray, mean: np.ndarray, **way: object) -> Run:
    sensors, polled = model.get_selected_sensors(), np.zeros(truth.shape, bool)
    polled[:, sensors] = True
    # A missing reading becomes the other sensors' mean or, if all are missing, the last value.
    seen = pd.DataFrame(fill_unknown(truth[:, sensors] - mean[sensors])).ffill().fillna(0)
    return _run(truth, polled, model.predict(seen.to_numpy(), **way) + mean)


def trained_filter(table: Table, k: int) -> Iterator[Run]:
    """A Kalman filter that polls greedily, after BBQ (Deshpande et al., VLDB 2004).

    It models each location as an hourly mean, a slowly drifting level and a ridge VAR(1).
    """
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
        # Filling the gaps hid some of the noise, so it is added back.
        noise += np.diag(1e-6 + training.isna().mean() * noise.diagonal())
        # The state is each location's anomaly, then the level that it returns to.
        step = np.block([[lagged, eye - lagged], [zero, eye]])
        noise = np.block([[noise, zero], [zero, drift * eye]])
        state, cov = np.r_[past[-1], np.zeros(size)], np.zeros_like(noise)
        polled, estimates = np.zeros(truth.shape, bool), np.full(truth.shape, np.nan)
        back_at = np.zeros(size)
        for now in range(start, steps):
            state, cov = step @ state, step @ cov @ step.T + noise
            for _ in range(k):
                gains = cov[:size, :size] ** 2 @ sd**2 / (cov.diagonal()[:size] + 1e-9)
                pick = np.where(polled[now] | (back_at > now), -1, gains).argmax()
                polled[now, pick] = True
                if np.isnan(anomaly[now, pick]):
                    back_at[pick] = now + size / k  # A dead sensor must not take every poll.
                    continue
                gain = cov[pick] / (cov[pick, pick] + 1e-9)
                state = state + gain * (anomaly[now, pick] - state[pick])
                cov = cov - np.outer(gain, cov[pick])
            estimates[now] = mean[now] + sd * state[:size]
        yield _run(truth, polled, estimates)


def straight_lines(truth: np.ndarray, polled: np.ndarray) -> Run:
    """Estimates the past by joining each location's polled readings with straight lines."""
    seen = pd.DataFrame(np.where(polled, truth, np.nan))
    return _run(truth, polled, seen.interpolate(limit_direction="both").to_numpy())


def factor_model(readings: pd.DataFrame) -> Any:
    """statsmodels' model with three common factors, and an AR(1) for each location."""
    from statsmodels.tsa.statespace.dynamic_factor_mq import DynamicFactorMQ

    return DynamicFactorMQ(readings, factors=1, factor_multiplicities=3)


def dynamic_factors(truth: np.ndarray, polled: np.ndarray) -> Run:
    """Estimates the past with `factor_model`, trained on the first quarter's last 300 steps."""
    start = first_scored(len(truth))
    since = max(start - 300, 0)
    seen = pd.DataFrame(np.where(polled, truth, np.nan))[since:].reset_index(drop=True)
    seen = seen.loc[:, seen[: start - since].std() > 0]
    model = factor_model(seen[: start - since])
    with warnings.catch_warnings(action="ignore"):  # It warns that EM was stopped early.
        fitted = model.fit(maxiter=20).apply(seen, retain_standardization=True)
        smoothed = fitted.predict(information_set="smoothed").to_numpy()
    estimates = straight_lines(truth, polled).estimates.estimate.copy()
    # On drifting records it diverges, so it is held to the range that was seen.
    estimates[since:, seen.columns] = smoothed.clip(seen.min().to_numpy(), seen.max().to_numpy())
    return _run(truth, polled, estimates)


def _run(truth: np.ndarray, polled: np.ndarray, estimates: np.ndarray) -> Run:
    """A peer's run, with the two corrections that the field model makes for itself.

    Polled readings are kept exact, and a quantity that is never negative gets no negative estimate.
    """
    if np.nanmin(truth) >= 0:
        estimates = estimates.clip(0)
    estimates = np.where(polled & ~np.isnan(truth), truth, estimates)
    return Run(polled, Intervals(estimates, estimates, estimates))
