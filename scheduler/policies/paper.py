"""The beliefs and policies exactly as in Axelrod, Carlone, Chowdhary and Karaman (2016)."""

from collections.abc import Iterator

import numpy as np

from scheduler.columns import NEVER, Array, Columns, Mask, Rows, column
from scheduler.evar import LARGEST, Real, clamp, information_gain, risk_term, top_k
from scheduler.policies.base import Context, Policy, Queue
from scheduler.policies.baselines import Sequential
from scheduler.polling import backoff
from scheduler.polling.schedule import Reason

SMALLEST_VARIANCE = 1e-250
"""A smaller variance is treated as 0: it is rounding error, and its inverse could overflow."""


def _add_to_sample(count: Real, mean: Real, squares: Real, value: Real) -> tuple[Real, Real]:
    """Welford's update of the sample mean and squared deviations. `count` includes `value`."""
    new_mean = mean + (value - mean) / count
    return new_mean, squares + (value - mean) * (value - new_mean)


def _posterior(
    mean: Real, variance: Real, count: Real, sample_mean: Real, squares: Real
) -> tuple[Real, Real]:
    """The normal-mean update of equation 22, with the sample variance as the noise."""
    precision = count * (count - 1) / squares
    new_variance = 1 / (1 / variance + precision)
    return mean + new_variance * precision * (sample_mean - mean), new_variance


class PaperBeliefs(Columns):
    """A normal belief about each location's mean (equation 22), and its information gains."""

    count: Array = column()
    sample_mean: Array = column()
    squares: Array = column()
    """The sum of squared deviations from the sample mean."""
    mean: Array = column()
    variance: Array = column()
    """The belief's variance. It is 0 until two readings differ, which is when the belief starts."""
    alpha: Array = column()
    """The sum of the location's information gains."""
    gains: Array = column()
    """The number of gains summed in `alpha`."""
    last_gain: Array = column()
    first_time: Array = column()
    exposure: Array = column()
    """β = n·(t_last − t_first) of equation 18, in seconds."""

    def learn(self, row: int, value: float, time: float) -> None:
        """Takes in a location's next reading."""
        cells = self.cells
        count = cells.count[row] = cells.count[row] + 1
        if count == 1:
            cells.first_time[row] = time
        cells.exposure[row] = count * (time - cells.first_time[row])
        sample = _add_to_sample(count, cells.sample_mean[row], cells.squares[row], clamp(value))
        cells.sample_mean[row], cells.squares[row] = sample

        before = cells.mean[row], cells.variance[row]
        if not before[1]:
            started = sample[1] > SMALLEST_VARIANCE
            cells.mean[row] = sample[0]
            cells.variance[row] = sample[1] / (count - 1) if started else 0.0
            return
        cells.mean[row], cells.variance[row] = after = _posterior(*before, count, *sample)
        gain = cells.last_gain[row] = min(information_gain(*before, *after), LARGEST)
        cells.alpha[row] += gain
        cells.gains[row] += 1

    def evar_if_read(self, values: Array, risk: float) -> Array:
        """Equation 24 for every location, given its true reading; 0 where that is missing."""
        missing = np.isnan(values)
        rows = ((self.variance > 0) & ~missing).nonzero()[0]
        count, before = self.count[rows] + 1, (self.mean[rows], self.variance[rows])
        clamped = np.minimum(np.maximum(values[rows], -LARGEST), LARGEST)
        sample = _add_to_sample(count, self.sample_mean[rows], self.squares[rows], clamped)
        evar = np.where(missing, 0.0, self.risk_term(risk))
        evar[rows] += information_gain(*before, *_posterior(*before, count, *sample))
        return evar

    def risk_term(self, risk: float) -> Array:
        """ln E[exp(dY)] under each belief."""
        return risk_term(self.mean, self.variance, risk)


class _Paper(Policy):
    """Polls in turn until the accuracy bound holds for every answering location, then by score."""

    memory: PaperBeliefs

    def __init__(self) -> None:
        self.memory = PaperBeliefs()

    def learn(self, row: int, value: float, time: float) -> None:
        self.memory.learn(row, value, time)

    def informed(self, context: Context) -> bool:
        state = context.state
        accurate = self._accurate(context)
        if not accurate.any():
            return False
        if accurate.all():
            return True
        silent = backoff.silent(state.hand_outs, context.at, state.settings)
        lacking = (state.hand_outs.seen_at > NEVER) & ~state.quantities.first.reported()
        return bool((accurate | silent | lacking | (state.locations.enabled == 0)).all())

    def scores(self, context: Context) -> Array:
        return self._predicted_gain(context) + self.memory.risk_term(
            context.state.quantities.first.settings.risk
        )

    def queues(self, context: Context, scores: Array) -> Iterator[Queue]:
        return super().queues(context, scores) if context.informed else iter(())

    def choose(self, context: Context, scores: Array, taken: Rows, k: int) -> Rows:
        return top_k(scores if context.informed else Sequential().scores(context), k, context.free)

    def reason(self, context: Context, row: int) -> Reason:
        return "evar" if context.informed else "warm-up"

    def _accurate(self, context: Context) -> Mask:
        raise NotImplementedError

    def _predicted_gain(self, context: Context) -> Array:
        raise NotImplementedError


class PaperRaptor(_Paper):
    """Algorithm 2 of the paper."""

    name = "paper-raptor"

    def _accurate(self, context: Context) -> Mask:
        """Corollary 7, for each location: αβ > 1/c², where c is `accuracy` and β is in steps."""
        settings = context.state.settings
        step = context.state.hand_outs.gateways.step_of(
            context.request.gateway, settings.step_seconds
        )
        return self.memory.alpha * self.memory.exposure * settings.accuracy**2 > step

    def _predicted_gain(self, context: Context) -> Array:
        """Equation 19: (α/β)·Δt + Z, where Z is the last gain. If β is 0, so is α."""
        rate = self.memory.alpha / np.maximum(self.memory.exposure, 1 / LARGEST)
        return rate * context.idle + self.memory.last_gain


class PaperPig(_Paper):
    """Algorithm 1 of the paper."""

    name = "paper-pig"

    def _accurate(self, context: Context) -> Mask:
        return self.memory.alpha * context.state.settings.accuracy > 1

    def _predicted_gain(self, context: Context) -> Array:
        return self.memory.alpha / np.maximum(self.memory.gains, 1)
