"""What was handed out and never answered: repeats, awaited answers, misses and back-off."""

from typing import Any, NamedTuple

import numpy as np

from scheduler.columns import NEVER, NO_ROWS, Array, Columns, Mask, Rows, column
from scheduler.gateways import Gateways, Round, lower_median
from scheduler.roster import Roster
from scheduler.schedule import Ask, Schedule
from scheduler.settings import Settings

FIRST_WAIT_SECONDS = 3600.0
"""How long answers are awaited from a gateway that has never delivered one."""
WAIT_FACTOR = 2.0
LATENCY_MEMORY = 0.9
MOST_DOUBLINGS = 3
"""Back-off stops at 8 cycles: half a network can die and cost under a tenth of the polls."""
SLACK = 1 - 1e-6
"""Durations are compared a hair short, so that rounding never decides an exact tie."""


class Holds(NamedTuple):
    """The locations with an unanswered hand-out, by what happens to them next."""

    awaited: Rows
    resting: Rows
    retry: Rows


class HandOuts(Columns):
    """A turn is one recorded list; turns count from 1."""

    hand_outs: Array = column()
    turn: Array = column()
    handed_at: Array = column(NEVER)
    asked_at: Array = column(NEVER)
    """When the wait for an answer began. Asking again meanwhile does not restart it."""
    asked_by: Array = column()
    waiting: Array = column()
    unanswered: Array = column()
    """Hand-outs since the last usable reading, the current one included."""
    latency: Array = column()
    heard_turn: Array = column()
    """The turn during which anything, usable or not, last came in."""
    seen_at: Array = column(NEVER)
    """When the newest reading was taken, as far as a device's clock can be believed."""

    shared = ("turns", "total", "voided_turn")

    def __init__(self, roster: Roster) -> None:
        super().__init__()
        self.roster = roster
        self.gateways = Gateways()
        self.turns = 0
        self.total = 0
        self.voided_turn = 0
        """Lists up to this turn are not repeated, since the settings changed."""

    def answer(self, row: int, time: float, arrival: float) -> None:
        """A usable reading came in: it ends the wait and any back-off."""
        cells = self.cells
        seen_at = time if time < arrival else arrival
        if cells.unanswered[row]:
            cells.unanswered[row] = 0.0
            if cells.waiting[row]:
                cells.waiting[row] = 0.0
                self._learn_latency(row, time, arrival)
                seen_at = max(seen_at, cells.asked_at[row])
        cells.seen_at[row] = seen_at

    def miss(self, row: int, time: float, arrival: float) -> None:
        """The location was polled and gave nothing usable."""
        cells = self.cells
        if cells.waiting[row]:
            cells.waiting[row] = 0.0
        else:
            cells.unanswered[row] += 1
            cells.asked_at[row] = min(time, arrival)

    def repeat(self, ask: Ask, settings: Settings) -> Schedule | None:
        """The list already given, if this is the same request in the same round."""
        current = self.gateways.round_of(ask.gateway)
        if current is None or current.turn <= self.voided_turn:
            return None
        given = current.schedule
        step = self.gateways.step_of(ask.gateway, settings.step_seconds)
        if (given.ask.k, given.ask.among) != (ask.k, ask.among):
            return None
        if abs(ask.at - given.at) >= step * SLACK or self._reported(current):
            return None
        reach, rows = self.roster.reach(ask.gateway), self.roster.rows
        return (
            given if all(name in rows and reach[rows[name]] for name in given.locations) else None
        )

    def cycle(self, ask: Ask, reach: int, settings: Settings, usual_gap: float) -> float:
        """How long round robin takes over the asker's `reach` locations, with others' help."""
        current = self.gateways.round_of(ask.gateway)
        if current is not None and current.gaps:
            return max(lower_median(current.seconds_per_poll) * reach, lower_median(current.gaps))
        if usual_gap and not settings.step_seconds:
            return usual_gap
        return self.gateways.step_of(ask.gateway, settings.step_seconds) * max(reach / ask.k, 1)

    def holds(self, ask: Ask, cycle: float, settings: Settings) -> Holds:
        """Sorts out the unanswered hand-outs, as the asker finds them."""
        rows = (self.unanswered > 0).nonzero()[0]
        if not len(rows):
            return Holds(NO_ROWS, NO_ROWS, NO_ROWS)
        awaited = self._awaited(rows, ask.at, settings, ask.gateway)
        if awaited.all():
            return Holds(rows, NO_ROWS, NO_ROWS)
        missed = rows[~awaited]
        rest = cycle * 2 ** np.minimum(self.unanswered[missed] - 1, MOST_DOUBLINGS)
        resting = np.abs(ask.at - self.asked_at[missed]) < rest * SLACK
        return Holds(rows[awaited], missed[resting], missed[~resting])

    def silent(self, at: float, settings: Settings) -> Mask:
        """The locations that have missed a hand-out since their last usable reading."""
        silent = self.unanswered > 0
        first_try = (self.unanswered == 1).nonzero()[0]
        silent[first_try] = ~self._awaited(first_try, at, settings)
        return silent

    def record(self, schedule: Schedule, settings: Settings) -> None:
        """Remembers a list as handed out."""
        ask, cells = schedule.ask, self.cells
        rows = [self.roster.rows[name] for name in schedule.locations]
        still_awaited: list[int] = []
        if asked_before := [row for row in rows if cells.waiting[row]]:
            again = np.array(asked_before)
            still_awaited = again[self._awaited(again, ask.at, settings, ask.gateway)].tolist()

        current = self.gateways.round_of(ask.gateway)
        step = self.gateways.step_of(ask.gateway, settings.step_seconds)
        ended = current is not None and (
            abs(ask.at - current.started) >= step * SLACK or self._reported(current)
        )
        polls = self.total
        if self.roster.gateways:
            polls = int(self.hand_outs[self.roster.reach(ask.gateway)].sum())
        gateway = self.gateways.begin(schedule, self.turns + 1, polls, ended)

        self.turns += 1
        self.total += len(rows)
        for row in rows:
            cells.hand_outs[row] += 1
            cells.turn[row] = self.turns
            cells.handed_at[row] = ask.at
            cells.asked_by[row] = gateway
        for row in set(rows).difference(still_awaited):
            cells.asked_at[row] = ask.at
            cells.waiting[row] = 1.0
            cells.unanswered[row] += 1

    def _reported(self, current: Round) -> bool:
        heard, rows = self.cells.heard_turn, self.roster.rows
        for pick in current.schedule.picks:
            if pick.location in rows and heard[rows[pick.location]] >= current.turn:
                return True
        return False

    def _awaited(self, rows: Rows, at: float, settings: Settings, asker: str | None = None) -> Mask:
        """Which of `rows` may still answer: they are pending, or their round has not ended."""
        gateways = self.gateways
        if not gateways.size:
            return np.zeros(len(rows), np.bool_)
        by = self.asked_by[rows].astype(np.intp)
        age = np.abs(at - self.asked_at[rows]) / SLACK

        wait: Array | float | None = settings.answer_within_seconds
        if wait is None:
            wait = WAIT_FACTOR * np.maximum(gateways.latency[by], self.latency[rows])
            wait[wait != wait] = FIRST_WAIT_SECONDS

        ended_turn = gateways.ended_turn
        if asker is not None and (current := gateways.round_of(asker)) and self._reported(current):
            ended_turn = ended_turn.copy()
            ended_turn[gateways.rows[asker]] = current.turn
        step = settings.step_seconds or gateways.step[by]
        in_round = (age < step) & (self.turn[rows] > ended_turn[by])
        return (self.waiting[rows] > 0) & (in_round | (age < wait))

    def _learn_latency(self, row: int, time: float, arrival: float) -> None:
        cells, gateways = self.cells, self.gateways
        gateway = int(cells.asked_by[row])
        answered_at = arrival if gateways.rounds[gateway].schedule.ask.live else time
        known = gateways.cells.latency[gateway]
        known = known if known == known else 0.0
        # One answer after an outage must not teach that answers take a week.
        most = max(FIRST_WAIT_SECONDS, WAIT_FACTOR * known)
        latency = cells.latency[row] = min(max(answered_at - cells.asked_at[row], 0.0), most)
        gateways.cells.latency[gateway] = max(latency, LATENCY_MEMORY * known)

    def state(self) -> dict[str, Any]:
        return super().state() | {"gateways": self.gateways.state()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.gateways.restore(state["gateways"])
