"""Finds the new origins in a request, which `OriginRegister` must admit or refuse."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from service import limits
from service.formats.fields import ItemBatch, Origin
from service.formats.messages import BadItem, WantedQuantity, WireSettings, several_fields
from service.formats.origins.field_rules import is_other_field
from service.formats.origins.records import TAGS_KEPT, Claim, Sample, differing_tags
from service.formats.origins.register import OriginRegister
from service.values.numbers import reading_value
from service.values.times import unix_seconds


def find_claims(
    batch: ItemBatch, settings: WireSettings, register: OriginRegister, independent: bool = False
) -> list[tuple[Claim, list[int]]]:
    """Make claims for the batch's new origins. Each is returned with the indexes of its items.

    An origin that sent no usable value gets no claim. Its items are rejected here if their field is
    not the one that the location is normally read from. For `independent`, see `choose_fields`.
    """
    quantities = settings.quantities
    new = [
        (number, location, origin)
        for number, location, origin in batch.origins
        if not register.knows(quantities[number], location, origin)
    ]
    if not new:
        return []
    origins_at: defaultdict[tuple[int, str], list[Origin]] = defaultdict(list)
    for number, location, origin in batch.origins:
        origins_at[number, location].append(origin)

    found = []
    for number, location in dict.fromkeys(key[:2] for key in new):
        quantity, origins = quantities[number], origins_at[number, location]
        indexes = {origin: batch.origins[number, location, origin] for origin in origins}
        samples = {origin: list(_samples(batch, quantity, own)) for origin, own in indexes.items()}
        apart = _tags_apart(samples) if len(origins) > 1 else {}
        offered = {each.field for each in origins}.union(
            batch.undecided.get((number, location), ())
        )
        rivals = sorted(offered)[:TAGS_KEPT] if len(offered) > 1 and not independent else []
        # The location's known origin gets a claim too, since a new origin may replace it earlier in
        # this same batch.
        order = [origin for origin in origins if samples[origin]]
        # If the batch goes A, B, A, add a second claim for A, so the register sees them alternate.
        order += [each for each in order[:-1] if indexes[each][-1] > indexes[order[-1]][0]][:1]
        for origin in order:
            ends = [samples[origin][0], samples[origin][-1]]
            claim = Claim(
                quantity, location, _shortened(origin), ends, rivals, apart.get(origin, [])
            )
            found.append((claim, indexes[origin]))
        known = register.known.get(quantity.key, {}).get(location)
        for origin in origins:
            if known and not samples[origin] and origin.field != "value":
                # A status such as {"alarm": "none"} must not count as a failed reading.
                claim = Claim(quantity, location, origin, [], [], [])
                if is_other_field(claim, known):
                    reason = several_fields([known.origin.field, origin.field])
                    reject_items(batch, claim, indexes[origin], reason)
    return found


def reject_items(batch: ItemBatch, claim: Claim, indexes: list[int], reason: str) -> None:
    """Replace the values that a refused claim covers with the reason for the refusal."""
    refusal = BadItem(reason, claim.location)
    batch.positions.pop(claim.location, None)
    for index in indexes:
        item = batch.items[index]
        if isinstance(item, dict) and "values" in item:
            item["values"][claim.quantity.name] = refusal
        else:
            batch.items[index] = refusal


def _samples(batch: ItemBatch, quantity: WantedQuantity, indexes: list[int]) -> Iterator[Sample]:
    """The valid readings among the items. An invalid one must not decide a location's origin."""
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


def _tags_apart(samples: dict[Origin, list[Sample]]) -> dict[Origin, list[str]]:
    """Find origins that gave different values for one time, and the tags in which they differ.

    Equal values at the same time are assumed to be one reading that arrived by two routes.
    """
    apart: dict[Origin, list[str]] = {}
    first_at: dict[tuple[object, ...], tuple[Origin, float]] = {}
    for origin, own in samples.items():
        for time, value in own:
            other, its_value = first_at.setdefault((origin.field, time), (origin, value))
            if other.tags != origin.tags and value != its_value:
                apart[origin] = differing_tags(origin.tags, other.tags)[:TAGS_KEPT]
                apart.setdefault(other, apart[origin])
                break
    return apart


def _shortened(origin: Origin) -> Origin:
    """Cut long names and long lists of tags, to bound the size of the register."""
    most = limits.NAME_CHARACTERS
    measurement, name, unit, tags, path, ids = origin
    short = tuple((tag[:most], value and value[:most]) for tag, value in tags[:TAGS_KEPT])
    return Origin(measurement[:most], name[:most], unit[:most], short, path, ids[:TAGS_KEPT])
