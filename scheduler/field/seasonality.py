"""Daily, weekly and yearly patterns, by harmonic regression with a prior that locations share."""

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
"""The harmonics that are tried for each period. The daily and weekly ones go up to the fastest that
hourly readings can show. Every seventh weekly harmonic is a daily one, and is left out."""
MOST_READINGS = 768
"""The regression uses at most this many readings of each location."""
DURATION_TOLERANCE = 0.02
"""Two durations that differ by less than this share count as equal."""


@dataclass(frozen=True, eq=False)
class Seasonality:
    """Each location's sum of harmonics, in multiples of its own scale.

    Attributes
    ----------
    periods, frequencies
        (harmonic): the period of the pattern that it belongs to, in seconds, and its frequency in
        Hz.
    amplitudes
        (location, a cosine and a sine for each harmonic)
    scale_slope
        (location): how fast errors grow with the pattern's level, as traffic counts' errors do by
        day. The seasonal scale is `1 + scale_slope * level`.
    variance
        (location): the variance of the fitted pattern's error. It is large if a fixed polling order
        never reads the location at some hours of the week.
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
        """The seasonal pattern's level, and the seasonal scale, which multiplies the errors."""
        level = np.vecdot(_waves(times, self.frequencies), self.amplitudes[rows], dtype=float)
        return level, np.maximum(1 + self.scale_slope[rows] * level, tuning.LEAST_NOISE_SHARE)

    def following(self, tracks: Tracks, deviations: Array, now: float) -> Self:
        """A copy whose daily and weekly patterns are adjusted to fit recent readings better.

        `deviations` says how far each reading in `tracks` is from the unadjusted baseline.
        """
        anomalies, hours = _without_daily_mean(tracks, deviations)
        amplitudes, read = self.amplitudes.copy(), np.diff(tracks.edges).nonzero()[0]
        starts, which = tracks.edges[read], read.searchsorted(tracks.row)
        # First rescale the daily pattern by one factor, since weather such as cloud changes its
        # size at all locations at once. The factor comes from a regression on about the last day.
        daily = self.periods == DAY
        columns = daily.repeat(2)
        waves = _waves(tracks.time, self.frequencies[daily])
        pattern = np.vecdot(waves, amplitudes[:, columns][tracks.row], dtype=float)
        weighted = pattern * hours * np.exp((tracks.time - now) / DAY) / len(read)
        growth = tuning.LASTING_GROWTH * (weighted @ anomalies) / (weighted @ pattern + 1)
        amplitudes[:, columns] *= 1 + growth
        anomalies -= growth * pattern

        # Then adjust the shape of each location's daily and weekly patterns.
        for period in {DAY, WEEK}.intersection(self.periods.tolist()):
            harmonics = self.periods == period
            weights = hours * tuning.RECENT_MEMORY ** ((now - tracks.time) / period)
            waves = _waves(tracks.time, self.frequencies[harmonics])
            moments = np.add.reduceat(
                waves * (weights * anomalies).astype(np.float32)[:, None], starts
            )
            # This is one iteration of steepest descent on a ridge regression, with an exact line
            # search. The penalty gives the learned pattern the weight of one period of hourly
            # readings.
            fitted, squares = (
                np.vecdot(waves, moments[which]),
                np.vecdot(moments, moments, dtype=float),
            )
            spread = np.add.reduceat(weights * fitted.astype(float) ** 2, starts)
            share = squares / (spread + squares * period / HOUR / 2 + 1e-300)
            amplitudes[np.ix_(read, harmonics.repeat(2))] += share[:, None] * moments
        return replace(self, amplitudes=amplitudes)


def _without_daily_mean(tracks: Tracks, deviations: Array) -> tuple[Array, Array]:
    """Each deviation minus its location's mean over the 24 hours around it, and a weight for each.

    If that mean were left in, a few warm days would be taken for part of the pattern. The weights
    make an hour count once, however many readings it holds.
    """
    days = (tracks.time - tracks.time.min()) / DAY
    # Shifting each location's times clear of the others' lets one search serve all locations.
    keys = days + tracks.row * (days.max() + 2)
    start, stop = keys.searchsorted(keys - 0.5), keys.searchsorted(keys + 0.5)
    # Rebuild the series from capped changes, so that one huge jump does not distort the means.
    changes = np.nan_to_num(tracks.changes(deviations))
    limit = tuning.LARGEST_CHANGE * typical(np.abs(changes))
    levels = changes.clip(-limit, limit).cumsum()
    sums = np.concatenate([[0], levels.cumsum()])
    anomalies = levels - (sums[stop] - sums[start]) / (stop - start)
    return anomalies, np.minimum(DAY / HOUR / (stop - start), 1)


def is_read_regularly(tracks: Tracks, interval: float) -> bool:
    """Whether most readings come `interval` seconds after the same location's previous reading."""
    regular = np.abs(tracks.changes(tracks.time) / interval - 1) < DURATION_TOLERANCE
    return bool(2 * np.count_nonzero(regular) > len(tracks))


def is_round_robin(tracks: Tracks, interval: float) -> bool:
    """Whether the locations are read at regular intervals and in turn, rather than all at once."""
    return (
        is_read_regularly(tracks, interval)
        and typical(np.diff(np.unique(tracks.time))) < interval / 2
    )


def fit_seasonality(
    tracks: Tracks, residuals: Array, interval: float, span: float
) -> tuple[Seasonality, Array]:
    """Fits the daily, weekly and yearly patterns in turn, each to what the earlier ones left.

    Returns the patterns, and the residuals with the patterns removed and divided by the seasonal
    scale. `interval` is the usual time between a location's readings and `span` is the record's
    length, both in seconds.
    """
    size, level = tracks.locations + 1, np.zeros(len(residuals))
    periods, frequencies, variance = np.zeros(0), np.zeros(0), np.zeros(size)
    amplitudes = np.zeros((size, 0), np.float32)
    instants, instant = np.unique(tracks.time, return_inverse=True)
    read = np.random.default_rng(0).permutation((np.diff(tracks.edges) > 2).nonzero()[0])
    groups = np.split(
        read, range(tuning.LARGEST_SINGLE_PATCH, len(read), tuning.LARGEST_SINGLE_PATCH)
    )
    for period, harmonics in HARMONICS.items():
        # Try only frequencies below the Nyquist limit of the whole network's reading times.
        candidates = harmonics[2 * harmonics * typical(np.diff(instants)) < period] / period
        if is_read_regularly(tracks, interval):
            # If the interval is a whole number of a harmonic's periods, each location is always
            # read at the same phase of that harmonic, so it cannot be fitted.
            turns = candidates * interval
            candidates = candidates[
                np.abs(turns - np.maximum(np.rint(turns), 1)) > DURATION_TOLERANCE
            ]
        if span < tuning.LEAST_PERIODS * period:
            # Three years are too long to wait, and one shows the rise and fall of the seasons.
            candidates = candidates[: int(period == YEAR and span >= period)]
        if not len(read) or not len(candidates):
            continue

        # The first group, a random sample of the locations, decides the harmonics and the prior for
        # all. A harmonic's power is about 1 if the readings are only noise.
        rest, waves = residuals - level, _waves(instants, candidates)
        gram, moment, count = _normal_equations(tracks, groups[0], rest, interval, waves, instant)
        power = (moment**2 / (diagonal(gram) + 1e-6)).mean(axis=0).reshape(-1, 2).mean(axis=1)
        if power.max() < tuning.STRONG_POWER:
            continue
        best = (-power).argsort()[: min(tuning.MOST_HARMONICS, (power > tuning.WEAK_POWER).sum())]
        kept = (2 * best[:, None] + (0, 1)).ravel()
        waves, gram, moment = waves[:, kept], gram[:, kept][:, :, kept], moment[:, kept]
        mean, precision, noise = _prior(gram, moment, count)

        # `exposed` is the share of each amplitude's error variance that reaches the estimates. It
        # is small if the harmonic's period is much longer than the interval, since nearby readings
        # then correct the error.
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

    # Find `scale_slope` by regressing the errors' size on the pattern's level. Both are normalised
    # by location, so that one regression serves all locations.
    height = np.sqrt((amplitudes**2).sum(axis=1, dtype=float) / 2) + 1e-9
    phase, errors = level / height[tracks.row], np.abs(residuals - level)
    errors /= mean_by(tracks.row, errors, size)[tracks.row] + 1e-9
    scale_slope = (errors - 1) @ phase / (phase @ phase + tuning.PRIOR_READINGS) / height
    rest = (residuals - level) / np.maximum(
        1 + scale_slope[tracks.row] * level, tuning.LEAST_NOISE_SHARE
    )
    return Seasonality(periods, frequencies, amplitudes, scale_slope, variance), rest


def _misses_hours_of_the_week(tracks: Tracks, interval: float) -> bool:
    """Whether round robin reads each location at the same few hours of the week, every week."""
    turns = WEEK / interval
    return abs(turns - round(turns)) < DURATION_TOLERANCE and is_round_robin(tracks, interval)


def _aliased_power(amplitudes: Floats, harmonics: int) -> Array:
    """The variance of a daily pattern's error, if each hour was read on only one day of the week.

    If 09:00 is only ever read on Mondays, then whatever is special about Mondays is fitted as part
    of the daily pattern. Such aliasing adds about the same power to every harmonic. A true pattern
    has few strong harmonics, so the median harmonic's power measures the aliasing. The result is
    doubled, since an estimate for Tuesday 09:00 both includes Monday's effect and lacks Tuesday's.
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
    """For each location in `rows`, the harmonic regression's XᵀX, Xᵀy and number of observations.

    Successive residuals are correlated, so the regression is first whitened to unit variance as if
    they were an AR(1) process (the Cochrane-Orcutt method). `waves` has a row for each distinct
    time, and `instant` gives each reading's row in it.
    """
    pairs = np.diff(tracks.edges)[rows, None] - 1
    counter = np.arange(min(pairs.max(), MOST_READINGS))
    # Sample pairs of successive readings. The stride is jittered by the golden ratio, so that the
    # sample does not keep hitting the same phase of a pattern.
    index = ((counter + counter * 0.618 % 1) * np.maximum(pairs / len(counter), 1)).astype(np.intp)
    exists = index < pairs
    before = tracks.edges[rows, None] + index * exists
    old, new = residuals[before] * exists, residuals[before + 1] * exists
    correlation = np.median(2 * np.vecdot(old, new) / ((old**2 + new**2).sum(axis=1) + 1e-9))
    correlation = np.clip(correlation, 0.01, 0.999)
    carried = correlation ** ((tracks.time[before + 1] - tracks.time[before]) / interval)
    weight = exists / np.sqrt(1 - carried**2 + tuning.LEAST_NOISE_SHARE * (1 - correlation**2))
    y, count = new - carried * old, exists.sum(axis=1)
    weight /= np.sqrt(((weight * y) ** 2).sum(axis=1) / count + 1e-4)[:, None]
    x = waves[instant[before + 1]] - carried[..., None].astype(np.float32) * waves[instant[before]]
    x = x * weight[..., None]
    return x.swapaxes(1, 2) @ x, ((weight * y)[:, None] @ x)[:, 0], count


def _prior(gram: Array, moment: Array, count: Rows) -> tuple[Array, Array, float]:
    """Fits the normal prior that the locations' amplitudes share, by expectation maximisation.

    The arguments come from `_normal_equations`. Returns the prior's mean, its precision matrix
    times the noise variance, and the noise variance.
    """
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
