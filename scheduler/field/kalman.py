"""A Kalman filter that takes in a frame of readings at once, each at its own time."""

import numpy as np

from scheduler.field import kernel as k
from scheduler.field.arrays import Array, Index, Mask
from scheduler.field.belief import Belief, Dynamics
from scheduler.field.jumps import Jumps, fading

# Squared errors, in variances, past which a reading is put down to a jump of its own location,
# and a round of readings to a jump of all.
JUMP, COMMON_JUMP = 14.0, 16.0
# A jump right after another is there to stay, and is given this much more room.
LASTING = 6.0
# Readings this few cycles apart share their weather; calm counts as this many of them.
STORM_CYCLES, STORM_PRIOR = 0.097, 2.0


class Posterior:
    """A belief joined with a frame of later readings, to be asked about any time from then on.

    Readings come in time order. One from before the belief's time counts as read at that time,
    after a jump as large as the location may have drifted, so it says little about the others.
    """

    misses: Array  # each reading's error, given all the others up to its own time
    surprises: Array  # those errors squared, in variances
    storms: Array  # the mean surprise of the readings just before each
    forecast_misses: Array  # each reading's error, given the belief alone
    innovations: Array  # (reading, column), whitened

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
        """`columns @ mix` are the scores less the daily cycle; `unsettled` ones follow a jump."""
        self.belief, self.dynamics, self.rows = belief, dynamics, rows
        self.lags = lags = np.maximum(times - belief.time, 0)
        self.late = times < belief.time
        count, size = len(rows), len(dynamics.noise)
        responses = k.response(np.append(0, lags)[:, None] - lags, dynamics.spans)
        views, between = responses[0], responses[1:]
        self._views = views
        # (reading, state, location): covariances with the belief's states, and in each process.
        gathered = belief.covariance.reshape(4, size, -1)[:, rows].transpose(1, 0, 2)
        self._with_belief = (views[:, None] @ gathered).reshape(count, 4, size)
        self._with_processes = dynamics.covariance[:, rows][k.PROCESS].transpose(1, 0, 2)
        # Two readings share what the belief left open, and what arose since.
        fresh = (between * k.SEEN - views[:, None] * views).transpose(0, 2, 1)
        self._covariance = (
            self._with_belief[..., rows] * views.T + fresh * self._with_processes[..., rows]
        ).sum(axis=1)
        np.einsum("ii->i", self._covariance)[...] += dynamics.noise[rows]
        errors = columns - np.einsum("rs,src->rc", views, belief.mean[:, rows])

        self._jumps: Jumps | None = None
        if self.late.any():
            drift = dynamics.drift(rows, np.maximum(belief.time - times, 0))
            self._jumps = Jumps.local(lags, np.where(unsettled, k.SLOW, k.ROUGH), drift, rows, size)
        self._whiten()
        self.forecast_misses = errors @ mix
        self._explain(self.forecast_misses, unsettled)
        self.innovations = self._whitener @ errors

    def _whiten(self) -> None:
        """Invert the Cholesky factor of the readings' covariance, jumps included."""
        covariance = self._covariance
        if jumps := self._jumps:
            self._felt = jumps.left(self.lags, self.dynamics.spans) * jumps.sizes[:, self.rows].T
            covariance = covariance + self._felt @ self._felt.T
        self._whitener = np.linalg.inv(_cholesky(covariance))

    def _measure(self, errors: Array) -> tuple[Array, Array]:
        """Set the misses and surprises. Returns the whitened errors and the misses' variances."""
        known = self._whitener * (self.lags[:, None] <= self.lags)
        whitened, variances = self._whitener @ errors, 1 / (known * known).sum(axis=0)
        self.misses = whitened @ known * variances
        self.surprises = self.misses**2 / variances
        return whitened, variances

    def _explain(self, errors: Array, unsettled: Mask) -> None:
        """Add the jumps that these errors call for."""
        rows, lags = self.rows, self.lags
        whitened, variances = self._measure(errors)
        if whitened @ whitened > COMMON_JUMP + len(rows) and (shock := self._shock(whitened)):
            self._jumps = shock + self._jumps
            self._whiten()
            whitened, variances = self._measure(errors)
        # When the readings just before one were surprises too, it is a storm and no jump.
        apart = lags - lags[:, None]
        company = (apart >= 0) & (apart < STORM_CYCLES * self.dynamics.cycle)
        others = np.maximum(whitened**2 @ company - self.surprises, 0)
        self.storms = (STORM_PRIOR + others) / (STORM_PRIOR + company.sum(axis=0) - 1)
        excess = (self.surprises / (JUMP * np.maximum(self.storms, 1)) - 1) * variances
        if (excess > 0).any():
            earlier = (rows[:, None] == rows) & (apart < 0) & (self.surprises > JUMP)
            lasting = unsettled | earlier.any(axis=1)
            states, room = np.where(lasting, k.SLOW, k.ROUGH), np.where(lasting, LASTING, 1)
            size = len(self.dynamics.noise)
            self._jumps = Jumps.local(lags, states, excess * room, rows, size) + self._jumps
            self._whiten()

    def _shock(self, whitened: Array) -> Jumps | None:
        """A jump of all locations, if that explains more than a jump of any one."""
        steps = self._whitener @ fading(self.lags[:, None] - self.lags, self.dynamics.spans[0])
        precisions = (steps * steps).sum(axis=0)
        explained = (whitened @ steps) ** 2 / precisions
        best = explained.argmax()
        if explained[best] <= max(COMMON_JUMP, 1.5 * self.surprises.max()):
            return None
        size = np.sqrt((explained[best] - 1) / precisions[best])
        sizes = np.full((1, len(self.dynamics.noise)), size)
        return Jumps(self.lags[[best]], np.array([k.ROUGH]), sizes)

    def forecast_moves(self) -> Array:
        """How far the belief alone expected each reading's location to move, by column."""
        return np.asarray(
            np.einsum("rs,src->rc", self._views - k.SEEN, self.belief.mean[:, self.rows])
        )

    def forecast_surprises(self) -> Array:
        """The forecast misses squared, in variances."""
        return np.asarray(self.forecast_misses**2 / np.abs(self._covariance.diagonal()))

    def newest(self) -> float:
        """The time of the last reading."""
        return self.belief.time + float(self.lags.max(initial=0))

    def forecast(self, time: float, joint: bool = False) -> tuple[Array, Array]:
        """Every location's mean (location, column), and variance or `joint` covariance."""
        belief, dynamics = self.belief, self.dynamics
        lag, size = max(time - belief.time, 0.0), len(dynamics.noise)
        reach = k.response(np.append(lag - self.lags, -lag), dynamics.spans)
        view = reach[-1]
        renewed = np.bincount(k.PROCESS, k.SEEN - view**2)
        fresh = reach[:-1] * k.SEEN - self._views * view
        shared = view @ self._with_belief + (fresh[:, None] @ self._with_processes)[:, 0]
        if joint:
            spread = view @ (view @ belief.covariance.reshape(4, -1)).reshape(size, 4, size)
            spread += (renewed @ dynamics.covariance.reshape(3, -1)).reshape(size, size)
        else:
            spread = view @ (view @ belief.covariance.diagonal(axis1=1, axis2=3))
            spread += renewed @ dynamics.covariance.diagonal(axis1=1, axis2=2)
        if jumps := self._jumps:
            sizes = jumps.sizes * jumps.left(np.array([lag]), dynamics.spans).T
            shared += self._felt @ sizes
            spread += sizes.T @ sizes if joint else (sizes * sizes).sum(axis=0)
        gain = self._whitener @ shared
        spread -= gain.T @ gain if joint else (gain * gain).sum(axis=0)
        variance = np.einsum("ii->i", spread) if joint else spread
        variance[:] = np.maximum(variance, 0) + dynamics.noise
        mean = (view @ belief.mean.reshape(4, -1)).reshape(size, -1) + gain.T @ self.innovations
        return mean, spread

    def settled(self) -> Belief:
        """The belief at the time of the frame's last reading."""
        belief, dynamics = self.belief, self.dynamics
        lag, size = float(self.lags[-1]), len(dynamics.noise)
        step = k.transition(lag, dynamics.spans)
        fresh = k.response(lag - self.lags, dynamics.spans) - self._views @ step.T
        shared = step @ self._with_belief + fresh[..., None] * self._with_processes
        shared = shared.reshape(len(self.rows), -1)
        spread = step @ (step @ belief.covariance.reshape(4, -1)).reshape(-1, 4, size)
        spread = spread.reshape(4, size, 4, size)
        renewed = np.eye(4) - step @ step.T
        for a, b in zip(*renewed.nonzero(), strict=True):
            spread[a, :, b] += renewed[a, b] * dynamics.covariance[k.PROCESS[a]]
        flat = spread.reshape(4 * size, -1)
        if jumps := self._jumps:
            left = jumps.left(np.array([lag]), dynamics.spans).T * np.eye(4)[jumps.states]
            sizes = (left[..., None] * jumps.sizes[:, None]).reshape(len(left), 4 * size)
            shared += self._felt @ sizes
            flat += sizes.T @ sizes
        gain = self._whitener @ shared
        flat -= gain.T @ gain
        mean = step @ belief.mean.reshape(4, -1) + (gain.T @ self.innovations).reshape(4, -1)
        covariance = ((flat + flat.T) / 2).reshape(spread.shape)
        return Belief(belief.time + lag, mean.reshape(4, size, -1), covariance)


def _cholesky(covariance: Array) -> Array:
    """The Cholesky factor, with as little added to the diagonal as rounding calls for."""
    for padding in (1e-12, 1e-9, 1e-6, 1e-3, 1.0, 1e3):
        try:
            return np.asarray(np.linalg.cholesky(covariance))
        except np.linalg.LinAlgError:
            covariance = covariance + padding * np.abs(covariance).max() * np.eye(len(covariance))
    return np.asarray(np.linalg.cholesky(covariance))
