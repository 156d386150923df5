"""A network's locations."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, TypeAdapter
from starlette.responses import Response

from service import limits, work
from service.errors import Forbidden, TooLarge, Unusable, no_such_network
from service.http.access import Role
from service.http.api import Call, Routes
from service.http.replies import Json, Table, json_table
from service.http.validation import validate
from service.schemas import (
    AtQuery,
    Deleted,
    LocationName,
    LocationQuery,
    Locations,
    LocationSettings,
    NetworkQuery,
    Updated,
)
from service.store.events import PutLocations, RemoveLocation
from service.store.mirror import Mirror

routes = Routes("Locations")

# Each model becomes a dict at once: 100,000 of them together would take 70 MB.
_Given = Annotated[LocationSettings, AfterValidator(lambda it: it.model_dump(exclude_unset=True))]
_SETTINGS: TypeAdapter[list[Any]] = TypeAdapter(Annotated[list[_Given], Field(fail_fast=True)])
_HEAVY_LOCATIONS = 1_000
_ROW_BYTES = 150
_GATEWAYS_SAY = {"location", "lat", "lon", "gateways"}


@routes.add(
    "PUT", "/locations", Role.GATEWAY, body=list[LocationName | LocationSettings], reply=Updated
)
async def put_locations(call: Call, query: NetworkQuery) -> Response:
    """Add or update the listed locations.

    It removes none, and keeps what was learned about them. A gateway key may say where a
    location is and who reaches it; how it is polled is for the operator's key.
    """
    items = await call.json()
    if type(items) is not list:
        raise Unusable('the body must be an array of names or objects, such as ["dock", "roof"]')
    if len(items) > limits.LOCATIONS_PER_REQUEST:
        raise TooLarge(
            f"a request names at most {limits.LOCATIONS_PER_REQUEST:,} locations; split it"
        )
    if items:
        event = await work.run(len(items) > _HEAVY_LOCATIONS, _event, items)
        if call.grant.role < Role.ADMIN and not all(map(_GATEWAYS_SAY.issuperset, event.locations)):
            raise Forbidden(
                "a gateway key sets only lat, lon and gateways; use the operator's key for the rest"
            )
        await call.store.submit(query.network, event)
    return Json(Updated(len(items)))


@routes.add("GET", "/locations", Role.VIEWER, reply=Locations)
async def get_locations(call: Call, query: AtQuery) -> Response:
    """Every location's settings, newest reading, belief and status."""
    await call.make_room(query.network, lambda network: _ROW_BYTES * network.roster.size)

    def view(mirror: Mirror) -> Table:
        fold = mirror.fold
        return fold.network.overview(
            fold.present(call.store.now()) if query.at is None else query.at
        )

    return json_table({}, "locations", await call.store.look(query.network, view))


@routes.add("DELETE", "/locations", Role.ADMIN, reply=Deleted)
async def delete_location(call: Call, query: LocationQuery) -> Response:
    """Forget a location, with its beliefs and its history."""
    if not await call.store.submit(query.network, RemoveLocation(query.location), create=False):
        raise no_such_network(query.network)
    return Json(Deleted(query.location))


def _event(items: list[Any]) -> PutLocations:
    objects = [item if type(item) is dict else {"location": item} for item in items]
    return PutLocations(validate(_SETTINGS, objects, LocationSettings))
