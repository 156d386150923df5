"""Creating, listing and revoking API keys. Each key gives access to one network."""

import logging
from dataclasses import dataclass
from datetime import datetime

from fastapi import Response

from service.errors import Forbidden, NotFound
from service.http import body
from service.http.parameters import Name, NameOrEmpty
from service.http.reference import json_body
from service.http.responses import uncached
from service.http.routing import Call, InQuery, Role, Router
from service.http.validation import StrictModel, validate
from service.replies import Deleted
from service.store.api_keys import KeyRecord, KeyRole
from service.values.times import moment

log = logging.getLogger(__name__)
router = Router("Keys")


class KeyRequest(StrictModel):
    """The API key to create. Its network need not exist yet."""

    network: Name = "default"
    role: KeyRole
    """A `viewer` key can only read. A `gateway` key can also get schedules and report readings."""
    label: NameOrEmpty = ""
    """A note to yourself, such as who holds the key."""


class KeysQuery(StrictModel):
    network: Name | None = None
    """List only this network's API keys."""


@dataclass
class Key:
    """An API key's details. They exclude the secret, which the service does not store."""

    id: str
    network: str
    role: KeyRole
    label: str
    created: datetime


@dataclass
class NewKey(Key):
    """A newly created API key. `key` is the secret, which is never shown again."""

    key: str


@dataclass
class KeysReply:
    """The API keys that have not been revoked, oldest first."""

    keys: list[Key]


@router.post(
    "/keys",
    Role.OPERATOR,
    response_model=NewKey,
    openapi_extra=json_body(KeyRequest, {"network": "default", "role": "viewer"}),
)
async def create_key(call: Call) -> Response:
    """Create an API key that gives access to one network."""
    if not call.state.access.checks_keys:
        raise Forbidden("this service checks no keys; start it with RAPTOR_API_KEY set")
    wanted, store = validate(KeyRequest.model_validate, await body.read_json(call)), call.store
    key, record = await store.keys.create(wanted.network, wanted.role, wanted.label, store.now())
    log.info("made a key", extra={"id": record.id, "network": record.network, "role": record.role})
    return uncached(NewKey(**vars(_public_part(record)), key=key))


@router.get("/keys", Role.OPERATOR)
async def list_keys(call: Call, query: InQuery[KeysQuery]) -> KeysReply:
    """List the API keys that have not been revoked, without their secrets."""
    return KeysReply(list(map(_public_part, await call.store.keys.records(query.network))))


@router.delete("/keys/{id}", Role.OPERATOR)
async def revoke_key(call: Call, id: str) -> Deleted:
    """Revoke an API key.

    The reply is delayed by half a second, so that by then every process of the service has stopped
    accepting the key.
    """
    if not await call.store.keys.revoke(id):
        # The message does not quote the id, in case the caller sent the secret by mistake.
        raise NotFound("no key has this id; GET /keys lists the ids")
    log.info("revoked a key", extra={"id": id})
    return Deleted(id)


def _public_part(record: KeyRecord) -> Key:
    return Key(record.id, record.network, record.role, record.label, moment(record.created))
