"""A network: observe readings, ask for a schedule, look at the estimates."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Self

from scheduler import configuring, intake
from scheduler.arguments import as_list, as_names
from scheduler.configuring import GivenLocations
from scheduler.estimating.grid import Grid
from scheduler.estimating.maps import Map, map_of
from scheduler.estimating.results import Estimates, Series
from scheduler.estimating.shifts import Shift, shifts_of
from scheduler.estimating.snapshot import Snapshot
from scheduler.evar import clamp
from scheduler.intake import Outcome, Value
from scheduler.planning import demand, watching
from scheduler.planning.dispatcher import Dispatcher
from scheduler.policies import POLICIES
from scheduler.policies.base import Policy
from scheduler.polling.schedule import Schedule
from scheduler.record import Record
from scheduler.saving import migrations, stored
from scheduler.screening import Kind
from scheduler.settings import Settings
from scheduler.state import State
from scheduler.status import clocks
from scheduler.status.overview import Overview, overview_of
from scheduler.times import Duration, Time, each_to_seconds, seconds_in, to_seconds


class Network:
    """Locations that share one polling budget. One poll may bring several quantities.

    A network has no clock, so every time is an argument: Unix seconds, a `datetime` or pandas time
    that has a zone, or a numpy `datetime64`, which counts as UTC. Results hold Unix seconds. A
    duration is seconds or a timedelta. A setting left at None takes its default from `Settings`.

    Parameters
    ----------
    locations
        Names, or mappings with `location` and any of `LocationSettings`, or a DataFrame of those,
        or a mapping from each name to its settings.
    k
        How many locations a schedule names.
    policy
        A name in `POLICIES`, or a `Policy` of your own.
    accuracy
        The error bound that ends the warm-up. A smaller value makes the warm-up longer.
    step_seconds, answer_within_seconds
        How long a round lasts, and how long an answer is awaited. Each is learned if unset.
    seed
        Seeds the `random` policy.
    unit, kind, risk, valid_range, missing_values, above, below
        Settings of the first quantity.
    warn_within_seconds, warn_chance, deadband, heartbeat_seconds
        Further settings of the first quantity.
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
        locations: GivenLocations = (),
        *,
        k: int | None = None,
        policy: str | Policy | None = None,
        accuracy: float | None = None,
        step_seconds: Duration | None = None,
        answer_within_seconds: Duration | None = None,
        seed: int | None = None,
        unit: str | None = None,
        kind: Kind | None = None,
        risk: float | None = None,
        valid_range: Sequence[float | None] | None = None,
        missing_values: Sequence[float] | None = None,
        above: float | None = None,
        below: float | None = None,
        warn_within_seconds: Duration | None = None,
        warn_chance: float | None = None,
        deadband: float | None = None,
        heartbeat_seconds: Duration | None = None,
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

    def __contains__(self, location: str) -> bool:
        return location in self._state.locations.rows

    def configure(self, **changes: Any) -> None:
        """Changes the named settings; None puts one back to its default.

        Within `quantities`, `{"old": {"rename": "new"}}` renames one, with its history.
        """
        self.policy = configuring.configure(self._state, self.policy, changes)
        self._grow_policy()

    def put_locations(self, locations: GivenLocations) -> None:
        """Adds or updates locations, which are given as for a new `Network`."""
        configuring.put_locations(self._state, locations)
        self._grow_policy()

    def remove_location(self, location: str) -> None:
        """Forgets a location, with its history and all that was learned about it."""
        row = configuring.remove_location(self._state, location)
        if self.policy.memory is not None:
            self.policy.memory.remove(row)

    def remove_quantity(self, quantity: str) -> None:
        """Forgets a quantity, with its history. Remove the other quantities before the first."""
        self._state.quantities.remove(quantity)
        if not self._state.quantities.named and self.policy.memory is not None:
            self.policy.memory.fill(self._state.locations.size, {})

    # Readings.

    def observe(self, location: str, value: Value, time: Time) -> Outcome:
        """Takes in the result of one poll: a number, or a mapping from quantity to number.

        None or NaN means that the location was polled and gave no answer.

        >>> Network().observe("plot-7", {"temp": 4.5, "moisture": 0.31}, time=0)
        <Outcome.ACCEPTED: 'accepted'>
        """
        return self.observe_many([location], [value], [to_seconds(time, "time")])[0]

    def observe_many(
        self,
        locations: Iterable[str],
        values: Iterable[Value],
        times: Iterable[Time],
        arrival: Time = math.inf,
    ) -> list[Outcome]:
        """`observe` for lists, arrays or the columns of a DataFrame, in any order of time.

        `values` may be a DataFrame with a column for each quantity. Locations and quantities that
        are new are created.

        Parameters
        ----------
        arrival
            When the readings came in, if devices' clocks may run fast. A reading that is stamped
            later than this counts as taken at `arrival`.
        """
        arrival = to_seconds(arrival, "arrival", endless=True)
        return self._observe(self._batch(locations, values, times), arrival)

    def correct(self, location: str, value: Value, time: Time) -> None:
        """Replaces or adds the location's reading at `time`. It is never treated as a fault."""
        time = to_seconds(time, "time")
        if not self.correct_many([location], [value], [time])[0]:
            if time <= self._state.dropped_until:
                raise ValueError(
                    "the history is full, and that time is before its oldest reading; "
                    "raise history_limit"
                )
            raise ValueError(f"{value!r} counts as no answer; remove_readings removes a reading")

    def correct_many(
        self, locations: Iterable[str], values: Iterable[Value], times: Iterable[Time]
    ) -> list[bool]:
        """`correct` for many readings. Returns whether each of them was kept."""
        batch = self._batch(locations, values, times)
        self._observe(intake.newer_part(batch), math.inf)
        return intake.correct(self._state, batch)

    def remove_readings(
        self, location: str, since: Time, until: Time, quantity: str | None = None
    ) -> int:
        """Removes a location's readings of a quantity, both ends included. Returns how many."""
        since = to_seconds(since, "since", endless=True)
        until = to_seconds(until, "until", endless=True)
        if until < since:
            raise ValueError("until must not be before since")
        row, chosen = self._state.locations.row_of(location), self._state.quantities[quantity]
        return intake.remove(self._state, chosen, row, since, until)

    # Schedules.

    def schedule(
        self,
        at: Time,
        k: int | None = None,
        gateway: str = "",
        among: Iterable[str] | None = None,
        preview: bool = False,
    ) -> Schedule:
        """The next `k` locations to poll. They are recorded as handed out, except in a preview.

        Parameters
        ----------
        gateway
            The name of the asking gateway. Gateways that share a network need distinct names.
        among
            Choose only among these locations.
        """
        dispatcher = Dispatcher(self._state, self.policy)
        request = dispatcher.request(to_seconds(at, "at"), k, gateway, among)
        return dispatcher.answer(request, preview)

    def plan(self, at: Time, steps: int, k: int | None = None, gateway: str = "") -> list[Schedule]:
        """The next `steps` schedules, a step apart. Each assumes that the earlier ones are polled.

        It records nothing, and needs `step_seconds`.

        >>> network = Network(["dock", "roof", "cellar"], k=2, step_seconds=60)
        >>> [(each.at, each.locations) for each in network.plan(at=0, steps=2)]
        [(0.0, ['dock', 'roof']), (60.0, ['cellar', 'dock'])]
        """
        dispatcher = Dispatcher(self._state, self.policy)
        return list(dispatcher.plan(dispatcher.request(to_seconds(at, "at"), k, gateway), steps))

    def wake(self, location: str, at: Time) -> float:
        """When a node that has just reported should report next. It is not polled until then.

        Wake-up times are multiples of `step_seconds`, and at most `k` nodes get the same time.

        >>> network = Network(step_seconds=60)
        >>> _ = network.observe_many(["dock", "roof"], [4.5, 1.2], times=[0, 0])
        >>> network.wake("dock", at=0), network.wake("roof", at=0), network.wake("dock", at=5)
        (60.0, 120.0, 60.0)
        """
        dispatcher = Dispatcher(self._state, self.policy)
        given = dispatcher.answer(dispatcher.request(to_seconds(at, "at"), sleeper=location))
        assert given.wake_at is not None
        return given.wake_at

    def bands(self, location: str) -> dict[str, dict[str, float]]:
        """The bands that came with a watching node's last wake-up: `low` and `high`, by quantity.

        The node reports at its wake-up, or as soon as it reads outside a band.

        >>> network = Network([{"location": "row-7", "watches": True}], step_seconds=60, below=0)
        >>> _ = network.observe_many(["row-7"] * 2, [{"temp": 3.0}, {"temp": 0.1}], times=[0, 60])
        >>> _ = network.wake("row-7", at=60)
        >>> network.bands("row-7")["temp"]["low"]
        0.0
        """
        found = watching.bands_of(self._state, self._state.locations.row_of(location)) or {}
        return {name: asdict(band) for name, band in found.items()}

    # Estimates and status. `quantity` defaults to the network's first quantity.

    def estimates(
        self,
        at: Time,
        locations: Iterable[str] | None = None,
        quantity: str | None = None,
        above: float | None = None,
        below: float | None = None,
        live: bool = False,
        status: bool = True,
        within: Duration | None = None,
        now: Time = math.inf,
    ) -> Estimates:
        """What each location would read at `at`, judged from the readings before and after it.

        Parameters
        ----------
        above, below
            Give the chance of being beyond these, in place of any thresholds that are set.
        live
            True if `at` is the present. A reading stamped later is then put down to a fast clock.
        status
            False leaves the statuses out, which is quicker, unless warnings need them.
        within
            Add the chance of being beyond a threshold at any step from `at` to this much later.
            By default it is the setting `warn_within_seconds`.
        now
            The present, if `at` is after it. A node's silence is evidence only up to then.

        Examples
        --------
        >>> network = Network()
        >>> _ = network.observe("dock", 4.5, "2027-01-01T09:00:00Z")
        >>> network.estimates("2027-01-01T09:00:00Z").to_frame()["estimate"].to_dict()
        {'dock': 4.5}
        """
        at = to_seconds(at, "at")
        status |= self._state.quantities[quantity].settings.warn_within_seconds is not None
        now, status_at = to_seconds(now, "now", endless=True), at if status else None
        taken = Snapshot.of(self._state, status_at, locations, quantity, above, below, now)
        return taken.estimates(at, live, None if within is None else seconds_in(within))

    def series(
        self,
        since: Time,
        until: Time,
        every: Duration | str | None = None,
        locations: Iterable[str] | None = None,
        quantity: str | None = None,
        now: Time = math.inf,
    ) -> Series:
        """The estimates at `since`, `since + every` and so on, up to `until`.

        `every` is seconds, a timedelta, or text such as "5m". By default it is `step_seconds`, or
        else the usual gap between readings. Figures from before the kept history are NaN. Give
        `now`, the present, if the series reaches into the future: see `estimates`.

        >>> network = Network()
        >>> _ = network.observe_many(["dock"] * 2, [4.0, 6.0], times=[0, 120])
        >>> network.series(0, 120, every=60).measured.ravel().tolist()
        [True, False, True]
        """
        since, until = to_seconds(since, "since"), to_seconds(until, "until")
        try:
            every = None if every is None else seconds_in(every)
        except ValueError as error:
            raise ValueError(f"every: {error}") from None
        now = to_seconds(now, "now", endless=True)
        taken = Snapshot.of(self._state, None, locations, quantity, now=now)
        grid = Grid.of(taken, since, until, every)
        return grid.series(0, grid.count)

    def map(
        self,
        at: Time,
        cells: int | None = None,
        quantity: str | None = None,
        above: float | None = None,
        below: float | None = None,
        within: Duration | None = None,
    ) -> Map:
        """What a sensor would read on a grid of points, over the locations that have a position.

        `cells` is the most points in all: 1,024 by default, and at most 40,000. The other arguments
        are those of `estimates`.
        """
        taken = Snapshot.of(self._state, None, None, quantity, above, below)
        within = None if within is None else seconds_in(within)
        return map_of(taken, to_seconds(at, "at"), cells, within)

    def shifts(self, quantity: str | None = None, whole: bool = False) -> list[Shift]:
        """The lasting changes of one location against the others, in one quantity or in all.

        The search is repeated only when the history has grown a little. With `whole`, it is always
        taken up to the very last reading.
        """
        names = self._state.quantities.by_name if quantity is None else [quantity]
        snapshots = (Snapshot.of(self._state, None, None, name) for name in names)
        return [shift for each in snapshots for shift in shifts_of(each, whole)]

    def overview(self, at: Time, quantity: str | None = None) -> Overview:
        """Each location's status, newest reading, belief and settings, as arrays by name."""
        return overview_of(self._state, self._state.quantities[quantity], to_seconds(at, "at"))

    def kind(self, quantity: str | None = None) -> Kind:
        """Whether the quantity is a level, an angle or a total: as set, or as its readings show."""
        return self._state.model(self._state.quantities[quantity]).evidence.kind

    def clock_faults(self) -> list[clocks.ClockFault]:
        """Up to 100 locations whose clocks are stuck, reset or ahead.

        >>> network = Network()
        >>> _ = network.observe_many(["dock"] * 2, [4.0, 6.0], times=[60, 60])
        >>> network.clock_faults()
        [ClockFault(location='dock', fault='stuck', stamp=60.0)]
        """
        return clocks.faults(self._state)

    def unmet_max_age(self) -> demand.UnmetMaxAge | None:
        """The shortfall, if the locations' `max_age_seconds` need more polls than `k` allows.

        >>> nodes = [{"location": name, "max_age_seconds": 60} for name in "abc"]
        >>> Network(nodes, k=1, step_seconds=60).unmet_max_age().k_needed
        3
        """
        return demand.unmet_max_age(self._state)

    # History, and saving.

    @property
    def history_limit(self) -> int:
        """How many readings are kept, over all quantities. The oldest are dropped first."""
        return self._state.history_limit

    @history_limit.setter
    def history_limit(self, readings: int) -> None:
        self._state.history_limit = readings
        self._state.bound_history(readings, math.inf)

    def state(self, history: bool = True) -> dict[str, Any]:
        """A copy of everything, as plain data and arrays, that every later release can open."""
        saved = stored.save(self._state, self.policy.memory)
        if history:
            stored.add_histories(saved, self._state)
        return saved

    @classmethod
    def from_state(
        cls,
        state: dict[str, Any],
        policy: Policy | None = None,
        records: list[Record] | None = None,
    ) -> Self:
        """Rebuilds a network from the result of `state()`.

        Parameters
        ----------
        policy
            Needed if the network had a policy of your own.
        records
            Needed if the state was taken without its history.
        """
        saved = migrations.upgraded(state)
        if records is None:
            records = stored.histories_of(saved)
        network = cls(policy=policy or saved["settings"]["policy"])
        network._state = stored.load(saved, records)
        if network.policy.memory is not None:
            stored.load_memory(network.policy.memory, saved)
        return network

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds only `state()`, so later releases can open it too."""
        built_in = type(self.policy) in POLICIES.values()
        return type(self).from_state, (self.state(), None if built_in else self.policy)

    def _batch(
        self, locations: Iterable[str], values: Iterable[Value], times: Iterable[Time]
    ) -> intake.SortedItems:
        names, listed = as_names(locations, "locations"), as_list(values, "values", of="numbers")
        return intake.prepare(self._state, names, listed, each_to_seconds(times))

    def _observe(self, batch: intake.SortedItems, arrival: float) -> list[Outcome]:
        outcomes, of_first = intake.observe(self._state, batch, arrival)
        self._grow_policy()
        if type(self.policy).learn is not Policy.learn:
            for row, time, value, _ in of_first:
                self.policy.learn(row, clamp(value), time)
        return outcomes

    def _grow_policy(self) -> None:
        if self.policy.memory is not None:
            self.policy.memory.grow(self._state.locations.size)
