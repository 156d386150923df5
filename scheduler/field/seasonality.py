"""Daily, weekly and yearly cycles: harmonic regression, with a prior that the locations share."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.field import tuning
from scheduler.field.kernel import Floats, diagonal
from scheduler.field.transform import mean_by, typical
from scheduler.screening import Tracks

HOUR, DAY, WEEK, YEAR = 3600.0, 86400.0, 7 * 86400.0, 365.25 * 86400.0
HARMONICS = {
    DAY: np.arange(1, 12),
    WEEK: np.array([each for each in range(1, 84) if each % 7]),
    YEAR: np.arange(1, 4),
}
"""By period. The daily and weekly harmonics go up to the fastest that hourly readings can show."""
MOST_READINGS = 768
"""The regression uses at most this many readings of each location."""
IN_STEP = 0.02
"""Two durations that differ by less than this share count as equal."""


@dataclass(frozen=True, eq=False)
class Seasonality:
    """Each location's sum of harmonics, in multiples of its own scale.

    Attributes
    ----------
    periods, frequencies
        (harmonic): the cycle that each belongs to, in seconds, and its turns a second.
    amplitudes
        (location, a cosine and a sine for each harmonic)
    scale_slope
        (location): how errors grow with the cycle's level, as those of counts do by day.
    variance
        (location): that of the fitted cycles' error. It is large where a rota misses some hours.
    """

    periods: Array
    frequencies: Array
    amplitudes: Floats
    scale_slope: Array
    variance: Array

    def __getitem__(self, rows: Rows) -> Self:
        own = "amplitudes", "scale_slope", "variance"
        return replace(self, **{name: getattr(self, name)[rows] for name in own})

    def at(self, rows: Rows, times: Array) -> tuple[Array, Array]:
        """The cycles' level, and the scale of the errors about it."""
        level = np.vecdot(_waves(times, self.frequencies), self.amplitudes[rows], dtype=float)
        return level, np.maximum(1 + self.scale_slope[rows] * level, tuning.LEAST_NOISE_SHARE)

    def following(self, tracks: Tracks, deviations: Array, now: float) -> Self:
        """With the daily and weekly amplitudes moved by what recent deviations from them show."""
        rises, hours = _rises_over_day(tracks, deviations)
        amplitudes, read = self.amplitudes.copy(), np.diff(tracks.edges).nonzero()[0]
        starts, which = tracks.edges[read], read.searchsorted(tracks.row)
        # First the size of the daily cycle, which the weather changes for all locations at once.
        daily = self.periods == DAY
        columns = daily.repeat(2)
        waves = _waves(tracks.time, self.frequencies[daily])
        cycle = np.vecdot(waves, amplitudes[:, columns][tracks.row], dtype=float)
        weighted = cycle * hours * np.exp((tracks.time - now) / DAY) / len(read)
        growth = tuning.LASTING_GROWTH * (weighted @ rises) / (weighted @ cycle + 1)
        amplitudes[:, columns] *= 1 + growth
        rises -= growth * cycle

        # Then the shape of each location's daily and weekly cycles.
        for period in {DAY, WEEK}.intersection(self.periods.tolist()):
            harmonics = self.periods == period
            weights = hours * tuning.RECENT_MEMORY ** ((now - tracks.time) / period)
            waves = _waves(tracks.time, self.frequencies[harmonics])
            moments = np.add.reduceat(waves * (weights * rises).astype(np.float32)[:, None], starts)
            # This is one exact gradient step of a ridge regression. The penalty makes the learned
            # pattern weigh as much as one more period of hourly readings.
            fitted, squares = (
                np.vecdot(waves, moments[which]),
                np.vecdot(moments, moments, dtype=float),
            )
            spread = np.add.reduceat(weights * fitted.astype(float) ** 2, starts)
            share = squares / (spread + squares * period / HOUR / 2 + 1e-300)
            amplitudes[np.ix_(read, harmonics.repeat(2))] += share[:, None] * moments
        return replace(self, amplitudes=amplitudes)


def _rises_over_day(tracks: Tracks, deviations: Array) -> tuple[Array, Array]:
    """Each deviation less its location's mean over the day around it, and its weight.

    Without that mean, a warm spell would be taken for part of the cycle. The weights make an hour
    count once, however many readings it holds.
    """
    days = (tracks.time - tracks.time.min()) / DAY
    keys = days + tracks.row * (days.max() + 2)
    start, stop = keys.searchsorted(keys - 0.5), keys.searchsorted(keys + 0.5)
    changes = np.nan_to_num(tracks.changes(deviations))
    limit = tuning.LARGEST_CHANGE * typical(np.abs(changes))
    levels = changes.clip(-limit, limit).cumsum()
    sums = np.concatenate([[0], levels.cumsum()])
    rises = levels - (sums[stop] - sums[start]) / (stop - start)
    return rises, np.minimum(DAY / HOUR / (stop - start), 1)


def is_rota(tracks: Tracks, interval: float) -> bool:
    """Whether most readings come one interval after their location's last."""
    regular = np.abs(tracks.changes(tracks.time) / interval - 1) < IN_STEP
    return bool(2 * np.count_nonzero(regular) > len(tracks))


def is_read_in_turn(tracks: Tracks, interval: float) -> bool:
    """Whether the locations follow a rota, and are not all read together."""
    return is_rota(tracks, interval) and typical(np.diff(np.unique(tracks.time))) < interval / 2


def fit_seasonality(
    tracks: Tracks, residuals: Array, interval: float, span: float
) -> tuple[Seasonality, Array]:
    """The cycles, and the residuals without them. The periods are fitted one after another."""
    size, level = tracks.locations + 1, np.zeros(len(residuals))
    periods, frequencies, variance = np.zeros(0), np.zeros(0), np.zeros(size)
    amplitudes = np.zeros((size, 0), np.float32)
    instants, instant = np.unique(tracks.time, return_inverse=True)
    read = np.random.default_rng(0).permutation((np.diff(tracks.edges) > 2).nonzero()[0])
    groups = np.split(
        read, range(tuning.LARGEST_SINGLE_PATCH, len(read), tuning.LARGEST_SINGLE_PATCH)
    )
    for period, harmonics in HARMONICS.items():
        candidates = harmonics[2 * harmonics * typical(np.diff(instants)) < period] / period
        if is_rota(tracks, interval):
            # A rota that is in step with a harmonic shows each location at one phase of it only.
            turns = candidates * interval
            candidates = candidates[np.abs(turns - np.maximum(np.rint(turns), 1)) > IN_STEP]
        if span < tuning.LEAST_PERIODS * period or not len(read) or not len(candidates):
            continue

        # One group of locations chooses the harmonics and the prior for all.
        rest, waves = residuals - level, _waves(instants, candidates)
        gram, moment, count = _normal_equations(tracks, groups[0], rest, interval, waves, instant)
        power = (moment**2 / (diagonal(gram) + 1e-6)).mean(axis=0).reshape(-1, 2).mean(axis=1)
        if power.max() < tuning.STRONG_POWER:
            continue
        best = (-power).argsort()[: min(tuning.MOST_HARMONICS, (power > tuning.WEAK_POWER).sum())]
        kept = (2 * best[:, None] + (0, 1)).ravel()
        waves, gram, moment = waves[:, kept], gram[:, kept][:, :, kept], moment[:, kept]
        mean, precision, noise = _prior(gram, moment, count)

        # An error in a harmonic that is slow beside the interval does little harm, since nearby
        # readings correct it.
        exposed = np.minimum(4 * interval * candidates[best], 1).repeat(2) ** 2
        fitted = np.tile(mean, (size, 1)).astype(np.float32)
        for group in groups:
            if group is not groups[0]:
                gram, moment, _ = _normal_equations(tracks, group, rest, interval, waves, instant)
            covariance = np.linalg.inv(gram + precision)
            fitted[group] = np.vecdot(covariance, (moment + precision @ mean)[:, None])
            variance[group] += noise * diagonal(covariance) @ exposed / 3
        if period == DAY and _misses_hours_of_the_week(tracks, interval):
            variance += _aliased_power(fitted, len(harmonics))
        level += np.vecdot(waves[instant], fitted[tracks.row])
        periods = np.r_[periods, np.full(len(best), period)]
        frequencies, amplitudes = np.r_[frequencies, candidates[best]], np.c_[amplitudes, fitted]

    # One regression, of the errors' size on the cycles' level, serves all locations.
    height = np.sqrt((amplitudes**2).sum(axis=1, dtype=float) / 2) + 1e-9
    phase, errors = level / height[tracks.row], np.abs(residuals - level)
    errors /= mean_by(tracks.row, errors, size)[tracks.row] + 1e-9
    scale_slope = (errors - 1) @ phase / (phase @ phase + tuning.PRIOR_READINGS) / height
    rest = (residuals - level) / np.maximum(
        1 + scale_slope[tracks.row] * level, tuning.LEAST_NOISE_SHARE
    )
    return Seasonality(periods, frequencies, amplitudes, scale_slope, variance), rest


def _misses_hours_of_the_week(tracks: Tracks, interval: float) -> bool:
    """Whether a rota reads each location at the same few hours, week after week."""
    turns = WEEK / interval
    return abs(turns - round(turns)) < IN_STEP and is_read_in_turn(tracks, interval)


def _aliased_power(amplitudes: Floats, harmonics: int) -> Array:
    """The variance of a daily pattern's error, where each hour was seen on one weekday only.

    The differences between weekdays then pass for daily harmonics, about equally for each. A true
    pattern has few strong harmonics, so the median one shows how large those differences are. They
    count twice: the fitted weekday's is wrongly in the pattern, and the wanted weekday's is not.
    """
    power = np.zeros((len(amplitudes), harmonics))
    power[:, : amplitudes.shape[1] // 2] = (amplitudes[:, ::2] ** 2 + amplitudes[:, 1::2] ** 2) / 2
    return np.asarray(2 * harmonics * np.median(power, axis=1))


def _waves(times: Array, frequencies: Array) -> Floats:
    """A cosine and a sine for each frequency, on a new last axis."""
    turns = times[..., None, None] * frequencies[:, None] + (0.25, 0)
    angles = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    return np.sin(angles).reshape(*times.shape, 2 * len(frequencies))


def _normal_equations(
    tracks: Tracks, rows: Rows, residuals: Array, interval: float, waves: Floats, instant: Rows
) -> tuple[Array, Array, Rows]:
    """Each row's XᵀX, Xᵀy and count, after Cochrane and Orcutt's whitening to unit variance."""
    pairs = np.diff(tracks.edges)[rows, None] - 1
    slots = np.arange(min(pairs.max(), MOST_READINGS))
    # A stride made uneven by the golden ratio cannot fall in step with a cycle.
    index = ((slots + slots * 0.618 % 1) * np.maximum(pairs / len(slots), 1)).astype(np.intp)
    present = index < pairs
    before = tracks.edges[rows, None] + index * present
    old, new = residuals[before] * present, residuals[before + 1] * present
    correlation = np.median(2 * np.vecdot(old, new) / ((old**2 + new**2).sum(axis=1) + 1e-9))
    correlation = np.clip(correlation, 0.01, 0.999)
    memory = correlation ** ((tracks.time[before + 1] - tracks.time[before]) / interval)
    weight = present / np.sqrt(1 - memory**2 + tuning.LEAST_NOISE_SHARE * (1 - correlation**2))
    y, count = new - memory * old, present.sum(axis=1)
    weight /= np.sqrt(((weight * y) ** 2).sum(axis=1) / count + 1e-4)[:, None]
    x = waves[instant[before + 1]] - memory[..., None].astype(np.float32) * waves[instant[before]]
    x = x * weight[..., None]
    return x.swapaxes(1, 2) @ x, ((weight * y)[:, None] @ x)[:, 0], count


def _prior(gram: Array, moment: Array, count: Rows) -> tuple[Array, Array, float]:
    """The amplitudes' mean and precision, and the noise, by expectation maximisation."""
    size, information = len(gram), diagonal(gram).mean(axis=0) + 1e-6
    mean, noise = np.zeros(moment.shape[1]), 1.0
    precision = np.diag(information**2 / ((moment**2).mean(axis=0) + information))
    for _ in range(5):
        covariance = np.linalg.inv(gram / noise + precision)
        own = np.vecdot(covariance, (moment / noise + precision @ mean)[:, None])
        explained = own * (2 * moment - np.vecdot(gram, own[:, None]))
        noise = max(1 - (explained.sum() - (gram * covariance).sum()) / count.sum(), 0.05)
        mean = own.sum(axis=0) / (size + 1)
        spread = (own - mean).T @ (own - mean) + covariance.sum(axis=0)
        # The prior is regularised as if ten more locations had shown uncorrelated harmonics.
        precision = np.linalg.inv(spread + 10 / size * np.diag(spread.diagonal())) * (size + 10)
    return mean, precision * noise, noise
