"""Chooses a watching node's bands, and how long it may stay silent within them.

Every location gets the same width, which gives the least squared error for the reports spent. The
`Budget` sets it, as a multiple of each quantity's usual change.
"""

import math
import sys

import numpy as np

from scheduler.planning import planner
from scheduler.planning.calendar import Calendar
from scheduler.polling.budget import LONGEST_SLEEP
from scheduler.polling.schedule import Band, Request
from scheduler.quantity.quantity import Quantity
from scheduler.screening.kinds import TURN
from scheduler.state import State

UNWEIGHTED = 1e-6
"""A weight of 0 counts as this, so that only a threshold or a huge change causes a report."""
SETTLING = 15
"""For this many reports of each node, the width follows the usual change as that becomes known."""
WAY_BACK = 0.25
"""The end of an alarm is reported once the reading is safe by this share of a band's half-width. A
reading that hovers at the threshold thus causes no chatter."""
WIDEST_ANGLE = 170.0
"""An angle's band reaches at most this far to either side, so its ends never meet."""


def propose(state: State, request: Request, row: int) -> tuple[float, dict[str, Band]]:
    """The wake-up time and the bands for the watching node in `row`."""
    step, cycle = planner.step_seconds(state), cycle_steps(state)
    bands, loss = {}, 0.0
    for name, quantity in state.quantities.by_name.items():
        below, above = (_own(quantity, side, row) for side in ("below", "above"))
        wanted = quantity.settings.weight or below == below or above == above
        if wanted and not math.isnan(value := quantity.latest.cells.value[row]):
            weight = max(quantity.settings.weight * state.locations.cells.weight[row], UNWEIGHTED)
            half = state.hand_outs.budget.width * _unit(quantity, cycle * step) / math.sqrt(weight)
            ahead = quantity.bands.lean(row, value) * half
            kind = state.model(quantity).evidence.kind
            band = _arc if kind == "angle" else _band
            bands[name] = band(value, half - ahead, half + ahead, below, above)
            loss = max(loss, _loss(state, quantity, row, cycle * step))

    # A node that cannot be trusted to report a change sleeps for one cycle, like any other sleeper.
    steps = round(cycle * (LONGEST_SLEEP - (LONGEST_SLEEP - 1) * min(2 * loss, 1)))
    if state.hand_outs.cells.count[row] == 0:
        # The first reports come soon and in turn, so that nodes which start together drift apart.
        steps = 1 + row % math.ceil(cycle)
    calendar = Calendar(state, row, request.at, step, {})
    first, last = calendar.limits(row)
    return calendar.time_of(max(min(steps, last), first)), bands


def record(state: State, row: int, at: float, wake_at: float, bands: dict[str, Band]) -> None:
    """Records the bands that the node in `row` was sent at time `at`, and charges its report."""
    hand_outs, step = state.hand_outs, planner.step_seconds(state)
    leading, nodes = state.quantities.leading.bands, int(np.count_nonzero(hand_outs.watchers()))
    unit = leading.usual_change
    for name, quantity in state.quantities.by_name.items():
        latest, band = quantity.latest.cells, bands.get(name, Band(math.nan, math.nan))
        reading = state.locations.cells.id[row], latest.time[row], latest.value[row]
        quantity.bands.note_change(_change(quantity, cycle_steps(state) * step))
        if quantity.bands.send(row, *reading, band.low, band.high, wake_at):
            state.bound_history(len(quantity.bands.histories), latest.time[row])
    if unit and leading.changes_noted > SETTLING * nodes:
        # From now on only the budget moves the width. The units keep the quantities in proportion.
        hand_outs.budget.log_width -= math.log(leading.usual_change / unit)
    if nodes:
        hand_outs.budget.spend(at, hand_outs.watchers_polls(state.settings.k) / step, nodes)


def cycle_steps(state: State) -> float:
    """The steps that round robin needs to read every enabled location."""
    enabled = int(np.count_nonzero(state.locations.enabled))
    return max(enabled / state.settings.k, 1.0)


def _own(quantity: Quantity, side: str, row: int) -> float:
    found = quantity.setting(side)
    return math.nan if found is None else found.item(row)


def _change(quantity: Quantity, seconds: float) -> float:
    """The root mean square change over this many seconds, as readings have lately shown it."""
    return math.sqrt(2 * quantity.beliefs.usual_rate * seconds)


def _unit(quantity: Quantity, seconds: float) -> float:
    """The usual change. Until any is seen, the differences between locations stand in for it."""
    return quantity.bands.usual_change or _change(quantity, seconds) or quantity.beliefs.unit


def _band(value: float, down: float, up: float, below: float, above: float) -> Band:
    """The band around `value`. It stops at a threshold ahead, and a little past one behind."""
    low, high = max(value - down, -sys.float_info.max), min(value + up, sys.float_info.max)
    wait = WAY_BACK * (down / 2 + up / 2)
    if below == below:
        low, high = (max(low, below), high) if value >= below else (low, min(high, below + wait))
    if above == above:
        low, high = (low, min(high, above)) if value <= above else (max(low, above - wait), high)
    return Band(low, high)


def _arc(value: float, down: float, up: float, below: float, above: float) -> Band:
    """`_band` for an angle. It runs clockwise, so across north its `low` is above its `high`."""
    down, up = min(down, WIDEST_ANGLE), min(up, WIDEST_ANGLE)
    value = value if value == TURN else value % TURN
    band = _band(value, down, up, below, above)
    # Passing north takes an angle from the lowest values to the highest, and so over a threshold.
    low = 0.0 if band.low < 0 and value <= above else band.low % TURN
    high = TURN if band.high == TURN or (band.high > TURN and value >= below) else band.high % TURN
    return Band(low, high)


def _loss(state: State, quantity: Quantity, row: int, cycle: float) -> float:
    """The chance that the node would stay silent outside its band.

    It is slow to work out, so it is taken as 0 unless the node's last sleep gives cause for doubt.
    """
    cells, latest = quantity.bands.cells, quantity.latest.cells
    step, slept = planner.step_seconds(state), cells.until[row] - cells.followed[row]
    if not latest.time[row] > cells.until[row] - step / 2:
        return 0.0
    if (
        cells.low[row] <= latest.value[row] <= cells.high[row]
        and slept >= LONGEST_SLEEP * cycle - step
    ):
        return 0.0
    promises = state.promises(quantity)
    return promises.loss(state.model(quantity).evidence, row) if promises else 0.0
