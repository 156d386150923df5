"""Chooses a watching node's bands, and how long it may stay silent within them.

Every location gets the same width, which gives the least squared error for the reports spent. The
`Budget` sets that width, as a multiple of each quantity's usual change.
"""

import math

import numpy as np

from scheduler.columns import NEVER
from scheduler.evar import LARGEST
from scheduler.planning import planner
from scheduler.planning.calendar import Calendar
from scheduler.polling.budget import LONGEST_SLEEP
from scheduler.polling.schedule import Band, Request
from scheduler.quantity.quantity import Quantity
from scheduler.screening.kinds import TURN
from scheduler.state import State

LEAST_WEIGHT = 1e-6
"""A weight of 0 counts as this, so that only a threshold or a huge change causes a report."""
WAY_BACK = 0.25
"""The end of an alarm is reported once the reading is safe by this share of a band's half-width. A
reading that hovers at the threshold thus causes no chatter."""
WIDEST_ARC = 170.0
"""An angle's band reaches at most this far to either side, so that its ends never meet."""
TRUSTED, DISTRUSTED = 0.35, 0.7
"""As the share of changes that a node left for its wake-up rises between these, its sleep shortens
to one cycle, like that of a node that cannot watch."""
FURTHEST_GAPS = 16
"""A change is scaled up to at most this many of the usual gaps between readings."""
SETTLING = 15
"""For this many reports of each node, the width follows the usual change as that becomes known."""


def propose(state: State, request: Request, row: int) -> tuple[float, dict[str, Band]]:
    """The wake-up time and the bands for the watching node in `row`."""
    step, cycle = planner.step_seconds(state), _cycle_steps(state)
    bands, missed = {}, 0.0
    for name, quantity in state.quantities.by_name.items():
        if quantity.settings.weight or not all(map(math.isnan, _thresholds(quantity, row))):
            bands[name] = _band(state, quantity, row, cycle * step)
            missed = max(missed, quantity.bands.cells.missed[row])

    distrust = min(max((missed - TRUSTED) / (DISTRUSTED - TRUSTED), 0.0), 1.0)
    steps = round(cycle * (LONGEST_SLEEP - (LONGEST_SLEEP - 1) * distrust))
    if state.hand_outs.cells.watching_until[row] == NEVER:
        # The first reports come soon and in turn, so that nodes which start together drift apart.
        steps = 1 + row % math.ceil(cycle)
    calendar = Calendar(state, row, request.at, step, {})
    first, last = calendar.limits(row)
    return calendar.time_of(max(min(steps, last), first)), bands


def record(state: State, row: int, at: float, wake_at: float, bands: dict[str, Band]) -> None:
    """Records the bands that the node in `row` was sent at time `at`, and charges its report."""
    cells, quantities = state.hand_outs.cells, state.quantities.by_name
    was_due = at > cells.watching_until[row] - planner.step_seconds(state) / 2
    left = any(it.bands.has_left(row, it.latest.cells.value[row]) for it in quantities.values())
    cells.watching_until[row] = wake_at
    for name, quantity in quantities.items():
        latest, band = quantity.latest.cells, bands.get(name, Band(math.nan, math.nan))
        reading = state.locations.cells.id[row], latest.time[row], latest.value[row]
        if quantity.bands.send(row, reading, band, wake_at, was_due):
            state.bound_history(len(quantity.bands.histories), math.inf)
    # A report with neither reason repeats one whose answer was lost. A link that loses answers
    # loses as many reports, which the service never sees, so one of those is charged too.
    _charge(state, at, reports=1 if was_due or left else 2)


def _charge(state: State, at: float, reports: int) -> None:
    """Charges reports to the budget, and updates the usual changes that are its unit of width."""
    budget, leading = state.hand_outs.budget, state.quantities.leading.bands
    step, before = planner.step_seconds(state), leading.usual_change
    for quantity in state.quantities.by_name.values():
        quantity.bands.note_change(_recent_change(quantity, _cycle_steps(state) * step))
    if not (nodes := int(np.count_nonzero(state.hand_outs.watchers()))):
        return
    if before and leading.changes_noted > SETTLING * nodes:
        # Only the budget moves the width now. The usual changes keep the quantities in proportion.
        budget.log_width -= math.log(leading.usual_change / before)
    per_second = state.settings.k * nodes / int(np.count_nonzero(state.locations.enabled)) / step
    for _ in range(reports):
        budget.spend(at, per_second, nodes)


def bands_of(state: State, row: int) -> dict[str, Band] | None:
    """The bands of the node's last wake-up; None if that had none.

    They stop at any threshold that has been set since, so a node that asks again is told of it.
    """
    if state.hand_outs.cells.watching_until[row] == NEVER:
        return None
    return {
        name: _stopped(
            Band(sent.low[row], sent.high[row]), sent.value[row], *_thresholds(each, row)
        )
        for name, each in state.quantities.by_name.items()
        if not math.isnan((sent := each.bands.cells).low[row])
    }


def _band(state: State, quantity: Quantity, row: int, cycle: float) -> Band:
    """A band around the location's newest reading. `cycle` is in seconds."""
    value, (below, above) = quantity.latest.cells.value[row], _thresholds(quantity, row)
    if math.isnan(value):
        # A node that has sent no reading is taken to be like the others, and on the safe side.
        value = float(np.fmin(np.fmax(quantity.beliefs.centre, below), above))
    # Until a change has been seen, the differences between locations stand in for the usual one.
    unit = quantity.bands.usual_change or _recent_change(quantity, cycle) or quantity.beliefs.unit
    weight = max(quantity.settings.weight * state.locations.cells.weight[row], LEAST_WEIGHT)
    half = min(state.hand_outs.budget.width * unit / math.sqrt(weight), LARGEST)
    ahead = half * quantity.bands.lean(row, value)
    # The ends are rounded to three significant digits of the half-width.
    digits = 2 - math.floor(math.log10(half))
    down, up = half - ahead, half + ahead
    if is_angle := quantity.is_angle(state.model):
        down, up, digits = min(down, WIDEST_ARC), min(up, WIDEST_ARC), max(digits, 0)
        value = value if value == TURN else value % TURN
    low, high = min(round(value - down, digits), value), max(round(value + up, digits), value)
    if value < below:
        high = min(high, below + _way_back(quantity, row, half, cycle))
    if value > above:
        low = max(low, above - _way_back(quantity, row, half, cycle))
    band = _stopped(Band(low, high), value, below, above)
    if is_angle:
        # North lies between an angle's highest and lowest values, so passing it is a crossing.
        band.low = 0.0 if band.low < 0 and value <= above else band.low % TURN
        stops = band.high == TURN or (band.high > TURN and value >= below)
        band.high = TURN if stops else band.high % TURN
    return band


def _way_back(quantity: Quantity, row: int, half: float, cycle: float) -> float:
    """How far past a threshold a reading must return before the end of its alarm is reported.

    A small stream's whole range may lie inside one band, so the location's own change counts if it
    is smaller. But not for a node that has just reported, which may be hovering at the threshold.
    """
    beliefs = quantity.beliefs.cells
    own = math.sqrt(2 * cycle * beliefs.alpha[row] / (beliefs.beta[row] or 1))
    waited = quantity.latest.cells.time[row] - quantity.bands.cells.followed[row]
    return WAY_BACK * (min(own, half) if own and waited > cycle / 4 else half)


def _stopped(band: Band, value: float, below: float, above: float) -> Band:
    """The band, stopped at each threshold that lies between `value` and one of its ends."""
    low = below if band.low < below <= value else band.low
    return Band(low, above if value <= above < band.high else band.high)


def _cycle_steps(state: State) -> float:
    return max(int(np.count_nonzero(state.locations.enabled)) / state.settings.k, 1.0)


def _thresholds(quantity: Quantity, row: int) -> tuple[float, float]:
    below, above = (quantity.setting(side) for side in ("below", "above"))
    return (
        math.nan if below is None else below.item(row),
        math.nan if above is None else above.item(row),
    )


def _recent_change(quantity: Quantity, seconds: float) -> float:
    """The root mean square change over this many seconds, as readings have lately shown it."""
    # The jitter between readings that are seconds apart says little of the change over hours.
    seconds = min(seconds, FURTHEST_GAPS * quantity.beliefs.usual_gap)
    return math.sqrt(2 * quantity.beliefs.usual_rate * seconds)
