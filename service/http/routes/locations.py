"""Adding, listing and deleting a network's locations."""

from typing import Annotated, Any

from fastapi import Response
from pydantic import AfterValidator, Field, TypeAdapter

from service import limits, work
from service.errors import Forbidden, Unusable, check_count
from service.http import body
from service.http.parameters import (
    AtQuery,
    LocationName,
    LocationQuery,
    NetworkQuery,
    OneQuantityQuery,
)
from service.http.reference import json_body
from service.http.routing import Call, InQuery, Role, Router
from service.http.settings import LocationChanges
from service.http.tables import json_table
from service.http.validation import validate
from service.queries import Table
from service.replies import Deleted, LocationsReply, Updated
from service.store.events import PutLocations, RemoveLocation
from service.store.fold import Fold

router = Router("Locations")

# Each model is turned into a dict as soon as it is validated: 100,000 models would take 70 MB.
_AsDict = Annotated[LocationChanges, AfterValidator(lambda it: it.model_dump(exclude_unset=True))]
_CHANGES: TypeAdapter[list[Any]] = TypeAdapter(Annotated[list[_AsDict], Field(fail_fast=True)])
_ROW_BYTES = 150
"""The memory to reserve for each location in the reply to GET /locations."""
_GATEWAY_MAY_SET = {"location", "lat", "lon", "gateways"}


class LocationsQuery(AtQuery, OneQuantityQuery):
    pass


@router.put(
    "/locations",
    Role.GATEWAY,
    response_model=Updated,
    openapi_extra=json_body(
        list[LocationName | LocationChanges], ["dock", {"location": "roof", "weight": 2}]
    ),
)
async def put_locations(call: Call, query: InQuery[NetworkQuery]) -> dict[str, Any]:
    """Add or update the listed locations.

    Other locations stay as they are, and no readings are lost. A gateway key may set only `lat`,
    `lon` and `gateways`. The other settings need the operator's key.
    """
    items = await body.read_json(call)
    if type(items) is not list:
        raise Unusable('the body must be an array of names or objects, such as ["dock", "roof"]')
    check_count(len(items), "locations", limits.LOCATIONS_PER_REQUEST)
    changes = await work.offload(len(items), _validate, items)
    if call.grant.role < Role.OPERATOR and not all(map(_GATEWAY_MAY_SET.issuperset, changes)):
        raise Forbidden(
            "a gateway key sets only lat, lon and gateways; use the operator's key for the rest"
        )
    if changes:
        await call.store.submit(query.network, PutLocations(changes))
    if any("max_age_seconds" in each for each in changes) and (
        unmet := await call.store.look(query.network, lambda fold: fold.network.unmet_max_age())
    ):
        return {"updated": len(changes), "unmet_max_age": unmet}
    return {"updated": len(changes)}


@router.get("/locations", Role.VIEWER, response_model=LocationsReply)
async def get_locations(call: Call, query: InQuery[LocationsQuery]) -> Response:
    """List the locations, each with its settings, newest reading, learned state and status."""
    await call.reserve_reply(query.network, lambda network: _ROW_BYTES * network.size)

    def view(fold: Fold) -> Table:
        at = fold.network.present(call.store.now()) if query.at is None else query.at
        return fold.network.overview(at, query.quantity)

    return json_table(LocationsReply([]), await call.store.look(query.network, view))


@router.delete("/locations", Role.OPERATOR)
async def delete_location(call: Call, query: InQuery[LocationQuery]) -> Deleted:
    """Delete a location, with its stored readings and everything learned about it."""
    await call.store.change(query.network, RemoveLocation(query.location))
    return Deleted(query.location)


def _validate(items: list[Any]) -> list[dict[str, Any]]:
    objects = [item if type(item) is dict else {"location": item} for item in items]
    return validate(_CHANGES.validate_python, objects)
