"""The road from a wire format's messages to `ingest`."""

import asyncio

from service import work
from service.errors import Unreadable
from service.formats.messages import BadItem, Decoder, Position, Settings, choose
from service.ingest import Receipt, ingest
from service.store import Store
from service.store.events import PutLocations
from service.store.fold import Fold
from service.store.sources import InferFields


async def take(
    store: Store,
    network: str,
    decode: Decoder,
    data: bytes,
    retry_key: str | None = None,
) -> Receipt:
    """Decodes a body under the network's settings and makes its readings durable.

    These senders seldom read a reply, so even a request with nothing usable creates the network,
    whose page then shows the reasons.
    """
    settings = await store.mirror(network).look(_settings)
    now = store.now()
    try:
        batch = await work.offload(
            work.items_in(data), lambda: choose(decode(data, settings, now), settings)
        )
    except Unreadable as error:
        await ingest(store, network, [BadItem(str(error))], always_create=True)
        raise
    ingesting = ingest(store, network, batch.items, retry_key=retry_key, always_create=True)
    if batch.positions:
        # Together, so that they share a round trip.
        receipt, _ = await asyncio.gather(ingesting, _place(store, network, batch.positions))
    else:
        receipt = await ingesting
    if batch.inferred:
        await store.submit(network, InferFields(batch.inferred), create=False)
    for rejected in receipt.rejected:
        rejected.index = batch.places[rejected.index]
    return receipt


def _settings(fold: Fold) -> Settings:
    # Only single keys of `inferred_fields` are ever read, so it needs no copy.
    sources, value_field = fold.sources, fold.network.settings.value_field
    return Settings(sources.settings["location_key"], value_field, sources.inferred_fields)


async def _place(store: Store, network: str, positions: dict[str, Position]) -> None:
    """Gives positions to the locations that have none, so that an operator's own always stand."""

    def unplaced(fold: Fold) -> list[str]:
        return [name for name in positions if not fold.network.is_placed(name)]

    if names := await store.mirror(network).look(unplaced):
        placed = [{"location": n, "lat": positions[n][0], "lon": positions[n][1]} for n in names]
        await store.submit(network, PutLocations(placed))
