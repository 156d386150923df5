"""Validates readings, journals them, and counts the outcome. Every wire format ends up here."""

from collections.abc import Sequence
from math import isfinite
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
from service.values.times import too_far_ahead, unix_seconds


async def ingest(
    store: Store, network: str, items: Sequence[Any], *, retry_key: str | None = None
) -> Receipt:
    """Store the usable items durably. Each item is a reading as POST /observations takes it.

    The network is created even if every item is rejected. Devices seldom read the reply, so
    GET /networks/{name} is often the only place where anyone sees the reasons.
    """
    return await _submit(store, network, items, Observations([], [], [], retry_key))


async def note_unreadable(store: Store, network: str, error: Unreadable) -> None:
    """Record a body that could not be read as one rejected item."""
    await ingest(store, network, [BadItem(str(error))])


async def find_invalid(store: Store, items: Sequence[Any]) -> list[Rejected]:
    """Find the malformed items, which `ingest` would reject whatever the network holds."""
    return await work.offload(len(items), _validate, items, Observations([], [], []), store.now())


async def correct(store: Store, network: str, items: Sequence[Any]) -> Receipt:
    """Store the items, replacing any readings that their locations have at the same times."""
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
        # The store's indexes count only the items that passed validation. Convert them to indexes
        # in the request.
        indexes = sorted(set(range(len(items))) - {each.index for each in rejected})
        rejected += [Rejected(indexes[number], reason) for number, reason in refused]
        rejected.sort(key=lambda each: each.index)
    return Receipt(accepted, duplicate, late, rejected)


def _validate(items: Sequence[Any], event: Items, now: float) -> list[Rejected]:
    """Add the usable items to the event, and return the others."""
    rejected: list[Rejected] = []
    # Consecutive readings often have the same time, so the last one parsed is remembered.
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
                time = unix_seconds(written)
                if ahead := too_far_ahead(time, now):
                    raise ValueError(f"time {ahead}; set the device's clock, or leave the time out")
                last_time, last_written = time, written
            if item.get("values") is not None and item.get("value") is None:
                value = _values(item["values"], name, event)
            elif type(value := item["value"]) is not float or not isfinite(value):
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
    """Parse an item's `values`. Bad values are reported and skipped. Raise if all are bad."""
    if type(given) is not dict or not 0 < len(given) <= MAX_QUANTITIES:
        raise ValueError(
            f"values must be an object of 1 to {MAX_QUANTITIES} quantities, "
            'such as {"temp": 4.5, "moisture": 0.31}'
        )
    values, problems = {}, []
    for name, value in given.items():
        try:
            if not 0 < len(name) <= limits.NAME_CHARACTERS:
                raise ValueError(f"a name has 1 to {limits.NAME_CHARACTERS} characters")
            if isinstance(value, BadItem):
                raise ValueError(value.reason)
            finite = type(value) is float and isfinite(value)
            values[name] = value if finite else reading_value(value)
        except ValueError as error:
            problems.append(f"quantity {quoted(name)}: {error}")
    if not values:
        raise ValueError(problems[0])
    for problem in problems:
        event.remark(location, problem)
    return values
