"""Revocable keys, each for one network."""

import logging
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import Field, TypeAdapter
from starlette.responses import Response

from service import limits
from service.errors import Forbidden, NotFound
from service.http.access import Role
from service.http.api import Call, Routes
from service.http.replies import Json
from service.http.validation import validate
from service.schemas import Closed, Deleted, Name
from service.store.keys import KeyRecord, KeyRole
from service.values import moment

log = logging.getLogger(__name__)
routes = Routes("Keys")


class KeyRequest(Closed):
    """The network need not exist yet."""

    network: Name = "default"
    role: KeyRole
    """A gateway reports, asks and looks. A viewer only looks."""
    label: Annotated[str, Field(max_length=limits.NAME_CHARACTERS)] = ""
    """A note to yourself, such as who holds the key."""


class KeysQuery(Closed):
    network: Name | None = None
    """Only this network's keys."""


@dataclass
class Key:
    """A key in force. The key itself is not kept."""

    id: str
    network: str
    role: KeyRole
    label: str
    created: datetime


@dataclass
class NewKey(Key):
    """`key` is shown this once."""

    key: str


@dataclass
class Keys:
    """Oldest first."""

    keys: list[Key]


_REQUEST = TypeAdapter(KeyRequest)


@routes.add("POST", "/keys", Role.ADMIN, body=KeyRequest, reply=NewKey)
async def create_key(call: Call, query: Closed) -> Response:
    """Make a key for one network."""
    if call.worker.access.open:
        raise Forbidden("this service checks no keys; start it with RAPTOR_API_KEY set")
    wanted = validate(_REQUEST, await call.json(), KeyRequest)
    store = call.store
    key, record = await store.keys.create(wanted.network, wanted.role, wanted.label, store.now())
    log.info("made a key", extra={"id": record.id, "network": record.network, "role": record.role})
    reply = Json(NewKey(**vars(_shown(record)), key=key))
    reply.headers["Cache-Control"] = "no-store"
    return reply


@routes.add("GET", "/keys", Role.ADMIN, reply=Keys)
async def list_keys(call: Call, query: KeysQuery) -> Response:
    """The keys in force, without their secrets."""
    return Json(Keys([_shown(record) for record in await call.store.keys.records(query.network)]))


@routes.add("DELETE", "/keys/{id}", Role.ADMIN, reply=Deleted)
async def revoke_key(call: Call, query: Closed) -> Response:
    """Revoke a key.

    The reply takes half a second: once it comes, no worker of any replica accepts the key.
    """
    key_id = call.path["id"]
    if not await call.store.keys.revoke(key_id):
        # Not repeated here: it may be the key itself, sent in place of its id.
        raise NotFound("no key has this id; GET /keys lists the ids")
    log.info("revoked a key", extra={"id": key_id})
    return Json(Deleted(key_id))


def _shown(record: KeyRecord) -> Key:
    return Key(record.id, record.network, record.role, record.label, moment(record.created))
