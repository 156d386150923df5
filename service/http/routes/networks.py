"""Configuring, describing and deleting networks and their quantities."""

import logging
import math
from contextlib import nullcontext, suppress
from dataclasses import asdict
from typing import Annotated

from fastapi import Path

from service.errors import NotFound
from service.http import body
from service.http.parameters import Name, NetworkQuery, example
from service.http.reference import conflict, json_body
from service.http.routing import Call, InQuery, Role, Router
from service.http.settings import NetworkChanges
from service.http.validation import validate
from service.replies import (
    Deleted,
    LateReading,
    LostTimes,
    MaxAgeShortfall,
    MixedSeries,
    NetworkReply,
    NetworksReply,
    RecentRejection,
    WrongClock,
)
from service.store import Store
from service.store.events import Configure, RemoveQuantity
from service.store.fold import Fold
from service.values.times import moment

log = logging.getLogger(__name__)
router = Router("Networks")

NetworkName = Annotated[Name, Path(json_schema_extra={"example": "default"})]


class QuantityQuery(NetworkQuery):
    quantity: Annotated[Name, example("battery")]
    """The quantity's name."""


@router.get("/networks", Role.VIEWER)
async def list_networks(call: Call) -> NetworksReply:
    """List the networks' names. An API key for one network lists only that network."""
    if (own := call.grant.network) is not None:
        return NetworksReply([own] if await call.store.registry.has(own) else [])
    return NetworksReply(await call.store.registry.names())


@router.put(
    "/networks/{name:path}",
    Role.OPERATOR,
    openapi_extra=json_body(NetworkChanges, {"k": 2, "step_seconds": 600}),
)
async def put_network(call: Call, name: NetworkName) -> NetworkReply:
    """Change the given settings, and create the network if it is new. No readings are lost."""
    settings = validate(NetworkChanges.model_validate, await body.read_json(call))
    await call.store.submit(name, Configure(settings.model_dump(exclude_unset=True)))
    return await _describe(call.store, name)


@router.get("/networks/{name:path}", Role.VIEWER)
async def get_network(call: Call, name: NetworkName) -> NetworkReply:
    """Show a network's settings, counters and recent problems, such as rejected readings."""
    return await _describe(call.store, name)


@router.delete("/networks/{name:path}", Role.OPERATOR)
async def delete_network(call: Call, name: NetworkName) -> Deleted:
    """Delete a network, with its stored readings, its learned state and its API keys."""
    # Revoke the API keys first. Otherwise a gateway's next reading would create the network again,
    # and an old key would give access to any later network with the same name.
    revoked = await call.store.keys.revoke_all(name)
    with suppress(NotFound) if revoked else nullcontext():
        await call.store.delete(name)
    log.info("deleted a network", extra={"network": name, "keys": revoked})
    return Deleted(name)


@router.delete(
    "/quantities",
    Role.OPERATOR,
    responses=conflict("The network's first quantity cannot be deleted while it has others."),
)
async def delete_quantity(call: Call, query: InQuery[QuantityQuery]) -> Deleted:
    """Delete a quantity, with its stored readings at every location."""
    await call.store.change(query.network, RemoveQuantity(query.quantity))
    return Deleted(query.quantity)


async def _describe(store: Store, name: str) -> NetworkReply:
    def view(fold: Fold) -> NetworkReply:
        network, receipts = fold.network, fold.receipts
        since, unmet = network.history_since(), network.unmet_max_age()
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
                RecentRejection(moment(at), who, why)
                for at, who, why in reversed(receipts.rejections)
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
            unmet_max_age=MaxAgeShortfall(**asdict(unmet)) if unmet else None,
        )

    return await store.look(name, view, empty_too=True)
