"""The Gaussian processes of a stack of windows, each conditioned on its own readings.

Only the matrices are made one window at a time. Everything else is worked out for the whole stack
at once, which needs one index over the members of all its windows. That index is called a slot:

    slot = window · members per window + member
"""

from typing import NamedTuple

import numpy as np

from scheduler.columns import Array, Mask, Rows
from scheduler.evar import LARGEST
from scheduler.field import calibration, steps, tuning
from scheduler.field.baseline import Baseline
from scheduler.field.kernel import Floats, carried, covariance, covariance_at, state_covariance
from scheduler.field.patches import Patches
from scheduler.field.posterior import Posterior
from scheduler.field.windows import Windows
from scheduler.screening.kinds import TURN, turn_to


class _Solved(NamedTuple):
    """One window's posterior, and the covariances between its patch's members at zero time lag."""

    posterior: Posterior
    between: Floats
    """(process, member, member)"""
    columns: Floats
    """(process, member, reading): for each reading, its member's column of `between`."""


class Conditioned:
    """Predicts warped readings, as means and spreads. A spread is about a standard deviation.

    Attributes
    ----------
    numbers
        (window): the number of each window's patch.
    member_rows
        (window, member): the row of each member's location.
    """

    def __init__(self, patches: Patches, baseline: Baseline, windows: Windows) -> None:
        self.patches, self._baseline, self._windows = patches, baseline, windows
        self.numbers, self.member_rows = windows.patch, patches.member_rows[windows.patch]
        count, width = self.member_rows.shape
        self._first_slots = np.arange(0, count * width, width)[:, None]
        slots = windows.member + self._first_slots
        rows = self.member_rows.take(slots)
        # Times are held in single precision, so they count from a reading well inside the window.
        self._origin = windows.time[:, (3 * rows.shape[1] - 1) // 4, None]
        self._scaled_times = patches.scaled(rows, windows.time - self._origin)
        # The higher the autocorrelation, the more likely a surprise is to last, and so the lower
        # the limits for a level step. Windows of the past use the highest limits, since their later
        # readings already show whether a surprise lasted.
        autocorrelation = (
            tuning.LEAST_AUTOCORRELATION if windows.present is None else patches.autocorrelation
        )

        # First remove any level steps that came before the window, and solve.
        deviations, scale = self._deviations(rows)
        residuals, common_offset, step_variances = deviations, np.zeros(count), np.zeros(rows.shape)
        limits, new = (
            tuning.FURTHEST_LEVEL / autocorrelation**2 * patches.sd[rows],
            patches.new[rows],
        )
        if np.count_nonzero((np.abs(deviations) > limits) | new):
            deviations = np.minimum(np.maximum(deviations, -LARGEST), LARGEST)
            residuals, common_offset, step_variances = steps.steps_before(
                deviations, limits, new, slots, width
            )
        innovations = self._condition(residuals / scale, patches.noise[rows])

        # Then look for level steps within the window, where an error stands out from those nearby.
        errors = first_errors = np.abs(innovations)
        nearby = steps.errors_nearby(errors)
        candidates = (errors > np.maximum(2 * nearby, tuning.LARGE_ERROR)) | (step_variances > 0)
        if np.count_nonzero(candidates):
            limits = tuning.LEVEL_STEP_SIGNIFICANCE / autocorrelation * np.maximum(nearby, 1)
            offsets = self._remove_steps(candidates, scale, limits, step_variances)
            if np.count_nonzero(offsets):
                residuals = residuals - offsets
                innovations = np.array([solved.posterior.innovations for solved in self._solved])
                errors = np.abs(innovations)
                nearby = steps.errors_nearby(errors)
        self._offsets = steps.Offsets(
            deviations - residuals, common_offset, slots, windows.time, width
        )

        # Last, see how well the model has been doing.
        recent = calibration.RecentErrors(innovations, windows.distance, slots)
        self._errors = errors
        self._volatility = patches.parameters.inflation * recent.volatility(
            first_errors, nearby, width
        )
        self._leaning, self._last_residuals = np.zeros((2, count * width))
        if windows.present is not None:
            residuals = residuals / scale
            sd = np.array([solved.posterior.sd for solved in self._solved])
            self._leaning[slots] = recent.leaning(residuals, sd)[:, None]
            self._last_residuals[slots] = residuals

    def predict(self, members: Rows, times: Array) -> tuple[Array, Array, Array]:
        """The means, spreads and residuals' variances on a grid, as (window, time, member).

        `members` is (window, member). `times` is (window, time) for windows of the past, and one
        row for all the windows of the present. The times ascend.
        """
        patches, slots = self.patches, (members + self._first_slots)[:, None]
        rows, present = self.member_rows.take(slots), self._windows.present
        volatility = self._volatility.take(slots)
        if present is not None and times.item(-1) > present:
            # This is a forecast. Predict the present too, to find the trend that may need damping.
            mean, explained = self._forecast(members, rows, present, times[0])
            mean = calibration.damped(mean[:, 1:], mean[:, :1], volatility, self._errors)
            explained = explained[:, 1:]
            ahead = (times[..., None] - present) / patches.parameters.interval
            volatility = calibration.faded(volatility, ahead, patches.autocorrelation)
        else:
            mean, explained = self._posterior_at(members, rows, times)
        if present is not None:
            mean += self._leaning[slots] * (self._last_residuals[slots] - mean)
        variance = np.maximum(patches.variance[rows] - explained, 0) + patches.noise[rows]
        return *self._warped(slots, rows, times[..., None], mean, variance, volatility), variance

    def predict_jointly(
        self, times: Array, members: Rows | None = None
    ) -> tuple[Array, Array, Array]:
        """The means and spreads at some points, and the covariance of those points' residuals.

        `times` and `members` are (window, point). With no `members`, the points are all of a
        window's members, and `times` has one time for each window.
        """
        patches, count = self.patches, (self.member_rows if members is None else members).shape[1]
        slots = (np.arange(count) if members is None else members) + self._first_slots
        rows = self.member_rows.take(slots)
        scaled = patches.scaled(rows, times - self._origin)
        mean, joint = np.empty(rows.shape), np.empty((*rows.shape, count))
        for window, (posterior, between, columns) in enumerate(self._solved):
            asked, read = scaled[:, window], self._scaled_times[:, window]
            if members is None:
                cross = covariance_at(columns, asked[:, None], read)[0]
                prior = patches.at_once(self.numbers.item(window), between)
            else:
                own = members[window]
                # Callers factorise this joint covariance, which needs double precision.
                cross = covariance(columns.take(own, axis=1), asked, read).astype(float)
                prior = covariance(between.take(own, axis=1).take(own, axis=2), asked, asked)
            mean[window], explained = posterior.predict_jointly(cross)
            np.subtract(prior, explained, out=joint[window])
        diagonals = joint.reshape(len(joint), -1)[:, :: count + 1]
        diagonals[:] = variance = np.maximum(diagonals, 0) + patches.noise[rows]
        return *self._warped(
            slots, rows, times, mean, variance, self._volatility.take(slots)
        ), joint

    def _deviations(self, rows: Rows) -> tuple[Array, Array | float]:
        """Each reading's (warped value - baseline) / `own_scale`, and its seasonal scale."""
        parameters, windows = self.patches.parameters, self._windows
        level, scale = self._baseline.at(rows, windows.time)
        deviations = self._baseline.warped(rows, windows.time, windows.value) - level
        if parameters.kind == "angle":
            # Each angle is brought within half a turn of the window's mean direction, in which
            # the readings nearest in time count most.
            weights = 1 / (windows.distance + windows.distance.mean(axis=1, keepdims=True))
            directions = weights * np.exp(2j * np.pi * (deviations % TURN / TURN))
            deviations = turn_to(np.angle(directions.sum(axis=1), deg=True)[:, None], deviations)
        return deviations / parameters.own_scale[rows], scale

    def _condition(self, residuals: Array, noise: Array) -> Array:
        """Solves each window, and returns the innovations."""
        innovations = np.empty(residuals.shape)
        self._solved: list[_Solved] = []
        for window, number in enumerate(self.numbers.tolist()):
            members, read = self._windows.member[window], self._scaled_times[:, window]
            between = self.patches.between(number)
            columns = between.take(members, axis=2)
            prior = covariance(columns.take(members, axis=1), read, read)
            posterior = Posterior(prior, noise[window], residuals[window])
            innovations[window] = posterior.innovations
            self._solved.append(_Solved(posterior, between, columns))
        return innovations

    def _remove_steps(
        self, candidates: Mask, scale: Array | float, limits: Array, variances: Array
    ) -> Array:
        """Fits and removes level steps at the candidate readings. Returns each reading's offset."""
        offsets, members = np.zeros(candidates.shape), self._windows.member
        scales = np.broadcast_to(scale, offsets.shape)
        for window in np.flatnonzero(candidates.any(axis=1)).tolist():
            offsets[window] = steps.remove_steps(
                self._solved[window].posterior,
                members[window],
                candidates[window].nonzero()[0],
                scales[window],
                limits[window],
                variances[window],
            )
        return offsets

    def _posterior_at(self, members: Rows, rows: Rows, times: Array) -> tuple[Array, Array]:
        """The residuals' means on a grid, and how much of their variance the readings explain."""
        asked = self.patches.scaled(rows, (times - self._origin)[..., None])
        mean, explained = np.empty((2, len(rows), asked[0, 0].size))
        for window, (posterior, _, columns) in enumerate(self._solved):
            between = columns.take(members[window], axis=1)
            cross = covariance_at(between, asked[:, window], self._scaled_times[:, window])
            mean[window], explained[window] = posterior.predict(cross.reshape(mean.shape[1], -1))
        return mean.reshape(asked.shape[1:]), explained.reshape(asked.shape[1:])

    def _forecast(
        self, members: Rows, rows: Rows, present: float, times: Array
    ) -> tuple[Array, Array]:
        """`_posterior_at` for the `present`, followed by the `times`.

        Once the readings have had time to reach every location, each one's state then gives all of
        its later times. So a long forecast takes no more solving than a short one.
        """
        settled = present + self.patches.longest_lead
        soon, later = np.split(times, [times.searchsorted(settled, "right")])
        mean, explained = self._posterior_at(members, rows, np.append(present, soon)[None])
        if not len(later):
            return mean, explained
        weights = carried((later - settled) / self.patches.parameters.kernel.time_scales[:, None]).T
        asked, size = self.patches.scaled(rows[:, 0], settled - self._origin), weights.shape[1]
        states = np.empty((len(rows), size, members.shape[1]))
        products = np.empty((len(rows), size, size, members.shape[1]))
        for window, (posterior, _, columns) in enumerate(self._solved):
            between = columns.take(members[window], axis=1)
            cross = state_covariance(between, asked[:, window], self._scaled_times[:, window])
            states[window], products[window] = posterior.predict_in_groups(cross)
        pairs = (weights[:, :, None] * weights[:, None]).reshape(len(later), -1)
        still_explained = pairs @ products.reshape(len(rows), size * size, -1)
        return np.hstack([mean, weights @ states]), np.hstack([explained, still_explained])

    def _warped(
        self, slots: Rows, rows: Rows, times: Array, mean: Array, variance: Array, volatility: Array
    ) -> tuple[Array, Array]:
        """Turns the residuals' means and variances into the warped readings' means and spreads.

        It adds back the baseline and the level steps. It widens the spreads for old readings, for
        recent volatility, and for the uncertainty of the level steps and the seasonal pattern.
        """
        parameters, read = self.patches.parameters, self._windows.time
        level, scale = self._baseline.at(rows, times)
        offset, level_sd, own_age = self._offsets.at(slots, times)
        if np.count_nonzero(own_age <= parameters.horizon) < own_age.size:
            window, common = slots // self.member_rows.shape[1], self.patches.common_share[rows]
            # A reading of any location reveals the part that is common to all. So that part drifts
            # only outside the window's span of time, and the rest since the location's own reading.
            window_age = np.maximum(read[window, 0] - times, times - read[window, -1])
            variance = variance + common * calibration.drift(parameters, window_age)
            variance += (1 - common) * calibration.drift(parameters, np.fmax(own_age, window_age))
        level_variance = np.square(level_sd) + parameters.seasonality.variance[rows]
        spread = np.sqrt(variance * np.square(scale * volatility) + level_variance)
        own_scale = parameters.own_scale[rows]
        mean = level + own_scale * (offset + scale * mean)
        return self._baseline.with_shifts(rows, times, mean, own_scale * spread)
