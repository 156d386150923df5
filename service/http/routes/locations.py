"""A network's locations."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import AfterValidator, Field, TypeAdapter

from service import limits, work
from service.errors import Forbidden, TooLarge, Unusable
from service.http import body
from service.http.access import Role
from service.http.dependencies import GATEWAY, OPERATOR, VIEWER, StoreDep, reserve_reply
from service.http.reference import json_body
from service.http.schemas import (
    Deleted,
    Location,
    LocationChanges,
    LocationName,
    LocationQuery,
    Locations,
    LocationsQuery,
    NetworkQuery,
    Updated,
)
from service.http.tables import json_table
from service.http.validation import validate
from service.queries import Table
from service.store.events import PutLocations, RemoveLocation
from service.store.fold import Fold

router = APIRouter(tags=["Locations"])

# Each model becomes a dict at once: 100,000 of them together would take 70 MB.
_Given = Annotated[LocationChanges, AfterValidator(lambda it: it.model_dump(exclude_unset=True))]
_SETTINGS: TypeAdapter[list[Any]] = TypeAdapter(Annotated[list[_Given], Field(fail_fast=True)])
_ROW_BYTES = 150
_GATEWAYS_SAY = {"location", "lat", "lon", "gateways"}


@router.put(
    "/locations",
    dependencies=[GATEWAY],
    response_model_exclude_defaults=True,
    openapi_extra=json_body(
        list[LocationName | LocationChanges], ["dock", {"location": "roof", "weight": 2}]
    ),
)
async def put_locations(
    request: Request, store: StoreDep, query: Annotated[NetworkQuery, Query()]
) -> Updated:
    """Add or update the listed locations.

    It removes none, and keeps what was learned about them. A gateway key may say where a
    location is and who reaches it; how it is polled is for the operator's key.
    """
    items = await body.read_json(request)
    if type(items) is not list:
        raise Unusable('the body must be an array of names or objects, such as ["dock", "roof"]')
    if len(items) > limits.LOCATIONS_PER_REQUEST:
        raise TooLarge(
            f"a request names at most {limits.LOCATIONS_PER_REQUEST:,} locations; split it"
        )
    if items:
        event = await work.offload(len(items), _event, items)
        if request.auth.role < Role.OPERATOR and not all(
            map(_GATEWAYS_SAY.issuperset, event.locations)
        ):
            raise Forbidden(
                "a gateway key sets only lat, lon and gateways; use the operator's key for the rest"
            )
        await store.submit(query.network, event)
        if any("max_age_seconds" in each for each in event.locations):
            unmet = await store.look(query.network, lambda fold: fold.network.unmet_max_age())
            return Updated(len(items), unmet)
    return Updated(len(items))


@router.get("/locations", dependencies=[VIEWER], response_model=Locations)
async def get_locations(
    request: Request, store: StoreDep, query: Annotated[LocationsQuery, Query()]
) -> Response:
    """Every location's settings, newest reading, belief and status."""
    await reserve_reply(request, query.network, lambda network: _ROW_BYTES * network.size)

    def view(fold: Fold) -> Table:
        at = fold.network.present(store.now()) if query.at is None else query.at
        table = fold.network.overview(at, query.quantity)
        return {name: table[name] for name in Location.__annotations__}

    return json_table({}, "locations", await store.look(query.network, view))


@router.delete("/locations", dependencies=[OPERATOR])
async def delete_location(store: StoreDep, query: Annotated[LocationQuery, Query()]) -> Deleted:
    """Forget a location, with its beliefs and its history."""
    await store.change(query.network, RemoveLocation(query.location))
    return Deleted(query.location)


def _event(items: list[Any]) -> PutLocations:
    objects = [item if type(item) is dict else {"location": item} for item in items]
    return PutLocations(validate(_SETTINGS, objects))
