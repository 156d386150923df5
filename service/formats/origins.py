"""Keeps two series, or two units, from becoming one.

A series is what one field with one set of tags sends for a quantity and a location. One that is
not known yet makes a `Claim`, which `Register.admit` judges before its readings are stored.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from msgspec import Struct

from scheduler import MAX_LOCATIONS
from service import limits
from service.formats import units
from service.formats.fields import Batch, Origin
from service.formats.messages import (
    MEASUREMENT_TAG,
    PATH_TAG,
    BadItem,
    Quantity,
    Tags,
    WireSettings,
    listed,
    several_fields,
)
from service.values.numbers import reading_value
from service.values.times import unix_seconds

Sample = tuple[float | None, float]
"""A reading's time, if it has one, and its value."""

_TAGS_KEPT = 32
_TAG_SETS_KEPT = 8
_DEVICE_STATUS = re.compile(
    r"(^|[._ ])(v?bat(t|tery\w*|v|_\w+)?|rssi|snr|linkquality|uptime\w*"
    r"|(\w+_)?(version|interval))\b",
    re.IGNORECASE,
)


class Claim(Struct, array_like=True):
    """A series that would be stored as a location's readings of a quantity."""

    quantity: Quantity
    location: str
    origin: Origin
    samples: list[Sample]
    """Its first and its last reading in the request."""
    rivals: list[str]
    """Other fields that the request offered for the same."""
    apart: list[str]
    """Tags in which it differs from a series that reported together with it."""


class Series(Struct, omit_defaults=True):
    """Where a location's readings of a quantity come from."""

    origin: Origin
    sample: Sample | None = None
    earlier_tags: list[Tags] = []
    alternates: bool = False
    apart: list[str] = []
    """Tags that tell sensors apart here, and so may not change."""
    changed_ids: list[str] = []
    """The payload's ids that have changed here. Each is noted once, and then followed no more."""

    def matches(self, origin: Origin) -> bool:
        """Whether a value from there would tell nothing new."""
        ids = self.origin.sensor_ids
        return origin == self.origin or (
            origin._replace(sensor_ids=ids) == self.origin
            and all(each in ids or each[0] in self.changed_ids for each in origin.sensor_ids)
        )


class Register(Struct):
    """A network's series and units. Each mapping's first key is a `Quantity.key`."""

    series: dict[str, dict[str, Series]] = {}
    units: dict[str, tuple[str | None, str]] = {}
    """The unit that was first sent, and the quantity's label at that time."""
    mixed: dict[str, str] = {}
    """By location, why its readings may be of more than one series."""

    def knows(self, quantity: Quantity, location: str, origin: Origin) -> bool:
        """Whether a claim would be admitted and change nothing."""
        known = self.series.get(quantity.key, {}).get(location)
        if known is None or known.alternates or not known.matches(origin):
            return False
        label_then, first = self.units.get(quantity.key, (None, ""))
        return not origin.unit or (
            label_then == quantity.unit and not units.conflict(first, origin.unit)
        )

    def admit(self, claim: Claim, kept: Callable[[float], float | None]) -> str | None:
        """Why the series is refused, if it is. `kept` gives the location's value at a time."""
        locations = self.series.setdefault(claim.quantity.key, {})
        known = locations.get(claim.location)
        first = next(iter(locations.values()), None)
        if refusal := self._other_unit(claim) or _other_field(claim, known, first):
            return refusal

        if known is None:
            # Of series that begin together, none has a better right than another.
            known = Series(claim.origin._replace(tags=()) if claim.apart else claim.origin)
            if len(locations) < MAX_LOCATIONS:
                locations[claim.location] = known
            if first and not claim.quantity.key and _is_another(claim, first):
                self._note(
                    claim.location,
                    f"it is read from the field {claim.origin.field}, and others from "
                    f"{first.origin.field}; if those are different quantities, set value_field",
                )
        if refusal := _other_path(claim, known) or self._other_sensor(claim, known, kept):
            return refusal
        self._note_other_device(claim, known)
        if claim.origin.unit:
            self._keep_unit(claim)
        # An id is remembered through messages that leave it out.
        ids = tuple(dict(known.origin.sensor_ids + claim.origin.sensor_ids).items())[:_TAGS_KEPT]
        known.origin, known.sample = claim.origin._replace(sensor_ids=ids), claim.samples[-1]
        return None

    def has_admitted(self, claim: Claim) -> bool:
        """For a claim whose verdict was not heard."""
        known = self.series.get(claim.quantity.key, {}).get(claim.location)
        if known is None:
            return False
        origin = known.origin._replace(sensor_ids=claim.origin.sensor_ids)  # ids refuse nothing
        return claim.origin in (origin, *(origin._replace(tags=it) for it in known.earlier_tags))

    def first_field(self, key: str) -> list[str]:
        """The field that a quantity was first read from, if it has been read."""
        return [each.origin.field for each in islice(self.series.get(key, {}).values(), 1)]

    def keep_only(self, keys: set[str]) -> None:
        """Forgets the other quantities."""
        for key in self.series.keys() - keys:
            for location in self.series.pop(key):
                self.mixed.pop(location, None)
            self.units.pop(key, None)

    def forget(self, location: str) -> None:
        """With a quantity's last location, its unit goes too."""
        self.mixed.pop(location, None)
        for key, locations in self.series.items():
            if locations.pop(location, None) and not locations:
                self.units.pop(key, None)

    def _other_unit(self, claim: Claim) -> str | None:
        label, unit = claim.quantity.unit, claim.origin.unit
        label_then, first = self.units.get(claim.quantity.key, (label, unit))
        # The operator's label may be any text, such as "degrees outside".
        if label and units.is_known(label) and units.is_known(unit) and units.conflict(label, unit):
            first = label
        elif not unit or label_then != label or not units.conflict(first, unit):
            return None
        return (
            f"the unit is {unit!r}, but {claim.quantity.name!r} is kept in {first!r}; convert it, "
            "or send it as another quantity. Setting the quantity's unit changes which is taken, "
            'and ignore_tags: ["unit"] takes any'
        )

    def _keep_unit(self, claim: Claim) -> None:
        key, label, unit = claim.quantity.key, claim.quantity.unit, claim.origin.unit
        label_then, first = self.units.setdefault(key, (label, unit))
        if label_then != label:
            self.units[key] = label, unit
        elif units.usual(first) != units.usual(unit):
            self._note(
                claim.location,
                f"its unit is {unit!r}, and that of others {first!r}; if those are two units, "
                'convert one. If not, set ignore_tags: ["unit"]',
            )

    def _other_sensor(
        self, claim: Claim, known: Series, kept: Callable[[float], float | None]
    ) -> str | None:
        tags = claim.origin.tags
        changed = set(_differing(tags, known.origin.tags))
        clashes = bool(changed) and changed.isdisjoint(known.apart) and _clashes(claim, known, kept)
        if together := set(claim.apart or (changed if clashes else ())) - set(known.apart):
            known.apart = sorted(together.union(known.apart))[:_TAGS_KEPT]
            if known.earlier_tags:  # the location goes back to the series that had it first
                known.origin = known.origin._replace(tags=known.earlier_tags[0])
            known.earlier_tags, known.alternates = [], False
            self.mixed.pop(claim.location, None)
            changed = set(_differing(tags, known.origin.tags)) | (together if clashes else set())

        if telling := changed.intersection(known.apart):
            return (
                f"series that differ in the tag {listed(telling)} have reported together, so they "
                f"are different sensors; {_cure(claim, telling)}"
            )
        if changed:
            if any(not _differing(tags, earlier) for earlier in known.earlier_tags):
                known.alternates = True
                self._note(
                    claim.location,
                    f"its readings come in turn from series that differ in the tag "
                    f"{listed(changed)}; if they are different sensors, {_cure(claim, changed)}",
                )
            known.earlier_tags = [*known.earlier_tags, known.origin.tags][-_TAG_SETS_KEPT:]
        return None

    def _note_other_device(self, claim: Claim, known: Series) -> None:
        """Such readings are stored, since the sensor may have been replaced."""
        if new := _new_ids(claim.origin, known):
            known.changed_ids = [*known.changed_ids, *new][:_TAGS_KEPT]
            key = new[0]
            before, now = (dict(each.origin.sensor_ids)[key] for each in (known, claim))
            self._note(
                claim.location,
                f"the payload's {key} changed from {before!r} to {now!r}; if those are different "
                f"sensors, {_cure(claim, [key])}",
            )
        elif known.origin.path != claim.origin.path:
            self._note(
                claim.location,
                f"it was read from the field {known.origin.path}{known.origin.name}, and now from "
                f"{claim.origin.path}{claim.origin.name}; if those are different sensors, delete "
                "the earlier readings",
            )

    def _note(self, location: str, reason: str) -> None:
        self.mixed[location] = reason
        if len(self.mixed) > limits.REJECTIONS_KEPT:
            del self.mixed[next(iter(self.mixed))]


def claims(
    batch: Batch, settings: WireSettings, register: Register, separate: bool = False
) -> list[tuple[Claim, list[int]]]:
    """The batch's series that need admitting, each with its items.

    One with no reading in it settles nothing. It is only refused here, if it is another field's.
    """
    quantities = settings.quantities
    new = [
        (number, location, origin)
        for number, location, origin in batch.series
        if not register.knows(quantities[number], location, origin)
    ]
    if not new:
        return []
    neighbours: defaultdict[tuple[int, str], list[Origin]] = defaultdict(list)
    for number, location, origin in batch.series:
        neighbours[number, location].append(origin)

    found = []
    for number, location in dict.fromkeys(key[:2] for key in new):
        quantity, origins = quantities[number], neighbours[number, location]
        indexes = {origin: batch.series[number, location, origin] for origin in origins}
        samples = {origin: list(_samples(batch, quantity, own)) for origin, own in indexes.items()}
        apart = _together(samples) if len(origins) > 1 else {}
        offered = {each.field for each in origins}.union(
            batch.undecided.get((number, location), ())
        )
        rivals = sorted(offered)[:_TAGS_KEPT] if len(offered) > 1 and not separate else []
        # With another beside it, a known series is claimed too, since that may replace it.
        order = [origin for origin in origins if samples[origin]]
        # One that comes back after the last has begun is claimed again: they alternate.
        order += [each for each in order[:-1] if indexes[each][-1] > indexes[order[-1]][0]][:1]
        for origin in order:
            ends = [samples[origin][0], samples[origin][-1]]
            claim = Claim(quantity, location, _cut(origin), ends, rivals, apart.get(origin, []))
            found.append((claim, indexes[origin]))
        known = register.series.get(quantity.key, {}).get(location)
        for origin in origins:
            if known and not samples[origin] and origin.field != "value":
                # A status such as {"alarm": "none"} must not pass for a failed reading.
                claim = Claim(quantity, location, origin, [], [], [])
                if _is_another(claim, known):
                    reason = several_fields([known.origin.field, origin.field])
                    refuse(batch, claim, indexes[origin], reason)
    return found


def refuse(batch: Batch, claim: Claim, indexes: list[int], reason: str) -> None:
    """Takes a series' values out of the batch."""
    refusal = BadItem(reason, claim.location)
    batch.positions.pop(claim.location, None)
    for index in indexes:
        item = batch.items[index]
        if isinstance(item, dict) and "values" in item:
            item["values"][claim.quantity.name] = refusal
        else:
            batch.items[index] = refusal


def _samples(batch: Batch, quantity: Quantity, indexes: list[int]) -> Iterator[Sample]:
    """Only what could be stored, so that a faulty message settles nothing."""
    for index in indexes:
        item: Any = batch.items[index]
        try:
            value = reading_value(
                item["values"][quantity.name] if "values" in item else item["value"]
            )
            time = None if item["time"] is None else unix_seconds(item["time"])
        except ValueError:
            continue
        if value is not None:
            yield time, value


def _together(samples: dict[Origin, list[Sample]]) -> dict[Origin, list[str]]:
    """The same value at the same time is one reading that came two ways."""
    apart: dict[Origin, list[str]] = {}
    first_at: dict[tuple[object, ...], tuple[Origin, float]] = {}
    for origin, own in samples.items():
        for time, value in own:
            other, its_value = first_at.setdefault((origin.field, time), (origin, value))
            if other.tags != origin.tags and value != its_value:
                apart[origin] = _differing(origin.tags, other.tags)[:_TAGS_KEPT]
                apart.setdefault(other, apart[origin])
                break
    return apart


def _clashes(claim: Claim, known: Series, kept: Callable[[float], float | None]) -> bool:
    """Whether the location has another value at one of the claim's times."""
    for time, value in claim.samples:
        if time is not None:
            # The last claim's readings may still be on their way.
            other = known.sample[1] if known.sample and known.sample[0] == time else kept(time)
            if other not in (None, value):
                return True
    return False


def _new_ids(origin: Origin, known: Series) -> list[str]:
    """Those with another value than before. One that comes or goes tells nothing."""
    before = dict(known.origin.sensor_ids)
    return [
        key
        for key, value in dict(origin.sensor_ids).items()
        if before.get(key, value) != value and key not in known.changed_ids
    ]


def _other_path(claim: Claim, known: Series) -> str | None:
    """A field's last part must mean one field at a location. One of exactly that name wins."""
    origin = claim.origin
    if origin.path in ("", known.origin.path):
        return None
    fields = known.origin.path + known.origin.name, origin.path + origin.name
    if ids := _new_ids(origin, known):
        return f"the fields {listed(fields)} are of different sensors; {_cure(claim, ids[:1])}"
    return f'{several_fields(fields)}. If both measure the same, add "{PATH_TAG}" to ignore_tags'


def _other_field(claim: Claim, known: Series | None, first: Series | None) -> str | None:
    """`known` is the location's series, and `first` the quantity's first anywhere."""
    origin, chosen = claim.origin, claim.quantity.fields
    if known is not None and known.origin.field == origin.field:
        return None
    if claim.rivals:
        return several_fields(claim.rivals)

    # A field called `value` says nothing of what was measured, and so its measurement does.
    # Under a field that the operator chose, the measurement is a tag like any other.
    other = (known or first or claim).origin
    if known is None:
        telling = origin.name == other.name == "value"
    else:
        telling = origin.name == "value" or origin.name not in chosen
    if telling and len({origin.measurement, other.measurement} - {""}) > 1:
        return (
            f"{several_fields([other.field, origin.field])}. If both measure the same, "
            f'add "{MEASUREMENT_TAG}" to ignore_tags'
        )

    # One that kept to its first field when others joined it does so at every location.
    settled = known or (first if chosen and not claim.quantity.key else None)
    if settled is not None:
        return several_fields([other.field, origin.field]) if _is_another(claim, settled) else None

    # A device may open with a report on itself; a sender of line protocol chooses what it sends.
    unexpected = _is_another(claim, first) if first else not origin.measurement
    if unexpected and not chosen and _DEVICE_STATUS.search(origin.name):
        return f"{origin.field} looks like a device's own status; to read it, set value_field to it"
    return None


def _is_another(claim: Claim, series: Series) -> bool:
    """Whether the claim's field goes by another name, unless both mean the quantity itself."""
    one, other, quantity = claim.origin, series.origin, claim.quantity

    def is_unnamed(origin: Origin) -> bool:
        # SenML names a field by its unit.
        return origin.name == "value" or (
            origin.name == origin.unit and units.is_known(origin.unit)
        )

    def is_own(origin: Origin) -> bool:
        if origin.field in quantity.fields:
            return True
        if is_unnamed(origin) and origin.name != quantity.key:
            return origin.measurement in ("", *quantity.fields)
        return origin.name in quantity.fields

    if one.field == other.field or (one.name == other.name and not is_unnamed(one)):
        return False
    return not (is_own(one) and is_own(other))


def _cure(claim: Claim, telling: Iterable[str]) -> str:
    named = {value: name for name, value in (claim.origin.tags + claim.origin.sensor_ids)[::-1]}
    parts = [claim.location] if claim.location in named else claim.location.split("/")
    naming = [named[part] for part in parts if part in named]
    key = ",".join(dict.fromkeys([*naming, *sorted(telling)]))[: limits.NAME_CHARACTERS]
    return (
        f'set the network\'s location_key to join the tags, such as "{key}". '
        "For a tag that tells no sensors apart, set ignore_tags"
    )


def _differing(one: Tags, other: Tags) -> list[str]:
    return sorted({name for name, value in set(one) ^ set(other) if value is not None})


def _cut(origin: Origin) -> Origin:
    """Bounds what the register keeps."""
    most = limits.NAME_CHARACTERS
    measurement, name, unit, tags, path, ids = origin
    short = tuple((tag[:most], value and value[:most]) for tag, value in tags[:_TAGS_KEPT])
    return Origin(measurement[:most], name[:most], unit[:most], short, path, ids[:_TAGS_KEPT])
