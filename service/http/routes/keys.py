"""Revocable keys, each for one network."""

import logging
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field, TypeAdapter

from service import limits
from service.errors import Forbidden, NotFound
from service.http import body
from service.http.dependencies import OPERATOR, StoreDep
from service.http.reference import json_body
from service.http.replies import uncached
from service.http.schemas import Closed, Deleted, Name
from service.http.validation import validate
from service.store.keys import KeyRecord, KeyRole
from service.values.times import moment

log = logging.getLogger(__name__)
router = APIRouter(tags=["Keys"])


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


@router.post(
    "/keys",
    dependencies=[OPERATOR],
    response_model=NewKey,
    openapi_extra=json_body(KeyRequest, {"network": "default", "role": "viewer"}),
)
async def create_key(request: Request, store: StoreDep) -> Response:
    """Make a key for one network."""
    if request.state.access.open:
        raise Forbidden("this service checks no keys; start it with RAPTOR_API_KEY set")
    wanted = validate(_REQUEST, await body.read_json(request))
    key, record = await store.keys.create(wanted.network, wanted.role, wanted.label, store.now())
    log.info("made a key", extra={"id": record.id, "network": record.network, "role": record.role})
    return uncached(NewKey(**vars(_shown(record)), key=key))


@router.get("/keys", dependencies=[OPERATOR])
async def list_keys(store: StoreDep, query: Annotated[KeysQuery, Query()]) -> Keys:
    """The keys in force, without their secrets."""
    return Keys([_shown(record) for record in await store.keys.records(query.network)])


@router.delete("/keys/{id}", dependencies=[OPERATOR])
async def revoke_key(store: StoreDep, id: str) -> Deleted:
    """Revoke a key.

    The reply takes half a second: once it comes, no worker of any replica accepts the key.
    """
    if not await store.keys.revoke(id):
        # Not repeated here: it may be the key itself, sent in place of its id.
        raise NotFound("no key has this id; GET /keys lists the ids")
    log.info("revoked a key", extra={"id": id})
    return Deleted(id)


def _shown(record: KeyRecord) -> Key:
    return Key(record.id, record.network, record.role, record.label, moment(record.created))
