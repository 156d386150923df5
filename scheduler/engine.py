"""`Engine`, the subclass of `Network` that the service and the replay use."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from scheduler.estimating.snapshot import Snapshot
from scheduler.intake import Outcome, Value, prepare
from scheduler.network import Network
from scheduler.planning.dispatcher import Dispatcher
from scheduler.polling import answers
from scheduler.polling.schedule import Phase
from scheduler.record import Record
from scheduler.state import oldest_time
from scheduler.status import rules
from scheduler.status.table import StatusTable


class GatewayActivity(NamedTuple):
    """A gateway's latest request for a list, and the seconds between its recent rounds."""

    gateway: str
    k: int
    asked_at: float
    gaps: tuple[float, ...]


class Engine(Network):
    """A `Network`, with the further calls that the service and the replay need.

    The extra calls take times in Unix seconds only, and may change from one release to the next.
    """

    # Locations and readings.

    @property
    def size(self) -> int:
        """How many locations there are."""
        return self._state.locations.size

    @property
    def k(self) -> int:
        """The same as `settings.k`, without the cost of gathering all the settings."""
        return self._state.settings.k

    def is_placed(self, location: str) -> bool:
        """Whether there is such a location, and it has a position."""
        locations = self._state.locations
        return location in self and not math.isnan(locations.cells.lat[locations.rows[location]])

    def observe_lists(
        self, locations: list[str], values: Sequence[Value], times: list[float], arrival: float
    ) -> list[Outcome]:
        """`observe_many` for the service's hot path, whose lists are plain and already checked."""
        return self._observe(prepare(self._state, locations, values, times), arrival)

    def observe_unusable(self, locations: Iterable[str]) -> None:
        """Notes that these locations sent rejected items. An awaited poll then counts as missed."""
        hand_outs = self._state.hand_outs
        for row in map(self._state.locations.rows.get, locations):
            if row is not None and hand_outs.cells.waiting[row]:
                answers.miss(hand_outs, row, hand_outs.cells.asked_at[row])

    def reading(self, location: str, time: float, quantity: str | None = None) -> float | None:
        """The location's kept reading at exactly that time, if there is one."""
        state = self._state
        row, chosen = state.locations.row_of(location), state.quantities[quantity]
        if time >= chosen.latest.cells.time[row]:
            return chosen.latest.cells.value[row] if time == chosen.latest.cells.time[row] else None
        found = chosen.history.record().between(time, time)
        return next(iter(found.value[found.id == state.locations.cells.id[row]].tolist()), None)

    def newest_readings(
        self, locations: Iterable[str], quantity: str | None = None, by_heartbeat: bool = False
    ) -> dict[str, rules.NewestReading]:
        """The newest reading of each of these locations that has one.

        With `by_heartbeat`, `stale_after` allows for fixed rules. Finding those reads the history.
        """
        chosen = self._state.quantities[quantity]
        return rules.newest_readings(self._state, chosen, locations, by_heartbeat)

    def snapshot(
        self,
        status_at: float | None = None,
        locations: Iterable[str] | None = None,
        quantity: str | None = None,
        above: float | None = None,
        below: float | None = None,
        now: float = math.inf,
    ) -> Snapshot:
        """A frozen view of one quantity, which gives its readings, estimates and series.

        It includes statuses only if `status_at` gives the time at which to judge them. `now` is
        the present, after which a node's silence is no evidence.
        """
        return Snapshot.of(self._state, status_at, locations, quantity, above, below, now)

    # Polling.

    @property
    def dispatcher(self) -> Dispatcher:
        """Does the work of `schedule`, `plan` and `wake` in steps that can be called separately."""
        return Dispatcher(self._state, self.policy)

    @property
    def hand_outs(self) -> int:
        """How many polls and wake-ups have ever been handed out."""
        return self._state.hand_outs.total

    @property
    def warmed_up(self) -> int:
        """How many enabled locations have finished their warm-up, in the first quantity."""
        warm = self._state.quantities.first.beliefs.warm
        return int(np.count_nonzero(warm * self._state.locations.enabled))

    def phase(self, at: float) -> Phase:
        """The phase of a schedule at `at`: "sequential" during warm-up, and "informed" after it."""
        return self.dispatcher.propose(self.dispatcher.request(at, 1, among=())).phase

    def gateways(self) -> list[GatewayActivity]:
        """The gateways that have asked for a list."""
        asked = [(it.schedule.request, it.gaps) for it in self._state.hand_outs.gateways.rounds]
        return [GatewayActivity(it.gateway, it.k, it.at, tuple(gaps)) for it, gaps in asked]

    # Status.

    def present(self, now: float) -> float:
        """The time at which to judge statuses.

        That is `now`, unless gateways ask for schedules at explicit times, as a replay of old data
        does. Then it is the latest time of any request or reading.
        """
        hand_outs = self._state.hand_outs
        return hand_outs.latest if hand_outs.lists and not hand_outs.live else now

    def status(self, at: float) -> StatusTable:
        """Every location's status in every quantity."""
        return StatusTable(self._state, at)

    # History.

    def history_since(self) -> float:
        """The time of the oldest kept reading; NaN if there is none."""
        return oldest_time(self.records())

    @property
    def dropped_until(self) -> float:
        """Readings up to this time were dropped to keep within `history_limit`; -inf if none."""
        return self._state.dropped_until

    @property
    def kept(self) -> int:
        """How many readings the history holds. Duplicates among the `unmerged` ones count too."""
        return sum(map(len, self._state.histories()))

    @property
    def unmerged(self) -> int:
        """How many new readings must be sorted into the history before it is next read."""
        return sum(history.unmerged for history in self._state.histories())

    def trim_history(self, keep: int) -> None:
        """Drops the oldest readings until at most `keep` are left."""
        self._state.trim_history(keep)

    def records(self) -> list[Record]:
        """Each quantity's history."""
        return self._state.records()

    def stored_records(self) -> list[Record]:
        """All that `state(history=False)` leaves out: the `records`, and then the bands."""
        return [history.record() for history in self._state.histories()]
