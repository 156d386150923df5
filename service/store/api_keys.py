"""API keys, each for one network. Redis holds only their hashes, which a worker caches briefly."""

import asyncio
import hashlib
import hmac
import re
import secrets
import time
from typing import Literal
from urllib.parse import quote

import msgspec

from service import limits
from service.errors import TooLarge
from service.redis import Link
from service.store import scripts
from service.store.journal import new_token

KEY_PATTERN = r"raptor_[0-9a-f]{48}"
LEASE_SECONDS = 0.5
"""How long a worker trusts its cache of keys. A revocation waits this long before it returns."""

KeyRole = Literal["gateway", "viewer"]

_RECORDS, _VERSION = "raptor:{:all}:keys", "raptor:{:all}:keys_version"
_is_key = re.compile(KEY_PATTERN.encode()).fullmatch


class KeyRecord(msgspec.Struct, frozen=True):
    """The stored record of a key. A key has 192 random bits, so an unsalted hash is safe enough."""

    id: str
    sha256: str
    network: str
    role: KeyRole
    label: str
    created: float


_decode = msgspec.json.Decoder(KeyRecord).decode


class KeyRing:
    """Creates, checks and revokes the API keys of all networks."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._known: dict[bytes, KeyRecord] = {}
        self._version: bytes | None = None
        self._lease_ends = 0.0

    async def create(
        self, network: str, role: KeyRole, label: str, now: float
    ) -> tuple[str, KeyRecord]:
        """A new key and its record. The key itself is not stored, so it can be shown only once."""
        key = f"raptor_{secrets.token_hex(24)}"
        record = KeyRecord(*_identify(key.encode()), network, role, label, now)
        args = new_token(), record.id, msgspec.json.encode(record), limits.KEYS
        if not await self._link.run(scripts.ADD_KEY, _keys_of(network), args, write=True):
            raise TooLarge(f"the service holds its limit of {limits.KEYS:,} keys; revoke some")
        return key, record

    async def find(self, key: bytes) -> KeyRecord | None:
        """The key's record, or None if the key is unknown or revoked."""
        asked_at = time.monotonic()
        if asked_at < self._lease_ends and (known := self._known.get(key)):
            return known
        if not _is_key(key):
            return None
        key_id, digest = _identify(key)
        version, stored = await self._link.run(
            scripts.FIND_KEY, (_RECORDS, _VERSION), (key_id,), write=False
        )
        # If no key has been added or revoked since the last reply, the whole cache stays valid for
        # another LEASE_SECONDS.
        if version != self._version:
            self._known = {}
        self._version, self._lease_ends = version, asked_at + LEASE_SECONDS
        record = None if stored is None else _decode(stored)
        if record is None or not hmac.compare_digest(record.sha256, digest):
            self._known.pop(key, None)
            return None
        self._known[key] = record
        return record

    async def records(self, network: str | None) -> list[KeyRecord]:
        """The records of a network's keys, oldest first. With None, those of every network."""
        found: dict[str, KeyRecord] = {}
        cursor = None
        while cursor != b"0":
            page = cursor or 0, "COUNT", 1000
            if network is None:
                cursor, pairs = await self._link.command("HSCAN", _RECORDS, *page)
                stored = pairs[1::2]
            else:
                cursor, ids = await self._link.command("SSCAN", _keys_of(network)[1], *page)
                stored = await self._link.command("HMGET", _RECORDS, *ids) if ids else []
            found |= {record.id: record for record in map(_decode, filter(None, stored))}
        return sorted(found.values(), key=lambda record: record.created)

    async def revoke(self, key_id: str) -> bool:
        """Revokes a key, and waits until no worker accepts it. Returns whether it existed."""
        stored = await self._link.command("HGET", _RECORDS, key_id)
        # Go on even if the key is gone: this may retry a revocation that is not yet confirmed.
        removed = await self._remove(_decode(stored).network if stored else "", key_id)
        await asyncio.sleep(LEASE_SECONDS)
        return bool(removed)

    async def revoke_all(self, network: str) -> int:
        """Revokes a network's keys, and waits until no worker accepts them. Returns how many."""
        if removed := await self._remove(network):
            await asyncio.sleep(LEASE_SECONDS)
        return removed

    async def _remove(self, network: str, *key_id: str) -> int:
        args: list[bytes | str] = [new_token(), *key_id]
        return int(await self._link.run(scripts.REVOKE_KEYS, _keys_of(network), args, write=True))


def _identify(key: bytes) -> tuple[str, str]:
    digest = hashlib.sha256(key).hexdigest()
    return digest[:16], digest


def _keys_of(network: str) -> tuple[str, str, str]:
    return _RECORDS, f"{_RECORDS}:{quote(network, safe='')}", _VERSION
