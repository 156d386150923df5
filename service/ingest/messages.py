"""Stores the readings from a body in line protocol, SenML, a LoRaWAN webhook or an MQTT batch."""

import asyncio

from service import work
from service.errors import Unreadable, check_count
from service.formats.fields import ItemBatch, choose_fields
from service.formats.messages import Decoder, Position
from service.formats.origins.claims import find_claims, reject_items
from service.formats.origins.records import Claim
from service.ingest.readings import ingest, note_unreadable
from service.redis import Unconfirmed
from service.replies import Receipt
from service.store import Store
from service.store.events import PutLocations
from service.store.fold import Fold
from service.store.sources import Claims


async def read_batch(
    store: Store, network: str, decode: Decoder, data: bytes, independent: bool = False
) -> ItemBatch:
    """Decode a body into items, and mark as bad those from a conflicting sensor, field or unit.

    `service.formats.origins` explains these checks. For `independent`, see `choose_fields`.
    """
    # `read` may run in a thread while the register changes. That is safe: it only looks up single
    # keys, and its claims are accepted or refused later, in the journal's order.
    settings, register = await store.mirror(network).look(
        lambda fold: (fold.sources.wire_settings(fold.network), fold.sources.register)
    )
    now = store.now()

    def read() -> tuple[ItemBatch, list[tuple[Claim, list[int]]]]:
        batch = choose_fields(decode(data, settings, now), settings, independent)
        check_count(len(batch.items), "readings")
        return batch, find_claims(batch, settings, register, independent)

    try:
        batch, claims = await work.offload(work.items_in(data), read)
    except Unreadable as error:
        await note_unreadable(store, network, error)
        raise
    if claims:
        refusals = await _submit_claims(store, network, [claim for claim, _ in claims])
        for (claim, indexes), refusal in zip(claims, refusals, strict=True):
            if refusal:
                reject_items(batch, claim, indexes, refusal)
    return batch


async def _submit_claims(store: Store, network: str, claims: list[Claim]) -> list[str | None]:
    """Write the claims to the journal. Return the reason for refusing each, or None if admitted."""
    try:
        refusals: list[str | None] = await store.submit(network, Claims(claims))
    except Unconfirmed:
        # Redis applied the claims, but a Redis replica did not confirm the write, so `submit` gave
        # no results. Look them up in the register and carry on, since a webhook will not resend its
        # readings.
        known = await store.mirror(network).look(
            lambda fold: [fold.sources.register.has_admitted(claim) for claim in claims]
        )
        unknown = "the reading conflicts with an earlier series or unit; resend it for the details"
        refusals = [None if each else unknown for each in known]
    return refusals


async def store_batch(
    store: Store, network: str, batch: ItemBatch, retry_key: str | None = None
) -> Receipt:
    """Store a batch's items and positions. Each rejection's index refers to the original body."""
    ingesting = ingest(store, network, batch.items, retry_key=retry_key)
    if batch.positions:
        # Start both at once, so that they share a round trip to Redis.
        receipt, _ = await asyncio.gather(
            ingesting, _fill_positions(store, network, batch.positions)
        )
    else:
        receipt = await ingesting
    for rejected in receipt.rejected:
        rejected.index = batch.body_indexes[rejected.index]
    return receipt


async def _fill_positions(store: Store, network: str, positions: dict[str, Position]) -> None:
    """Set the positions of locations that have none. An existing position is never overwritten."""

    def unplaced(fold: Fold) -> list[str]:
        return [name for name in positions if not fold.network.is_placed(name)]

    if names := await store.mirror(network).look(unplaced):
        placed = [{"location": n, "lat": positions[n][0], "lon": positions[n][1]} for n in names]
        await store.submit(network, PutLocations(placed))
