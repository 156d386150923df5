"""The one road for readings, whatever their wire format: validate, journal, count."""

from collections.abc import Sequence
from typing import Any

from scheduler import MAX_QUANTITIES
from service import limits, work
from service.errors import Unreadable, check_count, quoted
from service.formats.messages import BadItem
from service.replies import Receipt, Rejected
from service.store import Store
from service.store.events import Corrections, Items, Observations
from service.store.receipts import NO_READING, Counts
from service.values.names import location_name
from service.values.numbers import reading_value
from service.values.times import stamp, unix_seconds


async def ingest(
    store: Store, network: str, items: Sequence[Any], *, retry_key: str | None = None
) -> Receipt:
    """Makes the usable items durable. Each is a reading as POST /observations takes it.

    Senders seldom read a reply, so even a request with nothing usable creates the network, whose
    page then shows the reasons.
    """
    return await _submit(store, network, items, Observations([], [], [], retry_key))


async def note_unreadable(store: Store, network: str, error: Unreadable) -> None:
    """A body that cannot be read counts as one rejected item."""
    await ingest(store, network, [BadItem(str(error))])


async def find_invalid(store: Store, items: Sequence[Any]) -> list[Rejected]:
    """The items that `ingest` would reject whatever the network holds. Nothing is stored."""
    return await work.offload(len(items), _validate, items, Observations([], [], []), store.now())


async def correct(store: Store, network: str, items: Sequence[Any]) -> Receipt:
    """Makes each item's values its location's readings at its time, in place of any before."""
    return await _submit(store, network, items, Corrections([], [], []))


async def _submit(
    store: Store, network: str, items: Sequence[Any], event: Observations | Corrections
) -> Receipt:
    check_count(len(items), "readings")
    if not items:
        return Receipt(0, 0, 0, [])
    rejected = await work.offload(len(items), _validate, items, event, store.now())
    create = type(event) is Observations or bool(event.locations)
    counts = await store.submit(network, event, create=create)
    accepted, duplicate, late, refused = counts or Counts()
    if refused:
        indices = sorted(set(range(len(items))) - {each.index for each in rejected})
        rejected += [Rejected(indices[place], reason) for place, reason in refused]
        rejected.sort(key=lambda each: each.index)
    return Receipt(accepted, duplicate, late, rejected)


def _validate(items: Sequence[Any], event: Items, now: float) -> list[Rejected]:
    """Adds the usable items to the event."""
    rejected: list[Rejected] = []
    # A round's readings share a time, so it is parsed once.
    last_written: object = None
    last_time = 0.0
    for index, item in enumerate(items):
        location = None
        value: Any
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
            written = item.get("time")
            if written is None and type(event) is Corrections:
                raise ValueError("'time' is missing; a correction names the time of its reading")
            if written is not None and (written != last_written or type(written) is bool):
                last_time, last_written = _not_ahead(unix_seconds(written), now), written
            if item.get("values") is not None and item.get("value") is None:
                value = _values(item["values"], name, event)
            elif type(value := item["value"]) is not float or value - value:
                value = reading_value(value)
            if value is None and type(event) is Corrections:
                raise ValueError(NO_READING)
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
    return rejected


def _values(given: Any, location: str, event: Items) -> dict[str, float | None]:
    """An item's usable values. A bad one is only noted, unless it leaves none."""
    if type(given) is not dict or not 0 < len(given) <= MAX_QUANTITIES:
        raise ValueError(
            f"values must be an object of 1 to {MAX_QUANTITIES} quantities, "
            'such as {"temp": 4.5, "moisture": 0.31}'
        )
    values, faults = {}, []
    for name, value in given.items():
        try:
            if not 0 < len(name) <= limits.NAME_CHARACTERS:
                raise ValueError(f"a name has 1 to {limits.NAME_CHARACTERS} characters")
            if isinstance(value, BadItem):
                raise ValueError(value.reason)
            finite = type(value) is float and not value - value
            values[name] = value if finite else reading_value(value)
        except ValueError as error:
            faults.append(f"quantity {quoted(name)}: {error}")
    if not values:
        raise ValueError(faults[0])
    for fault in faults:
        event.remark(location, fault)
    return values


def _not_ahead(time: float, now: float) -> float:
    if time > now + limits.SECONDS_AHEAD:
        raise ValueError(
            f"time {stamp(time)} is more than ten minutes ahead of the server's, {stamp(now)}; "
            "set the device's clock, or leave the time out"
        )
    return time
