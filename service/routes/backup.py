"""Backup and restore of one network."""

import logging
from dataclasses import dataclass
from datetime import datetime

from starlette.responses import Response

from scheduler import Network
from service import limits
from service.http.access import Role
from service.http.api import Call, Routes
from service.http.replies import Json
from service.schemas import NetworkQuery
from service.store import backup
from service.values import moment

log = logging.getLogger(__name__)
routes = Routes("Operations")

_FILE = {"schema": {"type": "string", "format": "binary"}}
_DOWNLOAD = {"content": {"application/zip": _FILE}}
_UPLOAD = {"required": True, "content": {"application/octet-stream": _FILE}}
_EXISTS = {
    "description": "The network exists, and `replace` is not true.",
    "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}},
}
_BYTES_PER_LOCATION = 2_000
_MODEL_BYTES_PER_LOCATION = 20_000
"""The field model is richest for the first locations."""
_BYTES_PER_READING = 16
_UNPACKED_PER_PACKED = 20


class RestoreQuery(NetworkQuery):
    replace: bool = False
    """Discard all that the network holds now."""


@dataclass
class Restored:
    """What the backup held, and where and when it was made."""

    network: str
    locations: int
    from_network: str
    backed_up: datetime


@routes.add("GET", "/backup", Role.ADMIN, extra={"responses": {"200": _DOWNLOAD}})
async def get_backup(call: Call, query: NetworkQuery) -> Response:
    """A network as one file: settings, beliefs, hand-outs, field model and history.

    It holds every reading acknowledged before the request, and no keys.
    """

    def weigh(network: Network) -> int:
        history = min(_BYTES_PER_READING * network.log.end, call.store.history_bytes)
        size = network.roster.size
        return _BYTES_PER_LOCATION * size + _MODEL_BYTES_PER_LOCATION * min(size, 1_000) + history

    await call.make_room(query.network, weigh)
    headers = {"Content-Disposition": 'attachment; filename="backup.zip"'}
    file = await backup.back_up(call.store, query.network)
    return Response(file, headers=headers, media_type="application/zip")


@routes.add(
    "PUT",
    "/backup",
    Role.ADMIN,
    reply=Restored,
    extra={"requestBody": _UPLOAD, "responses": {"409": _EXISTS}},
)
async def put_backup(call: Call, query: RestoreQuery) -> Response:
    """Restore a backup, under its old name or a new one.

    It takes effect whole, on every worker, or not at all. The network's keys stay as they are.
    """
    most = limits.BACKUP_BYTES + 2 * call.store.history_bytes
    file = await call.body.file(most, _UNPACKED_PER_PACKED)
    found = await backup.restore(call.store, query.network, file, most, query.replace)
    manifest, locations = found.manifest, found.fold.network.roster.size
    log.info("restored a network", extra={"network": query.network, "from": manifest.network})
    return Json(Restored(query.network, locations, manifest.network, moment(manifest.created)))
