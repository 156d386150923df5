"""Each gateway's current round, and the pace learned from its traffic."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from scheduler.columns import Array, Columns, column
from scheduler.schedule import Ask, Schedule
from scheduler.settings import MAX_GATEWAYS, LimitError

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
    turn: int
    started: float
    polls: float
    """Hand-outs within the gateway's reach, to anyone, before this round."""
    gaps: list[float] = field(default_factory=list)
    seconds_per_poll: list[float] = field(default_factory=list)


def lower_median(recent: list[float]) -> float:
    """Ignores an outage, and follows a new pace within three rounds."""
    return sorted(recent)[(len(recent) - 1) // 2]


class Gateways(Columns):
    """One row a gateway."""

    step: Array = column(DEFAULT_STEP_SECONDS)
    latency: Array = column(math.nan)
    """How long its slowest recent answer took; NaN before any."""
    ended_turn: Array = column()
    """Its hand-outs up to this turn belong to rounds that have ended."""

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

    def row_for(self, ask: Ask) -> int:
        """The asker's row, or the one it would get: a new one, or a long-gone gateway's."""
        row = self.rows.get(ask.gateway, self.size)
        if row < MAX_GATEWAYS:
            return row
        row = min(range(self.size), key=lambda each: self.rounds[each].schedule.at)
        if ask.at - self.rounds[row].schedule.at < RETIRE_AFTER_SECONDS:
            raise LimitError(
                f"this network already has {MAX_GATEWAYS:,} gateways that asked within a week; "
                "give each gateway a name that stays the same"
            )
        return row

    def begin(self, schedule: Schedule, turn: int, polls: float, last_ended: bool) -> int:
        """Notes a gateway's new list and learns its pace. Returns its row."""
        ask = schedule.ask
        row = self.row_for(ask)
        if ask.gateway not in self.rows:
            self._enrol(row, Round(schedule, turn, ask.at, polls))
            return row
        current = self.rounds[row]
        if last_ended:
            self.cells.ended_turn[row] = current.turn
            if (gap := ask.at - current.started) > 0:
                current.gaps = [*current.gaps[1 - ROUNDS_REMEMBERED :], gap]
                current.seconds_per_poll = [
                    *current.seconds_per_poll[1 - ROUNDS_REMEMBERED :],
                    gap / max(polls - current.polls, 1.0),
                ]
                step = EARLY_SHARE * lower_median(current.gaps)
                self.cells.step[row] = max(step, SHORTEST_LIVE_STEP) if ask.live else step
            current.started, current.polls = ask.at, polls
        current.schedule, current.turn = schedule, turn
        return row

    def _enrol(self, row: int, first: Round) -> None:
        if row == self.size:
            self.grow(row + 1)
            self.rounds.append(first)
        else:
            del self.rows[self.rounds[row].schedule.ask.gateway]
            self.rounds[row] = first
            self.step[row], self.latency[row] = DEFAULT_STEP_SECONDS, math.nan
        self.rows[first.schedule.ask.gateway] = row

    def state(self) -> dict[str, Any]:
        return super().state() | {"rounds": [asdict(each) for each in self.rounds]}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.rounds = [
            replace(Round(**each), schedule=Schedule.from_state(each["schedule"]))
            for each in state["rounds"]
        ]
        self.rows = {each.schedule.ask.gateway: row for row, each in enumerate(self.rounds)}
