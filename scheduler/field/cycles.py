"""Daily, weekly and yearly cycles: harmonic regression, with a prior that the locations share."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.field.evidence import Tracks
from scheduler.field.kernel import Floats, diagonal
from scheduler.field.scaling import mean_by, typical

DAY = 86400.0
HARMONICS = {
    DAY: np.arange(1, 11),
    7 * DAY: np.setdiff1d(np.arange(49), np.arange(0, 49, 7)),
    365.25 * DAY: np.arange(1, 4),
}
PERIODS = 3
"""A cycle is sought once the record is this many periods long."""
SIGNIFICANT = 2.0
"""A harmonic is kept if its power is this many times that of noise."""
MOST_HARMONICS = 20
GROUP, READINGS = 64, 768
"""One regression has at most so many locations, and readings of each."""
CALMEST = 0.2
"""The least scale of the errors, at the bottom of a cycle."""


@dataclass(frozen=True, eq=False)
class Cycles:
    """Each location's sum of harmonics."""

    frequencies: Array
    amplitudes: Floats
    """(location, a cosine and a sine for each frequency)"""
    swell: Array
    """How errors grow with the cycle, as those of counts do by day."""

    doubt: Array
    """The variance of the level's error. It is large where a rota misses some hours."""

    def __getitem__(self, rows: Rows) -> Self:
        swell, doubt = self.swell[rows], self.doubt[rows]
        return replace(self, amplitudes=self.amplitudes[rows], swell=swell, doubt=doubt)

    def at(self, rows: Rows, times: Array) -> tuple[Array | float, Array | float]:
        """The cycles' level, and the scale of the errors about it."""
        if not len(self.frequencies):
            return 0.0, 1.0
        level = np.vecdot(_waves(times, self.frequencies), self.amplitudes[rows], dtype=float)
        return level, np.maximum(1 + self.swell[rows] * level, CALMEST)


def fit_cycles(tracks: Tracks, scores: Array, cycle: float) -> tuple[Cycles, Array]:
    """The cycles, and the scores without them. Each period is fitted to what the last one left."""
    size = len(tracks.edges)
    frequencies, amplitudes, level = np.zeros(0), np.zeros((size, 0), np.float32), 0 * scores
    doubt = np.zeros(size)
    instants, instant = np.unique(tracks.time, return_inverse=True)
    read = np.random.default_rng(0).permutation((np.diff(tracks.edges) > 2).nonzero()[0])
    groups = np.split(read, range(GROUP, len(read), GROUP))
    span = np.ptp(np.quantile(instants, [0.05, 0.95])) if len(read) else 0.0  # less stray stamps
    gaps = np.diff(tracks.time)[np.diff(tracks.row) == 0]
    rota = 2 * np.count_nonzero(np.abs(gaps / cycle - 1) < 0.02) > len(gaps)
    for period, harmonics in HARMONICS.items():
        candidates = harmonics[2 * harmonics * typical(np.diff(instants)) < period] / period
        if rota:  # in step with a harmonic, it shows each location at one phase only
            turns = candidates * cycle
            candidates = candidates[np.abs(turns - np.maximum(np.rint(turns), 1)) > 0.02]
        if span < PERIODS * period or not len(candidates):
            continue
        rest, waves = scores - level, _waves(instants, candidates)
        gram, moment, count = _normal_equations(tracks, groups[0], rest, cycle, waves, instant)
        power = (moment**2 / (diagonal(gram) + 1e-6)).mean(axis=0).reshape(-1, 2).mean(axis=1)
        best = (-power).argsort()[: min(MOST_HARMONICS, (power > SIGNIFICANT).sum())]
        if not len(best):
            continue
        kept = (2 * best[:, None] + (0, 1)).ravel()
        waves, gram, moment = waves[:, kept], gram[:, kept][:, :, kept], moment[:, kept]
        mean, precision, noise = _prior(gram, moment, count)
        fitted = np.tile(mean, (size, 1)).astype(np.float32)
        for group in groups:
            if group is not groups[0]:
                gram, moment, _ = _normal_equations(tracks, group, rest, cycle, waves, instant)
            moment += precision @ mean
            posterior = np.linalg.inv(gram + precision)
            fitted[group] = np.vecdot(posterior, moment[:, None])
            doubt[group] += noise * diagonal(posterior).sum(axis=1) / 2
        level += np.vecdot(waves[instant], fitted[tracks.row])
        frequencies, amplitudes = np.r_[frequencies, candidates[best]], np.c_[amplitudes, fitted]

    height = np.sqrt((amplitudes**2).sum(axis=1, dtype=float) / 2) + 1e-9
    phase, misses = level / height[tracks.row], np.abs(scores - level)
    misses /= mean_by(tracks.row, misses, size)[tracks.row] + 1e-9
    swell = (misses - 1) @ phase / (phase @ phase + 100) / height
    rest = (scores - level) / np.maximum(1 + swell[tracks.row] * level, CALMEST)
    return Cycles(frequencies, amplitudes, swell, doubt), rest


def _waves(times: Array, frequencies: Array) -> Floats:
    turns = times[..., None, None] * frequencies[:, None] + (0.25, 0)
    angles = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    return np.sin(angles).reshape(*times.shape, -1)


def _normal_equations(
    tracks: Tracks, rows: Rows, scores: Array, cycle: float, waves: Floats, instant: Rows
) -> tuple[Array, Array, Rows]:
    """Each row's XᵀX, Xᵀy and count, after Cochrane and Orcutt's whitening to unit variance."""
    pairs = np.diff(tracks.edges)[rows, None] - 1
    slots = np.arange(min(pairs.max(), READINGS))
    # An uneven stride cannot fall in step with a cycle.
    index = ((slots + slots * 0.618 % 1) * np.maximum(pairs / len(slots), 1)).astype(np.intp)
    present = index < pairs
    before = tracks.edges[rows, None] + index * present
    old, new = scores[before] * present, scores[before + 1] * present
    kept = np.median(2 * np.vecdot(old, new) / ((old**2 + new**2).sum(axis=1) + 1e-9))
    kept = np.clip(kept, 0.01, 0.999)
    memory = kept ** ((tracks.time[before + 1] - tracks.time[before]) / cycle)
    weight = present / np.sqrt(1 - memory**2 + 0.2 * (1 - kept**2))
    y, count = new - memory * old, present.sum(axis=1)
    weight /= np.sqrt(((weight * y) ** 2).sum(axis=1) / count + 1e-4)[:, None]
    x = waves[instant[before + 1]] - memory[..., None].astype(np.float32) * waves[instant[before]]
    x = x * weight[..., None]
    return x.swapaxes(1, 2) @ x, ((weight * y)[:, None] @ x)[:, 0], count


def _prior(gram: Array, moment: Array, count: Rows) -> tuple[Array, Array, float]:
    """The amplitudes' mean and precision, and the noise, by expectation maximisation."""
    size, information = len(gram), diagonal(gram).mean(axis=0) + 1e-6
    mean = np.zeros(moment.shape[1])
    precision = np.diag(information**2 / ((moment**2).mean(axis=0) + information))
    noise = 1.0
    for _ in range(5):
        doubt = np.linalg.inv(gram / noise + precision)
        own = np.vecdot(doubt, (moment / noise + precision @ mean)[:, None])
        explained = own * (2 * moment - np.vecdot(gram, own[:, None]))
        noise = max(1 - (explained.sum() - (gram * doubt).sum()) / count.sum(), 0.05)
        mean = own.sum(axis=0) / (size + 1)
        spread = (own - mean).T @ (own - mean) + doubt.sum(axis=0)
        # As if ten more locations had shown no link between harmonics.
        precision = np.linalg.inv(spread + 10 / size * np.diag(spread.diagonal())) * (size + 10)
    return mean, precision * noise, noise
