"""Networks: their settings and their health."""

import logging
from contextlib import nullcontext, suppress
from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Path, Request
from pydantic import TypeAdapter

from service.errors import NotFound
from service.http import body
from service.http.dependencies import OPERATOR, VIEWER, StoreDep, reserve_reply
from service.http.reference import json_body
from service.http.schemas import (
    Deleted,
    LateReading,
    Name,
    NetworkReply,
    Networks,
    NetworkSettings,
    Rejection,
)
from service.http.validation import validate
from service.store import Store
from service.store.events import Configure
from service.store.history import History
from service.store.mirror import Mirror
from service.values import moment

log = logging.getLogger(__name__)
router = APIRouter(tags=["Networks"])

_SETTINGS = TypeAdapter(NetworkSettings)

NetworkName = Annotated[Name, Path(examples=["default"])]


@router.get("/networks", dependencies=[VIEWER])
async def list_networks(request: Request, store: StoreDep) -> Networks:
    """The networks' names. A network's key sees only its own."""
    if (own := request.auth.network) is not None:
        return Networks([own] if await store.registry.has(own) else [])
    return Networks(await store.registry.names())


@router.put(
    "/networks/{name:path}",
    dependencies=[OPERATOR],
    openapi_extra=json_body(NetworkSettings, {"k": 2}),
)
async def put_network(request: Request, store: StoreDep, name: NetworkName) -> NetworkReply:
    """Change the named settings, creating the network if need be.

    No reading is lost.
    """
    settings = validate(_SETTINGS, await body.read_json(request), NetworkSettings)
    await store.submit(name, Configure(settings.model_dump(exclude_unset=True)))
    return await _inspect(store, name)


@router.get("/networks/{name:path}", dependencies=[VIEWER])
async def get_network(request: Request, store: StoreDep, name: NetworkName) -> NetworkReply:
    """Settings, phase, how far back history goes, and recent rejections with their reasons."""
    await reserve_reply(request, name, History.working_bytes)
    return await _inspect(store, name)


@router.delete("/networks/{name:path}", dependencies=[OPERATOR])
async def delete_network(store: StoreDep, name: NetworkName) -> Deleted:
    """Remove a network, with its beliefs, its history and its keys."""
    # Keys go first, or a gateway would bring the network back, and see whoever next has its name.
    revoked = await store.keys.revoke_all(name)
    with suppress(NotFound) if revoked else nullcontext():
        await store.delete(name)
    log.info("deleted a network", extra={"network": name, "keys": revoked})
    return Deleted(name)


async def _inspect(store: Store, name: str) -> NetworkReply:
    def view(mirror: Mirror) -> tuple[NetworkReply, History]:
        fold, network = mirror.fold, mirror.fold.network
        reply = NetworkReply(
            network=name,
            settings=asdict(network.settings) | fold.wire,
            phase=network.plan(network.ask(store.now(), 1, "", among=())).phase,
            locations=network.roster.size,
            warmed_up=int(network.beliefs.warm.sum()),
            readings=fold.totals.copy(),
            hand_outs=network.hand_outs.total,
            history_since=None,
            rejections=[
                Rejection(moment(at), who, why) for at, who, why in reversed(fold.rejections)
            ],
            late=[
                LateReading(moment(at), who, moment(old)) for at, who, old in reversed(fold.late)
            ],
        )
        return reply, History(fold, mirror.journal)

    reply, history = await store.look(name, view, empty_too=True)
    if (earliest := await history.earliest()) is not None:
        reply.history_since = moment(earliest)
    return reply
