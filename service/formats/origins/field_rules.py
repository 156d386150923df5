"""Decides whether a field may be read as a quantity, given the fields that were read before."""

import re

from service.formats import units
from service.formats.fields import Origin
from service.formats.messages import MEASUREMENT_TAG, several_fields
from service.formats.origins.records import Claim, KnownOrigin

_DEVICE_STATUS = re.compile(
    r"(^|[._ ])(v?bat(t|tery\w*|v|_\w+)?|rssi|snr|linkquality|uptime\w*"
    r"|(\w+_)?(version|interval))\b",
    re.IGNORECASE,
)


def field_conflict(
    claim: Claim, known: KnownOrigin | None, first: KnownOrigin | None
) -> str | None:
    """The reason for refusing the claim's field as a source of the quantity, or None to accept it.

    `known` is this location's current origin. `first` is the origin of the first location that sent
    this quantity.
    """
    origin, chosen = claim.origin, claim.quantity.fields
    if known is not None and known.origin.field == origin.field:
        return None
    if claim.rivals:
        return several_fields(claim.rivals)

    other = (known or first or claim).origin
    both_fields = several_fields([other.field, origin.field])

    # In `temperature value=4.5`, the measurement says what was measured, so it must not change.
    # If a setting names the field, as with `air temp=4.5`, the measurement is just another tag.
    if known is None:
        measurement_matters = origin.name == other.name == "value"
    else:
        measurement_matters = origin.name == "value" or origin.name not in chosen
    if measurement_matters and len({origin.measurement, other.measurement} - {""}) > 1:
        return f'{both_fields}. If both measure the same, add "{MEASUREMENT_TAG}" to ignore_tags'

    # A location must keep using the field that it was first read from. If the first quantity has no
    # field set, and has been renamed or is no longer the only one, new locations must use the same
    # field as the first location.
    settled = known or (first if chosen and not claim.quantity.key else None)
    if settled is not None:
        return both_fields if is_other_field(claim, settled) else None

    # A device's first message may hold only its battery level, which must not become the field that
    # the location is read from. A message with a measurement name, as in line protocol, is exempt
    # unless the first location uses a different field.
    is_unexpected = is_other_field(claim, first) if first else not origin.measurement
    if is_unexpected and not chosen and _DEVICE_STATUS.search(origin.name):
        return f"{origin.field} looks like a device's own status; to read it, set value_field to it"
    return None


def is_other_field(claim: Claim, known: KnownOrigin) -> bool:
    """Whether the claim's field differs from the known origin's field.

    Two fields count as the same if both stand for the quantity. For a quantity `temp`, that is true
    of a field called `temp` and of the field `value` in a measurement called `temp`.
    """
    one, other, quantity = claim.origin, known.origin, claim.quantity

    def is_unnamed(origin: Origin) -> bool:
        # A SenML value has no field name, so its unit stands in for one.
        return origin.name == "value" or (
            origin.name == origin.unit and units.is_known(origin.unit)
        )

    def names_the_quantity(origin: Origin) -> bool:
        if origin.field in quantity.fields:
            return True
        if is_unnamed(origin) and origin.name != quantity.key:
            return origin.measurement in ("", *quantity.fields)
        return origin.name in quantity.fields

    if one.field == other.field or (one.name == other.name and not is_unnamed(one)):
        return False
    return not (names_the_quantity(one) and names_the_quantity(other))
