"""One network's keys in Redis, and the call that appends to its journal and reads new entries."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote

from service.errors import Unavailable
from service.redis import Link, Script, Unconfirmed
from service.store import scripts
from service.store.fold import Entry

# A generator of our own, because other code may seed the global one.
_tokens = random.Random()


def new_token() -> bytes:
    """Random text that tells one entry, or one worker, from every other."""
    return b"%016x" % _tokens.getrandbits(64)


class Clock:
    """Redis's time, which all workers share. Between round trips, the local clock advances it."""

    def __init__(self) -> None:
        self._offset = 0.0

    def now(self) -> float:
        """Unix seconds."""
        return time.time() + self._offset

    def set(self, redis_time: float) -> None:
        """Synchronises the clock with the time in a reply from Redis."""
        self._offset = redis_time - time.time()


class NetworkKeys(NamedTuple):
    """A network's keys in Redis. They share a hash tag, which puts them in one Cluster slot."""

    meta: bytes
    journal: bytes
    pieces: bytes
    models: bytes


@dataclass(slots=True)
class Head:
    """What the network's `meta` hash said at the last round trip."""

    decision: bytes = b""
    """The token of the last *decision*: a hand-out, or any other event that is not readings."""
    saved_bytes: int = 0
    """How many bytes of the journal the checkpoint covers."""
    saved_written: int = 0
    """How many bytes were written for that checkpoint."""


class Trip(NamedTuple):
    """The result of a round trip: all the new entries in order, including this worker's own.

    `hand_outs` and `events` are the entries that this worker appended, or None.
    """

    entries: list[Entry]
    hand_outs: Entry | None
    events: Entry | None


class Stale(Exception):
    """The journal no longer has the mirror's last entry. Nothing was appended: reload first."""


class OtherFormat(Unavailable):
    """The network is not stored in the format that the call expected, and was left untouched."""

    def __init__(self, name: str, found: str) -> None:
        super().__init__(
            f"network {name!r} is stored in format {found}, and this release reads up to format "
            f"{scripts.FORMAT}; it was left untouched, so run the release that wrote it, or a "
            "later one"
        )
        self.found = found


class Absent(Exception):
    """There is no such network. Nothing was appended."""


class Journal:
    """Runs the Lua scripts on one network's Redis keys."""

    def __init__(self, link: Link, clock: Clock, name: str) -> None:
        self.link = link
        self.clock = clock
        self.name = name
        self.keys = NetworkKeys(*map(self.key, NetworkKeys._fields))
        self.head = Head()
        self._writer = new_token()

    def key(self, part: str) -> bytes:
        """The name of one of the network's Redis keys, such as `raptor:{farm}:journal`."""
        return f"raptor:{{{quote(self.name, safe='')}}}:{part}".encode()

    async def run(
        self,
        script: Script,
        *args: Any,
        write: bool = False,
        more_keys: Sequence[bytes] = (),
        expected: int = scripts.FORMAT,
    ) -> list[Any]:
        """Runs a script that starts with prelude.lua. The reply starts with a word like "ok"."""
        keys, versions = (*self.keys, *more_keys), (expected, scripts.MATHS)
        try:
            reply: list[Any] = await self.link.run(script, keys, (*versions, *args), write=write)
        except Unconfirmed as error:
            reply = error.reply
            if reply[0] not in (b"absent", b"stale", b"format"):  # these wrote nothing
                raise
        if reply[0] == b"format":
            raise OtherFormat(self.name, reply[1].decode(errors="replace"))
        if reply[0] == b"maths":
            raise Unavailable(
                f"a newer release has taken over network {self.name!r}; upgrade this replica"
            )
        return reply

    async def sync(
        self,
        cursor: tuple[bytes, bytes],
        *,
        events: bytes = b"",
        decides: bool = False,
        create: bool = False,
        hand_outs: bytes = b"",
        caught_up: bool = False,
        acknowledges: bool = False,
        frees: bool = False,
    ) -> Trip:
        """Fetches the entries after `cursor`, and appends `hand_outs` and then `events`.

        The hand-outs are left out if another worker has written something that they depend on.

        Parameters
        ----------
        decides
            The events are more than readings, so other workers' hand-outs must be planned again.
        caught_up
            The mirror has caught up since the hand-outs were asked for. New readings from other
            workers then do not void them.
        acknowledges
            Wait for Redis's replicas, even if nothing is appended. The reply to a retry tells the
            client that its first try is safe.
        frees
            Append even to a full Redis, since the events will make room.
        """
        token = new_token()
        reply = await self.run(
            scripts.SYNC_EVEN_IF_FULL if frees else scripts.SYNC,
            *cursor,
            b"1" if create else b"",
            self._writer,
            token,
            events,
            b"1" if decides else b"",
            self.head.decision if caught_up else b"-",
            hand_outs,
            write=acknowledges,
        )
        if reply[0] == b"stale":
            raise Stale
        now = float(reply[1])
        self.clock.set(now)
        if reply[0] == b"absent":
            raise Absent
        missed, hand_outs_id, events_id, decision, *positions = reply[2:]
        self.head = Head(decision, *map(int, positions))
        entries = [_entry(entry_id, fields) for entry_id, fields in missed]
        own_hand_outs = own_events = None
        if hand_outs_id:
            entries.append(own_hand_outs := Entry(hand_outs_id, token + b"h", now, hand_outs))
        if events_id:
            entries.append(own_events := Entry(events_id, token, now, events))
        return Trip(entries, own_hand_outs, own_events)


def _entry(entry_id: bytes, fields: list[bytes]) -> Entry:
    try:
        return Entry(entry_id, fields[1], float(fields[3]), fields[5])
    except (IndexError, ValueError):
        return Entry(entry_id, fields[1], 0.0, b"")  # the fold logs and skips it
