"""Estimate stations that are never read again, from those that stay.

The service's field model needs every location read now and then, so it cannot stand in for a
retired one. This is a ridge regression on the kept stations, their recent past and the calendar.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from replay.retire.ranking import StationCovariance
from replay.tables.table import Array

DAY = 86_400
# Variances that regularise the fit, for series scaled to a variance of 1.
READING_NOISE = 0.003
AVERAGE_NOISE = 0.1
COMMON_SHIFT = 0.3
"""The variance of a shift in all stations at once, as in a season that training did not see."""
CYCLES_TO_TRUST = 5
"""A daily or yearly pattern is shrunk to half its size if training covers this many periods.

It is shrunk less when training covers more.
"""
AVERAGE_STEPS = 3


class Reconstruction:
    """Learns how stations move together in the `training` steps. `values` is steps by stations."""

    def __init__(self, times: Array, values: Array, training: slice | np.ndarray) -> None:
        self._values = np.asfortranarray(values)  # by column, since estimates read a few columns
        heard = ~np.isnan(values[training]).all(axis=1)
        values = values[training][heard]
        self._present = np.mean(~np.isnan(values), axis=0)
        self._floor = 0.0 if np.nanmin(values) >= 0 else -np.inf
        filled = _without_gaps(values)
        self._mean, self._sd = _moments(filled)
        self._scaled = np.asfortranarray((filled - self._mean) / self._sd)
        self._recent = _recent(self._scaled)
        self._cycles, self._cycle_noise = _cycles(times, times[training][heard])
        self._trained_cycles = self._cycles[training][heard]

    def estimate(self, kept: Sequence[int]) -> Array:
        """Estimate every station at each step, from the `kept` stations' readings so far."""
        kept = list(kept)
        readings, training = self._values[:, kept], self._scaled[:, kept]
        scaled = (readings - self._mean[kept]) / self._sd[kept]
        scaled = _conditional_mean(scaled, _covariance(training))

        known = np.hstack([training, self._recent[:, kept], self._trained_cycles])
        centre = known.mean(axis=0)
        known -= centre
        noise = np.r_[np.repeat([READING_NOISE, AVERAGE_NOISE], len(kept)), self._cycle_noise]
        shift = np.r_[np.ones(2 * len(kept)), np.zeros(len(self._cycle_noise))]
        weights = np.linalg.solve(
            known.T @ known / len(known) + COMMON_SHIFT * np.outer(shift, shift) + np.diag(noise),
            known.T @ self._scaled / len(known) + COMMON_SHIFT * shift[:, None],
        )
        weights *= self._sd
        estimates = np.hstack([scaled, _recent(scaled), self._cycles]) @ weights
        estimates += self._mean - centre @ weights
        np.maximum(estimates, self._floor, out=estimates)
        estimates[:, kept] = np.where(np.isnan(readings), estimates[:, kept], readings)
        return np.asarray(estimates)

    def prior(self) -> StationCovariance:
        """The stations' covariance when none is kept, after removing what the calendar explains."""
        cycles = self._trained_cycles - self._trained_cycles.mean(axis=0)
        gram = cycles.T @ cycles + len(cycles) * np.diag(self._cycle_noise)
        rest = self._scaled - cycles @ np.linalg.solve(gram, cycles.T @ self._scaled)
        # A station that often gives no answer counts as a noisy one.
        gaps = (1 - self._present) / np.maximum(self._present, 1e-6)
        return StationCovariance(
            rest.T @ rest / len(rest) + COMMON_SHIFT, READING_NOISE + gaps, self._sd
        )


def _cycles(times: Array, trained: Array) -> tuple[Array, Array]:
    """Columns of daily, weekend and yearly harmonics, and the ridge penalty for each."""
    step, span = np.median(np.diff(trained)), np.ptp(trained)
    weekend = ((times // DAY + 3) % 7 >= 5).astype(float)
    columns, noise = [np.zeros(len(times))], [1.0]
    for period, harmonics, on, repeats in (
        (DAY, 5, 1.0, span / DAY),
        (DAY, 5, weekend, span / (7 * DAY)),
        (365.25 * DAY, 1, 1.0, span / (365.25 * DAY)),
    ):
        for harmonic in range(harmonics + 1) if repeats >= 2 else ():
            if 2 * harmonic * step < period:
                angle = 2 * np.pi * harmonic * times / period
                columns += [np.sqrt(2) * on * wave(angle) for wave in (np.sin, np.cos)]
                noise += [CYCLES_TO_TRUST / (span / period)] * 2
    return np.array(columns).T, np.array(noise)


def _without_gaps(values: Array) -> Array:
    """Fill the gaps in the training data.

    Each gap starts as the station's mean plus that step's mean anomaly over all stations. The
    values are then refined by a few rounds of an EM-like iteration.
    """
    gaps = np.isnan(values)
    if not gaps.any():
        return values
    frame = pd.DataFrame(values)
    anomaly = (frame - frame.mean()).mean(axis="columns")
    levels = frame.sub(anomaly, axis="index").mean()
    filled = np.where(
        gaps, np.add.outer(anomaly.to_numpy(), levels.fillna(levels.mean()).to_numpy()), values
    )
    for _ in range(5):
        mean, sd = _moments(filled)
        filled = mean + sd * _conditional_mean(
            (values - mean) / sd, _covariance((filled - mean) / sd)
        )
    return filled


def _conditional_mean(scaled: Array, covariance: Array) -> Array:
    """Fill each row's gaps with their Gaussian conditional mean, given the rest of the row."""
    missing = np.isnan(scaled)
    if not (gappy := np.flatnonzero(missing.any(axis=1))).size:
        return scaled
    filled, precision = np.where(missing, 0, scaled), np.linalg.inv(covariance)
    pull = filled[gappy] @ precision
    # Rows with the same number of gaps are solved together, in batches small enough to bound
    # memory.
    counts = missing[gappy].sum(axis=1)
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, min(len(alike), 1 + len(alike) * count**2 // 10**6)):
            gaps = np.nonzero(missing[gappy[rows]])[1].reshape(-1, count)
            blocks = precision[gaps[:, :, None], gaps[:, None, :]]
            means = np.linalg.solve(blocks, -pull[rows[:, None], gaps][..., None])
            filled[gappy[rows, None], gaps] = means[..., 0]
    return filled


def _covariance(scaled: Array) -> Array:
    identity = np.eye(scaled.shape[1])
    return scaled.T @ scaled / len(scaled) + COMMON_SHIFT + 10 * READING_NOISE * identity


def _moments(values: Array) -> tuple[Array, Array]:
    sd = values.std(axis=0)
    return values.mean(axis=0), np.maximum(sd, 1e-9 * (sd.max() or 1.0))


def _recent(scaled: Array) -> Array:
    """A moving average of earlier steps. It lets the regression learn delays, as along a river."""
    before = np.vstack([scaled[:1], scaled[:-1]])
    return pd.DataFrame(before).ewm(alpha=1 / AVERAGE_STEPS).mean().to_numpy()
