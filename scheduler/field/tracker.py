"""The filter with all that it learns, and the order in which those parts are updated."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from scheduler.field import kernel as k
from scheduler.field.arrays import Array, Mask, grown, zeros
from scheduler.field.belief import Belief, Dynamics
from scheduler.field.daily import DAY, Daily
from scheduler.field.fallback import Fallback
from scheduler.field.kalman import Posterior
from scheduler.field.readings import Readings
from scheduler.field.scaling import Scaling
from scheduler.field.training import Trainer
from scheduler.field.volatility import Volatility

# A frame settles up to the newest reading of this share of its locations. The rest waits, so
# one fast clock cannot drag the filter ahead of all others.
SETTLED_SHARE = 0.75
AHEAD_RATE = 4.0  # a quarter of a cycle past the newest reading is a pure forecast
NEW_PACE = 16.0  # a cycle this many times longer or shorter starts the training afresh


@dataclass
class Tracker:
    """Follows a block's members. Other rows may lie in its arrays, and mean nothing there."""

    members: Mask = zeros(0, dtype=np.bool_)
    cycle: float = 0.0  # seconds
    waiting: Readings = field(default_factory=Readings)  # not yet settled into the belief
    scaling: Scaling = field(default_factory=Scaling)
    trainer: Trainer = field(default_factory=Trainer)
    daily: Daily = field(default_factory=Daily)
    belief: Belief = field(default_factory=Belief)
    volatility: Volatility = field(default_factory=Volatility)
    fallback: Fallback = field(default_factory=Fallback)

    def __post_init__(self) -> None:
        self._dynamics: Dynamics | None = None
        self._posterior: Posterior | None = None

    def outdate(self) -> None:
        """Note that the open frame has changed."""
        self._posterior = None

    def dismiss(self, row: int) -> None:
        """Stop following a row."""
        self.members[row : row + 1] = False
        self.waiting = self.waiting[self.waiting.rows != row]
        self.outdate()

    def forecast(
        self, arrived: Callable[[], Readings], time: float, joint: bool
    ) -> tuple[Array, Array]:
        """Scores, and their variances or `joint` covariance, given the open frame too."""
        if self._posterior is None:
            self._posterior = self._condition(self._frame(arrived()))
        mean, spread = self._posterior.forecast(time, joint)
        newest = self._posterior.newest()
        if not joint and time > newest + 1e-3 * self.cycle and (share := self.fallback.stillness()):
            doubted = share * (mean - self._posterior.forecast(newest)[0])
            # The interval still reaches the move that was left out.
            mean, spread = mean - doubted, spread + (doubted @ self._mix() / self.reach(time)) ** 2
        if not self.daily.active:
            return mean[:, 0], spread
        profiles = self.daily.at(slice(None), max(time, self.belief.time))
        return mean[:, 0] + (profiles - mean[:, 1:]) @ self.daily.weights, spread

    def reach(self, time: float) -> float:
        """The half-width of the last forecast's 90% intervals, in standard deviations."""
        newest = self._posterior.newest() if self._posterior else self.belief.time
        return self.volatility.reach(min(max(time - newest, 0) * AHEAD_RATE / self.cycle, 1))

    def settle(self, arrived: Readings) -> None:
        """Move the belief on through most of a frame, and fill in `arrived.daily`."""
        if self.daily.active:
            known = self._follows(arrived)
            profiles = self.daily.at(arrived.rows[known], arrived.times[known])
            arrived.daily[known] = profiles @ self.daily.weights
        frame = self.waiting = self._frame(arrived)
        if len(frame):
            last = frame.is_last()
            newest = frame.times[last]
            ahead = frame.times > newest[int(SETTLED_SHARE * (len(newest) - 1))]
            # Locations that stay far ahead keep only their newest reading waiting.
            self.waiting = frame[ahead & last if ahead.sum() > 2 * len(arrived) else ahead]
            self._learn_from(frame[~ahead])
        self._dynamics = self._posterior = None

    def train(self, past: Readings, sound: Mask, readings: int, effort: float) -> None:
        """Take the training steps that so many new readings have earned."""
        if self.members.any():
            rows = grown(self.members, len(sound)) & sound
            self.trainer.train(past, rows, self.scaling, readings, effort)

    def refit(self, past: Readings, latest: Readings, new: Mask, cycle: float, daily: bool) -> None:
        """Renew the scaling and the daily cycle, and follow the `new` rows from their `latest`."""
        size, self.cycle = len(new), cycle
        staying = grown(self.members, size)
        members = new | staying
        unheard = np.bincount(past.rows, minlength=size) == 0
        past = (past + latest[unheard]).by_location()
        past = past[members[past.rows]]
        old, self.scaling = self.scaling, Scaling.fit(past, size)
        if staying.any() and self.trainer.cycle / NEW_PACE < cycle < self.trainer.cycle * NEW_PACE:
            unknown = ~staying | grown(self._follow_scaling(old), size)
        else:
            unknown = np.ones(size, bool)
            now = float(np.median(latest.times[members]))
            self.trainer.begin(cycle, since=now - 2 * cycle if staying.any() else -np.inf)
            self.volatility = Volatility()
            self.belief.time = now - cycle
        if (unknown & members).any() or size > len(self.members):
            self.trainer.admit(~staying)
            self.daily.admit(~staying)
            self.fallback.admit(~staying, latest.values)
            self.volatility.admit(unknown)
            self.belief.admit(unknown, self.trainer.kernel().covariance())
            self.waiting = self.waiting[~unknown[self.waiting.rows]] + latest[unknown & members]
        self.members = members
        if daily and cycle < DAY and np.ptp(past.times) > 1.5 * DAY:
            scores = self.scaling.scores(past.rows, past.values)
            self.daily.refit(size, past.rows, past.times, scores, self.belief.time)
            self.belief.widen(len(self.daily.weights) + 1)

    def _follows(self, readings: Readings) -> Mask:
        size = len(self.members)
        return np.append(self.members, False)[np.minimum(readings.rows, size)]

    def _frame(self, arrived: Readings) -> Readings:
        """The members' unsettled readings, in time order. Of late ones, only the newest count."""
        frame = (self.waiting + arrived).by_time()
        usable = self._follows(frame)
        if len(frame) and frame.times[0] < self.belief.time:
            usable &= (frame.times >= self.belief.time) | frame.is_last()
        return frame if usable.all() else frame[usable]

    def _mix(self) -> Array:
        """The weights of the filter's columns that give the scores less the daily cycle."""
        return np.append(1, -self.daily.weights) if self.daily.active else np.ones(1)

    def _condition(self, frame: Readings) -> Posterior:
        if self._dynamics is None:
            self._dynamics = self.volatility.dynamics(self.trainer.kernel(), self.cycle)
        columns = self.scaling.scores(frame.rows, frame.values)[:, None]
        if self.daily.active:
            columns = np.concatenate([columns, self.daily.at(frame.rows, frame.times)], axis=1)
        unsettled = self.volatility.unsettled[frame.rows]
        return Posterior(
            self.belief, self._dynamics, frame.rows, frame.times, columns, self._mix(), unsettled
        )

    def _learn_from(self, frame: Readings) -> None:
        posterior = self._condition(frame)
        self.belief = posterior.settled()
        timely = ~posterior.late
        moves = posterior.forecast_moves() @ self._mix()
        self.fallback.judge_forecasts(posterior.forecast_misses[timely], moves[timely])
        self.volatility.update(
            frame.rows[timely], posterior.surprises[timely], posterior.storms[timely]
        )
        both = np.array([posterior.surprises, posterior.forecast_surprises()])
        self.volatility.calibrate(both[:, timely])
        if self.daily.active:
            self.daily.reweigh(posterior.innovations[timely], len(frame) / len(self.members))
        predicted = self.scaling.scores(frame.rows, frame.values) - posterior.misses
        self.fallback.update(frame, self.scaling.values(frame.rows, predicted), self.scaling.unit)

    def _follow_scaling(self, old: Scaling) -> Mask:
        """Restate what was learned in the new scores. Returns the rows that changed too much."""
        rows = slice(len(old.unit))
        common = np.log(old.common_unit) - np.log(self.scaling.common_unit)
        changes = (np.log(old.unit) - np.log(self.scaling.unit[rows])) * self.members
        levels = self.scaling.scores(rows, old.values(rows, k.SEEN @ self.belief.mean[..., 0]))
        self.trainer.rescale(float(np.clip(common, -2, 2)))
        self.belief.rescale(np.exp(np.clip(changes, -2, 2)), levels * self.members)
        return np.asarray(np.abs(changes) > 2)
