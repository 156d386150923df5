"""Applies a request's items, and keeps the counts and rejections that the API reports."""

import itertools
from collections import deque
from typing import Any, NamedTuple, Self

from scheduler import MAX_QUANTITIES, Engine, LimitError, Outcome
from service import limits
from service.store.events import Corrections, Items, Observations

MICROSECONDS = 1e6
NO_READING = "this value counts as no answer; DELETE /observations removes a reading"
NOT_KEPT = {
    Outcome.CONFLICT: "this value was not kept, since the location has another for the same time; "
    "if its clock is stuck, set it or leave the time out; PUT /observations corrects a reading",
    Outcome.TOO_OLD: "this reading was not kept, since the history is full and holds only newer "
    "readings; raise --history-mib, or load it into a network of its own",
}


class Counts(NamedTuple):
    """What became of an event's items."""

    accepted: int = 0
    duplicate: int = 0
    late: int = 0
    refused: tuple[tuple[int, str], ...] = ()
    """The index and the reason for each item that the network itself refused, as for a conflict."""


class Receipts:
    """Counts a network's items, remembers retry keys, and stamps readings that have no time."""

    def __init__(self) -> None:
        self.arrival = 0.0
        self.totals = {"accepted": 0, "duplicate": 0, "late": 0, "rejected": 0}
        self.rejections: deque[tuple[float, str | None, str]] = deque(maxlen=limits.REJECTIONS_KEPT)
        self.late: deque[tuple[float, str, float]] = deque(maxlen=limits.REJECTIONS_KEPT)
        self.retry_keys: dict[str, None] = {}

    def observe(self, network: Engine, event: Observations, now: float) -> Counts:
        """Applies readings that arrived at `now`."""
        totals = self.totals
        if event.retry_key in self.retry_keys:
            totals["duplicate"] += len(event.locations)
            return Counts(duplicate=len(event.locations))
        excess: dict[int, str] = {}
        times, arrival = self._stamped(event, now)
        try:
            outcomes = network.observe_lists(event.locations, event.values, times, arrival)
        except LimitError:
            excess = _drop_excess_quantities(network, event)
            times, arrival = self._stamped(event, now)
            outcomes = network.observe_lists(event.locations, event.values, times, arrival)
        self.arrival = arrival
        if event.retry_key is not None:
            self.retry_keys[event.retry_key] = None
            if len(self.retry_keys) > limits.IDEMPOTENCY_KEYS:
                del self.retry_keys[next(iter(self.retry_keys))]
        if event.unusable:
            network.observe_unusable(event.unusable)

        accepted = outcomes.count(Outcome.ACCEPTED)
        duplicate = late = 0
        refused = excess
        if accepted < len(outcomes):
            duplicate, late = outcomes.count(Outcome.DUPLICATE), outcomes.count(Outcome.LATE)
            totals["duplicate"] += duplicate
            totals["late"] += late
            if late:
                first = outcomes.index(Outcome.LATE)
                self.late.append((now, event.locations[first], times[first]))
            indexes = (index for index in itertools.count() if index not in excess)
            refused = excess.copy()
            for index, location, outcome in zip(indexes, event.locations, outcomes, strict=False):
                if outcome in NOT_KEPT:
                    refused[index] = NOT_KEPT[outcome]
                    event.rejected += 1
                    event.remark(location, NOT_KEPT[outcome])
        if event.rejections:
            self.rejections.extend((now, location, reason) for location, reason in event.rejections)
            totals["rejected"] += event.rejected
        totals["accepted"] += accepted
        return Counts(accepted, duplicate, late, tuple(refused.items()))

    def correct(self, network: Engine, event: Corrections, now: float) -> Counts:
        """Applies corrections, all of which have a time. They do not count in the totals."""
        times: list[Any] = event.times
        kept = network.correct_many(event.locations, event.values, times)
        self.rejections.extend((now, location, reason) for location, reason in event.rejections)
        refused = tuple(
            (index, NOT_KEPT[Outcome.TOO_OLD] if time <= network.dropped_until else NO_READING)
            for index, time in enumerate(times)
            if not kept[index]
        )
        return Counts(accepted=sum(kept), refused=refused)

    def forget(self, location: str) -> None:
        """Drops the notes about a location that was removed."""
        for notes in self.rejections, self.late:
            for note in [each for each in notes if each[1] == location]:
                notes.remove(note)  # type: ignore[arg-type]

    def state(self) -> dict[str, Any]:
        """A copy, as plain data. These names are stored."""
        return {
            "arrival": self.arrival,
            "totals": self.totals.copy(),
            "rejections": list(self.rejections),
            "late": list(self.late),
            "retry_keys": list(self.retry_keys),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of `state`."""
        receipts = cls()
        receipts.arrival = state["arrival"]
        receipts.totals |= state["totals"]
        receipts.rejections.extend(tuple(rejection) for rejection in state["rejections"])
        receipts.late.extend(tuple(late) for late in state["late"])
        receipts.retry_keys = dict.fromkeys(state["retry_keys"])
        return receipts

    def _stamped(self, event: Items, now: float) -> tuple[list[Any], float]:
        """Every item's time, and the batch's arrival time.

        Items that were sent without a time are stamped with their arrival, in increasing order.
        """
        arrival = now if now > self.arrival else self.arrival
        times: list[Any] = event.times
        if None in times:
            if any(times):
                times = _without_stamps_ahead(event, arrival)
            # The new stamps are a microsecond apart, the smallest difference that replies show.
            tick = round(arrival * MICROSECONDS)
            ticks = itertools.count(tick + 1)
            arrival = (tick + times.count(None)) / MICROSECONDS
            times = [next(ticks) / MICROSECONDS if time is None else time for time in times]
        return times, arrival


def _without_stamps_ahead(event: Items, arrival: float) -> list[float | None]:
    """The items' times, with some future stamps replaced by None.

    A stamp after `arrival` is dropped if a later item of the same location has no time. That later
    item is the newer reading, but it would be stamped with its arrival, and so count as late.
    """
    items = list(enumerate(zip(event.locations, event.times, strict=True)))
    last_untimed = {location: index for index, (location, time) in items if time is None}
    return [
        None if time and time > arrival and index < last_untimed.get(location, -1) else time
        for index, (location, time) in items
    ]


def _drop_excess_quantities(network: Engine, event: Items) -> dict[int, str]:
    """Removes from the event the values of any quantities beyond a network's limit.

    An item with no other value is removed too. Returns the reason for each such item, by index.
    """
    names = dict.fromkeys(network.settings.quantities or [None])
    refused = {}
    for index, (location, value) in enumerate(zip(event.locations, event.values, strict=True)):
        for name in list(value) if isinstance(value, dict) else ():
            if name in names or len(names) < MAX_QUANTITIES:
                names[name] = None
                continue
            reason = (
                f"quantity {name!r} is past the limit of {MAX_QUANTITIES} in a network; "
                "DELETE /quantities makes room"
            )
            del value[name]  # type: ignore[union-attr]
            if value:
                event.remark(location, reason)
            else:
                event.reject(location, reason)
                refused[index] = reason
    for index in reversed(refused):
        del event.locations[index], event.values[index], event.times[index]
    return refused
