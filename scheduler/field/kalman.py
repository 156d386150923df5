"""A Kalman filter that takes in a frame of readings at once, each at its own time."""

from dataclasses import dataclass

import numpy as np

from scheduler.field import kernel as k
from scheduler.field.arrays import Array, Index, Mask, grown, symmetric, zeros

# A reading whose squared error passes this many variances is put down to a local jump.
JUMP = 6.0
SURPRISE = 16.0
LASTING = 6.0
LEVEL_DOUBT = 0.5
STORM_CYCLES, STORM_PRIOR = 0.1, 2.0


@dataclass
class Dynamics:
    """The kernel at today's volatility."""

    spans: Array  # (process)
    covariance: Array  # (process, location, location)
    noise: Array  # (location)
    cycle: float

    def drift(self, rows: Index, lags: Array) -> Array:
        """The variance of each row's change over its lag."""
        kept = k.correlations(lags[None], self.spans)[0][:, 0]
        return np.asarray(2 * (self.covariance[:, rows, rows] * (1 - kept)).sum(axis=0))


@dataclass
class Belief:
    """The states at one time.

    Column 0 of the mean filters the scores. The others filter the daily profiles alike, so that
    any mix of those can be taken out afterwards.
    """

    time: float = 0.0
    mean: Array = zeros(4, 0, 1)
    covariance: Array = symmetric(4, 0, 4, 0)

    def admit(self, new: Mask, prior: Array) -> None:
        """Know nothing of these locations but each process's covariance."""
        self.mean = grown(self.mean, len(new), axes=(1,))
        self.covariance = grown(self.covariance, len(new), axes=(1, 3))
        self.mean[:, new] = self.covariance[:, new] = self.covariance[..., new] = 0
        for state, process in enumerate(k.PROCESS):
            self.covariance[state, :, state] += prior[process] * np.outer(new, new)
        self.covariance[k.SLOW, new, k.SLOW, new] += LEVEL_DOUBT

    def widen(self, columns: int) -> None:
        """Make room for the daily profiles."""
        self.mean = grown(self.mean, columns, axes=(2,))

    def rescale(self, factors: Array, levels: Array) -> None:
        """Follow a change of scaling: errors grow by `factors` and scores become `levels`."""
        self.mean[..., 0] *= factors
        moves = levels - k.SEEN @ self.mean[..., 0]
        self.mean[k.SLOW, :, 0] += moves
        self.covariance *= np.outer(factors, factors)[:, None]


class Posterior:
    """A belief joined with a frame of later readings, to be asked about any time from then on.

    Readings come in time order. One from before the belief's time counts as read at that time,
    after a jump as large as the location may have drifted, so it says little about the others.
    """

    def __init__(
        self,
        belief: Belief,
        dynamics: Dynamics,
        rows: Index,
        times: Array,
        columns: Array,
        mix: Array,
        unsettled: Mask,
    ) -> None:
        """`columns @ mix` are the scores less the daily cycle.

        A jump at an `unsettled` location, whose last reading was a surprise too, is there to stay.
        """
        self.belief, self.dynamics, self.rows = belief, dynamics, rows
        self.lags = lags = np.maximum(times - belief.time, 0)
        self.late = times < belief.time
        responses = k.response(np.append(0, lags)[:, None] - lags, dynamics.spans)
        views, between = responses[0], responses[1:]
        self._views = views
        count, size = len(rows), len(dynamics.noise)
        # (reading, state, location): each reading's covariance with the belief's states.
        gathered = belief.covariance.reshape(4, size, -1)[:, rows].transpose(1, 0, 2)
        self._with_belief = (views[:, None] @ gathered).reshape(count, 4, size)
        self._with_processes = dynamics.covariance[:, rows][k.PROCESS].transpose(1, 0, 2)

        fresh = (between * k.SEEN - views[:, None] * views).transpose(0, 2, 1)
        covariance = (
            self._with_belief[..., rows] * views.T + fresh * self._with_processes[..., rows]
        ).sum(axis=1)
        np.einsum("ii->i", covariance)[...] += dynamics.noise[rows]
        errors = columns - np.einsum("rs,src->rc", views, belief.mean[:, rows])

        self._jumps = np.zeros(count)
        self._jump_states = np.where(unsettled, k.SLOW, k.ROUGH)
        if self.late.any():
            self._jumps = dynamics.drift(rows, np.maximum(belief.time - times, 0))
        self._whiten(covariance, between)
        # Each reading's error given all the others up to its own time.
        known = self._whitener * (lags[:, None] <= lags)
        variances = 1 / (known * known).sum(axis=0)
        whitened = self._whitener @ (errors @ mix)
        self.misses: Array = whitened @ known * variances
        self.surprises: Array = self.misses**2 / variances
        # When the readings just before it were surprises too, it is a storm and no jump.
        apart = (lags - lags[:, None]) / (STORM_CYCLES * dynamics.cycle)
        company = (apart >= 0) & (apart < 1)
        others = np.maximum(whitened**2 @ company - self.surprises, 0)
        self.storms: Array = (STORM_PRIOR + others) / (STORM_PRIOR + company.sum(axis=0) - 1)
        excess = (self.surprises / (JUMP * np.maximum(self.storms, 1)) - 1) * variances
        if (excess > 0).any():
            earlier = (rows[:, None] == rows) & (lags[:, None] > lags) & (self.surprises > SURPRISE)
            unsettled = unsettled | earlier.any(axis=1)
            self._jump_states = np.where(unsettled, k.SLOW, k.ROUGH)
            self._jumps += np.maximum(excess, 0) * np.where(unsettled, LASTING, 1)
            self._whiten(covariance, between)
        self.innovations: Array = self._whitener @ errors

    def _whiten(self, covariance: Array, between: Array) -> None:
        """Invert the Cholesky factor of the readings' covariance, jumps included."""
        jumped = self._jumped = self._jumps.nonzero()[0]
        if len(jumped):
            after = (self.rows[:, None] == self.rows[jumped]) & (
                self.lags[:, None] >= self.lags[jumped]
            )
            self._felt = between[:, jumped, self._jump_states[jumped]] * after
            covariance = covariance + (self._felt * self._jumps[jumped]) @ self._felt.T
        self._whitener = np.linalg.inv(_cholesky(covariance))

    def _with_states(self, lag: float, step: Array) -> Array:
        """(reading, state, location): the readings' covariance with the states at `lag`."""
        reach = k.response(lag - self.lags, self.dynamics.spans)
        fresh = reach - self._views @ step.T
        total: Array = step @ self._with_belief + fresh[..., None] * self._with_processes
        return total

    def _jumps_at(self, lag: float) -> tuple[Array, Array]:
        """What is left of the jumps at `lag`: their whitened covariance with the readings,
        (reading, jump), and their variances."""
        jumped = self._jumped
        since = lag - self.lags[jumped]
        spans = self.dynamics.spans[k.PROCESS[self._jump_states[jumped]]]
        left = np.exp(-np.minimum(np.abs(since) / spans, 60)) * (since >= 0)
        return self._felt * (self._jumps[jumped] * left), self._jumps[jumped] * left**2

    def forecast(self, time: float, joint: bool = False) -> tuple[Array, Array]:
        """Every location's mean (location, column), and variance or `joint` covariance."""
        belief, dynamics = self.belief, self.dynamics
        lag, size = max(time - belief.time, 0.0), len(dynamics.noise)
        reach = k.response(np.append(lag - self.lags, -lag), dynamics.spans)
        view = reach[-1]
        fresh = reach[:-1] * k.SEEN - self._views * view
        shared = view @ self._with_belief + (fresh[:, None] @ self._with_processes)[:, 0]
        own = dynamics.noise
        if len(self._jumped):
            felt, variances = self._jumps_at(lag)
            belongs = self.rows[self._jumped, None] == np.arange(size)
            shared, own = shared + felt @ belongs, own + variances @ belongs
        gain = self._whitener @ shared
        mean = (view @ belief.mean.reshape(4, -1)).reshape(size, -1) + gain.T @ self.innovations
        renewed = np.bincount(k.PROCESS, k.SEEN - view**2)
        if joint:
            spread = view @ (view @ belief.covariance.reshape(4, -1)).reshape(size, 4, size)
            spread += (renewed @ dynamics.covariance.reshape(3, -1)).reshape(size, size)
            spread -= gain.T @ gain
            variance = np.einsum("ii->i", spread)
        else:
            variance = spread = view @ (view @ belief.covariance.diagonal(axis1=1, axis2=3))
            spread += renewed @ dynamics.covariance.diagonal(axis1=1, axis2=2)
            spread -= (gain * gain).sum(axis=0)
        variance[:] = np.maximum(variance + own, dynamics.noise)
        return mean, spread

    def settled(self) -> Belief:
        """The belief at the time of the frame's last reading."""
        belief, dynamics = self.belief, self.dynamics
        lag, size = float(self.lags[-1]), len(dynamics.noise)
        step = k.transition(lag, dynamics.spans)
        shared = self._with_states(lag, step)
        spread = step @ (step @ belief.covariance.reshape(4, -1)).reshape(-1, 4, size)
        spread = spread.reshape(4, size, 4, size)
        renewed = np.eye(4) - step @ step.T
        for a, b in zip(*renewed.nonzero(), strict=True):
            spread[a, :, b] += renewed[a, b] * dynamics.covariance[k.PROCESS[a]]
        if len(self._jumped):
            felt, variances = self._jumps_at(lag)
            states, rows = self._jump_states[self._jumped], self.rows[self._jumped]
            np.add.at(shared, (slice(None), states, rows), felt)
            np.add.at(spread, (states, rows, states, rows), variances)
        gain = self._whitener @ shared.reshape(len(self.rows), -1)
        flat = spread.reshape(4 * size, -1)
        flat -= gain.T @ gain
        mean = step @ belief.mean.reshape(4, -1) + (gain.T @ self.innovations).reshape(4, -1)
        return Belief(
            belief.time + lag,
            mean.reshape(4, size, -1),
            ((flat + flat.T) / 2).reshape(spread.shape),
        )


def _cholesky(covariance: Array) -> Array:
    """The Cholesky factor, with as little added to the diagonal as rounding calls for."""
    for padding in (1e-12, 1e-9, 1e-6, 1e-3, 1.0, 1e3):
        try:
            return np.asarray(np.linalg.cholesky(covariance))
        except np.linalg.LinAlgError:
            covariance = covariance + padding * np.abs(covariance).max() * np.eye(len(covariance))
    return np.asarray(np.linalg.cholesky(covariance))
