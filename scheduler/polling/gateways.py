"""Each gateway's current round of polling, and its timing as learned from its requests."""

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
"""A learned step is this share of the usual gap between rounds, since timers may fire early."""
SHORTEST_LIVE_STEP = 1.0
"""The shortest learned step, in seconds, for a gateway that asks for the present. A repeated
request within this time counts as a retry, however fast the gateway's loop is.
"""
RETIRE_AFTER_SECONDS = 7 * 86_400.0
"""Once a network has `MAX_GATEWAYS`, a new gateway may replace one that was idle for this long."""


@dataclass(slots=True)
class Round:
    """A gateway's latest list, and the gaps between its recent rounds."""

    schedule: Schedule
    number: int
    """The list's number, among all that the network has handed out."""
    started: float
    polls: float
    """How many polls the gateway's locations had received before this round, from any gateway."""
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
    """The gateway's learned step in seconds, which is used if `step_seconds` is unset."""
    latency: Array = column(math.nan)
    """The seconds that its slowest recent answer took; NaN before its first answer."""
    round_seconds: Array = column()
    """The usual seconds between the gateway's rounds; 0 until it has had two."""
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
        """The seconds that round robin takes over the gateway's `reach` locations; 0 if unknown."""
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
        """The gateway's row. At the limit of gateways, a new one takes the row of an idle one."""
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
        """Records a gateway's new list, and returns the gateway's row.

        `number` and `polls` are as in `Round`. If `last_ended`, the gateway's previous round is
        over, and its length updates the learned timing.
        """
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
