"""Each gateway's current round, and the pace learned from its traffic."""

import math
from dataclasses import dataclass, field

import numpy as np

from scheduler.columns import Array, Columns, column
from scheduler.errors import LimitError
from scheduler.polling.schedule import Request, Schedule
from scheduler.settings import MAX_GATEWAYS

DEFAULT_STEP_SECONDS = 30.0
ROUNDS_REMEMBERED = 5
EARLY_SHARE = 0.9
"""A learned step is this share of the usual gap, since timers fire a little early as well."""
SHORTEST_LIVE_STEP = 1.0
"""However fast a live gateway loops, a retry within this many seconds is still a retry."""
RETIRE_AFTER_SECONDS = 7 * 86_400.0


@dataclass(slots=True)
class Round:
    """A gateway's latest list, and the gaps between its recent rounds."""

    schedule: Schedule
    number: int
    """The list's number, among all that the network has handed out."""
    started: float
    polls: float
    """How many polls its locations had been given before this round, by any gateway."""
    reach: int = 0
    """How many locations the gateway reached when it asked."""
    gaps: list[float] = field(default_factory=list)
    seconds_per_poll: list[float] = field(default_factory=list)


def _usual(recent: list[float], newest: float) -> float:
    """Adds `newest` to `recent`, and returns the lower median, which one outage cannot move."""
    recent.append(newest)
    del recent[:-ROUNDS_REMEMBERED]
    return sorted(recent)[(len(recent) - 1) // 2]


class Gateways(Columns):
    """One row for each gateway."""

    step: Array = column(DEFAULT_STEP_SECONDS)
    """Its learned step, which is used if the network has no `step_seconds`."""
    latency: Array = column(math.nan)
    """How long its slowest recent answer took; NaN before any."""
    round_seconds: Array = column()
    """The usual gap between its rounds; 0 before its second."""
    poll_seconds: Array = column()
    """The usual time between two polls of its locations, counting those by other gateways."""
    ended_list: Array = column()
    """The number of its last list whose round has ended."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: dict[str, int] = {}
        self.rounds: list[Round] = []

    def round_of(self, gateway: str) -> Round | None:
        """The gateway's latest round, if it has had one."""
        row = self.rows.get(gateway)
        return None if row is None else self.rounds[row]

    def step_of(self, gateway: str, step_seconds: float | None) -> float:
        """How long the gateway's step lasts."""
        row = self.rows.get(gateway)
        return step_seconds or (DEFAULT_STEP_SECONDS if row is None else self.cells.step[row])

    def cycle_of(self, gateway: str, reach: int) -> float:
        """The seconds for round robin to poll its `reach` locations; 0 until that is known."""
        row = self.rows.get(gateway)
        if row is None:
            return 0.0
        return float(max(self.cells.poll_seconds[row] * reach, self.cells.round_seconds[row]))

    def cycles(self) -> Array:
        """Every gateway's cycle, as of its last round."""
        return np.maximum(
            self.poll_seconds * [each.reach for each in self.rounds], self.round_seconds
        )

    def row_for(self, request: Request) -> int:
        """The gateway's row. A new one gets a new row or, at the limit, that of an idle gateway."""
        row = self.rows.get(request.gateway, self.size)
        if row < MAX_GATEWAYS:
            return row
        row = min(range(self.size), key=lambda each: self.rounds[each].schedule.at)
        if request.at - self.rounds[row].schedule.at < RETIRE_AFTER_SECONDS:
            raise LimitError(
                f"this network already has {MAX_GATEWAYS:,} gateways that asked within a week; "
                "give each gateway a name that stays the same"
            )
        return row

    def begin(self, schedule: Schedule, number: int, polls: float, last_ended: bool) -> int:
        """Notes a gateway's new list, and learns its pace from an ended round. Returns its row."""
        request = schedule.request
        row = self.row_for(request)
        if request.gateway not in self.rows:
            self._enrol(row, Round(schedule, number, request.at, polls))
            return row
        current = self.rounds[row]
        if last_ended:
            self.cells.ended_list[row] = current.number
            if (gap := request.at - current.started) > 0:
                cells = self.cells
                per_poll = gap / max(polls - current.polls, 1.0)
                cells.poll_seconds[row] = _usual(current.seconds_per_poll, per_poll)
                usual = cells.round_seconds[row] = _usual(current.gaps, gap)
                cells.step[row] = max(
                    EARLY_SHARE * usual, SHORTEST_LIVE_STEP if request.live else 0.0
                )
            current.started, current.polls = request.at, polls
        current.schedule, current.number = schedule, number
        return row

    def _enrol(self, row: int, first: Round) -> None:
        if row == self.size:
            self.grow(row + 1)
            self.rounds.append(first)
        else:
            del self.rows[self.rounds[row].schedule.request.gateway]
            self.rounds[row] = first
            self.step[row], self.latency[row] = DEFAULT_STEP_SECONDS, math.nan
            self.round_seconds[row] = self.poll_seconds[row] = 0.0
        self.rows[first.schedule.request.gateway] = row
