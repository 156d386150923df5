"""A network: observe readings, ask for a schedule, look at the estimates."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scheduler.beliefs import Beliefs
from scheduler.columns import Columns
from scheduler.estimates import Estimates, FieldReader, Subjects
from scheduler.field import Field
from scheduler.handouts import HandOuts
from scheduler.intake import in_time_order, take_in
from scheduler.ledger import Kind, Ledger, Outcome, ReadingLog
from scheduler.overview import overview
from scheduler.planner import eligible, plan
from scheduler.policies import POLICIES
from scheduler.policy import Policy
from scheduler.roster import Roster, check_location_settings
from scheduler.schedule import Ask, Schedule
from scheduler.settings import FURTHEST_TIME, MAX_LOCATIONS, LimitError, Settings

SETTING_NAMES = tuple(setting.name for setting in fields(Settings))


class Network:
    """Locations that measure one quantity and share one polling budget.

    It has no clock: every time is an argument, in seconds.

    >>> network = Network(["dock", "roof", "cellar"], k=2)
    >>> network.schedule(at=0).locations
    ['dock', 'roof']
    >>> _ = network.observe_many(["dock", "roof"], [4.5, 1.2], times=[0, 0])
    >>> network.schedule(at=60).locations
    ['cellar', 'dock']
    """

    log_limit: float = 500_000
    """The field model learns when it is asked, from at most this many of the newest readings."""

    def __init__(self, locations: Iterable[str | Mapping[str, Any]] = (), **settings: Any) -> None:
        self.roster = Roster()
        self.ledger = Ledger()
        self.hand_outs = HandOuts(self.roster)
        self.beliefs = Beliefs(self.hand_outs.paces)
        self.log = ReadingLog()
        self.field_reader: FieldReader | None = None
        self.settings = Settings()
        self.policy = POLICIES[self.settings.policy]()
        self.configure(**settings)
        self.put_locations(locations)

    def configure(self, **changes: Any) -> None:
        """Changes the named settings; None puts one back to its default."""
        if unknown := changes.keys() - SETTING_NAMES:
            raise ValueError(f"unknown settings {sorted(unknown)}; choose from {SETTING_NAMES}")
        policy = changes.get("policy")
        if isinstance(policy, Policy):
            changes["policy"] = policy.name
        elif policy is not None and policy not in POLICIES:
            raise ValueError(f"unknown policy {policy!r}; choose from {list(POLICIES)}")
        for name, value in changes.items():
            if value is None:
                changes[name] = getattr(Settings(), name)
            elif isinstance(value, np.generic | np.ndarray):
                changes[name] = value.tolist()
            if isinstance(changes[name], list):
                changes[name] = tuple(changes[name])

        before, self.settings = self.settings, replace(self.settings, **changes)
        if isinstance(policy, Policy):
            self.policy = policy
        elif "policy" in changes and type(self.policy) is not POLICIES[self.settings.policy]:
            self.policy = POLICIES[self.settings.policy]()
        if self.settings != before:
            self.hand_outs.voided_turn = self.hand_outs.turns
        self.usable = (*self.settings.bounds, frozenset(self.settings.missing_values))
        self._grow()

    def put_locations(self, locations: Iterable[str | Mapping[str, Any]]) -> None:
        """Adds or updates locations: names, or mappings with `location` and any of its settings."""
        given = [
            dict(each) if isinstance(each, Mapping) else {"location": each} for each in locations
        ]
        names: list[Any] = [settings.pop("location", None) for settings in given]
        for settings in filter(None, given):
            check_location_settings(settings)
        self._register(names)
        for name, settings in zip(names, given, strict=True):
            if settings:
                self.roster.update(name, settings)

    def remove_location(self, location: str) -> None:
        """Forgets a location and all that was learned about it."""
        if (row := self.roster.rows.get(location)) is None:
            raise ValueError(f"this network has no location {location!r}")
        self.log.append([self.roster.cells.id[row], 0.0, math.nan, Kind.FORGOTTEN])
        for table in self._tables().values():
            table.remove(row)

    def observe(self, location: str, value: float | None, time: float) -> Outcome:
        """Takes one reading. None or NaN means that the location was polled and gave no answer."""
        return self.observe_many([location], [value], [time])[0]

    def observe_many(
        self,
        locations: Sequence[str],
        values: Sequence[float | None],
        times: Sequence[float],
        arrival: float = math.inf,
    ) -> list[Outcome]:
        """Takes readings in time order, whatever their order here, and creates new locations.

        `arrival` is when they came in, where that is known: no reading counts as fresher.
        """
        if not len(locations) == len(values) == len(times):
            raise ValueError("locations, values and times must be equally long")
        if not len(times):
            return []
        numbers = [math.nan if value is None else float(value) for value in values]
        ordered = in_time_order(locations, times)
        if not self.roster.rows.keys() >= set(locations):
            self._register([location for _, location, _ in ordered])
        outcomes = take_in(self, ordered, numbers, arrival)
        if len(self.log) > 1.25 * self.log_limit:
            self.log.discard_before(self.log.end - int(self.log_limit))
        return outcomes

    def observe_unusable(self, locations: Iterable[str]) -> None:
        """These answered with something that is no reading: a miss, if they had been asked."""
        cells = self.hand_outs.cells
        for row in map(self.roster.rows.get, locations):
            if row is not None and cells.waiting[row]:
                self.hand_outs.hear(row)
                self.hand_outs.miss(row, cells.asked_at[row])

    def schedule(
        self,
        at: float,
        k: int | None = None,
        gateway: str = "",
        among: Iterable[str] | None = None,
        preview: bool = False,
    ) -> Schedule:
        """The next `k` locations to poll, remembered as handed out unless it is a preview."""
        if k is not None and k < 1:
            raise ValueError("k must be 1 or more")
        if not -FURTHEST_TIME < at < FURTHEST_TIME:
            raise ValueError(f"at must be a number of seconds within ±{FURTHEST_TIME:g}")
        if isinstance(among, str):
            raise ValueError(f"among must be a list of names, such as [{among!r}]")
        ask = self.ask(at, k, gateway, among)
        if repeated := self.repeat(ask):
            return repeated
        schedule = self.plan(ask)
        if not preview:
            self.hand_out(schedule)
        return schedule

    def ask(
        self,
        at: float,
        k: int | None,
        gateway: str,
        among: Iterable[str] | None,
        live: bool = False,
    ) -> Ask:
        """A request in the form that `repeat` and `plan` take."""
        among = None if among is None else tuple(sorted(set(among)))
        return Ask(float(at), int(k or self.settings.k), gateway, among, live)

    def repeat(self, ask: Ask) -> Schedule | None:
        """The list already handed out, if `ask` repeats that request within its round."""
        return self.hand_outs.repeat(ask, self.settings)

    def plan(self, ask: Ask, promised: Sequence[int] = ()) -> Schedule:
        """A new list, not yet handed out, that keeps clear of the `promised` rows if it can."""
        return plan(self, ask, promised)

    def can_serve(self, ask: Ask) -> bool:
        """Whether any location is eligible, so that `plan` would give a list that is not empty."""
        return bool(eligible(self, ask).any())

    def hand_out(self, schedule: Schedule) -> None:
        """Remembers a planned list as handed out."""
        if schedule.picks:
            self.hand_outs.record(schedule, self.settings)
            self.beliefs.pool_if_stale()

    def estimates(self, at: float) -> Estimates:
        """What every location would read at `at`, polled or not."""
        return self._caught_up_reader().estimates(self.subjects(), float(at))

    def overview(self, at: float) -> dict[str, NDArray[Any]]:
        """Each location's settings, beliefs and status, as columns that pandas can take."""
        return overview(self, at)

    def subjects(self) -> Subjects:
        """A copy of what estimates need to know of the locations."""
        return Subjects(self.roster.names.copy(), self.roster.id.copy(), self.ledger.time.copy())

    def current_field(self) -> Field:
        """The field model, once it has learned from every reading so far."""
        return self._caught_up_reader().field

    def state(self) -> dict[str, Any]:
        """A copy of everything but the log and the field model, as plain data and arrays."""
        tables = {name: table.state() for name, table in self._tables().items()}
        return tables | {"settings": asdict(self.settings), "log": {"end": self.log.end}}

    @classmethod
    def from_state(cls, state: dict[str, Any], policy: Policy | None = None) -> Self:
        """The network that gave `state`. One with a policy of your own needs a new `policy`."""
        network = cls(**state["settings"] | ({"policy": policy} if policy else {}))
        for name, table in network._tables().items():
            table.restore(state[name])
        network.log = ReadingLog(state["log"]["end"])
        return network

    def _caught_up_reader(self) -> FieldReader:
        reader = self.field_reader = self.field_reader or FieldReader()
        if reader.position < self.log.end:
            reader.position = max(reader.position, self.log.start)
            reader.read(self.log.since(reader.position))
        return reader

    def _register(self, names: Iterable[Any]) -> None:
        new = [name for name in dict.fromkeys(names) if name not in self.roster.rows]
        if odd := [name for name in new if not isinstance(name, str)]:
            raise ValueError(f"a location is named by text, not by {odd[0]!r}")
        if self.roster.size + len(new) > MAX_LOCATIONS:
            raise LimitError(
                f"a network holds at most {MAX_LOCATIONS:,} locations; split it into several"
            )
        if new:
            self.roster.add(new)
            self._grow()

    def _grow(self) -> None:
        for table in self._tables().values():
            if table.size < self.roster.size:
                table.grow(self.roster.size)

    def _tables(self) -> dict[str, Columns]:
        tables = {
            "roster": self.roster,
            "ledger": self.ledger,
            "beliefs": self.beliefs,
            "hand_outs": self.hand_outs,
        }
        return tables if self.policy.memory is None else tables | {"policy": self.policy.memory}
