"""The Gaussian processes of a stack of windows, each conditioned on its own readings.

Only the matrices are made one window at a time. Everything else is worked out for the whole stack,
in which a slot numbers each window's members: window · members + place.
"""

import numpy as np

from scheduler.columns import Array, Mask, Rows
from scheduler.evar import LARGEST
from scheduler.field import calibration, steps, tuning
from scheduler.field.baseline import Baseline
from scheduler.field.kernel import Floats, covariance, covariance_at
from scheduler.field.patches import Patches
from scheduler.field.posterior import Posterior
from scheduler.field.windows import Windows
from scheduler.screening.kinds import TURN, turn_to


class Conditioned:
    """Predicts warped readings, as means and spreads. A spread is about a standard deviation.

    Attributes
    ----------
    numbers, members
        Each window's patch, and the rows of that patch's locations.
    """

    def __init__(self, patches: Patches, baseline: Baseline, windows: Windows) -> None:
        self.patches, self._baseline, self._windows = patches, baseline, windows
        self.numbers, self.members = windows.patch, patches.members[windows.patch]
        count, width = self.members.shape
        self._first_slots = np.arange(0, count * width, width)[:, None]
        self._slots = windows.place + self._first_slots
        rows = self.members.take(self._slots)
        # Times are held in single precision, so they count from a reading well inside the window.
        self._origin = windows.time[:, (3 * rows.shape[1] - 1) // 4, None]
        self._scaled = patches.scaled(rows, windows.time - self._origin)

        deviations, scale = self._deviations(rows)
        residuals, self._shared = deviations, np.zeros(count)
        variances = np.zeros(rows.shape)
        # The more a field remembers, the sooner a surprise is taken to last. In the past the later
        # readings say that themselves, so only the plainest steps are needed.
        memory = patches.memory if windows.newest else tuning.LEAST_MEMORY
        limits, new = tuning.FURTHEST / memory**2 * patches.sd[rows], patches.new[rows]
        if np.count_nonzero((np.abs(deviations) > limits) | new):
            deviations = np.minimum(np.maximum(deviations, -LARGEST), LARGEST)
            residuals, self._shared, variances = steps.steps_before(
                deviations, limits, new, self._slots, width
            )
        innovations, sd = self._condition(residuals / scale, patches.noise[rows])

        errors = np.abs(innovations)
        around = steps.errors_around(errors)
        doubtful = (errors > np.maximum(2 * around, tuning.LARGE_ERROR)) | (variances > 0)
        if np.count_nonzero(doubtful):
            limits = tuning.STEP / memory * np.maximum(around, 1)
            shifts = self._remove_steps(doubtful, scale, limits, variances, innovations)
            if np.count_nonzero(shifts):
                residuals, around = residuals - shifts, steps.errors_around(np.abs(innovations))
        self._shifts = deviations - residuals
        self._last_shifts = self._shared.repeat(width)
        self._last_shifts[self._slots] = self._shifts
        last_times = self._origin.repeat(width)
        last_times[self._slots] = windows.time
        self._oldest_last = float(np.minimum.reduce(last_times))

        recent = calibration.RecentErrors(innovations, windows.distance, self._slots)
        self._volatility = recent.volatility(errors, around, width) * patches.parameters.caution
        self._leaning = None
        if windows.newest and tuning.LEANING:
            scores = residuals / scale
            if np.count_nonzero(leaning := recent.leaning(scores, sd)):
                self._leaning, self._last_scores = np.zeros((2, count * width))
                self._leaning[self._slots], self._last_scores[self._slots] = (
                    leaning[:, None],
                    scores,
                )

    def predict(self, places: Rows, times: Array) -> tuple[Array, Array]:
        """As (window, time, place), from (window, place) and (window, time)."""
        patches, slots = self.patches, (places + self._first_slots)[:, None]
        rows, times = self.members.take(slots), times[..., None]
        asked = patches.scaled(rows, times - self._origin[..., None])
        mean, explained = np.empty((2, len(rows), asked[0, 0].size))
        for window, (posterior, columns) in enumerate(self._solved):
            between = columns.take(places[window], axis=1)
            cross = covariance_at(between, asked[:, window], self._scaled[:, window])
            mean[window], explained[window] = posterior.predict(cross.reshape(mean.shape[1], -1))
        mean, explained = mean.reshape(asked.shape[1:]), explained.reshape(asked.shape[1:])
        if self._leaning is not None:
            mean += self._leaning[slots] * (self._last_scores[slots] - mean)
        variance = np.maximum(patches.variance[rows] - explained, 0) + patches.noise[rows]
        return self._warped(slots, rows, times, mean, variance)

    def predict_jointly(
        self, times: Array, places: Rows | None = None
    ) -> tuple[Array, Array, Array]:
        """As (window, point), with the covariance of the points' scores.

        With no `places`, the points are all members, at one time for each window.
        """
        patches, count = self.patches, (self.members if places is None else places).shape[1]
        slots = (np.arange(count) if places is None else places) + self._first_slots
        rows = self.members.take(slots)
        scaled = patches.scaled(rows, times - self._origin)
        mean, joint = np.empty(rows.shape), np.empty((*rows.shape, count))
        for window, (posterior, columns) in enumerate(self._solved):
            number, asked, read = (
                self.numbers.item(window),
                scaled[:, window],
                self._scaled[:, window],
            )
            if places is None:
                cross = covariance_at(columns, asked[:, None], read)[0]
                prior = patches.at_once(number)
            else:
                own = places[window]
                cross = covariance(columns.take(own, axis=1), asked, read)
                between = patches.between(number).take(own, axis=1).take(own, axis=2)
                prior = covariance(between, asked, asked)
            mean[window], explained = posterior.predict_jointly(cross)
            np.subtract(prior, explained, out=joint[window])
        diagonals = joint.reshape(len(joint), -1)[:, :: count + 1]
        diagonals[:] = variance = np.maximum(diagonals, 0) + patches.noise[rows]
        return *self._warped(slots, rows, times, mean, variance), joint

    def _deviations(self, rows: Rows) -> tuple[Array, Array | float]:
        """Each reading's distance from its baseline, in its unit, and the scale of its errors."""
        parameters, windows = self.patches.parameters, self._windows
        level, scale = self._baseline.at(rows, windows.time)
        deviations = parameters.warp(windows.value) - level
        if parameters.kind == "angle":
            # Angles go within half a turn of their mean direction, in which near ones count most.
            weights = 1 / (windows.distance + windows.distance.mean(axis=1, keepdims=True))
            directions = weights * np.exp(2j * np.pi * (deviations % TURN / TURN))
            deviations = turn_to(np.angle(directions.sum(axis=1), deg=True)[:, None], deviations)
        return deviations / parameters.unit[rows], scale

    def _condition(self, scores: Array, noise: Array) -> tuple[Array, Array]:
        """Returns each score's innovation, and its standard deviation given those before it."""
        innovations, sd = np.empty((2, *scores.shape))
        self._solved: list[tuple[Posterior, Floats]] = []
        for window, number in enumerate(self.numbers.tolist()):
            places, read = self._windows.place[window], self._scaled[:, window]
            columns = self.patches.between(number).take(places, axis=2)
            prior = covariance(columns.take(places, axis=1), read, read)
            posterior = Posterior(prior, noise[window], scores[window])
            innovations[window], sd[window] = posterior.innovations, posterior.sd
            self._solved.append((posterior, columns))
        return innovations, sd

    def _remove_steps(
        self,
        doubtful: Mask,
        scale: Array | float,
        limits: Array,
        variances: Array,
        innovations: Array,
    ) -> Array:
        """Returns the sum of its location's steps at each reading. Updates the `innovations`."""
        shifts, places = np.zeros(doubtful.shape), self._windows.place
        scales = scale + shifts
        for window, (posterior, _) in enumerate(self._solved):
            if len(at := doubtful[window].nonzero()[0]):
                shifts[window] = steps.remove_steps(
                    posterior, places[window], at, scales[window], limits[window], variances[window]
                )
                innovations[window] = posterior.innovations
        return shifts

    def _warped(
        self, slots: Rows, rows: Rows, times: Array, mean: Array, variance: Array
    ) -> tuple[Array, Array]:
        """From scores to warped readings: puts back the baseline and the steps, and calibrates."""
        parameters, read = self.patches.parameters, self._windows.time
        level, scale = self._baseline.at(rows, times)
        unsure: Array | float = 0.0
        if self._windows.newest and self._soon_after(times):
            shift = self._last_shifts[slots]
        else:
            shift, unsure, age = self._between_readings(slots, times)
            window, common = slots // self.members.shape[1], self.patches.common_share[rows]
            anyone = np.maximum(read[window, 0] - times, times - read[window, -1])
            variance = variance + common * calibration.drift(parameters, anyone)
            variance += (1 - common) * calibration.drift(parameters, np.fmax(age, anyone))
        if len(parameters.seasonality.periods):
            unsure = np.hypot(unsure, np.sqrt(parameters.seasonality.variance[rows]))
        spread = np.hypot(np.sqrt(variance) * scale * self._volatility.take(slots), unsure)
        unit = parameters.unit[rows]
        return level + unit * (shift + scale * mean), unit * spread

    def _soon_after(self, times: Array) -> bool:
        """Whether these times are after all readings, and too soon after each for any drift."""
        asked, read = times.ravel().tolist(), self._windows.time
        if min(asked) < max(read[:, -1].tolist()):
            return False
        return max(asked) - self._oldest_last <= self.patches.parameters.horizon

    def _between_readings(self, slots: Rows, times: Array) -> tuple[Array, Array, Array]:
        """The shift at these times, its standard deviation, and the seconds to the nearest reading.

        A member with no reading has the shift that all share, and an age of NaN.
        """
        order = self._slots.argsort(axis=None, kind="stable")
        own, read, shifts = (
            it.take(order) for it in (self._slots, self._windows.time, self._shifts)
        )
        first, last = own.searchsorted(slots), own.searchsorted(slots, "right") - 1
        # Complex numbers sort by their real part first.
        after = (own + 1j * read).searchsorted(slots + 1j * times, "right")
        before, after = np.minimum(np.maximum(after - 1, first), last), np.minimum(after, last)
        since, until = np.abs(times - read[before]), np.abs(read[after] - times)
        # A step between two readings is as likely to have come at any time between them.
        done, step = since / (since + until + 1e-300), shifts[after] - shifts[before]
        shared, unread = self._shared[slots // self.members.shape[1]], first > last
        shift = np.where(unread, shared, shifts[before] + done * step)
        age = np.where(unread, np.nan, np.minimum(since, until))
        return shift, np.sqrt(done * (1 - done)) * np.abs(step), age
