"""The road from a wire format's messages to `ingest`."""

import asyncio

from service import work
from service.errors import Unreadable, check_count
from service.formats import origins
from service.formats.fields import Batch, choose_fields
from service.formats.messages import Decoder, Position
from service.ingest.readings import ingest, note_unreadable
from service.redis import Unconfirmed
from service.replies import Receipt
from service.store import Store
from service.store.events import PutLocations
from service.store.fold import Fold
from service.store.sources import Claims


async def ingest_messages(
    store: Store, network: str, decode: Decoder, data: bytes, retry_key: str | None = None
) -> Receipt:
    """Decodes a body under the network's settings and makes its readings durable."""
    batch = await read_batch(store, network, decode, data)
    return await store_batch(store, network, batch, retry_key)


async def read_batch(
    store: Store, network: str, decode: Decoder, data: bytes, separate: bool = False
) -> Batch:
    """The body's items, less those of series that would be mixed with others."""
    # The register needs no copy: only single keys of it are read, and the fold has the last word.
    settings, register = await store.mirror(network).look(
        lambda fold: (fold.sources.wire_settings(fold.network), fold.sources.register)
    )
    now = store.now()

    def read() -> tuple[Batch, list[tuple[origins.Claim, list[int]]]]:
        batch = choose_fields(decode(data, settings, now), settings, separate)
        check_count(len(batch.items), "readings")
        return batch, origins.claims(batch, settings, register, separate)

    try:
        batch, claims = await work.offload(work.items_in(data), read)
    except Unreadable as error:
        await note_unreadable(store, network, error)
        raise
    if claims:
        refusals = await _judged(store, network, [claim for claim, _ in claims])
        for (claim, indexes), refusal in zip(claims, refusals, strict=True):
            if refusal:
                origins.refuse(batch, claim, indexes, refusal)
    return batch


async def _judged(store: Store, network: str, claims: list[origins.Claim]) -> list[str | None]:
    """Why each claim is refused, or None."""
    try:
        refusals: list[str | None] = await store.submit(network, Claims(claims))
    except Unconfirmed:
        # A replica is away. The readings are stored all the same, since webhooks never resend.
        known = await store.mirror(network).look(
            lambda fold: [fold.sources.register.has_admitted(claim) for claim in claims]
        )
        unknown = "it would be mixed with another series or unit; send it again to learn which"
        refusals = [None if each else unknown for each in known]
    return refusals


async def store_batch(
    store: Store, network: str, batch: Batch, retry_key: str | None = None
) -> Receipt:
    """Stores its items and positions. A rejection has the index of its place in the body."""
    ingesting = ingest(store, network, batch.items, retry_key=retry_key)
    if batch.positions:
        # Together, so that they share a round trip.
        receipt, _ = await asyncio.gather(ingesting, _place(store, network, batch.positions))
    else:
        receipt = await ingesting
    for rejected in receipt.rejected:
        rejected.index = batch.body_indexes[rejected.index]
    return receipt


async def _place(store: Store, network: str, positions: dict[str, Position]) -> None:
    """Gives positions to the locations that have none, so that an operator's own always stand."""

    def unplaced(fold: Fold) -> list[str]:
        return [name for name in positions if not fold.network.is_placed(name)]

    if names := await store.mirror(network).look(unplaced):
        placed = [{"location": n, "lat": positions[n][0], "lon": positions[n][1]} for n in names]
        await store.submit(network, PutLocations(placed))
