"""Backup and restore of one network."""

import logging
from dataclasses import dataclass
from datetime import datetime

from fastapi import Response

from scheduler import READING_BYTES, Engine
from service import limits
from service.http import body
from service.http.parameters import NetworkQuery
from service.http.reference import conflict, content
from service.http.routing import Call, InQuery, Role, Router
from service.http.streams import Stream
from service.store import backup
from service.store.checkpoint import PIECE_BYTES
from service.values.times import moment

log = logging.getLogger(__name__)
router = Router("Operations")

_BYTES_PER_LOCATION = 2_000
"""The memory to reserve for each location and quantity while a backup is written."""
_MEMORY_PER_UPLOADED_BYTE = 20
"""The memory to reserve for unpacking and loading a backup, as a multiple of its size."""


class RestoreQuery(NetworkQuery):
    replace: bool = False
    """Allow the backup to overwrite an existing network, whose data is then lost."""


@dataclass
class Restored:
    """The restored network and its number of locations.

    `from_network` is the network that was backed up, and `backed_up` is when that was done.
    """

    network: str
    locations: int
    from_network: str
    backed_up: datetime


@router.get("/backup", Role.OPERATOR, responses={200: content("application/zip")})
async def get_backup(call: Call, query: InQuery[NetworkQuery]) -> Response:
    """Download a backup of a network as one zip file.

    The file holds the network's settings, learned state, outstanding polls and stored readings,
    including every reading that was acknowledged before this request. It holds no API keys.
    """

    def size_of(network: Engine) -> int:
        state = _BYTES_PER_LOCATION * network.size * len(network.settings.quantities)
        return state + min(READING_BYTES * network.kept, 2 * PIECE_BYTES)

    await call.reserve_reply(query.network, size_of)
    headers = {"Content-Disposition": 'attachment; filename="backup.zip"'}
    return Stream(await backup.back_up(call.store, query.network), "application/zip", headers)


@router.put(
    "/backup",
    Role.OPERATOR,
    responses=conflict("The network exists, and `replace` is not true."),
    openapi_extra={"requestBody": {"required": True, **content("application/octet-stream")}},
)
async def put_backup(call: Call, query: InQuery[RestoreQuery]) -> Restored:
    """Restore a network from a backup, under its old name or a new one.

    Either the whole backup takes effect on every worker, or nothing changes. The network's API keys
    are not affected.
    """
    most = limits.BACKUP_BYTES + 2 * call.store.history_bytes
    file = await body.read_file(call, most, _MEMORY_PER_UPLOADED_BYTE)
    found = await backup.restore(call.store, query.network, file, most, query.replace)
    log.info("restored a network", extra={"network": query.network, "from": found.network})
    return Restored(query.network, found.fold.network.size, found.network, moment(found.created))
