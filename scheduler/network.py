"""A network: observe readings, ask for a schedule, look at the estimates."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from numpy.typing import NDArray

from scheduler import clocks, configuring, health, intake, migrations, stored
from scheduler.evar import clamp
from scheduler.field import Parameters
from scheduler.grid import Grid
from scheduler.intake import Outcome, Value
from scheduler.planning import demand, planner, wake_ups
from scheduler.planning.plans import Plan
from scheduler.policies import POLICIES
from scheduler.policies.base import Policy
from scheduler.polling.schedule import Request, Schedule
from scheduler.quantity.model import Training
from scheduler.record import Record
from scheduler.screening import Kind
from scheduler.settings import Settings
from scheduler.snapshot import Estimates, Series, Snapshot, check_time
from scheduler.state import State
from scheduler.summary import Summary, summarise


class Network:
    """Locations that share one polling budget. One poll may bring several quantities.

    It has no clock: every time is an argument, in seconds. A setting left at None has its
    default, which `Settings` gives.

    Parameters
    ----------
    locations
        Names, or mappings with `location` and any of `LocationSettings`.
    k
        How many locations a schedule names.
    policy
        A name in `POLICIES`, or a `Policy` of your own.
    accuracy
        The bound that ends the warm-up; smaller is stricter.
    step_seconds, answer_within_seconds
        How long a round lasts, and how long an answer is awaited. Unset, they are learned.
    seed
        Seeds the `random` policy.
    kind, risk, valid_range, missing_values, above, below
        Settings of the first quantity.
    quantities
        Any of `QuantitySettings`, by the quantity's name.

    Examples
    --------
    >>> network = Network(["dock", "roof", "cellar"], k=2)
    >>> network.schedule(at=0).locations
    ['dock', 'roof']
    >>> _ = network.observe_many(["dock", "roof"], [4.5, 1.2], times=[0, 0])
    >>> network.schedule(at=60).locations
    ['cellar', 'dock']

    References
    ----------
    Axelrod, Carlone, Chowdhary and Karaman, "Data-driven Prediction of EVAR with Confidence in
    Time-varying Datasets", CDC 2016.
    """

    def __init__(
        self,
        locations: Iterable[str | Mapping[str, Any]] = (),
        *,
        k: int | None = None,
        policy: str | Policy | None = None,
        accuracy: float | None = None,
        step_seconds: float | None = None,
        answer_within_seconds: float | None = None,
        seed: int | None = None,
        kind: Kind | None = None,
        risk: float | None = None,
        valid_range: Sequence[float | None] | None = None,
        missing_values: Sequence[float] | None = None,
        above: float | None = None,
        below: float | None = None,
        quantities: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        given = {name: value for name, value in locals().items() if name in Settings.model_fields}
        self._state = State()
        self.policy = POLICIES[self._state.settings.policy]()
        if changes := {name: value for name, value in given.items() if value is not None}:
            self.configure(**changes)
        self.put_locations(locations)

    # Settings and locations.

    @property
    def settings(self) -> Settings:
        """The settings in force. `configure` changes them."""
        return configuring.settings_of(self._state)

    @property
    def size(self) -> int:
        """How many locations there are."""
        return self._state.locations.size

    @property
    def k(self) -> int:
        """The setting, without the cost of gathering all of them."""
        return self._state.settings.k

    def __contains__(self, location: str) -> bool:
        return location in self._state.locations.rows

    def configure(self, **changes: Any) -> None:
        """Changes the named settings; None puts one back to its default.

        Within `quantities`, `{"old": {"rename": "new"}}` renames one, with its history.
        """
        self.policy = configuring.configure(self._state, self.policy, changes)
        self._grow_policy()

    def put_locations(self, locations: Iterable[str | Mapping[str, Any]]) -> None:
        """Adds or updates locations: names, or mappings with `location` and any of its settings."""
        configuring.put_locations(self._state, locations)
        self._grow_policy()

    def is_placed(self, location: str) -> bool:
        """Whether there is such a location, and it has a position."""
        locations = self._state.locations
        return location in self and not math.isnan(locations.cells.lat[locations.rows[location]])

    def remove_location(self, location: str) -> None:
        """Forgets a location, with its history and all that was learned about it."""
        row = configuring.remove_location(self._state, location)
        if self.policy.memory is not None:
            self.policy.memory.remove(row)

    def remove_quantity(self, quantity: str) -> None:
        """Forgets a quantity, with its history. The first can only go last."""
        self._state.quantities.remove(quantity)
        if not self._state.quantities.named and self.policy.memory is not None:
            self.policy.memory.fill(self.size, {})

    # Readings.

    def observe(self, location: str, value: Value, time: float) -> Outcome:
        """Takes what one poll brought: a number, or numbers by quantity.

        None or NaN means that the location was polled and gave no answer.

        >>> Network().observe("plot-7", {"temp": 4.5, "moisture": 0.31}, time=0)
        <Outcome.ACCEPTED: 'accepted'>
        """
        return self.observe_many([location], [value], [time])[0]

    def observe_many(
        self,
        locations: Sequence[str],
        values: Sequence[Value],
        times: Sequence[float],
        arrival: float = math.inf,
    ) -> list[Outcome]:
        """Takes items in time order, whatever their order here, and creates what they name.

        `arrival` is when they came in, where that is known: no reading counts as fresher. An
        item that is stamped with its arrival becomes its location's newest, even after one that
        a fast clock stamped later.
        """
        return self._observe(intake.prepare(self._state, locations, values, times), arrival)

    def observe_unusable(self, locations: Iterable[str]) -> None:
        """These answered with something that is no reading: a miss, if they had been asked."""
        hand_outs = self._state.hand_outs
        for row in map(self._state.locations.rows.get, locations):
            if row is not None and hand_outs.cells.waiting[row]:
                hand_outs.miss(row, hand_outs.cells.asked_at[row])

    def reading(self, location: str, time: float, quantity: str | None = None) -> float | None:
        """The location's kept reading at exactly that time, if there is one."""
        state = self._state
        row, chosen = state.locations.row_of(location), state.quantities[quantity]
        if time >= chosen.latest.cells.time[row]:
            return chosen.latest.cells.value[row] if time == chosen.latest.cells.time[row] else None
        found = chosen.history.record().between(time, time)
        return next(iter(found.value[found.id == state.locations.cells.id[row]].tolist()), None)

    def newest_readings(
        self, locations: Iterable[str], quantity: str | None = None
    ) -> dict[str, health.NewestReading]:
        """By location, for those of them that have a reading."""
        return health.newest_readings(self._state, self._state.quantities[quantity], locations)

    def correct(self, location: str, value: Value, time: float) -> None:
        """Replaces or adds the location's reading at that time. It is believed, however wild."""
        if not self.correct_many([location], [value], [time])[0]:
            if time <= self.dropped_until:
                raise ValueError("the history is full, and starts after that; raise history_limit")
            raise ValueError(f"{value!r} counts as no answer; remove_readings removes a reading")

    def correct_many(
        self, locations: Sequence[str], values: Sequence[Value], times: Sequence[float]
    ) -> list[bool]:
        """`correct` for many items. Returns which are now kept."""
        batch = intake.prepare(self._state, locations, values, times)
        self._observe(intake.newer_part(batch), math.inf)
        return intake.correct(self._state, batch)

    def remove_readings(
        self, location: str, since: float, until: float, quantity: str | None = None
    ) -> int:
        """Removes a location's readings of a quantity, both ends included. Returns how many."""
        if not since <= until:
            raise ValueError("until must not be before since")
        row, chosen = self._state.locations.row_of(location), self._state.quantities[quantity]
        return intake.remove(self._state, chosen, row, since, until)

    # Schedules.

    def schedule(
        self,
        at: float,
        k: int | None = None,
        gateway: str = "",
        among: Iterable[str] | None = None,
        preview: bool = False,
    ) -> Schedule:
        """The next `k` locations to poll, remembered as handed out unless it is a preview.

        Parameters
        ----------
        gateway
            Who asks. Pollers that share a network must each name themselves.
        among
            Choose only among these.
        """
        return self._answer(self.request(at, k, gateway, among), preview)

    def plan(
        self, at: float, steps: int, k: int | None = None, gateway: str = ""
    ) -> list[Schedule]:
        """The next lists, a step apart, each assuming that those before it are read.

        It records nothing, and needs `step_seconds`.

        >>> network = Network(["dock", "roof", "cellar"], k=2, step_seconds=60)
        >>> [(each.at, each.locations) for each in network.plan(at=0, steps=2)]
        [(0.0, ['dock', 'roof']), (60.0, ['cellar', 'dock'])]
        """
        return list(self.planning(self.request(at, k, gateway), steps))

    def planning(self, request: Request, steps: int) -> Plan:
        """`plan`, to be worked out a step at a time while the network moves on."""
        return Plan(self._state, self.policy, request, steps, self.trainings())

    def wake(self, location: str, at: float) -> float:
        """When a node that has just reported should report next. It is on no list until then.

        Wake-ups fall on multiples of `step_seconds`, at most `k` to a step.

        >>> network = Network(step_seconds=60)
        >>> _ = network.observe_many(["dock", "roof"], [4.5, 1.2], times=[0, 0])
        >>> network.wake("dock", at=0), network.wake("roof", at=0), network.wake("dock", at=5)
        (60.0, 120.0, 60.0)
        """
        wake_at = self._answer(self.request(at, sleeper=location), preview=False).wake_at
        assert wake_at is not None
        return wake_at

    def request(
        self,
        at: float,
        k: int | None = None,
        gateway: str = "",
        among: Iterable[str] | None = None,
        live: bool = False,
        sleeper: str | None = None,
    ) -> Request:
        """The first step of `schedule` or `wake`, for a caller who stores what it hands out."""
        if k is not None and k < 1:
            raise ValueError("k must be 1 or more")
        if isinstance(among, str):
            raise ValueError(f"among must be a list of names, such as [{among!r}]")
        check_time(at, "at")
        if sleeper is not None:
            wake_ups.check(self._state, sleeper)
        among = None if among is None else tuple(sorted(set(among)))
        return Request(float(at), int(k or self.k), gateway, among, live, sleeper)

    def repeat(self, request: Request) -> Schedule | None:
        """The list already handed out, if `request` repeats that one within its round."""
        if request.sleeper is not None:
            return wake_ups.repeat(self._state, request)
        return self._state.hand_outs.repeat(request, self._state.settings)

    def can_serve(self, request: Request) -> bool:
        """Whether any location is eligible, so that `propose` would give a list."""
        return request.sleeper is not None or bool(planner.eligible(self._state, request).any())

    def propose(
        self,
        request: Request,
        unrecorded: Sequence[Schedule] = (),
        learned: Mapping[str, Parameters] | None = None,
    ) -> Schedule:
        """A new list, not yet handed out, that takes the `unrecorded` ones as given.

        `learned` has earlier results of `trainings`, to use where the present ones have not run.
        """
        propose = planner.propose if request.sleeper is None else wake_ups.propose
        return propose(self._state, self.policy, request, unrecorded, learned or {})

    def hand_out(self, schedule: Schedule) -> None:
        """Remembers a proposed list as handed out."""
        if schedule.picks:
            hand_outs = self._state.hand_outs
            if schedule.wake_at is None:
                hand_outs.record(schedule, self._state.settings)
            else:
                row = self._state.locations.row_of(schedule.locations[0])
                hand_outs.record_wake_up(row, schedule.request, schedule.wake_at)
            for quantity in self._state.quantities.by_name.values():
                quantity.pool_if_stale(hand_outs.paces)

    def trainings(self) -> dict[str, Training]:
        """By quantity, what the policy's next choice will have to run, unless it has been run."""
        if not self.policy.uses_field:
            return {}
        quantities = self._state.quantities.by_name.items()
        return {n: self._state.model(it).training for n, it in quantities if it.settings.weight}

    # Questions. `quantity` is by default the first.

    def estimates(
        self,
        at: float,
        locations: Iterable[str] | None = None,
        quantity: str | None = None,
        above: float | None = None,
        below: float | None = None,
        live: bool = False,
    ) -> Estimates:
        """What each location would read at `at`, from the readings before and after it.

        `above` and `below` ask for chances, in place of any thresholds that are set. `live` says
        that `at` is the present, so that readings which are stamped later came from a fast clock.
        """
        return self.snapshot(at, locations, quantity, above, below).estimates(float(at), live)

    def series(
        self,
        since: float,
        until: float,
        every: float | str | None = None,
        locations: Iterable[str] | None = None,
        quantity: str | None = None,
    ) -> Series:
        """The estimates at `since`, `since + every` and so on, up to `until`.

        `every` is seconds, or a duration such as "5m". By default it is `step_seconds`, or else
        the usual pace of the readings. Figures before the kept history are NaN.

        >>> network = Network()
        >>> _ = network.observe_many(["dock"] * 2, [4.0, 6.0], times=[0, 120])
        >>> network.series(0, 120, every=60).measured.ravel().tolist()
        [True, False, True]
        """
        grid = Grid.of(self.snapshot(until, locations, quantity), since, until, every)
        return grid.series(0, grid.count)

    def snapshot(
        self,
        at: float,
        locations: Iterable[str] | None = None,
        quantity: str | None = None,
        above: float | None = None,
        below: float | None = None,
    ) -> Snapshot:
        """What readings, estimates and series are taken from. The statuses are as of `at`."""
        return Snapshot.of(self._state, at, locations, quantity, above, below)

    def overview(self, at: float, quantity: str | None = None) -> dict[str, NDArray[Any]]:
        """Each location's settings, beliefs and status, as columns that pandas can take."""
        return health.overview(self._state, self._state.quantities[quantity], at)

    def kind(self, quantity: str | None = None) -> Kind:
        """Whether it is a level, an angle or a total: as it is set, or else as its record shows."""
        return self._state.model(self._state.quantities[quantity]).evidence.kind

    def history_since(self) -> float:
        """The time of the oldest kept reading; NaN if there is none."""
        return self._state.history_since()

    def summary(self, at: float, quantity: str | None = None) -> Summary:
        """The phase, the gateways and the usual pace."""
        phase = self.propose(self.request(at, 1, among=())).phase
        return summarise(self._state, self._state.quantities[quantity], phase)

    def clock_faults(self) -> list[clocks.ClockFault]:
        """Up to 100 locations whose clocks are stuck, reset or ahead.

        >>> network = Network()
        >>> _ = network.observe_many(["dock"] * 2, [4.0, 6.0], times=[60, 60])
        >>> network.clock_faults()
        [ClockFault(location='dock', fault='stuck', stamp=60.0)]
        """
        return clocks.faults(self._state)

    def unmet_max_age(self) -> demand.UnmetMaxAge | None:
        """What is lacking, if `max_age_seconds` asks for more polls than there are.

        >>> nodes = [{"location": name, "max_age_seconds": 60} for name in "abc"]
        >>> Network(nodes, k=1, step_seconds=60).unmet_max_age().k_needed
        3
        """
        return demand.unmet_max_age(self._state)

    def present(self, now: float) -> float:
        """When to judge silence: `now`, unless gateways plan on the data's own clock."""
        hand_outs = self._state.hand_outs
        return hand_outs.latest if hand_outs.lists and not hand_outs.live else now

    # History, and saving.

    @property
    def history_limit(self) -> int:
        """How many readings are kept, over all quantities. The oldest in time go first."""
        return self._state.history_limit

    @history_limit.setter
    def history_limit(self, readings: int) -> None:
        self._state.history_limit = readings
        self._state.bound_history(readings, math.inf)

    @property
    def dropped_until(self) -> float:
        """The time up to which the limit has taken readings; -inf while it has taken none."""
        return self._state.dropped_until

    @property
    def kept(self) -> int:
        """How many readings the history holds, at most: the `unmerged` may be resends."""
        return sum(len(each.history) for each in self._state.quantities.by_name.values())

    @property
    def unmerged(self) -> int:
        """How many readings the next question must first sort into the history."""
        return sum(each.history.unmerged for each in self._state.quantities.by_name.values())

    def trim_history(self, keep: int) -> None:
        """Drops the oldest readings until at most `keep` are left."""
        self._state.trim_history(keep)

    def records(self) -> list[Record]:
        """Each quantity's history."""
        return [each.history.record() for each in self._state.quantities.by_name.values()]

    def state(self, history: bool = True) -> dict[str, Any]:
        """A copy of everything, as plain data and arrays, that every later release can open."""
        saved = stored.save(self._state, self.policy.memory)
        if history:
            for part, record in zip(saved["quantities"], self.records(), strict=True):
                part["history"] = stored.save_record(record)
        return saved

    @classmethod
    def from_state(
        cls,
        state: dict[str, Any],
        policy: Policy | None = None,
        records: list[Record] | None = None,
    ) -> Self:
        """The network that gave `state`.

        Parameters
        ----------
        policy
            Needed if the network had a policy of your own.
        records
            Needed if the state was taken without its history.
        """
        saved = migrations.upgraded(state)
        if records is None:
            records = [stored.load_record(part["history"]) for part in saved["quantities"]]
        network = cls(policy=policy or saved["settings"]["policy"])
        network._state = stored.load(saved, records)
        if network.policy.memory is not None:
            stored.load_memory(network.policy.memory, saved)
        return network

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the state, and so outlives changes of the code too."""
        built_in = type(self.policy) in POLICIES.values()
        return type(self).from_state, (self.state(), None if built_in else self.policy)

    def _answer(self, request: Request, preview: bool) -> Schedule:
        if repeated := self.repeat(request):
            return repeated
        schedule = self.propose(request)
        if not preview:
            self.hand_out(schedule)
        return schedule

    def _observe(self, batch: intake.Batch, arrival: float) -> list[Outcome]:
        outcomes, of_first = intake.observe(self._state, batch, arrival)
        self._grow_policy()
        if type(self.policy).learn is not Policy.learn:
            for row, time, value, _ in of_first:
                self.policy.learn(row, clamp(value), time)
        return outcomes

    def _grow_policy(self) -> None:
        if self.policy.memory is not None:
            self.policy.memory.grow(self.size)
