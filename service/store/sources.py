"""A network's settings for wire formats, and where its readings have come from."""

from functools import partial
from typing import Any, Self

import msgspec

from scheduler import Engine
from service.formats.fields import Origin
from service.formats.messages import WantedQuantity, WireSettings
from service.formats.origins.records import Claim, KnownOrigin
from service.formats.origins.register import OriginRegister
from service.store.untimed import Untimed

SETTINGS = ("location_key", "ignore_tags")
"""Network settings that only the wire formats read."""


class Claims(msgspec.Struct, tag="claims"):
    """Requests by incoming series, such as an InfluxDB series, to be a location's data source.

    They are journalled so that all workers accept the same series.
    """

    claims: list[Claim]


class InferFields(msgspec.Struct, tag="infer-fields"):
    """Format 1's record of the field that each location was read from."""

    fields: dict[str, str]


class Sources:
    """The part of a network's state that the wire formats and MQTT use."""

    def __init__(self) -> None:
        self.settings: dict[str, Any] = dict.fromkeys(SETTINGS)
        self.register = OriginRegister()
        self.untimed = Untimed()

    def wire_settings(self, network: Engine) -> WireSettings:
        """The settings that decoders need to read this network's messages."""
        declared = network.settings
        wanted = [
            WantedQuantity(name, (own.field or name,), own.unit, own.field or name)
            for name, own in declared.quantities.items()
        ] or [
            WantedQuantity(
                "value", (declared.value_field or "value",), None, declared.value_field or ""
            )
        ]
        if declared.value_field is None:
            first = wanted[0]
            fields: tuple[str, ...] = ()
            if len(wanted) > 1 or first.name != "value":
                # With no field set, a sole quantity named "value" may be read from any field. If it
                # has another name, or there are other quantities, it is read only from the field of
                # its own name or the field that it was first read from.
                fields = tuple(dict.fromkeys([first.name, *self.register.first_field("")]))
            wanted[0] = first._replace(fields=fields, key="")
        ignored = tuple(self.settings["ignore_tags"] or ())
        return WireSettings(self.settings["location_key"], tuple(wanted), ignored)

    def configure(self, changes: dict[str, Any], network: Engine) -> None:
        """Call this after every change of the network's settings, once the scheduler has them."""
        settings = self.settings | {name: changes[name] for name in SETTINGS if name in changes}
        if settings != self.settings or not network.settings.quantities:
            self.settings, self.register = settings, OriginRegister()
        self.register.keep_only({each.key for each in self.wire_settings(network).quantities})

    def apply(self, event: Claims | InferFields, network: Engine) -> list[str | None]:
        """For each claim, returns the reason for refusing it, or None if it is admitted."""
        if isinstance(event, InferFields):
            self._adopt({name: field for name, field in event.fields.items() if name in network})
            return []
        quantities = network.settings.quantities

        def kept(claim: Claim, time: float) -> float | None:
            if claim.location not in network or claim.quantity.name not in quantities:
                return None
            return network.reading(claim.location, time, claim.quantity.name)

        return [self.register.admit(claim, partial(kept, claim)) for claim in event.claims]

    def forget(self, location: str) -> None:
        """Drops what is known about a location that was removed."""
        self.register.forget(location)
        self.untimed.forget(location)

    def state(self) -> dict[str, Any]:
        """A copy, as plain data. These names are stored, and so are the register's."""
        return {
            "settings": self.settings.copy(),
            "register": msgspec.to_builtins(self.register),
            "untimed": msgspec.to_builtins(self.untimed),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of `state`."""
        sources = cls()
        sources.settings |= state["settings"]
        sources.register = msgspec.convert(state.get("register", {}), OriginRegister)
        sources.untimed = msgspec.convert(state.get("untimed", {}), Untimed)
        sources._adopt(state.get("inferred_fields", {}))
        return sources

    def _adopt(self, inferred: dict[str, str]) -> None:
        """Takes over format 1's record of which field each location was read from.

        A field with a list index in its path, such as `sensors.0.temp`, is skipped, because today's
        decoders may know it by a name.
        """
        for location, field in inferred.items():
            if not any(part.isdecimal() for part in field.split(".")):
                measurement, _, name = field.rpartition(".")
                series = self.register.known.setdefault("", {})
                series[location] = KnownOrigin(Origin(measurement, name, "", ()))
