"""A network's state as a pure function of its journal, so that every worker agrees."""

import logging
import math
from collections import deque
from typing import Any, NamedTuple, Self

import msgspec

from scheduler import LimitError, Network, Outcome
from service import limits
from service.errors import Refusal, TooLarge, Unusable, no_such_location
from service.store import events
from service.store.events import Configure, HandOut, PutLocations, Readings, RemoveLocation

log = logging.getLogger(__name__)

MICROSECONDS = 1e6
WIRE_SETTINGS = ("location_key", "value_field")
"""Network settings that only the wire formats read."""


class Entry(NamedTuple):
    """One entry of the journal. Ids rise even after a restore, so a random token tells it apart."""

    id: bytes
    token: bytes
    time: float
    events: bytes


class Fold:
    """The scheduler's network, and what the service keeps beside it."""

    def __init__(self, network: Network | None = None) -> None:
        self.network = network or Network()
        self.network.log_limit = math.inf  # checkpoints move the log into history
        self.cursor = (b"", b"")
        self.journal_bytes = 0
        self.arrival = 0.0
        self.latest_stamp = 0.0
        self.wire: dict[str, str | None] = dict.fromkeys(WIRE_SETTINGS)
        self.inferred_fields: dict[str, str] = {}
        self.totals = {"accepted": 0, "duplicate": 0, "late": 0, "rejected": 0}
        self.rejections: deque[tuple[float, str | None, str]] = deque(maxlen=limits.REJECTIONS_KEPT)
        self.late: deque[tuple[float, str, float]] = deque(maxlen=limits.REJECTIONS_KEPT)
        self.retry_keys: dict[str, None] = {}

    @property
    def exists(self) -> bool:
        """Whether the network has been written to."""
        return self.journal_bytes > 0

    def present(self, now: float) -> float:
        """When to judge silence: now, unless gateways plan on the data's own clock with `at`."""
        hand_outs = self.network.hand_outs
        return hand_outs.latest if hand_outs.turns and not hand_outs.live else now

    def apply(self, entry: Entry) -> list[Any]:
        """Folds an entry in. Returns each event's result: a Refusal where it was skipped."""
        self.cursor = entry.id, entry.token
        self.journal_bytes += len(entry.events) + 1
        try:
            decoded = events.decode(entry.events)
        except msgspec.DecodeError:
            log.error("skipped journal entry %s, which cannot be read", entry.id.decode())
            return []
        results: list[Any] = []
        for event in decoded:
            try:
                results.append(self._apply(event, entry.time))
            except Refusal as refusal:
                results.append(refusal)
            except LimitError as error:
                results.append(TooLarge(str(error)))
            except (ValueError, LookupError, TypeError, ArithmeticError) as error:
                log.exception("skipped an event of journal entry %s", entry.id.decode())
                results.append(Unusable(f"the request could not be applied: {error}"))
        return results

    def _apply(self, event: events.Event, now: float) -> Any:
        network = self.network
        match event:
            case Readings():
                return self._observe(event, now)
            case HandOut():
                network.hand_out(event.schedule)
            case Configure(changes):
                network.configure(**{k: v for k, v in changes.items() if k not in WIRE_SETTINGS})
                self.wire |= {k: v for k, v in changes.items() if k in WIRE_SETTINGS}
                if not changes.keys().isdisjoint(WIRE_SETTINGS):
                    self.inferred_fields = {}
            case events.InferFields(fields):
                for location, field in fields.items():
                    if location in network.roster.rows:
                        self.inferred_fields.setdefault(location, field)
            case PutLocations(locations):
                network.put_locations(locations)
            case RemoveLocation(location):
                if location not in network.roster.rows:
                    raise no_such_location(location)
                network.remove_location(location)
                self.inferred_fields.pop(location, None)
                return location
        return None

    def _observe(self, event: Readings, now: float) -> tuple[int, int, int]:
        totals = self.totals
        if event.retry_key in self.retry_keys:
            totals["duplicate"] += len(event.locations)
            return 0, len(event.locations), 0
        times, arrival = self._stamped(event, now)
        outcomes = self.network.observe_many(event.locations, event.values, times, arrival)
        self.arrival = arrival
        self.latest_stamp = max([self.latest_stamp, *times])
        if event.retry_key is not None:
            self.retry_keys[event.retry_key] = None
            if len(self.retry_keys) > limits.IDEMPOTENCY_KEYS:
                del self.retry_keys[next(iter(self.retry_keys))]
        if event.rejected:
            self.network.observe_unusable(event.unusable)
            self.rejections.extend((now, location, reason) for location, reason in event.rejections)
            totals["rejected"] += event.rejected

        accepted = outcomes.count(Outcome.ACCEPTED)
        duplicate = late = 0
        if accepted < len(outcomes):
            late = outcomes.count(Outcome.LATE)
            duplicate = len(outcomes) - accepted - late
            totals["duplicate"] += duplicate
            totals["late"] += late
            if late:
                first = outcomes.index(Outcome.LATE)
                self.late.append((now, event.locations[first], times[first]))
        totals["accepted"] += accepted
        return accepted, duplicate, late

    def _stamped(self, event: Readings, now: float) -> tuple[list[Any], float]:
        """Every reading's time, and the arrival time. Untimed ones rise in the body's order."""
        start = arrival = now if now > self.arrival else self.arrival
        times: list[Any] = event.times
        if None in times:
            # Whole microseconds, so that each has a stamp of its own in replies.
            tick = round(arrival * MICROSECONDS)
            times = [(tick := tick + 1) / MICROSECONDS if time is None else time for time in times]
            arrival = tick / MICROSECONDS
            if self.latest_stamp > start or any(event.times):
                self._pass_fast_clocks(event, times)
        return times, arrival

    def _pass_fast_clocks(self, event: Readings, times: list[float]) -> None:
        """A fast clock may have stamped later than now; an untimed reading is newer yet."""
        rows, ledger = self.network.roster.rows, self.network.ledger.cells
        newest: dict[str, float] = {}
        for index, location in enumerate(event.locations):
            before = newest.get(location, -math.inf)
            if (row := rows.get(location)) is not None:
                before = max(before, ledger.time[row], ledger.no_answer_time[row])
            if event.times[index] is None and times[index] <= before:
                times[index] = (round(before * MICROSECONDS) + 1) / MICROSECONDS
            newest[location] = max(before, times[index])

    def state(self) -> dict[str, dict[str, Any]]:
        """A copy of everything that a checkpoint holds."""
        return self.network.state() | {
            "service": {
                "cursor": [part.decode() for part in self.cursor],
                "journal_bytes": self.journal_bytes,
                "arrival": self.arrival,
                "latest_stamp": self.latest_stamp,
                "wire": self.wire.copy(),
                "inferred_fields": self.inferred_fields.copy(),
                "totals": self.totals.copy(),
                "rejections": list(self.rejections),
                "late": list(self.late),
                "retry_keys": list(self.retry_keys),
            }
        }

    @classmethod
    def from_state(cls, state: dict[str, dict[str, Any]]) -> Self:
        """The fold that gave `state`."""
        fold, own = cls(Network.from_state(state)), state["service"]
        fold.cursor = own["cursor"][0].encode(), own["cursor"][1].encode()
        fold.journal_bytes, fold.arrival = own["journal_bytes"], own["arrival"]
        fold.latest_stamp = own["latest_stamp"]
        fold.wire, fold.totals = own["wire"], own["totals"]
        fold.inferred_fields = own["inferred_fields"]
        fold.rejections.extend(tuple(rejection) for rejection in own["rejections"])
        fold.late.extend(tuple(late) for late in own["late"])
        fold.retry_keys = dict.fromkeys(own["retry_keys"])
        return fold
