"""Networks: their settings and their health."""

import logging
import math
from contextlib import nullcontext, suppress
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request
from pydantic import TypeAdapter

from service.errors import NotFound
from service.http import body
from service.http.dependencies import OPERATOR, VIEWER, StoreDep
from service.http.reference import conflict, json_body
from service.http.schemas import (
    Deleted,
    LateReading,
    LostTimes,
    MixedSeries,
    Name,
    NetworkChanges,
    NetworkReply,
    Networks,
    QuantityQuery,
    Rejection,
    WrongClock,
)
from service.http.validation import validate
from service.store import Store
from service.store.events import Configure, RemoveQuantity
from service.store.fold import Fold
from service.values.times import moment

log = logging.getLogger(__name__)
router = APIRouter(tags=["Networks"])

_SETTINGS = TypeAdapter(NetworkChanges)

NetworkName = Annotated[Name, Path(json_schema_extra={"example": "default"})]


@router.get("/networks", dependencies=[VIEWER])
async def list_networks(request: Request, store: StoreDep) -> Networks:
    """The networks' names. A network's key sees only its own."""
    if (own := request.auth.network) is not None:
        return Networks([own] if await store.registry.has(own) else [])
    return Networks(await store.registry.names())


@router.put(
    "/networks/{name:path}",
    dependencies=[OPERATOR],
    openapi_extra=json_body(NetworkChanges, {"k": 2, "step_seconds": 600}),
)
async def put_network(request: Request, store: StoreDep, name: NetworkName) -> NetworkReply:
    """Change the named settings, creating the network if need be.

    No reading is lost.
    """
    settings = validate(_SETTINGS, await body.read_json(request))
    await store.submit(name, Configure(settings.model_dump(exclude_unset=True)))
    return await _inspect(store, name)


@router.get("/networks/{name:path}", dependencies=[VIEWER])
async def get_network(store: StoreDep, name: NetworkName) -> NetworkReply:
    """Settings, phase, how far back history goes, and recent rejections with their reasons."""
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


@router.delete(
    "/quantities",
    dependencies=[OPERATOR],
    responses=conflict("It is the first quantity, and there are others."),
)
async def delete_quantity(store: StoreDep, query: Annotated[QuantityQuery, Query()]) -> Deleted:
    """Forget a quantity, with its history."""
    await store.change(query.network, RemoveQuantity(query.quantity))
    return Deleted(query.quantity)


async def _inspect(store: Store, name: str) -> NetworkReply:
    def view(fold: Fold) -> NetworkReply:
        network, receipts = fold.network, fold.receipts
        since = network.history_since()
        return NetworkReply(
            network=name,
            settings=network.settings.model_dump() | fold.sources.settings,
            kinds={name: network.kind(name) for name in network.settings.quantities},
            phase=network.phase(store.now()),
            locations=network.size,
            warmed_up=network.warmed_up,
            readings=receipts.totals.copy(),
            hand_outs=network.hand_outs,
            history_since=None if math.isnan(since) else moment(since),
            rejections=[
                Rejection(moment(at), who, why) for at, who, why in reversed(receipts.rejections)
            ],
            late=[
                LateReading(moment(at), who, moment(old))
                for at, who, old in reversed(receipts.late)
            ],
            mixed_series=[MixedSeries(*each) for each in fold.sources.register.mixed.items()],
            lost_times=[
                LostTimes(
                    who, it.readings, moment(it.since) if it.since else None, moment(it.until)
                )
                for who, it in reversed(fold.sources.untimed.lost_times.items())
            ],
            clock_faults=[
                WrongClock(each.location, each.fault, moment(each.stamp), each.reason)
                for each in network.clock_faults()
            ],
            unmet_max_age=network.unmet_max_age(),
        )

    return await store.look(name, view, empty_too=True)
