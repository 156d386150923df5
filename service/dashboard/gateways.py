"""The gateways of a network, and which of them have stopped asking."""

from service.dashboard.schemas import GatewayLine
from service.dashboard.view import LEAST_QUIET_SECONDS, NetworkView

QUIET_STEPS = 10.0
RETIRED_SECONDS = 86_400.0
"""A gateway that no location names may just have been renamed, so it is missed only this long."""


def gateways_of(view: NetworkView) -> list[GatewayLine]:
    """At least one. Those that have asked come first, each kind in alphabetical order."""
    named = set().union(*set(view.table["gateways"]))
    lines = []
    for each in sorted(view.gateways, key=lambda each: each.gateway):
        away = view.at - each.asked_at
        quiet = (
            len(each.gaps) > 1
            and away > max(QUIET_STEPS * max(each.gaps), LEAST_QUIET_SECONDS)
            and (each.gateway in named or away < RETIRED_SECONDS)
        )
        lines.append(GatewayLine(each.gateway, each.k, each.asked_at, quiet))
    never_asked = sorted(named - {each.gateway for each in lines}) if lines or named else [""]
    return lines + [GatewayLine(name, view.settings.k, None, False) for name in never_asked]
