"""The table of each location's polls and wake-ups, and of its answers to them.

The rules that work on it are in the modules beside this one: `lists` records and repeats a list,
`answers` takes the replies, `backoff` handles polls that get none, and `sleep` handles wake-ups.
"""

import math

import numpy as np

from scheduler.columns import NEVER, Array, Columns, Mask, column
from scheduler.polling.budget import Budget
from scheduler.polling.gateways import Gateways, Round
from scheduler.polling.locations import Locations
from scheduler.polling.schedule import Request
from scheduler.settings import Settings

SHORTEST_CYCLE = 1e-9


class HandOuts(Columns):
    """One row for each location. Lists are numbered from 1, and a wake-up counts as a list."""

    # Polls.
    count: Array = column()
    """How many times the location has been handed out."""
    last_list: Array = column()
    """The number of the last list that it was on."""
    handed_at: Array = column(NEVER)
    """When it was last polled, or last woke from a sleep."""
    asked_at: Array = column(NEVER)
    """When the wait for its answer began. Asking again during the wait does not restart it."""
    asked_by: Array = column()
    """The row of the gateway that last polled it."""
    waiting: Array = column()
    """1 while a poll of the location has had no reply, and otherwise 0. A null is a reply too."""
    unanswered: Array = column()
    """How many polls it has had since its last usable reading, the current one included."""

    # Answers.
    latency: Array = column()
    """The seconds that its last answer took."""
    heard_list: Array = column()
    """How many lists had been handed out when it last answered a poll, usably or not."""
    seen_at: Array = column(NEVER)
    """When its newest reading was taken. A stamp that cannot be true is corrected: the reading is
    no older than its poll, and no newer than its arrival.
    """
    first_time: Array = column(NEVER)
    """The stamp of its first reading."""
    late_time: Array = column(math.nan)
    """The stamp of its answer to a poll, if that was before `first_time`, as after a clock reset.
    """
    bad_stamp: Array = column(math.nan)
    """The stamp of a report that suggests a stuck or unset clock. A new reading clears it."""

    # Wake-ups.
    wake_at: Array = column(NEVER)
    """When a sleeping node is to report. It goes back to `NEVER` once the node has reported."""
    slept_at: Array = column(math.nan)
    """When the node was given `wake_at`."""
    woke_at: Array = column(NEVER)
    """When the node last woke: its `wake_at`, or the real time if it woke much earlier than that.
    """
    slept_unheard: Array = column(NEVER)
    """When the node asked for its wake-up, if that request arrived ahead of the node's report."""
    watching_until: Array = column(NEVER)
    """The time of its last wake-up if that came with bands, and otherwise `NEVER`."""

    def __init__(self, locations: Locations) -> None:
        super().__init__()
        self.locations = locations
        self.gateways = Gateways()
        self.budget = Budget()
        self.lists = 0
        self.total = 0
        """The total number of hand-outs: the summed lengths of all the lists."""
        self.voided_list = 0
        """Lists up to this number are never repeated, because settings or locations changed."""
        self.overdue_streak = 0
        """How many lists in a row have ended with an overdue location, leaving no room for others.
        """
        self.live = False
        """Whether the last list was requested for the present, and not for an explicit time."""
        self.latest = NEVER
        """The latest time of any request or reading. No `seen_at` is after it."""
        self.wake_ups = 0
        """How many wake-ups have been handed out. While this is 0, all work on them is skipped."""

    def count_list(self, request: Request, rows: list[int]) -> None:
        """Numbers a new list, and counts a hand-out for each location on it."""
        self.lists += 1
        self.total += len(rows)
        self.live = request.live
        self.latest = max(self.latest, request.at)
        count, last_list = self.cells.count, self.cells.last_list
        for row in rows:
            count[row] += 1.0
            last_list[row] = self.lists

    def any_answered(self, current: Round) -> bool:
        """Whether any location on this round's list has answered since the list was handed out."""
        heard, rows = self.cells.heard_list, self.locations.rows
        for pick in current.schedule.picks:
            if pick.location in rows and heard[rows[pick.location]] >= current.number:
                return True
        return False

    def cycle(self, request: Request, settings: Settings, usual_gap: float) -> float:
        """The seconds that round robin would take to read all the asking gateway's locations.

        It is learned from the gateway's requests. Until then, it is guessed from the step or from
        the usual gap between readings.
        """
        reach = self.locations.reach(request.gateway).size
        cycle = self.gateways.cycle_of(request.gateway, reach)
        if not cycle and not settings.step_seconds:
            cycle = usual_gap
        if not cycle:
            step = self.gateways.step_of(request.gateway, settings.step_seconds)
            cycle = step * max(reach / request.k, 1)
        return min(max(cycle, SHORTEST_CYCLE), -NEVER)

    def watchers(self) -> Mask:
        """The nodes that watch bands. Their reports are held to k by `budget`, not step by step."""
        return (self.watching_until > NEVER) & (self.locations.watches * self.locations.enabled > 0)

    def watchers_polls(self, k: int, besides: int | None = None) -> float:
        """The watching nodes' share of `k`, which is in proportion to their number."""
        if not self.locations.uses("watches"):
            return 0.0
        watchers = self.watchers()
        count = np.count_nonzero(watchers) - (besides is not None and watchers.item(besides))
        return float(k * count / max(int(np.count_nonzero(self.locations.enabled)), 1))

    def paces(self) -> Array | None:
        """The cycle of the gateway that last polled each location; None with one gateway."""
        if self.gateways.size < 2:
            return None
        return self.gateways.cycles()[self.asked_by.astype(np.intp)]
