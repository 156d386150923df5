"""Networks: their settings and their health."""

import logging
from contextlib import nullcontext, suppress
from dataclasses import asdict

from pydantic import TypeAdapter
from starlette.responses import Response

from service.errors import NotFound
from service.http.access import Role
from service.http.api import Call, Routes
from service.http.replies import Json
from service.http.validation import validate
from service.schemas import (
    Closed,
    Deleted,
    LateReading,
    NetworkQuery,
    NetworkReply,
    Networks,
    NetworkSettings,
    Rejection,
)
from service.store import Store
from service.store.events import Configure
from service.store.history import History
from service.store.mirror import Mirror
from service.values import moment

log = logging.getLogger(__name__)
routes = Routes("Networks")

_SETTINGS = TypeAdapter(NetworkSettings)
_QUERY = TypeAdapter(NetworkQuery)


@routes.add("GET", "/networks", Role.VIEWER, reply=Networks)
async def list_networks(call: Call, query: Closed) -> Response:
    """The networks' names. A network's key sees only its own."""
    if (own := call.grant.network) is not None:
        return Json(Networks([own] if await call.store.registry.has(own) else []))
    return Json(Networks(await call.store.registry.names()))


@routes.add("PUT", "/networks/{name:path}", Role.ADMIN, body=NetworkSettings, reply=NetworkReply)
async def put_network(call: Call, query: Closed) -> Response:
    """Change the named settings, creating the network if need be.

    No reading is lost.
    """
    name = _name(call)
    settings = validate(_SETTINGS, await call.json(), NetworkSettings)
    await call.store.submit(name, Configure(settings.model_dump(exclude_unset=True)))
    return Json(await _inspect(call.store, name))


@routes.add("GET", "/networks/{name:path}", Role.VIEWER, reply=NetworkReply)
async def get_network(call: Call, query: Closed) -> Response:
    """Settings, phase, how far back history goes, and recent rejections with their reasons."""
    await call.make_room(_name(call), History.working_bytes)
    return Json(await _inspect(call.store, _name(call)))


@routes.add("DELETE", "/networks/{name:path}", Role.ADMIN, reply=Deleted)
async def delete_network(call: Call, query: Closed) -> Response:
    """Remove a network, with its beliefs, its history and its keys."""
    name = _name(call)
    # Keys go first, or a gateway would bring the network back, and see whoever next has its name.
    revoked = await call.store.keys.revoke_all(name)
    with suppress(NotFound) if revoked else nullcontext():
        await call.store.delete(name)
    log.info("deleted a network", extra={"network": name, "keys": revoked})
    return Json(Deleted(name))


def _name(call: Call) -> str:
    return validate(_QUERY, {"network": call.path["name"]}, NetworkQuery).network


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
