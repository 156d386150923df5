"""What was handed out and is not yet answered: repeats, wake-ups, misses and back-off."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scheduler.columns import NEVER, NO_ROWS, Array, Columns, Mask, Rows, column
from scheduler.polling.gateways import DEFAULT_STEP_SECONDS, Gateways, Round
from scheduler.polling.locations import Locations
from scheduler.polling.schedule import SLACK, TICK, Request, Schedule
from scheduler.settings import Settings

FIRST_WAIT_SECONDS = 3600.0
"""How long answers are awaited from a gateway that has never delivered one."""
OUTAGE_SHARE = 0.9
WAIT_FACTOR = 2.0
LATENCY_MEMORY = 0.9
MOST_DOUBLINGS = 3
"""Back-off stops at 8 cycles: half a network can die and cost under a tenth of the polls."""
SHORTEST_CYCLE = 1e-9
OVERTAKEN_SECONDS = 60.0
"""A report may take another road than the request for a wake-up, and arrive this much later."""
TIMER_ERROR = 0.25
"""A node that wakes early by less than this share of its sleep has used its wake-up."""


class Holds(NamedTuple):
    """The locations with an unanswered hand-out, by what happens to them next."""

    awaited: Rows
    resting: Rows
    retry: Rows


NO_HOLDS = Holds(NO_ROWS, NO_ROWS, NO_ROWS)


class HandOuts(Columns):
    """One row a location. Recorded lists are numbered from 1."""

    count: Array = column()
    last_list: Array = column()
    handed_at: Array = column(NEVER)
    asked_at: Array = column(NEVER)
    """When the wait for an answer began. Asking again meanwhile does not restart it."""
    asked_by: Array = column()
    waiting: Array = column()
    unanswered: Array = column()
    """Hand-outs since the last usable reading, the current one included."""
    latency: Array = column()
    heard_list: Array = column()
    """The latest list when anything, usable or not, last answered a hand-out."""
    seen_at: Array = column(NEVER)
    """When the newest reading was taken, as far as a device's clock can be believed."""
    first_time: Array = column(NEVER)
    """The stamp of the location's first reading."""
    late_time: Array = column(math.nan)
    """The stamp of a late reading that came in place of an answer: a sign of a reset clock."""
    doubted_stamp: Array = column(math.nan)
    """A stamp since the newest reading that a stuck or unset clock may have given."""
    wake_at: Array = column(NEVER)
    """When a sleeper is to report, until it does."""
    slept_at: Array = column(math.nan)
    """When it was told so."""
    woke_at: Array = column(NEVER)
    """When its last wake-up was spent: as promised, or sooner."""
    slept_unheard: Array = column(NEVER)
    """When it asked for its wake-up, if the report that goes with that had not come in."""

    def __init__(self, locations: Locations) -> None:
        super().__init__()
        self.locations = locations
        self.gateways = Gateways()
        self.lists = 0
        self.total = 0
        self.voided_list = 0
        """Lists up to this one are not repeated, since the settings changed."""
        self.overdue_streak = 0
        """How many lists in a row held nothing but overdue locations."""
        self.live = False
        """Whether the last list was planned on the clock that arrival times use."""
        self.latest = NEVER
        """No `seen_at` is later than this."""
        self.wake_ups = 0
        """How many were handed out. A network with none skips all that concerns them."""

    def arriving(self, newest: float, arrival: float) -> float:
        """Readings up to `newest` are coming in. Returns the latest time that can be believed."""
        arrival = arrival if self.live else math.inf
        self.latest = max(self.latest, min(newest, arrival))
        return arrival

    def waits(self, rows: Iterable[int]) -> dict[int, float]:
        """For those of `rows` that are awaited, the seconds from their last reading to the poll."""
        cells = self.cells
        waiting = cells.waiting
        return {row: cells.asked_at[row] - cells.seen_at[row] for row in rows if waiting[row]}

    def answer(self, row: int, time: float, arrival: float) -> None:
        """A new, usable reading came in."""
        cells = self.cells
        cells.doubted_stamp[row] = math.nan
        if cells.first_time[row] == NEVER:
            cells.first_time[row] = time
        if self.wake_ups:
            self._end_sleep(row, time)
        if cells.unanswered[row]:
            self._end_wait(row, time, arrival)
        seen = time if time < arrival else arrival
        if seen > cells.seen_at[row]:
            cells.seen_at[row] = seen

    def answer_late(self, row: int, time: float) -> None:
        """A resend changes nothing. A stamp before the location's first is none, but an answer."""
        cells = self.cells
        if time < cells.first_time[row] and cells.waiting[row]:
            cells.late_time[row], cells.heard_list[row] = time, self.lists

    def _end_sleep(self, row: int, time: float) -> None:
        cells = self.cells
        overtaken = 0 <= cells.slept_unheard[row] - time < OVERTAKEN_SECONDS
        if (promised := cells.wake_at[row]) > NEVER and not overtaken:
            on_time = promised - time < TIMER_ERROR * (promised - cells.slept_at[row])
            cells.handed_at[row] = min(promised, time)
            cells.woke_at[row] = promised if on_time else min(promised, time)
            cells.wake_at[row] = NEVER

    def _end_wait(self, row: int, time: float, arrival: float) -> None:
        """Ends any back-off too, and learns how long answers take."""
        cells, gateways = self.cells, self.gateways
        cells.late_time[row] = math.nan
        if cells.unanswered[row] > 1.0 and gateways.size:
            self._end_outage(int(cells.asked_by[row]))
        cells.unanswered[row] = 0.0
        cells.heard_list[row] = self.lists
        if not cells.waiting[row]:
            return
        cells.waiting[row] = 0.0
        # Whatever the device's clock says, the reading is no older than the request for it.
        asked_at = cells.asked_at[row]
        if asked_at > cells.seen_at[row]:
            cells.seen_at[row] = asked_at

        gateway = int(cells.asked_by[row])
        last_request = gateways.rounds[gateway].schedule.request
        answered_at = arrival if last_request.live and self.live else time
        latency = (answered_at if answered_at > last_request.at else last_request.at) - asked_at
        latencies = gateways.cells.latency
        known = latencies[gateway]
        if not 0.0 <= latency <= known:
            known = known if known == known else 0.0
            # One answer after an outage must not teach that answers take a week.
            latency = min(max(latency, 0.0), max(FIRST_WAIT_SECONDS, WAIT_FACTOR * known))
        cells.latency[row] = latency
        known *= LATENCY_MEMORY
        latencies[gateway] = latency if latency > known else known

    def _end_outage(self, gateway: int) -> None:
        """If nearly all that the gateway reaches was silent, the link was down: try each again."""
        reach = self.locations.reach(self.gateways.rounds[gateway].schedule.request.gateway)
        if np.count_nonzero(self.unanswered * reach.mask) >= OUTAGE_SHARE * reach.size:
            backed_off = reach.mask & (self.unanswered > 1)
            self.unanswered[backed_off] = 1.0
            round_over = self.last_list <= self.gateways.ended_list[self.asked_by.astype(np.intp)]
            self.asked_at[backed_off & round_over] = NEVER

    def miss(self, row: int, time: float) -> None:
        """The location was polled and gave nothing usable."""
        cells = self.cells
        self._end_sleep(row, time)
        if cells.unanswered[row]:
            cells.heard_list[row] = self.lists
        if cells.waiting[row]:
            cells.waiting[row] = 0.0
        else:
            cells.unanswered[row] += 1
            cells.asked_at[row] = time

    def repeat(self, request: Request, settings: Settings) -> Schedule | None:
        """The list already given, if this is the same request in the same round."""
        current = self.gateways.round_of(request.gateway)
        if current is None or current.number <= self.voided_list:
            return None
        given = current.schedule
        if not self._within_step(request, given.request.at, settings) or self._reported(current):
            return None
        if (given.request.k, given.request.among) != (request.k, request.among):
            return None
        reach, rows = self.locations.reach(request.gateway), self.locations.rows
        if len(given.picks) < request.k and reach.size > current.reach:
            return None
        still_open = all(name in rows and reach.mask[rows[name]] for name in given.locations)
        return given if still_open else None

    def cycle(self, request: Request, settings: Settings, usual_gap: float) -> float:
        """How long round robin takes over the asker's locations: learned, or the best guess."""
        reach = self.locations.reach(request.gateway).size
        cycle = self.gateways.cycle_of(request.gateway, reach)
        if not cycle and not settings.step_seconds:
            cycle = usual_gap
        if not cycle:
            cycle = self.gateways.step_of(request.gateway, settings.step_seconds) * max(
                reach / request.k, 1
            )
        return min(max(cycle, SHORTEST_CYCLE), -NEVER)

    def paces(self) -> Array | None:
        """The cycle of the gateway that last asked each location, if there are several."""
        if self.gateways.size < 2:
            return None
        return self.gateways.cycles()[self.asked_by.astype(np.intp)]

    def holds(self, request: Request, cycle: float, settings: Settings) -> Holds:
        """Sorts out the unanswered hand-outs, as the asker finds them."""
        rows = (self.unanswered > 0).nonzero()[0]
        if not len(rows):
            return NO_HOLDS
        awaited = self._awaited(rows, request.at, settings, request.gateway)
        if np.count_nonzero(awaited) == len(rows):
            return Holds(rows, NO_ROWS, NO_ROWS)
        missed = rows[~awaited]
        rest = cycle * 2 ** np.minimum(self.unanswered[missed] - 1, MOST_DOUBLINGS)
        resting = np.abs(request.at - self.asked_at[missed]) < rest * SLACK
        return Holds(rows[awaited], missed[resting], missed[~resting])

    def silent(self, at: float, settings: Settings) -> Mask:
        """The locations that have missed a hand-out since their last usable reading."""
        silent = self.unanswered > 0
        first_try = (self.unanswered == 1).nonzero()[0]
        silent[first_try] = ~self._awaited(first_try, at, settings)
        if self.wake_ups:
            silent = (silent | (self.wake_at > NEVER)) & ~self.asleep(at, settings)
        return silent

    def asleep(self, at: float, settings: Settings, rows: slice = slice(None)) -> Mask:
        """The sleepers whose time has not passed. Like any poll, a wake-up has a step to answer."""
        step = settings.step_seconds or DEFAULT_STEP_SECONDS
        return self.wake_at[rows] > at + TICK - max(step, settings.answer_within_seconds or 0.0)

    def waking(self, at: float, step: float) -> Mask:
        """The locations whose wake-up, kept or still to be kept, falls in the step of `at`."""
        start = (at + TICK) // step * step - TICK
        promised = (start <= self.wake_at) & (self.wake_at < start + step)
        return promised | ((start <= self.woke_at) & (self.woke_at < start + step))

    def record_wake_up(self, row: int, request: Request, wake_at: float) -> None:
        """Remembers when a sleeper is to report. That takes the place of any poll it awaits."""
        cells = self.cells
        if cells.waiting[row]:
            cells.waiting[row], cells.heard_list[row] = 0.0, self.lists
            cells.unanswered[row] -= 1.0
        unheard = request.at - max(cells.seen_at[row], cells.woke_at[row]) > OVERTAKEN_SECONDS
        self._end_sleep(row, request.at)
        cells.slept_unheard[row] = request.at if unheard else NEVER
        self._count(request, [row])
        self.wake_ups += 1
        cells.wake_at[row], cells.slept_at[row] = wake_at, request.at

    def record(self, schedule: Schedule, settings: Settings) -> None:
        """Remembers a list as handed out."""
        request, cells, gateways = schedule.request, self.cells, self.gateways
        at, row_of, waiting = request.at, self.locations.rows, cells.waiting
        rows = [row_of[pick.location] for pick in schedule.picks]
        still_awaited: set[int] = set()
        if asked_before := [row for row in rows if waiting[row]]:
            again = np.array(asked_before)
            still_awaited.update(
                again[self._awaited(again, at, settings, request.gateway)].tolist()
            )

        current = gateways.round_of(request.gateway)
        ended = current is not None and (
            self._reported(current) or not self._within_step(request, current.started, settings)
        )
        reach = self.locations.reach(request.gateway)
        polls = float(self.count @ reach.mask) if self.locations.gateways else self.total
        answered = current.schedule.locations if current and at < self.latest else []
        gateway = gateways.begin(schedule, self.lists + 1, polls, ended)
        gateways.rounds[gateway].reach = reach.size
        # An answer that is already in was not taken later than now: that clock runs fast.
        for name in row_of.keys() & answered:
            cells.seen_at[row_of[name]] = min(cells.seen_at[row_of[name]], at)

        self._count(request, rows)
        all_overdue = schedule.picks[-1].reason == "overdue"
        self.overdue_streak = self.overdue_streak + 1 if all_overdue else 0
        for row in rows:
            if self.wake_ups and cells.wake_at[row] > NEVER:
                self.miss(row, at)  # it overslept
            cells.handed_at[row] = at
            cells.asked_by[row] = gateway
            if row not in still_awaited:
                cells.asked_at[row] = at
                waiting[row] = 1.0
                cells.unanswered[row] += 1.0

    def _count(self, request: Request, rows: list[int]) -> None:
        self.lists += 1
        self.total += len(rows)
        self.live = request.live
        self.latest = max(self.latest, request.at)
        count, last_list = self.cells.count, self.cells.last_list
        for row in rows:
            count[row] += 1.0
            last_list[row] = self.lists

    def forget(self, location: str) -> None:
        """Takes a removed location off the remembered lists, none of which is then repeated."""
        for current in self.gateways.rounds:
            if location in (given := current.schedule).locations:
                self.voided_list = self.lists
            picks = [pick for pick in given.picks if pick.location != location]
            among = given.request.among
            request = replace(given.request, among=among and tuple(filter(location.__ne__, among)))
            current.schedule = replace(given, request=request, picks=picks)

    def _within_step(self, request: Request, since: float, settings: Settings) -> bool:
        step = self.gateways.step_of(request.gateway, settings.step_seconds)
        return abs(request.at - since) + TICK < step or request.at == since

    def _reported(self, current: Round) -> bool:
        heard, rows = self.cells.heard_list, self.locations.rows
        for pick in current.schedule.picks:
            if pick.location in rows and heard[rows[pick.location]] >= current.number:
                return True
        return False

    def _awaited(self, rows: Rows, at: float, settings: Settings, asker: str | None = None) -> Mask:
        """Which of `rows` may still answer: they are pending, or their round has not ended."""
        gateways, waiting = self.gateways, self.waiting[rows] > 0
        if not np.count_nonzero(waiting):
            return waiting
        by = self.asked_by[rows].astype(np.intp)
        age = np.abs(at - self.asked_at[rows]) + TICK

        wait: Array | float | None = settings.answer_within_seconds
        if wait is None:
            wait = WAIT_FACTOR * np.maximum(gateways.latency[by], self.latency[rows])
            wait[wait != wait] = FIRST_WAIT_SECONDS

        ended_list = gateways.ended_list
        if asker is not None and (current := gateways.round_of(asker)) and self._reported(current):
            ended_list = ended_list.copy()
            ended_list[gateways.rows[asker]] = current.number
        step = settings.step_seconds or gateways.step[by]
        in_round = (age < step) & (self.last_list[rows] > ended_list[by])
        return waiting & (in_round | (age < wait))
