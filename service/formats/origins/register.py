"""Remembers each location's origin and each quantity's unit, and admits or refuses new ones."""

from collections.abc import Callable, Iterable
from itertools import islice

from msgspec import Struct, field

from scheduler import MAX_LOCATIONS
from service import limits
from service.formats import units
from service.formats.fields import Origin
from service.formats.messages import PATH_TAG, WantedQuantity, listed, several_fields
from service.formats.origins.field_rules import field_conflict, is_other_field
from service.formats.origins.records import TAGS_KEPT, Claim, KnownOrigin, differing_tags

_TAG_SETS_KEPT = 8


class OriginRegister(Struct):
    """A network's known origins and units. Its field names are stored in checkpoints."""

    known: dict[str, dict[str, KnownOrigin]] = field(name="series", default_factory=dict)
    """Each location's origin, keyed by `WantedQuantity.key` and then by location."""
    units: dict[str, tuple[str | None, str]] = {}
    """Each quantity's `unit` setting when a unit was first received, and that received unit.

    It is keyed by `WantedQuantity.key`.
    """
    mixed: dict[str, str] = {}
    """Warnings, by location, that its stored readings may come from more than one sensor."""

    def knows(self, quantity: WantedQuantity, location: str, origin: Origin) -> bool:
        """Whether this origin is already accepted at the location, so that it needs no claim."""
        known = self.known.get(quantity.key, {}).get(location)
        if known is None or known.alternates or not known.matches(origin):
            return False
        setting_then, first = self.units.get(quantity.key, (None, ""))
        return not origin.unit or (
            setting_then == quantity.unit and not units.conflict(first, origin.unit)
        )

    def admit(self, claim: Claim, stored_at: Callable[[float], float | None]) -> str | None:
        """Admit the claim and return None, or return the reason for refusing it.

        `stored_at(time)` gives the location's stored value at that time, if it has one.
        """
        locations = self.known.setdefault(claim.quantity.key, {})
        known = locations.get(claim.location)
        first = next(iter(locations.values()), None)
        if refusal := self._unit_conflict(claim) or field_conflict(claim, known, first):
            return refusal

        if known is None:
            # If a new location's first request holds two different sensors, accept neither.
            # Recording no tags makes `_tag_conflict` refuse both.
            known = KnownOrigin(claim.origin._replace(tags=()) if claim.apart else claim.origin)
            if len(locations) < MAX_LOCATIONS:
                locations[claim.location] = known
            if first and not claim.quantity.key and is_other_field(claim, first):
                self._note(
                    claim.location,
                    f"it is read from the field {claim.origin.field}, but other locations from "
                    f"{first.origin.field}; if those are different quantities, set value_field",
                )
        if refusal := _path_conflict(claim, known) or self._tag_conflict(claim, known, stored_at):
            return refusal
        self._note_other_device(claim, known)
        if claim.origin.unit:
            self._keep_unit(claim)
        # Keep the known sensor ids, since some messages leave them out.
        ids = tuple(dict(known.origin.sensor_ids + claim.origin.sensor_ids).items())[:TAGS_KEPT]
        known.origin, known.sample = claim.origin._replace(sensor_ids=ids), claim.samples[-1]
        return None

    def has_admitted(self, claim: Claim) -> bool:
        """Whether the claim was admitted earlier. Use this if the result of `admit` was lost."""
        known = self.known.get(claim.quantity.key, {}).get(claim.location)
        if known is None:
            return False
        origin = known.origin._replace(sensor_ids=claim.origin.sensor_ids)  # ids cause no refusal
        return claim.origin in (origin, *(origin._replace(tags=it) for it in known.earlier_tags))

    def first_field(self, key: str) -> list[str]:
        """The field that the quantity was first read from, as a list of one name or none."""
        return [each.origin.field for each in islice(self.known.get(key, {}).values(), 1)]

    def keep_only(self, keys: set[str]) -> None:
        """Forget every quantity whose key is not among these."""
        for key in self.known.keys() - keys:
            for location in self.known.pop(key):
                self.mixed.pop(location, None)
            self.units.pop(key, None)

    def forget(self, location: str) -> None:
        """Forget a location. If no other location sent a quantity, forget that quantity's unit."""
        self.mixed.pop(location, None)
        for key, locations in self.known.items():
            if locations.pop(location, None) and not locations:
                self.units.pop(key, None)

    def _unit_conflict(self, claim: Claim) -> str | None:
        """The reason for refusing the claim's unit, or None if it agrees with the quantity's."""
        setting, unit = claim.quantity.unit, claim.origin.unit
        setting_then, first = self.units.get(claim.quantity.key, (setting, unit))
        # The `unit` setting may be any text, such as "degrees outside". Only a real unit counts.
        if setting and all(map(units.is_known, (setting, unit))) and units.conflict(setting, unit):
            first = setting
        elif not unit or setting_then != setting or not units.conflict(first, unit):
            return None
        return (
            f"the unit is {unit!r}, but {claim.quantity.name!r} is kept in {first!r}; convert it, "
            "or send it as another quantity. To accept this unit instead, set the quantity's unit; "
            'to accept any, set ignore_tags: ["unit"]'
        )

    def _keep_unit(self, claim: Claim) -> None:
        key, setting, unit = claim.quantity.key, claim.quantity.unit, claim.origin.unit
        setting_then, first = self.units.setdefault(key, (setting, unit))
        if setting_then != setting:
            self.units[key] = setting, unit
        elif units.usual(first) != units.usual(unit):
            self._note(
                claim.location,
                f"its unit is {unit!r}, but other locations send {first!r}; if the units differ, "
                'convert one. If not, set ignore_tags: ["unit"]',
            )

    def _tag_conflict(
        self, claim: Claim, known: KnownOrigin, stored_at: Callable[[float], float | None]
    ) -> str | None:
        """The reason for refusing the claim if its tags show a second sensor, or else None.

        A tag may normally change, as one that names the radio gateway does. But if two sets of tags
        give different values for the same time, they are two sensors. From then on, a reading is
        refused if it changes any of the tags in which those two sets differ.
        """
        tags = claim.origin.tags
        changed = set(differing_tags(tags, known.origin.tags))
        clashes = (
            bool(changed) and changed.isdisjoint(known.apart) and _clashes(claim, known, stored_at)
        )
        if newly_apart := set(claim.apart or (changed if clashes else ())) - set(known.apart):
            known.apart = sorted(newly_apart.union(known.apart))[:TAGS_KEPT]
            if known.earlier_tags:  # give the location back to the origin that had it first
                known.origin = known.origin._replace(tags=known.earlier_tags[0])
            known.earlier_tags, known.alternates = [], False
            self.mixed.pop(claim.location, None)
            changed = set(differing_tags(tags, known.origin.tags))
            if clashes:
                changed |= newly_apart

        if telling := changed.intersection(known.apart):
            return (
                f"series that differ in the tag {listed(telling)} have reported together, so they "
                f"are different sensors; {_advice(claim, telling)}"
            )
        if changed:
            if any(not differing_tags(tags, earlier) for earlier in known.earlier_tags):
                known.alternates = True
                self._note(
                    claim.location,
                    f"its readings come in turn from series that differ in the tag "
                    f"{listed(changed)}; if they are different sensors, {_advice(claim, changed)}",
                )
            known.earlier_tags = [*known.earlier_tags, known.origin.tags][-_TAG_SETS_KEPT:]
        return None

    def _note_other_device(self, claim: Claim, known: KnownOrigin) -> None:
        """Warn if the sensor's id or path has changed. It may be a replacement, so allow it."""
        if new := _new_ids(claim.origin, known):
            known.changed_ids = [*known.changed_ids, *new][:TAGS_KEPT]
            key = new[0]
            before, now = (dict(each.origin.sensor_ids)[key] for each in (known, claim))
            self._note(
                claim.location,
                f"the payload's {key} changed from {before!r} to {now!r}; if those are different "
                f"sensors, {_advice(claim, [key])}",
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


def _clashes(claim: Claim, known: KnownOrigin, stored_at: Callable[[float], float | None]) -> bool:
    """Whether the location already has a different value at one of the claim's times."""
    for time, value in claim.samples:
        if time is not None:
            # The previous claim's readings may not be stored yet, so look at its sample first.
            other = known.sample[1] if known.sample and known.sample[0] == time else stored_at(time)
            if other not in (None, value):
                return True
    return False


def _new_ids(origin: Origin, known: KnownOrigin) -> list[str]:
    """The sensor ids whose value has changed. An id that appears or disappears does not count."""
    before = dict(known.origin.sensor_ids)
    return [
        key
        for key, value in dict(origin.sensor_ids).items()
        if before.get(key, value) != value and key not in known.changed_ids
    ]


def _path_conflict(claim: Claim, known: KnownOrigin) -> str | None:
    """Refuse `B.Temperature` at a location that reads `Temperature` from `A.Temperature`.

    A top-level field called exactly `Temperature` is always accepted.
    """
    origin = claim.origin
    if origin.path in ("", known.origin.path):
        return None
    fields = known.origin.path + known.origin.name, origin.path + origin.name
    if ids := _new_ids(origin, known):
        return f"the fields {listed(fields)} are of different sensors; {_advice(claim, ids[:1])}"
    return f'{several_fields(fields)}. If both measure the same, add "{PATH_TAG}" to ignore_tags'


def _advice(claim: Claim, telling: Iterable[str]) -> str:
    """Suggest a `location_key` that also has the `telling` tags, which distinguish the sensors."""
    named = {value: name for name, value in (claim.origin.tags + claim.origin.sensor_ids)[::-1]}
    parts = [claim.location] if claim.location in named else claim.location.split("/")
    naming = [named[part] for part in parts if part in named]
    key = ",".join(dict.fromkeys([*naming, *sorted(telling)]))[: limits.NAME_CHARACTERS]
    return (
        f'set the network\'s location_key to join the tags, such as "{key}". '
        "If the tag does not identify a sensor, add it to ignore_tags"
    )
