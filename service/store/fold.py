"""A network's state as a pure function of its journal, so that every worker agrees."""

import logging
import sys
from typing import Any, NamedTuple, Self

import msgspec

from scheduler import Engine, Record
from service.errors import Unusable, refusal_for
from service.store import events, sources, untimed
from service.store.receipts import Receipts
from service.store.sources import Sources

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    """One entry of the journal. A failover or a restore may reuse its id, but never its token."""

    id: bytes
    token: bytes
    time: float
    events: bytes


class Fold:
    """A network's whole state: the scheduler's `Engine`, and the service's own records."""

    def __init__(self) -> None:
        self.network = Engine()
        self.network.history_limit = sys.maxsize  # until the journal says otherwise
        self.receipts = Receipts()
        self.sources = Sources()
        self.cursor = (b"", b"")
        """The id and token of the last entry that was applied."""
        self.journal_bytes = 0
        """The size of all the entries ever applied."""
        self.erased_at = -1
        """What `journal_bytes` was when something was last removed."""
        self.corrected = False
        """Whether a reading has ever been corrected."""

    @property
    def exists(self) -> bool:
        """Whether the network has been written to."""
        return self.journal_bytes > 0

    def apply(self, entry: Entry) -> list[Any]:
        """Applies an entry. Returns each event's result, which is a Refusal for a skipped event."""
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
            except ValueError as error:
                results.append(refusal_for(error))
            except (LookupError, TypeError, ArithmeticError) as error:
                log.exception("skipped an event of journal entry %s", entry.id.decode())
                results.append(Unusable(f"the request could not be applied: {error}"))
        return results

    def _apply(self, event: events.Event, now: float) -> Any:
        network = self.network
        match event:
            case events.Observations():
                return self.receipts.observe(network, event, now)
            case events.HandOut(schedule):
                network.dispatcher.hand_out(schedule)
            case events.Corrections():
                self.corrected = True
                return self.receipts.correct(network, event, now)
            case events.Configure(changes):
                network.configure(**{k: v for k, v in changes.items() if k not in sources.SETTINGS})
                self.sources.configure(changes, network)
            case events.PutLocations(locations):
                network.put_locations(locations)
            case events.LimitHistory(readings):
                network.history_limit = readings
            case sources.Claims() | sources.InferFields():
                return self.sources.apply(event, network)
            case untimed.Repeats(repeats):
                return [self.sources.untimed.is_cached(each) for each in repeats]
            case untimed.Backlog():
                self.sources.untimed.note(event, network)
            case events.Blank():
                pass
            case events.Erasure():
                result = self._erase(event)
                self.erased_at = self.journal_bytes
                return result
        return None

    def _erase(self, event: events.Erasure) -> int:
        """Applies a removal. Returns the number removed for `RemoveReadings`, and otherwise 1."""
        match event:
            case events.RemoveReadings(location, since, until, quantity):
                return self.network.remove_readings(location, since, until, quantity)
            case events.RemoveLocation(location):
                self.network.remove_location(location)
                self.receipts.forget(location)
                self.sources.forget(location)
            case events.RemoveQuantity(quantity):
                self.network.remove_quantity(quantity)
                self.sources.configure({}, self.network)
            case events.TrimHistory(keep):
                self.network.trim_history(keep)
        return 1

    def state(self) -> dict[str, Any]:
        """A copy of everything but the history. These names are stored."""
        return {
            "network": self.network.state(history=False),
            "receipts": self.receipts.state(),
            "sources": self.sources.state(),
            "cursor": [part.decode() for part in self.cursor],
            "journal_bytes": self.journal_bytes,
            "erased_at": self.erased_at,
            "corrected": self.corrected,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], records: list[Record]) -> Self:
        """The inverse of `state`. `records` are the histories of the network's quantities."""
        fold = cls()
        fold.network = Engine.from_state(state["network"], records=records)
        fold.receipts = Receipts.from_state(state["receipts"])
        fold.sources = Sources.from_state(state["sources"])
        fold.cursor = state["cursor"][0].encode(), state["cursor"][1].encode()
        fold.journal_bytes, fold.erased_at = state["journal_bytes"], state["erased_at"]
        fold.corrected = state.get("corrected", False)
        return fold
