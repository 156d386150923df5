"""Chooses a watching node's bands, and how long it may stay silent within them."""

import math
from collections.abc import Mapping

from scheduler.field import Parameters
from scheduler.planning import planner
from scheduler.planning.calendar import Calendar
from scheduler.policies.base import Policy
from scheduler.polling.schedule import Band, Request
from scheduler.quantity.quantity import Quantity
from scheduler.state import State


def propose(
    state: State, policy: Policy, request: Request, row: int, learned: Mapping[str, Parameters]
) -> tuple[float, dict[str, Band]]:
    """The wake-up time and the bands for the watching node in `row`."""
    step = planner.step_seconds(state)
    cycle = max(state.locations.size / state.settings.k, 1)
    calendar = Calendar(state, row, request.at, step, {})
    first, last = calendar.limits(row)
    bands = {}
    for name, quantity in state.quantities.by_name.items():
        value = quantity.latest.cells.value[row]
        if quantity.settings.weight and not math.isnan(value):
            usual = math.sqrt(2 * quantity.beliefs.usual_rate * cycle * step)
            half = state.hand_outs.budget.width * usual
            bands[name] = _stopped(quantity, row, value, Band(value - half, value + half))
    steps = round(4 * cycle) if state.quantities.leading.beliefs.usual_rate else round(cycle)
    return calendar.time_of(max(min(steps, last), first)), bands


def _stopped(quantity: Quantity, row: int, value: float, band: Band) -> Band:
    """The band, stopped at any threshold that the value is on the safe side of."""
    low, high = band.low, band.high
    if (below := quantity.setting("below")) is not None and value >= below[row]:
        low = max(low, below.item(row))
    if (above := quantity.setting("above")) is not None and value <= above[row]:
        high = min(high, above.item(row))
    return Band(low, high)
