"""A group of locations that are modelled together: the order in which the parts learn."""

from dataclasses import dataclass, field

import numpy as np

from scheduler.field import kernel as k
from scheduler.field.arrays import Array, Mask, grown, typical, zeros
from scheduler.field.daily import DAY, Daily
from scheduler.field.kalman import Belief, Dynamics, Posterior
from scheduler.field.readings import Readings
from scheduler.field.roster import SETTLED, Roster, Verdict
from scheduler.field.scaling import Scaling
from scheduler.field.training import Trainer
from scheduler.field.volatility import Volatility

FRAME = 0.5
SMALLEST_FRAME = 8
# A frame settles up to the newest reading of this share of its locations. The rest waits, so
# one fast clock cannot drag the filter ahead of all others.
SETTLED_SHARE = 0.75
FIRST_STEPS = 12
# Readings for each training step: few at first, more as there is less left to learn.
FIRST_INTERVAL, LAST_INTERVAL, INTERVAL_STEPS = 8.0, 48.0, 40.0
REFIT_CYCLES = 8
NEW_PACE = 16.0  # a cycle this many times longer or shorter starts the training afresh


@dataclass
class Block:
    """Readings gather into frames by count alone, so the state never depends on chunking."""

    memory: int = 0  # readings kept for each location, on average
    lean: bool = False  # one of a large network's many blocks, which trains less
    roster: Roster = field(default_factory=Roster)
    members: Mask = zeros(0, dtype=np.bool_)  # the rows that the filter models
    past: Readings = field(default_factory=Readings)
    waiting: Readings = field(default_factory=Readings)  # not yet settled into the belief
    arrivals: Array = zeros(0, 3)  # row, time and value of the open frame's readings
    scaling: Scaling = field(default_factory=Scaling)
    trainer: Trainer = field(default_factory=Trainer)
    daily: Daily = field(default_factory=Daily)
    belief: Belief = field(default_factory=Belief)
    volatility: Volatility = field(default_factory=Volatility)
    since_refit: int = 0  # readings
    cycle: float = 0.0
    credit: float = 0.0  # training steps earned
    pace_began: float = -np.inf

    def __post_init__(self) -> None:
        self._dynamics: Dynamics | None = None
        self._posterior: Posterior | None = None

    def learn(self, row: int, time: float, value: float, suspect: bool) -> None:
        """Take in one reading."""
        verdict = self.roster.judge(row, value, suspect)
        if verdict is Verdict.HOLD:
            self.roster.hold(row, value)
            return
        if verdict is Verdict.START_OVER:
            self.forget(row)
        self.roster.record(row, time, value)
        self.arrivals = np.concatenate([self.arrivals, [(row, time, value)]])
        self._posterior = None
        size = len(self.roster.ids)
        if len(self.arrivals) >= max(SMALLEST_FRAME, size * (1 if self.lean else FRAME)):
            self._close_frame()

    def forget(self, row: int) -> None:
        """Drop a row's readings. It joins the filter again as a new location does."""
        self.roster.clear(row)
        self.members[row : row + 1] = False
        self.past = self.past[self.past.rows != row]
        self.waiting = self.waiting[self.waiting.rows != row]
        self.arrivals = self.arrivals[self.arrivals[:, 0] != row]
        self._posterior = None

    def dynamics(self) -> Dynamics:
        """The kernel at today's volatility."""
        if self._dynamics is None:
            self._dynamics = self.volatility.dynamics(self.trainer.kernel(), self.cycle)
        return self._dynamics

    def forecast(self, time: float, joint: bool = False) -> tuple[Array, Array]:
        """The members' scores, and their variances or `joint` covariance, given all readings."""
        if self._posterior is None:
            self._posterior = self._condition(self._frame(self._arrived()))
        mean, spread = self._posterior.forecast(time, joint)
        cycle = self.daily.at(slice(None), max(time, self.belief.time))
        return mean[:, 0] + (cycle - mean[:, 1:]) @ self.daily.weights, spread

    def _arrived(self) -> Readings:
        rows, times, values = self.arrivals.T
        return Readings(rows.astype(np.int64), times, values, np.zeros(len(rows)))

    def _is_member(self, readings: Readings) -> Mask:
        return grown(self.members, len(self.roster.ids))[readings.rows]

    def _frame(self, arrived: Readings) -> Readings:
        """The members' unsettled readings, in time order. Of late ones, only the newest count."""
        frame = (self.waiting + arrived).by_time()
        usable = self._is_member(frame)
        if len(frame) and frame.times[0] < self.belief.time:
            usable &= (frame.times >= self.belief.time) | frame.is_last()
        return frame if usable.all() else frame[usable]

    def _condition(self, frame: Readings) -> Posterior:
        scores = self.scaling.scores(frame.rows, frame.values)
        columns = np.concatenate([scores[:, None], self.daily.at(frame.rows, frame.times)], axis=1)
        mix = np.concatenate([[1], -self.daily.weights])
        unsettled = self.volatility.unsettled[frame.rows]
        return Posterior(
            self.belief, self.dynamics(), frame.rows, frame.times, columns, mix, unsettled
        )

    def _close_frame(self) -> None:
        arrived, size = self._arrived(), len(self.roster.ids)
        self.arrivals = np.zeros((0, 3))
        known = self._is_member(arrived)
        cycle = self.daily.at(arrived.rows[known], arrived.times[known])
        arrived.daily[known] = cycle @ self.daily.weights
        self.past = (self.past + arrived).by_time()[-self.memory * size :]
        self._settle(self._frame(arrived))

        self.since_refit += len(arrived)
        due = min(len(self.past) / 4, REFIT_CYCLES * size)
        if self.since_refit >= (size if self._joining().any() else max(size, due)):
            self._refit()
        if self.members.any():
            interval = min(FIRST_INTERVAL + self.trainer.steps / INTERVAL_STEPS, LAST_INTERVAL)
            self.credit += len(arrived) / (2 * LAST_INTERVAL if self.lean else interval)
            steps, self.credit = divmod(self.credit, 1)
            if steps:
                recent = self.past[self.past.times.searchsorted(self.pace_began) :]
                self.trainer.train(recent, grown(self.members, size), self.scaling, int(steps))
        self._dynamics = self._posterior = None

    def _settle(self, frame: Readings) -> None:
        """Move the belief on through most of the frame, and learn from its errors."""
        self.waiting = frame
        if not len(frame):
            return
        last = frame.is_last()
        newest = frame.times[last]
        ready = frame.times <= newest[int(SETTLED_SHARE * (len(newest) - 1))]
        # A location that is far ahead keeps only its newest reading waiting.
        crowded = (~ready).sum() > len(frame) / 2
        self.waiting = frame[~ready & last if crowded else ~ready]
        frame = frame[ready]
        posterior = self._condition(frame)
        self.belief = posterior.settled()
        timely = ~posterior.late
        self.volatility.update(
            frame.rows[timely], posterior.squares[timely], posterior.storms[timely]
        )
        self.daily.reweigh(posterior.innovations[timely], len(frame) / len(self.members))

    def _joining(self) -> Mask:
        roster = self.roster
        ready = (roster.count >= SETTLED) & (roster.high > roster.low)
        return np.asarray(ready & ~grown(self.members, len(ready)))

    def _refit(self) -> None:
        """Renew all that is drawn from the whole past, and let new locations into the filter."""
        roster, size = self.roster, len(self.roster.ids)
        self.since_refit = 0
        if self._joining().any():
            self.past = _without_wild_starts(self.past, self._joining())
        roster.narrow(self.past.rows, self.past.values)
        new, cycle = self._joining(), roster.cycle()
        staying = grown(self.members, size)
        if not (cycle and (new | staying).any()):
            return
        self.cycle = cycle
        latest = Readings(np.arange(size), roster.time, roster.value, np.zeros(size))
        unheard = np.bincount(self.past.rows, minlength=size) == 0
        past = (self.past + latest[unheard]).by_location()
        old, self.scaling = self.scaling, Scaling.fit(past[(new | staying)[past.rows]], size)

        if staying.any() and 1 / NEW_PACE < cycle / self.trainer.cycle < NEW_PACE:
            self.trainer.rescale(_bounded_ratio(old.common_unit, self.scaling.common_unit))
            new |= self._follow_scaling(old)
        else:
            new |= staying
            if staying.any():
                self.pace_began = float(np.median(roster.time[new]) - 2 * cycle)
            self.trainer.begin(cycle)
            self.volatility = Volatility()
            self.belief.time = float(np.median(roster.time[new]) - cycle)
            self.credit += FIRST_STEPS / (3 if self.lean else 1)
        self.members = new | staying
        if new.any() or size > len(old.unit):
            self.trainer.admit(~staying)
            self.daily.admit(~staying)
            self.volatility.admit(new | ~staying)
            self.belief.admit(new | ~staying, self.trainer.kernel().covariance())
            self.waiting = self.waiting[~new[self.waiting.rows]] + latest[new]
        past = past[self.members[past.rows]]
        if np.ptp(past.times) > DAY / 2:
            scores = self.scaling.scores(past.rows, past.values)
            self.daily.refit(past.rows, past.times, scores, self.belief.time)

    def _follow_scaling(self, old: Scaling) -> Mask:
        """Restate the belief in the new scores. Returns the members that changed too much."""
        rows = slice(len(old.unit))
        levels = old.values(rows, k.SEEN @ self.belief.mean[..., 0])
        factors = _bounded_ratio(old.unit, self.scaling.unit[rows])
        self.belief.rescale(
            np.where(self.members, factors, 1), self.scaling.scores(rows, levels) * self.members
        )
        return grown(self.members & (np.abs(np.log(factors)) > 2), len(self.roster.ids))


def _bounded_ratio(above: Array | float, below: Array | float) -> Array:
    return np.asarray(np.exp(np.clip(np.log(above) - np.log(below), -3, 3)))


def _without_wild_starts(past: Readings, joining: Mask) -> Readings:
    """Drop a lone outlier among each new location's readings, which had no range to fail."""
    found = []
    for row in np.flatnonzero(joining):
        own = np.flatnonzero(past.rows == row)
        if len(own) >= SETTLED:
            values = past.values[own]
            apart = np.abs(values - np.sort(values)[len(own) // 2])
            second, first = apart.argsort()[-2:]
            found.append((own[first], own[0], own[-1], apart[first], apart[second]))
    usual = typical(np.array([each[-1] for each in found]))
    keep = np.ones(len(past), bool)
    for worst, first, last, distance, next_distance in found:
        bound = 10 * max(usual, next_distance)
        keep[worst] = distance <= bound or worst == last or not (bound or worst == first)
    return past[keep]
