"""The one road for readings, whatever their wire format: validate, journal, count."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from service import limits, work
from service.errors import TooLarge
from service.formats.messages import BadItem
from service.store import Store
from service.store.events import Readings
from service.values import location_name, quoted, reading_value, stamp, unix_seconds

_HEAVY_ITEMS = 4_000


@dataclass(slots=True)
class Rejected:
    """An item that was not used, by its place in the request."""

    index: int
    reason: str


@dataclass(slots=True)
class Receipt:
    """The four account for every item."""

    accepted: int
    duplicate: int
    late: int
    rejected: list[Rejected]


async def ingest(
    store: Store,
    network: str,
    items: Sequence[Any],
    *,
    retry_key: str | None = None,
    always_create: bool = False,
) -> Receipt:
    """Makes the usable items durable. Each is a reading as POST /observations takes it.

    A request with nothing usable creates no network, unless `always_create` asks for one so that
    a sender who never reads replies can find the reasons there.
    """
    if len(items) > limits.READINGS_PER_REQUEST:
        raise TooLarge(
            f"{len(items):,} readings are over the limit of {limits.READINGS_PER_REQUEST:,} "
            "in a request; split it"
        )
    if not items:
        return Receipt(0, 0, 0, [])
    event, rejected = await work.run(len(items) > _HEAVY_ITEMS, _validate, items, store.now())
    event.retry_key = retry_key
    counts = await store.submit(network, event, create=always_create or bool(event.locations))
    accepted, duplicate, late = counts or (0, 0, 0)
    return Receipt(accepted, duplicate, late, rejected)


def _validate(items: Sequence[Any], now: float) -> tuple[Readings, list[Rejected]]:
    event = Readings([], [], [])
    rejected: list[Rejected] = []
    # A round's readings share a time, so it is parsed once.
    last_written: object = None
    last_time = 0.0
    for index, item in enumerate(items):
        location = None
        try:
            if type(item) is not dict:
                if not isinstance(item, BadItem):
                    raise ValueError(
                        f'{quoted(item)} is not a reading; send {{"location", "value"}}'
                    )
                location = item.location
                raise ValueError(item.reason)
            name = item["location"]
            if type(name) is not str or not 0 < len(name) <= limits.NAME_CHARACTERS:
                name = location_name(name)
            location = name
            value = item["value"]
            if type(value) is not float or value - value:
                value = reading_value(value)
            written = item.get("time")
            if written is not None and (written != last_written or type(written) is bool):
                last_time, last_written = _not_ahead(unix_seconds(written), now), written
        except (KeyError, ValueError) as error:
            missing = isinstance(error, KeyError)
            reason = (
                f"{error} is missing; a reading has a location and a value" if missing else error
            )
            rejected.append(Rejected(index, str(reason)))
            event.reject(location, str(reason))
        else:
            event.locations.append(name)
            event.values.append(value)
            event.times.append(None if written is None else last_time)
    return event, rejected


def _not_ahead(time: float, now: float) -> float:
    if time > now + limits.SECONDS_AHEAD:
        raise ValueError(
            f"time {stamp(time)} is more than ten minutes ahead of the server's, {stamp(now)}; "
            "set the device's clock, or leave the time out"
        )
    return time
