"""A group of locations that are modelled together: screens readings and gathers them in frames."""

from dataclasses import dataclass, field

import numpy as np

from scheduler.field.arrays import Array, Mask, grown, typical, zeros
from scheduler.field.readings import Readings
from scheduler.field.roster import SETTLED, Roster, Verdict
from scheduler.field.tracker import Tracker

# Readings in a frame. The first frames are short, so that a small network starts soon.
FIRST_FRAME, SMALLEST_FRAME, LARGEST_FRAME = 8, 20, 96
REFIT_CYCLES = 8
LONG_UNREAD = 6  # cycles


@dataclass(frozen=True)
class Tier:
    """What a block may spend. Its cost grows with the square of its size."""

    size: int  # locations
    memory: int  # readings kept for each, on average; with none, each keeps its last value
    frame: float  # readings in a frame, for each location
    effort: float  # share of the full training


FULL = Tier(size=256, memory=384, frame=0.7, effort=1.0)
LEAN = Tier(size=32, memory=32, frame=1.0, effort=0.3)
PLAIN = Tier(size=1024, memory=0, frame=0.0, effort=0.0)
MODELLED_BLOCKS = 313  # 10,240 locations


@dataclass
class Block:
    """Frames close by count alone, so the state never depends on how readings were chunked."""

    number: int = 0
    roster: Roster = field(default_factory=Roster)
    tracker: Tracker = field(default_factory=Tracker)
    past: Readings = field(default_factory=Readings)  # in time order
    arrivals: Array = zeros(0, 3)  # row, time and value of the open frame's readings
    since_refit: int = 0  # readings

    @property
    def tier(self) -> Tier:
        """The first block is the network for most users; later ones are kept cheap."""
        return FULL if not self.number else LEAN if self.number < MODELLED_BLOCKS else PLAIN

    def learn(self, row: int, time: float, value: float, suspect: bool) -> None:
        """Take in one reading."""
        verdict = self.roster.judge(row, value, suspect)
        settled = self.tracker.belief.time if self.tracker.cycle else time
        heard = time if time >= settled else self.arrivals[:, 1].max(initial=settled)
        if verdict is Verdict.HOLD:
            self.roster.heard[row] = heard
            self.roster.hold(row, value)
            return
        if verdict is Verdict.START_OVER:
            held, doubts = self.roster.held.item(row), self.roster.doubts.item(row)
            self.forget(row)
            if doubts > 1:
                # Wild readings that agreed only by chance: start with their spread, not as calm.
                self.roster.record(row, time, held)
        elif self.roster.doubts[row]:
            self.tracker.volatility.unsettled[row : row + 1] = True
        self.roster.record(row, time, value)
        self.roster.heard[row] = heard
        self.since_refit += 1
        tier, size = self.tier, len(self.roster.ids)
        if tier.memory:
            self.arrivals = np.concatenate([self.arrivals, [(row, time, value)]])
            self.tracker.outdate()
            least = min(FIRST_FRAME + len(self.past.rows) / 32, SMALLEST_FRAME)
            if len(self.arrivals) >= min(max(least, size * tier.frame), LARGEST_FRAME):
                self._close_frame()
        elif self.since_refit >= size:
            self.since_refit, self.roster.width = 0, typical(self.roster.high - self.roster.low)

    def forget(self, row: int) -> None:
        """Drop a row's readings. It joins the filter again as a new location does."""
        self.roster.clear(row)
        self.tracker.dismiss(row)
        self.past = self.past[self.past.rows != row]
        self.arrivals = self.arrivals[self.arrivals[:, 0] != row]

    def forecast(self, time: float, joint: bool = False) -> tuple[Array, Array]:
        """The members' scores, and their variances or `joint` covariance, given all readings."""
        return self.tracker.forecast(self._arrived, time, joint)

    def long_unread(self) -> Mask:
        """The locations that round robin would have read many times over since their last turn."""
        reach = LONG_UNREAD * len(self.roster.ids)
        since = self.past.times[-reach] if len(self.past) >= reach else -np.inf
        return np.asarray((self.roster.time < since) & (self.roster.count > 0))

    def _arrived(self) -> Readings:
        rows, times, values = self.arrivals.T
        return Readings.of(rows.astype(np.int64), times, values)

    def _close_frame(self) -> None:
        arrived, size, tier = self._arrived(), len(self.roster.ids), self.tier
        self.arrivals = np.zeros((0, 3))
        self.tracker.settle(arrived)
        self.past = self.past.merged(arrived)[-tier.memory * size :]
        # Refits thin out as the past grows, but a new location waits a cycle at most.
        due = self.since_refit >= min(len(self.past) / 4, REFIT_CYCLES * size)
        if self.since_refit >= size and (due or self._joining().any()):
            self._refit()
        self.tracker.train(self.past, ~self.roster.erratic(), len(arrived), tier.effort)

    def _joining(self) -> Mask:
        """The rows that have shown enough to enter the filter."""
        roster = self.roster
        members = grown(self.tracker.members, len(roster.ids))
        outside = ~members & (roster.count > 0)
        ready = (roster.count >= SETTLED) & (roster.high > roster.low)
        if members.any() and outside.any():
            # In a running network, one ordinary reading is enough.
            low, high = np.median([roster.low[members], roster.high[members]], axis=1)
            ready |= (roster.low >= low) & (roster.high <= high)
        return np.asarray(ready & outside)

    def _refit(self) -> None:
        """Renew all that is drawn from the whole past, and let new locations into the filter."""
        roster, self.since_refit = self.roster, 0
        self.past = _without_wild_starts(self.past, self._joining())
        roster.narrow(self.past.rows, self.past.values)
        new, cycle = self._joining(), roster.cycle()
        if cycle and (new.any() or self.tracker.members.any()):
            latest = Readings.of(np.arange(len(new)), roster.time, roster.value)
            self.tracker.refit(self.past, latest, new, cycle, daily=self.tier is FULL)


def _without_wild_starts(past: Readings, joining: Mask) -> Readings:
    """Drop a lone outlier among each new location's readings, which had no range to fail."""
    found = []
    for row in joining.nonzero()[0]:
        own = (past.rows == row).nonzero()[0]
        if len(own) >= SETTLED:
            values = past.values[own]
            apart = np.abs(values - np.sort(values)[len(own) // 2])
            second, first = apart.argsort()[-2:]
            found.append((own[first], own[0], own[-1], apart[first], apart[second]))
    usual = typical(np.array([each[-1] for each in found]))
    keep = np.ones(len(past), bool)
    for worst, first, last, distance, next_distance in found:
        bound = 10 * max(usual, next_distance)
        # Where nothing else has varied, only a first reading can be told from a real change.
        keep[worst] = distance <= bound or worst == last or not (bound or worst == first)
    return past if keep.all() else past[keep]
