"""Defines the policy interface. A policy ranks the locations that are free to be polled."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from scheduler.columns import NO_ROWS, Array, Columns, Mask, Rows
from scheduler.estimating.results import Estimates
from scheduler.estimating.snapshot import Snapshot
from scheduler.evar import top_k
from scheduler.field import Field, Parameters
from scheduler.polling.schedule import Reason, Request
from scheduler.quantity.quantity import Quantity
from scheduler.readings import Readings
from scheduler.state import State

Queue = tuple[Reason, Rows, Array]
"""Locations that go first whatever their score: the reason, their rows, and their priorities."""


class Cadence(NamedTuple):
    """How often locations should report, and which neighbours a sleeping node should avoid.

    A report that comes in the same step as a neighbour's partly repeats it.
    """

    frequencies: Array
    """How often each location should report. Each is above 0, and only their ratios matter."""
    neighbours: Rows = NO_ROWS
    overlaps: Array = np.empty(0)
    """For each neighbour, the share of a poll that is wasted if both report in the same step."""


@dataclass(slots=True)
class Context:
    """What a policy may look at. Arrays have an entry per location, in order of registration."""

    state: State
    request: Request
    cycle: float
    """Seconds in which round robin would read everything once."""
    idle: Array
    """Seconds since each location's last reading, Δt; about 1e18 before its first."""
    free: Mask
    """Whether the hand-out rules allow a poll of the location, and it is not on this list yet."""
    retry: Rows
    """The silent locations whose back-off has run out."""
    learned: Mapping[str, Parameters]
    """By quantity, parameters for the field model to use in place of learning newer ones."""
    planned: Readings | None = None
    """In a plan, the most recent of the readings that earlier steps will bring, with NaN values."""
    informed: bool = False
    """Whether the warm-up is over, as `Policy.informed` answered for this request."""
    _rates: dict[Quantity, Array] = field(default_factory=dict)

    @property
    def at(self) -> float:
        """The time that is planned for."""
        return self.request.at

    @property
    def locations(self) -> list[str]:
        """The locations' names. Do not change the list."""
        return self.state.locations.names

    def values(self, quantity: str | None = None) -> Array:
        """Each location's last believed reading, or NaN. `quantity` is by default the first."""
        return self.state.quantities[quantity].beliefs.mean.copy()

    def estimates(self, quantity: str | None = None) -> Estimates:
        """What each location would read at `at`, as `Network.estimates` gives it.

        Here `sd` is infinite for a location that has no reading, so that it ranks first. In a
        plan, a location that an earlier step polls counts as having just repeated its last value.
        A policy that calls this in the service should set `uses_field`.
        """
        model = self.field_of(self.state.quantities[quantity])
        snapshot = replace(
            Snapshot.of(self.state, self.at, None, quantity), stand_in=model, warn=None
        )
        if self.planned is None:
            found = snapshot.estimates(self.at, self.request.live)
        else:
            found = snapshot.estimates_at_ages(self.at, self.idle)
        return replace(found, sd=np.where(np.isnan(found.sd), np.inf, found.sd))

    def rates(self, quantity: Quantity) -> Array:
        """Each location's predicted rate of change, λ·s²: half its squared change per second.

        The array is cached, so do not change it.
        """
        if quantity not in self._rates:
            self._rates[quantity] = quantity.beliefs.rates()
        return self._rates[quantity]

    def field_of(self, quantity: Quantity) -> Field:
        """The quantity's field model. A policy that calls this should set `uses_field`."""
        model = self.state.model(quantity)
        if model.training.parameters is None:
            for name, parameters in self.learned.items():
                if self.state.quantities.by_name.get(name) is quantity:
                    return model.field_with(parameters)
        return model.field

    def waited(self, rows: Rows | slice = slice(None)) -> Array:
        """Seconds since each of `rows` was last handed out or read."""
        hand_outs = self.state.hand_outs
        return self.request.at - np.maximum(hand_outs.handed_at[rows], hand_outs.seen_at[rows])

    def queue(self, reason: Reason, rows: Rows) -> Queue:
        """A queue of the free locations among `rows`, in which the longest wait goes first."""
        rows = rows[self.free[rows]]
        return reason, rows, self.waited(rows)


class Policy:
    """Subclass this and define `scores`; define `learn` as well to keep beliefs of your own.

    Examples
    --------
    >>> from scheduler import Network
    >>> class Stalest(Policy):
    ...     def scores(self, context):
    ...         return context.idle
    >>> network = Network(["dock", "roof"], policy=Stalest())
    >>> _ = network.observe("dock", 4.5, time=0)
    >>> network.schedule(at=60).locations
    ['roof']
    """

    name = "custom"
    uses_field = False
    """Whether the policy uses the field model. If so, the service trains the model beforehand."""
    memory: Columns | None = None
    """The policy's own per-location table, which the network resizes and saves with its own."""

    def learn(self, row: int, value: float, time: float) -> None:
        """Called for each accepted reading of the first quantity. `row` is the location's index."""

    def scores(self, context: Context) -> Array:
        """A score for every location; the highest are polled."""
        raise NotImplementedError(f"{type(self).__name__} must define scores(self, context)")

    def informed(self, context: Context) -> bool:
        """Whether the warm-up is over. Schedules report this as their phase."""
        return False

    def queues(self, context: Context, scores: Array) -> Iterator[Queue]:
        """Locations that go first whatever their score. Each queue is served before the next."""
        if len(context.retry):
            yield context.queue("retry", context.retry)

    def choose(self, context: Context, scores: Array, taken: Rows, k: int) -> Rows:
        """Up to `k` free locations, best first. The rows in `taken` are being polled already."""
        return top_k(scores, k, context.free)

    def cadence(self, context: Context, sleeper: int, rows: slice) -> Cadence:
        """How often each of `rows` should report, to decide the wake-up of the row `sleeper`.

        Here `context.idle` is one cycle for every location. By default all report equally often.
        """
        return Cadence(np.ones(len(context.idle[rows])))

    def reason(self, context: Context, row: int) -> Reason:
        """The reason that the schedule shows for a location that `choose` picked."""
        return "baseline"
