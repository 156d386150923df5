"""The daily cycle: what each location read at this time on earlier days."""

from dataclasses import dataclass

import numpy as np

from scheduler.field.arrays import Array, Index, Mask, grown, zeros

DAY = 86400.0
SLOTS = 48
PROFILES = 4
NEIGHBOURS = 12
BROAD_HOURS, SHARP_HOURS = 1.5, 0.4
SHRINKAGE = 2.0  # readings of "no cycle" that each time of day starts with
# Profiles stay as they are this near the present, so that a reading never predicts itself.
GUARD_HOURS = 2.5
# Memories, in cycles, of the weights in the long run and today, and their priors' precisions.
MEMORIES = np.array([100.0, 0.7])
LONG_PRIOR, TODAY_PRIOR = 15.0, 30.0

_APART = np.abs((np.arange(SLOTS)[:, None] - np.arange(SLOTS) + SLOTS / 2) % SLOTS - SLOTS / 2)
_HOURS = _APART * 24 / SLOTS


@dataclass
class Daily:
    """Four profiles a location, mixed by weights that are earned on readings not yet seen.

    The profiles are broad, sharp, and sharp but limited to the network's main one or four
    shapes. Where there is no daily cycle their weights stay near zero.
    """

    profiles: Array = zeros(SLOTS, 0, PROFILES, dtype=np.float32)
    gram: Array = zeros(2, PROFILES, PROFILES)
    moment: Array = zeros(2, PROFILES)
    weights: Array = zeros(PROFILES)

    @property
    def active(self) -> bool:
        """Whether there are profiles yet."""
        return self.profiles.size > 0

    def admit(self, new: Mask) -> None:
        """Start these locations with no cycle."""
        if self.active:
            self.profiles = grown(self.profiles, len(new), axes=(1,))
            self.profiles[:, new] = 0

    def at(self, rows: Index | slice, times: Array | float) -> Array:
        """(reading, profile)."""
        place = np.asarray(times) % DAY * (SLOTS / DAY)
        slot = place.astype(int)
        before, after = self.profiles[slot % SLOTS, rows], self.profiles[(slot + 1) % SLOTS, rows]
        return np.asarray(before + (place - slot)[..., None] * (after - before))

    def refit(self, size: int, rows: Index, times: Array, scores: Array, now: float) -> None:
        """Draw the profiles anew from past readings, grouped by location and in time order."""
        scores = scores - _moving_mean(rows, times, scores)
        self.profiles = grown(self.profiles, size, axes=(1,))
        cells = rows * SLOTS + _slot(times)
        sums = np.bincount(cells, scores, size * SLOTS).reshape(size, SLOTS).astype(float)
        counts = np.bincount(cells, minlength=size * SLOTS).reshape(size, SLOTS)

        def smoothed(totals: Array, hours: float) -> Array:
            blur = np.exp(-np.minimum((_HOURS / hours) ** 2 / 2, 60))
            return np.asarray(totals @ blur / (counts @ blur + SHRINKAGE))

        broad = smoothed(sums, BROAD_HOURS)
        sharp = broad + smoothed(sums - counts * broad, SHARP_HOURS)
        powers, directions = np.linalg.eigh(sharp.T @ sharp / size)

        def in_main_shapes(rank: int) -> Array:
            shapes = (directions[:, -rank:] * np.abs(powers[-rank:]) ** 0.5).T
            gram = (shapes * counts[:, None]) @ shapes.T
            gram += np.eye(rank) * (powers.mean() + 1e-9)
            return np.asarray(np.linalg.solve(gram, (sums @ shapes.T)[..., None])[..., 0] @ shapes)

        far = _HOURS[_slot(np.array(now))] > GUARD_HOURS
        self.profiles[far] = np.array([broad, sharp, in_main_shapes(1), in_main_shapes(4)]).T[far]

    def reweigh(self, innovations: Array, cycles: float) -> None:
        """Regress the scores' whitened innovations (column 0) on the profiles' (the rest)."""
        scores, profiles = innovations[:, 0], innovations[:, 1:]
        trust = 1 / np.maximum(1, (scores - profiles @ self.weights) ** 2 / 4)
        keep = np.exp(-cycles / MEMORIES)
        self.gram = self.gram * keep[:, None, None] + (profiles.T * trust) @ profiles
        self.moment = self.moment * keep[:, None] + (profiles.T * trust) @ scores
        ridge = np.eye(PROFILES) * (1 + 1e-9 * self.gram[0].trace())
        usual = np.linalg.solve(self.gram[0] + LONG_PRIOR * ridge, self.moment[0])
        today = self.moment[1] - self.gram[1] @ usual
        self.weights = usual + np.linalg.solve(self.gram[1] + TODAY_PRIOR * ridge, today)


def _moving_mean(rows: Index, times: Array, scores: Array) -> Array:
    """Each location's mean over a day or, where that holds few readings, over more."""
    keys = (times - times.min()) + rows * (np.ptp(times) + DAY)
    places = np.arange(len(rows))
    start = np.minimum(keys.searchsorted(keys - DAY / 2), places - NEIGHBOURS)
    end = np.maximum(keys.searchsorted(keys + DAY / 2), places + NEIGHBOURS + 1)
    start = np.maximum(start, rows.searchsorted(rows))
    end = np.minimum(end, rows.searchsorted(rows, "right"))
    totals = np.r_[0, scores.cumsum()]
    return np.asarray((totals[end] - totals[start]) / (end - start))


def _slot(times: Array) -> Index:
    return np.asarray((times % DAY * (SLOTS / DAY) + 0.5).astype(np.int64) % SLOTS)
