"""Backup and restore of one network."""

import logging
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from scheduler import READING_BYTES, Engine
from service import limits
from service.http import body
from service.http.dependencies import OPERATOR, StoreDep, reserve_reply
from service.http.reference import conflict, content
from service.http.schemas import NetworkQuery
from service.http.streams import Stream
from service.store import backup
from service.store.checkpoint import PIECE_BYTES
from service.values.times import moment

log = logging.getLogger(__name__)
router = APIRouter(tags=["Operations"])

_BYTES_PER_LOCATION = 2_000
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


@router.get("/backup", dependencies=[OPERATOR], responses={200: content("application/zip")})
async def get_backup(
    request: Request, store: StoreDep, query: Annotated[NetworkQuery, Query()]
) -> Response:
    """A network as one file: settings, beliefs, hand-outs and history.

    It holds every reading acknowledged before the request, and no keys.
    """

    def weigh(network: Engine) -> int:
        state = _BYTES_PER_LOCATION * network.size * len(network.settings.quantities)
        return state + min(READING_BYTES * network.kept, 2 * PIECE_BYTES)

    await reserve_reply(request, query.network, weigh)
    headers = {"Content-Disposition": 'attachment; filename="backup.zip"'}
    return Stream(await backup.back_up(store, query.network), "application/zip", headers)


@router.put(
    "/backup",
    dependencies=[OPERATOR],
    responses=conflict("The network exists, and `replace` is not true."),
    openapi_extra={"requestBody": {"required": True, **content("application/octet-stream")}},
)
async def put_backup(
    request: Request, store: StoreDep, query: Annotated[RestoreQuery, Query()]
) -> Restored:
    """Restore a backup, under its old name or a new one.

    It takes effect whole, on every worker, or not at all. The network's keys stay as they are.
    """
    most = limits.BACKUP_BYTES + 2 * store.history_bytes
    file = await body.read_file(request, most, _UNPACKED_PER_PACKED)
    found = await backup.restore(store, query.network, file, most, query.replace)
    log.info("restored a network", extra={"network": query.network, "from": found.network})
    return Restored(query.network, found.fold.network.size, found.network, moment(found.created))
