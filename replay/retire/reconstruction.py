"""Stations that are never read again, estimated from those that stay.

The service's field model needs every location read now and then, so it cannot stand in for a
retired one. This is a ridge regression on the kept stations, their recent past and the calendar.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from replay.retire.ranking import Posterior
from replay.tables.table import Array

DAY = 86_400
# Variances that regularise the fit, for series scaled to a variance of 1.
READING_NOISE = 0.003
AVERAGE_NOISE = 0.1
COMMON_SHIFT = 0.3
"""Of a shift in all stations at once, such as a season that the training has not seen."""
CYCLES_TO_TRUST = 5
"""A cycle that the training saw this many times is believed by half."""
AVERAGE_STEPS = 3


class Reconstruction:
    """What `values`, steps by stations, show of how the stations move together."""

    def __init__(self, times: Array, values: Array) -> None:
        heard = ~np.isnan(values).all(axis=1)
        self._times, values = times[heard], values[heard]
        self._present = np.mean(~np.isnan(values), axis=0)
        self._floor = 0.0 if np.nanmin(values) >= 0 else -np.inf
        filled = _without_gaps(values)
        self._mean, self._sd = _moments(filled)
        self._scaled = (filled - self._mean) / self._sd

    def estimate(self, kept: Sequence[int], times: Array, values: Array) -> Array:
        """Every station at each time, from the `kept` columns of that row and earlier ones."""
        kept = list(kept)
        readings, training = values[:, kept], self._scaled[:, kept]
        scaled = (readings - self._mean[kept]) / self._sd[kept]
        scaled = _conditional_mean(scaled, _covariance(training))

        cycles, cycle_noise = self._cycles(self._times)
        known = np.hstack([training, _recent(training), cycles])
        centre = known.mean(axis=0)
        known -= centre
        noise = np.r_[np.repeat([READING_NOISE, AVERAGE_NOISE], len(kept)), cycle_noise]
        shift = np.r_[np.ones(2 * len(kept)), np.zeros(len(cycle_noise))]
        weights = np.linalg.solve(
            known.T @ known / len(known) + COMMON_SHIFT * np.outer(shift, shift) + np.diag(noise),
            known.T @ self._scaled / len(known) + COMMON_SHIFT * shift[:, None],
        )
        given = np.hstack([scaled, _recent(scaled), self._cycles(times)[0]]) - centre
        estimates = np.maximum(self._mean + self._sd * (given @ weights), self._floor)
        estimates[:, kept] = np.where(np.isnan(readings), estimates[:, kept], readings)
        return np.asarray(estimates)

    def prior(self) -> Posterior:
        """What is unknown of the stations when none is kept, and only the calendar is known."""
        cycles, noise = self._cycles(self._times)
        cycles = cycles - cycles.mean(axis=0)
        gram = cycles.T @ cycles + len(cycles) * np.diag(noise)
        rest = self._scaled - cycles @ np.linalg.solve(gram, cycles.T @ self._scaled)
        # A station that often gives no answer counts as a noisy one.
        gaps = (1 - self._present) / np.maximum(self._present, 1e-6)
        return Posterior(rest.T @ rest / len(rest) + COMMON_SHIFT, READING_NOISE + gaps, self._sd)

    def _cycles(self, times: Array) -> tuple[Array, Array]:
        """Harmonics of the day, on all days and on weekends, and of the year; and their noise."""
        step, span = np.median(np.diff(self._times)), np.ptp(self._times)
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
        return np.column_stack(columns), np.array(noise)


def _without_gaps(values: Array) -> Array:
    """Gaps start as the network's anomaly, and then move towards what the other stations imply."""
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
    """Each row's gaps, as a Gaussian with this covariance expects them from the rest of it."""
    filled, precision = np.nan_to_num(scaled), np.linalg.inv(covariance)
    pull = filled @ precision
    patterns = pd.Series(map(bytes, np.packbits(np.isnan(scaled), axis=1)))
    for rows in patterns.groupby(patterns).indices.values():
        gaps = np.isnan(scaled[rows[0]])
        cells = np.ix_(np.asarray(rows), gaps)
        filled[cells] = -np.linalg.solve(precision[np.ix_(gaps, gaps)], pull[cells].T).T
    return filled


def _covariance(scaled: Array) -> Array:
    identity = np.eye(scaled.shape[1])
    return scaled.T @ scaled / len(scaled) + COMMON_SHIFT + 10 * READING_NOISE * identity


def _moments(values: Array) -> tuple[Array, Array]:
    sd = values.std(axis=0)
    return values.mean(axis=0), np.maximum(sd, 1e-9 * (sd.max() or 1.0))


def _recent(scaled: Array) -> Array:
    """A moving average up to the step before, which carries delays such as a river's."""
    before = np.vstack([scaled[:1], scaled[:-1]])
    return pd.DataFrame(before).ewm(alpha=1 / AVERAGE_STEPS).mean().to_numpy()
