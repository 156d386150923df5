"""The panel of next polls: a network's gateways, and the schedule that one would get now."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from service.dashboard.table import record, warned
from service.dashboard.view import LEAST_QUIET_SECONDS, NetworkView
from service.queries import Table
from service.store import Store
from service.store.waiting import Wanted

POLLS_SHOWN = 8
QUIET_STEPS = 10.0
"""A gateway is quiet after this many times its longest recent interval between requests."""
RETIRED_SECONDS = 86_400.0
"""How long to warn of a quiet gateway that is in no location's `gateways` setting.

The warning ends because the gateway may simply have been renamed.
"""


@dataclass
class GatewayLine:
    """A gateway, as the panel lists it.

    `asked_at` is when it last asked for a schedule, if ever. `quiet` means that it has stopped
    asking.
    """

    gateway: str
    k: int
    asked_at: float | None = None
    quiet: bool = False


def gateways_of(view: NetworkView, table: Table) -> list[GatewayLine]:
    """The gateways that have asked for a schedule, then those named only in locations' settings.

    If there are none, the result is the default gateway, whose name is "".
    """
    named = set().union(*set(table["gateways"]))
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
    return lines + [GatewayLine(name, view.settings.k) for name in never_asked]


async def next_polls(
    store: Store, network: str, at: float, gateway: GatewayLine, table: Table
) -> dict[int, dict[str, Any]]:
    """A preview of the gateway's next schedule, best first, keyed by each location's table row."""
    wanted = Wanted(at, min(gateway.k, POLLS_SHOWN), gateway.gateway, preview=True)
    schedule = await store.schedule(network, wanted)
    rows = {name: row for row, name in enumerate(table["location"])}
    rates = table["gain_rate"]
    mean_rate = np.nansum(rates) / max(np.count_nonzero(~np.isnan(rates)), 1)
    shown = {
        "status": table["status"],
        "warned": warned(table),
        "relative_gain_rate": rates / (mean_rate or np.nan),
    }
    return {
        row: asdict(pick) | record(shown, row)
        for pick in schedule.picks
        if (row := rows.get(pick.location)) is not None
    }
