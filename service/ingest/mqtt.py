"""Stores the MQTT messages that `raptor-mqtt` passes on.

A message with no timestamp may be older than its arrival suggests, for two reasons. A hub such as
Zigbee2MQTT may republish a dead sensor's last state; such a message is rejected. Or the message may
have waited in the broker; it is then stored, and listed under the network's `lost_times`.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from scheduler import NewestReading
from service import work
from service.formats import mqtt
from service.formats.fields import ItemBatch
from service.formats.messages import BadItem
from service.ingest.messages import read_batch, store_batch
from service.replies import MqttReceipt
from service.store import Store
from service.store.fold import Fold
from service.store.untimed import Backlog, Repeat, Repeats
from service.values.numbers import reading_value

_CACHED = (
    "the message has no time and only repeats a stale location's last values, so it may be a "
    "cached state, as Zigbee2MQTT sends when it starts; "
    "put a time, such as last_seen, in the payload"
)

NewestReadings = dict[str, dict[str, NewestReading]]
"""Each location's newest reading, keyed by quantity and then by location."""
Publications = dict[int, mqtt.Publication]
"""The MQTT message that each item came from, by the item's index."""


async def ingest_mqtt(store: Store, network: str, data: bytes) -> MqttReceipt:
    """Store the messages' readings durably."""
    batch = await read_batch(store, network, mqtt.decode, data, independent=True)
    locations = {item["location"]: None for item in batch.items if isinstance(item, dict)}
    if untimed := await work.offload(len(batch.items), _untimed, batch, data):
        await _reject_cached(store, network, batch, untimed)
        await _note_backlog(store, network, batch, untimed)
    receipt = await store_batch(store, network, batch)
    counts = receipt.accepted, receipt.duplicate, receipt.late
    return MqttReceipt(*counts, receipt.rejected, list(locations))


def _untimed(batch: ItemBatch, data: bytes) -> Publications:
    """Find the items that had no timestamp, and so carry their time of arrival at the bridge."""
    publications = mqtt.parse(data)
    return {
        index: publications[place]
        for index, (item, place) in enumerate(zip(batch.items, batch.body_indexes, strict=True))
        if isinstance(item, dict) and item["time"] == publications[place].time
    }


async def _reject_cached(
    store: Store, network: str, batch: ItemBatch, untimed: Publications
) -> None:
    """Mark as bad the items that seem to be a hub's cached state of a stale location."""
    items: list[Any] = batch.items

    async def find_repeats(among: Iterable[int], by_heartbeat: bool) -> dict[int, Repeat]:
        candidates = {index: items[index] for index in among}
        names = {item["location"] for item in candidates.values()}

        def view(fold: Fold) -> NewestReadings:
            quantities = fold.network.settings.quantities
            return {it: fold.network.newest_readings(names, it, by_heartbeat) for it in quantities}

        scans = by_heartbeat or len(names) > work.LIGHT_ITEMS
        newest = await store.mirror(network).look(view, scans)
        return await work.offload(len(candidates), _repeats, candidates, newest, store.now())

    # A repeat may be a device's heartbeat. Finding its rule reads the history, so it comes last.
    if repeats := await find_repeats(untimed, by_heartbeat=False):
        repeats = await find_repeats(repeats, by_heartbeat=True)
    if repeats:
        verdicts = await store.submit(network, Repeats(list(repeats.values())))
        for (index, repeat), is_cached in zip(repeats.items(), verdicts, strict=True):
            if is_cached:
                items[index] = BadItem(_CACHED, repeat.location)


def _repeats(
    items: dict[int, dict[str, Any]], newest: NewestReadings, now: float
) -> dict[int, Repeat]:
    """Find the items that only repeat a stale location's last values.

    Once a location sends anything else, its sensor is alive, so its later items are not repeats.
    """
    first = next(iter(newest), "")
    repeats, alive = {}, set()
    for index, item in items.items():
        if (location := item["location"]) in alive:
            continue
        time = item["time"] or now
        pairs = [
            (value, newest.get(quantity, {}).get(location))
            for quantity, value in (item.get("values") or {first: item["value"]}).items()
            if value is not None and not isinstance(value, BadItem)
        ]
        if not all(last and _is_repeat(value, time, last) for value, last in pairs):
            alive.add(location)
        elif pairs and (last := pairs[0][1]):
            repeats[index] = Repeat(location, time, last.usual_gap, last.stale_after)
    return repeats


def _is_repeat(value: object, time: float, last: NewestReading) -> bool:
    try:
        is_stale = time > max(last.time + last.stale_after, last.awaited_until)
        return is_stale and reading_value(value) == last.value
    except ValueError:
        return False


async def _note_backlog(
    store: Store, network: str, batch: ItemBatch, untimed: Publications
) -> None:
    """Record in the journal how many of each location's readings waited in the broker."""
    stamps: defaultdict[str, list[float]] = defaultdict(list)
    for index, publication in untimed.items():
        if publication.waited and publication.time and isinstance(item := batch.items[index], dict):
            stamps[item["location"]].append(publication.time)
    if stamps:
        counted = {location: (len(own), max(own)) for location, own in stamps.items()}
        await store.submit(network, Backlog(counted))
